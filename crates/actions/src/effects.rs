//! Collects the actions of one call, and bounds the work spent on it.

use std::collections::HashSet;

use portcullis_gate_core::declaration::{Declarations, Skip};
use portcullis_gate_core::{Action, ActionKind};
use serde_json::{Value, json};

use crate::{Answer, Question, Repository, Surroundings, UNKNOWN, Walk, credential, path};

/// The most actions, commands and listed files that one call may come to.
const MAX_STEPS: usize = 500_000;
/// What one walk of a whole tree counts as, whatever it finds.
const WALK_STEPS: usize = 1000;
/// What a look into one file counts as.
const LOOK_STEPS: usize = 100;

/// How a path is read.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Reading {
    Contents,
    Names,
}

/// How a path is changed.
#[derive(Clone, Copy, Default)]
pub struct Change {
    /// Anything under it may change too.
    pub recursive: bool,
    pub delete: bool,
    /// It was picked by a search or a bare `*`, and not by name.
    pub bulk: bool,
}

pub struct Effects<'a> {
    pub declarations: &'a Declarations,
    pub home: Option<&'a str>,
    surroundings: &'a dyn Surroundings,
    actions: Vec<Action>,
    seen: HashSet<(ActionKind, String)>,
    steps: usize,
}

impl<'a> Effects<'a> {
    pub fn new(
        declarations: &'a Declarations,
        home: Option<&'a str>,
        surroundings: &'a dyn Surroundings,
    ) -> Self {
        Self {
            declarations,
            home,
            surroundings,
            actions: Vec::new(),
            seen: HashSet::new(),
            steps: 0,
        }
    }

    pub fn into_actions(mut self) -> Vec<Action> {
        if self.steps > MAX_STEPS {
            for kind in [ActionKind::Read, ActionKind::Write, ActionKind::Run] {
                self.unknown(kind, "the call does too much to be followed");
            }
        }
        self.actions
    }

    /// Counts some work. Once this is false the call is not understood, and work may stop.
    pub fn spend(&mut self, steps: usize) -> bool {
        self.steps = self.steps.saturating_add(steps);
        self.steps <= MAX_STEPS
    }

    pub fn add(&mut self, kind: ActionKind, arguments: Value) {
        let text = arguments.to_string();
        self.spend(1 + text.len() / 1024);
        if self.seen.insert((kind, text)) {
            self.actions.push(Action { kind, arguments });
        }
    }

    pub fn unknown(&mut self, kind: ActionKind, why: &'static str) {
        self.add(kind, json!({ UNKNOWN: why }));
    }

    pub fn read(&mut self, path: &str, reading: Reading) {
        self.add_read(path, false, reading);
    }

    /// Reads the walk's root, and if that is a folder, each file that the walk opens.
    pub fn read_tree(&mut self, walk: Walk) {
        let root = walk.root.clone();
        let is_folder = self.is_folder(&root);
        self.add_read(&root, is_folder, Reading::Contents);
        if is_folder {
            for file in self.walk(walk) {
                self.read(&path::join(&root, &file), Reading::Contents);
            }
        }
    }

    fn add_read(&mut self, path: &str, recursive: bool, reading: Reading) {
        let names_only = reading == Reading::Names;
        let credential = !names_only && self.has_credential(path);
        let arguments = json!({
            "path": path,
            "recursive": recursive,
            "names_only": names_only,
            "credential": credential,
        });
        self.add(ActionKind::Read, arguments);
    }

    fn has_credential(&mut self, path: &str) -> bool {
        credential::is_candidate(path) && {
            let path = self.past_missing_folders(path);
            self.ask(Question::Credential(path), LOOK_STEPS) == Answer::Credential
        }
    }

    pub fn write(&mut self, path: &str, change: Change) {
        let arguments = json!({
            "path": path,
            "recursive": change.recursive,
            "delete": change.delete,
            "bulk": change.bulk,
        });
        self.add(ActionKind::Write, arguments);
    }

    pub fn fetch(&mut self, url: &str) {
        self.add(ActionKind::Fetch, json!({ "url": url }));
    }

    pub fn kind(&mut self, path: &str) -> Answer {
        let path = self.past_missing_folders(path);
        self.ask(Question::Kind(path), 1)
    }

    /// The line may make a folder before it uses it, and then `new/..` leads back to what is there.
    fn past_missing_folders(&mut self, path: &str) -> String {
        if !path.contains("/..") {
            return path.into();
        }
        let mut reached = String::from("/");
        for name in path.split('/') {
            let leaves_missing = name == ".."
                && path::name(&reached) != ".."
                && self.ask(Question::Kind(reached.clone()), 1) == Answer::Nothing;
            if !self.spend(reached.len() / 1024) {
                break;
            }
            reached = if leaves_missing {
                path::parent(&reached).into()
            } else {
                path::join(&reached, name)
            };
        }
        reached
    }

    pub fn is_folder(&mut self, path: &str) -> bool {
        self.kind(path) == Answer::Folder
    }

    pub fn repository(&mut self, folder: &str) -> Option<Repository> {
        match self.ask(Question::Repository(folder.into()), 1) {
            Answer::Repository(repository) => Some(repository),
            Answer::Nothing | Answer::File | Answer::Folder => None,
            Answer::Found(_) | Answer::Partial(_) | Answer::Credential => None,
        }
    }

    /// What a walk finds. If that is not everything, the call is not understood.
    pub fn walk(&mut self, mut walk: Walk) -> Vec<String> {
        walk.root = self.past_missing_folders(&walk.root);
        let steps = if walk.depth == Some(1) {
            10
        } else {
            WALK_STEPS
        };
        let found = match self.ask(Question::Walk(walk), steps) {
            Answer::Found(found) => found,
            Answer::Partial(found) => {
                let why = "a folder has too many files, or some that cannot be listed";
                self.unknown(ActionKind::Read, why);
                found
            }
            Answer::Nothing | Answer::File | Answer::Folder => Vec::new(),
            Answer::Repository(_) | Answer::Credential => Vec::new(),
        };
        self.spend(found.len());
        found
    }

    /// The names in a folder. A subfolder's ends with `/`.
    pub fn list(&mut self, folder: &str) -> Vec<String> {
        self.walk(Walk {
            root: folder.into(),
            skips: [Skip::Links].into(),
            depth: Some(1),
            everything: true,
            ..Walk::default()
        })
    }

    fn ask(&mut self, question: Question, steps: usize) -> Answer {
        if self.spend(steps) {
            self.surroundings.answer(&question)
        } else {
            Answer::Nothing
        }
    }
}
