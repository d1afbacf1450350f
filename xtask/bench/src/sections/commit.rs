//! A decision with its signed, synced receipt, against a bare SQLite commit.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use portcullis_gate::Gate;
use rusqlite::Connection;

use crate::Bench;
use crate::payment::{self, POLICY, pay};
use crate::report::Bound::AtMost;
use crate::timing::{crowd, time, time_both};

pub const LIMIT: &str =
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

    bench.report.rate(
        "signed, synced decisions a second, with 64 callers",
        crowd_at(&gate, 64, 1000)?,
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
pub fn crowd_at(gate: &Gate, callers: u32, calls_each: u32) -> Result<Duration> {
    let definition = &payment::definition()?;
    crowd(
        calls_each,
        (0..callers)
            .map(|_| || pay(gate, definition).map(drop))
            .collect(),
    )
}
