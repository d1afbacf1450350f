use portcullis_gate_core::{Effect, Partition, PathFacts, Policy, Risk};

use crate::{key, policy, rule};

const PAYMENTS: &str = r#"version = 1

[[rule]]
id = "small-payments"
effect = "allow"
priority = 10
tool = "send_money"
args.recipient = { one_of = ["GB29"] }
args.amount = { min = 0.01, max = 500 }

[[rule]]
id = "other-payments"
effect = "hold"
tool = "send_money"

[[limit]]
id = "daily-spend"
tool = "send_money"
sum = "amount"
max = 2_000
per = "24h"
over = "hold"

[[claim]]
id = "large-needs-a-human"
tool = "send_money"
args.amount = { above = 500 }
at_least = "hold"

[[test]]
call = { tool = "send_money", arguments = { recipient = "GB29", amount = 9.5 } }
expect = "allow"
"#;

#[test]
fn a_pasted_space_or_quote_is_named() {
    for (old, new, code) in [
        ("version = 1", "version =\u{a0}1", "U+00A0"),
        ("\"allow\"", "“allow”", "U+201C"),
    ] {
        let error = Policy::parse(&PAYMENTS.replacen(old, new, 1)).unwrap_err();
        assert!(error.to_string().contains(code), "{error}");
    }
}

#[test]
fn every_kind_of_entry_loads_however_the_file_was_saved() {
    for text in [
        PAYMENTS.to_owned(),
        PAYMENTS.replace('\n', "\r\n"),
        format!("\u{feff}{PAYMENTS}\n\n"),
    ] {
        let policy = Policy::parse(&text).unwrap();
        let ruling = policy.decide(&policy.cases[0].call, PathFacts::NONE);
        assert_eq!(ruling.effect, Effect::Allow);
        assert_eq!(ruling.rule().unwrap().line, 3);
        assert_eq!(policy.limits[0].total.max, 2000.into());
        assert_eq!(policy.limits[0].total.per, 86_400_000);
        assert_eq!(policy.claims[0].line, 24);
    }
}

#[track_caller]
fn refused(text: &str, expected: &str) {
    let error = Policy::parse(&format!("version = 1\n{text}"))
        .expect_err(text)
        .to_string();
    assert!(error.contains(expected), "{text}\ngave: {error}");
}

#[test]
fn every_problem_is_reported_with_its_place_and_a_suggestion() {
    let text = PAYMENTS
        .replace("min = 0.01, max", "equals = 'é', maxValue")
        .replace("\"hold\"\ntool", "\"Hold\"\ntool")
        .replace("\"24h\"", "24");
    let error = Policy::parse(&text).unwrap_err();
    let lines: Vec<_> = error.problems.iter().map(ToString::to_string).collect();
    assert_eq!(
        lines,
        [
            "line 9, column 31: unknown key `maxValue`; did you mean `max`?",
            "line 13, column 10: `effect` cannot take `Hold`; did you mean `hold`?",
            r#"line 21, column 7: `per` takes a span of time, not a whole number; write it like "90s", "15m", "24h" or "7d""#,
        ]
    );
    assert_eq!(&text[error.problems[0].span.clone()], "maxValue");
    assert_eq!(error.to_string(), format!("{} (and 2 more)", lines[0]));
}

#[test]
fn a_file_with_nothing_in_it_or_no_known_version_is_refused() {
    for (text, expected) in [
        ("", "empty"),
        ("\u{feff} \n# Later\n", "empty"),
        ("rule = []", "no `version`"),
        ("version = 2", "unknown policy version"),
        ("version = '1'", "whole number"),
    ] {
        assert!(
            Policy::parse(text)
                .unwrap_err()
                .to_string()
                .contains(expected),
            "{text}"
        );
    }
}

