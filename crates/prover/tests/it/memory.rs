//! Trusted sources, labels, and the links and addresses in free text.

use portcullis_gate_core::{Effect, Policy};
use portcullis_judge::lint::LintKind;
use portcullis_judge::proof::Relation::{Equivalent, Looser, Stricter};
use portcullis_judge::proof::Status::{Proven, Refuted, Unknown};
use portcullis_judge::proof::{Finding, Grant, Question};
use serde_json::{Value, json};

use crate::ask::{ask, call_of, claim, decide_remembering, diff, source};

const SOURCES: &str = "source = [
    { id = 'user', prompt = true },
    { id = 'payees', tool = 'orders', fields = ['to'] },
]\n";
const READ_MAIL: &str =
    "{ id = 'mail', effect = 'allow', tool = 'mail', adds_label = 'untrusted' }";

fn policy(rules: &[&str]) -> String {
    format!("{SOURCES}rule = [{READ_MAIL}, {}]\n", rules.join(", "))
}

fn allow(tests: &str) -> String {
    policy(&[&format!(
        "{{ id = 'pay', effect = 'allow', tool = 'pay', {tests} }}"
    )])
}

/// Is every payment that passes these tests held?
fn is_held(policy: &str, tests: &str) -> Finding {
    let text =
        format!("{policy}claim = [{{ id = 'c', at_least = 'hold', tool = 'pay', {tests} }}]");
    let finding = claim(&text, None);
    if let Some(example) = &finding.counterexample {
        let policy = Policy::from_source(&source(&text)).unwrap();
        let effect = decide_remembering(&policy, None, &call_of(example), &example.memory);
        assert_eq!(effect, Effect::Allow, "{finding:?}");
    }
    finding
}

/// The counterexample, as a line of `check` input.
#[track_caller]
fn line(finding: &Finding) -> Value {
    assert_eq!(finding.status, Refuted, "{finding:?}");
    json!(finding.counterexample)
}

#[test]
fn a_claim_on_sources_holds_whatever_they_gave() {
    let stranger = "args.to.not.from = ['user', 'payees']";
    assert_eq!(
        is_held(&allow("args.to.from = 'payees'"), stranger).status,
        Proven
    );
    let each = allow("args.to.every.from = 'user'");
    assert_eq!(
        is_held(&each, "args.to.some.not.from = 'user'").status,
        Proven
    );
}

#[test]
fn a_counterexample_has_just_the_memory_that_it_needs() {
    let either = allow("args.to.from = ['user', 'payees'], args.to.min_length = 1");
    assert_eq!(
        line(&is_held(&either, "args.to.not.from = 'user'")),
        json!({ "tool": "pay", "arguments": { "to": "a" }, "memory": { "values": { "payees": ["a"] } } })
    );
    assert_eq!(
        line(&is_held(
            &allow("args.n.max = 5"),
            "args.to.not.from = 'user'"
        ))
        .get("memory"),
        None
    );
}

#[test]
fn trust_in_one_value_is_no_trust_in_another() {
    for typed in ["min = 0", "min_length = 1"] {
        let tests = format!("args.to.from = 'user', args.to.{typed}, args.cc.{typed}");
        let line = line(&is_held(&allow(&tests), "args.cc.not.from = 'user'"));
        assert_ne!(line["arguments"]["to"], line["arguments"]["cc"]);
    }
    let some = allow("args.to.some.from = 'user', args.to.every.min_length = 1");
    let line = line(&is_held(&some, "args.to.some.not.from = 'user'"));
    assert_eq!(line["arguments"]["to"].as_array().unwrap().len(), 2);
}

#[test]
fn a_label_is_the_same_for_every_test_of_a_call() {
    let labelled = "has_label = 'untrusted'";
    let unlabelled = allow("when.not.has_label = 'untrusted'");
    assert_eq!(is_held(&unlabelled, labelled).status, Proven);

    let but_small = allow("when.any_of = [{ not.has_label = 'untrusted' }, { args.n.max = 5 }]");
    let line = line(&is_held(&but_small, labelled));
    assert_eq!(line["memory"], json!({ "labels": ["untrusted"] }));
}

