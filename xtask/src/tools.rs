//! The npm and PyPI packages pinned in `xtask/tools`, installed under `target/tools`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

/// The `node_modules` folder, installed if it is missing or out of date.
pub fn node_modules(sh: &Shell) -> Result<PathBuf> {
    npm_packages(sh, "node", "")
}

/// The `node_modules` folder with the coding agents, which are too large to install with the rest.
pub fn agent_modules(sh: &Shell) -> Result<PathBuf> {
    npm_packages(sh, "agents", "agents/")
}

fn npm_packages(sh: &Shell, name: &str, pins: &str) -> Result<PathBuf> {
    let folder = install(sh, name, &format!("{pins}package-lock.json"), |folder| {
        sh.copy_file(format!("xtask/tools/{pins}package.json"), folder)?;
        sh.copy_file(format!("xtask/tools/{pins}package-lock.json"), folder)?;
        let _inside = sh.push_dir(folder);
        cmd!(sh, "npm ci --ignore-scripts --no-audit --no-fund")
            .run()
            .context("this step needs Node.js 26 or later, with npm")
    })?;
    Ok(folder.join("node_modules"))
}

/// The `bin` folder of the Python environment, installed if it is missing or out of date.
pub fn python_bin(sh: &Shell) -> Result<PathBuf> {
    let folder = install(sh, "python", "requirements.txt", |folder| {
        cmd!(sh, "python3 -m venv {folder}")
            .run()
            .context("this step needs Python 3.11 or later, with venv")?;
        let pip = folder.join("bin/pip");
        let pins = "xtask/tools/requirements.txt";
        Ok(cmd!(sh, "{pip} install --quiet --no-compile -r {pins}").run()?)
    })?;
    Ok(folder.join("bin"))
}

/// The folder `name`, filled anew whenever its lock file has changed.
pub fn install(
    sh: &Shell,
    name: &str,
    lock_file: &str,
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let folder = sh.current_dir().join("target/tools").join(name);
    let stamp = folder.join("installed");
    // The path is part of the stamp because a Python environment breaks when it is moved.
    let pins = sh.read_file(Path::new("xtask/tools").join(lock_file))?;
    let wanted = format!("{}\n{pins}", folder.display());
    if !sh.read_file(&stamp).is_ok_and(|found| found == wanted) {
        sh.remove_path(&folder)?;
        sh.create_dir(&folder)?;
        fill(&folder)?;
        sh.write_file(&stamp, wanted)?;
    }
    Ok(folder)
}
