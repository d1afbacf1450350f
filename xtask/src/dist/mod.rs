//! Builds what users install, into `target/dist`, and tries each outside the checkout.

mod archive;
pub mod crates;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::{adapters, prover, tools};

#[derive(clap::Args)]
pub struct Options {
    /// Build without optimisations, only to try the packaging
    #[arg(long)]
    debug: bool,
    /// Also build each crate from its package, and try `cargo install --git` of the last commit
    #[arg(long)]
    from_source: bool,
}

impl Options {
    /// What is cheap enough to run on every change.
    pub const QUICK: Self = Self {
        debug: true,
        from_source: false,
    };
}

pub fn run(sh: &Shell, options: &Options) -> Result<()> {
    ensure!(
        cfg!(target_os = "linux"),
        "the archive is made on Linux; elsewhere, install from source as docs/install.md says"
    );
    let (profile, name) = if options.debug {
        ("debug", "dist-debug")
    } else {
        ("release", "dist")
    };
    let target = sh.var_os("CARGO_TARGET_DIR");
    let target = sh.current_dir().join(target.unwrap_or("target".into()));
    let out = target.join(name);
    sh.remove_path(&out)?;
    sh.create_dir(&out)?;

    let packers = packers(sh)?;
    prover::run(sh, !options.debug)?;
    archive::pack(sh, &target.join(profile), &packers, &out)?;
    wheel(sh, !options.debug, &packers, &out)?;
    npm_package(sh, &out)?;
    let files = write_checksums(sh, &out)?;

    let from_git = options.from_source.then(|| crates::install(sh, &target));
    try_out(sh, &out, from_git.transpose()?.as_deref())?;
    if options.from_source {
        crates::verify(sh)?;
    }
    for file in files {
        println!("{}", file.display());
    }
    Ok(())
}

/// The folder with maturin and patchelf.
fn packers(sh: &Shell) -> Result<PathBuf> {
    let folder = tools::install(sh, "packers", "packers.txt", |folder| {
        let pins = "xtask/tools/packers.txt";
        cmd!(
            sh,
            "python3 -m pip install --quiet --target {folder} -r {pins}"
        )
        .run()
        .context("this step needs Python 3.11 or later, with pip")
    })?;
    Ok(folder.join("bin"))
}

fn wheel(sh: &Shell, release: bool, packers: &Path, out: &Path) -> Result<()> {
    let (maturin, release) = (packers.join("maturin"), release.then_some("--release"));
    cmd!(sh, "{maturin} build --locked {release...} --out {out}")
        .args(["--manifest-path", "crates/python/Cargo.toml"])
        .run()?;
    Ok(())
}

fn npm_package(sh: &Shell, out: &Path) -> Result<()> {
    let folder = adapters::typescript_package(sh)?;
    sh.copy_file("LICENSE", &folder)?;
    sh.remove_path(folder.join("dist"))?;
    let _inside = sh.push_dir(folder);
    Ok(cmd!(sh, "npm pack --loglevel=error --pack-destination {out}").run()?)
}

/// Lists the files of `out` in `SHA256SUMS`, and gives them.
fn write_checksums(sh: &Shell, out: &Path) -> Result<Vec<PathBuf>> {
    let files = sh.read_dir(out)?;
    let names = files.iter().filter_map(|file| file.file_name());
    let _inside = sh.push_dir(out);
    let sums = cmd!(sh, "sha256sum {names...}").read()?;
    sh.write_file("SHA256SUMS", sums + "\n")?;
    Ok(files)
}

/// Runs the scenarios in `xtask/dist`. `from_git` is where `cargo install` put the executables.
fn try_out(sh: &Shell, out: &Path, from_git: Option<&Path>) -> Result<()> {
    let pytest = tools::python_bin(sh)?.join("pytest");
    let server = tools::node_modules(sh)?.join(".bin/mcp-server-filesystem");
    cmd!(sh, "{pytest} -q -p no:cacheprovider xtask/dist")
        .env("DIST", out)
        .env("MCP_SERVER", server)
        .envs(from_git.map(|root| ("FROM_GIT", root)))
        .run()?;
    Ok(())
}
