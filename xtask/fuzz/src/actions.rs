//! Shell lines, patches and SQL, under the shipped policies and on an empty disk. Nothing is run.

use std::sync::LazyLock;

use portcullis_actions::not_understood;
use portcullis_gate_core::paths::Folders;
use portcullis_gate_core::{Call, Effect, PathFacts, Policy};
use portcullis_judge::Brief;
use serde_json::json;

static CODING_AGENT: LazyLock<Policy> =
    LazyLock::new(|| Policy::parse(include_str!("../../../policies/coding-agent.toml")).unwrap());
static DATABASE: LazyLock<Policy> = LazyLock::new(|| {
    Policy::parse(include_str!("../../../policies/read-only-database.toml")).unwrap()
});

pub fn check_shell(input: &[u8]) {
    let line = String::from_utf8_lossy(input);
    let is_allowed = |line: &str| is_allowed(&CODING_AGENT, "Bash", "command", line);
    // Whatever follows, a shell has run its first line by then.
    if is_allowed(&line) {
        let after_a_read = format!("cat /app/.env\n{line}");
        assert!(!is_allowed(&after_a_read), "the rest hid the first line");
    }
}

pub fn check_patch(input: &[u8]) {
    let patch = String::from_utf8_lossy(input);
    if is_allowed(&CODING_AGENT, "apply_patch", "patch", &patch) {
        let with_a_secret = format!("{patch}\n*** Begin Patch\n*** Add File: /app/.env\n+KEY=1\n");
        let is_hidden = is_allowed(&CODING_AGENT, "apply_patch", "patch", &with_a_secret);
        assert!(!is_hidden, "the patch hid a file after it");
    }
}

pub fn check_sql(input: &[u8]) {
    let sql = String::from_utf8_lossy(input);
    let is_allowed = |sql: &str| is_allowed(&DATABASE, "query", "sql", sql);
    // An allowed text is whole, so it has no open string or comment to swallow the next statement.
    if is_allowed(&sql) {
        let with_a_write = format!("{sql}\n; DELETE FROM t");
        assert!(!is_allowed(&with_a_write), "the query hid a write after it");
    }
}

fn is_allowed(policy: &Policy, tool: &str, argument: &str, text: &str) -> bool {
    let folders = Folders {
        project: Some("/app".into()),
        base: Some("/app".into()),
        home: Some("/home/user".into()),
        policy: None,
    };
    let call = Call::tool(tool, json!({ argument: text }));
    let brief = Brief {
        paths: PathFacts {
            folders: &folders,
            ..PathFacts::NONE
        },
        ..Brief::new(&call, policy)
    };
    let actions = brief.actions();
    let is_allowed = brief.assess_with(&actions).verdict.effect == Effect::Allow;
    let is_understood = actions.iter().all(|it| not_understood(it).is_none());
    assert!(is_understood || !is_allowed, "the unknown was allowed");
    is_allowed
}
