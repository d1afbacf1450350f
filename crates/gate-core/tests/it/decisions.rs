use portcullis_gate_core::Effect::{Allow, Deny, Hold};
use portcullis_gate_core::{Action, ActionKind, Call, Effect, PathFacts, Policy, Subject};
use serde_json::json;

use crate::{call, policy, rule};

#[track_caller]
fn expect(rules: &[String], arguments: &str, effect: Effect, cited: Option<&str>) {
    let policy = policy(&rules.concat());
    let ruling = policy.decide(&call(arguments), PathFacts::NONE);
    assert_eq!(
        (ruling.effect, ruling.rule().map(|rule| rule.id.as_str())),
        (effect, cited)
    );
}

fn allows(policy: &Policy, call: &Call, action: Option<&Action>) -> bool {
    policy
        .decide(Subject { call, action }, PathFacts::NONE)
        .effect
        == Allow
}

#[test]
fn the_highest_priority_wins_then_the_strictest_then_the_smallest_id() {
    let [allow, hold, deny] = ["allow", "hold", "deny"].map(|effect| rule(effect, effect, ""));
    expect(&[], "{}", Deny, None);
    expect(&[allow.clone(), hold.clone()], "{}", Hold, Some("hold"));
    expect(
        &[deny.clone(), allow.clone(), hold],
        "{}",
        Deny,
        Some("deny"),
    );
    expect(
        &[deny, rule("top", "allow", "priority = 1")],
        "{}",
        Allow,
        Some("top"),
    );
    expect(
        &[allow.clone(), rule("low", "deny", "priority = -1")],
        "{}",
        Allow,
        Some("allow"),
    );
    expect(&[allow, rule("a", "allow", "")], "{}", Allow, Some("a"));
}

