//! The kernels' source, and the argument that each of them takes.

use std::borrow::Cow;

pub(crate) const TRAINING: Program =
    Program { sizes: Cow::Borrowed(""), source: include_str!("kernels/train.cu") };
pub(super) const SEARCH: Program =
    Program { sizes: Cow::Borrowed(""), source: include_str!("kernels/search.cu") };

/// The source of some kernels, which is compiled when the first of them runs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Program {
    /// `#define` lines.
    pub(super) sizes: Cow<'static, str>,
    pub(super) source: &'static str,
}

/// The one argument of every kernel. It mirrors `Arguments` in `prelude.cu`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Arguments {
    pub threads: u32,
    pub numbers: [u32; 7],
    pub arrays: [u64; 5],
}

impl Program {
    pub(super) fn text(&self) -> String {
        [&self.sizes, include_str!("kernels/prelude.cu"), self.source].concat()
    }
}
