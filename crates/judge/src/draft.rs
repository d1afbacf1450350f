//! A starter policy for a server, from its list of tools.
//!
//! Names and hints come from the server, so they only sort tools into groups. Every group is held
//! until an operator says otherwise.

use portcullis_gate_core::text::{clip, printable};
use portcullis_schema::{Catalogue, Tool};
use serde_json::Value;

const HEADER: &str = "\
# Drafted from the server's list of tools. Every call waits for a human until you change an effect
# to \"allow\" or \"deny\". The groups go by names and hints, which the server chose: check them.
version = 1
";

const FOOTER: &str = "
# Whatever the server adds later, and its resources and prompts.
[[rule]]
id = \"everything-else\"
effect = \"hold\"
priority = -1
method = \"*\"
reason = \"The policy does not know this request\"
";

const READING_WORDS: &str =
    "count describe diff fetch find get info list log query read search show status view";
const CHANGING_WORDS: &str = "add apply commit create edit exec execute insert merge move post push put run save send set toggle trigger update upload write";
const DESTROYING_WORDS: &str =
    "clear delete destroy drop kill purge remove reset revoke truncate wipe";

const DESCRIPTION_LENGTH: usize = 70;

#[derive(Clone, Copy, Eq, PartialEq)]
enum Group {
    Reads,
    Changes,
    Destroys,
    Unclear,
}

/// The text of a commented policy that holds every call to these tools.
pub fn draft(catalogue: &Catalogue) -> String {
    // A name with a wildcard would cover other tools too, so it is left to the last rule.
    let tools: Vec<_> = catalogue
        .tools()
        .filter(|tool| !tool.name().contains(['*', '?']) && !tool.name().trim().is_empty())
        .map(|tool| Entry::of(tool))
        .collect();
    let mut policy = String::from(HEADER);
    for group in [
        Group::Reads,
        Group::Changes,
        Group::Destroys,
        Group::Unclear,
    ] {
        let members = tools.iter().filter(|tool| tool.group == group);
        let lines: String = members.map(|tool| tool.line.as_str()).collect();
        if !lines.is_empty() {
            let (id, advice, reason) = group.words();
            policy.push_str(&format!(
                "\n# {advice}\n[[rule]]\nid = \"{id}\"\neffect = \"hold\"\nreason = \"{reason}\"\ntool = [\n{lines}]\n"
            ));
        }
    }
    policy + FOOTER
}

/// One tool, as a line of its group's rule.
struct Entry {
    group: Group,
    line: String,
}

impl Entry {
    fn of(tool: &Tool) -> Self {
        let definition: Value = serde_json::from_str(tool.definition()).unwrap_or_default();
        let description = definition.get("description").and_then(Value::as_str);
        let comment = description
            .and_then(|text| text.trim().lines().next())
            .map(|text| format!(" # {}", printable(&clip(text, DESCRIPTION_LENGTH))));
        Self {
            group: Group::of(tool.name(), &definition),
            line: format!(
                "    {},{}\n",
                quoted(tool.name()),
                comment.unwrap_or_default()
            ),
        }
    }
}

impl Group {
    /// A hint can move a tool to a more careful group, and never to a less careful one.
    fn of(name: &str, definition: &Value) -> Self {
        let hint = |name| definition.get("annotations")?.get(name)?.as_bool();
        let words = words(name);
        let has = |list: &str| {
            list.split(' ')
                .any(|word| words.iter().any(|it| it == word))
        };
        if has(DESTROYING_WORDS) || hint("destructiveHint") == Some(true) {
            Self::Destroys
        } else if has(CHANGING_WORDS) || hint("readOnlyHint") == Some(false) {
            Self::Changes
        } else if has(READING_WORDS) {
            Self::Reads
        } else {
            Self::Unclear
        }
    }

    /// The rule's id, the comment above it, and its reason.
    fn words(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Reads => (
                "reads",
                "These seem only to read. Allow them if the agent may see all that they can reach.",
                "Reads from the server",
            ),
            Self::Changes => (
                "changes",
                "These seem to change or send something. Allow one with tests on its arguments.",
                "May change or send something",
            ),
            Self::Destroys => (
                "destroys",
                "These may remove or overwrite something. Deny those that the agent does not need.",
                "May remove or overwrite something",
            ),
            Self::Unclear => (
                "unclear",
                "The names of these do not say what they do.",
                "What this tool does is not known",
            ),
        }
    }
}

/// The words of a name in snake, kebab or camel case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lowercase = false;
    for letter in name.chars() {
        if after_lowercase && letter.is_uppercase() {
            spaced.push(' ');
        }
        after_lowercase = letter.is_lowercase();
        spaced.extend(letter.to_lowercase());
    }
    let words = spaced.split(|letter: char| !letter.is_alphanumeric());
    words.map(Into::into).collect()
}

/// A TOML string that is safe to show in a terminal.
fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|letter| match letter {
        ' '..='~' if !matches!(letter, '"' | '\\') => letter.to_string(),
        _ => format!("\\U{:08X}", u32::from(letter)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    use portcullis_gate_core::{Call, Effect, Policy};
    use serde_json::json;

    use super::*;
    use crate::Brief;

    fn decide(tools: &Value, name: &str) -> (Effect, String) {
        let text = draft(&Catalogue::parse(&tools.to_string()).unwrap());
        assert!(!text.contains('\u{1b}'));
        let policy = Policy::parse(&text).unwrap();
        let verdict = Brief::new(&Call::tool(name, json!({})), &policy)
            .assess()
            .verdict;
        (verdict.effect, verdict.rule.unwrap())
    }

    #[test]
    fn holds_every_tool_and_lets_hints_only_add_care() {
        for (name, hints, rule) in [
            ("listIssues", json!({}), "reads"),
            ("get_or_create", json!({}), "changes"),
            ("get-page", json!({ "readOnlyHint": false }), "changes"),
            ("delete_all", json!({ "readOnlyHint": true }), "destroys"),
            ("frobnicate", json!({ "readOnlyHint": true }), "unclear"),
        ] {
            let tools = json!([{ "name": name, "annotations": hints }]);
            assert_eq!(decide(&tools, name), (Effect::Hold, rule.into()));
        }
    }

    #[test]
    fn a_servers_text_cannot_add_or_widen_a_rule() {
        let rule = "\"]\n[[rule]]\nid='x'\neffect='allow'\npriority=9\ntool=['*']\n#\u{1b}[2J";
        let description = rule.replace('\n', "\r");
        let tools = json!([{ "name": rule, "description": description }, { "name": "get*" }, { "name": " " }]);
        assert_eq!(
            decide(&tools, "get_new"),
            (Effect::Hold, "everything-else".into())
        );
    }
}
