//! Writing policies: a starter from a server's list of tools, a tight one from its traffic, and the
//! narrowest rule for one held call.
//!
//! Names and hints come from the server, so they only sort tools into groups. Every group is held
//! until an operator says otherwise.

mod lift;
mod role;
mod shape;
#[cfg(test)]
mod tests;
mod traffic;
mod writing;

pub use lift::{Unliftable, lift};
use portcullis_gate_core::text::{clip, printable};
use portcullis_schema::{Catalogue, Tool};
use serde_json::Value;
pub use traffic::{TooVaried, Traffic};
pub use writing::DraftedRule;

use self::role::words;
use self::writing::quoted;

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
    [HEADER, &holding(catalogue)].concat()
}

/// The rules that hold these tools, and all else.
fn holding(catalogue: &Catalogue) -> String {
    // A name with a wildcard would cover other tools too, so it is left to the last rule.
    let tools: Vec<_> = catalogue
        .tools()
        .filter(|tool| writing::is_plain_name(tool.name()))
        .map(|tool| Entry::of(tool))
        .collect();
    let mut policy = String::new();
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
