//! Claims about single calls.

use portcullis_judge::proof::Status::{self, Proven, Refuted, Unknown, Vacuous};
use portcullis_judge::proof::{Finding, Question};
use serde_json::{Value, json};

use crate::ask::{arguments, ask, claim, one_tool, request, source};

/// With `x` of this schema, and allowed if it passes `allowed`: is it denied if it passes `feared`?
fn denied(x: Value, allowed: &str, feared: &str) -> Finding {
    let schema = json!({ "properties": { "x": x }, "required": ["x"] });
    claim(&allow_and_claim(allowed, feared), Some(&one_tool(&schema)))
}

fn allow_and_claim(allowed: &str, feared: &str) -> String {
    format!(
        "rule = [{{ id = 'r', effect = 'allow', tool = 't', args.x = {{ {allowed} }} }}]
         claim = [{{ id = 'c', at_least = 'deny', tool = 't', args.x = {{ {feared} }} }}]"
    )
}

#[track_caller]
fn is(finding: &Finding, status: Status) {
    assert_eq!(finding.status, status, "{finding:?}");
}

#[test]
fn what_follows_from_a_rule_is_proven() {
    for (allowed, feared) in [
        ("one_of = ['a', 'b']", "none_of = ['a', 'b', 'c']"),
        ("max = 500", "above = 500"),
        (
            r"matches = '[a-z]+@corp\.example'",
            "not = { ends_with = '@corp.example' }",
        ),
        (r"matches = '\bls\b.*'", "starts_with = 'lsof'"),
        ("max_length = 280", "min_length = 281"),
        ("matches = '(ab){1,140}'", "min_length = 281"),
        ("under = ['/srv/app']", "not = { under = ['/srv'] }"),
        ("under = ['$PROJECT']", "under = ['/etc', '~/.ssh']"),
        ("glob = ['/srv/**/*.md']", "glob = ['**/.env', '/etc/**']"),
        (
            "host = ['*.corp.example']",
            "host = ['corp.example', '*.other.example']",
        ),
        (
            "host = ['https://a.corp.example:443']",
            "not = { host = ['*.corp.example'] }",
        ),
        (
            "email_domain = ['corp.example']",
            "not = { email_domain = ['corp.example', 'b.example'] }",
        ),
        ("cidr = ['10.1.0.0/16']", "not = { cidr = ['10.0.0.0/8'] }"),
        (
            "every = { fields.n = { max = 3 } }",
            "some = { fields.n = { above = 3 } }",
        ),
    ] {
        let finding = denied(json!({}), allowed, feared);
        assert_eq!(finding.status, Proven, "{allowed}: {finding:?}");
    }
}

#[test]
fn counterexamples_are_small_and_readable() {
    for (allowed, feared, expected) in [
        ("max = 5000", "above = 500", json!(501)),
        ("below = 500.01", "above = 500", json!(500.001)),
        (
            "starts_with = '/srv/'",
            "not = { under = ['/srv'] }",
            json!("/srv/../a"),
        ),
        (
            "starts_with = 'https://corp.example'",
            "not = { host = ['corp.example'] }",
            json!("https://corp.examplea"),
        ),
        (
            "ends_with = 'corp.example'",
            "not = { email_domain = ['corp.example'] }",
            json!("a@acorp.example"),
        ),
        (
            "cidr = ['10.0.0.0/7']",
            "not = { cidr = ['10.0.0.0/8'] }",
            json!("11.0.0.0"),
        ),
        (
            "some = { equals = 'ok' }",
            "some = { equals = 'rm' }",
            json!(["ok", "rm"]),
        ),
        (
            "max_length = 100000",
            "min_length = 281",
            json!("a".repeat(281)),
        ),
    ] {
        let mut found = arguments(&denied(json!({}), allowed, feared));
        found["x"]
            .as_array_mut()
            .into_iter()
            .for_each(|items| items.sort_by_key(Value::to_string));
        assert_eq!(found, json!({ "x": expected }), "{allowed}");
    }
}

#[test]
fn the_schema_counts_towards_a_proof() {
    let steps = json!({ "type": "number", "multipleOf": 0.25, "exclusiveMaximum": 500.25 });
    is(&denied(steps, "min = 0", "above = 500"), Proven);
    let ticket = json!({ "type": "string", "pattern": r"^[A-Z]{2}-\d+$" });
    is(&denied(ticket, "present = true", "contains = ';'"), Proven);
    let unanchored = json!({ "type": "string", "pattern": "[a-z]+" });
    is(
        &denied(unanchored, "present = true", "contains = ';'"),
        Refuted,
    );
}

