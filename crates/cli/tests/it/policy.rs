use portcullis_gate::SHIPPED;
use serde_json::Value;

use crate::check::{PAYMENTS, with_policy};
use crate::sandbox::Sandbox;

const TEST: [&str; 4] = ["policy", "test", "--policy", "policy.toml"];

fn case(amount: u32, expectation: &str) -> String {
    format!("[[test]]\ncall = {{ tool = 'pay', arguments.amount = {amount} }}\n{expectation}\n")
}

#[test]
fn the_cases_of_every_shipped_policy_pass() {
    let sandbox = Sandbox::new();
    for (name, _) in SHIPPED.iter().filter(|(_, text)| text.contains("[[test]]")) {
        let policy = format!("shipped:{name}");
        sandbox.run(&["policy", "test", "--policy", &policy]).ok();
    }
}

#[test]
fn a_case_fails_on_another_decision_or_another_rule() {
    let cases = [
        case(1, "expect = 'allow'\nrule = 'small'"),
        case(501, "expect = 'allow'"),
        case(1, "expect = 'allow'\nrule = 'reads'"),
    ];
    let ran = with_policy(&format!("{PAYMENTS}{}", cases.concat())).run(&TEST);
    assert_eq!(ran.code, Some(1));
    assert!(
        ran.stdout
            .contains("line 16, pay: expected allow, got deny"),
        "{}",
        ran.stdout
    );
    assert!(
        ran.stdout
            .contains("expected allow by `reads`, got allow by `small`")
    );
    assert!(ran.stdout.ends_with("1 passed, 2 failed\n"));
}

#[test]
fn a_case_can_be_about_one_action() {
    let policy = r#"version = 1
rule = [{ id = "in", effect = "allow", action = "read", args.path.under = ["$PROJECT"] }]
test = [
    { call = { action = "read", cwd = "$PROJECT", arguments.path = "a" }, expect = "allow" },
    { call = { action = "write", cwd = "$PROJECT", arguments.path = "a" }, expect = "deny" },
]"#;
    assert_eq!(
        with_policy(policy).run(&TEST).ok().stdout,
        "2 passed, 0 failed\n"
    );
}

#[test]
fn nothing_to_test_is_not_a_pass() {
    assert_eq!(with_policy(PAYMENTS).run(&TEST).code, Some(2));
    assert_eq!(Sandbox::new().run(&TEST).code, Some(2));
}

#[test]
fn a_problem_in_an_include_is_shown_in_that_file() {
    let sandbox = with_policy("version = 1\ninclude = ['parts/a.toml']");
    sandbox.write("parts/a.toml", "version = 1\ninclude = ['b.toml']");
    sandbox.write("parts/b.toml", "version = 1\nrules = []");
    let stderr = sandbox.run(&TEST).stderr;
    assert!(
        stderr.contains("parts/b.toml:2:1: unknown key `rules`"),
        "{stderr}"
    );
}

#[test]
fn the_json_schema_is_printed() {
    let printed = Sandbox::new().run(&["policy", "schema"]).ok().stdout;
    assert_eq!(
        serde_json::from_str::<Value>(&printed).unwrap()["title"],
        "Portcullis policy"
    );
}

#[test]
fn only_the_lines_of_a_toml_file_are_shown() {
    let sandbox = with_policy("version = 1\ninclude = ['./.env']");
    sandbox.write(".env", "TOKEN=hunter2\n");
    std::os::unix::fs::symlink(".env", sandbox.path("link.toml")).unwrap();
    for policy in [".env", "link.toml", "policy.toml"] {
        let stderr = sandbox.run(&["policy", "test", "--policy", policy]).stderr;
        assert!(
            stderr.contains(":1:7") && !stderr.contains("hunter2"),
            "{stderr}"
        );
    }
    let stderr = with_policy("version = 1\nrules = []").run(&TEST).stderr;
    assert!(stderr.contains("rules = []"), "{stderr}");
}
