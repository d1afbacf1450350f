//! Builds and runs the benchmark in `xtask/bench`.

use anyhow::Result;
use xshell::{Shell, cmd};

pub fn run(sh: &Shell, sections: &[String]) -> Result<()> {
    crate::prover::provide_z3(sh)?;
    crate::fleet_test::provide_postgres(sh)?;
    // One build, so that the benchmark and the executables share their dependencies.
    cmd!(sh, "cargo build --release --workspace --exclude xtask").run()?;
    let target = sh
        .var_os("CARGO_TARGET_DIR")
        .unwrap_or_else(|| "target".into());
    let built = sh.current_dir().join(target).join("release");
    crate::adapters::assemble(sh, &built)?;
    let bench = built.join("bench");
    Ok(cmd!(sh, "{bench} {sections...}").run()?)
}
