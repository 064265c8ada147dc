//! What the words in the name of a file or directory say about it.

use std::ops::Range;

/// One side of an earlier split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SplitName {
    Train,
    Validation,
    Test,
    /// A name that stands for several sides, or for any, such as `trainval` and `fold`.
    Other,
}

/// A word comes before those that it begins with.
const SPLIT_WORDS: [(&str, SplitName); 11] = [
    ("trainval", SplitName::Other),
    ("fold", SplitName::Other),
    ("training", SplitName::Train),
    ("train", SplitName::Train),
    ("validation", SplitName::Validation),
    ("valid", SplitName::Validation),
    ("val", SplitName::Validation),
    ("minival", SplitName::Validation),
    ("dev", SplitName::Validation),
    ("testing", SplitName::Test),
    ("test", SplitName::Test),
];
/// Names of directories that hold the images of every class. The lists that follow match plurals too.
const GENERIC_WORDS: &str = "image img jpeg jpegimage data dataset set";
const LABEL_WORDS: &str =
    "label mask annotation annot anno ann gt groundtruth truth seg segmentation trimap matte";
/// Names of labels whose values are continuous, so that their pixels cannot confirm them.
const DEPTH_WORDS: &str = "depth disparity";
pub(super) const SEPARATORS: [char; 4] = ['_', '-', '.', ' '];

/// The byte ranges of the words of `name`. A word ends at punctuation, between a letter and a digit, and
/// at a capital that follows a small letter.
fn find_words(name: &str) -> Vec<Range<usize>> {
    let mut words: Vec<Range<usize>> = Vec::new();
    let mut previous = ' ';
    for (start, current) in name.char_indices() {
        let continues = previous.is_alphanumeric()
            && previous.is_numeric() == current.is_numeric()
            && !(previous.is_lowercase() && current.is_uppercase());
        let end = start + current.len_utf8();
        match words.last_mut() {
            _ if !current.is_alphanumeric() => {}
            Some(word) if continues => word.end = end,
            _ => words.push(start..end),
        }
        previous = current;
    }
    words
}

/// Whether `word` or its singular is in `list`, whose words are separated by spaces.
pub(super) fn is_listed(word: &str, list: &str) -> bool {
    let forms = [Some(word), word.strip_suffix(['s', 'S']), word.strip_suffix("es")];
    list.split(' ').any(|known| forms.iter().flatten().any(|form| form.eq_ignore_ascii_case(known)))
}

/// Whether a word of `name` is in `list`.
pub(super) fn has_word(name: &str, list: &str) -> bool {
    find_words(name).into_iter().any(|word| is_listed(&name[word], list))
}

pub(super) fn has_label_word(name: &str) -> bool {
    has_word(name, LABEL_WORDS) || has_depth_word(name)
}

pub(super) fn has_depth_word(name: &str) -> bool {
    has_word(name, DEPTH_WORDS)
}

/// Whether a directory of this `name` holds the images of every class, as `images` and `JPEGImages` do.
pub(super) fn is_generic(name: &str) -> bool {
    find_words(name).into_iter().all(|word| is_listed(&name[word], GENERIC_WORDS))
}

pub(super) fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The split that `name` has a word for, and the bytes of that word with any year that it ends in. The word
/// may run into one for images or labels, as in `trainannot`.
pub(super) fn find_split_word(name: &str) -> Option<(SplitName, Range<usize>)> {
    find_words(name).into_iter().find_map(|word| {
        SPLIT_WORDS.iter().find_map(|&(known, split)| {
            let (head, rest) = name[word.clone()].split_at_checked(known.len())?;
            let is_match =
                head.eq_ignore_ascii_case(known) && (is_generic(rest) || has_label_word(rest));
            let end = word.start + known.len();
            let digit_count = name[end..].bytes().take_while(u8::is_ascii_digit).count();
            is_match.then_some((split, word.start..end + digit_count))
        })
    })
}

/// `name` without the bytes of `word` and one separator. A bare number, as `train_1` leaves, goes too.
pub(super) fn remove_word(name: &str, word: Range<usize>) -> String {
    let (before, after) = (&name[..word.start], &name[word.end..]);
    let rest = match before.strip_suffix(SEPARATORS) {
        Some(before) => format!("{before}{after}"),
        None => format!("{before}{}", after.strip_prefix(SEPARATORS).unwrap_or(after)),
    };
    if is_number(&rest) { String::new() } else { rest }
}

#[test]
fn a_split_word_is_a_whole_word_or_runs_into_one_for_labels() {
    let strip = |name| find_split_word(name).map(|(_, word)| remove_word(name, word));
    for (name, expected) in [
        ("val2017", Some("")),
        ("train_1", Some("")),
        ("trainannot", Some("annot")),
        ("testB", Some("B")),
        ("instances_train2017", Some("instances")),
        ("Training_Masks", Some("Masks")),
        ("valley", None),
        ("trainers", None),
    ] {
        assert_eq!(strip(name).as_deref(), expected, "{name}");
    }
}
