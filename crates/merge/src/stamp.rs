//! Tells whether anything in a folder was changed, without reading its files.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

/// Longer than a tick of the clock by which most disks date a change.
const TICK: Duration = Duration::from_millis(11);

/// When an inode last changed. Unlike the time of modification, no program can set it.
type Changed = (i64, i64);

/// Each path in a temporary folder, with its inode and when that last changed.
pub(crate) struct Stamp {
    folder: PathBuf,
    entries: Vec<(PathBuf, u64, Changed)>,
}

impl Stamp {
    /// Nothing if a later change might not show.
    pub fn of(folder: &Path) -> Option<Self> {
        let entries = list(folder).ok()?;
        let newest = entries.iter().map(|(_, _, changed)| *changed).max()?;
        // Until the disk's clock moves on, a second change would get the date of the first.
        if now().ok()? <= newest {
            thread::sleep(TICK);
        }
        (now().ok()? > newest).then(|| Self {
            folder: folder.into(),
            entries,
        })
    }

    pub fn still_holds(&self) -> bool {
        list(&self.folder).is_ok_and(|entries| entries == self.entries)
    }
}

fn list(folder: &Path) -> io::Result<Vec<(PathBuf, u64, Changed)>> {
    let mut entries = Vec::new();
    let mut pending = vec![folder.to_owned()];
    while let Some(path) = pending.pop() {
        let metadata = fs::symlink_metadata(&path)?;
        if metadata.is_dir() {
            for entry in fs::read_dir(&path)? {
                pending.push(entry?.path());
            }
        }
        entries.push((path, metadata.ino(), changed(&metadata)));
    }
    Ok(entries)
}

fn now() -> io::Result<Changed> {
    Ok(changed(&tempfile::tempfile()?.metadata()?))
}

fn changed(metadata: &Metadata) -> Changed {
    (metadata.ctime(), metadata.ctime_nsec())
}
