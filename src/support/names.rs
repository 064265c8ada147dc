//! File names as text. Whatever is in a name, it stays text wherever it is shown.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

/// The name for a CSV file. One that a spreadsheet would run as a formula begins with `./`, which
/// leaves it a path to the same file.
pub fn in_spreadsheet(path: &Path) -> Cow<'_, str> {
    let text = path.to_string_lossy();
    if text.starts_with(['=', '+', '-', '@', '\t', '\r', '\n', ' ']) {
        format!("./{text}").into()
    } else {
        text
    }
}

/// Text for a terminal, with control characters escaped.
pub fn in_terminal(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe
}

/// A number of bytes as people read it, such as `17.3 MB`.
pub fn size(bytes: u64) -> String {
    indicatif::DecimalBytes(bytes).to_string()
}

/// A count with thousands separators.
pub fn count(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// A word for a shell's command line.
pub fn in_shell(path: &Path) -> String {
    let text = path.to_string_lossy();
    shlex::try_quote(&text).unwrap_or_default().into()
}

/// Serialises a path whose bytes need not be UTF-8.
pub fn as_text<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

pub fn as_texts<S: serde::Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
}
