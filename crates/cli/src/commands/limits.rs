//! `limits`.

use std::path::PathBuf;

use miette::{IntoDiagnostic, Result};
use portcullis_gate::PolicyFile;
use portcullis_gate_core::text::printable;
use portcullis_tui::model::Meter;
use portcullis_tui::{sheet, source};
use serde_json::{Number, Value, json};

use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// Only the limits of this policy [default: every policy that the home has seen in use]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let desk = global.desk()?;
        let files = match &self.policy {
            Some(path) => vec![PolicyFile::open(path)],
            None => source::policies_in_use(&desk).into_diagnostic()?,
        };
        let (mut meters, mut exit) = (Vec::new(), Exit::Yes);
        for snapshot in files.iter().map(PolicyFile::current) {
            match &snapshot.policy {
                Ok(policy) => {
                    meters.extend(source::meters(&desk, &snapshot.name, policy).into_diagnostic()?)
                }
                Err(error) => {
                    output::remark(printable(&format!("{}: {error}", snapshot.name)));
                    if self.policy.is_some() || snapshot.files().all(|file| file.exists()) {
                        exit = Exit::Undetermined;
                    }
                }
            }
        }
        if self.policy.is_none() {
            meters = source::meters_elsewhere(&desk, meters).into_diagnostic()?;
        }
        if meters.is_empty() && exit == Exit::Yes && !global.json {
            output::line("No limit is in force.")?;
        }
        for meter in &meters {
            if global.json {
                output::json(&object(meter))?;
            } else {
                output::line(format_args!("{}\n", sheet::meter(meter).for_stdout()))?;
            }
        }
        Ok(exit)
    }
}

fn object(meter: &Meter) -> Value {
    let exact = |decimal: &dyn ToString| decimal.to_string().parse::<Number>().ok();
    let totals = meter
        .gauges
        .iter()
        .map(|it| json!({ "for": it.part, "used": exact(&it.used) }));
    json!({
        "policy": meter.policy,
        "id": meter.id,
        "sum": meter.sum,
        "max": exact(&meter.max),
        "per_ms": meter.per,
        "over": meter.over,
        "totals": totals.collect::<Vec<_>>(),
    })
}
