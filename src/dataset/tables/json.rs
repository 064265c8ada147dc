//! The records and cells of JSON text, as byte ranges. `NaN` and `Infinity`, which Python writes, are numbers.

use std::ops::Range;
use std::path::Path;

use bstr::ByteSlice;
use jiter::{Jiter, JiterError, Peek};

use super::labels::is_class_column;
use super::{Cell, Collection};
use crate::error::DatasetError;
use crate::{Error, Progress, Result};

/// Deeper values of a record are no cells.
const MAX_DEPTH: usize = 5;
/// The column of the keys of a [`Shape::Map`].
const KEY_COLUMN: &str = "key";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    /// One record after another.
    Lines,
    Array,
    /// An object whose members are the records.
    Map,
    /// An object some of whose members are arrays of records.
    Document,
}

/// Why parsing stopped.
enum Failure {
    Syntax(JiterError),
    Cancelled(Error),
}

impl From<JiterError> for Failure {
    fn from(error: JiterError) -> Self {
        Self::Syntax(error)
    }
}

struct Parser<'a> {
    jiter: Jiter<'a>,
    progress: &'a dyn Progress,
}

impl Parser<'_> {
    fn skip_value(&mut self, peek: Peek) -> Result<Range<usize>, Failure> {
        self.progress.tick(0).map_err(Failure::Cancelled)?;
        let start = self.jiter.current_index();
        self.jiter.known_skip(peek)?;
        Ok(start..self.jiter.current_index())
    }

    /// The next value, whose records are its items if it is an array.
    fn read_collection(&mut self, key: String) -> Result<Collection, Failure> {
        let peek = self.jiter.peek()?;
        if peek != Peek::Array {
            return Ok(Collection::new(key, self.skip_value(peek)?, Vec::new()));
        }
        let start = self.jiter.current_index();
        let mut items = Vec::new();
        let mut next = self.jiter.known_array()?;
        while let Some(peek) = next {
            items.push(self.skip_value(peek)?);
            next = self.jiter.array_step()?;
        }
        Ok(Collection::new(key, start..self.jiter.current_index(), items))
    }

    fn read_single_value(&mut self) -> Result<(Shape, Vec<Collection>), Failure> {
        if self.jiter.peek()? != Peek::Object {
            return Ok((Shape::Array, vec![self.read_collection(String::new())?]));
        }
        let mut members = Vec::new();
        let mut next = self.jiter.known_object()?.map(String::from);
        while let Some(key) = next {
            members.push(self.read_collection(key)?);
            next = self.jiter.next_key()?.map(String::from);
        }
        Ok((Shape::Document, members))
    }

    fn read_lines(&mut self, length: usize) -> Result<(Shape, Vec<Collection>), Failure> {
        let mut records = Vec::new();
        while self.jiter.finish().is_err() {
            let peek = self.jiter.peek()?;
            records.push(self.skip_value(peek)?);
        }
        Ok((Shape::Lines, vec![Collection::new(String::new(), 0..length, records)]))
    }
}

/// The collections of `text`, which is that of `path`. Several values in a row are lines in any case.
pub(super) fn parse(
    text: &[u8],
    path: &Path,
    has_lines: bool,
    progress: &dyn Progress,
) -> Result<(Shape, Vec<Collection>)> {
    let create_parser = || Parser { jiter: Jiter::new(text).with_allow_inf_nan(), progress };
    let mut parser = create_parser();
    let outcome = match (!has_lines).then(|| parser.read_single_value()) {
        Some(outcome) if outcome.is_err() || parser.jiter.finish().is_ok() => outcome,
        _ => create_parser().read_lines(text.len()),
    };
    outcome.map_err(|failure| match failure {
        Failure::Cancelled(error) => error,
        Failure::Syntax(error) => {
            let cause = error.description(&parser.jiter).into();
            DatasetError::Syntax { path: path.into(), cause }.into()
        }
    })
}

