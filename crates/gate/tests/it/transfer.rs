//! Backups, restores and the move to PostgreSQL.

use portcullis_gate::{Decision, Desk, Gate, GateOptions, Home, PolicyFile, Proposal};
use portcullis_gate_core::Call;
use serde_json::json;

use crate::rig::{Expect, Rig, runs};

const POLICY: &str = "rule = [{ id = 'pay', effect = 'allow', tool = 'pay' }, { id = 'ask', effect = 'hold', tool = 'ask' }]
    limit = [{ id = 'sum', tool = 'pay', sum = 'amount', max = 100, per = '1h' }]";

fn ask(gate: &Gate) -> Decision {
    gate.decide(Proposal::new(Call::tool("ask", json!({}))))
}

fn pay(gate: &Gate, amount: u32) -> Decision {
    gate.decide(Proposal::new(Call::tool(
        "pay",
        json!({ "amount": amount }),
    )))
}

fn open(rig: &Rig, home: &Home, policy: &str) -> Gate {
    let options = GateOptions {
        clock: rig.clock(),
        ..GateOptions::new("test")
    };
    Gate::open(home.clone(), PolicyFile::open(rig.path(policy)), options).unwrap()
}

#[test]
fn a_restore_has_the_log_and_totals_and_revives_no_approval() {
    let rig = Rig::new(POLICY);
    runs(rig.pay(60));
    rig.approve(&ask(&rig.gate).held().id);
    let receipts = rig.desk.store().receipts(0..100).unwrap();
    rig.desk.home().back_up(&rig.path("backup")).unwrap();
    runs(ask(&rig.gate));

    let home = Home::at(rig.path("restored")).unwrap();
    let url = test_store::is_postgres().then(|| test_store::empty().unwrap());
    home.restore(&rig.path("backup"), url.as_deref()).unwrap();
    let (desk, gate) = (
        Desk::with_clock(home.clone(), rig.clock()).unwrap(),
        open(&rig, &home, "conf/policy.toml"),
    );
    assert!(
        desk.store()
            .receipts(0..100)
            .unwrap()
            .starts_with(&receipts)
    );
    pay(&gate, 1).denied("emergency stop");
    desk.set_stopped(None, false, &desk.signer(None).unwrap())
        .unwrap();
    ask(&gate).held();
    pay(&gate, 41).denied("limit");
    runs(pay(&gate, 40));
    desk.checkpoint().unwrap();
}

#[test]
fn neither_a_backup_nor_a_restore_overwrites_anything() {
    let (rig, other) = (Rig::new(POLICY), Rig::new(POLICY));
    let (home, backup) = (rig.desk.home(), rig.path("backup"));
    home.back_up(&backup).unwrap();
    for (refusal, cause) in [
        (home.back_up(&backup), "is there already"),
        (home.back_up(&rig.path("home/inside")), "must be outside"),
        (
            Home::at(rig.path("nothing"))
                .unwrap()
                .back_up(&rig.path("second")),
            "has no store",
        ),
        (home.restore(&backup, None), "has receipts already"),
        (home.restore(&rig.path("conf"), None), "not a folder that"),
        (
            other.desk.home().restore(&backup, None),
            "restore into a new home",
        ),
    ] {
        let message = refusal.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    runs(rig.pay(1));
    runs(other.pay(1));
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn a_moved_home_keeps_its_key_log_holds_and_totals() {
    let rig = Rig::on_sqlite(POLICY);
    let home = rig.desk.home();
    std::fs::copy(rig.path("conf/policy.toml"), rig.path("conf/twin.toml")).unwrap();
    runs(rig.pay(30));
    runs(pay(&open(&rig, home, "conf/twin.toml"), 30));
    rig.approve(&ask(&rig.gate).held().id);
    let (key, receipts) = (
        rig.desk.key().unwrap(),
        rig.desk.store().receipts(0..100).unwrap(),
    );

    let url = test_store::empty().unwrap();
    home.move_store(&url).unwrap();
    rig.pay(1).denied("restart the gate");
    // As after a crash just before the home was pointed at the database.
    std::fs::remove_file(rig.path("home/config.toml")).unwrap();
    home.move_store(&url).unwrap();

    let (desk, gate) = (
        Desk::with_clock(home.clone(), rig.clock()).unwrap(),
        rig.reopen(),
    );
    assert!(desk.store().is_fleet());
    assert_eq!(
        (desk.key().unwrap(), desk.store().receipts(0..100).unwrap()),
        (key, receipts)
    );
    runs(ask(&gate));
    pay(&gate, 41).denied("limit");
    runs(pay(&gate, 40));
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn a_move_into_a_database_in_use_changes_nothing() {
    let (rig, other) = (Rig::on_sqlite(POLICY), Rig::new(POLICY));
    let url = other.desk.home().store_url().unwrap().unwrap();
    assert!(
        rig.desk
            .home()
            .move_store(&url)
            .unwrap_err()
            .to_string()
            .contains("has receipts already")
    );
    runs(rig.pay(1));
    runs(other.pay(1));
}

#[test]
fn a_configuration_is_read_as_people_save_it_and_never_quoted() {
    let folder = tempfile::tempdir().unwrap();
    let read = |text: &str| {
        std::fs::write(folder.path().join("config.toml"), text).unwrap();
        Home::at(folder.path())
            .unwrap()
            .store_url()
            .map_err(|error| error.to_string())
    };
    assert_eq!(
        read("\u{feff}\r\nstore = ' PostgreSQL://db/gate '\r\n"),
        Ok(Some("postgres://db/gate".into()))
    );
    for (text, cause) in [
        (
            "store = 'mysql://u:hunter2@db'",
            "starts with `postgres://`",
        ),
        ("stor = 'postgres://u:hunter2@db'", "unknown field `stor`"),
        ("store = postgres://u:hunter2@db", "config.toml"),
        ("store = ''", "starts with `postgres://`"),
    ] {
        let message = read(text).unwrap_err();
        assert!(
            message.contains(cause) && !message.contains("hunter2"),
            "{message}"
        );
    }
}
