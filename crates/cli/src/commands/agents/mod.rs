//! The commands for coding agents.

mod doctor;
mod hook;
mod init;
mod install;

use clap::Subcommand;
use miette::Result;

use crate::options::Global;
use crate::output::Exit;

#[derive(Subcommand)]
pub enum Command {
    /// Find your coding agents and their MCP servers, and put the gate in front of them
    Init(init::Args),
    /// Try the installed hooks, and list what is left ungated
    Doctor,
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
            Self::Init(args) => args.run(global),
            Self::Doctor => doctor::run(global),
            Self::Install(args) => args.run(global),
            Self::Uninstall(args) => args.run(global),
            Self::Hook(args) => Ok(args.run(global)),
        }
    }
}
