//! Git, through its own executable.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crate::error::{MergeError, Result};
use crate::process;

/// A git repository.
#[derive(Clone, Debug)]
pub struct Repository {
    folder: PathBuf,
    /// It is one of our own, which none of the user's configuration may reach.
    isolated: bool,
}

/// A file, link or submodule in a tree.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) struct Entry {
    pub mode: String,
    pub object: String,
    pub path: Vec<u8>,
}

impl Entry {
    pub fn name(&self) -> String {
        String::from_utf8_lossy(&self.path).into_owned()
    }

    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.path))
    }

    pub fn is_link(&self) -> bool {
        self.mode == "120000"
    }
}

impl Repository {
    /// The repository that git finds from this absolute folder.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            isolated: false,
        }
    }

    pub(crate) fn isolated(folder: PathBuf) -> Self {
        Self {
            folder,
            isolated: true,
        }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// The full id of the commit that a revision names.
    pub(crate) fn commit(&self, revision: &str) -> Result<String> {
        let name = format!("{revision}^{{commit}}");
        self.ask(&["rev-parse", "-q", "--verify", "--end-of-options", &name])?
            .filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .ok_or_else(|| MergeError::NoSuchCommit(revision.into()))
    }

    pub(crate) fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        let answer = self.ask(&["merge-base", "--is-ancestor", older, newer])?;
        Ok(answer.is_some())
    }

    /// The content of the file at `path` in a commit, if there is one.
    pub(crate) fn file(&self, commit: &str, path: &str) -> Result<Option<Vec<u8>>> {
        let listing = self.bytes(&["ls-tree", "-z", "--full-tree", commit, "--", path])?;
        let entry = records(&listing)
            .filter_map(tree_entry)
            .find(|entry| entry.path == path.as_bytes() && entry.mode != "040000");
        match entry {
            // A submodule has no content here, but it exists.
            Some(entry) if entry.mode == "160000" => Ok(Some(Vec::new())),
            Some(entry) => self.blob(&entry.object).map(Some),
            None => Ok(None),
        }
    }

    pub(crate) fn blob(&self, object: &str) -> Result<Vec<u8>> {
        self.bytes(&["cat-file", "blob", object])
    }

    /// Everything in a commit.
    pub(crate) fn tree(&self, commit: &str) -> Result<Vec<Entry>> {
        let listing = self.bytes(&["ls-tree", "-rz", "--full-tree", commit])?;
        Ok(records(&listing).filter_map(tree_entry).collect())
    }

    /// Every path that differs, as it is in `old`; one that is not there has the mode `000000`.
    /// A renamed file counts under both its names.
    pub(crate) fn changes(&self, old: &str, new: &str) -> Result<Vec<Entry>> {
        let all = "--ignore-submodules=none";
        let listing = self.bytes(&["diff-tree", "-r", "-z", "--no-renames", all, old, new])?;
        let mut fields = records(&listing);
        let mut entries = Vec::new();
        while let (Some(about), Some(path)) = (fields.next(), fields.next()) {
            let about = String::from_utf8_lossy(about);
            let mut words = about.trim_start_matches(':').split(' ').map(str::to_owned);
            entries.push(Entry {
                mode: words.next().unwrap_or_default(),
                object: words.nth(1).unwrap_or_default(),
                path: path.into(),
            });
        }
        Ok(entries)
    }

    /// The absolute path of something in the git folder, such as `objects`.
    pub(crate) fn git_path(&self, name: &str) -> Result<PathBuf> {
        self.path(&["rev-parse", "--path-format=absolute", "--git-path", name])
    }

    /// The git folder that all work trees share.
    pub(crate) fn common_folder(&self) -> Result<PathBuf> {
        self.path(&["rev-parse", "--path-format=absolute", "--git-common-dir"])
    }

    /// The top of the work tree, unless the repository is bare.
    pub(crate) fn work_tree(&self) -> Result<Option<PathBuf>> {
        if self.line(&["rev-parse", "--is-inside-work-tree"])? != "true" {
            return Ok(None);
        }
        self.path(&["rev-parse", "--show-toplevel"]).map(Some)
    }

    fn path(&self, arguments: &[&str]) -> Result<PathBuf> {
        let output = self.bytes(arguments)?;
        let path = output.strip_suffix(b"\n").unwrap_or(&output);
        Ok(OsStr::from_bytes(path).into())
    }

    pub(crate) fn line(&self, arguments: &[&str]) -> Result<String> {
        self.bytes(arguments).map(|output| trimmed(&output))
    }

    pub(crate) fn bytes(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let output = self.command(arguments).output();
        succeeded(arguments, output.map_err(MergeError::io("run git"))?)
    }

    /// For commands that say no by exiting with 1.
    pub(crate) fn ask(&self, arguments: &[&str]) -> Result<Option<String>> {
        let output = self.command(arguments).output();
        let output = output.map_err(MergeError::io("run git"))?;
        if output.status.code() == Some(1) {
            return Ok(None);
        }
        succeeded(arguments, output).map(|output| Some(trimmed(&output)))
    }

    pub(crate) fn feed(&self, arguments: &[&str], input: &[u8]) -> Result<String> {
        let output = process::file_with(input)
            .and_then(|input| self.command(arguments).stdin(input).output())
            .map_err(MergeError::io("run git"))?;
        succeeded(arguments, output).map(|output| trimmed(&output))
    }

    /// A command's output; nothing, and at once, if it is longer than `limit`.
    pub(crate) fn at_most(&self, limit: usize, arguments: &[&str]) -> Result<Option<Vec<u8>>> {
        let mut command = self.command(arguments);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(MergeError::io("run git"))?;
        let mut bytes = Vec::new();
        // Closing the pipe ends a git that has more to say.
        if let Some(stdout) = child.stdout.take() {
            let read = stdout.take(limit as u64 + 1).read_to_end(&mut bytes);
            read.map_err(MergeError::io("read from git"))?;
        }
        let output = child.wait_with_output();
        if bytes.len() > limit {
            return Ok(None);
        }
        succeeded(arguments, output.map_err(MergeError::io("run git"))?)?;
        Ok(Some(bytes))
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.current_dir(&self.folder).stdin(Stdio::null());
        if self.isolated {
            process::forget_git(&mut command);
            command.env("GIT_CONFIG_GLOBAL", "/dev/null");
            command.env("GIT_CONFIG_NOSYSTEM", "1");
        }
        // Replacements and grafts make one id stand for other content or other parents.
        command.env("GIT_NO_REPLACE_OBJECTS", "1");
        command.env("GIT_GRAFT_FILE", "/dev/null/none");
        command.env("GIT_LITERAL_PATHSPECS", "1");
        command.args(arguments);
        command
    }
}

fn succeeded(arguments: &[&str], output: Output) -> Result<Vec<u8>> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(MergeError::Git {
        command: arguments.first().copied().unwrap_or_default().into(),
        said: process::last_lines(&output.stderr),
    })
}

fn trimmed(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim().to_owned()
}

/// The fields of output that was asked for with `-z`.
pub(crate) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .split(|byte| *byte == 0)
        .filter(|record| !record.is_empty())
}

fn tree_entry(record: &[u8]) -> Option<Entry> {
    let mut halves = record.splitn(2, |byte| *byte == b'\t');
    let mut words = str::from_utf8(halves.next()?).ok()?.split(' ');
    Some(Entry {
        mode: words.next()?.into(),
        object: words.nth(1)?.into(),
        path: halves.next()?.into(),
    })
}
