//! Fig. 12: a photo beside the tiles that its codes decode to.

use super::{Outcome, Study};
use crate::render::side_by_side;
use crate::train::Measurements;
use crate::{Model, Progress, Result, quality};

/// The longest side of the photo that is shown.
const SIDE: u32 = 512;

pub(super) fn run(study: &Study, model: &Model, progress: &dyn Progress) -> Result<Outcome> {
    let original = model.as_seen(study.examples(1, SIDE, progress)?.remove(0))?;
    let (grid, codes) = model.encode(&original, model.tiling())?;
    let decoded = model.decode(&grid, &codes)?;
    let psnr = quality::psnr(&original, &decoded)?;
    let mut outcome = Outcome::default();
    outcome.find("Fig. 12", "PSNR of the decoded photo, in dB", "not given", psnr);
    if let Some(Measurements { patches, distinct_codes, .. }) = Measurements::of(model) {
        let quantity = format!("distinct codes in {patches} patches, in millions");
        outcome.find("App. G", &quantity, "about 0.5 in 10 million", distinct_codes as f64 / 1e6);
    }
    let label = format!("Fig. 12b: decoded, {psnr:.1} dB");
    let picture = side_by_side(&[("Fig. 12a: original", &original), (&label, &decoded)]);
    let caption = format!("Tiles of {} in {} bits each.", model.shape(), model.architecture().bits);
    outcome.picture("fig12", &picture, &caption)?;
    Ok(outcome)
}
