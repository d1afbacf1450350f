//! A whole hook process, from its start to its exit, beside cc-safety-net's.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Result, ensure};
use serde_json::json;
use xshell::cmd;

use crate::Bench;
use crate::report::Bound;
use crate::timing::{time, time_both};

const EVERYDAY: &str = "git status && cargo test 2>&1 | tail -20";
const FORBIDDEN: &str = "cat .env";
/// Each round of the gate's includes its share of the store's upkeep.
const BATCH: u32 = 12;

pub fn run(bench: &mut Bench) -> Result<()> {
    let scratch = bench.scratch()?;
    let site = Site::new(scratch.path())?;
    let gate = bench.built.join("portcullis");
    let peer = install_peer(bench)?;
    let ours = |payload: &Path| site.run(&gate, &["hook", "claude-code"], payload);
    let theirs = |payload: &Path| site.run(&peer, &["hook", "--coding-cli"], payload);

    let forbidden = site.payload("Bash", &json!({ "command": FORBIDDEN }))?;
    ensure!(
        ours(&forbidden)?.status.code() == Some(2),
        "the gate let a secret be read"
    );
    let refusal = String::from_utf8(theirs(&forbidden)?.stdout)?;
    ensure!(
        refusal.contains("deny"),
        "cc-safety-net let a secret be read"
    );

    let everyday = site.payload("Bash", &json!({ "command": EVERYDAY }))?;
    let (own, peers) = time_both(
        1,
        || (0..BATCH).try_for_each(|_| passed(&ours(&everyday)?)),
        || passed(&theirs(&everyday)?),
    )?;
    let own = own / BATCH;
    let floor = time(BATCH, || {
        site.run(Path::new("/usr/bin/true"), &[], &everyday)
    })?;

    let content = "A line of an ordinary source file.\n".repeat(30_000);
    let large = site.payload(
        "Write",
        &json!({ "file_path": "src/large.txt", "content": content }),
    )?;
    let writing = time(1, || passed(&ours(&large)?))?;

    let report = &mut bench.report;
    report.time("a process that does nothing", floor);
    report.time(
        "portcullis hook, with the default policy and a synced receipt",
        own,
    );
    report.time("the same, for a call that writes 1 MB", writing);
    report.time("cc-safety-net", peers);
    report.ratio(
        "times as fast as cc-safety-net",
        peers,
        own,
        Bound::AtLeast(20.0),
    );
    Ok(())
}

fn install_peer(bench: &Bench) -> Result<PathBuf> {
    let sh = &bench.sh;
    let folder = sh.create_dir("target/tools/peers/cc-safety-net")?;
    for file in ["package.json", "package-lock.json"] {
        sh.copy_file(format!("xtask/peers/cc-safety-net/{file}"), &folder)?;
    }
    let _inside = sh.push_dir(&folder);
    cmd!(sh, "npm ci --silent --ignore-scripts --no-audit --no-fund")
        .quiet()
        .run()?;
    Ok(folder.join("node_modules/.bin/cc-safety-net"))
}

fn passed(output: &Output) -> Result<()> {
    ensure!(
        output.status.success() && output.stdout.is_empty(),
        "everyday work was stopped: {output:?}"
    );
    Ok(())
}

/// A user's home and a project, with nothing of the real ones.
struct Site {
    user: PathBuf,
    project: PathBuf,
}

impl Site {
    fn new(root: &Path) -> Result<Self> {
        let (user, project) = (root.join("user"), root.join("project"));
        fs::create_dir_all(&user)?;
        fs::create_dir_all(project.join("src"))?;
        fs::write(project.join(".env"), "TOKEN=1\n")?;
        Ok(Self { user, project })
    }

    /// Writes what Claude Code sends before a call, in place of the payload before.
    fn payload(&self, tool: &str, input: &serde_json::Value) -> Result<PathBuf> {
        let payload = json!({
            "session_id": "bench",
            "cwd": self.project,
            "permission_mode": "default",
            "hook_event_name": "PreToolUse",
            "tool_name": tool,
            "tool_input": input,
            "tool_use_id": "call",
        });
        let file = self.user.join("payload.json");
        fs::write(&file, payload.to_string())?;
        Ok(file)
    }

    fn run(&self, program: &Path, arguments: &[&str], payload: &Path) -> Result<Output> {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(&self.project)
            .env_clear();
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        Ok(command
            .env("HOME", &self.user)
            .stdin(File::open(payload)?)
            .output()?)
    }
}
