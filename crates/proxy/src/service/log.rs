//! Structured logs: one JSON object a line, on standard error.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde_json::Value;

/// How many lines may wait for a slow reader. Further ones are dropped, and counted.
const BACKLOG: usize = 8192;
/// Lines are written in batches, so that a busy service does not wake the writer for each.
const GATHER: Duration = Duration::from_millis(10);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// How much an event matters.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// Ordinary work.
    Info,
    /// Something that an operator should look at.
    Warn,
}

/// A log that never makes a request wait.
#[derive(Clone)]
pub struct Log {
    entries: SyncSender<Entry>,
    dropped: Arc<AtomicU64>,
}

enum Entry {
    Line(String),
    Flush(SyncSender<()>),
}

#[derive(Serialize)]
struct Line<'a> {
    time: String,
    level: Level,
    event: &'a str,
    fields: Value,
}

impl Log {
    pub(super) fn start() -> io::Result<Self> {
        let (entries, queued) = sync_channel(BACKLOG);
        std::thread::Builder::new().spawn(move || write_out(&queued))?;
        Ok(Self {
            entries,
            dropped: Arc::default(),
        })
    }

    /// Logs an event. `fields` must hold no secret and no argument value, and an agent's text must
    /// have gone through `text::printable`.
    pub fn write(&self, level: Level, event: &str, fields: Value) {
        let line = serde_json::to_string(&Line {
            time: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            level,
            event,
            fields,
        });
        if !line.is_ok_and(|line| self.entries.try_send(Entry::Line(line)).is_ok()) {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// How many lines were lost to a slow reader.
    pub fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }

    pub(super) fn flush(&self) {
        let (done, written) = sync_channel(1);
        if self.entries.try_send(Entry::Flush(done)).is_ok() {
            let _ = written.recv_timeout(FLUSH_TIMEOUT);
        }
    }
}

fn write_out(queued: &Receiver<Entry>) {
    while let Ok(first) = queued.recv() {
        std::thread::sleep(GATHER);
        let (mut batch, mut flushes) = (String::new(), Vec::new());
        for entry in [first].into_iter().chain(queued.try_iter().take(BACKLOG)) {
            match entry {
                Entry::Line(line) => batch.extend([line.as_str(), "\n"]),
                Entry::Flush(done) => flushes.push(done),
            }
        }
        // There is nowhere to report that the log cannot be written.
        let _ = io::stderr().write_all(batch.as_bytes());
        for done in flushes {
            let _ = done.send(());
        }
    }
}
