//! What a hook learns of its host beyond the call: the project, and whether a person would be asked.

use std::env;
use std::path::{Path, PathBuf};

use super::payload::Place;
use crate::Host;

/// `$PROJECT`: the folder that the host was started in, unless that holds the user's whole home.
pub(super) fn project(host: Host, place: &Place) -> Option<PathBuf> {
    let folder = workspace(host, place)?;
    let resolved = folder.canonicalize().unwrap_or_else(|_| folder.clone());
    let user_home = dirs::home_dir().and_then(|home| home.canonicalize().ok());
    let is_too_wide =
        resolved.parent().is_none() || user_home.is_some_and(|home| home.starts_with(&resolved));
    (!is_too_wide).then_some(folder)
}

/// The folder that the host was started in. The call's own comes last, since an agent can change it.
pub(super) fn workspace(host: Host, place: &Place) -> Option<PathBuf> {
    let fixed = match host {
        Host::ClaudeCode => env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from),
        Host::Gemini => env::var_os("GEMINI_PROJECT_DIR").map(PathBuf::from),
        Host::Copilot => env::var_os("COPILOT_PROJECT_DIR").map(PathBuf::from),
        // Its `cwd` is the one that the model asked for. It runs hooks in the session's own.
        Host::Codex => return env::current_dir().ok(),
        Host::Cursor | Host::OpenClaw => None,
    };
    let holds_call = |root: &&String| {
        place
            .cwd
            .as_ref()
            .is_some_and(|cwd| Path::new(cwd).starts_with(root))
    };
    let root = place.roots.iter().find(holds_call).or(place.roots.first());
    let named = root.or(place.cwd.as_ref()).map(PathBuf::from);
    fixed.or(named).filter(|folder| folder.is_absolute())
}

/// Whether the host, as it runs now, is sure to put an "ask" to a person.
pub(super) fn asks_a_person(host: Host, place: &Place) -> bool {
    match host {
        Host::ClaudeCode => {
            let entry = env::var("CLAUDE_CODE_ENTRYPOINT").unwrap_or_else(|_| "cli".into());
            match place.permission_mode.as_deref() {
                // Under `claude -p` and the SDKs, a program answers.
                Some("default" | "plan") => {
                    matches!(entry.as_str(), "cli" | "claude-vscode" | "claude-desktop")
                }
                // The editor extension has been known to approve by itself in this mode.
                Some("acceptEdits") => entry == "cli",
                _ => false,
            }
        }
        // An approval that nobody answers is a denial there.
        Host::OpenClaw => true,
        // Codex and Cursor run the call on an "ask". The other two do not tell a hook their mode.
        Host::Codex | Host::Cursor | Host::Gemini | Host::Copilot => false,
    }
}
