//! Reading an index: a snapshot of one commit.

use std::io::ErrorKind::NotFound;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use crate::error::NEVER;
use crate::header::HEADER;
use crate::store::{self, Manifest, Mapped};
use crate::{Attachment, Cancelled, Error, Result, Table};

/// An index as it was at one commit. Later commits do not disturb it; open it again to see them.
/// It has the methods of its main [`Table`]. Its bytes are checked when they are first read.
///
/// Only its HNSW graphs are read on first use, which fails if a later commit has replaced them.
pub struct Index {
    path: PathBuf,
    manifest: Manifest,
    /// These two are in the manifest's order.
    tables: Vec<Table>,
    attachments: Vec<Mapped>,
}

impl Deref for Index {
    type Target = Table;

    fn deref(&self) -> &Table {
        &self.tables[0]
    }
}

impl Index {
    /// Opens the index in the directory `path`. This maps its files and reads none of its codes.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        loop {
            let manifest = Manifest::read(path)?;
            let commits = manifest.commits;
            match Self::map(path, manifest) {
                // A writer has committed and swept the old files meanwhile.
                Err(Error::Io { ref source, .. })
                    if source.kind() == NotFound && Manifest::read(path)?.commits != commits => {}
                outcome => return outcome,
            }
        }
    }

    fn map(path: &Path, manifest: Manifest) -> Result<Self> {
        if manifest.commits == 0 {
            return Err(Error::Missing(path.into()));
        }
        let tables = manifest.tables.iter().map(|entry| Table::open(path, entry.clone()));
        let attachments = manifest.attachments.iter().map(|(_, file)| file.open(path));
        Ok(Self {
            path: path.into(),
            tables: tables.collect::<Result<_>>()?,
            attachments: attachments.collect::<Result<_>>()?,
            manifest,
        })
    }

    /// Whether `path` is the directory of an index.
    pub fn exists(path: impl AsRef<Path>) -> bool {
        store::exists(path.as_ref())
    }

    /// The directory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether this is still the last commit.
    pub fn is_current(&self) -> Result<bool> {
        let last = Manifest::read(&self.path)?;
        Ok(last.commits == self.manifest.commits && last.files().eq(self.manifest.files()))
    }

    /// The table called `name`, beside the main one.
    pub fn table(&self, name: &str) -> Option<&Table> {
        self.tables.iter().find(|table| table.entry.name == name)
    }

    /// The size of its files.
    pub fn bytes(&self) -> u64 {
        self.manifest.files().map(|file| file.bytes).sum()
    }

    /// The bytes that were attached as `name`, mapped and not checked.
    pub fn attachment(&self, name: &str) -> Option<&[u8]> {
        self.attachment_number(name).map(|i| &self.attachments[i][HEADER..])
    }

    /// The name and bytes of every attachment, mapped and not checked.
    pub fn attachments(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let names = self.manifest.attachments.iter().map(|(name, _)| name.as_str());
        names.zip(self.attachments.iter().map(|content| &content[HEADER..]))
    }

    /// The bytes that were attached as `name`, after they have all been checked.
    pub fn verified_attachment(&self, name: &str) -> Result<Option<&[u8]>> {
        let Some(i) = self.attachment_number(name) else { return Ok(None) };
        self.attachments[i].verify(NEVER)?;
        Ok(self.attachment(name))
    }

    /// What was attached as `name`, to be read and checked a part at a time.
    pub fn checked_attachment(&self, name: &str) -> Option<Attachment<'_>> {
        self.attachment_number(name).map(|i| Attachment(&self.attachments[i]))
    }

    fn attachment_number(&self, name: &str) -> Option<usize> {
        self.manifest.attachments.iter().position(|(found, _)| found == name)
    }

    /// Fails if anything that has been read so far was damaged. Calls that can fail do this
    /// themselves; it is for those that cannot, such as [`Table::tag`].
    pub fn check(&self) -> Result<()> {
        let segments = self.tables.iter().flat_map(|table| &table.segments);
        segments
            .map(|segment| &segment.content)
            .chain(&self.attachments)
            .try_for_each(Mapped::check)
    }

    /// Reads every file, and fails with the name of one whose checksum is wrong.
    pub fn verify(&self) -> Result<()> {
        self.verify_unless(NEVER)
    }

    /// The same, until it is `cancelled`.
    pub fn verify_unless(&self, cancelled: Cancelled) -> Result<()> {
        self.tables.iter().try_for_each(|table| table.verify(cancelled))?;
        self.attachments.iter().try_for_each(|attachment| attachment.verify(cancelled))
    }
}

impl std::fmt::Debug for Index {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Index")
            .field("path", &self.path)
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}
