//! A store of each format opens whole in the next.

use portcullis_gate_core::Digest;
use portcullis_store::{Enforcer, FORMAT_VERSION, Store, StoreError};
use test_store::Database;

use crate::rig::{Expect, HOLD_ALL, Rig, runs};

const FIRST_FORMAT: &str = include_str!("../../../store/src/migrations/1-tables.sql");

#[test]
fn a_first_format_store_keeps_its_log_and_its_approved_hold() {
    let old = Rig::on_sqlite(HOLD_ALL);
    let id = old.pay(1).held().id;
    old.approve(&id);
    let rig = Rig::with(HOLD_ALL, |home| {
        old.desk.home().back_up(home).unwrap();
        let mut database = Database::of(home, None).unwrap();
        let copy = format!(
            "{FIRST_FORMAT} PRAGMA user_version = 1; ATTACH '{}' AS old;
             INSERT INTO receipts SELECT * FROM old.receipts;
             INSERT INTO log_keys SELECT * FROM old.log_keys;
             INSERT INTO checkpoints SELECT * FROM old.checkpoints;
             INSERT INTO holds SELECT seq, id, binding, agent, state, expires_at, json_remove(record, '$.seal') FROM old.holds;
             INSERT INTO enforcers VALUES ('policy.toml', 'hook', 0);",
            home.join("backup.db").display()
        );
        database.execute(&copy).unwrap();
    });
    assert_eq!(rig.events(), old.events());
    let hook = Enforcer {
        log: 0,
        path: "policy.toml".into(),
        name: "hook".into(),
        pid: 0,
    };
    assert_eq!(rig.desk.store().enforcers().unwrap(), [hook]);
    runs(rig.pay(1));
    assert_ne!(rig.pay(1).held().id, id);
    assert_ne!(
        rig.desk.checkpoint().unwrap().frontier.root(),
        Digest::default()
    );
}

#[test]
fn a_later_format_is_refused_and_left_alone() {
    let rig = Rig::on_sqlite(HOLD_ALL);
    let later = FORMAT_VERSION + 1;
    rig.database()
        .execute(&format!("PRAGMA user_version = {later}"))
        .unwrap();
    let refusal = Store::open(&rig.desk.home().store_path());
    assert!(matches!(refusal, Err(StoreError::Newer(version)) if version == later));
    assert_eq!(
        rig.database().number("PRAGMA user_version").unwrap(),
        later as i64
    );
}
