//! `policy replay`.

use std::path::PathBuf;

use miette::{IntoDiagnostic, Result};
use portcullis_gate::{Desk, PolicyFile, replay};
use portcullis_gate_core::hold::HoldState;
use portcullis_gate_core::text::{clip, printable};
use portcullis_gate_core::{Digest, Effect};
use portcullis_judge::replay::{Flip, Gap, Record, Summary};
use portcullis_receipt::event::HoldStep;
use serde::Serialize;
use serde_json::{Value, json};

use super::history::HistoryArgs;
use super::problems;
use crate::options::Global;
use crate::output::{self, Exit};

/// How much of a call's arguments a line shows, in bytes.
const GLIMPSE: usize = 120;

#[derive(clap::Args)]
pub struct Args {
    /// The candidate's file, or `shipped:NAME`
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    #[command(flatten)]
    history: HistoryArgs,
}

/// A flip under `--json`. It is also a line that `check` reads.
#[derive(Serialize)]
struct Line<'a> {
    seq: u64,
    receipt: Digest,
    before: Effect,
    after: Effect,
    hold_state: Option<HoldState>,
    rule: Option<&'a str>,
    reason: &'a str,
    agent: &'a str,
    server: Option<&'a str>,
    method: &'a str,
    tool: Option<&'a str>,
    cwd: Option<&'a str>,
    arguments: &'a Value,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let snapshot = PolicyFile::open(&self.policy).current();
        let candidate = problems::loaded(&snapshot)?.clone();
        let (desk, filter) = self.history.open(global)?;
        let mut history = desk.history(filter).into_diagnostic()?;
        let mut replay = replay(candidate, &snapshot.name);
        while let Some(record) = history.next(&desk).into_diagnostic()? {
            let flip = replay.step(&record, &|digest| desk.fetch(digest));
            if let Some(flip) = flip.into_diagnostic()? {
                print(&record, &flip, &desk, global)?;
            }
        }
        let mut summary = replay.summary;
        if history.unreadable > 0 {
            *summary.not_replayed.entry(Gap::Damaged).or_default() += history.unreadable;
        }
        if global.json {
            output::json(&json!({ "summary": summary }))?;
        } else {
            output::line(summary.in_words().join("\n"))?;
        }
        Ok(exit(&summary))
    }
}

/// "Nothing flips" is not said where the candidate's own questions went unanswered.
fn exit(summary: &Summary) -> Exit {
    let is_doubt = |gap: &Gap| match gap {
        Gap::Disk | Gap::Session | Gap::Damaged => true,
        Gap::Expired | Gap::Refused => false,
    };
    if summary.looser + summary.stricter > 0 {
        Exit::No
    } else if summary.same == 0 || summary.not_replayed.keys().any(is_doubt) {
        Exit::Undetermined
    } else {
        Exit::Yes
    }
}

fn print(record: &Record, flip: &Flip, desk: &Desk, global: &Global) -> Result<()> {
    let Ok((call, _)) = &record.values else {
        return Ok(());
    };
    let hold_state = hold_state(record, desk)?;
    if global.json {
        return output::json(&Line {
            seq: record.seq,
            receipt: record.id,
            before: flip.before,
            after: flip.after,
            hold_state,
            rule: flip.rule.as_deref(),
            reason: &flip.reason,
            agent: &call.agent,
            server: call.server.as_deref(),
            method: &call.method,
            tool: call.tool.as_deref(),
            cwd: call.cwd.as_deref(),
            arguments: &call.arguments,
        });
    }
    let fate = hold_state.map(|state| format!(" (its hold: {})", state.name()));
    let by = flip.rule.as_ref().map(|rule| format!("{rule}: "));
    let first = format!(
        "{:<5} → {:<5}  {}  {} {}{}",
        flip.before.name(),
        flip.after.name(),
        record.id.short(),
        call.name(),
        clip(&call.arguments.to_string(), GLIMPSE),
        fate.unwrap_or_default(),
    );
    let second = format!("{:15}{}{}", "", by.unwrap_or_default(), flip.reason);
    output::line(format_args!(
        "{}\n{}",
        printable(&first),
        printable(&second)
    ))
}

/// What became of the hold that a decision opened.
pub(super) fn hold_state(record: &Record, desk: &Desk) -> Result<Option<HoldState>> {
    if !matches!(record.decision.hold, Some(HoldStep::Opened(_))) {
        return Ok(None);
    }
    let hold = desk.store().hold(&record.id.short()).into_diagnostic()?;
    let now = desk.now().into_diagnostic()?;
    Ok(hold.map(|record| record.hold.state_at(now)))
}
