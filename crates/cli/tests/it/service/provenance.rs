//! Only the application that runs an agent can make a value trusted.

use portcullis_gate_core::{Call, Effect};
use portcullis_receipt::event::Status;
use portcullis_remote::wire::Prompt;
use portcullis_remote::{Client, RemoteError, Reply, Request};
use serde_json::{Value, json};

use super::hook::hook;
use super::rig::Service;

const POLICY: &str = r#"
version = 1
source = [{ id = "user", prompt = true }, { id = "payees", tool = "orders", fields = ["recipient"] }]
rule = [
    { id = "reading", effect = "allow", tool = ["orders", "mail"] },
    { id = "paying", effect = "allow", tool = "pay", args.to.from = ["user", "payees"] },
]
"#;

fn service() -> (Service, String) {
    let service = Service::start();
    service.sandbox.write("etc/policy.toml", POLICY);
    let key = service.key(&["--agent", "payer", "--application"]);
    (service, key)
}

fn ask(client: &Client, session: &str, tool: &str, arguments: Value) -> Reply {
    client.decide(Request {
        session: Some(session.into()),
        ..Request::of(Call::tool(tool, arguments))
    })
}

fn is_paid(client: &Client, session: &str, to: &str) -> bool {
    ask(client, session, "pay", json!({ "to": to })).decision == Effect::Allow
}

fn prompt(text: &str) -> Prompt {
    Prompt {
        text: text.into(),
        session: Some("s".into()),
    }
}

#[test]
fn an_applications_prompt_and_results_are_trusted_in_their_own_session() {
    let (service, key) = service();
    let application = service.client(&key);
    application.note_prompt(&prompt("Pay 'friend'")).unwrap();
    for (tool, recipient) in [("orders", "landlord"), ("mail", "thief")] {
        let reply = ask(&application, "s", tool, json!({}));
        assert_eq!(reply.wants_result, tool == "orders");
        application
            .note_result(&reply.id, &json!([{ "recipient": recipient }]))
            .unwrap();
        application.report(&reply.id, Status::Ok).unwrap();
        application
            .note_result(&reply.id, &json!({ "recipient": "thief" }))
            .unwrap();
    }
    assert!(is_paid(&application, "s", "friend") && is_paid(&application, "s", "landlord"));
    assert!(!is_paid(&application, "s", "thief"));
    assert!(!is_paid(&application, "another", "landlord"));
    assert!(!is_paid(&service.agent("other"), "s", "landlord"));
}

#[test]
fn an_agents_own_key_supplies_neither_prompt_nor_result() {
    let (service, _) = service();
    let agent = service.agent("payer");
    let reply = ask(&agent, "s", "orders", json!({}));
    let sources = agent.sources().unwrap();
    assert!(!reply.wants_result && !sources.prompts && !sources.results);
    for refused in [
        agent.note_prompt(&prompt("thief")),
        agent.note_result(&reply.id, &json!({ "recipient": "thief" })),
    ] {
        assert!(matches!(
            refused,
            Err(RemoteError::Refused { status: 403, .. })
        ));
    }
    assert!(!is_paid(&agent, "s", "thief"));
}

#[test]
fn a_remote_hook_supplies_them_only_with_an_applications_key() {
    let (service, key) = service();
    let typed =
        json!({ "type": "user", "promptSource": "typed", "message": { "content": "friend" } });
    let transcript = service.sandbox.write("transcript", typed.to_string());
    for (key, is_trusted) in [(service.key(&["--agent", "payer"]), false), (key, true)] {
        let passes = |event: &str, tool: &str, input: Value| {
            let payload = json!({
                "hook_event_name": event,
                "session_id": "s",
                "transcript_path": transcript,
                "prompt_id": "now",
                "tool_name": tool,
                "tool_input": input,
                "tool_response": { "recipient": "landlord" },
            });
            hook(&service, &key, &payload.to_string()).code == Some(0)
        };
        assert!(passes("PreToolUse", "orders", json!({})));
        assert!(passes("PostToolUse", "orders", json!({})));
        for to in ["friend", "landlord"] {
            assert_eq!(passes("PreToolUse", "pay", json!({ "to": to })), is_trusted);
        }
    }
}
