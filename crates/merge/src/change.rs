//! The change under review, read from git's objects alone.

use serde::{Deserialize, Serialize};

use crate::error::{MergeError, Result};
use crate::git::{self, Entry, Repository};

/// The longest diff, and the longest list of commit messages, in MiB.
const MAX_TEXT_MIB: usize = 12;

pub(crate) struct Change {
    pub base: String,
    pub head: String,
    /// Every changed path, as it is in the base.
    pub entries: Vec<Entry>,
    /// The changed paths whose content the diff does not show.
    pub binary_paths: Vec<String>,
    pub commits: Vec<Commit>,
    pub diff: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Commit {
    pub id: String,
    pub author: String,
    pub message: String,
}

impl Change {
    /// Reads it through a scratch repository.
    pub fn read(git: &Repository, base: &str, head: &str) -> Result<Self> {
        require_descent(git, base, head)?;
        let diff = ["diff-tree", "-r", "--ignore-submodules=none", base, head];
        let patch = bounded(git, "its diff", &[&diff[..], &["-p", "-M"]].concat())?;
        let patch = String::from_utf8_lossy(&patch).into_owned();
        let mut binary_paths = Vec::new();
        if patch.contains("\nBinary files ") {
            let counts = git.bytes(&[&diff[..], &["--numstat", "-z"]].concat())?;
            let paths = git::records(&counts).filter_map(|line| line.strip_prefix(b"-\t-\t"));
            binary_paths.extend(paths.map(|path| String::from_utf8_lossy(path).into_owned()));
        }
        Ok(Self {
            base: base.into(),
            head: head.into(),
            entries: git.changes(base, head)?,
            binary_paths,
            commits: commits(git, base, head)?,
            diff: patch,
        })
    }
}

/// Checks that `head` is `base` and something more.
pub(crate) fn require_descent(git: &Repository, base: &str, head: &str) -> Result<()> {
    if base == head {
        Err(MergeError::NoChange)
    } else if git.is_ancestor(base, head)? {
        Ok(())
    } else {
        Err(MergeError::Diverged)
    }
}

fn commits(git: &Repository, base: &str, head: &str) -> Result<Vec<Commit>> {
    let range = format!("{base}..{head}");
    let log = [
        "log",
        "-z",
        "--reverse",
        "--format=%H%n%an <%ae>%n%B",
        &range,
    ];
    let log = bounded(git, "its log", &log)?;
    let commits = git::records(&log).map(|record| {
        let record = String::from_utf8_lossy(record);
        let mut fields = record.splitn(3, '\n');
        let mut next = || fields.next().unwrap_or_default().trim().to_owned();
        Commit {
            id: next(),
            author: next(),
            message: next(),
        }
    });
    Ok(commits.collect())
}

fn bounded(git: &Repository, what: &str, arguments: &[&str]) -> Result<Vec<u8>> {
    git.at_most(MAX_TEXT_MIB << 20, arguments)?
        .ok_or_else(|| MergeError::TooLarge(format!("{what} is over {MAX_TEXT_MIB} MiB")))
}

/// The commits as a reviewer reads them.
pub(crate) fn log_text(commits: &[Commit]) -> String {
    let entry = |commit: &Commit| {
        let message = commit.message.replace('\n', "\n    ");
        format!("commit {} by {}\n    {message}\n", commit.id, commit.author)
    };
    commits.iter().map(entry).collect()
}
