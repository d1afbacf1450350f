//! What a hook tells its host.

use std::fmt::Display;
use std::io::{self, Write};

use portcullis_gate::{Cause, DID_NOT_RUN, Denial, Notice};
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
    /// The payload told of a prompt, or of a call that is over.
    Noted,
}

impl Answer {
    pub fn failure(cause: impl Display) -> Self {
        let reason = cause.to_string();
        let notice = Notice {
            reason,
            ..Notice::default()
        };
        Self::denied(&Denial {
            notice,
            cause: Cause::Fault,
        })
    }

    pub fn denied(Denial { notice, cause }: &Denial) -> Self {
        Self::Block(
            Denial {
                notice: tamed(notice),
                cause: *cause,
            }
            .explanation(),
        )
    }

    pub fn held(id: &str, notice: &Notice, delegated: bool) -> Self {
        let notice = tamed(notice);
        if delegated {
            let rule = notice
                .rule
                .map(|rule| format!(" (rule `{rule}`)"))
                .unwrap_or_default();
            return Self::Ask(format!(
                "Portcullis needs your approval{rule}: {}",
                notice.reason
            ));
        }
        Self::Block(format!(
            "{}\nThe user can approve it in `portcullis console`, or with `portcullis holds approve {id}` in a terminal of their own.",
            notice.hold_explanation()
        ))
    }

    /// Prints the answer in the host's form, and gives the exit status.
    pub fn give(self, host: Host) -> u8 {
        match (self, host) {
            (Self::Block(text), _) => block(host, &text),
            (Self::Noted, _) => 0,
            // An explicit "allow" would skip the host's own prompt.
            (Self::Pass, Host::ClaudeCode | Host::Codex | Host::Gemini | Host::Copilot) => 0,
            (Self::Pass, Host::Cursor) => print(host, &json!({ "permission": "allow" })),
            (Self::Pass, Host::OpenClaw) => print(host, &json!({ "decision": "pass" })),
            (Self::Ask(text), Host::ClaudeCode) => print(
                host,
                &json!({ "hookSpecificOutput": {
                    "hookEventName": "PreToolUse",
                    "permissionDecision": "ask",
                    "permissionDecisionReason": text,
                }}),
            ),
            (Self::Ask(text), Host::OpenClaw) => {
                print(host, &json!({ "decision": "ask", "reason": text }))
            }
            (Self::Ask(text), Host::Codex | Host::Cursor | Host::Gemini | Host::Copilot) => {
                block(host, &text)
            }
        }
    }
}

/// A reason may quote the agent's text, and hosts show it in a terminal.
fn tamed(notice: &Notice) -> Notice {
    Notice {
        reason: printable(&clip(&notice.reason, REASON_LENGTH)).into_owned(),
        ..notice.clone()
    }
}

/// The one form that all hosts obey. Some ignore the status if there is no text, or if it is JSON.
fn block(host: Host, text: &str) -> u8 {
    let text = format!("{DID_NOT_RUN} {text}");
    // Copilot obeys the status too, but tells the model only a reason that comes in this form.
    if host == Host::Copilot {
        let denial = json!({ "permissionDecision": "deny", "permissionDecisionReason": text });
        let _ = writeln!(io::stdout(), "{denial}");
    }
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
    BLOCK
}

fn print(host: Host, answer: &Value) -> u8 {
    match writeln!(io::stdout().lock(), "{answer}") {
        Ok(()) => 0,
        Err(error) => Answer::failure(error).give(host),
    }
}
