//! `key show` and `key rotate`.

use miette::{IntoDiagnostic, Result};

use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the public key that `verify --key` takes. In a fleet it is the first gate's
    Show {
        /// Print the key of this gate's own log instead, for its proofs and its witnesses
        #[arg(long)]
        own: bool,
    },
    /// Hand this gate's log over to a new key, and print what `key show` does. Keys published earlier stay good for `verify`
    Rotate,
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let desk = global.desk()?;
        let key = match self {
            Self::Show { own: false } => desk.key(),
            Self::Show { own: true } => desk.own_key(),
            Self::Rotate => desk.rotate().and_then(|_| desk.key()),
        };
        output::json(&key.into_diagnostic()?)?;
        Ok(Exit::Yes)
    }
}
