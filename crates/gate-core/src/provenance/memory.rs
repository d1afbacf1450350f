//! What is remembered of a session, as plain data.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Condition, Decimal, PathFacts, text};

/// A session's labels, and values that its trusted sources gave.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Memory {
    /// The labels.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub labels: BTreeSet<String>,
    /// The values in their [`comparable`] form, by the id of their source.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub values: BTreeMap<String, BTreeSet<String>>,
}

/// Everything that a test may know beside the value that it tests.
#[derive(Clone, Copy)]
pub struct World<'a> {
    /// The disk.
    pub paths: PathFacts<'a>,
    /// The session. Without it, tests of sources and labels are unknown.
    pub memory: Option<&'a Memory>,
}

impl<'a> From<PathFacts<'a>> for World<'a> {
    fn from(paths: PathFacts<'a>) -> Self {
        Self {
            paths,
            memory: None,
        }
    }
}

/// The form in which `from` compares a value: a text as it is, and a number in plain digits, since
/// tools give an id as either. No other type has one.
pub fn comparable(value: &Value) -> Option<Cow<'_, str>> {
    match value.as_str() {
        Some(text) => Some(text.into()),
        None => Decimal::from_json(value).map(|number| number.to_string().into()),
    }
}

impl Memory {
    /// The memory of a session in which nothing has happened.
    pub const EMPTY: &'static Self = &Self {
        labels: BTreeSet::new(),
        values: BTreeMap::new(),
    };

    /// Whether it has no label and no value.
    pub fn is_empty(&self) -> bool {
        self.labels.is_empty() && self.values.is_empty()
    }

    /// Whether a source gave a value.
    pub fn gave(&self, source: &str, value: &str) -> bool {
        self.values.get(source).is_some_and(|it| it.contains(value))
    }

    /// Notes that a source gave a value.
    pub fn add(&mut self, source: &str, value: impl Into<String>) {
        let values = self.values.entry(source.into()).or_default();
        values.insert(value.into());
    }

    /// Each source with each of its values.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().flat_map(|(source, values)| {
            values.iter().map(|value| (source.as_str(), value.as_str()))
        })
    }

    /// A line for the labels, and one for each source. They quote values, and are not yet escaped
    /// for a terminal.
    pub fn in_words(&self) -> Vec<String> {
        const MOST_QUOTED: usize = 5;
        let mut lines = Vec::new();
        if !self.labels.is_empty() {
            let labels: Vec<_> = self.labels.iter().map(String::as_str).collect();
            lines.push(format!("the session is labelled {}", labels.join(", ")));
        }
        for (source, values) in &self.values {
            let quote = |value: &String| Value::from(text::clip(value, 120)).to_string();
            let mut quoted: Vec<_> = values.iter().take(MOST_QUOTED).map(quote).collect();
            if values.len() > MOST_QUOTED {
                quoted.push(format!("and {} more", values.len() - MOST_QUOTED));
            }
            lines.push(format!("from {source}: {}", quoted.join(", ")));
        }
        lines
    }
}

impl Condition {
    /// Adds every value that a `from` test could ask about, under the sources that it names. A
    /// memory that is right about these gives the same result as the session's whole memory.
    pub fn seek(&self, value: &Value, sought: &mut Memory) {
        let mut inside = |value: &Value| {
            for part in self.parts() {
                part.seek(value, sought);
            }
        };
        if let Self::From(sources) = self {
            if let Some(value) = comparable(value) {
                sources.iter().for_each(|it| sought.add(it, &*value));
            }
        } else if let Self::Field(name, _) = self {
            value.get(name).into_iter().for_each(inside);
        } else if matches!(self, Self::Every(_) | Self::Some(_)) {
            value.as_array().into_iter().flatten().for_each(inside);
        } else if let Self::EveryMention(kind, _) = self {
            let found = kind.find(value.as_str().unwrap_or_default());
            found.into_iter().for_each(|it| inside(&it.into()));
        } else {
            inside(value);
        }
    }
}
