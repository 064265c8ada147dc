//! Gathering queries into batches, and printing their hits.

use std::collections::BTreeSet;
use std::mem;
use std::path::Path;
use std::rc::Rc;

use crate::cli::Context;
use crate::cli::table::{Cell, Table};
use crate::collection::{Queries, Query, Ranking};
use crate::error::FileError;
use crate::render::{SHEET_COLUMNS, SHEET_ROWS, SheetRow, contact_sheet};
use crate::rows::HitRow;
use crate::{Code, Collection, Error, Photo, Position, Progress, Result};

/// Queries wait until there are this many, since a batch is searched faster than its parts.
const BATCH: usize = 1 << 15;

/// The photo that a query was cut from, and where.
struct Origin {
    path: Rc<Path>,
    at: Position,
}

/// The contact sheet to draw: the first queries, with their hits.
struct Sheet<'a> {
    path: &'a Path,
    rows: Vec<SheetRow<'a>>,
}

impl Sheet<'_> {
    /// How many more queries it can show.
    fn room(&self) -> usize {
        SHEET_ROWS - self.rows.len()
    }
}

pub(super) struct Answers<'a> {
    collection: &'a Collection,
    query: Query<'a>,
    context: &'a Context,
    /// Whether the queries are patches rather than codes.
    has_pixels: bool,
    ranking: Ranking,
    /// Whether a hit's row in its array is a column: it is not needed where it is always the id.
    names_rows: bool,
    /// Whether a query's photo and position are columns.
    pub names_queries: bool,
    sheet: Option<Sheet<'a>>,
    table: Option<Table>,
    /// The patches or codes that wait.
    waiting: Vec<u8>,
    /// Where each of them is from, if they are from photos.
    origins: Vec<Origin>,
    /// How many queries came before them.
    answered: usize,
    /// The entries that have hits.
    shown: BTreeSet<usize>,
}

impl<'a> Answers<'a> {
    pub fn new(
        collection: &'a Collection,
        query: Query<'a>,
        has_pixels: bool,
        sheet: Option<&'a Path>,
        context: &'a Context,
    ) -> Result<Self> {
        Ok(Self {
            ranking: query.ranking(has_pixels)?,
            names_rows: collection.has_offset_rows(),
            collection,
            query,
            context,
            has_pixels,
            names_queries: false,
            sheet: sheet.map(|path| Sheet { path, rows: Vec::new() }),
            table: None,
            waiting: Vec::new(),
            origins: Vec::new(),
            answered: 0,
            shown: BTreeSet::new(),
        })
    }

    /// Takes rows of an array: patches, or codes.
    pub fn ask_rows(&mut self, rows: &[u8]) -> Result<()> {
        if let Some(sheet) = &mut self.sheet {
            let queries = Queries::of_rows(rows, self.has_pixels);
            let drawn = SheetRow::of_queries(self.collection.model(), &queries, sheet.room())?;
            sheet.rows.extend(drawn);
        }
        self.wait(rows)
    }

    /// Takes patches of a photo.
    pub fn ask_photo(&mut self, path: &Path, photo: &Photo, positions: &[Position]) -> Result<()> {
        let model = self.collection.model();
        let shared_path = Rc::<Path>::from(path);
        for positions in positions.chunks(BATCH) {
            let patches = model
                .cut(photo, positions)
                .map_err(|error| Error::file(path, FileError::Other(error.into())))?;
            if let Some(sheet) = &mut self.sheet {
                for &at in positions.iter().take(sheet.room()) {
                    sheet.rows.push(SheetRow::of_photo(photo, at, model.shape().side)?);
                }
            }
            self.origins
                .extend(positions.iter().map(|&at| Origin { path: shared_path.clone(), at }));
            self.wait(&patches)?;
        }
        Ok(())
    }

