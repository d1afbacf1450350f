//! Settings that switch a hook off, narrow it, or let its failure pass.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use crate::Host;
use crate::error::Result;
use crate::hook::{DEADLINE, DEFAULT_HOLD_WAIT};
use crate::settings::hooks::{self, Installed};
use crate::settings::{Folders, read};

/// What is wrong with the settings around a hook.
pub(super) fn faults(host: Host, folders: &Folders, hook: &Installed) -> Result<Vec<String>> {
    let mend = |fault: &str| format!("{fault}. Run `portcullis install {host}`");
    let mut faults = Vec::new();
    if !matches!(hook.matcher.as_deref(), None | Some("" | "*" | ".*")) {
        faults.push(mend("its hook is asked about some tools only"));
    }
    let is_closed = match host {
        Host::ClaudeCode | Host::Codex => {
            hook.entry.get("onFailure").is_some_and(|it| it == "block")
        }
        Host::Cursor => hook.entry.get("failClosed") == Some(&Value::Bool(true)),
        Host::Gemini | Host::Copilot | Host::OpenClaw => true,
    };
    if !is_closed {
        faults.push(mend("its hook lacks the host's fail-closed setting"));
    }
    if is_cut_short(host, hook) {
        faults.push(mend(
            "the host's timeout can end the hook before the hook's own deadline",
        ));
    }
    for file in files(host, folders) {
        let settings = read(&file)?;
        if let Some(switch) = switched_off(host, &settings) {
            faults.push(format!(
                "`{switch}` in {} keeps the hook from running",
                file.display()
            ));
        }
    }
    if host == Host::Codex && !may_be_trusted(folders)? {
        faults.push("it skips the hook until you trust it under /hooks".into());
    }
    Ok(faults)
}

fn is_cut_short(host: Host, hook: &Installed) -> bool {
    let given = hook
        .entry
        .get("timeout")
        .or(hook.entry.get("timeoutSec"))
        .and_then(Value::as_u64);
    let timeout = match host {
        Host::ClaudeCode | Host::Codex => Duration::from_secs(given.unwrap_or(600)),
        Host::Cursor | Host::Copilot => Duration::from_secs(given.unwrap_or(30)),
        Host::Gemini | Host::OpenClaw => Duration::from_millis(given.unwrap_or(60_000)),
    };
    let wait = hook
        .invocation
        .flag("--hold-wait")
        .unwrap_or(DEFAULT_HOLD_WAIT);
    humantime::parse_duration(wait).is_ok_and(|wait| timeout <= wait.saturating_add(DEADLINE))
}

/// The user's and the project's files that can switch hooks off.
fn files(host: Host, folders: &Folders) -> Vec<PathBuf> {
    let (own, in_project): (_, &[&str]) = match host {
        Host::ClaudeCode => (
            "settings.json",
            &[".claude/settings.json", ".claude/settings.local.json"],
        ),
        Host::Codex => ("config.toml", &[".codex/config.toml"]),
        Host::Cursor => return Vec::new(),
        Host::Gemini => ("settings.json", &[".gemini/settings.json"]),
        Host::Copilot => (
            "settings.json",
            &[
                ".github/copilot/settings.json",
                ".github/copilot/settings.local.json",
            ],
        ),
        Host::OpenClaw => ("openclaw.json", &[]),
    };
    let projects = folders
        .project
        .iter()
        .flat_map(|project| in_project.iter().map(|name| project.join(name)));
    let mut files: Vec<_> = [folders.of(host).join(own)]
        .into_iter()
        .chain(projects)
        .collect();
    files.dedup();
    files
}

/// The setting that keeps the hook from running, if there is one.
fn switched_off(host: Host, settings: &Value) -> Option<String> {
    let switches: &[(&str, bool)] = match host {
        Host::ClaudeCode | Host::Copilot => &[("/disableAllHooks", true)],
        Host::Codex => &[("/features/hooks", false)],
        Host::Cursor => &[],
        Host::Gemini => &[("/hooksConfig/enabled", false)],
        Host::OpenClaw => &[
            ("/plugins/enabled", false),
            ("/plugins/entries/portcullis/enabled", false),
        ],
    };
    let names_gate = |list| {
        Some(
            settings
                .pointer(list)?
                .as_array()?
                .iter()
                .any(|name| name == "portcullis"),
        )
    };
    let off = switches
        .iter()
        .find(|(switch, off)| settings.pointer(switch) == Some(&Value::Bool(*off)));
    let excluded = || {
        ["/hooksConfig/disabled", "/plugins/deny"]
            .into_iter()
            .find(|list| names_gate(list) == Some(true))
    };
    let left_out = || {
        let is_listing = settings.pointer("/plugins/allow/0").is_some();
        (is_listing && names_gate("/plugins/allow") == Some(false)).then_some("/plugins/allow")
    };
    let switch = off
        .map(|(switch, _)| *switch)
        .or_else(excluded)
        .or_else(left_out)?;
    Some(switch.trim_start_matches('/').replace('/', "."))
}

/// Codex notes each hook that the user has trusted. Only it can tell whether the hook has changed since.
fn may_be_trusted(folders: &Folders) -> Result<bool> {
    let settings = read(&folders.of(Host::Codex).join("config.toml"))?;
    let prefix = format!(
        "{}:pre_tool_use:",
        hooks::file(Host::Codex, folders).display()
    );
    let mut notes = settings
        .pointer("/hooks/state")
        .and_then(Value::as_object)
        .into_iter()
        .flatten();
    Ok(notes.any(|(key, note)| {
        key.starts_with(&prefix)
            && note.get("trusted_hash").is_some()
            && note.get("enabled") != Some(&Value::Bool(false))
    }))
}
