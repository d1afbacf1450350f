//! What the real disk says about the folders that a call would read.

use std::fs;
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;
use ignore::types::TypesBuilder;
use portcullis_actions::{
    Answer, Filter, Question, Repository, Surroundings, Walk, has_credential,
};
use portcullis_gate_core::declaration::Skip;

/// The most files that one walk may find.
const MAX_FOUND: usize = 100_000;
/// The most entries that the walks for one call may look at.
const MAX_VISITED: usize = 1_000_000;
const MAX_POINTER_BYTES: u64 = 4096;
/// The most of a settings file that is searched for a credential.
const MAX_SETTINGS_BYTES: u64 = 1 << 20;

/// The disk during one decision.
#[derive(Default)]
pub(crate) struct Disk {
    visited: Arc<AtomicUsize>,
}

impl Surroundings for Disk {
    fn answer(&self, question: &Question) -> Answer {
        match question {
            Question::Kind(path) => match fs::metadata(path) {
                Ok(metadata) if metadata.is_dir() => Answer::Folder,
                Ok(_) => Answer::File,
                Err(_) => Answer::Nothing,
            },
            Question::Walk(walk) if Path::new(&walk.root).is_dir() => self.walk(walk),
            Question::Walk(_) => Answer::Nothing,
            Question::Credential(file) => credential(Path::new(file)),
            Question::Repository(folder) => {
                repository(folder).map_or(Answer::Nothing, Answer::Repository)
            }
        }
    }
}

impl Disk {
    fn walk(&self, walk: &Walk) -> Answer {
        let Ok(walker) = self.walker(walk) else {
            return Answer::Partial(Vec::new());
        };
        let admits = walk.admits();
        let (mut found, mut is_whole) = (Vec::new(), true);
        for entry in walker {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    // A link that leads nowhere has nothing to read.
                    is_whole &= error
                        .io_error()
                        .is_some_and(|it| it.kind() == ErrorKind::NotFound);
                    continue;
                }
            };
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            let is_link = entry.file_type().is_some_and(|kind| kind.is_symlink());
            let counts = entry.depth() > 0 && (walk.everything || !(is_folder || is_link));
            if !counts || !admits(&entry.file_name().to_string_lossy()) {
                continue;
            }
            match entry
                .path()
                .strip_prefix(&walk.root)
                .ok()
                .and_then(Path::to_str)
            {
                Some(_) if found.len() == MAX_FOUND => return Answer::Partial(found),
                Some(path) if is_folder => found.push(format!("{path}/")),
                Some(path) => found.push(path.into()),
                None => is_whole = false,
            }
        }
        found.sort();
        if is_whole && self.visited.load(Ordering::Relaxed) <= MAX_VISITED {
            Answer::Found(found)
        } else {
            Answer::Partial(found)
        }
    }

    /// ripgrep's own walker, so that its ignore rules, globs and types mean what they mean there.
    fn walker(&self, walk: &Walk) -> Result<ignore::Walk, ignore::Error> {
        let skips = |skip| walk.skips.contains(&skip);
        let (by_git, by_search) = (skips(Skip::GitIgnored), skips(Skip::SearchIgnored));
        let mut builder = WalkBuilder::new(&walk.root);
        builder
            .current_dir(walk.base.as_ref().unwrap_or(&walk.root))
            .hidden(skips(Skip::Hidden))
            .follow_links(!skips(Skip::Links))
            .max_depth(walk.depth)
            .parents(by_git || by_search)
            .ignore(by_search)
            .git_ignore(by_git)
            .git_exclude(by_git)
            .git_global(by_git);
        if by_search {
            builder.add_custom_ignore_filename(".rgignore");
        }
        narrow(&mut builder, walk)?;
        let (visited, enters) = (Arc::clone(&self.visited), walk.enters());
        builder.filter_entry(move |entry| {
            let name = entry.file_name().to_string_lossy();
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            let is_closed = is_folder && (!enters(&name) || (by_git && name == ".git"));
            visited.fetch_add(1, Ordering::Relaxed) < MAX_VISITED && !is_closed
        });
        Ok(builder.build())
    }
}

fn narrow(builder: &mut WalkBuilder, walk: &Walk) -> Result<(), ignore::Error> {
    let mut globs = OverrideBuilder::new(walk.base.as_ref().unwrap_or(&walk.root));
    let mut types = None;
    for filter in &walk.filters {
        match filter {
            Filter::Glob(glob) => _ = globs.add(glob)?,
            Filter::FileType(name) => _ = types.get_or_insert_with(known_types).select(name),
            Filter::Include(_) | Filter::Exclude(_) | Filter::ExcludeFolder(_) => {}
        }
    }
    builder.overrides(globs.build()?);
    if let Some(types) = types {
        builder.types(types.build()?);
    }
    Ok(())
}

fn known_types() -> TypesBuilder {
    let mut types = TypesBuilder::new();
    types.add_defaults();
    types
}

fn repository(folder: &str) -> Option<Repository> {
    let folder = fs::canonicalize(folder).ok()?;
    let root = folder.ancestors().find(|it| it.join(".git").exists())?;
    // In a linked working tree, `.git` is a file that names the real folder.
    let own = pointer(&root.join(".git"), "gitdir: ").unwrap_or(".git".into());
    let branch = pointer(&root.join(own).join("HEAD"), "ref: refs/heads/");
    Some(Repository {
        root: root.to_str()?.into(),
        // With the reftable format, this file holds only a placeholder.
        branch: branch.filter(|name| name != ".invalid"),
    })
}

fn credential(file: &Path) -> Answer {
    // Opening a named pipe would wait for a writer.
    if !file.is_file() {
        return Answer::Nothing;
    }
    let mut content = Vec::new();
    let read =
        fs::File::open(file).and_then(|it| it.take(MAX_SETTINGS_BYTES).read_to_end(&mut content));
    let is_whole = read.is_ok_and(|length| (length as u64) < MAX_SETTINGS_BYTES);
    if is_whole && !has_credential(&content) {
        Answer::File
    } else {
        Answer::Credential
    }
}

/// What follows `prefix` in a one-line file.
fn pointer(file: &Path, prefix: &str) -> Option<String> {
    // Opening a named pipe would wait for a writer.
    let file = file.is_file().then(|| fs::File::open(file).ok())??;
    let text = std::io::read_to_string(file.take(MAX_POINTER_BYTES)).ok()?;
    Some(text.strip_prefix(prefix)?.trim_end().into())
}
