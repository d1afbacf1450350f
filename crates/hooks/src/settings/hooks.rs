//! The gate's entries among a host's hooks.

use std::path::PathBuf;

use jsonc_parser::cst::{CstArray, CstNode};
use serde_json::{Value, json};

use super::document::{Document, input, prune, read, set};
use super::{Folders, Installation, Invocation, Plan, loadable, openclaw};
use crate::Host;
use crate::error::{Result, SetupError};

const CURSOR_MCP: &str = "beforeMCPExecution";

/// One of the gate's hooks, as a host's settings have it.
#[derive(Clone, Debug)]
pub struct Installed {
    /// The shell line that the host runs.
    pub line: String,
    /// The gate's command within it.
    pub invocation: Invocation,
    /// The hook's own settings.
    pub entry: Value,
    /// Which tools it is asked about, if the settings say.
    pub matcher: Option<String>,
}

/// The file that holds a host's hooks, for all of the user's projects.
pub fn file(host: Host, folders: &Folders) -> PathBuf {
    folders.of(host).join(match host {
        Host::ClaudeCode | Host::Gemini => "settings.json",
        Host::Codex | Host::Cursor => "hooks.json",
        Host::Copilot => "hooks/portcullis.json",
        Host::OpenClaw => openclaw::HOOKS_FILE,
    })
}

/// A host's events before a call, and after one.
fn events(host: Host) -> (&'static [&'static str], &'static [&'static str]) {
    match host {
        Host::ClaudeCode => (&["PreToolUse"], &["PostToolUse", "PostToolUseFailure"]),
        Host::Codex => (&["PreToolUse"], &["PostToolUse"]),
        Host::Cursor => (
            &["preToolUse", CURSOR_MCP],
            &["postToolUse", "postToolUseFailure", "afterMCPExecution"],
        ),
        Host::Gemini => (&["BeforeTool"], &["AfterTool"]),
        Host::Copilot => (&["preToolUse"], &["postToolUse", "postToolUseFailure"]),
        Host::OpenClaw => (&["before_tool_call"], &["after_tool_call"]),
    }
}

/// Plans the hooks for a host, in place of any that the gate had there.
pub fn install(
    plan: &mut Plan,
    host: Host,
    folders: &Folders,
    installation: &Installation,
) -> Result<()> {
    let invocation = installation.hook(host)?;
    let timeout = installation.timeout().as_secs();
    let (before, after) = events(host);
    plan.edit(&file(host, folders), |document| {
        let top = document.object(&[])?;
        if matches!(host, Host::Cursor | Host::Copilot | Host::OpenClaw)
            && top.get("version").is_none()
        {
            set(&top, "version", &json!(1));
        }
        for event in before {
            place(
                document,
                event,
                &entry(host, &invocation.fail_closed(), timeout, true),
            )?;
        }
        for event in after {
            place(
                document,
                event,
                &entry(host, &invocation.quiet(), timeout, false),
            )?;
        }
        if let Some(event) = host.prompt_event() {
            place(
                document,
                event,
                &entry(host, &invocation.quiet(), timeout, false),
            )?;
        }
        Ok(())
    })?;
    require_loadable(plan, host, folders)?;
    if host == Host::OpenClaw {
        openclaw::install(plan, folders)?;
    }
    Ok(())
}

/// Fails if the host would skip its file of hooks, as `plan` leaves it.
pub(crate) fn require_loadable(plan: &Plan, host: Host, folders: &Folders) -> Result<()> {
    let path = file(host, folders);
    let text = plan.text(&path)?;
    match text.and_then(|text| loadable::mistake(host, &text)) {
        None => Ok(()),
        Some(mistake) => Err(SetupError::Malformed {
            path,
            cause: format!("{host} would run none of this file's hooks, because {mistake}"),
        }),
    }
}

