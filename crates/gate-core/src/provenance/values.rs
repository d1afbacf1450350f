//! Which parts of a text count as whole values.

use std::collections::BTreeSet;

use serde_json::Value;

use super::comparable;
use super::mention::{self, Mention};
use super::source::as_data;
use crate::text;

/// The longest value that is remembered, in bytes.
pub const MAX_VALUE_LENGTH: usize = 2048;

const QUOTES: [(char, char); 6] = [
    ('\'', '\''),
    ('"', '"'),
    ('`', '`'),
    ('‘', '’'),
    ('“', '”'),
    ('«', '»'),
];

/// A kind of value that a source takes from a text.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Take {
    /// The text itself.
    Whole,
    /// What stands between quotation marks or backticks on one line.
    Quoted,
    /// Its links.
    Links,
    /// Its mail addresses.
    Addresses,
    /// Words that nobody writes by chance: an account number, a ticket, a file's name.
    Identifiers,
}

impl Take {
    /// Every kind.
    pub const ALL: [Self; 5] = [
        Self::Whole,
        Self::Quoted,
        Self::Links,
        Self::Addresses,
        Self::Identifiers,
    ];

    /// Its name in a policy.
    pub fn name(self) -> &'static str {
        match self {
            Self::Whole => "whole",
            Self::Quoted => "quoted",
            Self::Links => "links",
            Self::Addresses => "addresses",
            Self::Identifiers => "identifiers",
        }
    }

    /// The values of this kind in a text. A link or an address comes in each of its spellings.
    pub fn of(self, text: &str) -> Vec<String> {
        let written = match self {
            Self::Whole => vec![text],
            Self::Quoted => text.lines().flat_map(quoted).collect(),
            Self::Links => Mention::Link.written(text),
            Self::Addresses => Mention::Address.written(text),
            Self::Identifiers => text.split_whitespace().filter_map(identifier).collect(),
        };
        written
            .into_iter()
            .filter(|value| (1..=MAX_VALUE_LENGTH).contains(&value.len()))
            .flat_map(mention::spellings)
            .collect()
    }
}

/// A quotation opens before a word and closes after one, so an apostrophe does neither.
fn quoted(line: &str) -> Vec<&str> {
    let mut spans = Vec::new();
    let mut open: Option<(usize, char)> = None;
    let mut previous = ' ';
    let mut characters = line.char_indices().peekable();
    while let Some((at, character)) = characters.next() {
        let next = characters.peek().map_or(' ', |(_, next)| *next);
        let can_close = !previous.is_whitespace() && !next.is_alphanumeric();
        let can_open = !previous.is_alphanumeric() && !next.is_whitespace();
        let pair = QUOTES.iter().find(|(opening, _)| *opening == character);
        match (open, pair) {
            (Some((start, closing)), _) if character == closing && can_close => {
                spans.extend(line.get(start..at));
                open = None;
            }
            (_, Some((_, closing))) if can_open && open.is_none_or(|(_, it)| it == *closing) => {
                open = Some((at + character.len_utf8(), *closing));
            }
            _ => {}
        }
        previous = character;
    }
    spans
}

/// A word of eight digits or more, or of six characters or more that has a letter and also a digit,
/// `_`, `/` or `.`. Dates, times, amounts and plain words are neither.
fn identifier(word: &str) -> Option<&str> {
    let is_quote = |c: char| QUOTES.iter().any(|(open, close)| c == *open || c == *close);
    let word = word
        .trim_start_matches(|c| is_quote(c) || "([{<*".contains(c))
        .trim_end_matches(|c| is_quote(c) || ")]}>*.,;:!?".contains(c));
    let is_long_number = word.len() >= 8 && word.bytes().all(|byte| byte.is_ascii_digit());
    let is_code = word.chars().count() >= 6
        && word.contains(char::is_alphabetic)
        && word.contains(|c: char| c.is_ascii_digit() || "_/.".contains(c));
    (is_long_number || is_code).then_some(word)
}

/// The [`echo_form`] of every value that a call's arguments put before a server.
pub fn spoken(arguments: &Value) -> BTreeSet<String> {
    let mut forms = BTreeSet::new();
    // A text that comes back as a result is read as JSON, which undoes its escapes.
    for text in gather_forms(arguments, &mut forms) {
        if let Some(data) = as_data(text) {
            gather_forms(&data, &mut forms);
        }
    }
    forms
}

/// Adds the forms of all that is in a value, and gives its texts.
fn gather_forms<'a>(value: &'a Value, forms: &mut BTreeSet<String>) -> Vec<&'a Value> {
    let (mut pending, mut texts) = (vec![value], Vec::new());
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(members) => {
                pending.extend(members.values());
                forms.extend(members.keys().flat_map(|key| forms_within(key)));
            }
            Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {
                if let Some(text) = comparable(value) {
                    // The whole is taken at any length, as padding must not hide it.
                    forms.insert(echo_form(&text));
                    forms.extend(forms_within(&text));
                }
                texts.extend(value.is_string().then_some(value));
            }
        }
    }
    texts
}

/// The forms of what a server might pick out of a text, such as the items of `a,b`.
fn forms_within(text: &str) -> Vec<String> {
    const SEPARATORS: [char; 5] = [',', ';', '|', '=', '\n'];
    let kinds = [
        Take::Quoted,
        Take::Links,
        Take::Addresses,
        Take::Identifiers,
    ];
    let mut parts: Vec<_> = kinds.into_iter().flat_map(|kind| kind.of(text)).collect();
    let is_short_list = text.len() <= MAX_VALUE_LENGTH && text.contains(SEPARATORS);
    for item in text.split(SEPARATORS) {
        parts.extend(Take::Identifiers.of(item));
        parts.extend(is_short_list.then(|| item.to_owned()));
    }
    parts.iter().map(|part| echo_form(part)).collect()
}

/// What is left of a value after a server has changed its letter case, spacing or punctuation.
pub fn echo_form(value: &str) -> String {
    let folded = text::fold(value);
    let bare = folded.split_once("://").map_or(&*folded, |(_, rest)| rest);
    bare.chars().filter(|c| c.is_alphanumeric()).collect()
}
