//! Policies as people write them, against calls as agents send them.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing,
    clippy::string_slice,
    reason = "a test fails by panicking"
)]

mod addresses;
mod boundaries;
mod conditions;
mod decisions;
mod holds;
mod includes;
mod loading;
mod paths;
mod properties;
mod provenance;
mod sources;
mod strict_json;

use portcullis_gate_core::signing::SecretKey;
use portcullis_gate_core::{Call, PathFacts, Policy, Truth, json};

const T: Truth = Truth::True;
const F: Truth = Truth::False;
const U: Truth = Truth::Unknown;

/// A policy of this text, after its version line.
#[track_caller]
fn policy(text: &str) -> Policy {
    Policy::parse(&format!("version = 1\n{text}")).unwrap_or_else(|error| panic!("{error}"))
}

/// A rule for the tool `t`, with any further lines.
fn rule(id: &str, effect: &str, lines: &str) -> String {
    format!("[[rule]]\nid = '{id}'\neffect = '{effect}'\ntool = 't'\n{lines}\n")
}

fn call(arguments: &str) -> Call {
    Call::tool("t", json::parse(arguments.as_bytes()).unwrap())
}

/// What an allow rule's tests say of one JSON value. No text at all is an absent one.
#[track_caller]
fn truth(tests: &str, value: &str, paths: PathFacts<'_>) -> Truth {
    let policy = policy(&rule("r", "allow", &format!("args.v = {{ {tests} }}")));
    let arguments = if value.is_empty() {
        "{}".into()
    } else {
        format!(r#"{{"v": {value}}}"#)
    };
    policy.rules.all()[0].eval((&call(&arguments)).into(), paths)
}

#[track_caller]
fn check(tests: &str, cases: &[(&str, Truth)]) {
    for (value, expected) in cases {
        assert_eq!(
            truth(tests, value, PathFacts::NONE),
            *expected,
            "{tests} on {value}"
        );
    }
}

/// The same, for values that are all text.
#[track_caller]
fn check_texts(tests: &str, paths: PathFacts<'_>, cases: &[(&str, Truth)]) {
    for (text, expected) in cases {
        let value = serde_json::to_string(text).unwrap();
        assert_eq!(truth(tests, &value, paths), *expected, "{tests} on {value}");
    }
}

fn key(seed: u8) -> String {
    format!("'{}'", SecretKey::from_seed(&[seed; 32]).public())
}
