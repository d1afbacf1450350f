//! The git hooks that reject a push.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::{Guard, Rejection, Update, short_name};
use crate::error::{MergeError, Result};
use crate::git::Repository;

const HEADER: &str = "#!/bin/sh\n# Written by `portcullis merge protect`.\n";

/// Which of git's hooks.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Hook {
    /// In the repository that is pushed to.
    PreReceive,
    /// In the clone that pushes. `git push --no-verify` skips it.
    PrePush,
}

struct Line<'a> {
    reference: &'a str,
    old: &'a str,
    new: &'a str,
}

/// Judges what git gives a hook on its standard input: one answer for each protected branch.
pub fn check_push(repository: &Repository, hook: Hook, input: &str) -> Result<Vec<Update>> {
    let lines: Option<Vec<_>> = input.lines().map(|line| hook.read(line)).collect();
    let lines = lines.ok_or_else(|| {
        MergeError::Configuration(format!("the input is not that of a {} hook", hook.name()))
    })?;
    let guard = Guard::read(repository)?;
    let aliases = repository.line(&["for-each-ref", "--format=%(refname) %(symref)"])?;
    let aliases = aliases.lines().filter_map(|line| line.split_once(' '));
    let aliases: BTreeMap<_, _> = aliases.collect();
    let arriving: Vec<_> = lines.iter().map(|it| (it.reference, it.new)).collect();
    let mut updates = Vec::new();
    for &Line {
        reference,
        old,
        new,
    } in &lines
    {
        let admitted = match &guard {
            None => Err(Rejection::NotConfigured),
            Some(guard) => {
                // A push to a symbolic ref moves the branch that it points to.
                let behind = || guard.protection(aliases.get(reference)?);
                let Some(protection) = guard.protection(reference).or_else(behind) else {
                    continue;
                };
                protection.judge(repository, (old, new), &arriving)?
            }
        };
        updates.push(Update {
            branch: short_name(reference).into(),
            old: old.into(),
            new: new.into(),
            admitted,
        });
    }
    Ok(updates)
}

/// Installs `pre-receive` in a bare repository and `pre-push` in any other, unless told which.
/// It never replaces a hook that it did not write.
pub fn install_hook(
    repository: &Repository,
    hook: Option<Hook>,
    program: &Path,
) -> Result<PathBuf> {
    let hook = match (hook, repository.work_tree()?) {
        (Some(hook), _) => hook,
        (None, Some(_)) => Hook::PrePush,
        (None, None) => Hook::PreReceive,
    };
    let program = program.to_string_lossy().replace('\'', r"'\''");
    let call = format!("'{program}' merge hook {}", hook.name());
    let folder = repository.git_path("hooks")?;
    let path = folder.join(hook.name());
    let by_hand = |why: &str| {
        MergeError::Configuration(format!(
            "the branch is not protected yet: {why}. Make {} run `{call}` with its standard input \
             and fail when that does",
            path.display()
        ))
    };
    // Such a folder is part of the work tree, or serves other repositories too.
    if folder != repository.common_folder()?.join("hooks") {
        return Err(by_hand("`core.hooksPath` puts the hooks elsewhere"));
    }
    let is_ours = fs::read(&path).is_ok_and(|script| script.starts_with(HEADER.as_bytes()));
    if path.symlink_metadata().is_ok() && !is_ours {
        return Err(by_hand("there is a hook already"));
    }
    // Git passes over a hook that is empty or not executable, so it appears whole.
    let draft = path.with_extension("new");
    fs::create_dir_all(&folder)
        .and_then(|()| fs::write(&draft, format!("{HEADER}exec {call}\n")))
        .and_then(|()| fs::set_permissions(&draft, Permissions::from_mode(0o755)))
        .and_then(|()| fs::rename(&draft, &path))
        .map_err(MergeError::io(format!("write {}", path.display())))?;
    Ok(path)
}

impl Hook {
    /// Git's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::PreReceive => "pre-receive",
            Self::PrePush => "pre-push",
        }
    }

    fn read(self, line: &str) -> Option<Line<'_>> {
        // From the right, since `pre-push` starts with whatever the user typed, spaces and all.
        let mut words = line.rsplit(' ');
        let words = [words.next()?, words.next()?, words.next()?];
        let (reference, old, new) = match (self, words) {
            (Self::PreReceive, [reference, new, old]) | (Self::PrePush, [old, reference, new]) => {
                (reference, old, new)
            }
        };
        let is_id = |id: &str| id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        (is_id(old) && is_id(new)).then_some(Line {
            reference,
            old,
            new,
        })
    }
}

impl FromStr for Hook {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let mut hooks = [Self::PreReceive, Self::PrePush].into_iter();
        let hook = hooks.find(|hook| hook.name() == name);
        hook.ok_or("expected `pre-receive` or `pre-push`")
    }
}
