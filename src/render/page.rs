//! One self-contained HTML page. Its markup is `templates/page.html`, which escapes all text.

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::photo::{SkipReport, SkippedFile};

/// `to_string` renders it.
#[derive(Template)]
#[template(path = "page.html")]
pub(crate) struct Page {
    title: String,
    blocks: Vec<Block>,
}

pub(crate) enum Block {
    Heading(String),
    Paragraph(String),
    /// Images side by side.
    Figures(Vec<Figure>),
    /// The header, and the rows.
    Table(&'static [&'static str], Vec<Vec<String>>),
    /// The groups of an overlap, which `script` draws from `data`.
    Review {
        data: serde_json::Value,
        style: &'static str,
        script: String,
    },
}

pub(crate) struct Figure {
    url: String,
    caption: String,
}

/// A URL that embeds the file `content`.
pub(super) fn encode_data_url(media_type: &'static str, content: &[u8]) -> String {
    format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(content))
}

impl Figure {
    pub fn new(media_type: &'static str, content: &[u8], caption: &str) -> Self {
        Self { url: encode_data_url(media_type, content), caption: caption.into() }
    }
}

impl Page {
    pub fn new(title: &str) -> Self {
        Self { title: title.into(), blocks: Vec::new() }
    }

    pub fn add_block(&mut self, block: Block) {
        self.blocks.push(block);
    }

    /// Lists the files of `report` that could not be read, if there are any.
    pub fn add_skipped(&mut self, report: &SkipReport) {
        let count = report.unread.len();
        if count > 0 {
            let to_row =
                |file: &SkippedFile| vec![file.path.display().to_string(), file.message.clone()];
            self.add_block(Block::Heading(format!(
                "{count} file(s) could not be read, and were not checked"
            )));
            self.add_block(Block::Table(
                &["File", "Why"],
                report.unread.iter().map(to_row).collect(),
            ));
        }
    }
}
