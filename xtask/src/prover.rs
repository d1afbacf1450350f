//! Z3 for the prover.

use std::fs::File;
use std::time::SystemTime;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

/// The Z3 project's own build of its library.
const WHEEL: &str = "z3-solver==5.5.0.0";
const OLDEST_SUPPORTED: &str = "4.13.3";

/// Provides Z3, and builds `portcullis` and its prover.
pub fn run(sh: &Shell, release: bool) -> Result<()> {
    provide_z3(sh)?;
    let release = release.then_some("--release");
    cmd!(
        sh,
        "cargo build {release...} -p portcullis -p portcullis-prover"
    )
    .run()?;
    Ok(())
}

/// Unless the system has a supported Z3, puts one where the prover's build script looks.
pub fn provide_z3(sh: &Shell) -> Result<()> {
    let folder = sh.current_dir().join("target/tools/z3");
    let stamp = folder.join("installed");
    let system = cmd!(sh, "pkg-config --atleast-version {OLDEST_SUPPORTED} z3");
    if sh.read_file(&stamp).is_ok_and(|found| found == WHEEL) || system.quiet().run().is_ok() {
        return Ok(());
    }
    sh.remove_path(&folder)?;
    let flags = [
        "--quiet",
        "--no-compile",
        "--no-deps",
        "--only-binary=:all:",
    ];
    cmd!(
        sh,
        "python3 -m pip install {flags...} --target {folder} {WHEEL}"
    )
    .run()
    .context("fetching Z3 needs Python 3 with pip")?;
    // Cargo cannot watch for a folder that does not exist yet, so have it run the script again.
    let script = sh.current_dir().join("crates/prover/build.rs");
    File::open(script)?.set_modified(SystemTime::now())?;
    Ok(sh.write_file(stamp, WHEEL)?)
}
