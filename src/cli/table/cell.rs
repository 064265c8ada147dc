//! One value of a result.

use std::borrow::Cow;
use std::path::Path;

use serde_json::Value;

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Empty,
    Whole(u64),
    /// A number and its decimal places.
    Decimal(f64, usize),
    Flag(bool),
    /// A path, or other text that may come from a user.
    Text(&'a Path),
    /// A list or a map, which other formats hold as JSON text.
    List(&'a Value),
}

impl<'a> Cell<'a> {
    pub fn text(text: &'a (impl AsRef<Path> + ?Sized)) -> Self {
        Self::Text(text.as_ref())
    }

    pub fn whole(value: Option<impl Into<u64>>) -> Self {
        value.map_or(Self::Empty, |value| Self::Whole(value.into()))
    }

    /// The cell for a `value` of `column`. The column determines the decimal places of a float.
    pub fn from_field(column: &str, value: &'a Value) -> Self {
        match value {
            Value::Null => Self::Empty,
            Value::Bool(flag) => Self::Flag(*flag),
            Value::String(text) => Self::text(text),
            Value::Object(_) | Value::Array(_) => Self::List(value),
            Value::Number(number) => match (number.as_f64().filter(|_| number.is_f64()), column) {
                (None, _) => Self::whole(number.as_u64()),
                // Adding zero keeps a small negative angle from printing as -0.0.
                (Some(degrees), "angle") => Self::Decimal((degrees * 10.0).round() / 10.0 + 0.0, 1),
                (Some(value), "percent") => Self::Decimal(value, 1),
                (Some(value), "score") => Self::Decimal(value, 2),
                (Some(value), _) => Self::Decimal(value, 3),
            },
        }
    }

    /// The cell without any escaping.
    pub(super) fn plain<'b>(&'b self, digits: &'b mut itoa::Buffer) -> Cow<'b, str> {
        match *self {
            Self::Empty => "".into(),
            Self::Whole(value) => digits.format(value).into(),
            Self::Decimal(value, decimals) => format!("{value:.decimals$}").into(),
            Self::Flag(value) => value.to_string().into(),
            Self::Text(path) => path.to_string_lossy(),
            Self::List(list) => list.to_string().into(),
        }
    }
}

impl serde::Serialize for Cell<'_> {
    fn serialize<S: serde::Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Empty => json.serialize_none(),
            Self::Whole(value) => json.serialize_u64(value),
            Self::Decimal(value, decimals) => {
                let unit = 10f64.powi(decimals as i32);
                json.serialize_f64((value * unit).round() / unit)
            }
            Self::Flag(value) => json.serialize_bool(value),
            Self::Text(path) => json.serialize_str(&path.to_string_lossy()),
            Self::List(list) => list.serialize(json),
        }
    }
}
