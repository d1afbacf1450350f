//! Builds, checks and measures the workspace: `cargo xtask --help`.

mod adapters;
mod agentdojo;
mod bench;
mod ci;
mod dist;
mod fleet_test;
mod fuzz;
mod hot_code;
mod layers;
mod lean;
mod prover;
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
    /// Check the Python and TypeScript adapters, and test them in their frameworks
    Adapters,
    /// Replay the AgentDojo benchmark through the gate, and exit 1 if a target is missed
    Agentdojo,
    /// Time Portcullis beside its peers, and exit 1 if a target is missed
    Bench {
        /// Which sections [default: all]
        sections: Vec<String>,
    },
    /// Run the tests again on a real PostgreSQL, and kill a fleet's gates and database under load
    FleetTest {
        /// Only the tests with one of these in their names
        filters: Vec<String>,
    },
    /// Build the archive, the wheel and the npm package, and try each outside the checkout
    Dist(dist::Options),
    /// Fuzz the parsers, and exit 1 on a finding
    Fuzz(fuzz::Options),
    /// Trace a hook and a proxy, and write the linker script that gathers the code they run
    HotCode,
    /// Check the proofs, and test their model against the Rust
    Lean(lean::Options),
    /// Fetch Z3 if the system has none that will do, and build the gate and its prover
    Prover {
        /// Build with optimisations
        #[arg(long)]
        release: bool,
    },
    /// Draw docs/console.svg from the real console
    Picture,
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
        Task::Adapters => adapters::run(&sh),
        Task::Agentdojo => agentdojo::run(&sh),
        Task::Bench { sections } => bench::run(&sh, &sections),
        Task::FleetTest { filters } => fleet_test::run(&sh, &filters),
        Task::Dist(options) => dist::run(&sh, &options),
        Task::Fuzz(options) => fuzz::run(&sh, &options),
        Task::HotCode => hot_code::run(&sh),
        Task::Lean(options) => lean::run(&sh, &options),
        Task::Prover { release } => prover::run(&sh, release),
        Task::Picture => system_test::run(&sh, &["picture.py".into()]),
        Task::SystemTest { pytest_args } => system_test::run(&sh, &pytest_args),
    }
}
