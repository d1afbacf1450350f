//! Everything that must pass before a change lands.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{
    adapters, agentdojo, dist, fleet_test, fuzz, layers, lean, prover, scripts, system_test,
};

pub fn run(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo fmt --all --check").run()?;
    layers::check(sh)?;
    scripts::check(sh)?;
    prover::provide_z3(sh)?;
    cmd!(
        sh,
        "cargo clippy --workspace --all-targets --locked -- -D warnings"
    )
    .run()?;
    fuzz::lint(sh)?;
    dist::crates::check(sh)?;
    cmd!(sh, "cargo test --workspace --locked").run()?;
    fleet_test::run(sh, &[])?;
    lean::run(sh, &lean::Options::default())?;
    agentdojo::run(sh)?;
    adapters::run(sh)?;
    dist::run(sh, &dist::Options::QUICK)?;
    system_test::run(sh, &[])
}
