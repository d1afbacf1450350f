//! A decision on a store with a long history, against one on an empty store.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::Result;
use portcullis_gate::{Gate, GateOptions, Home, PolicyFile, system_clock};

use super::commit::{LIMIT, crowd_at};
use crate::Bench;
use crate::payment::{self, POLICY, pay};
use crate::report::Bound::AtMost;
use crate::timing::time_both;

const RECEIPTS: u32 = 10_000_000;
const CHARGES: u32 = 1_000_000;

pub fn run(bench: &mut Bench) -> Result<()> {
    let (definition, limited) = (payment::definition()?, format!("{POLICY}{LIMIT}"));
    let (full_folder, empty_folder) = (bench.scratch()?, bench.scratch()?);
    let (full, empty) = (
        payment::gate(full_folder.path(), POLICY)?,
        payment::gate(empty_folder.path(), POLICY)?,
    );
    crowd_at(&full, 500, RECEIPTS / 500)?;
    let (on_full, on_empty) =
        time_both(200, || pay(&full, &definition), || pay(&empty, &definition))?;
    bench
        .report
        .time("a decision after 10 million receipts", on_full);
    bench
        .report
        .ratio("against an empty store", on_full, on_empty, AtMost(1.2));
    let bytes = full.home().store_path().metadata()?.len();
    bench.report.figure(
        "bytes of store for each, with its kept values",
        bytes / u64::from(RECEIPTS),
    );

    let (full_folder, empty_folder) = (bench.scratch()?, bench.scratch()?);
    fill_window(full_folder.path(), &limited)?;
    let (full, empty) = (
        payment::gate(full_folder.path(), &limited)?,
        payment::gate(empty_folder.path(), &limited)?,
    );
    let (on_full, on_empty) =
        time_both(200, || pay(&full, &definition), || pay(&empty, &definition))?;
    bench.report.time(
        "a decision under a limit with a million calls in its window",
        on_full,
    );
    bench
        .report
        .ratio("against an empty window", on_full, on_empty, AtMost(1.2));
    Ok(())
}

/// Calls of one moment share a row, so these are spread over the last half hour, one to a commit.
fn fill_window(folder: &Path, policy: &str) -> Result<()> {
    let time = AtomicI64::new(system_clock()() - 2 * i64::from(CHARGES));
    let options = GateOptions {
        clock: Arc::new(move || time.fetch_add(1, Ordering::Relaxed)),
        ..GateOptions::new("bench")
    };
    let name = folder.join("policy.toml");
    let policy = PolicyFile::fixed(&name.to_string_lossy(), None, policy);
    crowd_at(
        &Gate::open(Home::at(folder.join("home"))?, policy, options)?,
        1,
        CHARGES,
    )
    .map(drop)
}
