//! `log list`, `log show`, `log export` and `log checkpoint`.

mod export;
mod list;
mod row;
mod show;

use std::path::PathBuf;

use miette::{IntoDiagnostic, Result, miette};
use portcullis_gate_core::text::printable;
use portcullis_receipt::{Body, Checkpoint, Receipt};
use portcullis_store::Store;
use serde_json::json;

use super::verify::read_checkpoint;
use crate::options::Global;
use crate::output::{self, Exit};

/// How many receipts are read at a time.
const PAGE: u64 = 1024;
/// So many digits are the start of an id, although they may all be decimal.
const SHORT_ID: usize = 12;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List receipts, oldest first
    List(list::Args),
    /// Show one receipt, with its call's arguments if they are still kept
    Show(show::Args),
    /// Write all or part of the log to stdout, for `verify`
    Export(export::Args),
    /// Write a signed checkpoint of the log to stdout. Keep it out of the gate's reach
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
            Self::Checkpoint { since: None } => checkpoint(global),
            Self::Checkpoint { since: Some(path) } => {
                consistency(global, &read_checkpoint(&path)?.1)
            }
        }
    }
}

fn checkpoint(global: &Global) -> Result<Exit> {
    let stored = global.desk()?.checkpoint().into_diagnostic()?;
    print_signed("checkpoint", &stored.note, global)
}

fn consistency(global: &Global, old: &Checkpoint) -> Result<Exit> {
    match global.desk()?.consistency_proof(old).into_diagnostic()? {
        Some(proof) => print_signed("proof", &proof, global),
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

/// The receipt that a person means by a number, or by the start of an id.
fn find(store: &Store, name: &str) -> Result<(u64, Receipt)> {
    let name = name.trim();
    let seq = match name.parse() {
        Ok(seq) if name.len() < SHORT_ID => Some(seq),
        _ if name.is_empty() => None,
        _ => store.find_receipt(name).into_diagnostic()?,
    };
    let seq = seq.ok_or_else(|| {
        miette!(
            "no receipt has an id that starts with `{}`",
            printable(name)
        )
    })?;
    Ok((seq, numbered(store, seq)?))
}

fn numbered(store: &Store, seq: u64) -> Result<Receipt> {
    store
        .receipt(seq)
        .into_diagnostic()?
        .ok_or_else(|| miette!("there is no receipt {seq}"))
}

fn size(store: &Store) -> Result<u64> {
    Ok(store
        .head(0)
        .into_diagnostic()?
        .map_or(0, |head| head.seq + 1))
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
