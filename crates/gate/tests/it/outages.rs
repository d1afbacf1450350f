//! A PostgreSQL server that is down, cut off, unsafe or not who it says it is.

use std::thread;
use std::time::{Duration, Instant};

use portcullis_gate::{Cause, Gate, Proposal};
use portcullis_gate_core::Call;
use portcullis_gate_core::hold::HoldState;
use portcullis_store::Store;
use serde_json::json;
use test_store::{Database, Relay, Server};

use crate::rig::{ALLOW_ALL, Expect, HOLD_ALL, Rig, runs};

/// A gate, and a second that reaches the server through a relay.
fn near_and_far(policy: &str) -> (Rig, Rig, Relay) {
    let near = Rig::new(policy);
    let url = near.desk.home().store_url().unwrap().unwrap();
    let port = url.rsplit_once(':').unwrap().1.split_once('/').unwrap().0;
    let relay = Relay::to(port.parse().unwrap()).unwrap();
    let far = Rig::with(policy, |home| {
        near.desk.add_gate("far", home).unwrap();
        test_store::configure(home, &url.replacen(port, &relay.port().to_string(), 1)).unwrap();
    });
    (near, far, relay)
}

fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(60),
            "it never came to that"
        );
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn a_server_that_is_down_denies_until_it_is_back() {
    let server = Server::start().unwrap();
    let rig = Rig::with(HOLD_ALL, |home| {
        test_store::configure(home, &server.url()).unwrap()
    });
    let held = rig.pay(1).held();
    let id = held.id.clone();
    server.crash().unwrap();
    assert_eq!(rig.pay(1).denied("PostgreSQL").cause, Cause::Fault);
    rig.gate
        .wait(held, Duration::from_secs(60))
        .denied("could not be committed");
    assert!(!rig.gate.can_commit());

    server.resume().unwrap();
    rig.approve(&id);
    runs(rig.pay(1));
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn a_gate_that_is_cut_off_denies_and_its_locks_stop_nobody() {
    let (near, far, relay) = near_and_far(&format!(
        "{ALLOW_ALL}\nlimit = [{{ id = 'two', tool = 'pay', max = 2, per = '1h' }}]"
    ));
    for rig in [&near, &far] {
        runs(rig.call("load", json!({})));
    }
    relay.cut_before_commit();
    let pay = |gate: &Gate| gate.decide(Proposal::new(Call::tool("pay", json!({}))));
    thread::scope(|scope| {
        scope.spawn(|| pay(&far.gate).denied("no answer within 5 seconds"));
        eventually(|| relay.is_cut());
        runs(pay(&near.gate));
    });
    relay.set_cut(false);
    runs(far.pay(1));
    near.pay(1).denied("limit");
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn a_commit_whose_fate_is_unknown_releases_nothing_and_spends_the_approval() {
    let (near, far, relay) = near_and_far(HOLD_ALL);
    let id = far.pay(1).held().id;
    near.approve(&id);
    relay.lose_next_commit_reply();
    far.pay(1).denied("could not be committed");

    eventually(|| near.desk.hold(&id).unwrap().hold.state == HoldState::Used);
    assert_ne!(far.pay(1).held().id, id);
    assert_ne!(near.pay(1).held().id, id);
    far.desk.checkpoint().unwrap();
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn a_newer_format_stops_a_running_gate() {
    let rig = Rig::new(ALLOW_ALL);
    rig.database()
        .execute("UPDATE portcullis_format SET version = 999")
        .unwrap();
    rig.pay(1).denied("needs a newer Portcullis");
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn a_server_must_have_a_trusted_certificate_and_sync_its_commits() {
    let (server, folder) = (Server::start().unwrap(), tempfile::tempdir().unwrap());
    let certify = |file: &str| {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        std::fs::write(folder.path().join(file), made.cert.pem()).unwrap();
        made
    };
    let url = |root: &str| {
        format!(
            "{}?sslrootcert={}",
            server.url(),
            folder.path().join(root).display()
        )
    };
    let refusal = |url: &str| Store::connect(url).unwrap_err().to_string();
    let restart_with = |setting: &str| {
        Database::at(&server.url())
            .unwrap()
            .execute(&format!("ALTER SYSTEM SET {setting}"))
            .unwrap();
        server.crash().unwrap();
        server.resume().unwrap();
    };
    let (own, _other) = (certify("own.pem"), certify("other.pem"));
    assert!(refusal(&url("own.pem")).contains("does not support TLS"));

    server
        .write("server.crt", own.cert.pem().as_bytes())
        .unwrap();
    server
        .write("server.key", own.signing_key.serialize_pem().as_bytes())
        .unwrap();
    restart_with("ssl = on");
    let _secure = Store::connect(&url("own.pem")).unwrap();
    let encrypted = Database::at(&server.url())
        .unwrap()
        .number("SELECT count(*) FROM pg_stat_ssl WHERE ssl");
    assert_eq!(encrypted.unwrap(), 1);
    assert!(refusal(&url("other.pem")).contains("certificate"));
    assert!(
        refusal(&url("own.pem").replace("127.0.0.1", "localhost")).contains("not valid for name")
    );

    restart_with("fsync = off");
    assert!(refusal(&server.url()).contains("fsync"));
}
