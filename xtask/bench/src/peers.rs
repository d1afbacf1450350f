//! Other people's gates, built under `target/tools` and kept out of the workspace and its lock file.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Cmd, cmd};

use crate::Bench;

impl Bench {
    /// Builds the package in `xtask/peers/<name>`, and gives its executable.
    pub fn rust_peer(&self, name: &str) -> Result<PathBuf> {
        let target = self.sh.current_dir().join("target/tools/peers");
        let manifest = format!("xtask/peers/{name}/Cargo.toml");
        cmd!(
            self.sh,
            "cargo build --quiet --release --manifest-path {manifest} --target-dir {target}"
        )
        .quiet()
        .run()?;
        Ok(target.join(format!("release/{name}-peer")))
    }

    /// Installs `xtask/peers/<name>/requirements.txt`, and gives the Python that has them.
    pub fn python_peer(&self, name: &str) -> Result<PathBuf> {
        let folder = self.sh.current_dir().join("target/tools/peers").join(name);
        let python = folder.join("bin/python");
        let pins = format!("xtask/peers/{name}/requirements.txt");
        cmd!(self.sh, "python3 -m venv {folder}").quiet().run()?;
        cmd!(
            self.sh,
            "{python} -m pip install --quiet --disable-pip-version-check -r {pins}"
        )
        .quiet()
        .run()?;
        Ok(python)
    }
}

/// Runs a peer that prints a JSON object of times in nanoseconds, and gives one of them.
pub fn reported(peer: Cmd<'_>, key: &str) -> Result<Duration> {
    let times: Value = serde_json::from_str(&peer.read()?)?;
    let nanoseconds = times
        .get(key)
        .and_then(Value::as_f64)
        .with_context(|| format!("the peer reported no `{key}`"))?;
    Ok(Duration::from_secs_f64(nanoseconds / 1e9))
}
