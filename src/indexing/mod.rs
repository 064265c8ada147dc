//! Writing a collection: build, update, merge, remove and compact.
//!
//! A [`Builder`] finds the files, `reconcile` and `prune` compare them with the catalogue, and `ingest`
//! encodes what is new. Every change is committed through an `update`.

mod builder;
mod catalog;
mod coder;
mod edit;
mod estimate;
mod ingest;
mod merge;
mod prune;
mod reconcile;
mod refine;
mod sketches;
mod update;

pub(crate) use self::builder::list_images;
pub use self::builder::{Builder, Summary};
pub(crate) use self::edit::{compact, drop_hnsw, remove_entries};
pub(crate) use self::merge::merge;
