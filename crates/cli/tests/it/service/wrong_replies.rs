//! The client, against something that is not a working gate.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use portcullis_gate_core::Effect;
use portcullis_remote::{Client, Credentials, Request};

use super::rig::{PATIENCE, pay};

const ALLOW: &str = r#"{"id":"one","decision":"allow","reason":"","notes":[],"delegated":false,
    "receipt":"0000000000000000000000000000000000000000000000000000000000000000"}"#;

fn client(url: &str) -> Result<Client, portcullis_remote::RemoteError> {
    Client::new(url, Credentials::Key("pck_key".into()), None)
}

/// What the client makes of a server that sends `reply` and then says no more.
fn decision(reply: &str, timeout: Duration) -> Effect {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = client(&format!("http://{}", listener.local_addr().unwrap())).unwrap();
    let reply = reply.to_owned();
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        stream.read_exact(&mut [0]).unwrap();
        stream.write_all(reply.as_bytes()).unwrap();
        let _ = stream.read_to_end(&mut Vec::new());
    });
    let request = Request {
        id: Some("one".into()),
        ..pay(5)
    };
    client.with_timeout(timeout).decide(request).decision
}

fn http(status: &str, body: &str) -> String {
    format!(
        "HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

#[test]
fn only_a_well_formed_allow_of_the_same_call_is_an_allow() {
    assert_eq!(decision(&http("200 OK", ALLOW), PATIENCE), Effect::Allow);
    for reply in [
        http("500 Error", ALLOW),
        http("202 Accepted", ALLOW),
        http("307 Moved\r\nlocation: /elsewhere", ALLOW),
        http("200 OK", ""),
        http("200 OK", r#"{"decision":"allow"}"#),
        http("200 OK", &ALLOW.replace("allow", "ALLOW")),
        http("200 OK", &ALLOW.replace("allow", "hold")),
        http("200 OK", &ALLOW.replace(r#""allow""#, r#"{"allow":null}"#)),
        http("200 OK", &ALLOW.replace("one", "two")),
        http("200 OK", &ALLOW.replace("receipt", "other")),
        http("200 OK", &ALLOW.replace('{', r#"{"decision":"deny","#)),
        http("200 OK", &format!("{ALLOW}{ALLOW}")),
        "not HTTP\r\n\r\n".into(),
    ] {
        assert_eq!(decision(&reply, PATIENCE), Effect::Deny, "{reply}");
    }
}

#[test]
fn a_gate_that_falls_silent_is_a_deny() {
    let whole = http("200 OK", ALLOW);
    for reply in ["", &whole[..whole.len() - 1]] {
        assert_eq!(decision(reply, Duration::from_millis(300)), Effect::Deny);
    }
}

#[test]
fn a_key_is_never_sent_over_a_network_in_the_clear() {
    for url in [
        "http://gate.example",
        "http://localhost.example",
        "ftp://localhost",
        "https://a:b@localhost",
    ] {
        assert!(client(url).is_err(), "{url}");
    }
}
