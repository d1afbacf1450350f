//! `pins`.

use miette::{IntoDiagnostic, Result};
use portcullis_gate::GateError;
use portcullis_gate_core::text::printable;
use portcullis_tui::model::Change;
use portcullis_tui::{sheet, source};
use serde_json::json;

use super::holds::refusal;
use crate::options::{Global, SignerArgs};
use crate::output::{self, Exit};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the tools whose definitions have changed since they were pinned
    List,
    /// Show changed definitions as diffs
    Show {
        /// The change [default: every one]
        id: Option<String>,
    },
    /// Pin a changed definition, so that its tool's calls are no longer held for it
    Accept {
        /// The change. Its id covers the new definition, so a later change is not accepted with it
        id: String,
        #[command(flatten)]
        signer: SignerArgs,
    },
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let desk = global.desk()?;
        let mut changes = source::changes(&desk).into_diagnostic()?;
        if let Self::Show { id: Some(id) } | Self::Accept { id, .. } = &self {
            changes.retain(|change| change.id().eq_ignore_ascii_case(id.trim()));
            if changes.is_empty() {
                return refusal(GateError::Invalid(format!("no change `{id}` is waiting")));
            }
        }
        if changes.is_empty() && !global.json {
            output::line("Every tool has the definition that was pinned.")?;
        }
        for change in &changes {
            let Change { pin, .. } = change;
            let text = match &self {
                Self::List => printable(&format!("{}  {}  {}", change.id(), pin.server, pin.tool))
                    .into_owned(),
                Self::Show { .. } => format!(
                    "Change {}\n{}\n",
                    change.id(),
                    sheet::change(change).for_stdout()
                ),
                Self::Accept { signer, .. } => {
                    let signer = signer.signer(&desk)?;
                    if let Err(error) = desk.accept(&pin.server, &pin.tool, pin.offered, &signer) {
                        return refusal(error);
                    }
                    format!("Pinned the new definition of {}.", printable(&pin.tool))
                }
            };
            if global.json {
                output::json(&json!({
                    "id": change.id(),
                    "server": pin.server,
                    "tool": pin.tool,
                    "pinned": { "digest": pin.pinned, "definition": change.pinned },
                    "offered": { "digest": pin.offered, "definition": change.offered },
                }))?;
            } else {
                output::line(text)?;
            }
        }
        Ok(Exit::Yes)
    }
}
