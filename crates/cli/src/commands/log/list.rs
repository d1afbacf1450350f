//! `log list`.

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::thread::sleep;
use std::time::Duration;

use miette::{IntoDiagnostic, Result, bail};
use portcullis_gate::Timeline;
use portcullis_gate_core::{Effect, Millis};
use portcullis_receipt::{Body, Event};
use portcullis_store::Stored;

use super::row::{CSV_COLUMNS, Row, name};
use super::{body, moment};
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
            let gate = if store.is_fleet() { ",gate" } else { "" };
            writeln!(out, "{CSV_COLUMNS}{gate}").map_err(Unwritten)?;
        }
        let mut timeline = Timeline::new(self.since, self.until);
        loop {
            let seen = self
                .follow
                .then(|| store.generation())
                .transpose()
                .into_diagnostic()?;
            let failure = timeline.read(store, |gate, stored| {
                let gate = store.is_fleet().then_some(gate);
                let printed = self.print(gate, stored, global, &mut out);
                printed.map_or_else(ControlFlow::Break, ControlFlow::Continue)
            });
            failure.into_diagnostic()?.map_or(Ok(()), Err)?;
            out.flush().map_err(Unwritten)?;
            let Some(seen) = seen else {
                return Ok(Exit::Yes);
            };
            sleep(POLL);
            while store.generation().into_diagnostic()? == seen {
                sleep(POLL);
            }
        }
    }

    fn print(
        &self,
        gate: Option<&str>,
        stored: &Stored,
        global: &Global,
        out: &mut impl Write,
    ) -> Result<()> {
        let body = body(&stored.receipt)?;
        if self.selects(&body) {
            let line = self.format(&Row::new(stored.seq, gate, &stored.receipt, &body), global)?;
            writeln!(out, "{line}").map_err(Unwritten)?;
        }
        Ok(())
    }

    fn selects(&self, body: &Body) -> bool {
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

fn effect(text: &str) -> Result<Effect, &'static str> {
    let mut effects = [Effect::Allow, Effect::Hold, Effect::Deny].into_iter();
    effects
        .find(|effect| effect.name().eq_ignore_ascii_case(text.trim()))
        .ok_or("expected allow, hold or deny")
}
