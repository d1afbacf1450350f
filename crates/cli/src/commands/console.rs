//! `console`.

use std::path::PathBuf;

use miette::{IntoDiagnostic, Result};
use portcullis_tui::Console;

use crate::options::{Global, SignerArgs};
use crate::output::Exit;

#[derive(clap::Args)]
pub struct Args {
    /// Also watch this policy, beside those that the home has seen in use
    #[arg(long = "policy", value_name = "FILE")]
    policies: Vec<PathBuf>,
    #[command(flatten)]
    signer: SignerArgs,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let desk = global.desk()?;
        let console = Console {
            signer: self.signer.signer(&desk)?,
            desk,
            policies: self.policies,
            prover: std::env::current_exe().ok(),
        };
        console.run().into_diagnostic()?;
        Ok(Exit::Yes)
    }
}