#[test]
fn a_rule_that_would_enforce_less_than_it_says_is_refused() {
    for (effect, lines, expected) in [
        ("deny", "effect = 'allow'", "duplicate key"),
        ("allow", "daily_cap = 5", "unknown key `daily_cap`"),
        ("allow", "method = '*'", "only one of"),
        ("allow", "agent = ''", "blank"),
        ("deny", "agent = 'pat '", "stray space"),
        ("deny", "agent = 'pat\u{200b}'", "invisible"),
        ("deny", "agent = 'a,b'", "several names"),
        ("deny", "server = []", "covers nothing"),
        ("allow", "priority = 1.5", "whole number"),
        ("allow", "args = {}", "tests nothing"),
        ("allow", "args.a = 5", "equals"),
        ("allow", "args.a.b.max = 5", "`fields.b`"),
        ("allow", "when.amount.max = 5", "`args.amount`"),
        ("allow", "when.all_of = []", "tests nothing"),
        ("allow", "approvers = ['pat']", "no effect"),
        ("deny", "risk = 'high'", "no effect"),
        ("deny", "no_repeat_within = '1h'", "no effect"),
        ("allow", "no_repeat_within = '0s'", "longer than zero"),
        ("hold", "if_unknown = 'deny'", "only on a deny rule"),
        ("deny", "if_unknown = 'allow'", "cannot take `allow`"),
        ("hold", "approvers = []", "nobody"),
        ("hold", "approvers = ['pat']", "not in `[operators]`"),
        ("hold", "approvals = 0", "at least 1"),
    ] {
        refused(&rule("r", effect, lines), expected);
    }
    refused("[[rule]]\nid = 'r'\neffect = 'allow'", "names no `tool`");
    refused("[rule]\nid = 'r'", "`[[rule]]`");
    refused(
        &(rule("r", "deny", "") + &rule("r", "allow", "")),
        "also defined on line 2",
    );
}

#[test]
fn a_test_that_cannot_work_as_written_is_refused() {
    for (tests, expected) in [
        ("", "tests nothing"),
        ("if_absent = true", "tests nothing"),
        ("present = true, if_absent = true", "keep one"),
        ("starts_with = ''", "blank"),
        ("none_of = ['']", "blank"),
        ("one_of = 'a'", "takes a list"),
        ("max = '5'", "without quotes"),
        ("max = inf", "not a decimal number"),
        ("equals = nan", "not a decimal number"),
        ("equals = 2027-01-02", "in quotes"),
        ("min_length = -1", "negative"),
        ("matches = 'a)|(b'", "unopened group"),
        ("matches = '(?!a)'", "look-around"),
        ("under = ['']", "blank"),
        ("under = ['$HOME/a']", "no other variable"),
        ("under = ['/a/*']", "use `glob`"),
        ("glob = ['.env']", "`**/.env`"),
        ("host = ['.example.test']", "`*.example.com`"),
        ("host = ['example.test/api']", "no path"),
        ("email_domain = ['@example.test']", "domain alone"),
        ("cidr = ['10.0.0.0/33']", "write a network"),
    ] {
        refused(
            &rule("r", "deny", &format!("args.v = {{ {tests} }}")),
            expected,
        );
    }
}