    /// Answers what still waits, and draws the sheet.
    pub fn finish(mut self) -> Result<()> {
        self.answer()?;
        self.context.console.clear();
        if let Some(table) = self.table {
            table.finish()?;
        }

        self.context.console.warn_of_changes(self.collection, self.shown);
        let Some(Sheet { path, rows }) = self.sheet else { return Ok(()) };
        if self.answered > SHEET_ROWS || rows.iter().any(|row| row.hits.len() > SHEET_COLUMNS) {
            let note = format!(
                "the sheet shows at most {SHEET_ROWS} queries, and {SHEET_COLUMNS} hits of each"
            );
            self.context.console.note(&note);
        }
        contact_sheet(self.collection, &rows)?.save(path)
    }

    fn bytes_per_query(&self) -> usize {
        if self.has_pixels { self.collection.model().shape().values() } else { Code::BYTES }
    }

    fn wait(&mut self, rows: &[u8]) -> Result<()> {
        self.waiting.extend_from_slice(rows);
        if self.waiting.len() >= BATCH * self.bytes_per_query() { self.answer() } else { Ok(()) }
    }

    fn answer(&mut self) -> Result<()> {
        let waiting = mem::take(&mut self.waiting);
        let origins = mem::take(&mut self.origins);
        let queries = Queries::of_rows(&waiting, self.has_pixels);
        // Nobody reads the rows any more, and the sheet is full.
        if self.answered >= SHEET_ROWS && self.table.as_ref().is_some_and(Table::has_lost_reader) {
            return Ok(());
        }
        let mut table = self.table.take().unwrap_or_else(|| {
            Table::new(self.context.format, &self.columns()).outliving_reader(self.sheet.is_some())
        });
        let query = self.query.clone();
        let first = self.answered;
        let mut cells = Vec::new();
        query.stream(&queries, |batch| {
            for hits in batch {
                for hit in &hits {
                    let row = HitRow { query: first + hit.query, ..hit.into() };
                    self.fill_cells(&mut cells, row, origins.get(hit.query));
                    self.shown.insert(hit.entry);
                    table.print_cells(&cells)?;
                }
                if let Some(sheet) = &mut self.sheet
                    && let Some(row) = sheet.rows.get_mut(self.answered)
                {
                    // One more than is drawn tells `finish` that some are left out.
                    row.hits.extend(hits.into_iter().take(SHEET_COLUMNS + 1));
                }
                self.answered += 1;
            }
            self.context.console.status(&format!("{} queries", self.answered));
            Ok(())
        })?;
        self.table = Some(table);
        Ok(())
    }

    fn columns(&self) -> Vec<&'static str> {
        let mut columns = HitRow::COLUMNS.to_vec();
        if self.ranking != Ranking::Hamming {
            columns.push("rmse");
        }
        if self.names_rows {
            columns.push("row");
        }
        if self.names_queries {
            columns.extend(["query_path", "query_x", "query_y"]);
        }
        if self.ranking == Ranking::Decoded {
            columns.push("estimated");
        }
        columns
    }

    /// Replaces `cells` by those of `hit`, in the order of [`Self::columns`].
    fn fill_cells<'b>(
        &self,
        cells: &mut Vec<Cell<'b>>,
        hit: HitRow<'b>,
        origin: Option<&'b Origin>,
    ) {
        let HitRow { query, rank, id, hamming, path, x, y, rmse, row, estimated } = hit;
        cells.clear();
        cells.extend([query as u64, rank as u64, id, hamming.into()].map(Cell::Whole));
        cells.push(Cell::Text(path));
        // A row of an array has no position.
        cells.extend([x, y].map(|value| Cell::whole(row.is_none().then_some(value))));
        cells.extend(rmse.map(|rmse| Cell::Decimal(rmse.into(), 3)));
        cells.extend(self.names_rows.then(|| Cell::whole(row)));
        if self.names_queries
            && let Some(Origin { path, at }) = origin
        {
            cells.extend([Cell::Text(path), Cell::Whole(at.x.into()), Cell::Whole(at.y.into())]);
        }
        cells.extend(estimated.then_some(Cell::Flag(true)));
    }
}
