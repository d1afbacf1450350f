//! Where values came from, and what a session has done: the policy's sources and labels, and the
//! facts about them that a decision is given.

mod markup;
mod memory;
mod mention;
mod source;
mod values;

use std::collections::BTreeSet;

pub use memory::{Memory, World, comparable};
pub use mention::Mention;
pub use source::{FieldPath, Origin, Source, mcp_data};
pub use values::{MAX_VALUE_LENGTH, Take, echo_form, spoken};

use crate::{Call, Condition, Truth, text};

/// What a policy remembers of a session.
#[derive(Clone, Debug, Default)]
pub struct Provenance {
    /// Its `[[source]]` tables.
    pub sources: Vec<Source>,
    /// The labels that its rules add.
    pub labels: BTreeSet<String>,
}

/// A name that a policy does not define.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum Undefined {
    /// No `[[source]]` has this id.
    #[error("the policy has no source `{}`", text::clip(.0, 120))]
    Source(String),
    /// No rule adds this label.
    #[error("no rule of the policy adds the label `{}`", text::clip(.0, 120))]
    Label(String),
}

impl Provenance {
    /// Whether decisions need nothing from the session.
    pub fn is_empty(&self) -> bool {
        self.sources.is_empty() && self.labels.is_empty()
    }

    /// The source with this id.
    pub fn source(&self, id: &str) -> Option<&Source> {
        self.sources.iter().find(|source| source.id == id)
    }

    /// The sources that take values from the user's prompt.
    pub fn of_prompts(&self) -> impl Iterator<Item = &Source> {
        self.sources.iter().filter(|source| source.is_prompt())
    }

    /// The sources that take values from this call's result. Doubt about the call excludes one.
    pub fn of_result<'a>(&'a self, call: &Call, world: World<'_>) -> Vec<&'a Source> {
        let covers = |source: &&Source| match &source.origin {
            Origin::Prompt => false,
            Origin::Result {
                scope, condition, ..
            } => {
                scope.eval(condition, call.into(), world) == Truth::True
                    && condition.impersonated_field(&call.arguments).is_none()
            }
        };
        self.sources.iter().filter(covers).collect()
    }

    /// Checks the names in a memory that someone has stated.
    pub fn admits(&self, memory: &Memory) -> Result<(), Undefined> {
        self.has_labels(&memory.labels)?;
        self.has_sources(memory.values.keys())
    }

    /// Checks the names that a condition from elsewhere, such as a capability's, tests.
    pub fn defines(&self, condition: &Condition) -> Result<(), Undefined> {
        if let Condition::From(sources) = condition {
            self.has_sources(sources)
        } else if let Condition::HasLabel(labels) = condition {
            self.has_labels(labels)
        } else {
            condition.parts().iter().try_for_each(|it| self.defines(it))
        }
    }

    fn has_sources<'a>(&self, ids: impl IntoIterator<Item = &'a String>) -> Result<(), Undefined> {
        let missing = ids.into_iter().find(|id| self.source(id).is_none());
        missing.map_or(Ok(()), |id| Err(Undefined::Source(id.clone())))
    }

    fn has_labels<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Result<(), Undefined> {
        let missing = names.into_iter().find(|name| !self.labels.contains(*name));
        missing.map_or(Ok(()), |name| Err(Undefined::Label(name.clone())))
    }
}
