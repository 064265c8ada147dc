//! Writing documents, such as COCO files. An id changes only where two merged files use it differently.

use std::collections::{HashMap, HashSet};

use super::rewrite::{Edit, Rewriter};
use super::write::RecordSink;
use super::{Collection, Record, Reference, json};
use crate::Result;
use crate::dataset::lookup::is_url;
use crate::error::ensure;

/// The ids that a collection has given out.
#[derive(Default)]
struct IdAllocator {
    used: HashSet<String>,
    max_number: u64,
}

impl IdAllocator {
    /// `id` if it is free, and else a number above all so far.
    fn allocate(&mut self, id: &str) -> String {
        let id = if self.used.contains(id) {
            self.max_number.saturating_add(1).to_string()
        } else {
            id.into()
        };
        self.max_number = self.max_number.max(id.parse().unwrap_or(0));
        self.used.insert(id.clone());
        id
    }
}

/// The new ids of one document, by their old ones.
#[derive(Clone, Default)]
struct IdMaps {
    categories: HashMap<String, String>,
    images: HashMap<String, String>,
}

struct DocumentWriter<'a, 'b> {
    rewriters: &'a [Rewriter<'a>],
    sink: &'a mut RecordSink<'b>,
    maps: Vec<IdMaps>,
    /// What comes before the next item of the array that is being written.
    prefix: &'static [u8],
}

pub(super) fn write_document<'a>(
    rewriters: &'a [Rewriter<'a>],
    sink: &'a mut RecordSink,
) -> Result<()> {
    let mut members: Vec<&Collection> = Vec::new();
    for collection in rewriters.iter().flat_map(|rewriter| &rewriter.table.collections) {
        match members.iter_mut().find(|known| known.key == collection.key) {
            Some(known) if known.records.is_empty() && !collection.records.is_empty() => {
                *known = collection
            }
            Some(_) => {}
            None => members.push(collection),
        }
    }
    // Ids are given out before the records that refer to them are written.
    members.sort_by_key(|member| {
        (member.reference != Reference::None, member.reference == Reference::Id)
    });
    let mut writer = DocumentWriter {
        rewriters,
        sink,
        maps: vec![IdMaps::default(); rewriters.len()],
        prefix: b"",
    };
    for (position, member) in members.into_iter().enumerate() {
        let opening = if position == 0 { b"{\n" } else { b",\n" };
        writer.sink.write(&[opening, json::format_value(&member.key, b"\"").as_bytes(), b": "])?;
        writer.write_member(member)?;
    }
    writer.sink.write(&[b"\n}\n"])
}

