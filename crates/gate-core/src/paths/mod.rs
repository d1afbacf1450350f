//! Tests on paths, by resolved components.
//!
//! Servers differ in how they read a path: `..` before or after links, a final link followed or
//! not. A test is true only if every such reading matches, and false only if none comes close.

mod pattern;

pub use pattern::{Anchor, BadPathPattern, PathPattern, Root, Segment};
use serde::{Deserialize, Serialize};

use crate::{Truth, text};

/// The longest path that is looked at, in bytes.
const MAX_LENGTH: usize = 4096;

/// What the disk says about symbolic links.
pub trait Links {
    /// An absolute path with every link and `..` followed in order, as far as it exists. Nothing
    /// if a link dangles, loops or cannot be read.
    fn resolve(&self, absolute: &str) -> Option<String>;
}

/// A disk with no links.
#[derive(Clone, Copy, Debug)]
pub struct NoLinks;

impl Links for NoLinks {
    fn resolve(&self, absolute: &str) -> Option<String> {
        Some(normalize(absolute))
    }
}

/// The absolute folders that paths can start from. A path that needs a missing one is unknown.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Folders {
    /// The policy file's folder, for relative paths in the policy.
    pub policy: Option<String>,
    /// `$PROJECT` in the policy.
    pub project: Option<String>,
    /// `~` in the policy or in an argument.
    pub home: Option<String>,
    /// For relative paths in arguments: the call's working folder, or the policy's `relative_to`.
    pub base: Option<String>,
}

/// Everything that a path test may know.
#[derive(Clone, Copy)]
pub struct PathFacts<'a> {
    /// The disk.
    pub links: &'a dyn Links,
    /// Where paths start.
    pub folders: &'a Folders,
}

/// The places that one path argument may mean.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Readings {
    /// Absolute and free of `.` and `..`, but with links not followed.
    pub written: Vec<String>,
    /// What a server might open, replace or remove. Never empty.
    pub resolved: Vec<String>,
}

impl PathFacts<'_> {
    /// No links and no folders: absolute paths are taken as written.
    pub const NONE: PathFacts<'static> = PathFacts {
        links: &NoLinks,
        folders: &Folders {
            policy: None,
            project: None,
            home: None,
            base: None,
        },
    };

    /// Reads an argument as a path; nothing if it is ambiguous or cannot be resolved.
    pub fn read(&self, text: &str) -> Option<Readings> {
        let mut readings = Readings::default();
        for absolute in self.absolute(text)? {
            self.add_readings(&absolute, &mut readings)?;
        }
        Some(readings)
    }

    fn absolute(&self, text: &str) -> Option<Vec<String>> {
        if text.is_empty() || text.len() > MAX_LENGTH || text.contains('\0') || text.trim() != text
        {
            return None;
        }
        let from_base = self
            .folders
            .base
            .as_ref()
            .map(|base| format!("{base}/{text}"));
        if text.starts_with('/') {
            Some(vec![text.into()])
        } else if let Some(rest) = text.strip_prefix('~') {
            // Some servers expand `~`, and others take it for a folder's name.
            let home = self
                .folders
                .home
                .as_ref()
                .filter(|_| rest.is_empty() || rest.starts_with('/'))?;
            Some(
                [format!("{home}{rest}")]
                    .into_iter()
                    .chain(from_base)
                    .collect(),
            )
        } else if text
            .get(..5)
            .is_some_and(|start| start.eq_ignore_ascii_case("file:"))
        {
            let url = url::Url::parse(text)
                .ok()
                .filter(|url| url.query().is_none() && url.fragment().is_none())?;
            // The parser removes `..` without asking the disk, so such a URL has a second reading.
            let plain = !text.contains(['\\', '\t', '\n', '\r'])
                && !text.to_lowercase().replace("%2e", ".").contains("..");
            Some(vec![
                url.to_file_path().ok().filter(|_| plain)?.to_str()?.into(),
            ])
        } else {
            // Some servers expand a leading `$NAME`, to a folder that the gate cannot know.
            let is_plain = !text.starts_with('$') && !text.contains("://");
            Some(vec![from_base.filter(|_| is_plain)?])
        }
    }

    fn add_readings(&self, absolute: &str, readings: &mut Readings) -> Option<()> {
        let written = normalize(absolute);
        let mut found = vec![self.links.resolve(absolute)?];
        if absolute.split('/').any(|component| component == "..") {
            found.push(self.links.resolve(&written)?);
        }
        if found.iter().any(|path| *path != written) {
            // Moving or removing a link touches the link itself.
            for path in [absolute.trim_end_matches('/'), &written] {
                if let Some((folder, name)) = path.rsplit_once('/') {
                    found.push(normalize(&format!(
                        "{}/{name}",
                        self.links.resolve(&format!("{folder}/"))?
                    )));
                }
            }
        }
        readings.written.push(written);
        readings.resolved.append(&mut found);
        readings.resolved.sort();
        readings.resolved.dedup();
        Some(())
    }

    /// The places that a folder named in a policy stands for.
    pub fn read_root(&self, root: &Root) -> Option<Readings> {
        let mut readings = Readings::default();
        self.add_readings(&root.absolute(self.folders)?, &mut readings)?;
        Some(readings)
    }

    pub(crate) fn doubt(&self, text: &str) -> &'static str {
        if self.read(text).is_some() {
            "matches only in another letter case or through a link, or a folder in the policy cannot be resolved"
        } else if self.folders.base.is_none() && !text.starts_with(['/', '~']) {
            "is not an absolute path (give one, or set `relative_to` in the policy)"
        } else {
            "is not a path that can be resolved"
        }
    }
}

impl Readings {
    /// Whether the path is one that the patterns describe.
    pub fn matches(&self, patterns: &[PathPattern], paths: PathFacts<'_>) -> Truth {
        // A recursive read asks this of every file, so a root that patterns share is resolved once.
        let rooted: Vec<_> = patterns
            .chunk_by(|one, next| one.root == next.root)
            .map(|group| {
                (
                    group,
                    group.first().and_then(|it| paths.read_root(&it.root)),
                )
            })
            .collect();
        let test = |path: &str, globs_only: bool| {
            let folded = text::fold(path);
            let asked = rooted
                .iter()
                .flat_map(|(group, root)| group.iter().map(move |pattern| (pattern, root)))
                .filter(|(pattern, _)| pattern.is_glob || !globs_only);
            Truth::any(asked.map(|(pattern, root)| {
                root.as_ref()
                    .map_or(Truth::Unknown, |root| pattern.matches(root, path, &folded))
            }))
        };
        let results: Vec<_> = self.resolved.iter().map(|path| test(path, false)).collect();
        if Truth::all(results.iter().copied()) == Truth::True {
            return Truth::True;
        }
        // `**/.ssh/*` still speaks of `~/.ssh/key` when `.ssh` is a link to a folder of another name.
        let as_written = self
            .written
            .iter()
            .filter(|path| !self.resolved.contains(path))
            .map(|path| test(path, true));
        Truth::any(results.into_iter().chain(as_written)).min(Truth::Unknown)
    }
}

/// An absolute path without `.`, `..` or repeated and trailing separators. Links are not followed.
pub fn normalize(absolute: &str) -> String {
    let mut path = String::with_capacity(absolute.len());
    for component in absolute.split('/') {
        match component {
            "" | "." => {}
            ".." => path.truncate(path.rfind('/').unwrap_or(0)),
            name => path.extend(["/", name]),
        }
    }
    if path.is_empty() { "/".into() } else { path }
}
