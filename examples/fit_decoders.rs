//! Makes `src/model/bundled/NAME-decoders.safetensors`: the integer decoders and the refinement encoder
//! of a bundled model. They are a file of their own so that the model's fingerprint stays.
//!
//! `CANDLE_NUM_THREADS=1 cargo run --release --example fit_decoders NAME PHOTOS STEPS OUT.safetensors`

use std::error::Error;

use patchdex::train::fit_bundled_decoders;
use patchdex::{Dataset, Model};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, name, photos, steps, output] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("expected the arguments NAME PHOTOS STEPS OUT.safetensors".into());
    };
    let dataset = Dataset::find([photos])?;
    let content = fit_bundled_decoders(&Model::open(name)?, &dataset, steps.parse()?, &())?;
    Ok(std::fs::write(output, content)?)
}
