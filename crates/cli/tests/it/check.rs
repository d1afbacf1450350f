use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox};

pub const PAYMENTS: &str = r#"version = 1
[[rule]]
id = "small"
effect = "allow"
tool = "pay"
args.amount = { min = 0.01, max = 500 }

[[rule]]
id = "reads"
effect = "allow"
method = "resources/read"
"#;

pub const TOOLS: &str = r#"{"tools": [{"name": "pay", "inputSchema":
    {"properties": {"amount": {"type": "number"}}, "required": ["amount"]}}]}"#;

pub fn pay(amount: u32) -> String {
    format!(
        "{}\n",
        json!({ "tool": "pay", "arguments": { "amount": amount } })
    )
}

pub fn check(sandbox: &Sandbox, calls: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
    sandbox.write("calls.jsonl", calls);
    sandbox.run(&[&["check", "--policy", "policy.toml", "calls.jsonl"], flags].concat())
}

pub fn column(ran: &Ran, key: &str) -> Vec<String> {
    let text = |line: &Value| line[key].as_str().unwrap_or_default().to_owned();
    ran.json_lines().iter().map(text).collect()
}

pub fn with_policy(policy: &str) -> Sandbox {
    let sandbox = Sandbox::without_home();
    sandbox.write("policy.toml", policy);
    sandbox
}

#[test]
fn it_names_the_deciding_rule_or_the_test_that_failed_and_makes_no_home() {
    let sandbox = with_policy(PAYMENTS);
    assert_eq!(
        column(&check(&sandbox, pay(500), &[]).ok(), "rule"),
        ["small"]
    );

    let ran = check(&sandbox, pay(501) + r#"{"method": "resources/read"}"#, &[]);
    assert_eq!(ran.code, Some(1));
    assert_eq!(column(&ran, "decision"), ["deny", "allow"]);
    let reason = &column(&ran, "reason")[0];
    assert!(reason.contains("default") && reason.contains("args.amount fails `max = 500`"));
    assert!(!sandbox.home().exists());
}

#[test]
fn with_tools_the_schema_is_checked_first() {
    let sandbox = with_policy(PAYMENTS);
    sandbox.write("tools.json", TOOLS);
    let calls = pay(5) + "{\"tool\": \"pay\"}\n{\"tool\": \"other\"}";
    let ran = check(&sandbox, calls, &["--tools", "tools.json"]);
    assert_eq!(column(&ran, "decision"), ["allow", "deny", "deny"]);
    assert_eq!(
        column(&ran, "reason")[1],
        "the required argument `amount` is missing"
    );
}

#[test]
fn a_bad_line_is_denied_and_the_next_is_still_judged() {
    let sandbox = with_policy("version = 1\nrule = [{ id = 'all', effect = 'allow', tool = '*' }]");
    for line in [
        &br#"{"tool": "pay", "arguments": {"a": 1, "\u0061": 2}}"#[..],
        br#"{"tool": "pay", "args": {"amount": 1}}"#,
        br#"{"tool": "pay", "Arguments": {}, "arguments": {}}"#,
        br#"{"tool": "pay", "method": "prompts/get"}"#,
        br#"[{"tool": "pay"}]"#,
        br#"{"tool": "#,
        b"\xff\xfe",
    ] {
        let ran = check(&sandbox, [line, b"\n", pay(1).as_bytes()].concat(), &[]);
        assert_eq!(column(&ran, "decision"), ["deny", "allow"]);
        assert!(column(&ran, "reason")[0].starts_with("line 1 is not a call"));
    }
}

#[test]
fn a_list_laid_out_over_lines_is_told_the_format() {
    let ran = check(&with_policy(PAYMENTS), format!("[\n{}]", pay(1)), &[]);
    assert!(column(&ran, "reason")[0].contains("expected one object a line"));
}

#[test]
fn no_call_at_all_is_not_a_yes() {
    assert_eq!(check(&with_policy(PAYMENTS), "\n", &[]).code, Some(2));
}

#[test]
fn a_file_saved_on_windows_gives_the_same_answers() {
    let sandbox = with_policy(PAYMENTS);
    let calls = pay(1) + &pay(501);
    let saved = format!("\u{feff}{}", calls.replace('\n', "\r\n\r\n"));
    assert_eq!(
        check(&sandbox, saved, &[]).stdout,
        check(&sandbox, calls, &[]).stdout
    );
}

#[test]
fn each_line_of_a_pipe_is_answered_before_the_next_arrives() {
    let sandbox = with_policy(PAYMENTS);
    let mut command = sandbox.command(&["check", "--policy", "policy.toml"]);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    for (amount, decision) in [(1, "allow"), (501, "deny")] {
        write!(child.stdin.as_ref().unwrap(), "{}", pay(amount)).unwrap();
        assert!(answers.next().unwrap().unwrap().contains(decision));
    }
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn a_broken_policy_denies_every_line_and_is_shown_at_its_place() {
    let sandbox = with_policy(&PAYMENTS.replace("max =", "maxValue ="));
    let ran = check(&sandbox, pay(1), &[]);
    assert_eq!(ran.code, Some(2));
    assert_eq!(column(&ran, "decision"), ["deny"]);
    assert!(
        ran.stderr
            .contains("policy.toml:6:29: unknown key `maxValue`"),
        "{}",
        ran.stderr
    );
    assert!(ran.stderr.contains("did you mean `max`?"));
}

#[test]
fn links_on_the_real_disk_are_followed_for_paths_and_for_roots() {
    let rule = "{ id = 'in', effect = 'allow', tool = 'write', args.path.under = ['root'] }";
    let sandbox = with_policy(&format!(
        "version = 1\nrelative_to = 'root'\nrule = [{rule}]"
    ));
    sandbox.write("app/a.txt", "");
    sandbox.write("outside/a.txt", "");
    for (target, link) in [
        ("app", "root"),
        ("../outside", "app/out"),
        ("../none", "app/dangling"),
    ] {
        symlink(target, sandbox.path(link)).unwrap();
    }
    for (path, decision) in [
        ("a.txt", "allow"),
        ("../app/new/b.txt", "allow"),
        ("out/new.txt", "deny"),
        ("out/../a.txt", "deny"),
        ("dangling", "deny"),
    ] {
        let call = json!({ "tool": "write", "arguments": { "path": path } });
        assert_eq!(
            column(&check(&sandbox, call.to_string(), &[]), "decision"),
            [decision],
            "{path}"
        );
    }
}
