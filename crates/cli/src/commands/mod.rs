//! One module for each command.

mod stop;

use clap::Subcommand;
use miette::Result;

use crate::options::Global;
use crate::output::Exit;

#[derive(Subcommand)]
pub enum Command {
    /// Pull the emergency stop: deny every call of one agent, or of all
    Stop(stop::Args),
    /// Lift an emergency stop
    Resume(stop::Args),
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        match self {
            Self::Stop(args) => args.run(global, true),
            Self::Resume(args) => args.run(global, false),
        }
    }
}
