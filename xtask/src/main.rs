//! Builds, checks and measures the workspace: `cargo xtask --help`.

mod ci;
mod layers;
mod scripts;
mod system_test;
mod tools;
mod workspace;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Set up what is needed, then run every check and test
    Ci,
    /// Drive the built gate with real clients and servers
    SystemTest {
        /// Passed on to pytest
        #[arg(allow_hyphen_values = true)]
        pytest_args: Vec<String>,
    },
}

fn main() -> anyhow::Result<()> {
    let sh = workspace::shell()?;
    match Task::parse() {
        Task::Ci => ci::run(&sh),
        Task::SystemTest { pytest_args } => system_test::run(&sh, &pytest_args),
    }
}
