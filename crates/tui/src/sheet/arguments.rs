//! A call's arguments in full: text as text, and edits as diffs.

use std::time::Duration;

use ratatui::style::Style;
use ratatui::text::Span;
use serde_json::{Map, Value};
use similar::{ChangeTag, TextDiff};

use super::Sheet;
use crate::model::Change;
use crate::theme::{ACCENT, BAD, FAINT, GOOD, PLAIN, STRONG};
use crate::words::several;

/// The names that tools give to the two sides of an edit.
const EDITS: [(&str, &str); 5] = [
    ("old_string", "new_string"),
    ("oldString", "newString"),
    ("old_str", "new_str"),
    ("old_text", "new_text"),
    ("oldText", "newText"),
];
/// After this long a diff is no longer the shortest, but it is still complete.
const DIFF_PATIENCE: Duration = Duration::from_millis(100);
/// How many unchanged lines stand around each change of a definition.
const CONTEXT: usize = 3;

/// A changed definition, as a diff.
pub fn change(change: &Change) -> Sheet {
    let mut sheet = Sheet::default();
    sheet.field("tool", [(change.pin.tool.as_str(), STRONG)]);
    if !change.pin.server.is_empty() {
        sheet.plain_field("server", &change.pin.server);
    }
    sheet.plain_field("pinned", &change.pin.pinned.short());
    sheet.plain_field("offered", &change.pin.offered.short());
    sheet.change(change);
    sheet.end_essentials();
    sheet
}

impl Sheet {
    pub(super) fn change(&mut self, change: &Change) {
        self.heading("How the tool's definition has changed");
        self.diff("  ", &change.pinned, &change.offered, Some(CONTEXT));
    }

    pub(super) fn arguments(&mut self, arguments: &Value) {
        match arguments {
            Value::Object(members) if members.is_empty() => self.line("  ", [("none", FAINT)]),
            Value::Object(members) => self.members("  ", members),
            other => self.value("  ", "value", other),
        }
    }

    fn members(&mut self, indent: &str, members: &Map<String, Value>) {
        let text = |name| members.get(name)?.as_str();
        let edit = EDITS
            .into_iter()
            .find_map(|(old, new)| Some(([old, new], text(old)?, text(new)?)));
        let mut rest: Vec<_> = members.iter().collect();
        rest.retain(|(name, _)| edit.is_none_or(|(names, ..)| !names.contains(&name.as_str())));
        // The short values, such as a path, say what the long ones are about.
        rest.sort_by_key(|(_, value)| takes_lines(value));
        for (name, value) in rest {
            self.value(indent, name, value);
        }
        if let Some(([old_name, new_name], old, new)) = edit {
            self.line(
                indent,
                [(old_name, ACCENT), (" → ", FAINT), (new_name, ACCENT)],
            );
            self.diff(indent, old, new, None);
        }
    }

    fn value(&mut self, indent: &str, name: &str, value: &Value) {
        // A name such as `amount: 5` must not read as a name and a value.
        let is_plain = |c: char| c.is_alphanumeric() || "_-.$".contains(c);
        let quoted = format!("{name:?}");
        let is_bare = !name.is_empty() && name.chars().all(is_plain);
        let label = (if is_bare { name } else { &quoted }, ACCENT);
        let inner = format!("{indent}  ");
        match value {
            Value::String(text) if takes_lines(value) => {
                let size = several(text.lines().count(), "line");
                self.line(indent, [label, (": ", FAINT), (&size, FAINT)]);
                let is_diff = matches!(name, "diff" | "patch");
                for line in text.split_terminator('\n') {
                    let style = if is_diff { diff_style(line) } else { PLAIN };
                    self.quote(indent, ("│ ", FAINT), line, style);
                }
            }
            Value::String(text) => {
                self.line(
                    indent,
                    [label, (": \"", FAINT), (text, STRONG), ("\"", FAINT)],
                );
            }
            Value::Object(members) if takes_lines(value) => {
                self.line(indent, [label, (":", FAINT)]);
                self.members(&inner, members);
            }
            Value::Array(items) if takes_lines(value) => {
                let size = several(items.len(), "item");
                self.line(indent, [label, (": ", FAINT), (&size, FAINT)]);
                for (index, item) in items.iter().enumerate() {
                    self.value(&inner, &index.to_string(), item);
                }
            }
            _ => self.line(indent, [label, (": ", FAINT), (&value.to_string(), STRONG)]),
        }
    }

    /// Without `context`, every line of both texts is shown.
    fn diff(&mut self, indent: &str, old: &str, new: &str, context: Option<usize>) {
        let diff = TextDiff::configure()
            .timeout(DIFF_PATIENCE)
            .diff_lines(old, new);
        let groups = context.map_or_else(|| vec![diff.ops().to_vec()], |it| diff.grouped_ops(it));
        for (index, group) in groups.iter().enumerate() {
            if index > 0 {
                self.line(indent, [("⋮", FAINT)]);
            }
            for change in group.iter().flat_map(|op| diff.iter_changes(op)) {
                let (sign, style) = match change.tag() {
                    ChangeTag::Equal => ("│  ", PLAIN),
                    ChangeTag::Delete => ("│- ", BAD),
                    ChangeTag::Insert => ("│+ ", GOOD),
                };
                let line = change.value();
                self.quote(
                    indent,
                    (sign, style),
                    line.strip_suffix('\n').unwrap_or(line),
                    style,
                );
            }
        }
    }

    /// One line of somebody else's text. Where it wraps, the margin says so.
    pub(super) fn quote(&mut self, indent: &str, rule: (&str, Style), line: &str, style: Style) {
        let (mark, mark_style) = rule;
        let width = mark.chars().count();
        let lead = Span::styled(format!("{indent}{mark}"), mark_style);
        let margin = Span::styled(format!("{indent}{:width$}", "┆"), mark_style);
        self.push(lead, margin, [(line, style)]);
    }
}

fn takes_lines(value: &Value) -> bool {
    match value {
        Value::String(text) => text.trim_end_matches('\n').contains('\n'),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

fn diff_style(line: &str) -> Style {
    match line.chars().next() {
        Some('+') => GOOD,
        Some('-') => BAD,
        Some('@') => ACCENT,
        _ if line.starts_with("diff ") => STRONG,
        _ => PLAIN,
    }
}
