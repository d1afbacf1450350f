use std::time::Duration;

use portcullis_gate_core::{Call, Effect};
use portcullis_receipt::event::Status;
use portcullis_remote::wire::Cause;
use portcullis_remote::{RemoteError, Request};
use serde_json::{Value, json};

use super::rig::{PATIENCE, POLICY, Service, bearer, eventually, pay};

fn status(result: Result<(), RemoteError>) -> u16 {
    match result {
        Ok(()) => 200,
        Err(RemoteError::Refused { status, .. }) => status,
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn takes_one_outcome_of_an_allowed_call_and_none_of_a_held_or_denied_one() {
    let service = Service::start();
    let agent = service.agent("payer");
    let (allowed, held) = (agent.decide(pay(20)), agent.decide(pay(500)));
    let denied = agent.decide(Request::of(Call::tool("steal", json!({}))));
    assert_eq!(allowed.rule.as_deref(), Some("small"));
    assert_eq!(
        [allowed.decision, held.decision, denied.decision],
        [Effect::Allow, Effect::Hold, Effect::Deny]
    );
    assert!(denied.message.unwrap().contains("did not run"));

    assert_eq!(status(agent.report(&held.id, Status::Ok)), 409);
    assert_eq!(status(agent.report(&denied.id, Status::Ok)), 409);
    assert_eq!(status(agent.report(&allowed.id, Status::Ok)), 200);
    assert_eq!(status(agent.report(&allowed.id, Status::Error)), 409);
    let decisions = service.decisions();
    assert_eq!(decisions.len(), 3);
    assert!(decisions.iter().all(|row| row["agent"] == "payer"));
}

#[test]
fn an_approval_releases_a_waiting_call_once() {
    let service = Service::start();
    let agent = service.agent("payer");
    let (first, repeat) = (agent.decide(pay(500)), agent.decide(pay(500)));
    assert_eq!(first.hold, repeat.hold);
    let first = agent.wait(first, Duration::from_millis(50));
    assert_eq!(first.decision, Effect::Hold);

    let hold = first.hold.clone().unwrap();
    service.sandbox.run(&["holds", "approve", &hold]).ok();
    assert_eq!(status(agent.report(&first.id, Status::Ok)), 409);
    assert_eq!(agent.wait(first.clone(), PATIENCE).decision, Effect::Allow);
    assert_eq!(agent.wait(first.clone(), PATIENCE).decision, Effect::Deny);
    assert_eq!(agent.wait(repeat, PATIENCE).cause, Some(Cause::Used));
    assert_eq!(status(agent.report(&first.id, Status::Ok)), 200);
}

#[test]
fn one_caller_never_touches_the_decisions_of_another() {
    let service = Service::start();
    let owner = service.agent("payer");
    let (allowed, held) = (owner.decide(pay(20)), owner.decide(pay(500)));
    for other in [service.agent("other"), service.agent("payer")] {
        assert_eq!(status(other.report(&allowed.id, Status::Error)), 409);
        assert_eq!(status(other.cancel(&held.id)), 404);
        assert_eq!(other.wait(held.clone(), PATIENCE).cause, Some(Cause::Fault));
    }
    assert_eq!(status(owner.report(&allowed.id, Status::Ok)), 200);
    assert_eq!(status(owner.cancel(&held.id)), 200);
    assert_eq!(owner.wait(held, PATIENCE).cause, Some(Cause::Cancelled));
}

#[test]
fn refuses_what_is_not_a_call_and_records_a_deny() {
    let service = Service::start();
    let key = bearer(&service.key(&["--agent", "payer"]));
    let bodies = [
        "",
        "[]",
        "{}",
        r#"{"tool":"pay","arguments":{"amount":1,"amount":900}}"#,
        r#"{"tool":"pay","arguments":[1]}"#,
        r#"{"tool":"pay","arguments":{"amount":1},"agent":"root"}"#,
        r#"{"tool":"pay","method":"resources/read"}"#,
        r#"{"tool":"Think","id":"a/b"}"#,
        r#"{"tool":""}"#,
    ];
    for body in bodies {
        assert_eq!(
            service.http("POST /v1/decisions", &key, body).0,
            400,
            "{body}"
        );
    }
    let decisions = service.decisions();
    assert_eq!(decisions.len(), bodies.len());
    assert!(decisions.iter().all(|row| row["decision"] == "deny"));
}

#[test]
fn judges_numbers_exactly() {
    let service = Service::start();
    let key = bearer(&service.key(&["--agent", "payer"]));
    for (amount, decision) in [
        ("100.0", "allow"),
        ("100.00000000000000000001", "hold"),
        (r#"{"$serde_json::private::Number":"1"}"#, "deny"),
    ] {
        let body = format!(r#"{{"tool":"pay","arguments":{{"amount":{amount}}}}}"#);
        let (_, reply) = service.http("POST /v1/decisions", &key, &body);
        assert_eq!(
            serde_json::from_str::<Value>(&reply).unwrap()["decision"],
            decision
        );
    }
}

#[test]
fn checks_calls_against_a_catalogue() {
    let tools = tempfile::NamedTempFile::new().unwrap();
    let schema = json!({ "type": "object", "properties": { "amount": { "type": "number" } } });
    let list = json!({ "tools": [{ "name": "pay", "inputSchema": schema }] });
    std::fs::write(&tools, list.to_string()).unwrap();
    let service = Service::with(&format!("tools = {:?}", tools.path()));
    let agent = service.agent("payer");
    assert_eq!(agent.decide(pay(20)).decision, Effect::Allow);
    for call in [
        Call::tool("pay", json!({ "amount": 1, "to": "x" })),
        Call::tool("Think", json!({})),
    ] {
        assert_eq!(agent.decide(Request::of(call)).cause, Some(Cause::Judged));
    }
}

#[test]
fn a_broken_policy_denies_and_shows_in_health_until_it_is_mended() {
    let service = Service::start();
    let agent = service.agent("payer");
    let health = || service.http("GET /healthz", &[], "");
    assert_eq!(health().0, 200);

    service.sandbox.write("etc/policy.toml", "version = ");
    assert_eq!(agent.decide(pay(20)).cause, Some(Cause::Fault));
    eventually(|| health() == (503, r#"{"policy":false,"store":true}"#.into()));
    service.sandbox.write("etc/policy.toml", POLICY);
    assert_eq!(agent.decide(pay(20)).decision, Effect::Allow);
    eventually(|| health().0 == 200);

    if !test_store::is_postgres() {
        std::fs::remove_file(service.sandbox.home().join("portcullis.db")).unwrap();
        eventually(|| health() == (503, r#"{"policy":true,"store":false}"#.into()));
    }
}

#[test]
fn no_call_changes_the_configuration() {
    let service = Service::start();
    let policy = "version = 1\ntools.save.writes = ['path']\nrule = [\
        { id = 'a', effect = 'allow', tool = 'save' }, { id = 'b', effect = 'allow', action = 'write' }]";
    service.sandbox.write("etc/policy.toml", policy);
    let agent = service.agent("payer");
    for (file, effect) in [
        ("etc/notes", Effect::Allow),
        ("etc/serve.toml", Effect::Deny),
    ] {
        let call = Call::tool("save", json!({ "path": service.sandbox.path(file) }));
        assert_eq!(agent.decide(Request::of(call)).decision, effect, "{file}");
    }
}

#[test]
fn no_call_reads_a_file_with_a_secret() {
    let service = Service::with(
        "mcp.upstream.one = { command = ['cat'], env.TOKEN.file = 'token' }\n\
         webhook = [{ url.file = 'hook-url', format = 'slack', events = [] }]",
    );
    let policy = "version = 1\ntools.open.reads = ['path']\nrule = [\
        { id = 'a', effect = 'allow', tool = 'open' }, { id = 'b', effect = 'allow', action = 'read' }]";
    service.sandbox.write("etc/policy.toml", policy);
    let agent = service.agent("payer");
    for (file, effect) in [
        ("etc/token-notes", Effect::Allow),
        ("etc/token", Effect::Deny),
        ("etc/hook-url", Effect::Deny),
    ] {
        let call = Call::tool("open", json!({ "path": service.sandbox.path(file) }));
        assert_eq!(agent.decide(Request::of(call)).decision, effect, "{file}");
    }
}

#[test]
fn holds_and_outcomes_outlast_a_restart() {
    let mut service = Service::start();
    let key = service.key(&["--agent", "payer"]);
    let before = service.client(&key);
    let (allowed, held) = (before.decide(pay(20)), before.decide(pay(500)));
    service.restart();
    let agent = service.client(&key);
    assert_eq!(status(agent.report(&allowed.id, Status::Ok)), 200);
    assert_eq!(agent.decide(pay(500)).hold, held.hold);
}