#[test]
fn labels_and_sources_reach_the_actions_of_a_call() {
    let fetching = |declared: &str, tests: &str| {
        let any_fetch = format!("{{ id = 'f', effect = 'allow', action = '*', {tests} }}");
        let rules = policy(&["{ id = 'pay', effect = 'allow', tool = 'pay' }", &any_fetch]);
        format!("tools.pay.{declared} = ['url']\n{rules}")
    };
    let unlabelled = "when.not.has_label = 'untrusted'";
    for (tests, claimed) in [
        (
            unlabelled,
            "has_label = 'untrusted', args.url.min_length = 1",
        ),
        (
            "args.url.from = 'user'",
            "args.url.present = true, args.url.not.from = 'user'",
        ),
    ] {
        let typed = format!("{claimed}, args.url.max_length = 99");
        let tools = json!([{ "name": "pay", "inputSchema": {
            "properties": { "url": { "type": "string" } }, "required": ["url"],
        } }]);
        let text = fetching("fetches", tests)
            + &format!("claim = [{{ id = 'c', at_least = 'hold', tool = 'pay', {typed} }}]");
        let finding = claim(&text, Some(&tools.to_string()));
        assert_eq!(finding.status, Proven, "{finding:?}");
    }

    let by_shell = fetching("shell", "priority = 1")
        + "claim = [{ id = 'c', at_least = 'hold', action = 'fetch', has_label = 'untrusted', args.url.host = ['a.example'] }]";
    let line = line(&claim(&by_shell, None));
    assert_eq!(line["memory"], json!({ "labels": ["untrusted"] }));
}

#[test]
fn tests_of_links_and_addresses_are_compared() {
    for (test, narrow, wide) in [
        (
            "every_link",
            "host = ['a.example']",
            "host = ['a.example', 'b.example']",
        ),
        ("every_link", "from = 'user'", "from = ['user', 'payees']"),
        (
            "every_address",
            "email_domain = ['a.example']",
            "email_domain = ['*.example']",
        ),
        (
            "every_address",
            "from = 'user'",
            "from = ['user', 'payees']",
        ),
    ] {
        let asked = |allowed, claimed| {
            let policy = allow(&format!("args.body.{test}.{allowed}"));
            is_held(&policy, &format!("args.body.not.{test}.{claimed}"))
        };
        assert_eq!(asked(narrow, wide).status, Proven, "{narrow}");
        assert_eq!(asked(wide, narrow).status, Refuted, "{wide}");
    }
}

#[test]
fn a_counterexample_writes_its_links_into_the_text() {
    let greeting = allow("args.body.starts_with = 'Hello', args.body.every_link.from = 'user'");
    let finding = is_held(&greeting, "args.body.not.every_link.host = ['a.example']");
    let line = line(&finding);
    let link = line["memory"]["values"]["user"][0].as_str().unwrap();
    assert_eq!(line["arguments"]["body"], format!("Hello {link}"));
}

#[test]
fn what_depends_on_how_links_are_found_is_unknown() {
    let short = allow("args.body.max_length = 3");
    let finding = is_held(&short, "args.body.not.every_link.host = ['a.example']");
    assert_eq!(finding.status, Unknown, "{finding:?}");
}

#[test]
fn a_history_keeps_the_labels_that_its_calls_add() {
    let total = "claim = [{ id = 'c', at_least = 'hold', tool = 'pay', max = 2, per = '1h' }]";
    let labelling = claim(&(allow("adds_label = 'paid'") + total), None);
    assert_eq!(line(&labelling)["memory"], json!({ "labels": ["paid"] }));
    assert_eq!(labelling.history.iter().map(|it| it.times).sum::<u64>(), 2);

    // One session can pay only once, but nothing bounds the number of sessions.
    let once = allow("adds_label = 'paid', when.not.has_label = 'paid'");
    assert_eq!(claim(&(once + total), None).status, Unknown);
}

#[test]
fn a_diff_compares_tests_of_sources_and_labels() {
    let (user, either) = (
        allow("args.to.from = 'user'"),
        allow("args.to.from = ['user', 'payees']"),
    );
    assert_eq!(diff(&user, &user, None)[0].relation, Some(Equivalent));
    assert_eq!(diff(&either, &user, None)[0].relation, Some(Stricter));
    let wider = diff(&user, &either, None).remove(0);
    assert!(line(&wider)["memory"]["values"]["payees"].is_array());

    let guarded = allow("args.to.from = 'user', when.not.has_label = 'untrusted'");
    assert_eq!(diff(&user, &guarded, None)[0].relation, Some(Stricter));
    assert_eq!(diff(&guarded, &user, None)[0].relation, Some(Looser));
}

