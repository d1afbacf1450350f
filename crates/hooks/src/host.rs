//! The coding agents that have hooks.

use std::fmt;
use std::str::FromStr;

/// A coding agent that asks a hook before each tool call.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Host {
    /// Claude Code.
    ClaudeCode,
    /// OpenAI's Codex CLI.
    Codex,
    /// Cursor.
    Cursor,
    /// Gemini CLI.
    Gemini,
    /// GitHub Copilot CLI.
    Copilot,
    /// OpenClaw, through a plugin.
    OpenClaw,
}

/// A name that is no host's.
#[derive(Debug, thiserror::Error)]
#[error("the hosts are {}", Host::ALL.map(Host::name).join(", "))]
pub struct UnknownHost;

impl Host {
    /// Every host.
    pub const ALL: [Self; 6] = [
        Self::ClaudeCode,
        Self::Codex,
        Self::Cursor,
        Self::Gemini,
        Self::Copilot,
        Self::OpenClaw,
    ];

    /// Its name on the command line, and as an agent in policies and receipts.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Cursor => "cursor",
            Self::Gemini => "gemini",
            Self::Copilot => "copilot",
            Self::OpenClaw => "openclaw",
        }
    }

    /// Its event for a prompt, if that tells the user's from an agent's.
    pub(crate) fn prompt_event(self) -> Option<&'static str> {
        match self {
            Self::Codex => Some("UserPromptSubmit"),
            Self::Cursor => Some("beforeSubmitPrompt"),
            Self::Gemini => Some("BeforeAgent"),
            Self::Copilot => Some("userPromptSubmitted"),
            Self::ClaudeCode | Self::OpenClaw => None,
        }
    }
}

impl FromStr for Host {
    type Err = UnknownHost;

    fn from_str(name: &str) -> Result<Self, UnknownHost> {
        let mut hosts = Self::ALL.into_iter();
        hosts.find(|host| host.name() == name).ok_or(UnknownHost)
    }
}

impl fmt::Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}
