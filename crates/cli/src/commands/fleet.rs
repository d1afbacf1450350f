//! `fleet`.

use std::path::PathBuf;

use jiff::Timestamp;
use miette::{IntoDiagnostic, Result};
use portcullis_gate::GateStatus;
use portcullis_gate_core::text::printable;

use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a gate to this home's fleet, and make its home
    Add {
        /// What the gate is called
        name: String,
        /// The folder to make. Move it to the gate's machine; it holds private keys
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// List the gates, and the policies that each enforces
    List,
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let desk = global.desk()?;
        match self {
            Self::Add { name, out } => {
                let member = desk.add_gate(&name, &out).into_diagnostic()?;
                if global.json {
                    output::json(&member)?;
                } else {
                    output::line(format_args!(
                        "Added {name} as log {}. Start it with `--home {}`, here or on its own machine.",
                        member.log,
                        out.display()
                    ))?;
                }
            }
            Self::List => {
                let show = |gate: &GateStatus| {
                    if global.json {
                        output::json(gate)
                    } else {
                        describe(gate)
                    }
                };
                desk.gates().into_diagnostic()?.iter().try_for_each(show)?;
            }
        }
        Ok(Exit::Yes)
    }
}

fn describe(gate: &GateStatus) -> Result<()> {
    let last = gate
        .last_seen
        .and_then(|time| Timestamp::from_millisecond(time).ok());
    let activity = last.map_or("its log is missing".into(), |last| {
        let ending = if gate.receipts == 1 { "" } else { "s" };
        format!("{} receipt{ending}, the last at {last:.0}", gate.receipts)
    });
    output::line(format_args!(
        "{} (log {}): {activity}",
        printable(&gate.name),
        gate.log
    ))?;
    gate.policies.iter().try_for_each(|record| {
        let state = record
            .load
            .policy
            .map_or("does not load".into(), |digest| digest.short());
        output::line(format_args!("  {state}  {}", printable(&record.load.path)))
    })
}
