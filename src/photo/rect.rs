//! A box of pixels.

/// A box of pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Rect {
    /// Its left column.
    pub x: u32,
    /// Its top row.
    pub y: u32,
    /// Its width.
    pub width: u32,
    /// Its height.
    pub height: u32,
}

impl Rect {
    /// All of a picture of this width and height.
    pub(crate) fn of_size((width, height): (u32, u32)) -> Self {
        Self { x: 0, y: 0, width, height }
    }

    /// The number of its pixels.
    pub fn area(&self) -> u64 {
        u64::from(self.width) * u64::from(self.height)
    }

    /// The number of pixels that both boxes hold.
    pub fn shared(&self, other: &Self) -> u64 {
        let along = |a: u32, a_length: u32, b: u32, b_length: u32| {
            u64::from((a + a_length).min(b + b_length).saturating_sub(a.max(b)))
        };
        along(self.x, self.width, other.x, other.width)
            * along(self.y, self.height, other.y, other.height)
    }
}

impl std::str::FromStr for Rect {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers: Result<Vec<u32>, _> =
            text.split(',').map(|number| number.trim().parse()).collect();
        match numbers.as_deref() {
            Ok(&[x, y, width, height]) if width.min(height) > 0 => Ok(Self { x, y, width, height }),
            _ => Err("expected X,Y,WIDTH,HEIGHT in whole pixels, such as 120,80,32,32"),
        }
    }
}
