//! Noticing a change of policy while no call is being decided.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::{PolicyFile, Snapshot};

/// Events miss a recreated folder, a swapped link further up and a network disk. A look now and
/// then, one `stat` for each file, covers those.
const LOOK_INTERVAL: Duration = Duration::from_millis(400);

/// Watches a policy until it is dropped.
#[derive(Debug)]
#[must_use = "the watch ends when this is dropped"]
pub struct PolicyWatch {
    thread: Thread,
    stopped: Arc<AtomicBool>,
}

impl PolicyFile {
    /// Calls `changed`, on a thread of its own, each time the policy or its error becomes another.
    pub fn watch(
        &self,
        changed: impl Fn(&Arc<Snapshot>) + Send + 'static,
    ) -> std::io::Result<PolicyWatch> {
        let (file, stopped) = (self.clone(), Arc::new(AtomicBool::new(false)));
        let stop = Arc::clone(&stopped);
        let mut seen = file.current();
        let handle = thread::Builder::new()
            .name("policy-watch".into())
            .spawn(move || {
                let mut _events = wake_on_events(&seen);
                while !stop.load(Ordering::Acquire) {
                    let current = file.current();
                    if Arc::ptr_eq(&current, &seen) {
                        thread::park_timeout(LOOK_INTERVAL);
                        continue;
                    }
                    _events = wake_on_events(&current);
                    if current.load != seen.load {
                        changed(&current);
                    }
                    seen = current;
                }
            })?;
        Ok(PolicyWatch {
            thread: handle.thread().clone(),
            stopped,
        })
    }
}

/// Wakes this thread when one of the snapshot's files is touched. Folders are watched, not files,
/// since a file that is replaced takes its watch with it.
fn wake_on_events(snapshot: &Snapshot) -> Option<RecommendedWatcher> {
    let files: Vec<PathBuf> = snapshot
        .files()
        .flat_map(|path| [Some(path.into()), path.canonicalize().ok()])
        .flatten()
        .collect();
    let names: BTreeSet<OsString> = files
        .iter()
        .filter_map(|path| Some(path.file_name()?.into()))
        .collect();
    let thread = thread::current();
    let wake = move |event: notify::Result<Event>| {
        if event.is_ok_and(|event| {
            event
                .paths
                .iter()
                .filter_map(|path| path.file_name())
                .any(|name| names.contains(name))
        }) {
            thread.unpark();
        }
    };
    let mut watcher = RecommendedWatcher::new(
        wake,
        Config::default().with_event_kinds(EventKindMask::CORE),
    )
    .ok()?;
    for folder in files
        .iter()
        .filter_map(|path| path.parent())
        .collect::<BTreeSet<&Path>>()
    {
        // A folder that cannot be watched is still looked at.
        let _ = watcher.watch(folder, RecursiveMode::NonRecursive);
    }
    Some(watcher)
}

impl Drop for PolicyWatch {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Release);
        self.thread.unpark();
    }
}
