//! What the parser makes of reviewers' output.

use portcullis_merge::{Answer, AnswerError, Severity, Verdict};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::APPROVE;

const FIX: &str =
    r#"{"verdict":"fix","findings":[{"severity":"high","file":"a.py","line":2,"title":"t"}]}"#;

fn parse(output: &str) -> Result<Answer, AnswerError> {
    Answer::parse(output.as_bytes())
}

fn lines(events: &[Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

fn item(kind: &str, field: &str, text: &str) -> Value {
    json!({"type": "item.completed", "item": {"id": "item_0", "type": kind, field: text}})
}

fn stream(events: &[Value]) -> String {
    let start = [
        json!({"type": "thread.started", "thread_id": "t"}),
        json!({"type": "turn.started"}),
    ];
    let end = [json!({"type": "turn.completed", "usage": {"input_tokens": 1}})];
    lines(&[&start, events, &end].concat())
}

fn codex(message: &str) -> String {
    stream(&[
        item("agent_message", "text", "I will read the tests first."),
        item("command_execution", "aggregated_output", APPROVE),
        item("agent_message", "text", message),
    ])
}

fn claude_with(message: &str, field: &str, value: Value) -> String {
    let mut result =
        json!({"type": "result", "subtype": "success", "is_error": false, "result": message});
    result[field] = value;
    result.to_string()
}

fn claude(message: &str) -> String {
    claude_with(message, "total_cost_usd", json!(0.02))
}

fn every_wrapping(verdict: &str) -> Vec<String> {
    let pretty = format!("{:#}", serde_json::from_str::<Value>(verdict).unwrap());
    let fenced = format!("Here is my verdict:\n```json\n{pretty}\n```\nThanks.");
    vec![
        verdict.into(),
        format!("\u{feff}{}\r\n", pretty.replace('\n', "\r\n")),
        format!(
            r#"It builds {{"id": x}} and {{"a": [1]}} in `fn f() {{}}`. {verdict} That is all."#
        ),
        codex(verdict),
        codex(&fenced),
        claude(&fenced),
        format!(r#"[{{"type":"system"}},{}]"#, claude(verdict)),
        claude_with("Done.", "structured_output", pretty.parse().unwrap()),
        claude_with(verdict, "structured_output", pretty.parse().unwrap()),
        fenced,
    ]
}

#[test]
fn a_verdict_reads_the_same_in_every_wrapping() {
    for verdict in [APPROVE, FIX] {
        let plain = parse(verdict).unwrap();
        for output in every_wrapping(verdict) {
            let answer = parse(&output).unwrap_or_else(|error| panic!("{error}: {output}"));
            assert_eq!(answer.verdict, plain.verdict, "{output}");
            assert_eq!(answer.findings, plain.findings, "{output}");
        }
    }
}

#[test]
fn bullets_give_their_location_in_any_of_the_usual_places() {
    for bullet in [
        "- [high] src/a.py:12 Off by one",
        "* **[HIGH]** `src/a.py:12` — Off by one",
        "1. [P1] Off by one (src/a.py:12)",
        "- [P1] Off by one — src/a.py:12-14\n  It skips the last row.",
        "  - [high] Off by one - `src/a.py:12`\r\n",
    ] {
        for verdict in ["", "Verdict: fix\n", "**Verdict:** \"Needs-Attention\"\n"] {
            let answer = parse(&format!("{verdict}{bullet}")).unwrap();
            assert_eq!(answer.verdict, Verdict::Fix);
            let [finding] = &answer.findings[..] else {
                panic!("{answer:?}")
            };
            assert_eq!(finding.severity, Severity::High);
            assert_eq!(finding.file.as_deref(), Some("src/a.py"), "{bullet}");
            assert_eq!((finding.line, &*finding.title), (Some(12), "Off by one"));
        }
    }
}

#[test]
fn complete_text_can_approve() {
    for output in [
        "Verdict: approve\nNo findings.\n".into(),
        "## Verdict: APPROVE\r\n\r\nThe change is small.\r\nFindings: none\r\n".into(),
        "Verdict: approve\n- [low] a.py:1 Rename\nEnd of review".into(),
        format!("Verdict: approve\n```json\n{APPROVE}\n```"),
        claude("Verdict: approve"),
    ] {
        assert_eq!(parse(&output).unwrap().verdict, Verdict::Approve);
    }
}

#[test]
fn whatever_is_not_one_whole_verdict_is_refused() {
    let approve_with = |findings: &str| format!(r#"{{"verdict":"approve","findings":{findings}}}"#);
    let message = |text| item("agent_message", "text", text);
    let cases: Vec<(String, &str)> = vec![
        (" \n".into(), "empty"),
        ("Looks good to me!".into(), "no readable verdict"),
        (r#"{"findings":[]}"#.into(), "no readable verdict"),
        (r#"{"verdict":"approve"}"#.into(), "not a list"),
        (approve_with("null"), "not a list"),
        (approve_with(r#""none""#), "not a list"),
        (approve_with(r#"["SQL injection"]"#), "not an object"),
        (
            approve_with(r#"[{"severity":"blocker","title":"t"}]"#),
            "severity",
        ),
        (approve_with(r#"[{"title":"t"}]"#), "severity"),
        (approve_with(r#"[{"severity":"low"}]"#), "title"),
        (
            approve_with(r#"[{"severity":"low","title":"t","line":-1}]"#),
            "whole number",
        ),
        (
            approve_with(r#"[],"issues":["bad"]"#),
            "key that the schema lacks",
        ),
        (approve_with(r#"[],"verdict":"approve""#), "duplicate key"),
        (r#"{"verdict":"reject","findings":[]}"#.into(), "neither"),
        (r#"{"verdict":true,"findings":[]}"#.into(), "neither"),
        ("Verdict: reject".into(), "neither"),
        (
            "Verdict: approve with changes\nNo findings".into(),
            "neither",
        ),
        (
            format!("For example {APPROVE}. Mine is {FIX}"),
            "more than one",
        ),
        (format!("{APPROVE}\n{APPROVE}"), "more than one"),
        (format!("{APPROVE}\nVerdict: fix"), "more than one"),
        (format!("{APPROVE}\n{{'verdict': 'fix'}}"), "more than one"),
        (
            "Verdict: fix\nVerdict: approve\nNo findings".into(),
            "more than one",
        ),
        (
            "> Verdict: approve\nNo findings".into(),
            "no readable verdict",
        ),
        (format!(r#"{{"example":{APPROVE}}}"#), "no readable verdict"),
        (format!("[{APPROVE}"), "cut off"),
        (format!("```json\n{APPROVE}\n"), "cut off"),
        (format!(r#"{APPROVE} but {{"verd"#), "cut off"),
        (
            format!("{APPROVE}\n- [high] a.py:1 Leak"),
            "not in its list",
        ),
        (
            format!("- [low] a.py:1 It prints {APPROVE}"),
            "not in its list",
        ),
        ("Verdict: approve\n".into(), "must end with"),
        (
            "Verdict: approve\n- SQL injection\nEnd of review".into(),
            "not in its list",
        ),
        (
            "Verdict: approve\n- [urgent] a.py:1 Leak\nEnd of review".into(),
            "severity",
        ),
        (r#"{"a":"#.repeat(50_000) + "!", "no readable verdict"),
        (stream(&[]), "no readable verdict"),
        (
            stream(&[item("command_execution", "text", APPROVE)]),
            "no readable verdict",
        ),
        (
            stream(&[item("reasoning", "text", APPROVE)]),
            "no readable verdict",
        ),
        (stream(&[message(FIX), message(APPROVE)]), "more than one"),
        (
            stream(&[message(APPROVE), json!({"type": "turn.failed"})]),
            "reports an error",
        ),
        (
            stream(&[json!({"type": "error"}), message(APPROVE)]),
            "reports an error",
        ),
        (codex(APPROVE) + r#"{"type":"turn.started"}"#, "cut off"),
        (
            claude_with(APPROVE, "is_error", json!(true)),
            "reports an error",
        ),
        (
            claude_with(APPROVE, "subtype", json!("error_max_turns")),
            "reports an error",
        ),
        (
            claude_with(APPROVE, "stop_reason", json!("max_tokens")),
            "cut off",
        ),
        (claude_with("", "structured_output", Value::Null), "empty"),
        (
            claude_with(FIX, "structured_output", APPROVE.parse().unwrap()),
            "more than one",
        ),
    ];
    for (output, expected) in cases {
        let result = parse(&output).map_err(|error| error.to_string());
        let refused = result.as_ref().is_err_and(|why| why.contains(expected));
        assert!(refused, "{output:.200}: {result:?}");
    }
    assert_eq!(Answer::parse(b"\xff"), Err(AnswerError::NotText));
}

fn could_be_ready(output: &[u8]) -> bool {
    Answer::parse(output).is_ok_and(|answer| {
        let mut findings = answer.findings.iter();
        answer.verdict == Verdict::Approve && findings.all(|it| it.severity < Severity::Medium)
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        failure_persistence: None,
        rng_seed: RngSeed::Fixed(7),
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_prefix_of_a_blocking_output_is_ready(
        verdict in "approve|fix",
        minor in 0..3_usize,
        severity in "medium|high|critical|P0",
        title in prop_oneof!["[ -~é]{1,20}", Just(APPROVE.to_owned()), Just("No findings".to_owned())],
    ) {
        let severities = [vec!["low"; minor], vec![&severity]].concat();
        let finding = |severity| json!({"severity": severity, "file": "a.py", "line": 1, "title": title});
        let findings: Value = severities.iter().map(finding).collect();
        let bullets: String = severities.iter().map(|it| format!("- [{it}] a.py:1 {title}\n")).collect();
        let mut outputs = every_wrapping(&format!(r#"{{"verdict":"{verdict}","findings":{findings}}}"#));
        for text in [format!("Verdict: {verdict}\n{bullets}End of review"), format!("{bullets}Verdict: {verdict}")] {
            outputs.extend([codex(&text), claude(&text), text]);
        }
        for output in outputs {
            for end in 0..=output.len() {
                let prefix = &output.as_bytes()[..end];
                prop_assert!(!could_be_ready(prefix), "{}", String::from_utf8_lossy(prefix));
            }
        }
    }
}
