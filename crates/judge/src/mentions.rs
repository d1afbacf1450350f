//! The texts in a call that could be paths, whatever the tool makes of them.

use portcullis_gate_core::paths::Readings;
use portcullis_gate_core::{Action, Call, PathFacts};
use serde_json::Value;

/// A longer text is content, not a path.
const LONGEST: usize = 4096;

#[derive(Default)]
pub(crate) struct Mentions<'a> {
    /// Those that resolve.
    pub placed: Vec<Readings>,
    /// Those that a server may resolve from a folder that the gate does not know.
    pub unplaced: Vec<&'a str>,
}

impl<'a> Mentions<'a> {
    /// The paths of a call's actions or, if it has none, whatever its arguments might name.
    pub fn of(call: &'a Call, actions: &'a [Action], paths: PathFacts<'_>) -> Self {
        let mut mentions = Self::default();
        // A merge's paths are those of a commit, not of this disk.
        if actions.is_empty() && call.method != "merge" {
            mentions.collect(&call.arguments, paths);
        }
        actions
            .iter()
            .filter_map(|action| action.arguments.get("path"))
            .for_each(|path| mentions.collect(path, paths));
        mentions
    }

    fn collect(&mut self, value: &'a Value, paths: PathFacts<'_>) {
        match value {
            Value::String(text) if text.len() <= LONGEST && !text.trim().contains('\n') => {
                match paths.read(text.trim()) {
                    Some(readings) => self.placed.push(readings),
                    None => self.unplaced.push(text.trim()),
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.collect(item, paths)),
            Value::Object(members) => members
                .values()
                .for_each(|member| self.collect(member, paths)),
            Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {}
        }
    }

    /// The places that links lead to.
    pub fn redirected(self) -> Vec<String> {
        let elsewhere = |Readings { written, resolved }| {
            resolved
                .into_iter()
                .filter(move |path| !written.contains(path))
        };
        self.placed.into_iter().flat_map(elsewhere).collect()
    }
}
