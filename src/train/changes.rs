//! The options by which users change a recipe.

use super::{Loss, Recipe};

/// Changes to a recipe.
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(deny_unknown_fields)]
#[command(next_help_heading = "Changes to the recipe")]
pub struct Changes {
    /// The loss
    #[arg(long, value_enum)]
    pub loss: Option<Loss>,
    /// The weight of the sparsity term, α
    #[arg(long)]
    pub alpha: Option<f32>,
    /// The side of a patch, up to 16
    #[arg(long, value_name = "N")]
    pub patch: Option<usize>,
    /// 1 for grey, 3 for colour
    #[arg(long, value_name = "N")]
    pub channels: Option<usize>,
    /// The bits of a code, up to 96
    #[arg(long, value_name = "N")]
    pub bits: Option<usize>,
    /// The parallel MLPs that share the bits: 1, or as many as there are bits for one each
    #[arg(long, value_name = "N")]
    pub mlps: Option<usize>,
    /// The hidden units of each MLP, up to 1024
    #[arg(long, value_name = "N")]
    pub hidden: Option<usize>,
    /// The patches in a batch
    #[arg(long, value_name = "N")]
    pub batch: Option<usize>,
    /// The first learning rate
    #[arg(long)]
    pub rate: Option<f32>,
    /// The steps of each integer decoder, and of the refinement encoder; 0 fits none
    #[arg(long, value_name = "N")]
    pub decoder_steps: Option<u64>,
}

impl Changes {
    /// Makes them in `recipe`.
    pub fn apply(&self, recipe: &mut Recipe) {
        fn set<T>(field: &mut T, value: Option<T>) {
            if let Some(value) = value {
                *field = value;
            }
        }
        let sizes = &mut recipe.architecture;
        // A recipe with an MLP for each bit keeps one for each.
        let one_each = self.bits.filter(|_| sizes.branches == sizes.bits);
        set(&mut sizes.branches, self.mlps.or(one_each));
        set(&mut sizes.bits, self.bits);
        set(&mut sizes.hidden, self.hidden);
        set(&mut sizes.shape.side, self.patch);
        set(&mut sizes.shape.channels, self.channels);
        set(&mut recipe.loss, self.loss);
        set(&mut recipe.alpha, self.alpha);
        set(&mut recipe.batch, self.batch);
        set(&mut recipe.schedule.rate, self.rate);
        set(&mut recipe.decoder_steps, self.decoder_steps);
    }
}
