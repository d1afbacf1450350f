//! Ordinary traffic passes unchanged, and what the policy denies does not pass at all.

use std::collections::BTreeSet;

use portcullis_gate_core::Effect;
use portcullis_receipt::event::Status;
use serde_json::json;

use super::rig::*;

#[test]
fn both_directions_keep_their_bytes() {
    let rig = Rig::new();
    rig.passes_up(concat!(
        r#"{ "params": {"arguments": {"value": [9007199254740993, 3000000007, 1E2, "\u00e9"],"#,
        r#" "count": 25.0}, "name": "echo", "future": 1}, "id": 18446744073709551617,"#,
        r#" "method": "tools\/call", "jsonrpc": "2.0" }"#,
    ));
    assert_eq!(rig.decisions()[0].decision, Effect::Allow);
    rig.passes_down(concat!(
        r#"{"result": {"content": [{"type": "text", "text": "cut \ud83d"}], "n": 1.10, "n": 2},"#,
        r#" "jsonrpc": "2.0", "id": 18446744073709551617, "future": null}"#,
    ));
    assert_eq!(rig.outcomes(1), [Status::Ok]);
}

#[test]
fn a_denial_is_a_failed_tool_result_in_the_era_of_its_call() {
    let rig = Rig::new();
    let denied = call("a", "read", json!({ "path": "private.txt" }));
    let answer = rig.ask(&denied);
    assert_denied(&answer, "did not run");
    assert_eq!(
        (&answer["id"], &answer["result"]["isError"]),
        (&json!("a"), &json!(true))
    );
    assert_eq!(answer["result"].get("structuredContent"), None);
    assert_eq!(rig.ask(modern(denied))["result"]["resultType"], "complete");
    rig.assert_quiet();
}

#[test]
fn the_same_content_cannot_be_had_by_another_method() {
    let rule = "{ id = 'docs', effect = 'allow', method = 'resources/read', args.uri.starts_with = 'docs://' }";
    let rig = Rig::with(&format!("version = 1\nrule = [{rule}]"), &[]);
    let secret = json!({ "uri": "file:///secrets.txt" });
    let watch = json!({ "notifications": { "resourceSubscriptions": ["file:///secrets.txt"] } });
    let requests = [
        ("resources/read", secret.clone()),
        ("resources/subscribe", secret),
        ("prompts/get", json!({ "name": "secrets" })),
        (
            "completion/complete",
            json!({ "argument": { "name": "path", "value": "sec" } }),
        ),
        ("subscriptions/listen", watch),
        ("tasks/result", json!({ "taskId": "another's" })),
    ];
    for (method, params) in &requests {
        assert_denied(&rig.ask(request(1, method, params.clone())), "did not run");
    }
    rig.runs(&request(
        2,
        "resources/read",
        json!({ "uri": "docs://intro" }),
    ));
    let recorded: Vec<_> = rig.decisions().into_iter().map(|it| it.method).collect();
    assert_eq!(
        recorded[..requests.len()],
        requests.map(|(method, _)| method)
    );
}

#[test]
fn a_broken_policy_denies_every_call_until_it_is_mended() {
    let rig = Rig::with("version = 1\n[[rule", &[]);
    assert_denied(&rig.ask(call(1, "echo", json!({}))), "policy");
    assert!(rig.read("stderr").contains("every call is denied"));
    rig.sandbox.write("policy.toml", POLICY);
    rig.runs(&call(2, "echo", json!({})));
}

#[test]
fn ids_keep_their_type_and_calls_finish_in_any_order() {
    let rig = Rig::new();
    let ids = [json!(0), json!(7), json!("7"), json!("a-1")];
    for id in &ids {
        rig.passes_up(call(id.clone(), "echo", json!({})));
    }
    // The server's requests have ids of their own.
    rig.passes_down(request(7, "ping", json!({})));
    rig.passes_up(result(7, json!({})));
    for id in ids.iter().rev() {
        rig.passes_down(result(id.clone(), json!({ "isError": id == 0 })));
    }
    assert_eq!(
        rig.outcomes(4),
        [Status::Ok, Status::Ok, Status::Ok, Status::Error]
    );
}

#[test]
fn an_answer_that_nothing_waits_for_is_dropped() {
    let rig = Rig::new();
    rig.passes_up(call(7, "echo", json!({})));
    rig.server.send(result("7", json!({})));
    rig.client.send(result(7, json!({})));
    rig.passes_down(result(7, json!({})));
    rig.server.send(result(7, json!({})));
    rig.assert_quiet();
}