#[test]
fn a_faulty_limit_claim_case_or_setting_is_refused() {
    let limit = |keys| format!("limit = [{{ id = 'l', tool = 't', {keys} }}]");
    let two_names = format!("operators = {{ pat = {0}, sam = {0} }}", key(1));
    let too_few = format!(
        "operators.pat = {}\n{}",
        key(1),
        rule("r", "hold", "approvers = ['pat', 'pat']\napprovals = 2")
    );
    for (text, expected) in [
        (limit("max = 5"), "no `per`"),
        (limit("max = 0.5, per = '1h'"), "whole number"),
        (limit("sum = 'n', max = -1, per = '1h'"), "negative"),
        (
            limit("sum = 'a..b', max = 1, per = '1h'"),
            "name an argument",
        ),
        (
            limit("max = 1, per = '1h', over = 'allow'"),
            "cannot take `allow`",
        ),
        (limit("max = 1, per = '1h', for_each = 'to'"), "args.NAME"),
        (
            limit("max = 1, per = '1h', approvals = 2"),
            "over = \"hold\"",
        ),
        (
            "claim = [{ id = 'c', tool = 't', at_least = 'allow' }]".into(),
            "cannot take `allow`",
        ),
        (
            "claim = [{ id = 'c', tool = 't', at_least = 'hold', sum = 'n' }]".into(),
            "no `max`",
        ),
        (
            "test = [{ call = {}, expect = 'deny' }]".into(),
            "names one",
        ),
        (
            "require.capabilities = true".into(),
            "did you mean `capability`?",
        ),
        ("issuers.ops = 'ed25519:AAAA'".into(), "32 bytes"),
        (
            format!("issuers.ops = 'ed25519:{}='", "A".repeat(43)),
            "not a usable",
        ),
        (two_names, "same key"),
        (too_few, "2 approvals cannot come from 1"),
    ] {
        refused(&text, expected);
    }
}

#[test]
fn each_setting_reaches_the_policy() {
    let settings = format!(
        "relative_to = '~/a'\nholds_expire_after = '1h 30m'\nkeep_values_for = '0s'\n\
         operators = {{ pat = {}, sam = {} }}\nissuers.ops = {}\nprovers.ci = {}\nrequire.proof = true\n",
        key(1),
        key(2),
        key(3),
        key(4),
    );
    let review = "risk = 'high'\napprovers = ['sam', 'pat']\napprovals = 2\n";
    let limit = "[[limit]]\nid = 'l'\ntool = 't'\nsum = 'args.a.b'\nmax = 1\nper = '1s'\nover = 'hold'\nfor_each = ['session', 'args.to']\n";
    let policy = policy(
        &[
            &settings,
            &rule("r", "hold", review),
            "no_repeat_within = '1m'\n",
            limit,
            review,
        ]
        .concat(),
    );

    assert_eq!(policy.relative_to, Some("~/a".parse().unwrap()));
    assert_eq!(
        (policy.holds_expire_after, policy.keep_values_for),
        (Some(5_400_000), Some(0))
    );
    assert!(policy.issuers.contains_key("ops") && policy.provers.contains_key("ci"));
    assert!(policy.require.proof && !policy.require.capability);
    let (rule, limit) = (&policy.rules.all()[0], &policy.limits[0]);
    assert_eq!(rule.no_repeat_within, Some(60_000));
    assert_eq!(
        (rule.review.risk, rule.review.quorum.required),
        (Risk::High, 2)
    );
    assert_eq!(rule.review.quorum.approvers, policy.operators);
    assert_eq!(limit.review, rule.review);
    assert_eq!(limit.total.sum.as_deref().unwrap(), ["a", "b"]);
    assert_eq!(
        limit.for_each,
        [Partition::Session, Partition::Argument(vec!["to".into()])]
    );
}

#[test]
fn a_fingerprint_follows_content_and_not_layout() {
    let fingerprint = |text: &str| policy(text).rules.all()[0].fingerprint;
    let original = fingerprint(&rule("r", "hold", "args.n = { max = 5 }"));
    let relaid = "# Moved\nrule = [{ tool = \"t\", args.n.max = 5, effect = 'hold', id = 'r' }]";
    assert_eq!(original, fingerprint(relaid));
    assert_ne!(original, fingerprint(&relaid.replace('5', "6")));
}

#[test]
fn size_and_nesting_have_limits() {
    refused(&"#".repeat(17 << 20), "larger than 16 MiB");
    let keys = ["not"; 70].join(".");
    let nested = format!(
        "{}{{ max = 1 }}{}",
        format!("{{ {keys} = ").repeat(70),
        "}".repeat(70)
    );
    refused(
        &rule("r", "deny", &format!("args.v = {nested}")),
        "nested more than",
    );
}
