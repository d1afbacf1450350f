//! `log export`.

use std::io::{self, BufWriter};
use std::path::PathBuf;

use miette::{IntoDiagnostic, Result};
use portcullis_gate::{GateError, Selection};
use portcullis_receipt::{Reveal, place};

use super::{find, read_marks};
use crate::options::Global;
use crate::output::{Exit, Unwritten};

const WRITE_BUFFER: usize = 256 << 10;

#[derive(clap::Args)]
pub struct Args {
    /// The number of the first receipt [default: the start of the last one's log]
    #[arg(long, value_name = "SEQ")]
    from: Option<u64>,
    /// The number of the last receipt [default: the end of the first one's log]
    #[arg(long, value_name = "SEQ")]
    to: Option<u64>,
    /// One receipt, by its number or the start of its id
    #[arg(long, conflicts_with_all = ["from", "to"])]
    receipt: Option<String>,
    /// Reveal this argument of that receipt's call; may be repeated
    #[arg(long, value_name = "ARGUMENT", requires = "receipt", conflicts_with_all = ["from", "to"])]
    disclose: Vec<String>,
    /// Reveal all of that call's arguments and facts, so that `verify` decides it again
    #[arg(long, requires = "receipt", conflicts_with_all = ["from", "to", "disclose"])]
    disclose_all: bool,
    /// Make a partial export comparable with this checkpoint, which the verifier holds
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let kept = self.checkpoint.as_deref().map(read_marks).transpose()?;
        let desk = global.desk()?;
        let one = self
            .receipt
            .as_ref()
            .map(|name| find(&desk, name))
            .transpose()?
            .map(|(seq, _)| seq);
        let receipts = match (one.or(self.from), one.or(self.to)) {
            (None, None) => None,
            (Some(first), None) => Some(first..place::all(place::log(first)).end),
            (first, Some(last)) => {
                let start = place::of(place::log(last), 0);
                Some(first.unwrap_or(start)..last.saturating_add(1))
            }
        };
        let selection = Selection {
            receipts,
            disclose: one.zip(self.reveal()),
            marks: kept.unwrap_or_default(),
        };
        match desk.export(
            &selection,
            BufWriter::with_capacity(WRITE_BUFFER, io::stdout().lock()),
        ) {
            Err(GateError::Output(error)) => Err(Unwritten(error).into()),
            written => written.map(|()| Exit::Yes).into_diagnostic(),
        }
    }

    fn reveal(self) -> Option<Reveal> {
        if self.disclose_all {
            return Some(Reveal::Everything);
        }
        (!self.disclose.is_empty()).then(|| Reveal::Arguments(self.disclose.into_iter().collect()))
    }
}
