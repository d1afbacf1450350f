//! The lints that need the solver.

use portcullis_judge::lint::LintKind;
use portcullis_judge::proof::Question;
use serde_json::json;

use crate::ask::{ask, one_tool, source};

#[test]
fn finds_rules_that_never_decide_and_allows_that_override() {
    let tools = one_tool(&json!({ "properties": { "n": { "type": "number", "maximum": 100 } } }));
    let policy = source(
        "rule = [
            { id = 'beyond', effect = 'hold', tool = 't', args.n = { above = 100 } },
            { id = 'low', effect = 'deny', tool = 't', args.n = { below = 0 } },
            { id = 'high', effect = 'hold', tool = 't', args.n = { min = 0 } },
            { id = 'hidden', effect = 'allow', tool = 't', args.n = { min = -5, max = 5 } },
            { id = 'refund', effect = 'allow', priority = 1, tool = 't', args.n = { equals = -9 } },
        ]",
    );
    let lints = ask(Question::Lint(policy), Some(&tools)).lints;
    let found: Vec<_> = lints
        .iter()
        .map(|lint| (lint.id.as_str(), lint.kind))
        .collect();
    let expected = [
        ("beyond", LintKind::NeverMatches),
        ("hidden", LintKind::Shadowed),
        ("refund", LintKind::OverridesDeny),
    ];
    assert_eq!(found, expected);
    assert!(lints[1].message.ends_with("`low`, `high`"), "{lints:?}");
    assert_eq!(
        lints[2].example.clone().unwrap().arguments,
        json!({ "n": -9 })
    );
}
