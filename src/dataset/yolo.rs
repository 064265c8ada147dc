//! YOLO's `data.yaml`, which names the sets and the classes.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::json;
use serde_norway::Mapping;

use super::LabeledDataset;
use super::files::Role;
use super::words::{self, SplitName};
use crate::error::{DatasetError, ensure};
use crate::support::files::has_extension;
use crate::{Error, Result};

/// The keys, beside the names of splits, that say where the old dataset was.
const PATH_KEYS: [&str; 2] = ["path", "download"];
const MAX_DESCRIPTION_BYTES: u64 = 1 << 24;

pub(crate) struct Description {
    /// The index of its file.
    file: usize,
    /// Its entries without the paths.
    entries: Mapping,
    names: BTreeMap<u64, String>,
}

/// Reading the names as strings keeps the spelling of those such as `007` and `1.10`.
#[derive(Deserialize)]
struct Names<T> {
    names: T,
}

fn parse_names(text: &[u8]) -> Result<BTreeMap<u64, String>, serde_norway::Error> {
    let from_list = |list: Names<Vec<String>>| (0..).zip(list.names).collect();
    let from_map = |_| serde_norway::from_slice(text).map(|map: Names<_>| map.names);
    serde_norway::from_slice(text).map(from_list).or_else(from_map)
}

impl LabeledDataset {
    /// Claims the descriptions. Several must name the same classes, since labels hold only their numbers.
    pub(super) fn find_description(&mut self) -> Result<()> {
        for file in self.select_files(Role::Unclaimed).collect::<Vec<_>>() {
            if has_extension(&self.files[file].path, &["yaml", "yml"]) {
                let outcome = self.read_description(file);
                self.record_problem(outcome)?;
            }
        }
        Ok(())
    }

    fn read_description(&mut self, file: usize) -> Result<()> {
        let (text, path) = (self.read_text(file, MAX_DESCRIPTION_BYTES)?, &self.files[file].path);
        let to_error = |cause: serde_norway::Error| DatasetError::Syntax {
            path: path.clone(),
            cause: cause.into(),
        };
        let mut entries = match serde_norway::from_slice::<Mapping>(&text) {
            Ok(entries) if entries.contains_key("names") || entries.contains_key("nc") => entries,
            Err(cause) if self.files[file].get_stem() == "data" => {
                return Err(to_error(cause).into());
            }
            _ => return Ok(()),
        };
        let names = match entries
            .get("nc")
            .and_then(|count| count.as_u64().or_else(|| count.as_str()?.parse().ok()))
        {
            // These are the names that Ultralytics gives.
            Some(count) if !entries.contains_key("names") => (0..count.min(MAX_DESCRIPTION_BYTES))
                .map(|class| (class, format!("class_{class}")))
                .collect(),
            _ => parse_names(&text).map_err(to_error)?,
        };
        entries.retain(|key, _| {
            key.as_str().is_some_and(|key| {
                let is_split =
                    words::find_split_word(key).is_some_and(|(_, word)| word.len() == key.len());
                key != "names" && !is_split && !PATH_KEYS.contains(&key)
            })
        });
        if let Some(first) = &self.yolo {
            let other = self.files[first.file].path.clone();
            ensure!(
                first.names == names,
                DatasetError::DifferentClasses { path: path.clone(), other }
            );
        }
        self.yolo.get_or_insert(Description { file, entries, names });
        self.files[file].role = Role::Table;
        Ok(())
    }
}

impl Description {
    pub fn get_name(&self, number: &str) -> Option<&str> {
        self.names.get(&number.parse().ok()?).map(String::as_str)
    }

    /// The name and text of each description of the `sets`, whose images lie in `directory` of each.
    /// Folds have one each, in which the other folds are the training set.
    ///
    /// Values are written as JSON, which every version of YAML reads alike.
    pub fn format(
        &self,
        sets: &[&str],
        directory: &Path,
        are_folds: bool,
    ) -> Result<Vec<(String, String)>> {
        let get_path = |set: &&str| {
            let parts = Path::new(set).iter().chain(directory);
            parts.map(|name| name.to_string_lossy()).collect::<Vec<_>>().join("/")
        };
        let mut common = String::new();
        for (key, value) in &self.entries {
            let value = serde_json::to_string(value).map_err(Error::other)?;
            common += &format!("{}: {value}\n", key.as_str().unwrap_or_default());
        }
        common += "names:\n";
        common
            .extend(self.names.iter().map(|(class, name)| format!("  {class}: {}\n", json!(name))));
        if are_folds {
            let format_fold = |fold: &&str| {
                let others: Vec<String> =
                    sets.iter().filter(|set| *set != fold).map(get_path).collect();
                let text =
                    format!("train: {}\nval: {}\n{common}", json!(others), json!(get_path(fold)));
                (format!("{fold}.yaml"), text)
            };
            return Ok(sets.iter().map(format_fold).collect());
        }
        // Ultralytics needs `train` and `val`, whatever the sets are called.
        let find_set = |split| {
            sets.iter().find(|set| words::find_split_word(set).is_some_and(|own| own.0 == split))
        };
        let train = find_set(SplitName::Train).or(sets.first());
        let validation =
            find_set(SplitName::Validation).or(sets.iter().find(|&set| Some(set) != train));
        let others = sets
            .iter()
            .filter(|&set| Some(set) != train && Some(set) != find_set(SplitName::Validation));
        let keyed = [("train", train), ("val", validation.or(train))].into_iter();
        let lines = keyed.chain(others.map(|set| (*set, Some(set))));
        let text: String = lines
            .filter_map(|(key, set)| Some(format!("{key}: {}\n", json!(get_path(set?)))))
            .collect();
        Ok(vec![("data.yaml".into(), text + &common)])
    }
}
