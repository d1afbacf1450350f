//! Formatting and lints for the Python and JavaScript in the checkout.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools;

pub fn check(sh: &Shell) -> Result<()> {
    let ruff = tools::python_bin(sh)?.join("ruff");
    cmd!(sh, "{ruff} format --check --config xtask/tools/ruff.toml .").run()?;
    cmd!(sh, "{ruff} check --config xtask/tools/ruff.toml .").run()?;

    let modules = tools::node_modules(sh)?;
    let eslint = modules.join(".bin/eslint");
    let config = "xtask/tools/eslint.config.cjs";
    cmd!(sh, "{eslint} --config {config} crates xtask")
        .arg("--no-error-on-unmatched-pattern")
        .env("NODE_PATH", modules)
        .run()?;
    Ok(())
}