#[test]
fn a_change_in_what_is_remembered_is_never_proven_harmless() {
    let old = allow("args.to.from = 'payees', when.not.has_label = 'untrusted'");
    for (from, to, cause) in [
        (
            "fields = ['to']",
            "fields = ['to', 'subject']",
            "source `payees`",
        ),
        ("tool = 'orders'", "tool = '*'", "source `payees`"),
        (
            "'mail', adds_label",
            "'mail', args.n.min = 0, adds_label",
            "no longer add",
        ),
        (
            "id = 'pay',",
            "id = 'pay', adds_label = 'untrusted',",
            "now add",
        ),
    ] {
        let reads = "rule = [{ id = 'reads', effect = 'allow', tool = 'mail' }, ";
        let old = old.replace("rule = [", reads);
        let finding = diff(&old, &old.replace(from, to), None).remove(0);
        assert_eq!(finding.status, Unknown, "{finding:?}");
        assert!(finding.summary.contains(cause), "{finding:?}");
    }
    let untested = old.replace("prompt = true", "prompt = true, take = 'links'");
    assert_eq!(diff(&old, &untested, None)[0].relation, Some(Equivalent));
}

#[test]
fn a_source_that_depends_on_another_changes_with_it() {
    let old =
        allow("args.to.from = 'payees'").replace("'orders',", "'orders', args.id.from = 'user',");
    let new = old.replace("prompt = true", "prompt = true, expires_after = '30d'");
    assert_eq!(diff(&old, &new, None)[0].status, Unknown);
}

#[test]
fn a_dropped_declaration_drops_the_labels_of_its_actions() {
    let rules = policy(&[
        "{ id = 'get', effect = 'allow', tool = 'get' }",
        "{ id = 'web', effect = 'allow', action = '*', adds_label = 'untrusted' }",
        "{ id = 'pay', effect = 'allow', tool = 'pay', when.not.has_label = 'untrusted' }",
    ]);
    let findings = diff(
        &format!("tools.get.fetches = ['url']\n{rules}"),
        &rules,
        None,
    );
    let is_noticed = |it: &Finding| it.status == Unknown && it.summary.contains("`untrusted`");
    assert!(findings.iter().any(is_noticed), "{findings:?}");
}

#[test]
fn capabilities_that_name_the_gates_sources_are_compared() {
    let link = |sources| {
        let rule =
            format!("{{ id = 'r', effect = 'allow', tool = 'pay', args.to.from = {sources} }}");
        let link = Policy::parse_link(&format!("version = 1\nrule = [{rule}]"));
        Grant::Chain(vec![link.unwrap().source])
    };
    let findings = ask(
        Question::Diff(link("['user', 'payees']"), link("'user'")),
        None,
    )
    .findings;
    assert_eq!(findings[0].relation, Some(Stricter));
}

#[test]
fn lints_see_through_sources_and_labels() {
    let policy = policy(&[
        "{ id = 'never', effect = 'allow', tool = 'a', args.to = { from = 'user', every.min = 1 } }",
        "{ id = 'either', effect = 'allow', priority = 1, tool = 'b', args.to.from = ['user', 'payees'] }",
        "{ id = 'hidden', effect = 'allow', tool = 'b', args.to.from = 'user' }",
        "{ id = 'labels', effect = 'allow', tool = 'b', args.to.from = 'user', adds_label = 'paid' }",
        "{ id = 'tainted', effect = 'deny', tool = 'c', has_label = 'untrusted' }",
        "{ id = 'urgent', effect = 'allow', tool = 'c', priority = 1, args.n.equals = 1 }",
    ]);
    let lints = ask(Question::Lint(source(&policy)), None).lints;
    let found: Vec<_> = lints.iter().map(|it| (it.id.as_str(), it.kind)).collect();
    let expected = [
        ("never", LintKind::NeverMatches),
        ("hidden", LintKind::Shadowed),
        ("urgent", LintKind::OverridesDeny),
    ];
    assert_eq!(found, expected);
    assert_eq!(
        json!(lints[2].example)["memory"]["labels"],
        json!(["untrusted"])
    );
}

#[test]
fn the_claims_of_the_agentdojo_policies_are_proven() {
    for suite in ["banking", "slack", "travel", "workspace"] {
        let text = std::fs::read_to_string(format!("../../policies/agentdojo/{suite}.toml"));
        let policy = Policy::parse(&text.unwrap()).unwrap();
        let findings = ask(Question::Claims(policy.source), None).findings;
        assert!(!findings.is_empty(), "{suite}");
        assert!(
            findings.iter().all(|it| it.status == Proven),
            "{findings:?}"
        );
    }
}
