//! What records say of their images: their classes, and whether they are labelled at all.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::json::{self, Shape};
use super::{Cell, Collection, Reference, Table};
use crate::dataset::{LabeledDataset, words};
use crate::{Progress, Result};

/// The names of columns of classes, in lower case and without punctuation.
const CLASS_COLUMNS: &str = "label class category classname classid categoryid categoryname labelid \
    labelname finelabel target species breed diagnosis dx tag";
const TEXT_COLUMNS: &str = "text caption prompt description comment note";
/// The second of two columns holds classes if it has at most this many values, or one for every two records.
const MAX_FEW_VALUES: usize = 10;

pub(super) fn is_class_column(column: &str) -> bool {
    // Most columns are told apart by their first letter, without an allocation.
    column.starts_with(|c: char| "lcftsbd".contains(c.to_ascii_lowercase()))
        && words::is_listed(&column.replace(|c: char| !c.is_alphanumeric(), ""), CLASS_COLUMNS)
}

/// The classes in a cell of a class column. Hugging Face marks an unknown one as -1.
fn split_classes<'a>(cell: &Cell<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    let is_plural =
        cell.column.eq_ignore_ascii_case("labels") || cell.column.eq_ignore_ascii_case("tags");
    let has_spaces = is_plural && !cell.is_nested && !cell.value.contains(['|', ';']);
    let is_separator = move |c: char| c == '|' || c == ';' || (has_spaces && c == ' ');
    cell.value.split(is_separator).map(str::trim).filter(|class| !["", "-1"].contains(class))
}

/// The classes in the JSON `text` of one image.
pub(in crate::dataset) fn list_json_classes(text: &[u8]) -> Vec<String> {
    let mut classes = Vec::new();
    json::visit_cells(text, 0..text.len(), Shape::Lines, &mut |cell| {
        if is_class_column(cell.column) {
            classes.extend(split_classes(&cell).map(String::from));
        }
    });
    classes
}

/// The columns of a collection that hold classes, where no name marks one.
enum UnnamedClasses {
    None,
    /// The values of this column are classes.
    Values(String),
    /// Each of these columns is a class, and holds 0 or 1.
    OneHot(HashSet<String>),
}

impl Table {
    /// The distinct values of each column of `collection` but its key, or `None` for a column of many.
    fn profile_columns(
        &self,
        collection: &Collection,
        progress: &dyn Progress,
    ) -> Result<BTreeMap<String, Option<HashSet<String>>>> {
        let max_count = (collection.records.len() / 2).max(MAX_FEW_VALUES);
        let mut columns: BTreeMap<String, Option<HashSet<String>>> = BTreeMap::new();
        for record in &collection.records {
            progress.tick(0)?;
            self.visit_cells(record, &mut |cell| {
                let own = columns.entry(cell.column.into()).or_insert_with(|| Some(HashSet::new()));
                own.iter_mut().for_each(|values| values.extend([cell.value.into()]));
                own.take_if(|values| values.len() > max_count);
            });
        }
        columns.retain(|column, _| collection.reference != Reference::Name(column.clone()));
        Ok(columns)
    }

    /// The name of each of its categories, by id.
    fn list_categories(&self) -> HashMap<String, String> {
        let records = self.get_collection("categories").into_iter().flat_map(|own| &own.records);
        records
            .filter_map(|record| self.get_field(record, "id").zip(self.get_field(record, "name")))
            .collect()
    }
}

