//! Editing a policy. The editor works on a copy, which replaces the file only once it loads, so no
//! gate ever sees a half-made edit.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use portcullis_gate::{PolicyError, Snapshot};
use portcullis_gate_core::Policy;

use super::policies::mistake;
use crate::model::{Draft, Edit, Edited};

/// Runs the user's editor on the terminal, which the caller has given up.
pub fn edit(mut edit: Edit) -> Edited {
    let file = match &edit.spot.include {
        Some(name) => edit.policy.with_file_name("").join(name),
        None => edit.policy.clone(),
    };
    let draft = match edit.draft.take().map_or_else(|| copy(&file), Ok) {
        Ok(draft) => draft,
        Err(error) => return Edited::Over(Err(format!("{}: {error}", file.display()))),
    };
    revise(edit, &file, &draft).unwrap_or_else(|error| {
        let is_changed = fs::read(&draft.path).is_ok_and(|it| it != draft.original.as_bytes());
        let mut message = format!("Nothing was saved: {error}.");
        if is_changed {
            message += &format!(" Your edit is in {}", draft.path.display());
        } else {
            discard(&draft);
        }
        Edited::Over(Err(message))
    })
}

fn revise(mut edit: Edit, file: &Path, draft: &Draft) -> io::Result<Edited> {
    run_editor(&draft.path, edit.spot.line)?;
    let text = fs::read_to_string(&draft.path)?;
    if text == draft.original {
        discard(draft);
        return Ok(Edited::Over(Ok("The policy is unchanged.".into())));
    }
    if let Err(error) = check(&edit, &text) {
        if let PolicyError::Invalid(error) = &error
            && let Some((spot, _)) = error.problems.first().and_then(|it| mistake(it).at)
            && spot.include == edit.spot.include
        {
            edit.spot = spot;
        }
        edit.draft = Some(draft.clone());
        return Ok(Edited::Rejected(Box::new(edit), error.to_string()));
    }
    if read_or_empty(file)? != draft.original {
        return Err(io::Error::other("the file was changed meanwhile"));
    }
    replace(file, &text)?;
    discard(draft);
    Ok(Edited::Over(Ok(format!("Saved {}", file.display()))))
}

fn copy(file: &Path) -> io::Result<Draft> {
    let original = read_or_empty(file)?;
    let folder = tempfile::Builder::new()
        .prefix("portcullis-")
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir()?;
    let path = folder.keep().join(file.file_name().unwrap_or_default());
    fs::write(&path, &original)?;
    Ok(Draft { path, original })
}

fn discard(draft: &Draft) {
    // A copy that stays behind does no harm.
    let _ = draft.path.parent().map(fs::remove_dir_all);
}

fn read_or_empty(file: &Path) -> io::Result<String> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        read => read,
    }
}

fn run_editor(path: &Path, line: usize) -> io::Result<()> {
    let editor = ["VISUAL", "EDITOR"]
        .into_iter()
        .filter_map(|name| std::env::var(name).ok())
        .find(|editor| !editor.trim().is_empty())
        .unwrap_or_else(|| "vi".into());
    // As for git, the variable holds a shell command. The path never becomes part of its text.
    let status = Command::new("sh")
        .args(["-c", &format!("{editor} \"$@\""), "sh"])
        .args(position(&editor, path, line))
        .status()?;
    if status.success() {
        Ok(())
    } else {
        Err(io::Error::other(format!("`{editor}` ended with {status}")))
    }
}

/// The arguments that open a file at a line. An editor that is not known gets the file alone.
fn position(editor: &str, path: &Path, line: usize) -> Vec<PathBuf> {
    let program = editor.split_whitespace().next().unwrap_or_default();
    let with_line = || format!("{}:{line}", path.display()).into();
    match program.rsplit('/').next().unwrap_or_default() {
        "vi" | "vim" | "nvim" | "nano" | "pico" | "emacs" | "emacsclient" | "micro" | "kak"
        | "joe" | "mg" | "gedit" => vec![format!("+{line}").into(), path.into()],
        "code" | "codium" | "cursor" => vec!["--goto".into(), with_line()],
        "hx" | "subl" | "zed" => vec![with_line()],
        _ => vec![path.into()],
    }
}

fn check(edit: &Edit, text: &str) -> Result<Policy, PolicyError> {
    let Some(include) = &edit.spot.include else {
        return Snapshot::try_text(&edit.policy, text);
    };
    let mut source = edit.source.clone();
    source.includes.insert(include.clone(), text.into());
    Policy::from_source(&source).map_err(PolicyError::Invalid)
}

/// Swaps the new text in whole. A symbolic link stays one, and the file keeps its permissions.
pub(super) fn replace(file: &Path, text: &str) -> io::Result<()> {
    let target = file.canonicalize().unwrap_or_else(|_| file.into());
    let mut fresh = tempfile::NamedTempFile::new_in(target.with_file_name(""))?;
    fresh.write_all(text.as_bytes())?;
    if let Ok(metadata) = target.metadata() {
        fresh.as_file().set_permissions(metadata.permissions())?;
    }
    fresh.as_file().sync_all()?;
    fresh.persist(target)?;
    Ok(())
}
