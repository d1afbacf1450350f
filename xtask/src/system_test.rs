//! Drives the built binary with real MCP clients and servers: the scenarios in `xtask/system-test`.

use std::env;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools;

/// Runs the scenarios. `pytest_args` select among them, as in `-k held`.
pub fn run(sh: &Shell, pytest_args: &[String]) -> Result<()> {
    crate::prover::run(sh, false)?;
    let target = env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    let built = sh.current_dir().join(target).join("debug");
    let python = tools::python_bin(sh)?;
    let modules = tools::node_modules(sh)?;
    let agents = tools::agent_modules(sh)?;

    let pytest = python.join("pytest");
    let mut path = vec![built, python, modules.join(".bin")];
    path.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let _inside = sh.push_dir("xtask/system-test");
    cmd!(sh, "{pytest} {pytest_args...}")
        .env("PATH", env::join_paths(path)?)
        .env("NODE_PATH", modules)
        .env("AGENT_MODULES", agents)
        .run()?;
    Ok(())
}
