//! Sources, labels, and the links and addresses in free text.

use std::collections::BTreeSet;

use portcullis_gate_core::provenance::{Mention, Source, echo_form, mcp_data, spoken};
use portcullis_gate_core::{Effect, Memory, PathFacts, Policy, Truth, World};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::{F, T, U, call, check_texts, policy, rule};

const USER: &str = "[[source]]\nid = 'user'\nprompt = true\n";

fn source(lines: &str) -> Source {
    let text = format!("[[source]]\nid = 's'\n{lines}");
    policy(&text).provenance.sources.remove(0)
}

fn memory(value: Value) -> Memory {
    serde_json::from_value(value).unwrap()
}

fn world(memory: &Memory) -> World<'_> {
    World {
        paths: PathFacts::NONE,
        memory: Some(memory),
    }
}

fn set(values: &[&str]) -> BTreeSet<String> {
    values.iter().map(|it| (*it).into()).collect()
}

fn truth(tests: &str, value: &Value, memory: &Memory) -> Truth {
    let policy = policy(&(rule("r", "allow", &format!("args.v = {{ {tests} }}")) + USER));
    let call = call(&json!({ "v": value }).to_string());
    let rule = &policy.rules.all()[0];
    let whole = rule.eval((&call).into(), world(memory));

    let (mut sought, mut recalled) = (Memory::default(), Memory::default());
    rule.condition.seek(&call.arguments, &mut sought);
    for (source, value) in sought.pairs().filter(|(a, b)| memory.gave(a, b)) {
        recalled.add(source, value);
    }
    assert_eq!(rule.eval((&call).into(), world(&recalled)), whole);
    whole
}

#[test]
fn from_is_about_whole_values() {
    let known = memory(json!({"values": {"user": ["GB29", "13"], "other": ["XX"]}}));
    for (tests, value, expected) in [
        ("from = 'user'", json!("GB29"), T),
        ("from = 'user'", json!("GB2"), F),
        ("from = 'user'", json!("GB29 "), F),
        ("from = 'user'", json!("gb29"), F),
        ("from = 'user'", json!("XX"), F),
        ("from = 'user'", json!(13), T),
        ("from = 'user'", json!(13.0), T),
        ("from = 'user'", json!(null), U),
        ("from = 'user'", json!(true), U),
        ("from = 'user'", json!(["GB29"]), U),
        ("every.from = 'user'", json!(["GB29", 13]), T),
        ("every.from = 'user'", json!(["GB29", "XX"]), F),
        ("some.fields.id.from = 'user'", json!([{}, {"id": 13}]), T),
    ] {
        assert_eq!(truth(tests, &value, &known), expected, "{tests} on {value}");
    }
}

