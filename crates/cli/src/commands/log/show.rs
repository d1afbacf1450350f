//! `log show`.

use std::ops::ControlFlow;

use miette::{IntoDiagnostic, Result};
use portcullis_gate::Timeline;
use portcullis_gate_core::Millis;
use portcullis_gate_core::text::printable;
use portcullis_judge::audit::MAX_SKEW;
use portcullis_receipt::event::Status;
use portcullis_receipt::{Event, place};
use portcullis_store::Store;
use serde_json::Value;

use super::row::Row;
use super::{body, find, print_signed};
use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// The receipt's number, or the start of its id
    receipt: String,
    /// Print the proof that it is in the log instead, in the C2SP tlog-proof format
    #[arg(long)]
    proof: bool,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let desk = global.desk()?;
        let (seq, receipt) = find(&desk, &self.receipt)?;
        if self.proof {
            return print_signed(
                "proof",
                &desk.inclusion_proof(seq).into_diagnostic()?,
                global,
            );
        }
        let body = body(&receipt)?;
        let gate = gate(desk.store(), seq)?;
        let mut fields = Row::new(seq, gate.as_deref(), &receipt, &body).fields()?;
        if let Event::Decision(decision) = &body.event {
            if decision.releases() {
                fields.push((
                    "outcome".into(),
                    outcome(desk.store(), seq, body.time)?.into(),
                ));
            }
            match desk.private(seq).into_diagnostic()? {
                Some(private) => {
                    fields.extend(
                        private
                            .detail
                            .map(|detail| ("detail".into(), detail.into())),
                    );
                    fields.push(("arguments".into(), private.arguments));
                }
                None => fields.push(("arguments_expired".into(), true.into())),
            }
        }
        fields.push(("prev".into(), body.prev.to_string().into()));
        fields.push(("signature".into(), receipt.signature.to_string().into()));

        if global.json {
            output::json(&Value::from_iter(fields))?;
        } else {
            for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
                let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
                output::line(format!("{name:<10}  {}", printable(&text)))?;
            }
        }
        Ok(Exit::Yes)
    }
}

/// The gate whose log a place is in, in a fleet.
fn gate(store: &Store, at: u64) -> Result<Option<String>> {
    let mut logs = store.logs().into_diagnostic()?.into_iter();
    let log = logs.find(|log| store.is_fleet() && log.number == place::log(at));
    Ok(log.map(|log| log.name))
}

/// Another gate, with another clock, may have recorded it.
fn outcome(store: &Store, released: u64, time: Millis) -> Result<&'static str> {
    let mut later = Timeline::new(Some(time.saturating_sub(MAX_SKEW)), None);
    let status = later.read(store, |_, stored| {
        match stored.receipt.body().map(|it| it.event) {
            Ok(Event::Outcome(outcome)) if outcome.of == released => {
                ControlFlow::Break(outcome.status)
            }
            Ok(_) | Err(_) => ControlFlow::Continue(()),
        }
    });
    Ok(status.into_diagnostic()?.unwrap_or(Status::Unknown).name())
}
