//! The rules of a capability link. Any holder can write them, and they travel, so they may say
//! less than a policy and cost only so much.

use serde_json::Value;

use super::error::quoted;
use super::files::{self, Files};
use super::node::{Node, Read};
use super::{LoadError, POLICY_KEYS};
use crate::Policy;
use crate::condition::Pattern;
use crate::paths::{Anchor, PathPattern};

const CARRIED: &[&str] = &["version", "operators", "rule", "limit"];
const LEFT_BEHIND: &[&str] = &["claim", "test"];

/// A path pattern uses one unit of a link's allowance.
const ALLOWANCE: usize = 1024;
const UNITS_PER_EXPRESSION: usize = 64;
const MAX_EXPRESSION_BYTES: usize = 2 << 20;

impl Policy {
    /// Loads the rules of a capability link.
    pub fn parse_link(text: &str) -> Result<Self, LoadError> {
        read(text, |files| Some(super::read(files)))
            .map(|(policy, source)| Self { source, ..policy })
    }

    /// The shortest text of a link's rules: no comments, claims or tests, and one entry a line.
    pub fn compact_link(text: &str) -> Result<String, LoadError> {
        let compacted = read(text, |files| {
            super::read(files);
            let root = files.roots().last()?;
            let carried = CARRIED.iter().filter_map(|key| root.get(key));
            let lines =
                carried.map(|node| Ok(format!("{}={}\n", node.key, inline(&node.json()?, ",\n"))));
            lines.collect::<Read<String>>().ok()
        });
        compacted.map(|(text, _)| text)
    }
}

fn read<T: Default>(
    text: &str,
    reader: impl FnOnce(&Files<'_>) -> Option<T>,
) -> Result<(T, crate::PolicySource), LoadError> {
    let texts = files::room_for_texts();
    let mut no_includes = |_: &str| Err("a capability carries all its own rules".into());
    let files = Files::gather(text, &texts, &mut no_includes);
    for root in files.roots() {
        root.file.allowance.set(Some(ALLOWANCE));
        let settings = POLICY_KEYS.iter().filter_map(|key| root.get(key));
        for setting in
            settings.filter(|it| !CARRIED.contains(&it.key) && !LEFT_BEHIND.contains(&it.key))
        {
            let message = format!("a capability cannot have {}", quoted(setting.key));
            setting.reject_key(message, "it belongs in the gate's own policy");
        }
    }
    let result = (!files.have_problems()).then(|| reader(&files)).flatten();
    let source = files.finish(text)?;
    Ok((result.unwrap_or_default(), source))
}

/// A JSON value as inline TOML. `separator` goes between the items of an outermost list.
fn inline(value: &Value, separator: &str) -> String {
    match value {
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(|item| inline(item, ",")).collect();
            format!("[{}]", items.join(separator))
        }
        Value::Object(members) => {
            let member =
                |(name, value): (&String, _)| format!("{}={}", key(name), inline(value, ","));
            let members: Vec<_> = members.iter().map(member).collect();
            format!("{{{}}}", members.join(","))
        }
        // Every escape of JSON is one of TOML, which also wants DEL escaped.
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {
            value.to_string().replace('\u{7f}', r"\u007f")
        }
    }
}

fn key(name: &str) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    if !name.is_empty() && name.chars().all(is_bare) {
        name.into()
    } else {
        inline(&name.into(), "")
    }
}

/// Compiles a regular expression, within the allowance if this is a link.
pub(super) fn pattern(node: Node<'_>, expression: &str) -> Read<Result<Pattern, regex::Error>> {
    if !node.file.is_link() {
        return Ok(Pattern::new(expression));
    }
    spend(node, UNITS_PER_EXPRESSION)?;
    Ok(Pattern::within(expression, MAX_EXPRESSION_BYTES))
}

/// Refuses path patterns that a link cannot have.
pub(super) fn admit_paths(node: Node<'_>, patterns: &[PathPattern]) -> Read<()> {
    if node.file.is_link() && patterns.iter().any(|it| it.root.anchor == Anchor::Policy) {
        return Err(node.advise(
            "a capability has no folder for a relative path to start from",
            "start it with `/`, `~/` or `$PROJECT/`",
        ));
    }
    spend(node, patterns.len())
}

fn spend(node: Node<'_>, units: usize) -> Read<()> {
    let Some(left) = node.file.allowance.get() else {
        return Ok(());
    };
    let left = left.checked_sub(units).ok_or_else(|| {
        let expressions = ALLOWANCE / UNITS_PER_EXPRESSION;
        node.reject(format!(
            "a capability link has room for {expressions} regular expressions or {ALLOWANCE} paths"
        ))
    })?;
    node.file.allowance.set(Some(left));
    Ok(())
}
