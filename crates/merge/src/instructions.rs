//! The files that steer a reviewer. In its checkout they are the base's, never the change's.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use globset::GlobSet;
use portcullis_gate_core::paths::normalize;
use portcullis_gate_core::text::fold;

use crate::change::Change;
use crate::error::Result;
use crate::git::{Entry, Repository};

/// Files and folders that coding agents load by themselves, at any depth and in any letter case.
const NAMES: &str = ".agent .agents .aider.conf.yml .amazonq .claude .claude.json .clinerules \
    .codex .continue .copilot .cursor .cursorignore .cursorrules .env .gemini .geminiignore \
    .goosehints .ignore .junie .kiro .mcp.json .opencode .portcullis .qwen .rgignore .roo .rules \
    .windsurf .windsurfrules agent.md agents.md agents.override.md claude.local.md claude.md \
    gemini.md opencode.json opencode.jsonc qwen.md";

/// The same, by their path from the top.
const PATHS: &str = ".github/agents .github/copilot .github/copilot-instructions.md \
    .github/hooks .github/instructions .github/mcp.json .github/prompts .github/skills \
    .vscode/mcp.json";

/// The changed paths that a reviewer must see as they are in the base: instructions and settings,
/// files that the reviewers' commands name, those that match `extra`, and what any of them loads.
pub(crate) fn held_back(
    git: &Repository,
    change: &Change,
    commands: &[Vec<String>],
    extra: &GlobSet,
) -> Result<Vec<Entry>> {
    let tree = git.tree(&change.base)?;
    let mut trusted = Trusted {
        extra,
        files: commands
            .iter()
            .flatten()
            .map(|word| named_by(word))
            .collect(),
        folders: PATHS.split(' ').map(str::to_owned).collect(),
    };
    let mut unread: Vec<_> = tree.iter().map(|entry| (entry, entry.name())).collect();
    loop {
        let found: Vec<_> = unread
            .extract_if(.., |(_, name)| trusted.covers(name))
            .collect();
        if found.is_empty() {
            break;
        }
        for (entry, name) in found {
            trusted.follow(git, entry, &name)?;
        }
    }
    let changed = change.entries.iter();
    let held = changed.filter(|entry| trusted.covers(&entry.name()));
    Ok(held.cloned().collect())
}

/// Paths from the top of the repository, with their case folded.
struct Trusted<'a> {
    extra: &'a GlobSet,
    files: BTreeSet<String>,
    /// These count with everything below them.
    folders: BTreeSet<String>,
}

impl Trusted<'_> {
    fn covers(&self, path: &str) -> bool {
        let folded = fold(path);
        let mut upwards = std::iter::successors(Some(&*folded), |path| parent(path));
        // A link in place of a folder on the way would redirect a trusted path.
        let as_folder = format!("{folded}/");
        let leads_into = |paths: &BTreeSet<String>| {
            let next = paths.range::<String, _>(&as_folder..).next();
            next.is_some_and(|path| path.starts_with(&as_folder))
        };
        folded.split('/').any(is_known_name)
            || self.files.contains(&*folded)
            || upwards.any(|folder| self.folders.contains(folder))
            || leads_into(&self.files)
            || leads_into(&self.folders)
            || self.extra.is_match(path)
    }

    /// Adds what a trusted file of the base links to, imports with `@path` or names as a setting.
    fn follow(&mut self, git: &Repository, entry: &Entry, name: &str) -> Result<()> {
        let is_settings = (name.ends_with(".json") || name.ends_with(".toml"))
            && !name.starts_with(".portcullis/");
        if !(entry.is_link() || is_settings || name.ends_with(".md")) || entry.mode == "160000" {
            return Ok(());
        }
        let content = git.blob(&entry.object)?;
        let content = String::from_utf8_lossy(&content);
        let folder = parent(name).unwrap_or_default();
        if entry.is_link() {
            self.folders.insert(resolve(folder, &content));
            return Ok(());
        }
        let words = content.split(|c: char| !c.is_alphanumeric() && !"@$/._-".contains(c));
        for word in words.map(|word| word.trim_end_matches('.')) {
            if let Some(import) = word.strip_prefix('@') {
                self.files.insert(resolve(folder, import));
            } else if is_settings && word.contains(['/', '.']) {
                // A hook's script is often written `$PROJECT_DIR/scripts/check.sh`.
                let from_variable = word.strip_prefix('$').and_then(|word| word.split_once('/'));
                let path = from_variable.map_or(word, |(_, path)| path);
                self.files.insert(resolve("", path));
            }
        }
        Ok(())
    }
}

fn is_known_name(name: &str) -> bool {
    static KNOWN: LazyLock<BTreeSet<&str>> = LazyLock::new(|| NAMES.split(' ').collect());
    KNOWN.contains(name)
}

/// The path that a word of a command, such as `./review.sh` or `--rules=a.toml`, may be.
fn named_by(word: &str) -> String {
    resolve("", word.split_once('=').map_or(word, |(_, value)| value))
}

fn resolve(folder: &str, path: &str) -> String {
    let absolute = normalize(&format!("/{folder}/{path}"));
    fold(absolute.trim_start_matches('/')).into_owned()
}

fn parent(path: &str) -> Option<&str> {
    path.rsplit_once('/').map(|(folder, _)| folder)
}
