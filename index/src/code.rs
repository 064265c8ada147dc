//! The 96-bit code and its distance.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitXor, Not};

use bytemuck::{Pod, Zeroable};

/// A binary code. Bit `i` is bit `i % 8` of byte `i / 8`, as NumPy's `bitorder="little"` packs it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Code(pub [u8; Code::BYTES]);

impl Code {
    /// The length of a code in bits, and so the largest distance.
    pub const BITS: usize = 96;
    /// The length of a code in bytes.
    pub const BYTES: usize = 12;

    /// The code whose bits are the low 96 of `bits`.
    #[inline]
    pub fn from_bits(bits: u128) -> Self {
        let bytes = bits.to_le_bytes();
        Self(std::array::from_fn(|i| bytes[i]))
    }

    /// The code as an integer.
    #[inline]
    pub fn bits(self) -> u128 {
        let mut bytes = [0; 16];
        bytes[..Self::BYTES].copy_from_slice(&self.0);
        u128::from_le_bytes(bytes)
    }

    /// Whether bit `index` is set.
    #[inline]
    pub fn bit(&self, index: usize) -> bool {
        self.0[index / 8] >> (index % 8) & 1 == 1
    }

    /// The number of bits that are set.
    #[inline]
    pub fn count_ones(self) -> u8 {
        self.bits().count_ones() as u8
    }

    /// The Hamming distance: the number of bits that differ.
    #[inline]
    pub fn distance(self, other: Self) -> u8 {
        (self ^ other).count_ones()
    }
}

macro_rules! bitwise {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Code {
            type Output = Self;
            #[inline]
            fn $method(self, other: Self) -> Self {
                Self::from_bits(self.bits().$method(other.bits()))
            }
        }
    )*};
}
bitwise!(BitAnd bitand, BitOr bitor, BitXor bitxor);

impl Not for Code {
    type Output = Self;
    #[inline]
    fn not(self) -> Self {
        Self::from_bits(!self.bits())
    }
}

/// The bytes in order, in hexadecimal.
impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
