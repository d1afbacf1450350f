//! Writing a home's files so that they are whole, synced and for their owner only.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use tempfile::{NamedTempFile, TempDir};

use crate::error::{GateError, Result};

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

pub(crate) fn make_folder(path: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(GateError::file(path))
}

/// Writes a file, in place of any that is there.
pub(crate) fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    write(path, bytes, |file| file.persist(path))
}

/// Writes a file, and fails if there is one.
pub(crate) fn write_new(path: &Path, bytes: &[u8]) -> Result<()> {
    write(path, bytes, |file| file.persist_noclobber(path))
}

fn write(
    path: &Path,
    bytes: &[u8],
    persist: impl FnOnce(NamedTempFile) -> std::result::Result<File, tempfile::PersistError>,
) -> Result<()> {
    let write = || {
        let mut file = NamedTempFile::new_in(folder_of(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        persist(file)?;
        File::open(folder_of(path))?.sync_all()
    };
    write().map_err(GateError::file(path))
}

/// Copies a folder's files and subfolders, but for those of its own entries that `skips` names.
pub(crate) fn copy_folder(from: &Path, to: &Path, skips: &dyn Fn(&str) -> bool) -> Result<()> {
    make_folder(to)?;
    for entry in from.read_dir().map_err(GateError::file(from))? {
        let name = entry.map_err(GateError::file(from))?.file_name();
        let (from, to) = (from.join(&name), to.join(&name));
        if skips(&name.to_string_lossy()) {
            continue;
        } else if from.is_dir() {
            copy_folder(&from, &to, &|_| false)?;
        } else if from.is_file() {
            write_whole(&to, &fs::read(&from).map_err(GateError::file(&from))?)?;
        }
    }
    Ok(())
}

/// Fills a folder beside `path`, and gives it that name only if all goes well. `path` must be
/// missing or empty, and not inside `source`.
pub(crate) fn fill_new_folder<T>(
    path: &Path,
    source: &Path,
    fill: impl FnOnce(&Path) -> Result<T>,
) -> Result<T> {
    let invalid = |problem| GateError::Invalid(format!("{} {problem}", path.display()));
    if path.exists()
        && !path
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none())
    {
        return Err(invalid(
            "is there already; name a new or empty folder".into(),
        ));
    }
    let beside = folder_of(path);
    let resolved = |path: &Path| path.canonicalize().map_err(GateError::file(path));
    if resolved(beside)?.starts_with(resolved(source)?) {
        return Err(invalid(format!("must be outside {}", source.display())));
    }
    let draft: TempDir = tempfile::Builder::new()
        .prefix(".portcullis-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(beside)
        .map_err(GateError::file(beside))?;
    let value = fill(draft.path())?;
    fs::rename(draft.path(), path)
        .and_then(|()| File::open(beside)?.sync_all())
        .map_err(GateError::file(path))?;
    Ok(value)
}
