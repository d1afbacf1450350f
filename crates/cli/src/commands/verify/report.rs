//! What `verify` says of a sound export.

use miette::Result;
use portcullis_gate_core::text::printable;
use portcullis_judge::audit::{Examined, Replay, Report};
use portcullis_receipt::verify::{LogSummary, Summary};
use serde::Serialize;

use crate::output;

#[derive(Serialize)]
pub struct Valid {
    pub status: &'static str,
    #[serde(flatten)]
    pub report: Report,
    /// Oldest first.
    pub archives: Vec<Joined>,
    pub unchecked: Vec<String>,
}

/// An archive that joins up with the export.
#[derive(Serialize)]
pub struct Joined {
    pub file: String,
    #[serde(flatten)]
    pub report: Report,
}

impl Valid {
    pub fn print(&self, as_json: bool) -> Result<()> {
        if as_json {
            return output::json(self);
        }
        let Report {
            log,
            approved,
            delegated,
            disclosed,
            ..
        } = &self.report;
        let Summary {
            receipts,
            size,
            origin,
            ..
        } = log;
        output::line(format!(
            "Valid: {receipts} of the {size} receipts of {}",
            printable(origin)
        ))?;
        for gate in log.logs.iter().filter(|_| log.logs.len() > 1) {
            row(&format!("Log {}", gate.log), &describe(gate, log.sealed_by))?;
        }
        row("Decisions", &decisions(&self.report))?;
        let held =
            format!("{approved} ran with their approvals, {delegated} went to a host's own prompt");
        row("Held calls", &held)?;
        let signatures = match (log.every_signature, log.logs.len()) {
            (true, _) => "checked on every receipt and checkpoint",
            (false, 1) => "the checkpoints vouch for the receipts",
            (false, _) => "the checkpoints vouch for the receipts, and each later one for itself",
        };
        row("Signatures", signatures)?;
        if log.rotations > 0 {
            let count = log.rotations;
            row(
                "Rotations",
                &format!("{count}, each signed by the old key and the new"),
            )?;
        }
        if log.archived > 0 {
            row(
                "Archived",
                &format!("{} receipts, as a signed receipt says", log.archived),
            )?;
        }
        for Joined { file, report } in &self.archives {
            row(
                "Archive",
                &format!("{file} joins up: {}", decisions(report)),
            )?;
        }
        if let Some(size) = log.extends {
            row(
                "History",
                &format!("extends the given checkpoint of size {size}"),
            )?;
        }
        for call in disclosed {
            let shown = format!(
                "receipt {}: {} {}",
                call.seq, call.call, call.values.arguments
            );
            row("Disclosed", &shown)?;
            row("", &conclusion(call))?;
        }
        self.unchecked
            .iter()
            .try_for_each(|caveat| row("Not checked", caveat))
    }
}

/// What the export leaves open. `archived` counts the receipts whose archives were not given.
pub fn unchecked(Report { log, .. }: &Report, archived: u64) -> Vec<String> {
    let mut caveats = Vec::new();
    let unmarked = log.logs.iter().filter(|gate| gate.extends.is_none());
    if log.extends.is_none() {
        caveats.push("whether the log was rolled back or forked: that needs --checkpoint".into());
    } else if unmarked.clone().next().is_some() {
        let numbers: Vec<_> = unmarked.map(|gate| gate.log.to_string()).collect();
        caveats.push(format!(
            "whether log {} was rolled back or forked: the given checkpoint does not cover it",
            numbers.join(" or ")
        ));
    }
    if archived > 0 {
        caveats.push(format!(
            "what {archived} archived receipts say: that needs --archive"
        ));
    }
    if log.receipts + log.archived < log.size {
        caveats.push("what the receipts outside this export say".into());
    }
    caveats
}

fn row(label: &str, text: &str) -> Result<()> {
    output::line(format!("  {label:<12} {}", printable(text)))
}

fn describe(log: &LogSummary, sealed_by: u32) -> String {
    let name = log.name.as_deref().unwrap_or("the first gate");
    let seal = if log.log == sealed_by {
        "; it sealed the export"
    } else {
        ""
    };
    format!("{name}: {} of {} receipts{seal}", log.receipts, log.size)
}

fn decisions(
    Report {
        allowed,
        held,
        denied,
        ..
    }: &Report,
) -> String {
    format!("{allowed} allowed, {held} held, {denied} denied")
}

fn conclusion(call: &Examined) -> String {
    match call.replay {
        Some(Replay::Confirmed) => {
            format!("decided again, and confirmed: {}", call.decision.name())
        }
        Some(Replay::DeniedOutsidePolicy) => {
            "denied by an operator, an expiry or the gate itself, which no replay can confirm"
                .into()
        }
        None => "the rest stays hidden, so the call was not decided again".into(),
    }
}
