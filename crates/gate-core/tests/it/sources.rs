//! Which sources a call feeds, and which names of sources and labels a policy knows.

use portcullis_gate_core::provenance::{Provenance, Source};
use portcullis_gate_core::{Call, Memory, PathFacts, Policy};
use serde_json::{from_value, json};

use crate::{policy, rule};

const SOURCES: &str = "
    [[source]]
    id = 'user'
    prompt = true

    [[source]]
    id = 'orders'
    tool = 'list'
    args.account = { equals = 'own' }
    fields = 'payee'
";

fn provenance() -> Provenance {
    policy(&(rule("r", "allow", "adds_label = 'read'") + SOURCES)).provenance
}

#[test]
fn a_result_feeds_only_a_source_that_surely_covers_its_call() {
    let provenance = provenance();
    for (tool, arguments, expected) in [
        ("list", json!({"account": "own"}), &["orders"][..]),
        ("list", json!({"account": "other"}), &[]),
        ("list", json!({"account": "own", "Account": "other"}), &[]),
        ("list", json!({}), &[]),
        ("read", json!({"account": "own"}), &[]),
    ] {
        let call = Call::tool(tool, arguments);
        let fed = provenance.of_result(&call, PathFacts::NONE.into());
        let fed: Vec<_> = fed.iter().map(|source| source.id.as_str()).collect();
        assert_eq!(fed, expected, "{call:?}");
    }
    let prompted: Vec<_> = provenance.of_prompts().map(|it| &it.id).collect();
    assert_eq!(prompted, ["user"]);
    assert_eq!(Source::DEFAULT_LIFETIME, 86_400_000);
}

#[test]
fn a_source_or_a_label_alone_makes_the_session_matter() {
    let labelling = rule("r", "allow", "adds_label = 'read'");
    assert!(!policy(&labelling).provenance.is_empty());
    assert!(!policy(SOURCES).provenance.is_empty());
    assert!(policy(&rule("r", "allow", "")).provenance.is_empty());
}

#[test]
fn only_the_policys_own_names_may_be_stated() {
    for (stated, is_known) in [
        (json!({"labels": ["read"]}), true),
        (json!({"labels": ["red"]}), false),
        (json!({"values": {"orders": ["a"]}}), true),
        (json!({"values": {"order": ["a"]}}), false),
    ] {
        let memory: Memory = from_value(stated).unwrap();
        assert!(!memory.is_empty());
        assert_eq!(provenance().admits(&memory).is_ok(), is_known, "{memory:?}");
    }
    assert!(Memory::EMPTY.is_empty());
}

#[test]
fn only_the_policys_own_names_may_be_tested_from_elsewhere() {
    for (effect, tests) in [
        ("deny", "has_label = 'read'"),
        ("allow", "args.to.every.from = 'orders'"),
    ] {
        let labelling = rule("l", "allow", "adds_label = 'read'");
        let Policy { rules, .. } = policy(&(rule("r", effect, tests) + &labelling + SOURCES));
        let testing = rules.all().iter().find(|rule| rule.id == "r").unwrap();
        assert!(provenance().defines(&testing.condition).is_ok());
        assert!(Provenance::default().defines(&testing.condition).is_err());
    }
}
