//! The questions that are asked about the disk, and a record of their answers.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use glob::Pattern;
use portcullis_gate_core::declaration::Skip;
use serde::{Deserialize, Serialize};

/// The disk, as far as it decides what a call would do.
pub trait Surroundings {
    /// Answers one question, with bounded work.
    fn answer(&self, question: &Question) -> Answer;
}

/// A question about an absolute path.
#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    /// Is this a file or a folder, with links followed?
    Kind(String),
    /// What is under this folder?
    Walk(Walk),
    /// Which git repository is this folder in?
    Repository(String),
    /// Is this a file with a credential in it, by [`has_credential`](crate::has_credential)?
    Credential(String),
}

/// What the disk says.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// There is no such thing.
    Nothing,
    /// It is something other than a folder.
    File,
    /// It is a folder.
    Folder,
    /// All that a walk finds, relative to its root. A folder's name ends with `/`.
    Found(Vec<String>),
    /// The start of a walk that is too long, or part of one that could not be finished.
    Partial(Vec<String>),
    /// The repository.
    Repository(Repository),
    /// The file has a credential in it, or cannot be read to its end.
    Credential,
}

/// A git working tree.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Repository {
    /// Its top folder.
    pub root: String,
    /// The branch that is checked out, if one is.
    pub branch: Option<String>,
}

/// A way to go through a folder.
#[derive(Clone, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(default)]
pub struct Walk {
    /// The folder.
    pub root: String,
    /// The folder that [`Filter::Glob`] patterns start from, if not the root.
    pub base: Option<String>,
    /// What is left closed.
    pub skips: BTreeSet<Skip>,
    /// Patterns that narrow it, in the order given.
    pub filters: Vec<Filter>,
    /// How many levels it goes down, if not all.
    pub depth: Option<usize>,
    /// Whether folders and links that are not followed count, besides files.
    pub everything: bool,
}

/// A pattern that narrows a walk.
#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Filter {
    /// As grep's `--include`.
    Include(String),
    /// As grep's `--exclude`.
    Exclude(String),
    /// As grep's `--exclude-dir`.
    ExcludeFolder(String),
    /// As ripgrep's `--glob`.
    Glob(String),
    /// As ripgrep's `--type`.
    FileType(String),
}

impl Walk {
    /// Whether grep's filters let a file of this name through: the last that matches decides.
    pub fn admits(&self) -> impl Fn(&str) -> bool + Send + Sync + use<> {
        let rules: Vec<_> = self.filters.iter().filter_map(Filter::on_names).collect();
        let unmatched = rules.first().is_none_or(|(includes, _)| !includes);
        move |name| {
            // A pattern that cannot be read lets in everything, or keeps out nothing.
            let decides = |(includes, pattern): &&(bool, Option<Pattern>)| {
                pattern.as_ref().map_or(*includes, |it| it.matches(name))
            };
            let rule = rules.iter().rfind(decides);
            rule.map_or(unmatched, |(includes, _)| *includes)
        }
    }

    /// Whether grep's filters let the walk into a folder of this name.
    pub fn enters(&self) -> impl Fn(&str) -> bool + Send + Sync + use<> {
        let closed = self.filters.iter().filter_map(|filter| match filter {
            Filter::ExcludeFolder(text) => crate::glob::pattern(text.trim_end_matches('/')),
            Filter::Include(_) | Filter::Exclude(_) | Filter::Glob(_) | Filter::FileType(_) => None,
        });
        let closed: Vec<_> = closed.collect();
        move |name| !closed.iter().any(|pattern| pattern.matches(name))
    }
}

impl Filter {
    fn on_names(&self) -> Option<(bool, Option<Pattern>)> {
        match self {
            // BSD grep also tries the pattern on the whole path.
            Self::Include(text) if text.contains('/') => Some((true, None)),
            Self::Include(text) => Some((true, crate::glob::pattern(text))),
            Self::Exclude(text) => Some((false, crate::glob::pattern(text))),
            Self::ExcludeFolder(_) | Self::Glob(_) | Self::FileType(_) => None,
        }
    }
}

/// Answers that were given before. The default is an empty disk.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(from = "Vec<(Question, Answer)>", into = "Vec<(Question, Answer)>")]
pub struct Recorded(BTreeMap<Question, Answer>);

impl Recorded {
    /// An empty disk.
    pub const NOTHING: &'static Self = &Self(BTreeMap::new());

    /// Whether nothing is recorded.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Surroundings for Recorded {
    fn answer(&self, question: &Question) -> Answer {
        self.0.get(question).cloned().unwrap_or(Answer::Nothing)
    }
}

impl From<Vec<(Question, Answer)>> for Recorded {
    fn from(answers: Vec<(Question, Answer)>) -> Self {
        Self(answers.into_iter().collect())
    }
}

impl From<Recorded> for Vec<(Question, Answer)> {
    fn from(recorded: Recorded) -> Self {
        recorded.0.into_iter().collect()
    }
}

/// Asks each question once and keeps the answer, so that one decision sees one disk.
#[derive(Debug, Default)]
pub struct Recorder<S> {
    source: S,
    answers: RefCell<BTreeMap<Question, Answer>>,
}

impl<S> Recorder<S> {
    /// Records what `source` says.
    pub fn new(source: S) -> Self {
        Self {
            source,
            answers: RefCell::default(),
        }
    }

    /// What was said.
    pub fn into_recorded(self) -> Recorded {
        let mut answers = self.answers.into_inner();
        answers.retain(|_, answer| *answer != Answer::Nothing);
        Recorded(answers)
    }
}

impl<S: Surroundings> Surroundings for Recorder<S> {
    fn answer(&self, question: &Question) -> Answer {
        let mut answers = self.answers.borrow_mut();
        let entry = answers.entry(question.clone());
        entry
            .or_insert_with(|| self.source.answer(question))
            .clone()
    }
}
