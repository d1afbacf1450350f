//! Builds, checks and measures the workspace: `cargo xtask --help`.

mod ci;
mod layers;
mod workspace;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Set up what is needed, then run every check and test
    Ci,
}

fn main() -> anyhow::Result<()> {
    let sh = workspace::shell()?;
    match Task::parse() {
        Task::Ci => ci::run(&sh),
    }
}
