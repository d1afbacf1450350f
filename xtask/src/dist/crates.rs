//! The crates as cargo hands them to others: packaged, documented and installed from git.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

/// Every package but those with `publish = false`.
const PUBLISHED: [&str; 7] = [
    "--workspace",
    "--exclude",
    "bench",
    "--exclude",
    "portcullis-python",
    "--exclude",
    "xtask",
];

/// The quick checks: each crate's API docs build without a warning, and it can be packaged.
pub fn check(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo doc --locked --no-deps --lib {PUBLISHED...}")
        .env("RUSTDOCFLAGS", "-D warnings")
        .run()?;
    let flags = ["--quiet", "--allow-dirty", "--no-verify"];
    Ok(cmd!(sh, "cargo package {flags...} {PUBLISHED...}").run()?)
}

/// Builds each crate from its package alone, which fails if it needs a file from outside.
pub fn verify(sh: &Shell) -> Result<()> {
    // In a folder that it has used before, cargo takes the packages of that run for these.
    let fresh = sh.create_temp_dir()?;
    cmd!(sh, "cargo package --allow-dirty {PUBLISHED...}")
        .args([Path::new("--target-dir"), fresh.path()])
        .run()?;
    Ok(())
}

/// Installs the last commit as `docs/install.md` says to, and gives the installation's root.
pub fn install(sh: &Shell, target: &Path) -> Result<PathBuf> {
    let root = target.join("from-git");
    let url = format!("file://{}", sh.current_dir().display());
    let fetched_z3 = sh.current_dir().join("target/tools/z3/z3/lib");
    let z3 = Some(("Z3_LIBRARY_PATH_OVERRIDE", fetched_z3)).filter(|(_, it)| it.exists());
    let commit = cmd!(sh, "git rev-parse HEAD").read()?;
    cmd!(sh, "cargo install --locked --git {url} --rev {commit}")
        .args(["--debug", "--force", "portcullis", "portcullis-prover"])
        .args([Path::new("--root"), &root])
        .args([Path::new("--target-dir"), &root.join("build")])
        .envs(z3)
        .run()?;
    Ok(root)
}
