//! What a user of the command line can do about an error. The library's messages name no options.

use crate::photo::Fault;
use crate::support::names;
use crate::{DatasetError, Error, index};

/// The error's message, followed by the option or command that mends it.
pub(super) fn explained(error: &Error) -> String {
    match remedy(error) {
        Some(remedy) => format!("{error}; {remedy}"),
        None => error.to_string(),
    }
}

fn remedy(error: &Error) -> Option<String> {
    let remedy = match error {
        Error::Photo { fault: Fault::TooLarge { .. } | Fault::FileTooLarge(_), .. } => {
            "--max-pixels raises it"
        }
        Error::NotIndexed(_) | Error::NothingSelected => {
            "`patchdex info INDEX --photos` lists its photos"
        }
        Error::Dataset(error) if error.concerns_labels() => {
            "nothing was written. --manifest OUT.csv gives each photo's set, for a split of your own"
        }
        Error::Dataset(DatasetError::Imbalance { largest, .. }) if largest.is_empty() => {
            "choose fewer sets, or other --ratios"
        }
        Error::Dataset(DatasetError::Imbalance { .. } | DatasetError::UnsettledLeaks { .. }) => {
            "nothing was written. --kinds without variant or part, a higher --min-overlap or --min-score, \
             or a finer --group-by divides groups; other --ratios may fit them"
        }
        Error::NoPixels => "build it with --pixels",
        Error::MissingShard { .. } => "add it, or merge these with --partial",
        Error::OtherModel { .. } => "give it with --model",
        Error::BuiltWithoutCuda => {
            "install it with `cargo install --path . --features cuda`, or use --device cpu"
        }
        Error::NoGpu(_) => "check `nvidia-smi`, or use --device cpu",
        Error::Index(index::Error::NoGraph { .. }) => "build it with --hnsw",
        Error::TooManyForGraph(path) => {
            let path = names::in_shell(path);
            return Some(format!(
                "`patchdex compact {path} --no-hnsw` drops the graph, and `query --effort` needs none"
            ));
        }
        _ => return None,
    };
    Some(remedy.into())
}
