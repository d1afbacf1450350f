//! `doctor`.

use miette::Result;
use portcullis_gate_core::text::printable;
use portcullis_hooks::doctor::{Finding, State, examine};
use serde_json::json;

use super::install::folders;
use crate::options::Global;
use crate::output::{self, Exit};

pub fn run(global: &Global) -> Result<Exit> {
    let findings = examine(&global.home()?, &folders()?);
    let mut heading = None;
    for Finding {
        subject,
        state,
        text,
    } in &findings
    {
        let state = match state {
            State::Sound => "ok",
            State::Faulty => "fault",
            State::Ungated => "ungated",
        };
        if global.json {
            output::json(&json!({ "subject": subject, "state": state, "text": text }))?;
            continue;
        }
        if heading.replace(subject) != Some(subject) {
            output::line(subject)?;
        }
        output::line(format_args!("  {state:<9}{}", printable(text)))?;
    }
    Ok(findings
        .iter()
        .all(|finding| finding.state != State::Faulty)
        .into())
}
