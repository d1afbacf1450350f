//! The texts in a call that could be paths, whatever the tool makes of them.

use std::borrow::Cow;

use portcullis_gate_core::paths::{Folders, Links, Readings, normalize};
use portcullis_gate_core::{Action, Call, PathFacts};
use serde_json::Value;

/// A longer text is content, not a path.
const LONGEST: usize = 4096;
/// No file has a longer name.
const LONGEST_NAME: usize = 255;

#[derive(Default)]
pub(crate) struct Mentions<'a> {
    /// Those that resolve.
    pub placed: Vec<Readings>,
    /// Those that a server may resolve from a folder that the gate does not know.
    pub unplaced: Vec<Cow<'a, str>>,
    /// Whether one could lead anywhere, as through a link that the gate cannot follow.
    pub is_obscured: bool,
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
            Value::String(text) => self.consider(text.trim(), paths),
            Value::Array(items) => items.iter().for_each(|item| self.collect(item, paths)),
            Value::Object(members) => {
                for (key, member) in members {
                    // Some tools take a table of contents by path.
                    if key.contains(['/', '.']) {
                        self.consider(key.trim(), paths);
                    }
                    self.collect(member, paths);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn consider(&mut self, text: &'a str, paths: PathFacts<'_>) {
        if could_be_path(text) {
            return self.place(text.into(), paths);
        }
        // A server that tidies a path first drops the padding that made it look like content.
        match Some(normalize(text)).filter(|tidy| could_be_path(tidy)) {
            Some(tidy) if text.starts_with('/') => self.place(tidy.into(), paths),
            tidy => self.unplaced.extend(tidy.map(Cow::Owned)),
        }
    }

    fn place(&mut self, text: Cow<'a, str>, paths: PathFacts<'_>) {
        if let Some(readings) = paths.read(&text) {
            return self.placed.push(readings);
        }
        if starts_as(&text, "file:/") {
            let file = text.split(['?', '#']).next().and_then(|it| paths.read(it));
            self.is_obscured |= file.is_none();
            self.placed.extend(file);
        } else if let Some(route) = absolute(&text, paths.folders) {
            let tidy = normalize(&route);
            self.is_obscured |=
                stops_at_link(&route, paths.links) || stops_at_link(&tidy, paths.links);
            self.placed.extend(paths.read(&tidy));
        }
        if !is_web_address(&text) {
            self.unplaced.push(text);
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

fn could_be_path(text: &str) -> bool {
    text.len() <= LONGEST && !text.contains('\n')
}

fn starts_as(text: &str, start: &str) -> bool {
    text.get(..start.len())
        .is_some_and(|it| it.eq_ignore_ascii_case(start))
}

/// Taken for a path, one with no `..` stays in a folder called `https:`.
fn is_web_address(text: &str) -> bool {
    (starts_as(text, "https://") || starts_as(text, "http://")) && !text.contains("..")
}

fn absolute(text: &str, folders: &Folders) -> Option<String> {
    if text.starts_with('/') {
        Some(text.into())
    } else if let Some(rest) = text.strip_prefix("~/") {
        Some(format!("{}/{rest}", folders.home.as_ref()?))
    } else {
        let is_relative = !text.is_empty() && !text.starts_with('$') && !is_web_address(text);
        let base = folders.base.as_ref().filter(|_| is_relative)?;
        Some(format!("{base}/{text}"))
    }
}

/// Whether a route meets a link that cannot be followed. Ordinary text also fails to resolve, at a
/// name that is too long or in a folder that is closed, but then it names nothing of the gate's.
fn stops_at_link(route: &str, links: &dyn Links) -> bool {
    let separators = route.match_indices('/').map(|(at, _)| at).skip(1);
    let steps: Vec<_> = separators
        .filter_map(|end| route.get(..end))
        .chain([route])
        .collect();
    let failing = steps.partition_point(|step| links.resolve(step).is_some());
    let entry = steps.get(failing).and_then(|step| step.rsplit_once('/'));
    entry.is_some_and(|(folder, name)| {
        name.len() <= LONGEST_NAME && links.resolve(&format!("{folder}/-")).is_some()
    })
}
