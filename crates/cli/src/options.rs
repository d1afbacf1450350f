//! Flags that several commands share.

use std::path::PathBuf;

use miette::{IntoDiagnostic, Result};
use portcullis_gate::{Desk, Home, Signer};

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The folder with the store and keys [default: $PORTCULLIS_HOME, or the platform's data folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub home: Option<PathBuf>,
    /// Print one JSON object a line
    #[arg(long, global = true)]
    pub json: bool,
}

impl Global {
    /// Names the home, and creates nothing.
    pub fn home(&self) -> Result<Home> {
        self.home
            .as_ref()
            .map_or_else(Home::from_environment, Home::at)
            .into_diagnostic()
    }

    pub fn desk(&self) -> Result<Desk> {
        Desk::open(self.home()?).into_diagnostic()
    }
}

/// Whose key an operator's command signs with.
#[derive(clap::Args)]
pub struct SignerArgs {
    /// Sign as this operator of the home [default: the one that the home started with]
    #[arg(long = "as", value_name = "NAME")]
    operator: Option<String>,
    /// Sign with the operator's key in this file
    #[arg(long, value_name = "FILE", conflicts_with = "operator")]
    key: Option<PathBuf>,
}

impl SignerArgs {
    pub fn signer(&self, desk: &Desk) -> Result<Signer> {
        self.key
            .as_deref()
            .map_or_else(|| desk.signer(self.operator.as_deref()), Signer::from_file)
            .into_diagnostic()
    }
}
