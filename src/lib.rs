//! A binary-code search index for image patches.
//!
//! A [`Model`] turns each small patch of a [`Photo`] into a 96-bit [`Code`] and back. A
//! [`Collection`] keeps the codes of many photos on disk and finds the nearest.
//!
//! ```
//! use patchdex::{Collection, Photo};
//!
//! # let directory = tempfile::tempdir()?;
//! # let index = directory.path().join("photos.pdx");
//! let photos = Collection::builder(index).stride(5).add("examples/photos")?.commit()?;
//! let cat = Photo::open("examples/photos/chelsea.png")?;
//! for hit in photos.nearest(cat.patch_at(120, 80)?).k(9).run()? {
//!     println!("{} at {} differs in {} bits", hit.path.display(), hit.position, hit.hamming);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The library prints nothing and never exits. Long calls take a [`Progress`] sink, through which
//! they can be cancelled. Work runs on rayon's current pool.
//!
//! The default features are `train` (with candle), `serve` (the web server) and `cli` (the command, which
//! needs both). A program that only indexes, searches and decodes can turn them off.

#![warn(missing_docs, missing_debug_implementations, clippy::undocumented_unsafe_blocks)]
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports, reason = "the fronts use them"))]

#[cfg(target_endian = "big")]
compile_error!("patchdex's files are little-endian, and are read in place");

pub mod audit;
#[cfg(feature = "cli")]
pub mod cli;
pub mod codes;
pub mod collection;
#[cfg_attr(not(any(feature = "cuda", all(test, feature = "train"))), path = "cuda/stub.rs")]
mod cuda;
mod dataset;
mod error;
#[cfg(feature = "train")]
pub mod eval;
mod indexing;
mod keypoint;
pub mod model;
pub mod photo;
#[cfg(feature = "python")]
mod python;
pub mod region;
pub mod render;
mod rows;
mod search;
#[cfg(feature = "serve")]
pub mod serve;
mod snapshot;
#[cfg(feature = "cli")]
mod study;
mod support;
#[cfg(feature = "train")]
pub mod train;

pub use audit::split;
pub use collection::Collection;
pub use error::{
    DatasetError, Error, FileError, LargeGroup, RequestError, Result, Setting, TrainingError,
};
pub use keypoint::KeypointModel;
pub use model::Model;
pub use model::device::Device;
pub use patchdex_index::{self as index, Code, Effort, Engine};
pub use photo::{Dataset, Photo, Position, Stride, quality};
pub use support::progress::Progress;
