//! Builds the targets in `xtask/fuzz` with libFuzzer's instrumentation, and runs them.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use xshell::{Shell, cmd};

const MANIFEST: &str = "xtask/fuzz/Cargo.toml";

const TARGETS: [&str; 11] = [
    "capability",
    "events",
    "export",
    "message",
    "patch",
    "policy",
    "reviewer",
    "shell",
    "sql",
    "text",
    "tools",
];

/// What `cargo fuzz` passes, less the sanitizers, which need a nightly compiler.
const INSTRUMENTATION: &str = "-Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

/// An input that needs more than this is a finding.
const CAPS: [&str; 2] = ["-timeout=20", "-rss_limit_mb=1024"];

#[derive(clap::Args)]
pub struct Options {
    /// Which targets [default: all]
    #[arg(value_parser = PossibleValuesParser::new(TARGETS))]
    targets: Vec<String>,
    /// How long each one runs
    #[arg(long, default_value_t = 60)]
    seconds: u32,
    /// Try only this input, such as a finding
    #[arg(long, value_name = "FILE", requires = "targets")]
    replay: Option<PathBuf>,
}

pub fn run(sh: &Shell, options: &Options) -> Result<()> {
    let folder = sh.current_dir().join("target/fuzz");
    let fuzzer = build(sh, &folder)?;
    let is_wanted = |name: &&str| {
        options.targets.is_empty() || options.targets.iter().any(|wanted| wanted == name)
    };
    let mut failed = Vec::new();
    for target in TARGETS.into_iter().filter(is_wanted) {
        let fuzz = cmd!(sh, "{fuzzer} {CAPS...}").env("FUZZ_TARGET", target);
        let fuzz = match &options.replay {
            Some(input) => fuzz.arg(std::path::absolute(input)?),
            None => {
                let findings = sh.create_dir(folder.join("findings"))?;
                fuzz.arg(format!("-max_total_time={}", options.seconds))
                    .arg(format!("-artifact_prefix={}/{target}-", findings.display()))
                    .arg(corpus(sh, &folder, target)?)
            }
        };
        if fuzz.run().is_err() {
            failed.push(target);
        }
    }
    ensure!(failed.is_empty(), "found a fault in: {}", failed.join(", "));
    Ok(())
}

/// Formats and lints the targets, which the workspace's own commands do not reach.
pub fn lint(sh: &Shell) -> Result<()> {
    use_workspace_versions(sh)?;
    cmd!(sh, "cargo fmt --check --manifest-path {MANIFEST}").run()?;
    let flags = ["--target-dir", "target/fuzz", "--", "-D", "warnings"];
    Ok(cmd!(sh, "cargo clippy --manifest-path {MANIFEST} {flags...}").run()?)
}

fn use_workspace_versions(sh: &Shell) -> Result<()> {
    Ok(sh.copy_file("Cargo.lock", "xtask/fuzz")?)
}

fn build(sh: &Shell, folder: &Path) -> Result<PathBuf> {
    use_workspace_versions(sh)?;
    // With an explicit target, build scripts and macros stay free of the instrumentation.
    let host = cmd!(sh, "rustc --print host-tuple").read()?;
    cmd!(sh, "cargo build --manifest-path {MANIFEST} --target {host}")
        .args(["--features", "engine", "--target-dir"])
        .arg(folder)
        .env("RUSTFLAGS", INSTRUMENTATION)
        .run()?;
    Ok(folder.join(host).join("debug/fuzz"))
}

/// The folder of inputs that a target starts from and adds to. It lasts between runs.
fn corpus(sh: &Shell, folder: &Path, target: &str) -> Result<PathBuf> {
    let corpus = folder.join("corpus").join(target);
    for (number, seed) in seeds(sh, target)?.iter().enumerate() {
        sh.write_file(corpus.join(format!("seed-{number}")), seed)?;
    }
    Ok(corpus)
}

fn seeds(sh: &Shell, target: &str) -> Result<Vec<String>> {
    let test_data = |name| sh.read_file(format!("crates/cli/tests/{name}"));
    Ok(match target {
        "export" => vec![
            test_data("vectors/whole.jsonl")?,
            test_data("vectors/disclosed.jsonl")?,
        ],
        "shell" => {
            let lines =
                test_data("it/actions/everyday.txt")? + &test_data("it/actions/stopped.txt")?;
            lines.lines().map(str::to_owned).collect()
        }
        _ => {
            let seeds = sh.read_file(format!("xtask/fuzz/seeds/{target}.txt"))?;
            seeds.split("\n%%\n").map(str::to_owned).collect()
        }
    })
}
