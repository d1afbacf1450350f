//! Reading a policy's files, once they have stopped changing.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use portcullis_gate_core::MAX_POLICY_BYTES;

/// The built-in policies, by name.
pub const SHIPPED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/shipped.rs"));

pub(super) const SHIPPED_PREFIX: &str = "shipped:";

/// A file counts as written once it has been left alone this long. That is also longer than a tick
/// of the file system's clock, so any later change shows in the file's stamp.
pub(super) const SETTLE: Duration = Duration::from_millis(120);

/// The name that a policy's totals are kept under. Links are not followed, as they may be swapped.
pub(super) fn locate(path: &Path) -> PathBuf {
    if path.to_string_lossy().starts_with(SHIPPED_PREFIX) {
        return path.into();
    }
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let tidy = PathBuf::from(portcullis_gate_core::paths::normalize(
        &absolute.to_string_lossy(),
    ));
    let folder = |path: &Path| path.parent().and_then(|folder| folder.canonicalize().ok());
    if folder(&tidy) == folder(&absolute) && tidy.file_name() == absolute.file_name() {
        tidy
    } else {
        absolute
    }
}

pub(super) fn shipped(name: &str) -> Result<String, String> {
    let name = name.strip_prefix(SHIPPED_PREFIX).unwrap_or(name);
    SHIPPED
        .iter()
        .find(|(known, _)| *known == name)
        .map(|(_, text)| (*text).into())
        .ok_or_else(|| {
            let known: Vec<_> = SHIPPED.iter().map(|(name, _)| *name).collect();
            format!(
                "no shipped policy is called `{name}`; there are {}",
                known.join(", ")
            )
        })
}

/// What `stat` says of a file. Any write, rename or swap changes it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
struct Stamp {
    file: (u64, u64),
    length: u64,
    changed: (i64, i64),
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        Self {
            file: (metadata.dev(), metadata.ino()),
            length: metadata.len(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

/// The files that a policy was read from, and how each looked.
#[derive(Debug, Default)]
pub(super) struct Sources(Vec<(PathBuf, Option<Stamp>)>);

impl Sources {
    pub fn read(&mut self, path: &Path) -> io::Result<String> {
        let metadata = fs::metadata(path);
        self.0
            .push((path.into(), metadata.as_ref().ok().map(Stamp::from)));
        match metadata? {
            metadata if !metadata.is_file() => Err(io::Error::other("it is not a regular file")),
            metadata if metadata.len() > MAX_POLICY_BYTES as u64 => Err(io::Error::other(format!(
                "it is larger than {} MiB",
                MAX_POLICY_BYTES >> 20
            ))),
            _ => fs::read_to_string(path),
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|(path, _)| path.as_path())
    }

    pub fn have_changed(&self) -> bool {
        self.0
            .iter()
            .any(|(path, stamp)| fs::metadata(path).ok().as_ref().map(Stamp::from) != *stamp)
    }

    /// How much longer the files must stay as they are before they count as written.
    pub fn unsettled_for(&self) -> Duration {
        let remaining = |Stamp {
                             changed: (seconds, nanos),
                             ..
                         }| {
            let changed = UNIX_EPOCH.checked_add(Duration::new(
                seconds.try_into().ok()?,
                nanos.try_into().ok()?,
            ))?;
            Some(
                SETTLE.saturating_sub(
                    SystemTime::now()
                        .duration_since(changed)
                        .unwrap_or_default(),
                ),
            )
        };
        self.0
            .iter()
            .filter_map(|(_, stamp)| remaining((*stamp)?))
            .max()
            .unwrap_or_default()
    }
}
