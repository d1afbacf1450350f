//! The `portcullis` command: arguments and output only.

mod commands;
mod options;
mod output;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;
use crate::options::Global;
use crate::output::Exit;

/// A fail-closed gate for AI agents. Each action is allowed, held for a human or denied, and leaves
/// a signed receipt before it runs.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 means yes, 1 means no, 2 means that it could not be determined."
)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    let Cli { global, command } = Cli::parse();
    // The panic's message is already on stderr, but its usual status would not read as "undetermined".
    let exit = match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| command.run(&global)))
    {
        Ok(Ok(exit)) => exit,
        Ok(Err(report)) => output::failure(&report),
        Err(_) => Exit::Undetermined,
    };
    ExitCode::from(exit as u8)
}
