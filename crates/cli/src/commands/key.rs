//! `key show` and `key rotate`.

use miette::{IntoDiagnostic, Result};

use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the log's public key, which `verify --key` takes
    Show,
    /// Hand the log over to a new key, and print it. Keys published earlier stay good for `verify`
    Rotate,
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let desk = global.desk()?;
        let key = match self {
            Self::Show => desk.key(),
            Self::Rotate => desk.rotate(),
        };
        output::json(&key.into_diagnostic()?)?;
        Ok(Exit::Yes)
    }
}
