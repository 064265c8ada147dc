//! The kinds of pair, and sets of them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// What two images share, from the most to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// They have the same pixels.
    Identical,
    /// They are one exposure, edited as a whole, and the region is most of both.
    Copy,
    /// The region is most of both, but some content differs.
    Variant,
    /// The region is less than half of one, or of both.
    Part,
    /// They share only the background, and their subjects differ.
    Backdrop,
}

impl Kind {
    /// Every kind, in order.
    pub const ALL: [Self; 5] =
        [Self::Identical, Self::Copy, Self::Variant, Self::Part, Self::Backdrop];

    /// `identical`, `copy`, `variant`, `part` or `backdrop`.
    pub fn name(self) -> &'static str {
        ["identical", "copy", "variant", "part", "backdrop"][self as usize]
    }

    /// Whether one image of such a pair may stand for both.
    pub fn is_duplicate(self) -> bool {
        self <= Self::Copy
    }
}

/// A set of kinds. As text it is their names, separated by commas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KindSet([bool; Kind::ALL.len()]);

impl KindSet {
    /// Every kind but [`Kind::Backdrop`].
    pub const LEAKS: Self = Self([true, true, true, true, false]);

    /// Whether `kind` is in the set.
    pub fn contains(self, kind: Kind) -> bool {
        self.0[kind as usize]
    }
}

impl FromIterator<Kind> for KindSet {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        let mut set = Self(Default::default());
        kinds.into_iter().for_each(|kind| set.0[kind as usize] = true);
        set
    }
}

impl FromStr for KindSet {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse_kind = |name: &str| Kind::ALL.into_iter().find(|kind| kind.name() == name.trim());
        let set: Option<Self> = text.split(',').map(parse_kind).collect();
        set.ok_or(
            "expected some of identical, copy, variant, part and backdrop, separated by commas",
        )
    }
}

impl fmt::Display for KindSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = Kind::ALL.into_iter().filter(|&kind| self.contains(kind));
        f.write_str(&kinds.map(Kind::name).collect::<Vec<_>>().join(","))
    }
}
