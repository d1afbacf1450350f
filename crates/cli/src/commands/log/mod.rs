//! `log list`, `log show`, `log export`, `log archive` and `log checkpoint`.

mod archive;
mod export;
mod list;
mod row;
mod show;

use std::path::PathBuf;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use miette::{IntoDiagnostic, Result, miette};
use portcullis_gate::Desk;
use portcullis_gate_core::Millis;
use portcullis_gate_core::text::printable;
use portcullis_receipt::{Body, Mark, Receipt};
use serde_json::json;

use super::verify::read_marks;
use crate::options::Global;
use crate::output::{self, Exit};

/// So many digits are the start of an id, although they may all be decimal.
const SHORT_ID: usize = 12;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List receipts, oldest first
    List(list::Args),
    /// Show one receipt, with its call's arguments if they are still kept
    Show(show::Args),
    /// Write all or part of the logs to stdout, for `verify`
    Export(export::Args),
    /// Move old receipts to a file that `verify` takes, and prune them from the store
    Archive(archive::Args),
    /// Write a signed checkpoint of each log to stdout. Keep it out of the gate's reach
    Checkpoint {
        /// Prove that the log extends this earlier checkpoint, in the form that a witness takes
        #[arg(long, value_name = "FILE")]
        since: Option<PathBuf>,
    },
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        match self {
            Self::List(args) => args.run(global),
            Self::Show(args) => args.run(global),
            Self::Export(args) => args.run(global),
            Self::Archive(args) => args.run(global),
            Self::Checkpoint { since: None } => checkpoint(global),
            Self::Checkpoint { since: Some(path) } => consistency(global, &read_marks(&path)?),
        }
    }
}

fn checkpoint(global: &Global) -> Result<Exit> {
    let marks = global.desk()?.marks().into_diagnostic()?;
    let texts: Vec<_> = marks.iter().map(Mark::to_string).collect();
    print_signed("checkpoint", &texts.join("\n"), global)
}

fn consistency(global: &Global, old: &[Mark]) -> Result<Exit> {
    match global.desk()?.consistency_proofs(old).into_diagnostic()? {
        Some(proofs) => print_signed("proof", &proofs.join("\n"), global),
        None => {
            output::remark(
                "The log does not extend that checkpoint: it is another log, or was rolled back or forked.",
            );
            Ok(Exit::No)
        }
    }
}

/// Prints a text that ends in a signed note.
fn print_signed(name: &str, text: &str, global: &Global) -> Result<Exit> {
    if global.json {
        output::json(&json!({ name: text }))?;
    } else {
        output::line(text.trim_end())?;
    }
    Ok(Exit::Yes)
}

/// The receipt that a person means by a place, or by the start of an id.
fn find(desk: &Desk, name: &str) -> Result<(u64, Receipt)> {
    let name = name.trim();
    let mut place = name.parse().ok().filter(|_| name.len() != SHORT_ID);
    let is_there = |place| desk.store().receipt(place).is_ok_and(|it| it.is_some());
    if !name.is_empty() && place.is_none_or(|place| name.len() > SHORT_ID && !is_there(place)) {
        place = desk.store().find_receipt(name).into_diagnostic()?.or(place);
    }
    let place = place.ok_or_else(|| {
        miette!(
            "no receipt has an id that starts with `{}`",
            printable(name)
        )
    })?;
    Ok((place, desk.receipt(place).into_diagnostic()?))
}

fn moment(text: &str) -> Result<Millis, &'static str> {
    let text = text.trim();
    let in_utc = || {
        TimeZone::UTC
            .to_timestamp(text.parse::<DateTime>().ok()?)
            .ok()
    };
    let ago = || {
        Timestamp::now()
            .checked_sub(humantime::parse_duration(text).ok()?)
            .ok()
    };
    let moment = text.parse().ok().or_else(in_utc).or_else(ago);
    moment
        .map(|moment| moment.as_millisecond())
        .ok_or("expected a span such as `2h`, a date such as `2030-01-31`, or a date and time")
}

fn body(receipt: &Receipt) -> Result<Body> {
    receipt.body().map_err(|error| {
        let cause = error.to_string();
        miette!(
            "the store is damaged, at the receipt with id {}: {}",
            receipt.id().short(),
            printable(&cause)
        )
    })
}
