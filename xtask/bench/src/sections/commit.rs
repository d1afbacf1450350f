//! A decision with its signed, synced receipt, against a bare SQLite commit.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use portcullis_gate::Gate;
use rusqlite::Connection;

use crate::Bench;
use crate::payment::{self, POLICY, pay};
use crate::report::Bound::AtMost;
use crate::timing::{time, time_both};

const LIMIT: &str =
    "[[limit]]\nid = 'daily'\ntool = 'send_money'\nsum = 'amount'\nmax = 1e12\nper = '24h'\n";

pub fn run(bench: &mut Bench) -> Result<()> {
    let (folder, limited_folder) = (bench.scratch()?, bench.scratch()?);
    let (gate, definition) = (
        payment::gate(folder.path(), POLICY)?,
        payment::definition()?,
    );
    let (ours, floor) = time_both(200, || pay(&gate, &definition), bare_commit(folder.path())?)?;
    bench
        .report
        .time("a decision with its signed, synced receipt", ours);
    bench
        .report
        .time("a bare SQLite commit of one 400-byte row", floor);
    bench
        .report
        .ratio("against the bare commit", ours, floor, AtMost(1.5));

    let limited = payment::gate(limited_folder.path(), &format!("{POLICY}{LIMIT}"))?;
    bench.report.time(
        "the same, charged to a limit",
        time(100, || pay(&limited, &definition))?,
    );

    let each = crowd(&gate, 64, 1000)?;
    bench.report.figure(
        "signed, synced decisions a second, with 64 callers",
        format_args!("{:.0}", 1.0 / each.as_secs_f64()),
    );
    Ok(())
}

/// The floor: each call commits one 400-byte row, and syncs it.
pub fn bare_commit(folder: &Path) -> Result<impl FnMut() -> Result<usize> + use<>> {
    let bare = Connection::open(folder.join("bare.db"))?;
    bare.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; CREATE TABLE rows (bytes BLOB)")?;
    Ok(move || {
        let mut insert = bare.prepare_cached("INSERT INTO rows VALUES (?)")?;
        Ok(insert.execute([[7_u8; 400]])?)
    })
}

/// The time for each decision when many callers pay at once.
pub fn crowd(gate: &Gate, callers: u32, calls_each: u32) -> Result<Duration> {
    let definition = payment::definition()?;
    let started = Instant::now();
    thread::scope(|scope| {
        let call = || (0..calls_each).try_for_each(|_| pay(gate, &definition).map(drop));
        let threads: Vec<_> = (0..callers).map(|_| scope.spawn(call)).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().map_err(|_| anyhow!("a caller panicked"))?)
    })?;
    Ok(started.elapsed() / (callers * calls_each))
}
