//! Text from an agent: comparing it loosely and showing it safely.

use std::borrow::Cow;
use std::sync::LazyLock;

use caseless::Caseless;
use regex::{Captures, Regex};
use unicode_normalization::UnicodeNormalization;

/// The form under which a case-insensitive disk or JSON parser may take two names to be the same.
pub fn fold(text: &str) -> Cow<'_, str> {
    if !text.is_ascii() {
        text.nfd().default_case_fold().nfc().collect()
    } else if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        text.to_ascii_lowercase().into()
    } else {
        text.into()
    }
}

/// Whether `key` is not `name`, but could be taken for it.
pub fn looks_like(key: &str, name: &str) -> bool {
    if key.is_ascii() && name.is_ascii() {
        key.eq_ignore_ascii_case(name) && key != name
    } else {
        key != name && fold(key) == fold(name)
    }
}

/// One line for a terminal: control, bidirectional and invisible characters become escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    static HIDDEN: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Co}\p{Default_Ignorable_Code_Point}]")
    });

    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    match &*HIDDEN {
        Ok(hidden) => hidden.replace_all(text, |found: &Captures<'_>| {
            found[0].escape_default().to_string()
        }),
        Err(_) => text.escape_default().collect(),
    }
}

/// At most `length` bytes of `text`, and an ellipsis if that is not all of it.
pub fn clip(text: &str, length: usize) -> Cow<'_, str> {
    match text.get(..text.floor_char_boundary(length)) {
        Some(start) if start.len() < text.len() => format!("{start}…").into(),
        _ => text.into(),
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = fold(word);
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&word, &fold(candidate)), candidate))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}
