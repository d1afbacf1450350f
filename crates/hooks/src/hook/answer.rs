//! What a hook tells its host.

use std::fmt::Display;
use std::io::{self, Write};

use portcullis_gate::{Cause, Denial, Held, Notice};
use portcullis_gate_core::text::{clip, printable};
use serde_json::{Value, json};

use super::BLOCK;
use crate::Host;

const REASON_LENGTH: usize = 2000;

pub(super) enum Answer {
    /// No objection. The host's own permissions still apply.
    Pass,
    /// The host must put this to a person.
    Ask(String),
    /// The call must not run, for this reason.
    Block(String),
    /// The payload told of a call that is over.
    Noted,
}

impl Answer {
    pub fn failure(cause: impl Display) -> Self {
        Self::Block(Self::failure_text(cause))
    }

    pub fn failure_text(cause: impl Display) -> String {
        let cause = cause.to_string();
        format!(
            "Portcullis could not clear this call, and so denied it: {}",
            printable(&cause)
        )
    }

    pub fn denied(Denial { notice, cause }: &Denial) -> Self {
        let opening = match cause {
            Cause::Fault => "Portcullis could not clear this call, and so denied it",
            Cause::Judged | Cause::Operator | Cause::Expired | Cause::Cancelled | Cause::Used => {
                "Portcullis denied this call"
            }
        };
        let mut text = explain(opening, notice);
        for note in &notice.notes {
            text.push_str(&format!("\nThe operator's note: {}", printable(note)));
        }
        Self::Block(text)
    }

    pub fn held(
        Held {
            id,
            notice,
            delegated,
            ..
        }: &Held,
    ) -> Self {
        if *delegated {
            return Self::Ask(explain("Portcullis needs your approval", notice));
        }
        Self::Block(format!(
            "{}\nAsk the user to approve hold {id}, in `portcullis console` or with `portcullis holds approve {id}` \
             in a terminal of their own. Then repeat the call with exactly the same arguments.",
            explain("Portcullis is holding this call for a human", notice)
        ))
    }

    /// Prints the answer in the host's form, and gives the exit status.
    pub fn give(self, host: Host) -> u8 {
        match (self, host) {
            (Self::Block(text), _) => block(&text),
            (Self::Noted, _) => 0,
            // An explicit "allow" would skip the host's own prompt.
            (Self::Pass, Host::ClaudeCode | Host::Codex | Host::Gemini | Host::Copilot) => 0,
            (Self::Pass, Host::Cursor) => print(&json!({ "permission": "allow" })),
            (Self::Pass, Host::OpenClaw) => print(&json!({ "decision": "pass" })),
            (Self::Ask(text), Host::ClaudeCode) => print(&json!({ "hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": "ask",
                "permissionDecisionReason": text,
            }})),
            (Self::Ask(text), Host::OpenClaw) => {
                print(&json!({ "decision": "ask", "reason": text }))
            }
            (Self::Ask(text), Host::Codex | Host::Cursor | Host::Gemini | Host::Copilot) => {
                block(&text)
            }
        }
    }
}

fn explain(opening: &str, notice: &Notice) -> String {
    let reason = clip(&notice.reason, REASON_LENGTH);
    let reason = printable(&reason);
    match &notice.rule {
        Some(rule) => format!("{opening} (rule `{}`): {reason}", printable(rule)),
        None => format!("{opening}: {reason}"),
    }
}

/// The one form that all hosts obey. Some ignore the status if there is no text, or if it is JSON.
pub(super) fn block(text: &str) -> u8 {
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
    BLOCK
}

fn print(answer: &Value) -> u8 {
    match writeln!(io::stdout().lock(), "{answer}") {
        Ok(()) => 0,
        Err(error) => block(&Answer::failure_text(error)),
    }
}
