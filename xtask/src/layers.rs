//! The dependency rules of `docs/architecture.md`, as a check.

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

/// A crate may depend only on crates of an earlier layer.
const LAYERS: &[&[&str]] = &[
    &["gate-core"],
    &["schema", "capability", "receipt", "actions"],
    &["judge"],
    &["prover"],
    &["store"],
    &["gate"],
    &["remote"],
    &["proxy", "hooks", "merge", "tui", "python"],
    &["cli"],
];

/// Heavy libraries, and the only crates that may pull each one in.
const CONFINED: &[(&str, &[&str])] = &[
    ("z3", &["prover"]),
    ("tokio", &["proxy", "python", "cli"]),
    (
        "rusqlite",
        &[
            "store", "gate", "remote", "proxy", "hooks", "merge", "tui", "python", "cli",
        ],
    ),
];

pub fn check(sh: &Shell) -> Result<()> {
    for path in sh.read_dir("crates")? {
        let folder = path
            .file_name()
            .context("a crate has no name")?
            .to_string_lossy();
        let own_layer = layer_of(&folder)?;
        let manifest = path.join("Cargo.toml");
        let tree = cmd!(
            sh,
            "cargo tree --locked --manifest-path {manifest} --edges normal --prefix none"
        )
        .read()?;
        for package in tree
            .lines()
            .skip(1)
            .filter_map(|line| line.split(' ').next())
        {
            if let Some(other) = package.strip_prefix("portcullis-") {
                ensure!(
                    layer_of(other)? < own_layer,
                    "`{folder}` must not depend on `{other}`"
                );
            }
            let allowed = CONFINED
                .iter()
                .all(|(library, users)| *library != package || users.contains(&&*folder));
            ensure!(allowed, "`{folder}` must not pull in `{package}`");
        }
    }
    Ok(())
}

fn layer_of(folder: &str) -> Result<usize> {
    LAYERS
        .iter()
        .position(|layer| layer.contains(&folder))
        .with_context(|| format!("crate `{folder}` has no layer"))
}
