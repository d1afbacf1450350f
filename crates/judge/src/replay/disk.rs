//! What is known of the disk of a past decision.
//!
//! Its facts keep only the answers that were out of the ordinary. So the decision is first made
//! again under its own policy, to learn which questions it asked. Any other has no answer.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use portcullis_actions::{Answer, Question, Surroundings};
use portcullis_gate_core::paths::{Folders, Links, Root, normalize};
use portcullis_gate_core::{Condition, PathFacts, Policy};

use crate::{Facts, proof};

/// Where paths lead; nowhere if they cannot be resolved.
pub(super) type Resolved = BTreeMap<String, Option<String>>;

/// Notes each path that is asked about.
pub(super) struct NotedLinks<'a> {
    links: &'a dyn Links,
    noted: RefCell<Resolved>,
}

/// Notes each question that is put.
pub(super) struct NotedSurroundings<'a> {
    facts: &'a Facts,
    noted: RefCell<BTreeSet<Question>>,
}

/// Answers what the past decision learned, and notices any other question.
pub(super) struct Recalled<'a> {
    facts: &'a Facts,
    links: Resolved,
    /// The ends of those links. None has a link anywhere in it.
    plain: BTreeSet<String>,
    questions: BTreeSet<Question>,
    roots: &'a Resolved,
    pub has_gap: Cell<bool>,
}

/// The folders that a candidate itself names. They are no facts of a call, and stand for what they
/// would if the candidate were enforced now.
pub(super) struct Roots {
    named: Vec<Root>,
    disk: Box<dyn Links>,
    last: Option<(Folders, Resolved)>,
}

impl<'a> NotedLinks<'a> {
    pub fn new(links: &'a dyn Links) -> Self {
        Self {
            links,
            noted: RefCell::default(),
        }
    }
}

impl Links for NotedLinks<'_> {
    fn resolve(&self, absolute: &str) -> Option<String> {
        let resolved = self.links.resolve(absolute);
        self.noted
            .borrow_mut()
            .insert(absolute.into(), resolved.clone());
        resolved
    }
}

impl<'a> NotedSurroundings<'a> {
    pub fn new(facts: &'a Facts) -> Self {
        Self {
            facts,
            noted: RefCell::default(),
        }
    }
}

impl Surroundings for NotedSurroundings<'_> {
    fn answer(&self, question: &Question) -> Answer {
        self.noted.borrow_mut().insert(question.clone());
        self.facts.surroundings.answer(question)
    }
}

impl<'a> Recalled<'a> {
    pub fn new(
        links: NotedLinks<'_>,
        surroundings: NotedSurroundings<'a>,
        roots: &'a Resolved,
    ) -> Self {
        let links = links.noted.into_inner();
        Self {
            facts: surroundings.facts,
            plain: links
                .values()
                .flatten()
                .map(|it| format!("{it}/"))
                .collect(),
            links,
            questions: surroundings.noted.into_inner(),
            roots,
            has_gap: Cell::default(),
        }
    }

    fn is_plain(&self, absolute: &str) -> bool {
        let folder = format!("{}/", absolute.trim_end_matches('/'));
        let mut later = self.plain.range(folder.clone()..);
        later.next().is_some_and(|path| path.starts_with(&folder))
    }
}

impl Links for Recalled<'_> {
    fn resolve(&self, absolute: &str) -> Option<String> {
        if let Some(resolved) = self.links.get(absolute) {
            return resolved.clone();
        }
        if self.is_plain(absolute) {
            return Some(normalize(absolute));
        }
        let root = self.roots.get(absolute);
        self.has_gap.set(self.has_gap.get() || root.is_none());
        root?.clone()
    }
}

impl Surroundings for Recalled<'_> {
    fn answer(&self, question: &Question) -> Answer {
        self.has_gap
            .set(self.has_gap.get() || !self.questions.contains(question));
        self.facts.surroundings.answer(question)
    }
}

impl Roots {
    pub fn of(candidate: &Policy, disk: Box<dyn Links>) -> Self {
        let mut named = Vec::new();
        for condition in proof::conditions(candidate) {
            if let Condition::Path(patterns) = condition {
                named.extend(patterns.iter().map(|pattern| pattern.root.clone()));
            }
        }
        named.dedup();
        Self {
            named,
            disk,
            last: None,
        }
    }

    pub fn resolved(&mut self, folders: &Folders) -> &Resolved {
        let folders = Folders {
            base: None,
            ..folders.clone()
        };
        self.last.take_if(|(known, _)| *known != folders);
        let (_, resolved) = self.last.get_or_insert_with(|| {
            let links = NotedLinks::new(&*self.disk);
            let paths = PathFacts {
                links: &links,
                folders: &folders,
            };
            self.named
                .iter()
                .for_each(|root| drop(paths.read_root(root)));
            (folders, links.noted.into_inner())
        });
        resolved
    }
}
