//! Ties the generator to the condition language, so that a new test cannot be left out of it.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use portcullis_gate_core::provenance::Mention;
use portcullis_gate_core::{Condition, POLICY_SCHEMA};
use serde_json::Value;

/// The key of every test in the policy format. The cases must bring each to each of its results.
pub fn keys() -> Result<BTreeSet<String>> {
    let schema: Value = serde_json::from_str(POLICY_SCHEMA)?;
    let tests = schema.pointer("/definitions/tests/properties");
    let tests = tests.and_then(Value::as_object);
    let keys = tests.context("the policy schema lists no tests")?.keys();
    Ok(keys.cloned().chain(["has_label".into()]).collect())
}

/// Whether some part of a condition is what this key loads as.
pub fn has(condition: &Condition, key: &str) -> bool {
    written_as(condition).contains(&key) || condition.parts().iter().any(|it| has(it, key))
}

/// A variant that is missing here is also missing from the model: see "Changing the gate" in
/// `docs/proofs.md`.
#[deny(clippy::wildcard_enum_match_arm)]
fn written_as(condition: &Condition) -> &'static [&'static str] {
    match condition {
        Condition::Present(_) => &["present"],
        Condition::IfAbsent(..) => &["if_absent"],
        Condition::OneOf(_) => &["equals", "one_of", "none_of"],
        Condition::Compare(..) => &["min", "max", "above", "below"],
        Condition::StartsWith(_) => &["starts_with"],
        Condition::EndsWith(_) => &["ends_with"],
        Condition::Contains(_) => &["contains"],
        Condition::Matches(_) => &["matches"],
        Condition::MinLength(_) => &["min_length"],
        Condition::MaxLength(_) => &["max_length"],
        Condition::Path(_) => &["under", "glob"],
        Condition::Host(_) => &["host"],
        Condition::EmailDomain { .. } => &["email_domain"],
        Condition::Cidr(_) => &["cidr"],
        Condition::From(_) => &["from"],
        Condition::HasLabel(_) => &["has_label"],
        Condition::EveryMention(Mention::Link, _) => &["every_link"],
        Condition::EveryMention(Mention::Address, _) => &["every_address"],
        Condition::Every(_) => &["every"],
        Condition::Some(_) => &["some"],
        Condition::Field(..) => &["fields"],
        Condition::OnlyFields(_) => &["only_fields"],
        Condition::Not(_) => &["not"],
        Condition::AnyOf(_) => &["any_of"],
        Condition::AllOf(_) => &["all_of"],
    }
}
