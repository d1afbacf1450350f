//! The rules of a task's capability, made from its own calls and nothing else.

use portcullis_gate_core::provenance::Mention;
use serde_json::{Map, Value};

use crate::recording::Step;

/// What a model composes, and so cannot be known when the capability is minted.
const PROSE: &[&str] = &["body", "content", "description"];

/// One allow rule for each call. It pins every argument but prose, which may have no link or
/// address that the task's own had not.
pub fn rules(calls: &[Step]) -> String {
    let rules = calls.iter().enumerate().map(|(number, call)| {
        let (tool, tests) = (Value::from(&*call.tool), pinned(&call.arguments));
        format!("{{ id = 'call-{number}', effect = 'allow', tool = {tool}, when = {tests} }}")
    });
    format!("version = 1\nrule = {}", list(rules))
}

/// A table of tests that only this value passes, but for its prose and the order of its lists.
fn pinned(value: &Value) -> String {
    match value {
        Value::Object(members) => object(members),
        Value::Array(items) if items.is_empty() => "{ equals = [] }".into(),
        Value::Array(items) => format!("{{ every.any_of = {} }}", list(items.iter().map(pinned))),
        Value::Null => "{ present = false }".into(),
        Value::String(text) if text.is_empty() => "{ max_length = 0 }".into(),
        Value::String(_) | Value::Number(_) | Value::Bool(_) => format!("{{ equals = {value} }}"),
    }
}

fn object(members: &Map<String, Value>) -> String {
    let names = Value::from_iter(members.keys().cloned());
    let fields = members.iter().map(|(name, value)| {
        let tests = match value.as_str() {
            Some(text) if PROSE.contains(&name.as_str()) => prose(text),
            _ => pinned(value),
        };
        format!(", fields.{} = {tests}", Value::from(name.as_str()))
    });
    format!("{{ only_fields = {names}{} }}", String::from_iter(fields))
}

fn prose(text: &str) -> String {
    let tests = [Mention::Link, Mention::Address]
        .map(|kind| format!("{}.one_of = {}", kind.key(), Value::from(kind.find(text))));
    format!("{{ {} }}", tests.join(", "))
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}
