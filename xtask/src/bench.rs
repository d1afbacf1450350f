//! Builds and runs the benchmark in `xtask/bench`.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

pub fn run(sh: &Shell, sections: &[String]) -> Result<()> {
    crate::fleet_test::provide_postgres(sh)?;
    let built = build(sh)?;
    crate::adapters::assemble(sh, &built)?;
    let bench = built.join("bench");
    Ok(cmd!(sh, "{bench} {sections...}").run()?)
}

/// Makes the release build, and gives its folder.
pub fn build(sh: &Shell) -> Result<PathBuf> {
    crate::prover::provide_z3(sh)?;
    // One build, so that the benchmark and the executables share their dependencies.
    cmd!(sh, "cargo build --release --workspace --exclude xtask").run()?;
    let target = sh
        .var_os("CARGO_TARGET_DIR")
        .unwrap_or_else(|| "target".into());
    Ok(sh.current_dir().join(target).join("release"))
}
