//! A policy's file and its includes, and which of two definitions of one name stands.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::error::quoted;
use super::file::File;
use super::node::{Node, Read};
use super::{Include, LoadError, MAX_INCLUDE_DEPTH, MAX_INCLUDES};
use crate::PolicySource;

/// Room for the text of each include, which parsed files borrow.
type Texts = [OnceCell<String>; MAX_INCLUDES];

pub(super) fn room_for_texts() -> Texts {
    [const { OnceCell::new() }; MAX_INCLUDES]
}

/// The files of a policy. Each comes after all that it includes, so its own is the last.
pub(super) struct Files<'a> {
    files: Vec<File<'a>>,
    /// For each file, the positions of those that it includes, directly or not.
    below: Vec<BTreeSet<usize>>,
    includes: BTreeMap<String, String>,
}

/// One pass over the includes.
struct Walk<'a, 'b> {
    found: Files<'a>,
    texts: std::slice::Iter<'a, OnceCell<String>>,
    include: &'b mut Include<'b>,
    open: Vec<String>,
}

impl<'a> Files<'a> {
    pub(super) fn gather<'b>(
        text: &'a str,
        texts: &'a Texts,
        include: &'b mut Include<'b>,
    ) -> Self {
        let mut walk = Walk {
            found: Self {
                files: Vec::new(),
                below: Vec::new(),
                includes: BTreeMap::new(),
            },
            texts: texts.iter(),
            include,
            open: Vec::new(),
        };
        walk.add(File::parse(None, text));
        walk.found
    }

    pub(super) fn roots(&self) -> impl Iterator<Item = Node<'_>> {
        self.files.iter().map(|file| file.root())
    }

    pub(super) fn have_problems(&self) -> bool {
        let mut files = self.files.iter();
        files.any(|file| !file.problems.borrow().is_empty())
    }

    /// The top-level setting in force.
    pub(super) fn setting(&self, key: &str) -> Option<Node<'_>> {
        let standing = self.standing(|root| {
            let setting = root.get(key);
            setting.map(|it| (it.key, it)).into_iter().collect()
        });
        standing.first().map(|(_, setting)| *setting)
    }

    /// The members in force of a top-level table, such as `[operators]`.
    pub(super) fn members(&self, key: &str) -> Vec<Node<'_>> {
        let standing = self.standing(|root| {
            let members = root.get(key).and_then(|table| table.members().ok());
            members
                .into_iter()
                .flatten()
                .map(|it| (it.key, it))
                .collect()
        });
        standing.into_iter().map(|(_, member)| member).collect()
    }

    /// The definitions in force. One replaces another of its name only from a file that includes
    /// the other's, so the order of includes never matters.
    pub(super) fn standing<'n>(
        &'n self,
        mut definitions: impl FnMut(Node<'n>) -> Vec<(&'n str, Node<'n>)>,
    ) -> Vec<(&'n str, Node<'n>)> {
        let by_file: Vec<_> = self.roots().map(&mut definitions).collect();
        let mut winners = HashMap::<&str, (usize, Node<'n>)>::default();
        let mut standing = Vec::new();
        for (position, defined) in by_file.into_iter().enumerate().rev() {
            for (name, node) in defined {
                let Some((winning_file, winner)) = winners.get(name).filter(|_| !name.is_empty())
                else {
                    winners.insert(name, (position, node));
                    standing.push((name, node));
                    continue;
                };
                let below = self.below.get(*winning_file);
                if winner.key != node.key || !below.is_some_and(|it| it.contains(&position)) {
                    report_clash(name, *winner, node);
                }
            }
        }
        standing
    }

    /// All the text, provided that no problem was found in it.
    pub(super) fn finish(self, text: &str) -> Result<PolicySource, LoadError> {
        let files = self.files.iter();
        let mut problems: Vec<_> = files.flat_map(|file| file.problems.take()).collect();
        problems.sort_by(|a, b| (&a.include, a.span.start).cmp(&(&b.include, b.span.start)));
        problems.dedup();
        let source = PolicySource {
            text: text.into(),
            includes: self.includes,
        };
        if problems.is_empty() {
            Ok(source)
        } else {
            Err(LoadError { problems, source })
        }
    }
}

pub(super) fn report_clash(name: &str, first: Node<'_>, second: Node<'_>) {
    let file = match &first.file.include {
        same if *same == second.file.include => String::new(),
        Some(include) => format!(" of {}", quoted(include)),
        None => " of the policy".into(),
    };
    let message = format!(
        "{} is also defined on line {}{file}",
        quoted(name),
        first.line()
    );
    let suggestion = if file.is_empty() || first.key != second.key {
        "give each its own id"
    } else {
        "define it in the including file, which replaces both"
    };
    second
        .get("id")
        .unwrap_or(second)
        .advise(message, suggestion);
}

impl<'a> Walk<'a, '_> {
    /// Adds a file after its includes, and gives its position.
    fn add(&mut self, file: File<'a>) -> usize {
        let mut below = BTreeSet::new();
        let listed = file
            .root()
            .optional("include", |list| list.each(|item| self.follow(item)));
        for position in listed.into_iter().flatten().flatten() {
            below.insert(position);
            below.extend(self.found.below.get(position).into_iter().flatten());
        }
        self.found.files.push(file);
        self.found.below.push(below);
        self.found.files.len() - 1
    }

    fn follow(&mut self, item: Node<'_>) -> Read<usize> {
        let name = beside(item.file.include.as_deref(), item.name()?);
        let mut files = self.found.files.iter();
        if let Some(position) = files.position(|file| file.include.as_ref() == Some(&name)) {
            return Ok(position);
        }
        if self.open.contains(&name) {
            return Err(item.reject(format!("{} includes itself", quoted(&name))));
        }
        if self.open.len() == MAX_INCLUDE_DEPTH {
            return Err(item.reject(format!("includes nest more than {MAX_INCLUDE_DEPTH} deep")));
        }
        let room = self.texts.next();
        let room = room.ok_or_else(|| item.reject(format!("more than {MAX_INCLUDES} includes")))?;
        let text = (self.include)(&name)
            .map_err(|cause| item.reject(format!("cannot include {}: {cause}", quoted(&name))))?;
        self.found.includes.insert(name.clone(), text.clone());
        self.open.push(name.clone());
        let position = self.add(File::parse(Some(name), room.get_or_init(|| text)));
        self.open.pop();
        Ok(position)
    }
}

/// A relative path in an included file starts at that file's folder.
fn beside(including: Option<&str>, name: &str) -> String {
    let is_relative_path = name.contains(['/', '.']) && !name.starts_with(['/', '~']);
    match including.and_then(|path| path.rsplit_once('/')) {
        Some((folder, _)) if is_relative_path => {
            format!("{folder}/{}", name.trim_start_matches("./"))
        }
        _ => name.into(),
    }
}
