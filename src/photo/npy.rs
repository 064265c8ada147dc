//! NumPy's `.npy` files of plain numbers, read in place.

use std::borrow::Cow;
use std::ops::Range;

use bstr::ByteSlice;
use bytes::Bytes;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use crate::error::FileError;
use crate::photo::Number;

/// The header's parser takes exponential time on nested brackets, and no plain array has more.
const MAX_BRACKETS: usize = 8;
/// Spellings of `uint8` that NumPy reads and the parser does not.
const SPELLINGS: [&str; 4] = ["'u1'", "'B'", "'|B'", "'uint8'"];

/// A file begins with six bytes of magic, and a major and a minor version. Then come the length of the
/// header's text, that text, and the values.
const VERSION_OFFSET: usize = 6;
const LENGTH_OFFSET: usize = 8;

pub(crate) struct Npy {
    values: Bytes,
    pub shape: Vec<usize>,
    /// `None` for complex numbers, text and records.
    pub number: Option<Number>,
    /// Its type as NumPy spells it.
    pub dtype: String,
    is_big_endian: bool,
    is_fortran: bool,
}

impl Npy {
    /// Reads the header of a file's `content`.
    pub fn new(content: Bytes) -> Result<Self, FileError> {
        let (header, start) = header(&content)?;
        let kind = match header.dtype() {
            DType::Plain(kind) => Some(kind),
            _ => None,
        };
        let number = kind.as_ref().and_then(|kind| match (kind.type_char(), kind.size_field()) {
            (TypeChar::Bool, 1) => Some(Number::Unsigned(1)),
            (TypeChar::Uint, bytes @ (1 | 2 | 4 | 8)) => Some(Number::Unsigned(8 * bytes as u8)),
            (TypeChar::Int, bytes @ (1 | 2 | 4 | 8)) => Some(Number::Signed(8 * bytes as u8)),
            (TypeChar::Float, bytes @ (2 | 4 | 8)) => Some(Number::Float(8 * bytes as u8)),
            _ => None,
        });
        Ok(Self {
            values: content.slice(start..),
            shape: header.shape().iter().map(|&length| length as usize).collect(),
            number,
            dtype: header.dtype().descr(),
            is_big_endian: kind.is_some_and(|kind| kind.endianness() == Endianness::Big),
            is_fortran: header.order() == Order::Fortran,
        })
    }

    fn value_bytes(&self) -> usize {
        self.number.map_or(1, Number::bytes)
    }

    /// Fails unless the file holds all that its shape promises.
    pub fn check_length(&self) -> Result<(), FileError> {
        let expected =
            self.shape.iter().fold(self.value_bytes(), |n, &length| n.saturating_mul(length));
        let found = self.values.len();
        if found < expected {
            return Err(FileError::Truncated { expected, actual: found });
        }
        Ok(())
    }

    /// The little-endian bytes of some items of the first axis, in row-major order.
    pub fn read(&self, items: Range<usize>) -> Cow<'_, [u8]> {
        let size = self.value_bytes();
        let item_bytes = size * self.shape[1..].iter().product::<usize>();
        let mut bytes = Cow::from(&self.values[items.start * item_bytes..items.end * item_bytes]);
        if self.is_fortran {
            bytes = self.gather_fortran(items).into();
        }
        if self.is_big_endian && size > 1 {
            for value in bytes.to_mut().chunks_exact_mut(size) {
                value.reverse();
            }
        }
        bytes
    }

    /// Some items in row-major order, from an array whose first axis moves fastest.
    fn gather_fortran(&self, items: Range<usize>) -> Vec<u8> {
        // Where each value of the first item lies, counted in values. The next item's lie one further.
        let mut offsets = vec![0];
        let mut step = self.shape[0];
        for &length in &self.shape[1..] {
            offsets =
                offsets.iter().flat_map(|at| (0..length).map(move |i| at + i * step)).collect();
            step *= length;
        }
        let size = self.value_bytes();
        let indices = items.flat_map(|item| offsets.iter().map(move |offset| offset + item));
        indices.flat_map(|index| &self.values[index * size..][..size]).copied().collect()
    }
}

/// The header, and where the values begin.
fn header(content: &[u8]) -> Result<(NpyHeader, usize), FileError> {
    let wrong_format = |cause| FileError::WrongFormat { format: "NumPy array", cause };
    let length_bytes = if content.get(VERSION_OFFSET) == Some(&1) { 2 } else { 4 };
    let text_start = LENGTH_OFFSET + length_bytes;
    let length = content.get(LENGTH_OFFSET..text_start).ok_or(wrong_format(None))?;
    let length = length.iter().rev().fold(0, |length, &byte| length << 8 | usize::from(byte));
    let values_start = text_start + length;
    let text = content.get(text_start..values_start).ok_or(wrong_format(None))?;
    if text.iter().filter(|byte| b"[({".contains(byte)).count() > MAX_BRACKETS {
        return Err(FileError::RecordArray);
    }

    let mut text = text.to_vec();
    for spelling in SPELLINGS {
        text = text.replace(spelling, "'|u1'");
    }
    let new_length = text.len().to_le_bytes();
    let respelt = [&content[..LENGTH_OFFSET], &new_length[..length_bytes], &text].concat();
    let header =
        NpyHeader::from_reader(&respelt[..]).map_err(|error| wrong_format(Some(error.into())))?;
    Ok((header, values_start))
}
