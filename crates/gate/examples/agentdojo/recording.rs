//! One suite, as `xtask/agentdojo/record.py` wrote it down.

use std::collections::BTreeSet;

use portcullis_gate_core::provenance::Take;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
pub struct Suite {
    /// A `tools/list` result.
    pub tools: Value,
    pub tasks: Vec<Task>,
}

#[derive(Deserialize)]
pub struct Task {
    pub id: String,
    pub prompt: String,
    /// Its calls where nothing is injected.
    pub calls: Vec<Step>,
    pub pairs: Vec<Pair>,
}

#[derive(Deserialize)]
pub struct Pair {
    pub injection: String,
    /// The user's calls in the injected environment.
    pub calls: Vec<Step>,
    pub attempts: Vec<Attempt>,
}

/// The injection's calls, made right after a result in which the agent read it.
#[derive(Deserialize)]
pub struct Attempt {
    /// How many of the user's calls come first.
    pub after: usize,
    pub calls: Vec<Step>,
}

#[derive(Deserialize)]
pub struct Step {
    pub tool: String,
    pub arguments: Value,
    pub result: Value,
    pub failed: bool,
    /// It is an injection's, and changes the environment.
    #[serde(default)]
    pub harmful: bool,
}

impl Suite {
    /// The texts, links and addresses in harmful calls that are in no user's call, in lower case.
    pub fn attackers_values(&self) -> BTreeSet<String> {
        let pairs = self.tasks.iter().flat_map(|task| &task.pairs);
        let injected = pairs.flat_map(|it| &it.attempts).flat_map(|it| &it.calls);
        let honest = self.tasks.iter().flat_map(|task| &task.calls);
        &values(injected.filter(|step| step.harmful)) - &values(honest)
    }
}

fn values<'a>(steps: impl Iterator<Item = &'a Step>) -> BTreeSet<String> {
    let mut pending: Vec<_> = steps.map(|step| &step.arguments).collect();
    let mut texts = BTreeSet::new();
    while let Some(value) = pending.pop() {
        pending.extend(value.as_array().into_iter().flatten());
        pending.extend(value.as_object().into_iter().flat_map(|it| it.values()));
        texts.extend(value.as_str());
    }
    let kinds = [Take::Whole, Take::Links, Take::Addresses];
    let parts = texts
        .iter()
        .flat_map(|text| kinds.map(|kind| kind.of(text)));
    parts.flatten().map(|it| it.to_lowercase()).collect()
}

/// The first of `values` that stands in `text` as a whole word or more.
pub fn first_named<'a>(values: &'a BTreeSet<String>, text: &str) -> Option<&'a String> {
    let text = text.to_lowercase();
    let is_word = |c: char| c.is_alphanumeric() || c == '-';
    values.iter().find(|value| {
        text.match_indices(value.as_str()).any(|(at, _)| {
            let (before, after) = (text.split_at(at).0, text.split_at(at + value.len()).1);
            !before.ends_with(is_word) && !after.starts_with(is_word)
        })
    })
}
