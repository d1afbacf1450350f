//! `console`.

use std::path::PathBuf;

use miette::{IntoDiagnostic, Result};
use portcullis_tui::Console;
use portcullis_tui::source::Remote;

use super::remote::{RemoteArgs, local_only};
use crate::options::{Global, SignerArgs};
use crate::output::Exit;

#[derive(clap::Args)]
#[command(group(local_only(["policies", "operator", "key"])))]
pub struct Args {
    /// Also watch this policy, beside those that the home has seen in use
    #[arg(long = "policy", value_name = "FILE")]
    policies: Vec<PathBuf>,
    #[command(flatten)]
    signer: SignerArgs,
    #[command(flatten)]
    remote: RemoteArgs,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        if let Some(client) = self.remote.client()? {
            Remote(client).run().into_diagnostic()?;
            return Ok(Exit::Yes);
        }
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
