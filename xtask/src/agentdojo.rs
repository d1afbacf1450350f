//! Records AgentDojo's ground truth with the pinned package, and replays it through the gate.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::adapters::python_environment;

const RECORDER: &str = "xtask/agentdojo/record.py";
const POLICIES: &str = "policies/agentdojo";

pub fn run(sh: &Shell) -> Result<()> {
    let recordings = record(sh)?;
    let home = sh.create_temp_dir()?;
    for policy in sh.read_dir(POLICIES)? {
        cmd!(
            sh,
            "cargo run --quiet -p portcullis -- policy test --policy {policy}"
        )
        .env("PORTCULLIS_HOME", home.path())
        .run()?;
    }
    let replay = cmd!(
        sh,
        "cargo run --quiet -p portcullis-gate --example agentdojo"
    );
    Ok(replay.arg("--").arg(recordings).arg(POLICIES).run()?)
}

/// The folder of the recordings, which are made anew when the package or the recorder has changed.
fn record(sh: &Shell) -> Result<PathBuf> {
    let environment = python_environment(sh, "agentdojo")?;
    let folder = environment.join("recordings");
    let (stamp, recorder) = (folder.join("recorder"), sh.read_file(RECORDER)?);
    if !sh.read_file(&stamp).is_ok_and(|found| found == recorder) {
        sh.remove_path(&folder)?;
        sh.create_dir(&folder)?;
        let python = environment.join("bin/python");
        let cache = environment.join("mypy-cache");
        cmd!(
            sh,
            "{python} -m mypy --strict --follow-untyped-imports --cache-dir {cache} {RECORDER}"
        )
        .run()?;
        cmd!(sh, "{python} {RECORDER} {folder}").run()?;
        sh.write_file(&stamp, recorder)?;
    }
    Ok(folder)
}
