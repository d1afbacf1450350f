//! The policy on disk. What is there is what is enforced: there is no last good copy.

mod record;
mod snapshot;
mod sources;
mod watch;

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
pub(crate) use record::is_alive;
pub use snapshot::{PolicyError, Snapshot};
pub use sources::SHIPPED;
pub use watch::PolicyWatch;

/// Where a gate's policy comes from.
#[derive(Clone, Debug)]
pub struct PolicyFile {
    current: Arc<Mutex<Arc<Snapshot>>>,
}

impl PolicyFile {
    /// The policy at a path, or the built-in one that `shipped:NAME` names. One that does not load
    /// is no error here: it denies every call until it is mended.
    pub fn open(path: impl AsRef<Path>) -> Self {
        Self::holding(Snapshot::read(&sources::locate(path.as_ref())))
    }

    /// A policy given as text, which never changes. Its totals are kept under `name`, and its
    /// relative paths start in `folder`. It can include shipped policies only.
    pub fn fixed(name: &str, folder: Option<&str>, text: &str) -> Self {
        Self::holding(Snapshot::of_text(name, folder, text))
    }

    fn holding(snapshot: Snapshot) -> Self {
        Self {
            current: Arc::new(Mutex::new(Arc::new(snapshot))),
        }
    }

    /// The policy as it is on disk now. File events are only hints, so this always looks.
    pub fn current(&self) -> Arc<Snapshot> {
        let held = Arc::clone(&self.current.lock());
        if !held.is_stale() {
            return held;
        }
        let mut current = self.current.lock();
        if current.is_stale() {
            *current = Arc::new(current.reread());
        }
        Arc::clone(&current)
    }
}
