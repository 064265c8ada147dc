//! The eight ways to mirror a picture and turn it by quarters.

use std::fmt;

use super::Linear;

/// One of the eight ways to mirror and turn a picture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Transform(u8);

/// Each one's name and matrix, a row at a time. The y axis points down.
const ALL: [(&str, [f32; 4]); 8] = [
    ("none", [1.0, 0.0, 0.0, 1.0]),
    ("mirror", [-1.0, 0.0, 0.0, 1.0]),
    ("flip", [1.0, 0.0, 0.0, -1.0]),
    ("rotate-180", [-1.0, 0.0, 0.0, -1.0]),
    ("transpose", [0.0, 1.0, 1.0, 0.0]),
    ("rotate-90", [0.0, -1.0, 1.0, 0.0]),
    ("rotate-270", [0.0, 1.0, -1.0, 0.0]),
    ("transverse", [0.0, -1.0, -1.0, 0.0]),
];

impl Transform {
    pub(in crate::region) const NONE: Self = Self(0);

    pub(in crate::region) fn all() -> impl Iterator<Item = Self> {
        (0..8).map(Self)
    }

    /// The one that is most like `linear`, and mirrors if that does.
    pub(in crate::region) fn nearest(linear: Linear) -> Self {
        let alike = Self::all().filter(|t| t.linear().determinant() * linear.determinant() > 0.0);
        let likeness = |transform: &Self| transform.linear().dot(&linear);
        alike.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default()
    }

    pub(in crate::region) fn linear(self) -> Linear {
        Linear::from_row_slice(&ALL[usize::from(self.0)].1)
    }

    /// Whether it mirrors.
    pub fn mirrors(self) -> bool {
        self.linear().determinant() < 0.0
    }

    /// Its name. Turns are clockwise.
    pub fn name(self) -> &'static str {
        ALL[usize::from(self.0)].0
    }
}

impl fmt::Display for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl serde::Serialize for Transform {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> serde::Deserialize<'de> for Transform {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let transform = Self::all().find(|transform| transform.name() == name);
        transform.ok_or_else(|| serde::de::Error::unknown_variant(&name, &[]))
    }
}