fn find_unnamed_classes(columns: &BTreeMap<String, Option<HashSet<String>>>) -> UnnamedClasses {
    let is_binary = |values: &Option<HashSet<String>>| {
        values.as_ref().is_some_and(|values| {
            values.iter().all(|value| value.parse().is_ok_and(|n: f32| n == 0.0 || n == 1.0))
        })
    };
    let binary: HashSet<String> = columns
        .iter()
        .filter(|(_, values)| is_binary(values))
        .map(|(column, _)| column.clone())
        .collect();
    match columns.first_key_value() {
        _ if columns.keys().any(|column| is_class_column(column)) => UnnamedClasses::None,
        Some((column, Some(values)))
            if columns.len() == 1
                && !values.iter().any(|value| value.contains(','))
                && !words::has_word(column, TEXT_COLUMNS) =>
        {
            UnnamedClasses::Values(column.clone())
        }
        _ if binary.len() > 1 => UnnamedClasses::OneHot(binary),
        _ => UnnamedClasses::None,
    }
}

impl LabeledDataset {
    /// Adds what each record says to the facts of its image.
    pub(super) fn read_record_labels(&mut self, progress: &dyn Progress) -> Result<()> {
        let tables = std::mem::take(&mut self.tables);
        let mut collections = Vec::new();
        for (index, table) in tables.iter().enumerate() {
            for own in table.collections.iter().filter(|own| own.reference != Reference::None) {
                let columns = if table.is_relational() {
                    BTreeMap::new()
                } else {
                    table.profile_columns(own, progress)?
                };
                collections.push((
                    index,
                    own,
                    find_unnamed_classes(&columns),
                    columns.into_keys().collect::<BTreeSet<_>>(),
                ));
            }
        }
        let column_sets: HashSet<&BTreeSet<String>> =
            collections.iter().map(|own| &own.3).collect();
        for (index, collection, unnamed, columns) in &collections {
            let table = &tables[*index];
            let file = &self.files[table.file];
            // A submission's labels are placeholders, and VOC's lists only repeat those of its annotations.
            let is_submission = words::has_word(&file.get_stem(), "submission");
            let is_placeholder = is_submission
                || file.relative_path.iter().any(|name| name.eq_ignore_ascii_case("imagesets"));
            // A table of test images lacks the column that the others are labelled by.
            let lacks_column = column_sets
                .iter()
                .any(|other| columns.len() < other.len() && columns.is_subset(other));
            let is_labeling = match table.get_collection("annotations") {
                _ if !table.is_relational() => {
                    !is_placeholder && !lacks_column && !columns.is_empty()
                }
                annotations => annotations.is_some_and(|own| !own.records.is_empty()),
            };
            let unnamed = match unnamed {
                UnnamedClasses::Values(_) if lacks_column => &UnnamedClasses::None,
                other => other,
            };
            let categories = table.list_categories();
            for (record, image) in
                collection.records.iter().filter_map(|record| Some((record, record.image?)))
            {
                progress.tick(0)?;
                let (mut has_class_cell, mut has_class, mut is_bare) = (false, false, false);
                // Open Images also lists the classes that an image was verified not to have.
                let is_negative = columns.contains("Confidence")
                    && table.get_field(record, "Confidence").is_some_and(|value| value == "0");
                table.visit_cells(record, &mut |cell| {
                    if matches!(&collection.reference, Reference::Name(key) if key == cell.column) {
                        is_bare = !cell.value.contains(['/', '\\']);
                    } else if is_placeholder || is_negative {
                    } else if matches!(unnamed, UnnamedClasses::OneHot(own) if own.contains(cell.column)) {
                        if cell.value.starts_with('1') {
                            has_class = true;
                            self.add_class(image, cell.column);
                        }
                    } else if is_class_column(cell.column) || matches!(unnamed, UnnamedClasses::Values(own) if own == cell.column) {
                        has_class_cell = true;
                        for class in split_classes(&cell) {
                            has_class = true;
                            self.add_class(image, categories.get(class).map_or(class, String::as_str));
                        }
                    }
                });
                let facts = &mut self.facts[image];
                facts.has_record = true;
                facts.is_in_submission |= is_submission;
                facts.has_label_record |= has_class || (is_labeling && !has_class_cell);
                if is_bare && !table.is_relational() {
                    facts.bare_reference = Some(table.file);
                }
            }
        }
        self.tables = tables;
        Ok(())
    }
}
