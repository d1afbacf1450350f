//! Comparing two policies, or two capabilities.

use portcullis_gate_core::Effect;
use portcullis_judge::proof::Relation::{self, Equivalent, Looser, Stricter};
use portcullis_judge::proof::{Grant, Question, Status};
use serde_json::json;

use crate::ask::{arguments, ask, diff, source};

fn allow(tests: &str) -> String {
    format!("[[rule]]\nid = 'r'\neffect = 'allow'\ntool = 'pay'\n{tests}\n")
}

fn relation(old: &str, new: &str) -> Option<Relation> {
    diff(old, new, None)[0].relation
}

#[test]
fn tells_equivalent_from_stricter_and_looser() {
    let old = allow("args.n = { max = 500 }");
    assert_eq!(
        relation(&old, &allow("args.n = { not = { above = 500.0 } }")),
        Some(Equivalent)
    );
    assert_eq!(
        relation(&old, &allow("args.n = { below = 500 }")),
        Some(Stricter)
    );
    let findings = diff(&old, &allow("args.n = { max = 600 }"), None);
    assert_eq!(arguments(&findings[0]), json!({ "n": 501 }));
    assert_eq!(
        (findings[0].before, findings[0].after),
        (Some(Effect::Deny), Some(Effect::Allow))
    );
}

#[test]
fn a_deny_that_becomes_a_hold_and_a_new_method_are_looser() {
    let hold = "[[rule]]\nid = 'h'\neffect = 'hold'\ntool = 'wipe'";
    assert_eq!(relation(&allow(""), &(allow("") + hold)), Some(Looser));
    let method = "[[rule]]\nid = 'm'\neffect = 'allow'\nmethod = 'prompts/*'";
    let findings = diff(&allow(""), &(allow("") + method), Some("[]"));
    assert_eq!(
        findings[0].counterexample.clone().unwrap().method.unwrap(),
        "prompts/"
    );
}

#[test]
fn limits_and_refused_repeats_are_compared() {
    let limited = |terms: &str| {
        allow("args.n = { max = 500 }") + "[[limit]]\nid = 'l'\ntool = 'pay'\nsum = 'n'\n" + terms
    };
    let old = limited("max = 2000\nper = '24h'");
    assert_eq!(relation(&old, &old), Some(Equivalent));
    assert_eq!(
        relation(&old, &limited("max = 1000\nper = '24h'")),
        Some(Stricter)
    );
    for terms in [
        "max = 2001\nper = '24h'",
        "max = 2000\nper = '1h'",
        "max = 2000\nper = '24h'\nover = 'hold'",
    ] {
        assert_eq!(relation(&old, &limited(terms)), Some(Looser), "{terms}");
    }
    // An approval in the first half of the day would no longer count in the second.
    let daily = limited("max = 2000\nper = '24h'\nover = 'hold'");
    let halves = limited("max = 1000\nper = '12h'\nover = 'hold'");
    assert_eq!(diff(&daily, &halves, None)[0].status, Status::Unknown);
    assert_eq!(
        relation(&allow("no_repeat_within = '1h'"), &allow("")),
        Some(Looser)
    );
}

#[test]
fn a_setting_that_may_let_more_through_is_never_proven_harmless() {
    let rule = allow("args.path = { under = ['/srv'] }");
    for (old, new) in [
        ("require.capability = true", ""),
        ("", "relative_to = '/srv'"),
    ] {
        let findings = diff(&format!("{old}\n{rule}"), &format!("{new}\n{rule}"), None);
        assert_ne!(findings[0].status, Status::Proven, "{findings:?}");
    }
}

#[test]
fn a_folder_for_declared_paths_is_never_proven_harmless() {
    let rules = "tools.pay.writes = ['file']\n".to_owned()
        + &allow("")
        + "[[rule]]\nid = 'any'\neffect = 'allow'\naction = '*'";
    let findings = diff(&rules, &format!("relative_to = '/srv'\n{rules}"), None);
    assert_eq!(findings[0].status, Status::Unknown, "{findings:?}");
}

#[test]
fn a_link_only_narrows_even_if_it_asks_for_more() {
    let (parent, wider) = (
        source(&allow("args.n = { max = 5 }")),
        source(&allow("args.n = { min = 0 }")),
    );
    let against_parent = |links| {
        ask(
            Question::Diff(Grant::Chain(vec![parent.clone()]), Grant::Chain(links)),
            None,
        )
    };
    assert_eq!(
        against_parent(vec![parent.clone(), wider.clone()]).findings[0].relation,
        Some(Stricter)
    );
    assert_eq!(
        arguments(&against_parent(vec![wider]).findings[0]),
        json!({ "n": 6 })
    );
}

#[test]
fn a_name_that_is_no_longer_tested_counts_unless_the_schema_guards_it() {
    let old = allow("") + &allow("args.v = { max = 5 }").replace("'r'", "'s'");
    assert_eq!(diff(&old, &allow(""), None)[0].status, Status::Unknown);
    let tools =
        json!([{ "name": "pay", "inputSchema": { "properties": { "v": {} } } }]).to_string();
    assert_eq!(
        diff(&old, &allow(""), Some(&tools))[0].relation,
        Some(Equivalent)
    );
}
