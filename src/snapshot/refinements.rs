//! Reading refinement codes. They are the tags of the main table, so they follow their codes through
//! every merge and removal.

use patchdex_index::{Code, Id, IdSet, Table};

use super::Snapshot;
use crate::Result;
use crate::error::RequestError;
use crate::model::PatchCodes;

/// The length of the tags in a table with refinement codes.
pub(crate) const TAG_BYTES: u8 = Code::BYTES as u8;

impl Snapshot {
    /// Whether it keeps a refinement code with each patch.
    pub fn is_refined(&self) -> bool {
        self.index.tag_bytes() == TAG_BYTES
    }

    /// The codes of `ids` in one of its tables of tiles, with their refinement codes if that has any.
    pub(crate) fn read_codes(&self, table: &Table, ids: &IdSet) -> Result<PatchCodes> {
        let codes = table.codes(ids)?;
        let refinements = (table.tag_bytes() == TAG_BYTES)
            .then(|| bytemuck::pod_collect_to_vec(&table.tags(ids)));
        self.index.check()?;
        Ok(PatchCodes { codes, refinements })
    }

    /// Decodes the patches `ids`, whose `codes` these are, with their refinement codes if it has any.
    pub(crate) fn decode_patches(&self, ids: &[Id], codes: Vec<Code>) -> Result<Vec<u8>> {
        let read_tag = |&id: &Id| {
            let tag = self.index.tag(id).ok_or(RequestError::UnknownId(id))?;
            Ok(*bytemuck::from_bytes::<Code>(tag))
        };
        let refinements =
            self.is_refined().then(|| ids.iter().map(read_tag).collect::<Result<_>>());
        self.index.check()?;
        PatchCodes { codes, refinements: refinements.transpose()? }.decode(&self.model)
    }
}
