//! `log show`.

use miette::{IntoDiagnostic, Result};
use portcullis_gate_core::text::printable;
use portcullis_receipt::Event;
use portcullis_receipt::event::Status;
use portcullis_store::Store;
use serde_json::Value;

use super::row::Row;
use super::{PAGE, body, find, print_signed, size};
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
        let (seq, receipt) = find(desk.store(), &self.receipt)?;
        if self.proof {
            return print_signed(
                "proof",
                &desk.inclusion_proof(seq).into_diagnostic()?,
                global,
            );
        }
        let body = body(&receipt)?;
        let mut fields = Row::new(&receipt, &body).fields()?;
        if let Event::Decision(decision) = &body.event {
            if decision.releases() {
                fields.push(("outcome".into(), outcome(desk.store(), seq)?.name().into()));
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

fn outcome(store: &Store, released: u64) -> Result<Status> {
    for start in (released..size(store)?).step_by(PAGE as usize) {
        for receipt in store.receipts(start..start + PAGE).into_diagnostic()? {
            if let Event::Outcome(outcome) = body(&receipt)?.event
                && outcome.of == released
            {
                return Ok(outcome.status);
            }
        }
    }
    Ok(Status::Unknown)
}
