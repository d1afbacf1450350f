//! One module for each command.

mod key;
mod log;
mod merge;
mod stop;
mod verify;

use clap::Subcommand;
use miette::Result;

use crate::options::Global;
use crate::output::Exit;

#[derive(Subcommand)]
pub enum Command {
    /// Admit a merge only on a clean, signed review of exactly its commits
    #[command(subcommand)]
    Merge(Box<merge::Command>),
    /// Pull the emergency stop: deny every call of one agent, or of all
    Stop(stop::Args),
    /// Lift an emergency stop
    Resume(stop::Args),
    /// Read, export and checkpoint the log of receipts
    #[command(subcommand)]
    Log(log::Command),
    /// Show or rotate the key that signs the log
    #[command(subcommand)]
    Key(key::Command),
    /// Check an export against the log's published key. Needs no home, store or network
    Verify(verify::Args),
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        match self {
            Self::Merge(command) => command.run(global),
            Self::Stop(args) => args.run(global, true),
            Self::Resume(args) => args.run(global, false),
            Self::Log(command) => command.run(global),
            Self::Key(command) => command.run(global),
            Self::Verify(args) => args.run(global),
        }
    }
}
