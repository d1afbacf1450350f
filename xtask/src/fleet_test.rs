//! Runs the tests of everything that keeps state again, on a real PostgreSQL, with those that need one.

use anyhow::{Context, Result};
use serde_json::Value;
use test_store::{SERVER_VARIABLE, Server};
use xshell::{Shell, cmd};

/// The crates whose integration tests use a store.
const SUITES: &[&str] = &["gate", "tui", "cli"];

pub fn run(sh: &Shell, filters: &[String]) -> Result<()> {
    provide_postgres(sh)?;
    crate::prover::provide_z3(sh)?;
    // The same selection as every other step, so that nothing is built twice.
    let build =
        "test --workspace --locked --no-run --message-format=json-render-diagnostics".split(' ');
    let built = cmd!(sh, "cargo {build...}").read()?;
    let server = Server::start()?;
    for suite in SUITES {
        let tests = built
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .find_map(|message| executable(&message, suite))
            .with_context(|| format!("the tests of `{suite}` were not built"))?;
        let _inside = sh.push_dir(format!("crates/{suite}"));
        cmd!(sh, "{tests} --quiet --include-ignored {filters...}")
            .env(SERVER_VARIABLE, server.url())
            .run()?;
    }
    Ok(())
}

fn executable(message: &Value, suite: &str) -> Option<String> {
    let source = message.pointer("/target/src_path")?.as_str()?;
    let path = message.get("executable")?.as_str()?;
    source
        .ends_with(&format!("crates/{suite}/tests/it/main.rs"))
        .then(|| path.into())
}

/// Installs Debian's server if there is none.
pub fn provide_postgres(sh: &Shell) -> Result<()> {
    if Server::programs().is_some() {
        return Ok(());
    }
    let advice = "install PostgreSQL 12 or later, with `initdb` on the PATH: Debian's or conda-forge's `postgresql`";
    cmd!(sh, "apt-get update").run().context(advice)?;
    cmd!(
        sh,
        "apt-get install --yes --no-install-recommends postgresql"
    )
    .env("DEBIAN_FRONTEND", "noninteractive")
    .run()
    .context(advice)
}
