//! Checks the Python and TypeScript adapters, and tests them in their real frameworks.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::tools;

const PYTHON_SOURCE: &str = "crates/python/python/portcullis";
const TYPESCRIPT: &str = "crates/proxy/typescript";

/// Each Python environment, and what its type checker and its tests cover.
const ENVIRONMENTS: &[(&str, &[&str], &[&str])] = &[
    (
        "frameworks",
        &["--exclude=crewai", "python"],
        &["--ignore=tests/test_crewai.py"],
    ),
    (
        "crewai",
        &["python/portcullis/crewai.py"],
        &["tests/test_crewai.py"],
    ),
];

const NO_TELEMETRY: &[(&str, &str)] = &[
    ("ANONYMIZED_TELEMETRY", "false"),
    ("CREWAI_DISABLE_TELEMETRY", "true"),
    ("CREWAI_DISABLE_TRACKING", "true"),
    ("CREWAI_DISABLE_VERSION_CHECK", "true"),
    ("CREWAI_TRACING_ENABLED", "false"),
    ("LANGCHAIN_TRACING_V2", "false"),
    ("LANGSMITH_TRACING", "false"),
    ("OPENAI_AGENTS_DISABLE_TRACING", "true"),
    ("OTEL_SDK_DISABLED", "true"),
];

pub fn run(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo build -p portcullis -p portcullis-python").run()?;
    let target = env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    let built = sh.current_dir().join(target).join("debug");
    let _package = sh.push_env("PYTHONPATH", assemble(sh, &built)?);
    let mut path = vec![built];
    path.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let _gate = sh.push_env("PATH", env::join_paths(path)?);

    for (name, checked, tested) in ENVIRONMENTS {
        let folder = python_environment(sh, name)?;
        let (python, cache) = (folder.join("bin/python"), folder.join("mypy-cache"));
        let _inside = sh.push_dir("crates/python");
        cmd!(sh, "{python} -m mypy --strict --cache-dir {cache}")
            .args(*checked)
            .run()?;
        // The frameworks keep files of their own in the user's folders.
        let home = sh.create_temp_dir()?;
        cmd!(sh, "{python} -m pytest")
            .args(*tested)
            .env("HOME", home.path())
            .env("XDG_DATA_HOME", home.path())
            .envs(NO_TELEMETRY.iter().copied())
            .run()?;
    }
    typescript(sh)
}

/// Lays out the Python package around the library in `built`, and gives the folder to import from.
pub fn assemble(sh: &Shell, built: &Path) -> Result<PathBuf> {
    let folder = built.join("python");
    let package = folder.join("portcullis");
    copy_files(sh, Path::new(PYTHON_SOURCE), &package)?;
    let library = format!("libportcullis_python{}", env::consts::DLL_SUFFIX);
    sh.copy_file(built.join(library), package.join("_native.abi3.so"))?;
    Ok(folder)
}

/// The environment that `adapters/{name}.txt` pins.
pub fn python_environment(sh: &Shell, name: &str) -> Result<PathBuf> {
    let uv = tools::install(sh, "uv", "adapters/uv.txt", |folder| {
        let pins = "xtask/tools/adapters/uv.txt";
        cmd!(
            sh,
            "python3 -m pip install --quiet --target {folder} -r {pins}"
        )
        .run()
        .context("this step needs Python 3.11 or later, with pip")
    })?;
    let _cache = sh.push_env("UV_CACHE_DIR", uv.join("cache"));
    let uv = uv.join("bin/uv");
    let pins = format!("adapters/{name}.txt");
    tools::install(sh, name, &pins, |folder| {
        cmd!(sh, "python3 -m venv --without-pip {folder}").run()?;
        cmd!(sh, "{uv} pip install --quiet --system-certs")
            .arg("--python")
            .arg(folder)
            .args(["-r", &format!("xtask/tools/{pins}")])
            .run()?;
        Ok(())
    })
}

fn typescript(sh: &Shell) -> Result<()> {
    let _inside = sh.push_dir(typescript_package(sh)?);
    Ok(cmd!(sh, "npm test").run()?)
}

/// A copy of the package, so that what npm installs and builds stays under `target`.
pub fn typescript_package(sh: &Shell) -> Result<PathBuf> {
    let source = sh.current_dir().join(TYPESCRIPT);
    let lock_file = source.join("package-lock.json");
    let folder = tools::install(sh, "typescript", &lock_file.to_string_lossy(), |folder| {
        sh.copy_file(source.join("package.json"), folder)?;
        sh.copy_file(&lock_file, folder)?;
        let _inside = sh.push_dir(folder);
        cmd!(
            sh,
            "npm ci --ignore-scripts --no-audit --no-fund --loglevel=error"
        )
        .run()
        .context("this step needs Node.js 26 or later, with npm")
    })?;
    for file in ["package.json", "tsconfig.json", "lint.config.mjs"] {
        sh.copy_file(source.join(file), &folder)?;
    }
    for part in ["src", "test"] {
        copy_files(sh, &source.join(part), &folder.join(part))?;
    }
    Ok(folder)
}

/// Makes `to` a folder with just the files of `from`.
fn copy_files(sh: &Shell, from: &Path, to: &Path) -> Result<()> {
    sh.remove_path(to)?;
    sh.create_dir(to)?;
    for path in sh.read_dir(from)? {
        if path.is_file() {
            sh.copy_file(path, to)?;
        }
    }
    Ok(())
}
