use std::io::{Read, Write};

use portcullis_gate_core::Effect;

use super::rig::{POLICY, Service, bearer, eventually, head, pay, reply};
use crate::sandbox::Sandbox;

const DECIDE: &str = "POST /v1/decisions";
const CALL: &str = r#"{"tool":"pay","arguments":{"amount":5}}"#;

#[test]
fn refuses_a_foreign_host_or_origin_even_with_a_key() {
    let service = Service::with("hosts = ['gate.example']\norigins = ['https://app.example']");
    let key = bearer(&service.key(&["--agent", "payer"]));
    for (name, value, status) in [
        ("host", "other.example", 403),
        ("origin", "https://other.example", 403),
        ("host", "gate.example:8787", 200),
        ("origin", "https://app.example", 200),
    ] {
        let headers = [key[0].clone(), (name, value.into())];
        assert_eq!(service.http(DECIDE, &headers, CALL).0, status, "{value}");
    }
    assert_eq!(service.decisions().len(), 2);
}

#[test]
fn refuses_a_large_body_and_takes_one_under_the_limit() {
    let service = Service::with("limits.body = 3_000_000");
    let key = bearer(&service.key(&["--agent", "payer"]));
    let mut stream = service.connect();
    stream
        .write_all(head(DECIDE, &key, 3_000_001).as_bytes())
        .unwrap();
    assert_eq!(reply(stream).0, 413);
    let padded = format!("{CALL}{}", " ".repeat(2_900_000));
    assert_eq!(service.http(DECIDE, &key, &padded).0, 200);
}

#[test]
fn drops_slow_clients() {
    let service = Service::with("limits.client_timeout = '2s'");
    let key = bearer(&service.key(&["--agent", "payer"]));
    let (silent, mut half_head, mut half_body) =
        (service.connect(), service.connect(), service.connect());
    half_head.write_all(b"POST /v1/dec").unwrap();
    half_body
        .write_all((head(DECIDE, &key, 100) + "{").as_bytes())
        .unwrap();
    assert_eq!(reply(half_body).0, 408);
    for mut stream in [silent, half_head] {
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
}

#[test]
fn turns_away_connections_over_the_limit_until_there_is_room() {
    let service = Service::with("limits.connections = 2");
    let agent = service.agent("payer");
    let idle = [service.connect(), service.connect()];
    let (status, body) = reply(service.connect());
    assert_eq!(
        (status, &*body),
        (503, r#"{"error":"the gate has too many connections"}"#)
    );
    drop(idle);
    eventually(|| agent.decide(pay(5)).decision == Effect::Allow);
}

#[test]
fn finishes_the_requests_in_flight_before_it_stops() {
    let mut service = Service::with("limits = { drain = '5m', client_timeout = '5m' }");
    let key = service.key(&["--agent", "payer"]);
    let held = service.client(&key).decide(pay(500));
    let begin = |line: &str, body: &str| {
        let headers = [bearer(&key), vec![("expect", "100-continue".into())]].concat();
        let mut stream = service.connect();
        stream
            .write_all(head(line, &headers, body.len()).as_bytes())
            .unwrap();
        stream
            .read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()])
            .unwrap();
        stream
    };
    let (mut idle, wait) = (service.connect(), r#"{"timeout_ms":50000}"#);
    let mut waiting = begin(&format!("{DECIDE}/{}/wait", held.id), wait);
    waiting.write_all(wait.as_bytes()).unwrap();
    let mut deciding = begin(DECIDE, CALL);

    service.terminate();
    assert!(reply(waiting).1.contains(r#""decision":"hold""#));
    assert_eq!(idle.read(&mut [0]).unwrap(), 0);
    deciding.write_all(CALL.as_bytes()).unwrap();
    assert!(reply(deciding).1.contains(r#""decision":"allow""#));
    assert!(!service.ended().contains("drain_cut_short"));
}

#[test]
fn does_not_start_on_settings_that_are_unsafe_or_make_no_sense() {
    let sandbox = Sandbox::new();
    sandbox.write("policy.toml", POLICY);
    for (config, cause) in [
        ("version = 1\nlisten = '0.0.0.0:0'", "loopback"),
        ("version = 2", "version"),
        ("hosts = []", "version"),
        ("version = 1\nhost = []", "`host`"),
        ("version = 1\nhosts = ['*']", "`*`"),
        ("version = 1\norigins = ['app.example']", "origins"),
        ("version = 1\nlimits.client_timeout = '0s'", "24h"),
        (
            "version = 1\ntls = { certificate = 'none.pem', key = 'none.pem' }",
            "none.pem",
        ),
        (
            "version = 1\n[[webhook]]\nurl.plain = 'http://127.0.0.1:1'",
            "`secret`",
        ),
        ("version = 1\n[[webhook]]\nurl.env = 'UNSET'", "UNSET"),
        (
            "version = 1\n[[webhook]]\nurl = 'https://localhost/private'",
            "plain",
        ),
    ] {
        sandbox.write("serve.toml", config);
        let ran = sandbox.run(&["serve", "--policy", "policy.toml", "--config", "serve.toml"]);
        assert_eq!(ran.code, Some(2), "{config}");
        assert!(ran.stderr.contains(cause), "{config}: {}", ran.stderr);
        assert!(!ran.stderr.contains("private"), "{}", ran.stderr);
    }
}
