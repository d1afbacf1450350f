//! `log list`.

use std::io::{self, BufWriter, Write};
use std::thread::sleep;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use miette::{IntoDiagnostic, Result, bail};
use portcullis_gate_core::{Effect, Millis};
use portcullis_receipt::{Body, Event};
use portcullis_store::Store;

use super::row::{CSV_COLUMNS, Row, name};
use super::{PAGE, body, numbered, size};
use crate::options::Global;
use crate::output::{Exit, Unwritten};

const POLL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// From this time on: `2h` ago, `2030-01-31` or `2030-01-31T09:00`, in UTC unless it has an offset
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Millis>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<Millis>,
    /// Only decisions on this agent's calls
    #[arg(long)]
    agent: Option<String>,
    /// Only decisions on this tool, or this method
    #[arg(long)]
    tool: Option<String>,
    /// Only these decisions: allow, hold or deny, separated by commas
    #[arg(long, value_delimiter = ',', value_parser = effect)]
    decision: Vec<Effect>,
    /// Go on printing receipts as they are written
    #[arg(long, short, conflicts_with = "until")]
    follow: bool,
    /// Print CSV, in which no cell can be taken for a formula
    #[arg(long)]
    csv: bool,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        if self.csv && global.json {
            bail!("give --csv or --json, not both");
        }
        let desk = global.desk()?;
        let store = desk.store();
        let mut out = BufWriter::new(io::stdout().lock());
        if self.csv {
            writeln!(out, "{CSV_COLUMNS}").map_err(Unwritten)?;
        }
        let mut next = self.since.map_or(Ok(0), |time| first_from(store, time))?;
        loop {
            let end = self
                .until
                .map_or_else(|| size(store), |time| first_from(store, time))?;
            for start in (next..end).step_by(PAGE as usize) {
                for receipt in store
                    .receipts(start..end.min(start + PAGE))
                    .into_diagnostic()?
                {
                    let body = body(&receipt)?;
                    if self.selects(&body) {
                        let line = self.format(&Row::new(&receipt, &body), global)?;
                        writeln!(out, "{line}").map_err(Unwritten)?;
                    }
                }
            }
            out.flush().map_err(Unwritten)?;
            if !self.follow {
                return Ok(Exit::Yes);
            }
            next = end;
            sleep(POLL);
        }
    }

    fn selects(&self, body: &Body) -> bool {
        if self.since.is_some_and(|since| body.time < since) {
            return false;
        }
        let Event::Decision(call) = &body.event else {
            return self.agent.is_none() && self.tool.is_none() && self.decision.is_empty();
        };
        self.agent.as_ref().is_none_or(|agent| *agent == call.agent)
            && self.tool.as_ref().is_none_or(|tool| tool == name(call))
            && (self.decision.is_empty() || self.decision.contains(&call.decision))
    }

    fn format(&self, row: &Row<'_>, global: &Global) -> Result<String> {
        if global.json {
            Ok(serde_json::Value::from_iter(row.fields()?).to_string())
        } else if self.csv {
            Ok(row.csv())
        } else {
            Ok(row.line())
        }
    }
}

/// The first receipt at or after a time. No receipt is dated before an earlier one.
fn first_from(store: &Store, time: Millis) -> Result<u64> {
    let (mut low, mut high) = (0, size(store)?);
    while low < high {
        let middle = low.midpoint(high);
        if body(&numbered(store, middle)?)?.time < time {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    Ok(low)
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

fn effect(text: &str) -> Result<Effect, &'static str> {
    let mut effects = [Effect::Allow, Effect::Hold, Effect::Deny].into_iter();
    effects
        .find(|effect| effect.name().eq_ignore_ascii_case(text.trim()))
        .ok_or("expected allow, hold or deny")
}