impl<'a> DocumentWriter<'a, '_> {
    /// Writes the value of the members that have the key of `first`.
    fn write_member(&mut self, first: &Collection) -> Result<()> {
        let rewriters = self.rewriters.iter().enumerate();
        let parts: Vec<(usize, &Rewriter, &Collection)> = rewriters
            .filter_map(|(index, own)| Some((index, own, own.table.get_collection(&first.key)?)))
            .collect();
        if first.reference == Reference::None
            && (first.records.is_empty() || self.rewriters.len() == 1)
        {
            return self.sink.write(&[&parts[0].1.table.text[parts[0].2.span.clone()]]);
        }
        self.sink.write(&[b"["])?;
        self.prefix = b"\n";
        let mut ids = IdAllocator::default();
        let mut known = HashMap::new();
        for (index, rewriter, collection) in parts {
            let is_alike = std::mem::discriminant(&collection.reference)
                == std::mem::discriminant(&first.reference);
            ensure!(
                is_alike || collection.records.is_empty(),
                self.rewriters[0].report_mismatch(rewriter.table)
            );
            if collection.reference == Reference::None {
                for record in &collection.records {
                    self.write_shared_record(index, collection, record, &mut ids, &mut known)?;
                }
            }
            for record in rewriter.select_records(collection) {
                self.write_image_record(index, collection, record, &mut ids, &mut known)?;
            }
        }
        self.sink.write(&[b"\n]"])
    }

    fn write_item(&mut self, bytes: &[u8]) -> Result<()> {
        self.sink.write(&[std::mem::replace(&mut self.prefix, b",\n"), bytes])
    }

    /// Writes a record that describes no image, unless an earlier document had it. Categories are the same if
    /// their names are, and `known` has the document and the id of each name.
    fn write_shared_record(
        &mut self,
        index: usize,
        collection: &Collection,
        record: &Record,
        ids: &mut IdAllocator,
        known: &mut HashMap<String, (usize, String)>,
    ) -> Result<()> {
        let rewriter = &self.rewriters[index];
        let [id, name] = ["id", "name"].map(|column| rewriter.table.get_field(record, column));
        let Some((id, name)) = id.clone().zip(name).filter(|_| collection.key == "categories")
        else {
            let bytes = rewriter.apply_edits(record, &[]);
            if !self.sink.is_new(index, None, &[collection.key.as_bytes(), &bytes].concat()) {
                return Ok(());
            }
            let is_clash = id.is_some_and(|id| !ids.used.insert(id));
            ensure!(
                !is_clash || collection.key == "licenses",
                self.rewriters[0].report_mismatch(rewriter.table)
            );
            return if is_clash { Ok(()) } else { self.write_item(&bytes) };
        };
        // Roboflow gives a supercategory the name of one of its classes, so an equal id is preferred.
        let keys = [format!("{id} {name}"), format!(" {name}")];
        let earlier =
            keys.iter().find_map(|key| known.get(key).filter(|(owner, _)| *owner != index));
        if let Some((_, new_id)) = earlier {
            self.maps[index].categories.insert(id, new_id.clone());
            return Ok(());
        }
        let new_id = ids.allocate(&id);
        known.extend(keys.map(|key| (key, (index, new_id.clone()))));
        let mut edits = Vec::new();
        rewriter.table.visit_cells(record, &mut |cell| {
            edits.extend(
                (cell.column == "id" && !cell.is_nested)
                    .then(|| rewriter.create_edit(&cell, &new_id)),
            );
        });
        self.maps[index].categories.insert(id, new_id);
        self.write_item(&rewriter.apply_edits(record, &edits))
    }

    /// Writes a record that names an image or refers to one, unless an earlier document had it. `known` has
    /// the document and the id of each image.
    fn write_image_record(
        &mut self,
        index: usize,
        collection: &Collection,
        record: &Record,
        ids: &mut IdAllocator,
        known: &mut HashMap<String, (usize, String)>,
    ) -> Result<()> {
        let (rewriter, maps) = (&self.rewriters[index], &self.maps[index]);
        let mut edits: Vec<Edit> = Vec::new();
        let mut own_id = None;
        let (mut has_url_key, mut has_file_name) = (false, false);
        rewriter.visit_changes(collection, record, &mut |cell, new| {
            has_url_key |=
                collection.reference == Reference::Name(cell.column.into()) && is_url(cell.value);
            has_file_name |= cell.column == "file_name";
            let map = match cell.column {
                "id" if !cell.is_nested => {
                    own_id = Some((cell.value.to_owned(), cell.span.clone()));
                    None
                }
                "image_id" => Some(&maps.images),
                column => column
                    .trim_end_matches('s')
                    .ends_with("category_id")
                    .then_some(&maps.categories),
            };
            let new = map.and_then(|map| map.get(cell.value)).or(new.as_ref());
            edits.extend(
                new.filter(|new| *new != cell.value).map(|new| rewriter.create_edit(&cell, new)),
            );
        });
        // LVIS names an image only by its address, which says nothing of the new directory.
        if let Some(path) = record
            .image
            .filter(|_| has_url_key && !has_file_name)
            .and_then(|image| rewriter.format_path(image))
        {
            let end = record.span.end - 1;
            edits
                .push((end..end, format!(", \"file_name\": {}", json::format_value(&path, b"\""))));
        }
        if self.rewriters.len() == 1 {
            return self.write_item(&rewriter.apply_edits(record, &edits));
        }
        let Some((id, span)) = own_id else {
            let bytes = rewriter.apply_edits(record, &edits);
            return if self.sink.is_new(index, record.image, &bytes) {
                self.write_item(&bytes)
            } else {
                Ok(())
            };
        };
        let position = edits.partition_point(|edit| edit.0.start < span.start);
        edits.insert(position, (span.clone(), String::new()));
        let new_id = if collection.reference == Reference::Id {
            if !self.sink.is_new(index, record.image, &rewriter.apply_edits(record, &edits)) {
                return Ok(());
            }
            ids.allocate(&id)
        } else {
            let image = record.image.unwrap_or_default().to_string();
            let (owner, first_id) =
                known.entry(image).or_insert_with(|| (index, ids.allocate(&id)));
            self.maps[index].images.insert(id, first_id.clone());
            if *owner != index {
                return Ok(());
            }
            first_id.clone()
        };
        edits[position].1 = json::format_value(&new_id, &rewriter.table.text[span]);
        self.write_item(&rewriter.apply_edits(record, &edits))
    }
}
