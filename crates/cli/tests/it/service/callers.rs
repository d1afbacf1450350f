use std::fs;

use portcullis_gate::{Desk, Home};
use portcullis_gate_core::Effect;
use portcullis_receipt::event::Status;
use portcullis_remote::{Credentials, OPENAPI};
use serde_json::{Value, json};

use super::rig::{PATIENCE, Service, bearer, pay};

const CALL: &str = r#"{"tool":"pay","arguments":{"amount":5}}"#;
const RULES: &str = "version = 1\nrule = [
    { id = 'tiny', effect = 'allow', tool = 'pay', args.amount.max = 10 },
    { id = 'look', effect = 'allow', tool = 'get_balance', server = 'bank' },
]";

fn id(key: &str) -> &str {
    key.split('_').nth(1).unwrap()
}

/// The text of a capability file, minted by the service's home unless `flags` name another.
fn mint(service: &Service, flags: &[&str]) -> String {
    service.sandbox.write("rules.toml", RULES);
    let args = "cap mint --policy rules.toml --agent holder --ttl 1h --out a.cap";
    let args: Vec<_> = args.split(' ').chain(flags.iter().copied()).collect();
    service.sandbox.run(&args).ok();
    fs::read_to_string(service.sandbox.path("a.cap")).unwrap()
}

#[test]
fn every_route_but_health_needs_credentials() {
    let service = Service::start();
    let key = service.key(&["--agent", "payer"]);
    let wrong_secret = format!("pck_{}_{}", id(&key), "0".repeat(64));
    let document: Value = serde_json::from_str(OPENAPI).unwrap();
    let mut lines = vec![
        "POST /console/view".to_owned(),
        "POST /console/attend".into(),
    ];
    for (path, methods) in document["paths"].as_object().unwrap() {
        let method = methods.as_object().unwrap().keys().next().unwrap();
        lines.push(format!(
            "{} {}",
            method.to_uppercase(),
            path.replace("{id}", "x")
        ));
    }
    for line in lines.iter().filter(|line| *line != "GET /healthz") {
        for headers in [
            vec![],
            bearer(""),
            bearer(&wrong_secret),
            bearer("pck_../../log_x"),
        ] {
            assert_eq!(service.http(line, &headers, "").0, 401, "{line}");
        }
    }
    assert!(service.decisions().is_empty());
}

#[test]
fn a_key_ends_when_it_is_revoked_or_expires_even_for_a_call_that_waits() {
    let service = Service::start();
    let expired = service.client(&service.key(&["--agent", "payer", "--ttl", "1ms"]));
    let key = service.key(&["--agent", "payer"]);
    let agent = service.client(&key);
    assert!(expired.decide(pay(20)).reason.contains("expired"));

    let held = agent.decide(pay(500));
    let hold = held.hold.clone().unwrap();
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| agent.wait(held, PATIENCE));
        service.sandbox.run(&["access", "list"]).ok();
        service.sandbox.run(&["access", "revoke", id(&key)]).ok();
        service.sandbox.run(&["holds", "approve", &hold]).ok();
        assert_eq!(waiting.join().unwrap().decision, Effect::Deny);
    });
    assert_eq!(agent.decide(pay(20)).decision, Effect::Deny);
    assert_eq!(
        service.sandbox.run(&["access", "revoke", id(&key)]).code,
        Some(1)
    );
}

#[test]
fn no_key_or_argument_is_stored_listed_or_logged() {
    let mut service = Service::start();
    let key = service.key(&["--agent", "payer"]);
    service.client(&key).decide(pay(98_765_432));
    service.http(&format!("GET /{key}"), &bearer(&key), "");
    service.terminate();

    let log = service.ended();
    let desk = Desk::open(Home::at(service.sandbox.home()).unwrap()).unwrap();
    let stored = desk.access_records(0).unwrap().remove(0).record;
    let listed = service.sandbox.run(&["access", "list"]).ok().stdout;
    for text in [&log, &stored, &listed] {
        assert!(text.contains(id(&key)), "{text}");
        assert!(
            !text.contains(&key[20..]) && !text.contains("98765432"),
            "{text}"
        );
    }
    assert!(
        log.lines()
            .all(|line| serde_json::from_str::<Value>(line).is_ok())
    );
}

