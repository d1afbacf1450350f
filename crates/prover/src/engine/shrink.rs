//! Leaves out of a counterexample whatever it does not need.

use portcullis_gate_core::Memory;
use serde_json::Value;

use super::Sample;

/// A smaller sample of which `still_holds`.
pub fn shrink(sample: Sample, still_holds: &mut dyn FnMut(&Sample) -> bool) -> Sample {
    let mut holds = |value: &Value, memory: &Memory| {
        let (value, memory) = (value.clone(), memory.clone());
        still_holds(&Sample { value, memory })
    };
    let value = fewer_parts(sample.value, &mut |value| holds(value, &sample.memory));
    let memory = fewer_facts(&sample.memory, &mut |memory| holds(&value, memory));
    Sample { value, memory }
}

fn fewer_facts(all: &Memory, still_holds: &mut dyn FnMut(&Memory) -> bool) -> Memory {
    let mut kept = all.clone();
    for label in &all.labels {
        let mut smaller = kept.clone();
        smaller.labels.remove(label);
        if still_holds(&smaller) {
            kept = smaller;
        }
    }
    for (source, value) in all.pairs() {
        let mut smaller = kept.clone();
        smaller.values.retain(|id, values| {
            values.retain(|it| id != source || it != value);
            !values.is_empty()
        });
        if still_holds(&smaller) {
            kept = smaller;
        }
    }
    kept
}

/// Drops members and items one at a time, for as long as `still_holds`.
fn fewer_parts(mut value: Value, still_holds: &mut dyn FnMut(&Value) -> bool) -> Value {
    const MAX_TRIES: usize = 200;
    let mut skipped = 0;
    for _ in 0..MAX_TRIES {
        let mut smaller = value.clone();
        if !drop_part(&mut smaller, &mut skipped.clone()) {
            break;
        }
        if still_holds(&smaller) {
            value = smaller;
        } else {
            skipped += 1;
        }
    }
    value
}

/// Drops the member or item that comes after `skip` others, outer ones first.
fn drop_part(value: &mut Value, skip: &mut usize) -> bool {
    match value {
        Value::Array(items) if *skip < items.len() => {
            items.remove(*skip);
            true
        }
        Value::Array(items) => {
            *skip -= items.len();
            items.iter_mut().any(|item| drop_part(item, skip))
        }
        Value::Object(members) => match members.keys().nth(*skip).cloned() {
            Some(name) => members.remove(&name).is_some(),
            None => {
                *skip -= members.len();
                members.values_mut().any(|member| drop_part(member, skip))
            }
        },
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => false,
    }
}