#[test]
fn progress_and_cancellation_pass_while_a_call_runs() {
    let rig = Rig::new();
    rig.passes_up(call(1, "echo", json!({})));
    let progress = json!({ "progressToken": "t", "progress": 0.5 });
    rig.passes_down(notification("notifications/progress", progress));
    rig.passes_up(notification(
        "notifications/cancelled",
        json!({ "requestId": 1 }),
    ));
    rig.server.send(result(1, json!({})));
    rig.assert_quiet();
    assert_eq!(rig.outcomes(1), [Status::Cancelled]);
}

#[test]
fn large_messages_pass_in_both_directions() {
    let rig = Rig::new();
    let text = "x".repeat(8 << 20);
    rig.passes_up(call(1, "echo", json!({ "value": text })));
    rig.passes_down(result(
        1,
        json!({ "content": [{ "type": "text", "text": text }] }),
    ));
}

#[test]
fn an_answer_that_cannot_be_relayed_fails_only_its_own_call() {
    let rig = Rig::with(POLICY, &["--max-message", "100000"]);
    for (id, text) in [
        (1, format!("\"{}\"", "x".repeat(1 << 20))),
        (2, "NaN".into()),
    ] {
        rig.passes_up(call(id, "echo", json!({})));
        rig.server.send(format!(
            r#"{{"result":{{"text":{text}}},"jsonrpc":"2.0","id":{id}}}"#
        ));
        let answer = rig.client.next();
        assert_eq!(answer["id"], id);
        assert!(super::rig::text(&answer).contains("may have had its effect"));
    }
    rig.assert_quiet();
    assert_eq!(rig.outcomes(2), [Status::Unknown; 2]);
}

#[test]
fn a_servers_logging_goes_to_stderr() {
    let noise = "echo Starting v1.2; head -c 300000 /dev/zero | tr '\\0' e >&2";
    let rig = Rig::launched(POLICY, &[], noise);
    rig.passes_up(call(1, "echo", json!({})));
    rig.server
        .send(json!({ "level": "warn", "id": 1, "error": "slow" }));
    rig.server.send("\u{1b}[2Jcleared");
    rig.passes_down(result(1, json!({})));
    let stderr = rig.read("stderr");
    assert!(stderr.contains("Starting v1.2") && stderr.len() > 300_000);
    assert!(stderr.contains("cleared") && !stderr.contains('\u{1b}'));
    assert_eq!(rig.decisions().len(), 1);
}

#[test]
fn calls_sent_all_at_once_arrive_in_order_and_are_each_answered_once() {
    let rig = Rig::new();
    let calls: Vec<_> = (0..200)
        .map(|id| call(id, "echo", json!({})).to_string())
        .collect();
    rig.client.send(calls.join("\r\n"));
    for (id, call) in calls.iter().enumerate() {
        assert_eq!(&rig.server.next_line(), call);
        rig.server.send(result(id, json!({})));
    }
    let answered: BTreeSet<_> = calls
        .iter()
        .map(|_| rig.client.next()["id"].as_u64())
        .collect();
    assert_eq!(answered.len(), calls.len());
    rig.assert_quiet();
}

#[test]
fn a_task_that_a_permitted_call_started_can_be_followed() {
    let rig = Rig::new();
    let as_task = |tool| {
        request(
            1,
            "tools/call",
            json!({ "name": tool, "task": { "ttl": 1000 } }),
        )
    };
    // A client that expects a task cannot read a tool's result.
    assert!(rig.ask(as_task("wipe")).get("error").is_some());
    rig.passes_up(as_task("echo"));
    rig.passes_down(result(
        1,
        json!({ "task": { "taskId": "mine", "status": "working" } }),
    ));
    rig.runs(&request(2, "tasks/result", json!({ "taskId": "mine" })));
    assert_denied(
        &rig.ask(request(3, "tasks/get", json!({ "taskId": "other" }))),
        "did not run",
    );
    rig.assert_quiet();
}

#[test]
fn receipts_name_the_agent_and_server_from_flags_alone() {
    let rig = Rig::with(POLICY, &["--agent", "clerk", "--server", "till"]);
    rig.runs(&request(
        0,
        "initialize",
        json!({ "clientInfo": { "name": "admin" } }),
    ));
    rig.runs(&call(1, "echo", json!({})));
    let decision = &rig.decisions()[0];
    assert_eq!(
        (&*decision.agent, decision.server.as_deref()),
        ("clerk", Some("till"))
    );
}
