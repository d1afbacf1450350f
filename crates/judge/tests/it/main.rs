//! The whole decision, on stated actions and facts.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod admission;
mod guard;
mod links;

use portcullis_gate_core::{Action, ActionKind, Call, Policy};
use serde_json::{Value, json};

const ANY_CALL: &str = "{ id = 'calls', effect = 'allow', tool = '*' }";
const ANY_ACTION: &str = "{ id = 'actions', effect = 'allow', action = '*' }";

/// The text of a policy with these rules, and then any further lines.
fn text(rules: &[&str], lines: &str) -> String {
    format!("version = 1\nrule = [{}]\n{lines}", rules.join(", "))
}

fn policy(rules: &[&str], lines: &str) -> Policy {
    Policy::parse(&text(rules, lines)).unwrap()
}

fn call() -> Call {
    Call::tool("t", json!({}))
}

fn action(kind: ActionKind, arguments: Value) -> Action {
    Action { kind, arguments }
}
