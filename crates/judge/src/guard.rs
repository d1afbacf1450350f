//! The built-in rules with which the gate protects itself. No priority overrides them.

use portcullis_gate_core::paths::{Readings, normalize};
use portcullis_gate_core::text::fold;
use portcullis_gate_core::{Action, ActionKind, Effect, PathFacts};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Verdict;
use crate::mentions::Mentions;

const HOME_RULE: &str = "builtin:gate-home";
const SETTINGS_RULE: &str = "builtin:gate-settings";
const COMMANDS_RULE: &str = "builtin:gate-commands";

/// Files and folders, wherever they are, that decide whether a gate is asked at all. In lower case.
const HOST_SETTINGS: &[&str] = &[
    "/.claude.json",
    "/.claude/plugins",
    "/.claude/settings.json",
    "/.claude/settings.local.json",
    "/.codex/config.toml",
    "/.codex/hooks.json",
    "/.copilot/config.json",
    "/.copilot/hooks",
    "/.copilot/mcp-config.json",
    "/.copilot/settings.json",
    "/.cursor/hooks.json",
    "/.cursor/mcp.json",
    "/.gemini/extensions",
    "/.gemini/settings.json",
    "/.gemini/trustedfolders.json",
    "/.github/copilot/settings.json",
    "/.github/copilot/settings.local.json",
    "/.github/hooks",
    "/.github/mcp.json",
    "/.mcp.json",
    "/.openclaw/extensions",
    "/.openclaw/openclaw.json",
    "/.vscode/mcp.json",
    "/claude_desktop_config.json",
    "/code/user/mcp.json",
    "/etc/claude-code",
    "/etc/codex",
    "/etc/cursor",
    "/etc/gemini-cli",
    "/etc/github-copilot",
    "/portcullis-guard.toml",
];

/// Folders of prompts that agents often write, but whose front matter can start servers and hooks.
const HOST_PROMPTS: &[&str] = &[
    "/.claude/agents",
    "/.claude/commands",
    "/.claude/skills",
    "/.gemini/agents",
];

/// Folders of transcripts, from which a hook takes what the user typed.
const HOST_TRANSCRIPTS: &[&str] = &["/.claude/projects"];

/// The gate's commands that change nothing of the gate's and show no kept value.
const HARMLESS_COMMANDS: &[&[&str]] = &[
    &["--help"],
    &["--version"],
    &["-h"],
    &["cap", "attenuate"],
    &["cap", "inspect"],
    &["check"],
    &["diff"],
    &["help"],
    &["key", "show"],
    &["merge", "prove-fix"],
    &["merge", "review"],
    &["policy", "lint"],
    &["policy", "test"],
    &["prove"],
    &["verify"],
];

/// What the built-in rules protect, as absolute paths, both as written and as resolved. The hosts'
/// hook and MCP settings are known by their names.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(default)]
pub struct Guarded {
    /// The gate's home, which no call may read or change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub home: Vec<String>,
    /// Its policies and its executable, which no call may change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<String>,
}

