//! What a node records of each child, so that a search can pass over it unread.

use fearless_simd::{Level, dispatch};

use super::BOUND_PLANES;
use super::split::{Entry, code_of};
use crate::Code;

/// A ball and a subcube that both hold all the codes below a child.
#[derive(Clone, Copy)]
pub(super) struct Bound {
    /// The commoner value of each bit.
    centre: Code,
    /// The bits that never differ from it.
    constant: Code,
    /// The greatest distance from it.
    radius: u8,
}

impl Bound {
    pub fn of(entries: &[Entry]) -> Self {
        dispatch!(Level::new(), _simd => {
                    let centre = majority(entries);
                    let mut varying = Code::default();
        let mut radius = 0;
                    for &entry in entries {
                        let difference = code_of(entry) ^ centre;
                        varying = varying | difference;
                        radius = radius.max(difference.count_ones());
                    }
                    Self { centre, constant: !varying, radius }
                })
    }

    /// One that holds all of `parts`, whose codes are no longer at hand.
    pub fn around(parts: &[Self]) -> Self {
        let centres: Vec<Entry> = parts.iter().map(|part| part.centre.bits() << 32).collect();
        let Self { centre, constant, .. } = Self::of(&centres);
        let constant = parts.iter().fold(constant, |constant, part| constant & part.constant);
        let reach = parts.iter().map(|part| part.centre.distance(centre) + part.radius).max();
        Self { centre, constant, radius: reach.unwrap_or(0).min((!constant).count_ones()) }
    }

    pub fn bytes(&self) -> [u8; BOUND_PLANES] {
        let mut bytes = [self.radius; BOUND_PLANES];
        bytes[..2 * Code::BYTES].copy_from_slice([self.centre.0, self.constant.0].as_flattened());
        bytes
    }
}

/// The commoner value of each bit in a sample of `entries`.
#[inline(always)]
fn majority(entries: &[Entry]) -> Code {
    let sample = entries.iter().step_by(entries.len().div_ceil(127));
    // Each bit's count, one binary digit to a word. It starts so as to reach 128 just past half.
    let start = 127 - sample.len() / 2;
    let mut digits: [u128; 8] = std::array::from_fn(|i| if start >> i & 1 == 1 { !0 } else { 0 });
    for &entry in sample {
        let mut carry = entry;
        for digit in &mut digits {
            (*digit, carry) = (*digit ^ carry, *digit & carry);
        }
    }
    code_of(digits[7])
}
