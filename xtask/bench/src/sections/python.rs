//! A call from Python with its signed, synced receipt, against Raucle's with an unsynced one.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use xshell::cmd;

use super::commit::crowd_at;
use crate::Bench;
use crate::payment::{self, ARGUMENTS, POLICY, TOOL};
use crate::report::Bound::AtLeast;

pub fn run(bench: &mut Bench) -> Result<()> {
    let (python, scratch) = (bench.python_peer("raucle")?, bench.scratch()?);
    let folder = scratch.path();
    let gate = payment::gate(folder, POLICY)?;
    let tools = format!(r#"{{"tools":[{TOOL}]}}"#);
    bench.sh.write_file(folder.join("tools.json"), tools)?;

    let script = "xtask/peers/raucle/call.py";
    let printed = cmd!(bench.sh, "{python} {script} {folder} {ARGUMENTS}")
        .env("PYTHONPATH", bench.built.join("python"))
        .read()?;
    let nanoseconds: BTreeMap<String, f64> = serde_json::from_str(&printed)?;
    let time = |name: &str| {
        let time = nanoseconds.get(name).context("a time is missing");
        time.map(|time| Duration::from_secs_f64(time / 1e9))
    };
    let (ours, raucle) = (time("require")?, time("raucle")?);

    let report = &mut bench.report;
    report.time("a call from Python, with its signed, synced receipt", ours);
    report.time("through the decorator, with its outcome", time("guarded")?);
    report.time("Raucle's check, with its unsynced record", raucle);
    report.ratio("times as fast as Raucle", raucle, ours, AtLeast(1.0));
    report.ratio(
        "times Raucle's rate, with 64 callers in Rust",
        raucle,
        crowd_at(&gate, 64, 1000)?,
        AtLeast(8.0),
    );
    Ok(())
}
