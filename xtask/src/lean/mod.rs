//! Checks the proofs in `lean/`, and tests the model that they are about against the Rust.

mod faults;
mod sources;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

/// Cargo's arguments for the Rust side of the differential test.
const DIFFERENTIAL: [&str; 5] = [
    "--locked",
    "--package",
    "portcullis-gate",
    "--example",
    "differential",
];

const NOT_CHECKED: &str = "The proofs were NOT checked, because Lean was not found. \
    Install elan (https://lean-lang.org/install), or put micromamba on the PATH \
    and this step will install Lean.";

#[derive(clap::Args, Default)]
pub struct Options {
    /// Seed of the generated cases
    #[arg(long, default_value_t)]
    seed: u64,
    /// Also plant faults in a copy of the Rust, and check that each is caught [default: all]
    #[arg(long, value_name = "PART_OF_NAME", num_args = 0..=1, default_missing_value = "")]
    faults: Option<String>,
}

pub fn run(sh: &Shell, options: &Options) -> Result<()> {
    sources::check(sh)?;
    let Some(path) = path_with_lake(sh)? else {
        ensure!(!sh.var("CI").is_ok_and(|ci| ci == "true"), NOT_CHECKED);
        eprintln!("{NOT_CHECKED}");
        return Ok(());
    };
    {
        let _path = sh.push_env("PATH", path);
        let _inside = sh.push_dir("lean");
        cmd!(sh, "lake build").run()?;
    }
    let model = sh.current_dir().join("lean/.lake/build/bin/model");
    let seed = options.seed.to_string();
    cmd!(sh, "cargo run {DIFFERENTIAL...} -- {model} {seed}").run()?;
    if let Some(part) = &options.faults {
        faults::check(sh, &model, &seed, part)?;
    }
    Ok(())
}

/// A `PATH` that has `lake`, installing Lean if that is needed and possible.
fn path_with_lake(sh: &Shell) -> Result<Option<OsString>> {
    let path = sh.var_os("PATH").unwrap_or_default();
    let folders: Vec<PathBuf> = env::split_paths(&path).collect();
    let has = |program: &str| folders.iter().any(|folder| folder.join(program).is_file());
    if has("lake") {
        return Ok(Some(path));
    }
    let toolchain = sh.read_file("lean/lean-toolchain")?;
    let version = toolchain.trim().trim_start_matches("leanprover/lean4:v");
    let prefix = sh
        .current_dir()
        .join(format!("target/tools/lean-{version}"));
    let stamp = prefix.join("installed");
    if !stamp.exists() {
        if !has("micromamba") {
            return Ok(None);
        }
        sh.remove_path(&prefix)?;
        let package = format!("lean4={version}");
        cmd!(
            sh,
            "micromamba create -qy -p {prefix} -c conda-forge {package}"
        )
        .run()?;
        sh.write_file(stamp, "")?;
    }
    let with_lean = [prefix.join("bin")].into_iter().chain(folders);
    Ok(Some(env::join_paths(with_lean)?))
}
