//! Everything that must pass before a change lands.

use std::thread;

use anyhow::{Result, anyhow};
use xshell::{Shell, cmd};

use crate::{
    adapters, agentdojo, dist, fleet_test, fuzz, layers, lean, prover, scripts, system_test,
    workspace,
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
    // Each of these keeps one core busy.
    thread::scope(|scope| {
        let proofs = scope.spawn(|| lean::run(&workspace::shell()?, &lean::Options::default()));
        agentdojo::run(sh)?;
        adapters::run(sh)?;
        proofs
            .join()
            .map_err(|_| anyhow!("the check of the proofs panicked"))?
    })?;
    dist::run(sh, &dist::Options::QUICK)?;
    system_test::run(sh, &[])
}
