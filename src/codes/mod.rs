//! Files of codes and patches outside an index: `.pdxc` for one photo, and NumPy's `.npy`.

mod export;
mod npy;
mod pdxc;

pub(crate) use self::export::{Exported, export_array, export_photos};
pub use self::npy::Array;
pub use self::pdxc::CodeFile;