/// Plans the removal of the gate's hooks from a host.
pub fn uninstall(plan: &mut Plan, host: Host, folders: &Folders) -> Result<()> {
    let path = file(host, folders);
    if host == Host::OpenClaw {
        return openclaw::uninstall(plan, folders);
    }
    let before = plan.text(&path)?;
    plan.edit(&path, |document| {
        if document.value()?.get("hooks").is_none() {
            return Ok(());
        }
        let hooks = document.object(&["hooks"])?;
        let mut removed = false;
        for event in hooks
            .properties()
            .iter()
            .filter_map(|event| event.decoded_name())
        {
            if hooks
                .array_value(&event)
                .is_some_and(|entries| remove_ours(&entries))
            {
                prune(&hooks, &event);
                removed = true;
            }
        }
        if removed {
            prune(&document.object(&[])?, "hooks");
        }
        Ok(())
    })?;
    // A file that held nothing but the hooks goes with them, unless it is a link into the user's own files.
    let after = plan.text(&path)?;
    let bare = after
        .as_ref()
        .map(|text| text.replace(char::is_whitespace, ""));
    if after != before
        && matches!(bare.as_deref(), Some("{}" | r#"{"version":1}"#))
        && !path.is_symlink()
    {
        plan.put(&path, None)?;
    }
    Ok(())
}

/// The gate's hook before a tool call, if the user's settings have it.
pub fn installed(host: Host, folders: &Folders) -> Result<Option<Installed>> {
    let (before, _) = events(host);
    before
        .first()
        .map_or(Ok(None), |event| installed_for(host, folders, event))
}

fn installed_for(host: Host, folders: &Folders, event: &str) -> Result<Option<Installed>> {
    let settings = read(&file(host, folders))?;
    let listed = settings
        .get("hooks")
        .and_then(|hooks| hooks.get(event)?.as_array());
    Ok(listed.into_iter().flatten().find_map(find_ours))
}

/// Whether Cursor asks the gate about every MCP call, with the server's name.
pub(crate) fn covers_cursor_mcp(folders: &Folders) -> bool {
    let hook = installed_for(Host::Cursor, folders, CURSOR_MCP)
        .ok()
        .flatten();
    hook.is_some_and(|hook| hook.matcher.is_none() && hook.line == hook.invocation.fail_closed())
}

/// One item in an event's list. It matches every tool, and has the host's fail-closed setting if `guards`.
fn entry(host: Host, line: &str, seconds: u64, guards: bool) -> Value {
    let milliseconds = seconds.saturating_mul(1000);
    match host {
        Host::ClaudeCode | Host::Codex if guards => json!({ "matcher": "*", "hooks": [
            { "type": "command", "command": line, "timeout": seconds, "onFailure": "block" },
        ]}),
        Host::ClaudeCode | Host::Codex => json!({ "matcher": "*", "hooks": [
            { "type": "command", "command": line, "timeout": seconds },
        ]}),
        Host::Gemini => json!({ "matcher": ".*", "hooks": [
            { "type": "command", "name": "portcullis", "command": line, "timeout": milliseconds },
        ]}),
        Host::Cursor => json!({ "command": line, "timeout": seconds, "failClosed": guards }),
        Host::Copilot => json!({ "type": "command", "bash": line, "timeoutSec": seconds }),
        Host::OpenClaw => json!({ "command": line, "timeout": milliseconds }),
    }
}

fn place(document: &Document, event: &str, entry: &Value) -> Result<()> {
    let hooks = document.object(&["hooks"])?;
    document.require_single(&hooks, event)?;
    let entries = hooks
        .array_value_or_create(event)
        .ok_or_else(|| document.not_a("a list", event))?;
    let values = entries
        .elements()
        .into_iter()
        .filter_map(|item| item.to_serde_value());
    let ours: Vec<_> = values.filter(|item| find_ours(item).is_some()).collect();
    if ours != std::slice::from_ref(entry) {
        remove_ours(&entries);
        entries.append(input(entry));
    }
    Ok(())
}

/// The gate's hook in one item of an event's list, which is a hook or a group of them.
fn find_ours(item: &Value) -> Option<Installed> {
    let group = item.get("hooks").and_then(Value::as_array);
    let mut entries = group
        .map_or(std::slice::from_ref(item), Vec::as_slice)
        .iter();
    entries.find_map(|entry| {
        let line = entry.get("command").or(entry.get("bash"))?.as_str()?;
        Some(Installed {
            invocation: Invocation::in_shell_line(line)?,
            line: line.into(),
            entry: entry.clone(),
            matcher: item.get("matcher").and_then(Value::as_str).map(Into::into),
        })
    })
}

/// Removes the gate's hooks from a list, and says whether there were any. Others in their group stay.
fn remove_ours(entries: &CstArray) -> bool {
    let is_ours = |item: &CstNode| {
        item.to_serde_value()
            .is_some_and(|item| find_ours(&item).is_some())
    };
    let ours: Vec<_> = entries.elements().into_iter().filter(is_ours).collect();
    let found = !ours.is_empty();
    for item in ours {
        match item
            .as_object()
            .and_then(|group| group.array_value("hooks"))
        {
            Some(group) if !group.elements().iter().all(is_ours) => drop(remove_ours(&group)),
            _ => item.remove(),
        }
    }
    found
}
