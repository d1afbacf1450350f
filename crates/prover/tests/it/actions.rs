//! Rules and claims over the actions that calls imply.

use portcullis_actions::{Recorded, implied};
use portcullis_gate_core::{Call, Policy};
use portcullis_judge::proof::Finding;
use portcullis_judge::proof::Status::{Proven, Unknown, Vacuous};
use serde_json::{Value, json};

use crate::ask::{arguments, claim, diff, folders};

const FILES: &str = "
    tools.read.reads = ['path']
    tools.sh.shell = ['line']
    [[rule]]
    id = 'calls'
    effect = 'allow'
    tool = ['read', 'sh']
    [[rule]]
    id = 'actions'
    effect = 'allow'
    action = '*'
    [[rule]]
    id = 'secrets'
    effect = 'deny'
    action = 'read'
    args.path.glob = ['**/.env', '**/*.pem']
";

fn denied_among(tools: Option<&Value>, about: &str) -> Finding {
    let policy = format!("{FILES}[[claim]]\nid = 'c'\nat_least = 'deny'\n{about}");
    claim(&policy, tools.map(Value::to_string).as_deref())
}

fn denied(about: &str) -> Finding {
    denied_among(None, about)
}

#[test]
fn an_action_rule_proves_claims_about_actions_and_about_declared_arguments() {
    let tools = json!([{ "name": "read", "inputSchema": { "properties": { "path": { "type": "string" } } } }]);
    for scope in ["action = 'read'", "tool = 'read'"] {
        let finding = denied_among(
            Some(&tools),
            &format!("{scope}\nargs.path.glob = ['**/.env']"),
        );
        assert_eq!(finding.status, Proven, "{finding:?}");
    }
}

#[test]
fn an_action_that_gets_through_is_shown_as_a_call() {
    let finding = denied("action = 'read'\nargs.path.glob = ['**/id_rsa']");
    assert_eq!(arguments(&finding), json!({ "path": "/id_rsa" }));
    let finding = denied("action = 'write'\nargs.path.glob = ['**/.env']");
    assert_eq!(arguments(&finding), json!({ "line": "touch '/.env'" }));
    let finding = denied("action = 'run'\nargs.class.equals = 'push'");
    assert_eq!(arguments(&finding), json!({ "line": "git push" }));
}

#[test]
fn nothing_is_assumed_of_a_shell_line() {
    let line = "tool = 'sh'\nargs.line = { equals = 'cat /.env', present = true }";
    let tools = json!([{ "name": "sh", "inputSchema": { "properties": { "line": { "type": "string" } } } }]);
    let finding = denied_among(Some(&tools), line);
    assert_eq!(finding.status, Unknown, "{finding:?}");
    let undeclared = "claim = [{ id = 'c', action = 'read', at_least = 'deny' }]";
    assert_eq!(claim(undeclared, None).status, Vacuous);
}

#[test]
fn dropping_a_declaration_or_an_action_rule_is_looser() {
    let findings = diff(
        FILES,
        &FILES.replace("tools.read.reads = ['path']", ""),
        None,
    );
    assert_eq!(
        findings[0].counterexample.clone().unwrap().tool.unwrap(),
        "read"
    );
    let findings = diff(FILES, &FILES.replace(", '**/*.pem'", ""), None);
    // The old rule also stopped other spellings, so any of them shows the difference.
    let shown = arguments(&findings[0]).to_string().to_lowercase();
    assert_eq!(shown, r#"{"path":"/.pem"}"#);
    assert_eq!(diff(FILES, FILES, None)[0].status, Proven);
}

/// Proofs about actions are wrong if a real one lacks a field that the prover counts on.
#[test]
fn every_real_action_is_one_that_the_prover_considers() {
    let declared = "tools.t = { shell = ['line'], sql = ['sql'], dialect = 'postgres' }";
    let line = "cd /r && cat a && ls && rm -r b && curl https://a.example && git push -f o m; $x";
    let call = Call::tool("t", json!({ "line": line, "sql": "SELECT f(a) FROM b" }));
    let policy = Policy::parse(&format!("version = 1\n{declared}")).unwrap();
    for action in implied(
        &call,
        &policy.declarations,
        &folders(),
        &Recorded::default(),
    ) {
        let test = |(name, value): (&String, &Value)| match value {
            Value::Array(_) => format!("args.{name}.every.present = true\n"),
            _ => format!("args.{name} = {{ equals = {value}, present = true }}\n"),
        };
        let fields = action.arguments.as_object().unwrap();
        let tests: String = fields.iter().map(test).collect();
        let (kind, names) = (action.kind.name(), json!(Vec::from_iter(fields.keys())));
        let policy = format!(
            "{declared}\n[[rule]]\nid = 'r'\neffect = 'allow'\naction = '*'\n\
             [[claim]]\nid = 'c'\nat_least = 'deny'\naction = '{kind}'\nonly_args = {names}\n{tests}"
        );
        assert_ne!(claim(&policy, None).status, Proven, "{action:?}");
    }
}
