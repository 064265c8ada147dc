//! The models that are compiled in.

use std::sync::OnceLock;

use super::container::Unpacker;
use super::decoders::{Decoders, KIND};

pub(super) struct Bundled {
    pub name: &'static str,
    pub model_file: &'static [u8],
    /// They are apart from the model's file, whose checksum stored codes refer to. Stored refinement codes
    /// depend on all but the tile decoder, so those networks must never change.
    decoders_file: &'static [u8],
    decoders: OnceLock<Option<Decoders>>,
}

pub(super) static BUNDLED: [Bundled; 2] = [
    Bundled {
        name: "search",
        model_file: include_bytes!("bundled/search.safetensors"),
        decoders_file: include_bytes!("bundled/search-decoders.safetensors"),
        decoders: OnceLock::new(),
    },
    Bundled {
        name: "paper",
        model_file: include_bytes!("bundled/paper.safetensors"),
        decoders_file: include_bytes!("bundled/paper-decoders.safetensors"),
        decoders: OnceLock::new(),
    },
];

impl Bundled {
    /// Its decoders, for patches of `value_count` values. They are read on first use.
    pub fn get_decoders(&self, value_count: usize) -> Option<&Decoders> {
        let read = || {
            let file = Unpacker::open::<serde_json::Value>(self.decoders_file, KIND);
            file.and_then(|(file, _)| Decoders::read(&file, value_count))
                .expect("the bundled decoders are whole")
        };
        self.decoders.get_or_init(read).as_ref()
    }
}
