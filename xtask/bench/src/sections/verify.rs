//! `verify` on a million receipts that a real gate wrote, against Raucle's verifier.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use portcullis_gate_core::Digest;
use xshell::cmd;

use super::commit::crowd_at;
use crate::payment::{self, POLICY};
use crate::report::Bound::{AtLeast, AtMost};
use crate::{Bench, peers};

const RECEIPTS: u32 = 1_000_000;
const CALLERS: u32 = 64;
/// Checking every signature is slow, so it is timed on this many.
const SAMPLE: u32 = 20_000;
/// Both verifiers are given the best of this many runs.
const RUNS: usize = 3;

pub fn run(bench: &mut Bench) -> Result<()> {
    let folder = bench.scratch()?;
    let folder = folder.path();
    let python = bench.python_peer("raucle")?;
    crowd_at(&payment::gate(folder, POLICY)?, CALLERS, RECEIPTS / CALLERS)?;

    let portcullis =
        |line: &str, output: &str| measure(&bench.built.join("portcullis"), folder, line, output);
    portcullis("key show", "key")?;
    let export = portcullis("log export", "whole")?;
    let single = portcullis("log export --receipt 500000", "single")?;
    portcullis(&format!("log export --to {SAMPLE}"), "sample")?;
    let small = portcullis("verify single --key key", "report")?;
    let strict = portcullis("verify sample --key key --every-signature", "report")?;
    let runs: Vec<_> = (0..RUNS)
        .map(|_| portcullis("verify whole --key key", "report"))
        .collect::<Result<_>>()?;
    let time = runs.iter().map(|run| run.time).min().unwrap_or_default();
    let megabytes = runs.iter().map(|run| run.megabytes).fold(0.0, f64::max);
    ensure!(
        megabytes > 0.0,
        "peak memory is read from /proc, which needs Linux"
    );
    let raucle = peers::reported(
        cmd!(bench.sh, "{python} xtask/peers/raucle/verify.py {folder}"),
        "per_record",
    )?;

    let report = &mut bench.report;
    report.time("`verify` on a million decisions", time);
    report.time(
        "reading and hashing that file",
        hash(&folder.join("whole"))?,
    );
    report.time("`verify`, for each receipt", time / RECEIPTS);
    report.time(
        "Raucle's verifier, for each of 100,000 under one checkpoint",
        raucle,
    );
    report.ratio(
        "times as fast as Raucle",
        raucle * RECEIPTS,
        time,
        AtLeast(20.0),
    );
    report.target("peak memory of `verify`", megabytes, " MB", AtMost(100.0));
    report.time(
        "`verify --every-signature`, for each receipt",
        strict.time / SAMPLE,
    );
    report.time("`log export` of the million", export.time);
    report.time("`log export` of one of them", single.time);
    report.time("`verify` on that one", small.time);
    Ok(())
}

struct Run {
    time: Duration,
    megabytes: f64,
}

/// Runs a command in `folder`, with its output to a file there.
fn measure(program: &Path, folder: &Path, line: &str, output: &str) -> Result<Run> {
    let output = File::create(folder.join(output))?;
    let started = Instant::now();
    let mut child = Command::new(program)
        .args(["--home", "home"])
        .args(line.split(' '))
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(output)
        .spawn()?;
    let mut megabytes = 0.0;
    loop {
        megabytes = peak_megabytes(child.id()).unwrap_or(megabytes);
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "`portcullis {line}` failed");
            return Ok(Run {
                time: started.elapsed(),
                megabytes,
            });
        }
        sleep(Duration::from_millis(1));
    }
}

pub fn peak_megabytes(pid: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let (_, peak) = status.split_once("VmHWM:")?;
    let kibibytes: f64 = peak.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024.0 / 1e6)
}

/// The floor: no verifier can do less than hash the file.
fn hash(path: &Path) -> Result<Duration> {
    let started = Instant::now();
    let mut file = File::open(path).context("the export is gone")?;
    let mut block = vec![0; 256 << 10];
    while file.read(&mut block)? > 0 {
        std::hint::black_box(Digest::of(&block));
    }
    Ok(started.elapsed())
}