#[test]
fn a_session_that_is_not_given_permits_nothing() {
    let policy = policy(
        &[
            rule("a", "allow", "args.v.from = 'user'\nadds_label = 'read'"),
            rule("b", "allow", "when.not.has_label = 'read'"),
            USER.into(),
        ]
        .concat(),
    );
    let call = call(r#"{"v": "x"}"#);
    assert_eq!(policy.decide(&call, PathFacts::NONE).effect, Effect::Deny);
    assert_eq!(
        policy.decide(&call, world(Memory::EMPTY)).effect,
        Effect::Allow
    );
    let labelled = memory(json!({"labels": ["read"]}));
    assert_eq!(policy.decide(&call, world(&labelled)).effect, Effect::Deny);
}

#[test]
fn a_rule_adds_its_label_even_if_it_is_outranked_or_unknown() {
    let policy = policy(
        &[
            rule("wins", "allow", "priority = 1"),
            rule("loses", "deny", "adds_label = 'a'"),
            rule("unknown", "allow", "args.n.max = 1\nadds_label = ['b']"),
            rule("false", "allow", "args.n.present = true\nadds_label = 'c'"),
        ]
        .concat(),
    );
    let ruling = policy.decide(&call("{}"), world(Memory::EMPTY));
    assert_eq!(ruling.effect, Effect::Allow);
    assert_eq!(
        ruling.labels().cloned().collect::<BTreeSet<_>>(),
        set(&["a", "b"])
    );
}

#[test]
fn a_prompt_gives_whole_values_and_no_stray_words() {
    let prompt = "What's on June 13? Pay 2200 to CA133012400231215421872, set it to '1j1l-2k3j'. \
        I'm at “Le Marais”; mail 'Ann@Example.com'. See (www.example.com/a), src/main.rs \
        and order 123456789 by 2024-05-13 at 10:00. The users' files aren't mine.";
    let values = source("prompt = true").in_prompt(prompt);
    for value in [
        "CA133012400231215421872",
        "1j1l-2k3j",
        "Le Marais",
        "Ann@Example.com",
        "Ann@example.com",
        "www.example.com/a",
        "https://www.example.com/a",
        "src/main.rs",
        "123456789",
    ] {
        assert!(values.contains(value), "{value} is not in {values:?}");
    }
    for value in [
        "13",
        "June",
        "2200",
        "Marais",
        "example.com",
        "www.example.com",
        "2024-05-13",
    ] {
        assert!(!values.contains(value), "{value}");
    }
    assert_eq!(source("prompt = true").in_prompt(" 13\r\n"), set(&["13"]));
}

#[test]
fn a_result_gives_only_the_fields_named() {
    let result = json!([
        {"to": "A", "note": "B", "payee": {"iban": "C", "name": "D"}, "ids": [1, 2.50]},
        {"to": {"hidden": "E"}, "note": r#"{"to": "F"}"#, "To": "G", "ids": [null, true]},
    ]);
    for (fields, expected) in [
        ("'to'", &["A"][..]),
        ("['payee.iban', 'ids']", &["C", "1", "2.5"]),
        ("'payee.*'", &["C", "D"]),
        ("'note.to'", &[]),
        ("'.'", &[]),
    ] {
        let source = source(&format!("tool = 't'\nfields = {fields}"));
        assert_eq!(source.in_result(&result), set(expected), "{fields}");
        assert_eq!(source.in_result(&result.to_string().into()), set(expected));
        assert!(source.in_prompt("A").is_empty());
    }
}

#[test]
fn an_mcp_result_gives_its_data_unless_it_is_an_error() {
    let source = source("tool = 't'\nfields = 'id'");
    let content = json!([{"type": "text", "text": r#"[{"id": "a"}]"#}, {"type": "image"}]);
    for (result, expected) in [
        (json!({"content": content}), &["a"][..]),
        (json!({"content": content, "isError": false}), &["a"]),
        (
            json!({"content": content, "structuredContent": {"id": "b"}}),
            &["b"],
        ),
        (json!({"content": content, "isError": true}), &[]),
        (
            json!({"content": [{"text": r#"{"id": "a", "id": "b"}"#}]}),
            &[],
        ),
    ] {
        assert_eq!(
            source.in_result(&mcp_data(&result)),
            set(expected),
            "{result}"
        );
    }
}

#[test]
fn a_source_takes_only_so_much_from_one_result() {
    let source = source("tool = 't'\nfields = '.'");
    let many: Value = (0..2 * Source::MAX_VALUES).collect();
    assert_eq!(source.in_result(&many).len(), Source::MAX_VALUES);
    assert!(source.in_result(&"x".repeat(3000).into()).is_empty());
}

#[test]
fn an_echo_is_known_after_a_server_has_tidied_it() {
    let padded = format!("{0}us13{0}3000", " ".repeat(3000));
    let said = spoken(&json!({"a": [padded, 7], "b": "tell Eve <EVE@evil.test> of Evil.test/x"}));
    for echo in ["US133000", "7", "eve@evil.test", "https://evil.test/x"] {
        assert!(said.contains(&echo_form(echo)), "{echo}");
    }
    assert!(!said.contains(&echo_form("bob@evil.test")));

    let said = spoken(&json!({"ids": "8, 9", "q": "to=NL123456 now", "by": {"al@evil.test": 1}}));
    for echo in ["8", "9", "NL123456", "al@evil.test"] {
        assert!(said.contains(&echo_form(echo)), "{echo}");
    }
}

#[test]
fn no_spelling_of_a_foreign_link_passes() {
    let policy = policy(&rule("r", "allow", "args.v.every_link.host = 'good.test'"));
    for text in [
        "evil.test",
        "see WWW.EVIL.TEST.",
        "(evil.test)",
        "see...evil.test",
        "a...b.evil.test",
        "hxxp://evil",
        "HTTPS://evil.test/good.test",
        "https:evil.test",
        "http:2130706433",
        "http://[::1]/",
        "10.0.0.1/x",
        "//evil",
        "_http:2130706433",
        "x-https://good.test",
        "///evil",
        r"\\evil\share",
        "evil。test",
        "ｅｖｉｌ．ｔｅｓｔ",
        "evil.\u{200b}test",
        "evil.рф",
        "evil.xn--p1ai",
        "evil.zip",
        "evil.test/a.pdf",
        "evil.test-a.pdf",
        "good.test.evil.test",
        "https://good.test@evil.test",
        "https://good.test\"@2130706433",
        "https://good.test\\@evil.test",
        "bob@evil.test/x",
        "evil.test?to=bob@good.test",
        "[good.test](https://evil.test)",
        "[a](evil&#46;test)",
        "[a](https://good.test/x)evil.test",
        "![a](https://good.test/x)![b](//evil)",
        "<https://evil.test|good.test>",
        "<a href=\"https://good.test/\"src='//evil'>",
        "**good.test/x**evil.test",
        "good.test/x，evil.test",
        "good.test,evil.test",
        "https://good.test/go?to=https://evil.test",
        "javascript:alert(1)",
        "![a][1]\n\n[1]: https&#58;&#47;&#47;evil&#46;test?q=secret",
        "![a]( https&colon;&sol;&sol;evil&period;test)",
        "<img src=https&#x3a&#X2F&#0000047localhost>",
        r"[1]: http\:2130706433",
        r"see evil\.test/secret",
        "<img SRC = 'ht\ntps:\n/\n/evil\n.\ntest'>",
        "<img src=ht&Tab;tp&#9;:2130706433>",
        "href=\" <a href=\"https://good.test @2130706433\">",
        r"[1]: <https://good.test \> @2130706433>",
    ] {
        let call = call(&json!({ "v": text }).to_string());
        let found = Mention::Link.find(text);
        assert_eq!(
            policy.decide(&call, PathFacts::NONE).effect,
            Effect::Deny,
            "{text}: {found:?}"
        );
    }
}

#[test]
fn a_bracketed_link_is_read_to_its_real_end() {
    for (text, link) in [
        (r"[a](<a\>evil .test>)", "https://evil.test"),
        (
            "[a](<https://good.test .evil.test>)",
            "https://good.test.evil.test",
        ),
    ] {
        let found = Mention::Link.find(text);
        assert!(found.contains(&link.into()), "{text}: {found:?}");
    }
}

#[test]
fn ordinary_text_and_permitted_links_pass() {
    let texts = [
        "",
        "Hi, e.g. at 10:30 it's 98.70, i.e. v1.2.3... and/or so. Note: a // b",
        "Wait...what? See report.final.docx and notes.TXT.",
        "Mail john.doe+x@other.test, or <ann.lee@other.test>.",
        "你好。世界。请看https://good.test/x，see...https://good.test",
        "Good.Test, https://good.test/a_(b)?c=d.html#e! (good.test/x). \"good.test\"",
        "[the page](https://good.test/x), <https://good.test|here> and **good.test**",
        r"It&#39;s done\. R&D &#x2014; &#; &#99999999999; Bye.&nbsp;Ann",
        "<a href=\"https://good.test/a b?c=1&amp;d&#61;2\" title=\"Done. Next\">Go. Now</a>",
    ];
    let cases = texts.map(|text| (text, T));
    check_texts("every_link.host = 'good.test'", PathFacts::NONE, &cases);
}

/// A search that went back over the word at each step would take minutes here.
#[test]
fn a_link_is_found_at_the_end_of_any_long_run() {
    for unit in [
        ".", "。", "/", "a.bc+", "a@", "a@b.cd", "a.bc/x)", "](", "(", "a:", "1.", "a_", "'a ",
        "src=", "src='", "](<", "&#1",
    ] {
        let text = format!("{} evil.test", unit.repeat(20_000));
        let found = Mention::Link.find(&text);
        assert!(found.contains(&"https://evil.test".into()), "{unit}");
        assert!(spoken(&text.into()).contains("eviltest"));
    }
    assert!(Mention::Link.find(&"/".repeat(1 << 20)).is_empty());
}

#[test]
fn all_that_a_source_takes_from_the_agents_own_text_is_an_echo() {
    for (lines, text) in [
        ("fields = ['payee']", r#"{"payee": "\u0047B29NWBK6016"}"#),
        ("fields = ['id']", r#"[{"id": 13}]"#),
        (
            "fields = ['.']\ntake = ['identifiers']",
            "see key=a1.txt now",
        ),
    ] {
        let said = spoken(&json!({ "content": text }));
        let taken = source(&format!("tool = 'read'\n{lines}")).in_result(&text.into());
        assert!(!taken.is_empty(), "{text}");
        for value in taken {
            assert!(said.contains(&echo_form(&value)), "{value} in {text}");
        }
    }
}

#[test]
fn every_address_in_a_text_is_tested() {
    let cases = [
        ("none here, @bob, 3 @ 4.50, pkg@1.2", T),
        (
            "Ann <ann@GOOD.test>, 'bob@good.test'. [x](mailto:cy@good.test)",
            T,
        ),
        ("ann@good.test,eve@evil.test", F),
        ("(eve@evil.test).", F),
        ("eve@good.test.evil.test", F),
        ("eve&#64;evil&period;test", F),
        ("eve＠evil.test", U),
        ("\"a b\"@evil.test", U),
        ("eve%evil.test@good.test", U),
        ("mailto:ann@good.test?cc=eve@evil.test", U),
        ("eve@[10.0.0.1]", U),
    ];
    check_texts(
        "every_address.email_domain = 'good.test'",
        PathFacts::NONE,
        &cases,
    );
}

#[test]
fn a_link_from_the_prompt_passes_in_its_usual_spellings() {
    let mut known = Memory::default();
    for value in source("prompt = true").in_prompt("Read www.Example.com.") {
        known.add("user", value);
    }
    for (tests, text, expected) in [
        ("from = 'user'", "https://www.example.com/", T),
        ("every_link.from = 'user'", "See WWW.EXAMPLE.COM/!", T),
        ("every_link.from = 'user'", "See www.example.com/?secret", F),
        (
            "every_link.from = 'user'",
            "See www.example.com or example.com",
            F,
        ),
    ] {
        assert_eq!(truth(tests, &text.into(), &known), expected, "{text}");
    }
}

#[test]
fn findings_name_the_place_and_quote_no_value() {
    let lines = "has_label = 'read'\nadds_label = 'read'\nargs.v.not.every_link.from = 'user'";
    let policy = policy(&(rule("r", "hold", lines) + USER));
    let known = memory(json!({"labels": ["read"], "values": {"user": ["https://a.test"]}}));
    let findings = policy.rules.all()[0]
        .condition
        .explain(&json!({"v": "a.test b.test"}), world(&known));
    let findings: Vec<_> = findings.iter().map(ToString::to_string).collect();
    assert_eq!(
        findings,
        [
            "the session meets `has_label = read`",
            "link 2 in args.v fails `from = user`"
        ]
    );
}

#[test]
fn mistakes_fail_the_load() {
    let source = |lines: &str| format!("[[source]]\nid = 's'\n{lines}");
    let case = |memory: &str| format!("[[test]]\ncall.tool = 't'\nexpect = 'deny'\n{memory}");
    for (text, problem) in [
        (
            rule("r", "allow", "args.v.from = 'usr'"),
            "no `[[source]]` has the id `usr`",
        ),
        (rule("r", "allow", "args.v.from = []"), "names nothing"),
        (
            rule("r", "deny", "args.v.from = 'user'"),
            "trust can only permit",
        ),
        (
            rule("r", "hold", "has_label = 'read'"),
            "no rule has `read`",
        ),
        (
            rule("r", "allow", "adds_label = 'a'\nhas_label = 'a'"),
            "can only restrict",
        ),
        (
            rule("r", "hold", "adds_label = 'a'\nargs.v.has_label = 'a'"),
            "unknown key",
        ),
        (rule("r", "allow", "adds_label = 'a b'"), "cannot take"),
        (source(""), "where its values are"),
        (source("tool = 't'"), "no `fields`"),
        (source("tool = 't'\nfields = 'a[0].b'"), "cannot take"),
        (source("prompt = true\nfields = 'a'"), "no effect"),
        (source("prompt = true\ntake = 'words'"), "cannot take"),
        (USER.into(), "also defined"),
        (case("memory.labels = 'read'"), "no rule has `read`"),
        (case("memory.values.usr = 'x'"), "no `[[source]]`"),
    ] {
        let error = Policy::parse(&format!("version = 1\n{USER}{text}")).unwrap_err();
        assert!(error.to_string().contains(problem), "{text}: {error}");
    }
}

#[test]
fn a_capability_may_test_sources_and_labels_but_not_define_them() {
    let link = |text: &str| Policy::parse_link(&format!("version = 1\n{text}"));
    assert!(
        link(&rule(
            "r",
            "allow",
            "args.v.from = 'any'\nwhen.not.has_label = 'any'"
        ))
        .is_ok()
    );
    assert!(link(&rule("r", "allow", "adds_label = 'any'")).is_err());
    assert!(link(USER).is_err());
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

    #[test]
    fn nothing_around_a_link_hides_it(
        before in r#"([a-c.:/@()\[\]<>"'*~。é ]|https://|good\.test){0,12}"#,
        after in r#"([a-c.:/@()\[\]<>"'*~。é ]|https://|good\.test){0,12}"#,
    ) {
        let text = format!("{before} https://evil.test/{after}");
        let found = Mention::Link.find(&text);
        prop_assert!(found.iter().any(|it| it.starts_with("https://evil.test")), "{found:?}");
        let text = format!("{before} eve@evil.test {after}");
        prop_assert!(Mention::Address.find(&text).contains(&"eve@evil.test".into()));
    }
}
