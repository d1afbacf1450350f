//! What a shell remembers from one command to the next.

use std::collections::{BTreeMap, BTreeSet};

use super::Word;

/// Past this many states, only what they have in common is kept.
const MAX_STATES: usize = 8;

pub type Variables = BTreeMap<String, Word>;

#[derive(Clone, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub struct State {
    /// The working folder, if it is known.
    pub folder: Option<String>,
    /// The folders that `pushd` left.
    pub pushed: Vec<Option<String>>,
    /// The variables that the line has set.
    pub variables: Variables,
    pub exported: BTreeSet<String>,
}

impl State {
    pub fn new(folder: Option<String>, environment: Variables) -> Self {
        Self {
            folder,
            pushed: Vec::new(),
            exported: environment.keys().cloned().collect(),
            variables: environment,
        }
    }

    /// What copying it counts as, in steps of a call's work.
    pub fn weight(&self) -> usize {
        let bytes: usize = self.variables.values().map(|it| it.text.len() + 64).sum();
        1 + (bytes + self.pushed.len() * 64) / 1024
    }

    /// What holds in both states.
    fn common(mut self, other: Self) -> Self {
        if self.folder != other.folder {
            self.folder = None;
        }
        if self.pushed != other.pushed {
            self.pushed.clear();
        }
        self.exported.extend(other.exported);
        for name in other.variables.keys() {
            let entry = self.variables.entry(name.clone());
            entry.or_insert_with(Word::unknown);
        }
        for (name, value) in &mut self.variables {
            match other.variables.get(name) {
                Some(theirs) if theirs == value => {}
                Some(theirs) if theirs.is_number() && value.is_number() => *value = Word::token(),
                _ => *value = Word::unknown(),
            }
        }
        self
    }
}

/// The states that a shell may be in at one point of a line. None, if it cannot get there.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct States(BTreeSet<State>);

impl States {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn or(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        if self.0.len() > MAX_STATES {
            self.common()
        } else {
            self
        }
    }

    pub fn common(self) -> Self {
        self.0
            .into_iter()
            .reduce(State::common)
            .into_iter()
            .collect()
    }

    pub fn changed(self, mut change: impl FnMut(&mut State)) -> Self {
        let changed = self.into_iter().map(|mut state| {
            change(&mut state);
            state
        });
        changed.collect()
    }
}

impl From<State> for States {
    fn from(state: State) -> Self {
        Self([state].into())
    }
}

impl FromIterator<State> for States {
    fn from_iter<T: IntoIterator<Item = State>>(states: T) -> Self {
        Self(states.into_iter().collect())
    }
}

impl IntoIterator for States {
    type Item = State;
    type IntoIter = std::collections::btree_set::IntoIter<State>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// The states after a command, by how it ended.
#[derive(Clone, Debug, Default)]
pub struct Flow {
    pub succeeded: States,
    pub failed: States,
}

impl Flow {
    pub fn either(states: impl Into<States>) -> Self {
        let states = states.into();
        Self {
            succeeded: states.clone(),
            failed: states,
        }
    }

    pub fn or(self, other: Self) -> Self {
        Self {
            succeeded: self.succeeded.or(other.succeeded),
            failed: self.failed.or(other.failed),
        }
    }

    /// A command does not run at all if one of its redirections fails.
    pub fn or_skipped(self, before: State) -> Self {
        Self {
            failed: self.failed.or(before.into()),
            ..self
        }
    }

    pub fn negated(self) -> Self {
        Self {
            succeeded: self.failed,
            failed: self.succeeded,
        }
    }

    pub fn states(self) -> States {
        self.succeeded.or(self.failed)
    }
}
