//! One module for each command.

mod access;
mod agents;
mod cap;
mod check;
mod console;
mod demo;
mod fleet;
mod generate;
mod holds;
mod key;
mod labels;
mod limits;
mod log;
mod merge;
mod operator;
mod pins;
mod policy;
mod prove;
mod proxy;
mod remote;
mod serve;
mod stop;
mod store;
mod tools;
mod verify;

use clap::Subcommand;
use miette::Result;

use crate::options::Global;
use crate::output::Exit;

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Agents(agents::Command),
    /// Admit a merge only on a clean, signed review of exactly its commits
    #[command(subcommand)]
    Merge(Box<merge::Command>),
    /// Watch the gate stop an agent that obeys an injected instruction
    Demo(demo::Args),
    /// Put an MCP server behind a policy, over standard input and output
    Proxy(proxy::Args),
    /// Run the gate as an HTTP service, for MCP clients, applications and operators
    Serve(serve::Args),
    /// Issue, list and revoke the service's API keys
    #[command(subcommand)]
    Access(access::Command),
    /// Print an MCP server's tool definitions, for --tools
    Tools(tools::Args),
    /// Watch decisions as they happen, answer holds and edit policies
    Console(console::Args),
    /// List, show, approve and deny held calls
    #[command(subcommand)]
    Holds(holds::Command),
    /// Review and accept changed tool definitions
    #[command(subcommand)]
    Pins(pins::Command),
    /// List and clear the labels that rules have given sessions
    #[command(subcommand)]
    Labels(labels::Command),
    /// Show how much of each limit is used
    Limits(limits::Args),
    /// Make and list the keys of those who answer holds
    #[command(subcommand)]
    Operator(operator::Command),
    /// Judge calls without running or recording them
    Check(check::Args),
    /// Test a policy before it is enforced
    #[command(subcommand)]
    Policy(policy::Command),
    /// Mint, attenuate, inspect and revoke capabilities
    #[command(subcommand)]
    Cap(cap::Command),
    /// Prove a policy's claims, or find a call that breaks one
    Prove(prove::Args),
    /// Show what one policy or capability lets through that another does not
    Diff(prove::diff::Args),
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
    /// Back up and restore the store, or move it to PostgreSQL
    #[command(subcommand)]
    Store(store::Command),
    /// Add and list the gates that share a PostgreSQL store
    #[command(subcommand)]
    Fleet(fleet::Command),
    /// Make shell completions and man pages
    #[command(subcommand)]
    Generate(generate::Command),
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        match self {
            Self::Agents(command) => command.run(global),
            Self::Merge(command) => command.run(global),
            Self::Demo(args) => args.run(global),
            Self::Proxy(args) => args.run(global),
            Self::Serve(args) => args.run(global),
            Self::Access(command) => command.run(global),
            Self::Tools(args) => args.run(),
            Self::Console(args) => args.run(global),
            Self::Holds(command) => command.run(global),
            Self::Pins(command) => command.run(global),
            Self::Labels(command) => command.run(global),
            Self::Limits(args) => args.run(global),
            Self::Operator(command) => command.run(global),
            Self::Check(args) => args.run(global),
            Self::Policy(command) => command.run(global),
            Self::Cap(command) => command.run(global),
            Self::Prove(args) => args.run(global),
            Self::Diff(args) => args.run(global),
            Self::Stop(args) => args.run(global, true),
            Self::Resume(args) => args.run(global, false),
            Self::Log(command) => command.run(global),
            Self::Key(command) => command.run(global),
            Self::Verify(args) => args.run(global),
            Self::Store(command) => command.run(global),
            Self::Fleet(command) => command.run(global),
            Self::Generate(command) => command.run(),
        }
    }
}
