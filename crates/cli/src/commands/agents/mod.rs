//! The commands for coding agents.

mod hook;
mod install;

use clap::Subcommand;
use miette::Result;

use crate::options::Global;
use crate::output::Exit;

#[derive(Subcommand)]
pub enum Command {
    /// Add the gate's hooks to a coding agent's settings
    Install(install::Args),
    /// Take the gate's hooks and proxies out of a coding agent's settings
    Uninstall(install::Removal),
    /// Answer a coding agent's hook. The agent runs this before each tool call
    Hook(hook::Args),
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        match self {
            Self::Install(args) => args.run(global),
            Self::Uninstall(args) => args.run(global),
            Self::Hook(args) => Ok(args.run(global)),
        }
    }
}