impl Guarded {
    /// For judging with no gate around.
    pub const NOTHING: &'static Self = &Self {
        home: Vec::new(),
        settings: Vec::new(),
    };

    /// What the built-in rules say of a call of which only the arguments are known.
    pub(crate) fn judge_mentions(&self, mentions: &Mentions<'_>) -> Option<Verdict> {
        let places = || mentions.placed.iter().flat_map(places);
        if places().any(|path| self.is_in_home(&path)) {
            return Some(home_denial());
        }
        if places().any(|path| self.is_setting(&path)) {
            let reason = "the call names one of the gate's own settings, and might change it";
            return Some(Verdict::by_rule(Effect::Deny, SETTINGS_RULE, reason));
        }
        if mentions.is_obscured {
            return Some(unresolved_hold());
        }
        let suspect = mentions.unplaced.iter().any(|text| self.might_name(text));
        suspect.then(|| {
            Verdict::built_in_hold(
                SETTINGS_RULE,
                "a relative path in the call may be one of the gate's own files",
            )
        })
    }

    /// What the built-in rules say of one action.
    pub(crate) fn judge_action(&self, action: &Action, paths: PathFacts<'_>) -> Option<Verdict> {
        let flag = |name| action.arguments.get(name) == Some(&Value::Bool(true));
        let writes = match action.kind {
            ActionKind::Read if flag("names_only") => return None,
            ActionKind::Read => false,
            ActionKind::Write => true,
            ActionKind::Run => return administration(&action.arguments),
            ActionKind::Fetch | ActionKind::Query => return None,
        };
        let text = action.arguments.get("path")?.as_str()?;
        let Some(readings) = paths.read(text) else {
            return Some(unresolved_hold());
        };
        if places(&readings).any(|path| self.is_in_home(&path)) {
            Some(home_denial())
        } else if writes && places(&readings).any(|path| self.is_setting(&path)) {
            Some(Verdict::by_rule(
                Effect::Deny,
                SETTINGS_RULE,
                "agents cannot change the gate's policies, or the hosts' transcripts and hook and MCP settings",
            ))
        } else if writes
            && (flag("recursive") || flag("delete"))
            && places(&readings).any(|path| self.is_beneath(&path))
        {
            Some(Verdict::built_in_hold(
                SETTINGS_RULE,
                "the call may change a folder that holds the gate's own files",
            ))
        } else if writes && places(&readings).any(|path| has_part(&path, HOST_PROMPTS)) {
            Some(Verdict::built_in_hold(
                SETTINGS_RULE,
                "the call changes a host's agents, commands or skills, which can start servers and hooks",
            ))
        } else {
            None
        }
    }

    fn is_in_home(&self, folded: &str) -> bool {
        self.home.iter().any(|home| is_within(folded, &fold(home)))
    }

    fn is_setting(&self, folded: &str) -> bool {
        has_part(folded, HOST_SETTINGS)
            || (folded.ends_with(".jsonl") && has_part(folded, HOST_TRANSCRIPTS))
            || self
                .settings
                .iter()
                .any(|file| is_within(folded, &fold(file)))
    }

    /// Whether something guarded lies in this folder.
    fn is_beneath(&self, folded: &str) -> bool {
        let mut host_folders = HOST_SETTINGS
            .iter()
            .filter_map(|name| name.rsplit_once('/'))
            .map(|(folder, _)| folder);
        host_folders.any(|folder| folder.starts_with("/.") && folded.ends_with(folder))
            || self
                .home
                .iter()
                .chain(&self.settings)
                .any(|path| is_within(&fold(path), folded.trim_end_matches('/')))
    }

    /// Whether a relative path, from some folder, would lead to a setting or into the home.
    fn might_name(&self, text: &str) -> bool {
        if !text.contains(['.', '/']) {
            return false;
        }
        let whole = normalize(&fold(text));
        let path = past_variable(&whole);
        let starts = ["/keys/", "/portcullis.db"]
            .into_iter()
            .filter_map(|inside| Some(path.rsplit_once(inside)?.0));
        starts
            .into_iter()
            .any(|start| self.home.iter().any(|home| fold(home).ends_with(start)))
            || self.is_setting(path)
            || (path != "/" && self.settings.iter().any(|file| fold(file).ends_with(path)))
    }
}

/// Every place that a path may mean. Letter case is ignored, since the disk may ignore it.
fn places(path: &Readings) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
    let written = path
        .written
        .iter()
        .filter(|written| !path.resolved.contains(written));
    path.resolved.iter().chain(written).map(|path| fold(path))
}

/// Whether a path has one of these runs of whole components, anywhere.
fn has_part(path: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| {
        path.match_indices(part)
            .any(|(at, _)| path.get(at..).is_some_and(|rest| is_within(rest, part)))
    })
}

fn is_within(path: &str, root: &str) -> bool {
    path.strip_prefix(root)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn unresolved_hold() -> Verdict {
    Verdict::built_in_hold(
        SETTINGS_RULE,
        "a path in the call cannot be resolved, so it may be one of the gate's own",
    )
}

/// What follows a start that a server may replace with any folder, such as `$HOME` or `~ann`.
fn past_variable(path: &str) -> &str {
    let start = path.strip_prefix('/').unwrap_or(path);
    let is_variable = start.starts_with(['$', '~', '%']) || start.starts_with("file:/");
    let rest = start.find('/').and_then(|end| start.get(end..));
    rest.filter(|_| is_variable).unwrap_or(path)
}

fn home_denial() -> Verdict {
    Verdict::by_rule(
        Effect::Deny,
        HOME_RULE,
        "the gate's home is closed to agents",
    )
}

/// Denies running the gate itself, unless the command is known to be harmless.
fn administration(run: &Value) -> Option<Verdict> {
    if !fold(run.get("program")?.as_str()?).starts_with("portcullis") {
        return None;
    }
    let words = run
        .get("words")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    let words: Vec<_> = words
        .map(|word| word.as_str().unwrap_or_default())
        .skip_while(|word| *word == "--json")
        .collect();
    // The merge commands run what follows `--`, which must not be the gate again.
    let mut inner = words.iter().skip_while(|word| **word != "--");
    let harmless = !inner.any(|word| fold(word).contains("portcullis"))
        && HARMLESS_COMMANDS
            .iter()
            .any(|command| words.starts_with(command))
        && !words.iter().any(|word| word.starts_with("--sign"));
    (!harmless).then(|| {
        Verdict::by_rule(
            Effect::Deny,
            COMMANDS_RULE,
            "only an operator can administer the gate",
        )
    })
}