#[test]
fn a_capability_names_its_agent_and_narrows_the_policy_until_it_is_revoked() {
    let service = Service::start();
    let holder = service.client(&mint(&service, &[]));
    let allowed = holder.decide(pay(5));
    assert_eq!(allowed.decision, Effect::Allow);
    holder.report(&allowed.id, Status::Ok).unwrap();
    assert_eq!(holder.decide(pay(20)).decision, Effect::Deny);

    service.sandbox.run(&["cap", "revoke", "a.cap"]).ok();
    let revoked = holder.decide(pay(5));
    assert!(revoked.reason.contains("revoked") && revoked.receipt.is_some());
    assert!(
        holder
            .cancel("x")
            .unwrap_err()
            .to_string()
            .contains("revoked")
    );
    assert!(
        service
            .decisions()
            .iter()
            .all(|row| row["agent"] == "holder")
    );
}

#[test]
fn a_proof_of_possession_counts_for_one_request_once() {
    let service = Service::start();
    let holder = Credentials::parse(&mint(&service, &[])).unwrap();
    let sign = |path, body: &str| holder.headers("POST", path, body.as_bytes()).unwrap();
    let decide = |headers: &[_], body| service.http("POST /v1/decisions", headers, body);

    let headers = sign("/v1/decisions", CALL);
    assert_eq!(decide(&headers[..1], CALL).0, 401);
    assert_eq!(
        decide(&headers, r#"{"tool":"pay","arguments":{"amount":6}}"#).0,
        401
    );
    assert!(decide(&headers, CALL).1.contains(r#""decision":"allow""#));
    assert!(decide(&headers, CALL).1.contains(r#""decision":"deny""#));

    let headers = sign("/v1/decisions/x/cancel", "{}");
    let cancel = |id| service.http(&format!("POST /v1/decisions/{id}/cancel"), &headers, "{}");
    assert_eq!(
        [cancel("y").0, cancel("x").0, cancel("x").0],
        [401, 404, 401]
    );
    assert_eq!(service.http("GET /v1/holds", &headers, "").0, 403);
}

#[test]
fn a_capability_of_another_issuer_is_no_credential() {
    let service = Service::start();
    let stranger = service.client(&mint(&service, &["--home", "../other-home"]));
    assert_eq!(stranger.decide(pay(5)).decision, Effect::Deny);
    assert!(service.decisions().is_empty());
}

#[test]
fn a_capability_narrows_mcp_calls_until_it_is_revoked() {
    let bank = format!(
        "command = [{:?}, 'demo', '--bank']",
        env!("CARGO_BIN_EXE_portcullis")
    );
    let service = Service::with(&format!(
        "mcp.upstream.bank.{bank}\nmcp.upstream.other.{bank}"
    ));
    let everything = "version = 1\nrule = [{ id = 'all', effect = 'allow', tool = '*' }]";
    service.sandbox.write("etc/policy.toml", everything);
    let holder = Credentials::parse(&mint(&service, &[])).unwrap();
    let post = |session: Option<&str>, message: Value| {
        let body = message.to_string();
        let mut headers = holder.headers("POST", "/mcp", body.as_bytes()).unwrap();
        headers.push(("content-type", "application/json".into()));
        headers.push(("accept", "application/json, text/event-stream".into()));
        headers.extend(session.map(|id| ("mcp-session-id", id.into())));
        std::io::read_to_string(service.send("POST /mcp", &headers, &body)).unwrap()
    };
    let request =
        |method, params| json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });

    let info = json!({ "name": "test", "version": "1" });
    let params = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info });
    let greeting = post(None, request("initialize", params));
    let session = greeting
        .lines()
        .find_map(|it| it.strip_prefix("mcp-session-id: "));
    assert!(session.is_some(), "{greeting}");
    post(
        session,
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
    );
    let call = |tool| {
        post(
            session,
            request("tools/call", json!({ "name": tool, "arguments": {} })),
        )
    };

    for _ in 0..2 {
        let allowed = call("bank__get_balance");
        assert!(allowed.contains("EUR"), "{allowed}");
    }
    let denied = call("other__get_balance");
    assert!(
        denied.contains("did not run") && !denied.contains("EUR"),
        "{denied}"
    );
    service.sandbox.run(&["cap", "revoke", "a.cap"]).ok();
    let revoked = call("bank__get_balance");
    assert!(
        revoked.starts_with("HTTP/1.1 401") && revoked.contains("revoked"),
        "{revoked}"
    );
    assert!(
        service
            .decisions()
            .iter()
            .all(|row| row["agent"] == "holder")
    );
}
