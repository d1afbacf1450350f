//! Why a host's settings could not be read or changed.

use std::io;
use std::path::{Path, PathBuf};

pub(crate) type Result<T, E = SetupError> = std::result::Result<T, E>;

/// Why a host's settings could not be read or changed.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A file does not hold what its host expects.
    #[error("{}: {cause}", path.display())]
    Malformed {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// Another program wrote to a file after the change to it was worked out.
    #[error("{} has changed meanwhile, and was left alone. Try again", .0.display())]
    Changed(PathBuf),
    /// Settings are text, so they cannot hold this path.
    #[error("{} is not valid UTF-8", .0.display())]
    NotText(PathBuf),
    /// The hosts keep their settings in the user's home folder.
    #[error("the user's home folder is not known: set HOME")]
    NoUserHome,
}

impl SetupError {
    pub(crate) fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File {
            path: path.into(),
            cause,
        }
    }
}
