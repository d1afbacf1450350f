//! The hosts' own settings: where they are, and reading and changing them.

mod change;
mod document;
pub mod hooks;
mod invocation;
mod loadable;
mod openclaw;
pub mod servers;

use std::env;
use std::path::PathBuf;

pub use self::change::{Change, Plan};
pub(crate) use self::document::read;
pub(crate) use self::invocation::quote;
pub use self::invocation::{Installation, Invocation};
pub use self::servers::Server;
use crate::Host;
use crate::error::{Result, SetupError};

/// The folders in which hosts keep their settings.
#[derive(Clone, Debug)]
pub struct Folders {
    /// The user's home.
    pub user: PathBuf,
    /// The project, if there is one.
    pub project: Option<PathBuf>,
}

impl Folders {
    /// The current user's folders.
    pub fn from_environment(project: Option<PathBuf>) -> Result<Self> {
        let user = dirs::home_dir().ok_or(SetupError::NoUserHome)?;
        Ok(Self { user, project })
    }

    /// The folder with the user's settings for a host.
    pub fn of(&self, host: Host) -> PathBuf {
        let (moved, name) = match host {
            Host::ClaudeCode => (variable("CLAUDE_CONFIG_DIR"), ".claude"),
            Host::Codex => (variable("CODEX_HOME"), ".codex"),
            Host::Cursor => (None, ".cursor"),
            Host::Gemini => (
                variable("GEMINI_CLI_HOME").map(|home| home.join(".gemini")),
                ".gemini",
            ),
            Host::Copilot => (variable("COPILOT_HOME"), ".copilot"),
            Host::OpenClaw => (variable("OPENCLAW_STATE_DIR"), ".openclaw"),
        };
        moved.unwrap_or_else(|| self.user.join(name))
    }

    /// The hosts that have been used here, or are on the PATH.
    pub fn hosts(&self) -> Vec<Host> {
        let path = env::var_os("PATH").unwrap_or_default();
        let is_present = |host: &Host| {
            let program = match host {
                Host::ClaudeCode => "claude",
                Host::Cursor => "cursor-agent",
                Host::Codex | Host::Gemini | Host::Copilot | Host::OpenClaw => host.name(),
            };
            self.of(*host).is_dir()
                || env::split_paths(&path).any(|folder| folder.join(program).is_file())
        };
        Host::ALL.into_iter().filter(is_present).collect()
    }

    /// Claude Code's file of MCP servers and other state, which is beside its folder unless that was moved.
    fn claude_state(&self) -> PathBuf {
        let folder = variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| self.user.clone());
        folder.join(".claude.json")
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(Into::into)
}
