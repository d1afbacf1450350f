//! Following symbolic links on the real disk.

use std::cell::RefCell;
use std::fs;
use std::io::ErrorKind;

use foldhash::HashMap;
use portcullis_gate_core::paths::Links;
use portcullis_judge::RecordedLinks;

/// As many links as Linux follows for one path.
const MAX_HOPS: u8 = 40;

#[derive(Clone)]
enum Entry {
    Plain,
    Missing,
    Link(String),
    Unreadable,
}

/// The disk during one decision. Each entry is looked at once, so all tests see the same disk.
#[derive(Default)]
pub(crate) struct DiskLinks {
    entries: RefCell<HashMap<String, Entry>>,
    recorded: RefCell<RecordedLinks>,
}

impl Links for DiskLinks {
    fn resolve(&self, absolute: &str) -> Option<String> {
        let mut hops_left = MAX_HOPS;
        let resolved = self.walk(String::new(), absolute, false, &mut hops_left);
        let resolved = resolved.map(|path| if path.is_empty() { "/".into() } else { path });
        self.recorded
            .borrow_mut()
            .record(absolute, resolved.as_deref());
        resolved
    }
}

impl DiskLinks {
    pub fn into_recorded(self) -> RecordedLinks {
        self.recorded.into_inner()
    }

    /// Follows `route` from the resolved folder `at`, in which the root is the empty text.
    fn walk(
        &self,
        mut at: String,
        route: &str,
        must_exist: bool,
        hops_left: &mut u8,
    ) -> Option<String> {
        // Nothing lies beneath what is missing, so a long route there costs one look.
        let mut missing_from = None;
        for name in route.split('/').filter(|name| !matches!(*name, "" | ".")) {
            if name == ".." {
                at.truncate(at.rfind('/').unwrap_or(0));
                continue;
            }
            let folder = at.len();
            at.extend(["/", name]);
            missing_from = missing_from.filter(|start| *start < folder);
            if missing_from.is_some() {
                continue;
            }
            match self.entry(&at) {
                Entry::Plain => {}
                Entry::Missing if !must_exist => missing_from = Some(folder),
                Entry::Missing | Entry::Unreadable => return None,
                Entry::Link(target) => {
                    *hops_left = hops_left.checked_sub(1)?;
                    at.truncate(if target.starts_with('/') { 0 } else { folder });
                    at = self.walk(at, &target, true, hops_left)?;
                }
            }
        }
        Some(at)
    }

    fn entry(&self, path: &str) -> Entry {
        if let Some(entry) = self.entries.borrow().get(path) {
            return entry.clone();
        }
        let entry = match fs::read_link(path) {
            // `/proc/self` and its like lead somewhere else for the server than for the gate.
            Ok(_) if path.starts_with("/proc/") => Entry::Unreadable,
            Ok(target) => target
                .into_os_string()
                .into_string()
                .map_or(Entry::Unreadable, Entry::Link),
            Err(error) if error.kind() == ErrorKind::InvalidInput => Entry::Plain,
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Entry::Missing
            }
            Err(_) => Entry::Unreadable,
        };
        self.entries.borrow_mut().insert(path.into(), entry.clone());
        entry
    }
}