/// A proof that leans on a bound is wrong if the validator rounds.
#[test]
fn the_validator_compares_numbers_as_exactly_as_the_prover() {
    for (schema, beyond) in [
        (r#"{"maximum": 500}"#, "500.00000000000000000000001"),
        (r#"{"maximum": 0.1}"#, "0.10000000000000000000001"),
        (r#"{"minimum": 0}"#, "-1e-900"),
        (r#"{"maximum": 9007199254740992}"#, "9007199254740993"),
        (r#"{"maximum": 1e22}"#, "1e900"),
        (r#"{"type": "integer"}"#, "1.00000000000000000000001"),
        (r#"{"type": "integer"}"#, "1e-900"),
        (r#"{"multipleOf": 0.01}"#, "1.010000000000000000000001"),
        (r#"{"multipleOf": 2}"#, "9007199254740993"),
        (r#"{"multipleOf": 2}"#, "2.000000000000000000000001"),
        (r#"{"const": 1}"#, "1.00000000000000000000001"),
        (r#"{"enum": [0.5, 2]}"#, "0.50000000000000000000001"),
    ] {
        let definition =
            format!(r#"{{"name": "t", "inputSchema": {{"properties": {{"x": {schema}}}}}}}"#);
        let tool = portcullis_schema::Tool::parse(&definition).unwrap();
        let call = format!(r#"{{"x": {beyond}}}"#).parse().unwrap();
        assert!(tool.check(&call).is_err(), "{schema} admits {beyond}");
    }
}

#[test]
fn an_open_schema_admits_arguments_that_it_does_not_list() {
    let policy = source(
        "rule = [{ id = 'all', effect = 'allow', tool = 't' },
                 { id = 'no-admin', effect = 'deny', tool = 't', args.role = { equals = 'admin', if_absent = false } }]",
    );
    let whole = |schema| {
        ask(
            Question::Tool(policy.clone(), "t".into()),
            Some(&one_tool(&schema)),
        )
        .findings
        .remove(0)
    };
    let name = json!({ "name": { "type": "string" } });
    let open = whole(json!({ "properties": name, "additionalProperties": { "type": "string" } }));
    assert_eq!(arguments(&open), json!({ "role": "admin" }));
    is(
        &whole(
            json!({ "properties": name, "patternProperties": { "^r": {} }, "additionalProperties": false }),
        ),
        Refuted,
    );
    // The gate refuses an undeclared argument unless the schema admits more in so many words.
    is(&whole(json!({ "properties": name })), Proven);
}

#[test]
fn a_null_that_the_gate_overlooks_is_a_call_too() {
    let schema = json!({ "properties": { "x": { "type": "integer" }, "y": { "not": {} } } });
    let policy = "rule = [{ id = 'r', effect = 'allow', tool = 't', only_args = ['x'] }]";
    let report = ask(
        Question::Tool(source(policy), "t".into()),
        Some(&one_tool(&schema)),
    );
    assert_eq!(arguments(&report.findings[0]), json!({ "y": null }));
}

#[test]
fn a_list_of_any_length_is_covered() {
    let long = json!({ "type": "array", "minItems": 300, "items": { "type": "integer" } });
    let found = arguments(&denied(long, "every = { max = 9 }", "some = { above = 8 }"));
    assert_eq!(found["x"].as_array().unwrap().len(), 300);
}

#[test]
fn a_recursive_schema_is_followed_as_far_as_the_policy_looks() {
    let schema = json!({
        "properties": { "x": { "$ref": "#" }, "n": { "type": "integer", "maximum": 3 } },
        "required": ["n"],
        "type": "object",
    });
    let deep = |test: &str| {
        format!("fields.x.fields.x.fields.x.fields.x.fields.n = {{ {test}, present = true }}")
    };
    let ask = |test| {
        claim(
            &allow_and_claim(&deep("min = 0"), &deep(test)),
            Some(&one_tool(&schema)),
        )
    };
    is(&ask("above = 3"), Proven);
    is(&ask("above = 2"), Refuted);
}

#[test]
fn what_is_not_modelled_is_unknown_only_if_it_matters() {
    let ahead = json!({ "type": "string", "pattern": "^(?!.*;)" });
    let finding = denied(ahead.clone(), "present = true", "contains = ';'");
    is(&finding, Unknown);
    assert!(finding.summary.contains("^(?!.*;)"), "{finding:?}");
    is(
        &denied(ahead.clone(), "matches = '[a-z]*'", "contains = ';'"),
        Proven,
    );
    is(&denied(ahead, "present = true", "contains = 'rm'"), Refuted);
}

#[test]
fn a_schema_that_nothing_satisfies_proves_nothing() {
    let empty = json!({ "type": "string", "pattern": "^a{3}$", "maxLength": 2 });
    is(&denied(empty, "present = true", "present = true"), Vacuous);
    let other = json!([{ "name": "other", "inputSchema": {} }]).to_string();
    is(
        &claim(&allow_and_claim("max = 1", "above = 1"), Some(&other)),
        Vacuous,
    );
}

#[test]
fn running_out_of_time_is_unknown() {
    // Only an automaton with 2^40 states could tell that the first is within the second.
    let policy = allow_and_claim(
        "matches = '[ab]*a[ab]{40}'",
        "not = { matches = '.*a.{40}' }",
    );
    let mut request = request(Question::Claims(source(&policy)), None);
    request.timeout_ms = 200;
    let finding = portcullis_prover::answer(&request)
        .unwrap()
        .findings
        .remove(0);
    is(&finding, Unknown);
    assert!(finding.summary.contains("time limit"), "{finding:?}");
}

#[test]
fn priorities_unknowns_agents_and_servers_count() {
    let with = |rule: &str| {
        let policy = format!(
            "rule = [{{ id = 'rest', effect = 'allow', tool = '*' }}, {{ id = 'r', {rule} }},
                     {{ id = 'big', effect = 'deny', priority = 1, tool = 'pay_*', args.n = {{ above = 9 }} }}]
             claim = [{{ id = 'c', at_least = 'deny', tool = 'pay_*', args.n = {{ above = 9 }} }}]"
        );
        claim(&policy, None)
    };
    is(&with("effect = 'allow', priority = 1, tool = '*'"), Proven);
    let finding =
        with("effect = 'hold', priority = 2, tool = '*_eu', agent = 'bot-?', server = 'bank'");
    let call = serde_json::to_value(finding.counterexample).unwrap();
    assert_eq!(
        call,
        json!({ "tool": "pay_eu", "agent": "bot-a", "server": "bank", "arguments": { "n": 10 } })
    );
}
