//! Changes to files, worked out in full before any is made.

use std::fs::{self, DirBuilder};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::document::Document;
use crate::error::{Result, SetupError};

/// One file's text before and after. `None` means that the file does not exist.
#[derive(Clone, Debug)]
pub struct Change {
    /// The file.
    pub path: PathBuf,
    /// What it holds now.
    pub before: Option<String>,
    /// What it will hold.
    pub after: Option<String>,
}

/// Changes that have not been made yet.
#[derive(Debug, Default)]
pub struct Plan(Vec<Change>);

impl Plan {
    /// The files that would be different.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.0.iter().filter(|change| change.before != change.after)
    }

    /// Makes the changes, in order. Each file is replaced in one step.
    pub fn apply(&self) -> Result<()> {
        for change in self.changes() {
            if text_of(&change.path)? != change.before {
                return Err(SetupError::Changed(change.path.clone()));
            }
        }
        self.changes().try_for_each(|change| {
            let done = match &change.after {
                Some(text) => replace(&change.path, text),
                None => fs::remove_file(&change.path),
            };
            done.map_err(SetupError::file(&change.path))
        })
    }

    /// Gives a file this text, or removes it.
    pub(crate) fn put(&mut self, path: &Path, after: Option<String>) -> Result<()> {
        match self.0.iter_mut().find(|change| change.path == path) {
            Some(change) => change.after = after,
            None => self.0.push(Change {
                path: path.into(),
                before: text_of(path)?,
                after,
            }),
        }
        Ok(())
    }

    /// The text that a file will have.
    pub(crate) fn text(&self, path: &Path) -> Result<Option<String>> {
        match self.0.iter().find(|change| change.path == path) {
            Some(change) => Ok(change.after.clone()),
            None => text_of(path),
        }
    }

    /// Edits a settings file, on top of the changes so far. An edit that alters no value is dropped.
    pub(super) fn edit(
        &mut self,
        path: &Path,
        edit: impl FnOnce(&mut Document) -> Result<()>,
    ) -> Result<()> {
        let mut document = Document::parse(path, &self.text(path)?.unwrap_or_default())?;
        let before = document.value()?;
        edit(&mut document)?;
        if document.value()? == before {
            return Ok(());
        }
        self.put(path, Some(document.to_string()))
    }
}

pub(super) fn text_of(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        read => read.map(Some).map_err(SetupError::file(path)),
    }
}

/// A link stays a link, and a file keeps its owner and mode. A new one is for its owner only.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = path.with_file_name("");
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)?;
    let mut file = NamedTempFile::new_in(&folder)?;
    file.write_all(text.as_bytes())?;
    if let Ok(old) = fs::metadata(&path) {
        fchown(&file, Some(old.uid()), None)?;
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}
