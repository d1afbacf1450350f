//! TOML in which an agent's text stays text.

use portcullis_gate_core::Effect;
use portcullis_gate_core::text::{clip, printable};

const LONGEST_ID: usize = 48;
/// A longer list has a line for each item.
const LONGEST_LINE: usize = 80;

/// A rule, ready to be written into a policy.
#[derive(Clone, Debug)]
pub struct DraftedRule {
    /// Its id.
    pub id: String,
    /// The arguments whose content it does not test.
    pub loose: Vec<String>,
    /// Its other keys and their values, as TOML.
    pub(super) entries: Vec<(String, String)>,
}

impl DraftedRule {
    /// The rule as a `[[rule]]` table.
    pub fn as_table(&self, effect: Effect) -> String {
        format!("[[rule]]\n{}\n", self.lines(effect).join("\n"))
    }

    /// The rule as one item of `rule = [ … ]`.
    pub fn as_item(&self, effect: Effect) -> String {
        format!("{{ {} }}", self.lines(effect).join(", "))
    }

    fn lines(&self, effect: Effect) -> Vec<String> {
        let own = self.entries.iter().map(|(key, it)| format!("{key} = {it}"));
        [("id", self.id.as_str()), ("effect", effect.name())]
            .map(|(key, text)| format!("{key} = {}", quoted(text)))
            .into_iter()
            .chain(own)
            .collect()
    }
}

/// Whether a rule can name this tool, server or agent and no other.
pub(super) fn is_plain_name(name: &str) -> bool {
    !name.contains(['*', '?']) && !name.is_empty() && name.trim() == name
}

/// An id for a rule about `name`, which is not yet taken.
pub(super) fn fresh_id(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let plain = name.replace(|letter| !is_bare(letter), "-");
    let first = format!("allow-{}", clip(&plain, LONGEST_ID).trim_end_matches('…'));
    let (mut id, mut number) = (first.clone(), 1);
    while is_taken(&id) {
        number += 1;
        id = format!("{first}-{number}");
    }
    id
}

/// A TOML string that is safe to show in a terminal.
pub(super) fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|letter| match letter {
        '"' | '\\' => format!("\\{letter}"),
        '\n' => "\\n".into(),
        _ if is_visible(letter) => letter.to_string(),
        _ => format!("\\U{:08X}", u32::from(letter)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

pub(super) fn key(name: &str) -> String {
    match name.chars().all(is_bare) {
        true => name.into(),
        false => quoted(name),
    }
}

/// A list of items that are TOML already.
pub(super) fn list(items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<_> = items.into_iter().collect();
    let line = items.join(", ");
    if line.len() <= LONGEST_LINE || items.len() == 1 {
        return format!("[{line}]");
    }
    let indented = items.iter().map(|item| item.replace('\n', "\n    "));
    let lines: String = indented.map(|item| format!("    {item},\n")).collect();
    format!("[\n{lines}]")
}

pub(super) fn texts<'a>(texts: impl IntoIterator<Item = &'a String>) -> String {
    list(texts.into_iter().map(|text| quoted(text)))
}

fn is_bare(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
}

fn is_visible(letter: char) -> bool {
    let text = letter.to_string();
    printable(&text) == text
}
