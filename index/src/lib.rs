//! A memory-mapped, crash-safe Hamming index for 96-bit codes.
//!
//! A [`Writer`] adds and removes codes and commits; an [`Index`] is a snapshot of one commit, and
//! answers a [`Search`]. Hits are exact unless an effort is set, and ordered by distance, then id.
//!
//! ```
//! use patchdex_index::{Code, Index, Writer};
//!
//! # let directory = tempfile::tempdir()?;
//! # let path = directory.path().join("codes.pdx");
//! let codes: Vec<Code> = (0..1000).map(Code::from_bits).collect();
//! let mut writer = Writer::open(&path)?;
//! writer.add(&codes)?;
//! writer.commit()?;
//!
//! let hits = Index::open(&path)?.search().k(3).one(Code::from_bits(1024))?;
//! let found: Vec<_> = hits.iter().map(|hit| (hit.id, hit.distance)).collect();
//! assert_eq!(found, [(0, 1), (1, 2), (2, 2)]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs, missing_debug_implementations, clippy::undocumented_unsafe_blocks)]

mod code;
mod error;
mod graph;
mod header;
mod ids;
mod index;
mod search;
mod segment;
mod store;
mod table;
mod writer;

pub use code::Code;
pub use error::{Cancellation, Cancelled, Error, RequestError, Result};
pub use graph::MAX_GRAPH_CODES;
pub use ids::{Id, IdSet, MAX_IDS};
pub use index::Index;
pub use search::{Effort, Engine, Hit, Search};
pub use segment::SEGMENT_CODES;
pub use store::{Attachment, NewFile, make_durable};
pub use table::Table;
pub use writer::{TableWriter, Writer};
