//! Small tools that several parts of the crate share, and that know nothing of any of them.

pub(crate) mod files;
pub(crate) mod macros;
pub(crate) mod matrix;
pub(crate) mod names;
pub(crate) mod nearest;
pub(crate) mod paths;
pub(crate) mod progress;
pub(crate) mod random;
pub(crate) mod sync;
pub(crate) mod temporary;
