//! The shell's patterns, and their expansion to the paths that exist.

use glob::{MatchOptions, Pattern};
use portcullis_gate_core::declaration::Skip;

use crate::effects::Effects;
use crate::{Answer, Walk, path};

/// Matching backtracks, so its time grows steeply with the number of stars.
const MAX_STARS: usize = 8;

/// Whether a wildcard matches the dot that starts a name.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Hidden {
    Skipped,
    Matched,
}

/// One component's pattern, if it has only `*`, `?` and plain sets.
pub fn pattern(text: &str) -> Option<Pattern> {
    let has_class = ["[:", "[=", "[.."].iter().any(|start| text.contains(start));
    if has_class || text.contains('\\') || text.matches('*').count() > MAX_STARS {
        return None;
    }
    let mut text = text.replace("[^", "[!");
    while text.contains("**") {
        text = text.replace("**", "*");
    }
    Pattern::new(&text).ok()
}

/// A pattern that matches just this text.
pub fn escape(text: &str) -> String {
    Pattern::escape(text)
}

pub fn has_wildcard(text: &str) -> bool {
    let set = text.split_once('[');
    text.contains(['*', '?']) || set.is_some_and(|(_, rest)| rest.contains(']'))
}

/// The matching paths, written as the pattern is; nothing if the pattern cannot be followed.
/// `**` goes to any depth, as it does in the shells that go furthest.
pub fn expand(
    effects: &mut Effects<'_>,
    folder: Option<&str>,
    text: &str,
    hidden: Hidden,
) -> Option<Vec<String>> {
    let folder = if text.starts_with('/') { "/" } else { folder? };
    let options = MatchOptions {
        require_literal_leading_dot: hidden == Hidden::Skipped,
        ..MatchOptions::new()
    };
    let mut found = vec![String::new()];
    let mut components = text.split('/').peekable();
    while let Some(component) = components.next() {
        let is_last = components.peek().is_none();
        let mut next = Vec::new();
        for start in found {
            let here = path::join(folder, &start);
            let mut names = if component == "**" {
                descendants(effects, here, hidden, is_last)
            } else if has_wildcard(component) {
                matching(effects, &here, component, options)?
            } else if is_last && effects.kind(&path::join(&here, component)) == Answer::Nothing {
                Vec::new()
            } else {
                vec![component.to_owned()]
            };
            if !is_last {
                names.iter_mut().for_each(|name| name.push('/'));
                names.extend((component == "**").then(String::new));
            }
            next.extend(names.iter().map(|name| format!("{start}{name}")));
        }
        found = next;
    }
    found.sort();
    Some(found)
}

fn matching(
    effects: &mut Effects<'_>,
    folder: &str,
    component: &str,
    options: MatchOptions,
) -> Option<Vec<String>> {
    let pattern = pattern(component)?;
    let mut names = effects.list(folder);
    // Older shells let `.*` match the parent folder.
    names.extend(component.starts_with('.').then(|| "..".to_owned()));
    let names = names.iter().map(|name| name.trim_end_matches('/'));
    let names = names.filter(|name| pattern.matches_with(name, options));
    Some(names.map(str::to_owned).collect())
}

fn descendants(
    effects: &mut Effects<'_>,
    root: String,
    hidden: Hidden,
    with_files: bool,
) -> Vec<String> {
    let dots = (hidden == Hidden::Skipped).then_some(Skip::Hidden);
    // A link to a folder, one level down, is also matched where `**` is only `*`.
    let mut found = matching(effects, &root, "[!.]*", MatchOptions::new()).unwrap_or_default();
    let below = effects.walk(Walk {
        root,
        skips: dots.into_iter().chain([Skip::Links]).collect(),
        everything: true,
        ..Walk::default()
    });
    let wanted = below.iter().filter(|it| with_files || it.ends_with('/'));
    found.extend(wanted.map(|it| it.trim_end_matches('/').to_owned()));
    found.sort();
    found.dedup();
    found
}
