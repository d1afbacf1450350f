//! Claude Code and Codex skip a whole file of hooks over one mistake in it, and then run every tool.

use serde_json::Value;

use crate::Host;

/// Why the host would load no hook from this text, as far as can be told without starting it.
pub(super) fn mistake(host: Host, text: &str) -> Option<String> {
    let text = match host {
        Host::ClaudeCode => text.trim_start_matches('\u{feff}'),
        Host::Codex if text.starts_with('\u{feff}') => {
            return Some("it starts with a byte order mark".into());
        }
        Host::Codex => text,
        // Gemini does not start with a file that it cannot read, and skips only the hook at fault.
        Host::Gemini | Host::Cursor | Host::Copilot | Host::OpenClaw => return None,
    };
    let settings: Value = match serde_json::from_str(text) {
        Ok(settings) => settings,
        Err(error) => {
            return Some(format!(
                "it is not plain JSON, which has no comments or last commas ({error})"
            ));
        }
    };
    let mut keys = settings.as_object()?.keys();
    if host == Host::Codex
        && let Some(key) = keys.find(|key| !["hooks", "description"].contains(&key.as_str()))
    {
        return Some(format!("it has the key `{key}`"));
    }
    let mut events = settings.get("hooks")?.as_object()?.iter();
    events.find_map(|(event, groups)| {
        let groups = groups.as_array()?.iter();
        let lists = groups.filter_map(|group| group.get("hooks")?.as_array());
        let mistake = lists.flatten().find_map(mistake_in_hook)?;
        Some(format!("a hook under `{event}` has {mistake}"))
    })
}

fn mistake_in_hook(hook: &Value) -> Option<&'static str> {
    let text = |key| hook.get(key).and_then(Value::as_str);
    if hook.get("timeout").is_some_and(|it| !it.is_number()) {
        return Some("a `timeout` that is not a number");
    }
    match text("type") {
        None => Some("no `type`"),
        Some("command") if text("command").is_none() => Some("no `command`"),
        Some(_) => None,
    }
}
