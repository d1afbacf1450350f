//! Two gates on one store, with each request sent to either.

use std::time::Duration;

use portcullis_gate::{Cause, Home};
use portcullis_gate_core::{Digest, Effect};
use portcullis_receipt::event::Status;
use portcullis_remote::Request;
use serde_json::json;
use test_store::Database;

use super::rig::{PATIENCE, Service, eventually, pay};

fn tamper(service: &Service, sql: &str) {
    let home = Home::at(service.sandbox.home()).unwrap();
    let database = Database::of(home.path(), home.store_url().unwrap().as_deref());
    database.unwrap().execute(sql).unwrap();
}

#[test]
fn a_hold_is_waited_on_released_and_reported_at_any_gate() {
    let mut service = Service::start();
    let key = service.key(&["--agent", "payer"]);
    let (first, second) = (service.client(&key), service.another(&key));
    let in_session = |session: &str| Request {
        session: Some(session.into()),
        ..pay(500)
    };
    let (opened, joined) = (
        first.decide(in_session("a")),
        second.decide(in_session("b")),
    );
    assert_eq!(opened.hold, joined.hold);
    let still = second.wait(opened.clone(), Duration::ZERO);
    assert_eq!(
        (still.decision, &still.message),
        (Effect::Hold, &opened.message)
    );

    service
        .sandbox
        .run(&["holds", "approve", &still.hold.unwrap()])
        .ok();
    let released = first.wait(joined.clone(), PATIENCE);
    assert_eq!(released.decision, Effect::Allow);
    assert_eq!(service.decisions().last().unwrap()["session"], "b");
    assert_eq!(second.wait(joined, PATIENCE).cause, Some(Cause::Used));
    assert_eq!(second.wait(opened, PATIENCE).cause, Some(Cause::Used));
    second.report(&released.id, Status::Ok).unwrap();

    let held = first.decide(pay(600));
    second.cancel(&held.id).unwrap();
    assert_eq!(first.wait(held, PATIENCE).cause, Some(Cause::Cancelled));
}

#[test]
fn a_writer_to_the_store_cannot_swap_a_waiting_call_for_an_approved_one() {
    let service = Service::start();
    let agent = service.agent("payer");
    let (approved, waiting) = (agent.decide(pay(500)), agent.decide(pay(9000)));
    let (good, bad) = (approved.hold.unwrap(), waiting.hold.clone().unwrap());
    service.sandbox.run(&["holds", "approve", &good]).ok();
    tamper(
        &service,
        &format!(
            "UPDATE parked SET record = (SELECT record FROM parked WHERE record LIKE '%{good}%')
         WHERE record LIKE '%{bad}%'"
        ),
    );
    assert_eq!(agent.wait(waiting, PATIENCE).cause, Some(Cause::Fault));
}

#[test]
fn a_key_is_issued_and_revoked_for_every_gate_with_receipts() {
    let mut service = Service::start();
    let key = service.key(&["--agent", "payer"]);
    let gates = [service.client(&key), service.another(&key)];
    assert!(
        gates
            .iter()
            .all(|it| it.decide(pay(20)).decision == Effect::Allow)
    );
    service.sandbox.run(&["access", "revoke", &key[4..16]]).ok();
    eventually(|| {
        gates
            .iter()
            .all(|it| it.decide(pay(20)).reason.contains("revoked"))
    });

    let rows = service
        .sandbox
        .run(&["log", "list", "--json"])
        .ok()
        .json_lines();
    let changes = rows.iter().filter(|row| row["kind"] == "access");
    assert_eq!(
        changes.map(|row| &row["revoked"]).collect::<Vec<_>>(),
        [false, true]
    );
}

#[test]
fn a_writer_to_the_store_cannot_change_what_a_key_grants() {
    let mut service = Service::start();
    let key = service.key(&["--agent", "intern"]);
    tamper(
        &service,
        "UPDATE api_keys SET record = replace(record, 'intern', 'payer')",
    );
    assert!(
        service
            .another(&key)
            .decide(pay(20))
            .reason
            .contains("unknown")
    );
}

#[test]
fn a_key_in_a_file_moves_to_the_store_and_stays_revoked() {
    let mut service = Service::start();
    let (id, key) = ("0123456789ab", "pck_0123456789ab_secret");
    let grant =
        json!({ "id": id, "name": "payer", "role": "agent", "issued_at": 1, "expires_at": null });
    let file = json!({ "version": 1, "grant": grant, "digest": Digest::of(key) });
    for effect in [Effect::Allow, Effect::Deny] {
        let name = format!("../gate-home/keys/access/{id}.json");
        let path = service.sandbox.write(&name, file.to_string());
        assert_eq!(service.another(key).decide(pay(20)).decision, effect);
        assert!(!path.exists());
        service.sandbox.run(&["access", "revoke", id]);
    }
}
