//! Shadow policies. Each follows the log on a thread of its own, and judges a decision only after
//! its receipt is committed. No gate ever opens one, so none can affect a decision.

use std::collections::BTreeMap;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use portcullis_gate::{Desk, History, HistoryFilter, PolicyFile, Snapshot, replay};
use portcullis_gate_core::Millis;
use portcullis_judge::replay::Replay;
use portcullis_receipt::Event;
use portcullis_store::StoreError;

use super::Result;
use super::log::{Logs, event_row};
use crate::model::{Difference, Shadow};

/// The name of a shadow's thread, whose panic is no reason to end the console.
pub(crate) const SHADOW_THREAD: &str = "shadow";

/// How far back a shadow starts, when it appears or changes.
const LOOKS_BACK: Millis = 24 * 60 * 60 * 1000;
const SHOWN_DIFFERENCES: usize = 200;
/// How many decisions are judged between two reports.
const BATCH: usize = 2000;
const LOOK_INTERVAL: Duration = Duration::from_millis(200);
/// A service stops judging shadows this long after the last console has asked.
const UNWATCHED: Duration = Duration::from_secs(120);

/// By the name of the enforced policy.
#[derive(Default)]
pub(super) struct Shadows(BTreeMap<String, Follower>);

/// Its thread ends when this is dropped.
struct Follower {
    board: Arc<Mutex<Board>>,
    thread: JoinHandle<()>,
}

struct Board {
    shadow: Shadow,
    has_news: bool,
    read_at: Instant,
}

/// One version of a shadow, on its way through the log.
struct Trial {
    history: History,
    replay: Replay,
    /// The store's generation when the history was last caught up.
    generation: Option<i64>,
    is_current: bool,
}

impl Shadows {
    /// The shadows of these policies as they stand. One whose file has appeared is started.
    pub fn read<'a>(
        &mut self,
        desk: &Desk,
        policies: impl Iterator<Item = &'a str>,
    ) -> Result<Vec<Shadow>> {
        for policy in policies {
            let file = shadow_file(desk, policy);
            if file.symlink_metadata().is_err() {
                self.0.remove(policy);
            } else if !self.0.contains_key(policy) {
                let follower = Follower::start(desk.reopen()?, policy, file)?;
                self.0.insert(policy.into(), follower);
            }
        }
        Ok(self.0.values().map(Follower::read).collect())
    }

    /// Whether one has found something since this was last asked.
    pub fn take_news(&self) -> bool {
        let news = self
            .0
            .values()
            .map(|it| mem::take(&mut it.board.lock().has_news));
        news.max().unwrap_or_default()
    }
}

/// `NAME.shadow.toml`, beside the policy or, for one that has no file, among the home's policies.
fn shadow_file(desk: &Desk, policy: &str) -> PathBuf {
    let stem = policy.strip_suffix(".toml").unwrap_or(policy);
    let name = format!("{}.shadow.toml", stem.trim_start_matches("shipped:"));
    match Path::new(policy).is_absolute() {
        true => name.into(),
        false => desk.home().path().join("policies").join(name),
    }
}

impl Follower {
    fn start(desk: Desk, policy: &str, file: PathBuf) -> Result<Self> {
        let blank = Shadow {
            name: file.to_string_lossy().into(),
            of: policy.into(),
            ..Shadow::default()
        };
        let board = Arc::new(Mutex::new(Board {
            shadow: blank.clone(),
            has_news: false,
            read_at: Instant::now(),
        }));
        let reports = Arc::downgrade(&board);
        let thread = thread::Builder::new().name(SHADOW_THREAD.into());
        let thread = thread.spawn(move || follow(&desk, &blank, &reports));
        Ok(Self {
            board,
            thread: thread.map_err(StoreError::from)?,
        })
    }

    fn read(&self) -> Shadow {
        let mut board = self.board.lock();
        board.read_at = Instant::now();
        if self.thread.is_finished() {
            board.shadow.trouble =
                Some("judging it failed; move its file away and back to try again".into());
        }
        board.shadow.clone()
    }
}

fn follow(desk: &Desk, blank: &Shadow, reports: &Weak<Mutex<Board>>) {
    let file = PolicyFile::open(&blank.name);
    let (mut load, mut trial, mut shadow) = (None, None, blank.clone());
    while let Some(read_at) = reports.upgrade().map(|board| board.lock().read_at) {
        if read_at.elapsed() > UNWATCHED {
            thread::sleep(LOOK_INTERVAL);
            continue;
        }
        let snapshot = file.current();
        if load.as_ref() != Some(&snapshot.load) {
            (load, trial, shadow) = (Some(snapshot.load.clone()), None, blank.clone());
        }
        shadow.trouble = match advance(desk, &snapshot, &mut trial, &mut shadow) {
            Ok(()) => snapshot
                .policy
                .as_ref()
                .err()
                .map(|error| format!("it does not load: {error}")),
            Err(error) => {
                // The decision in hand is lost, and the totals with it.
                (trial, shadow) = (None, blank.clone());
                Some(error.to_string())
            }
        };
        if let Some(board) = reports.upgrade() {
            let mut board = board.lock();
            board.has_news |= board.shadow != shadow;
            board.shadow.clone_from(&shadow);
        }
        if shadow.is_current || shadow.trouble.is_some() {
            thread::sleep(LOOK_INTERVAL);
        }
    }
}

fn advance(
    desk: &Desk,
    snapshot: &Snapshot,
    trial: &mut Option<Trial>,
    shadow: &mut Shadow,
) -> Result<()> {
    let Ok(policy) = &snapshot.policy else {
        return Ok(());
    };
    let trial = match trial {
        Some(trial) => trial,
        None => {
            let history = desk.history(HistoryFilter {
                since: Some(desk.now()? - LOOKS_BACK),
                under: Some(shadow.of.clone()),
                ..HistoryFilter::default()
            })?;
            trial.insert(Trial {
                replay: replay(policy.clone(), &snapshot.name),
                history,
                generation: None,
                is_current: false,
            })
        }
    };
    trial.advance(desk, &mut shadow.differences)?;
    shadow.is_current = trial.is_current;
    shadow.summary.clone_from(&trial.replay.summary);
    Ok(())
}

impl Trial {
    fn advance(&mut self, desk: &Desk, differences: &mut Vec<Difference>) -> Result<()> {
        if self.is_current {
            let generation = Some(desk.store().generation()?);
            if generation == mem::replace(&mut self.generation, generation) {
                return Ok(());
            }
            self.history.catch_up(desk)?;
        }
        self.is_current = false;
        let logs = Logs::read(desk)?;
        for _ in 0..BATCH {
            let Some(record) = self.history.next(desk)? else {
                self.is_current = true;
                break;
            };
            if let Some(flip) = self.replay.step(&record, &|digest| desk.fetch(digest))? {
                let row = event_row(Event::Decision(Box::new(record.decision)));
                let row = logs.placed(row.unwrap_or_default(), record.seq, record.time);
                differences.insert(0, Difference { row, flip });
                differences.truncate(SHOWN_DIFFERENCES);
            }
        }
        Ok(())
    }
}