/// The `members` of a document as the records of a [`Shape::Map`], each with its key.
pub(super) fn join_members(text: &[u8], members: &[Collection]) -> Collection {
    let ends = [0].into_iter().chain(members.iter().map(|member| member.span.end));
    let to_record = |(member, end): (&Collection, usize)| {
        end + text[end..].find_byte(b'"').unwrap_or(0)..member.span.end
    };
    Collection::new(String::new(), 0..text.len(), members.iter().zip(ends).map(to_record).collect())
}

/// Visits the cells of the record at `span`, which [`parse`] has checked.
pub(super) fn visit_cells(
    text: &[u8],
    span: Range<usize>,
    shape: Shape,
    visit: &mut dyn FnMut(Cell),
) {
    let mut visitor = CellVisitor::new(text, span.clone(), visit);
    let _ = visitor.visit_value(KEY_COLUMN, 0);
    if shape == Shape::Map {
        let key_end = visitor.get_position();
        let value_start = key_end + text[key_end..].find_byte(b':').map_or(0, |colon| colon + 1);
        let _ = CellVisitor::new(text, value_start..span.end, visit).visit_value("value", 0);
    }
}

struct CellVisitor<'a> {
    text: &'a [u8],
    offset: usize,
    jiter: Jiter<'a>,
    visit: &'a mut dyn FnMut(Cell),
}

impl<'a> CellVisitor<'a> {
    fn new(text: &'a [u8], span: Range<usize>, visit: &'a mut dyn FnMut(Cell)) -> Self {
        Self {
            text,
            offset: span.start,
            jiter: Jiter::new(&text[span]).with_allow_inf_nan(),
            visit,
        }
    }

    fn get_position(&self) -> usize {
        self.offset + self.jiter.current_index()
    }

    /// Whether the array at `start` holds coordinates or the like, which are most of a document's bytes.
    fn is_geometry(&self, column: &str, start: usize) -> bool {
        let first = self.text[start..].iter().find(|byte| !b"[ \t\r\n".contains(byte));
        first.is_some_and(|&byte| Peek::new(byte).is_num())
            && !column.ends_with("_ids")
            && !is_class_column(column)
    }

    fn visit_value(&mut self, column: &str, depth: usize) -> Result<(), JiterError> {
        let peek = self.jiter.peek()?;
        let (start, is_nested) = (self.get_position(), depth > 1);
        match peek {
            Peek::Object | Peek::Array if depth == MAX_DEPTH => self.jiter.known_skip(peek)?,
            Peek::Array if depth > 0 && self.is_geometry(column, start) => {
                self.jiter.known_skip(peek)?
            }
            Peek::Array => {
                let mut next = self.jiter.known_array()?;
                for index in 0.. {
                    let Some(_) = next else { break };
                    // The columns of a record that is an array are its positions.
                    let position = (depth == 0).then(|| format!("{index}"));
                    self.visit_value(position.as_deref().unwrap_or(column), depth + 1)?;
                    next = self.jiter.array_step()?;
                }
            }
            Peek::Object => {
                let mut key = String::new();
                let mut has_next = self.jiter.known_object()?.map(|own| own.clone_into(&mut key));
                while has_next.is_some() {
                    self.visit_value(&key, depth + 1)?;
                    has_next = self.jiter.next_key()?.map(|own| own.clone_into(&mut key));
                }
            }
            Peek::String => {
                let value = self.jiter.known_str()?.to_owned();
                let span = start..self.get_position();
                (self.visit)(Cell { column, value: &value, span, is_nested });
            }
            _ => {
                self.jiter.known_skip(peek)?;
                let span = start..self.get_position();
                let value = self.text[span.clone()].to_str().unwrap_or_default();
                let value = if matches!(peek, Peek::Null | Peek::NaN) { "" } else { value };
                (self.visit)(Cell { column, value, span, is_nested });
            }
        }
        Ok(())
    }
}

/// `value` as JSON, in place of the `old` bytes. A number stays one if it can.
pub(super) fn format_value(value: &str, old: &[u8]) -> String {
    let is_number =
        !old.starts_with(b"\"") && value.parse::<u64>().is_ok_and(|n| n.to_string() == value);
    if is_number { value.into() } else { serde_json::Value::from(value).to_string() }
}