#[test]
fn a_deny_rule_that_cannot_be_tested_applies_and_is_cited() {
    let rules = [
        rule("all", "allow", ""),
        rule("large", "deny", "args.amount.above = 500"),
    ];
    expect(&rules, r#"{"amount": 5}"#, Allow, Some("all"));
    for arguments in [
        r#"{"amount": {}}"#,
        r#"{"amount": "9000"}"#,
        r#"{"amount": null}"#,
        r#"{"sum": 9000}"#,
    ] {
        expect(&rules, arguments, Deny, Some("large"));
    }
}

#[test]
fn an_unknown_rule_counts_from_the_winners_priority_up() {
    let doubt = |effect, lines| rule("doubt", effect, &format!("args.n.max = 1\n{lines}"));
    let all = |effect| rule("all", effect, "");
    expect(
        &[all("allow"), doubt("hold", "")],
        "{}",
        Hold,
        Some("doubt"),
    );
    expect(
        &[all("allow"), doubt("deny", "priority = -1")],
        "{}",
        Allow,
        Some("all"),
    );
    expect(
        &[all("hold"), doubt("allow", "priority = 9")],
        "{}",
        Hold,
        Some("all"),
    );
    expect(&[doubt("hold", "")], "{}", Deny, None);

    let softened = doubt("deny", "if_unknown = 'hold'");
    expect(&[all("allow"), softened.clone()], "{}", Hold, Some("doubt"));
    expect(
        &[all("allow"), softened.clone()],
        r#"{"n": 1}"#,
        Deny,
        Some("doubt"),
    );
    expect(&[softened], "{}", Deny, None);
}

#[test]
fn every_winning_hold_is_a_ground() {
    let rules = [
        rule("a", "hold", ""),
        rule("b", "hold", "args.n.max = 1"),
        rule("c", "hold", "priority = -1"),
    ];
    let policy = policy(&rules.concat());
    let ruling = policy.decide(&call("{}"), PathFacts::NONE);
    assert_eq!(
        ruling
            .holding()
            .map(|(rule, _)| &rule.id)
            .collect::<Vec<_>>(),
        ["a", "b"]
    );
}

#[test]
fn an_unknown_rule_is_a_ground_and_outranks_no_other() {
    let rules = [
        rule("a", "hold", ""),
        rule(
            "b",
            "deny",
            "priority = 1\nargs.n.max = 1\nif_unknown = 'hold'",
        ),
    ];
    let policy = policy(&rules.concat());
    let ruling = policy.decide(&call("{}"), PathFacts::NONE);
    let grounds: Vec<_> = ruling.holding().map(|(rule, _)| &rule.id).collect();
    assert_eq!(grounds, ["a", "b"]);
}

#[test]
fn tools_methods_and_actions_are_separate_even_under_a_star() {
    let (tool, method) = (call("{}"), Call::method("resources/read", json!({})));
    let read = Action {
        kind: ActionKind::Read,
        arguments: json!({}),
    };
    for (target, expected) in [
        ("tool = '*'", [true, false, false]),
        ("tool = ['a', '?']", [true, false, false]),
        ("tool = 'T'", [false, false, false]),
        ("tool = []", [false, false, false]),
        ("method = 'resources/*'", [false, true, false]),
        ("method = '*'", [true, true, false]),
        ("action = '*'", [false, false, true]),
        ("action = 'write'", [false, false, false]),
    ] {
        let policy = policy(&format!(
            "rule = [{{ id = 'r', effect = 'allow', {target} }}]"
        ));
        let subjects = [(&tool, None), (&method, None), (&tool, Some(&read))];
        assert_eq!(
            subjects.map(|(call, action)| allows(&policy, call, action)),
            expected,
            "{target}"
        );
    }
}

#[test]
fn agent_and_server_match_exactly_and_a_missing_server_is_unknown() {
    let policy =
        policy(&(rule("a", "allow", "agent = 'pay'") + &rule("b", "deny", "server = 'prod-*'")));
    for (agent, server, allowed) in [
        ("pay", Some("test"), true),
        ("payroll", Some("test"), false),
        ("pay", Some("prod-1"), false),
        ("pay", None, false),
    ] {
        let call = Call {
            agent: agent.into(),
            server: server.map(Into::into),
            ..call("{}")
        };
        assert_eq!(allows(&policy, &call, None), allowed, "{agent} {server:?}");
    }
}

#[test]
fn a_tool_is_hidden_only_if_no_arguments_could_get_it_through() {
    let some = rule("some", "hold", "args.n.max = 1");
    for (rules, listed) in [
        (String::new(), false),
        (some.clone(), true),
        (some.clone() + &rule("no", "deny", ""), false),
        (some.clone() + &rule("no", "deny", "priority = -1"), true),
        (some + &rule("no", "deny", "args.n.max = 0"), true),
    ] {
        assert_eq!(
            policy(&rules).rules.could_admit(&call("{}")),
            listed,
            "{rules}"
        );
    }
}

#[test]
fn a_limit_adds_exact_amounts_and_no_negative_or_doubtful_one() {
    let policy = policy(
        "limit = [{ id = 'l', tool = 't', sum = 'order.total', max = 0.3, per = '1h', for_each = 'args.to' }]",
    );
    let limit = &policy.limits[0];
    let amount = |order: &str| {
        limit
            .total
            .amount(&call(&format!(r#"{{"order": {order}}}"#)).arguments)
    };
    let (tenth, fifth) = (
        amount(r#"{"total": 0.1}"#).unwrap(),
        amount(r#"{"total": 0.2}"#).unwrap(),
    );
    assert!(limit.total.admits(&tenth, &fifth) && !limit.total.admits(&fifth, &fifth));
    for order in [
        r#"{"total": -1}"#,
        r#"{"total": "1"}"#,
        r#"{"total": 1, "Total": 9}"#,
        "{}",
        "1",
    ] {
        assert_eq!(amount(order), None, "{order}");
    }

    let part = |to: &str| limit.for_each[0].value((&call(&format!(r#"{{"to": {to}}}"#))).into());
    assert_eq!(part("\" Pat\""), part("\"pat\""));
    assert_eq!(part("7.0"), part("7"));
    assert_eq!(part("null"), None);
}
