//! Why the merge gate could not do its work.

use std::io;

use portcullis_gate::GateError;

/// A fault that stops a command. Messages go into receipts, so what another program said, which
/// may quote the change, is kept apart as the [`detail`](Self::detail).
#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    /// A file or process could not be used.
    #[error("cannot {doing}: {cause}")]
    Io {
        /// What was being done.
        doing: String,
        /// What the system said.
        cause: io::Error,
    },
    /// Git refused.
    #[error("`git {command}` failed")]
    Git {
        /// Its subcommand.
        command: String,
        /// What it said.
        said: String,
    },
    /// A revision names no commit.
    #[error("`{0}` is not a commit in this repository")]
    NoSuchCommit(String),
    /// The two commits are the same.
    #[error("the base and the head are the same commit, so there is no change")]
    NoChange,
    /// The merge would be a tree that nobody reviewed.
    #[error(
        "the head does not contain the base: rebase onto it or merge it in first (in a shallow \
         clone, fetch the history)"
    )]
    Diverged,
    /// The change cannot be shown whole.
    #[error("the change is too large to review: {0}")]
    TooLarge(String),
    /// The settings, or the guard's configuration, are missing or wrong.
    #[error("{0}")]
    Configuration(String),
    /// GitHub's answer is missing, partial or about something else.
    #[error("GitHub: {problem}")]
    GitHub {
        /// What is wrong.
        problem: &'static str,
        /// What `gh` said.
        said: String,
    },
    /// The gate could not be opened, or could not commit.
    #[error(transparent)]
    Gate(#[from] GateError),
    /// The gate's store failed, or lacks something.
    #[error("{0}")]
    Store(String),
    /// A signal asked the gate to stop.
    #[error("the run was interrupted")]
    Interrupted,
}

impl MergeError {
    /// What another program said about it.
    pub fn detail(&self) -> Option<&str> {
        let (Self::Git { said, .. } | Self::GitHub { said, .. }) = self else {
            return None;
        };
        Some(said.trim()).filter(|said| !said.is_empty())
    }

    pub(crate) fn store(cause: impl ToString) -> Self {
        Self::Store(cause.to_string())
    }

    pub(crate) fn io(doing: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io {
            doing: doing.into(),
            cause,
        }
    }
}

pub(crate) type Result<T, E = MergeError> = std::result::Result<T, E>;
