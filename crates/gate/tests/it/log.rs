//! No call leaves without its receipt, and the log stays one chain.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use portcullis_gate::{Cause, Desk, Gate, GateOptions, Home, PolicyFile, Proposal};
use portcullis_gate_core::{Call, Effect};
use portcullis_receipt::event::{Outcome, Status};
use portcullis_receipt::{Event, LogKeys, Receipt};
use portcullis_store::Head;
use serde_json::json;

use crate::rig::{ALLOW_ALL, Expect, HOLD_ALL, MINUTE, Rig, runs};

#[test]
fn the_receipt_is_there_before_the_permit_and_the_outcome_follows() {
    let rig = Rig::new(ALLOW_ALL);
    let released = rig.pay(5).allowed().release();
    let seq = released.notice.receipt.unwrap().seq;
    let decision = rig.desk.decision(seq).unwrap().unwrap();
    assert_eq!(
        (decision.decision, decision.rule.as_deref(), decision.schema),
        (Effect::Allow, Some("all"), None)
    );
    assert!(
        rig.desk
            .store()
            .document(decision.policy.unwrap())
            .unwrap()
            .is_some()
    );

    rig.gate.finish(released.ticket, Status::Error);
    assert_eq!(
        rig.events().last(),
        Some(&Event::Outcome(Outcome {
            of: seq,
            status: Status::Error
        }))
    );
}

#[test]
fn a_call_whose_receipt_cannot_be_written_is_denied_and_not_charged() {
    let rig = Rig::new(&format!(
        "{ALLOW_ALL}\nlimit = [{{ id = 'one', tool = 'pay', max = 1, per = '1h' }}]"
    ));
    let mut database = rig.database();
    for table in ["receipts", "charges"] {
        database.break_table(table).unwrap();
        let denial = rig.pay(5).denied("could not be committed");
        assert_eq!((denial.cause, denial.notice.receipt), (Cause::Fault, None));
        database.mend_table(table).unwrap();
    }
    runs(rig.pay(5));
    assert!(matches!(
        rig.events()[..],
        [Event::Key(_), Event::Policy(_), Event::Decision(_)]
    ));
}

#[test]
fn a_store_that_stays_locked_denies_and_then_recovers() {
    let rig = Rig::new(ALLOW_ALL);
    let mut database = rig.database();
    database.lock().unwrap();
    rig.pay(5).denied("could not be committed");
    drop(database);
    runs(rig.pay(5));
}

#[test]
fn a_panic_while_committing_denies_and_spoils_nothing() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering};

    let rig = Rig::new(ALLOW_ALL);
    let broken = Arc::new(AtomicBool::new(true));
    let fails = Arc::clone(&broken);
    let clock = Arc::new(move || {
        if fails.load(Ordering::SeqCst) {
            panic!("no clock")
        } else {
            0
        }
    });
    let policy = PolicyFile::open(rig.path("conf/policy.toml"));
    let gate = Gate::open(
        rig.desk.home().clone(),
        policy,
        GateOptions {
            clock,
            ..GateOptions::new("test")
        },
    )
    .unwrap();
    let decide = || gate.decide(Proposal::new(Call::tool("pay", json!({}))));
    decide().denied("could not be committed");
    broken.store(false, Ordering::SeqCst);
    runs(decide());
}

#[test]
fn gates_that_start_together_on_a_fresh_home_write_one_chain() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path().join("home")).unwrap();
    test_store::prepare(home.path()).unwrap();
    let work = || {
        let policy = PolicyFile::fixed("all", None, &format!("version = 1\n{ALLOW_ALL}"));
        let gate = Gate::open(home.clone(), policy, GateOptions::new("test")).unwrap();
        (0..10).for_each(|_| runs(gate.decide(Proposal::new(Call::tool("pay", json!({}))))));
    };
    std::thread::scope(|scope| (0..20).for_each(|_| drop(scope.spawn(work))));

    let desk = Desk::open(home).unwrap();
    let receipts = desk.store().receipts(0..1000).unwrap();
    assert_eq!(receipts.len(), 202);
    assert!(
        receipts
            .windows(2)
            .all(|pair| pair[1].body().unwrap().prev == pair[0].id())
    );
    desk.checkpoint().unwrap();
    assert_eq!(
        desk.tallies()
            .unwrap()
            .0
            .iter()
            .map(|tally| tally.count)
            .sum::<u64>(),
        200
    );
}

#[test]
fn no_receipt_holds_a_value_and_the_home_is_private() {
    let rig = Rig::on_sqlite(
        "rule = [{ id = 'known', effect = 'allow', tool = 'login', only_args = ['user'], args.user.one_of = ['a', 'b'] }]",
    );
    rig.call("login", json!({ "user": "hunter2", "hunter3": 1 }))
        .denied("args.user fails `one_of`");
    let receipts = rig.desk.store().receipts(0..10).unwrap();
    assert!(
        receipts
            .iter()
            .all(|receipt| !String::from_utf8_lossy(&receipt.bytes).contains("hunter"))
    );

    for file in [
        "",
        "portcullis.db",
        "portcullis.db-wal",
        "keys/log.key",
        "keys/operators/operator.key",
    ] {
        assert_eq!(
            fs::metadata(rig.path("home").join(file))
                .unwrap()
                .permissions()
                .mode()
                & 0o077,
            0,
            "{file}"
        );
    }
}

#[test]
fn values_expire_but_not_while_their_hold_is_open() {
    let rig = Rig::new(&format!("keep_values_for = '1m'\n{HOLD_ALL}"));
    let held = rig.pay(5).held().notice.receipt.unwrap().seq;
    let denied = rig
        .gate
        .refuse(Call::tool("pay", json!({ "amount": 6 })), "refused")
        .notice
        .receipt
        .unwrap()
        .seq;
    let stored = |seq| rig.desk.store().kept(seq, 0).unwrap().is_some();

    rig.advance(2 * MINUTE);
    rig.desk.checkpoint().unwrap();
    assert_eq!((stored(held), stored(denied)), (true, false));
    rig.advance(70 * MINUTE);
    rig.desk.checkpoint().unwrap();
    assert!(!stored(held));
}

#[test]
fn values_outlast_their_retention_only_until_their_hold_ends() {
    let rig = Rig::new(&format!(
        "keep_values_for = '1m'\nholds_expire_after = '30d'\n{HOLD_ALL}"
    ));
    let [used, unused, cancelled, pending] = [1, 2, 3, 4].map(|amount| rig.pay(amount).held());
    let stored = || {
        rig.desk.checkpoint().unwrap();
        [&used, &unused, &cancelled, &pending].map(|held| {
            let seq = held.notice.receipt.unwrap().seq;
            rig.desk.store().kept(seq, 0).unwrap().is_some()
        })
    };
    rig.approve(&used.id);
    rig.approve(&unused.id);
    runs(rig.pay(1));
    rig.gate.cancel(&cancelled.id).unwrap();
    assert_eq!(stored(), [true; 4]);

    rig.advance(2 * MINUTE);
    assert_eq!(stored(), [false, true, false, true]);
    rig.advance(10 * MINUTE);
    assert_eq!(stored(), [false, false, false, true]);
}

#[test]
fn erased_values_leave_the_files_once_a_reader_is_done() {
    let rig = Rig::on_sqlite(&format!("keep_values_for = '1m'\n{ALLOW_ALL}"));
    runs(rig.pay("hunter2"));
    let mut reader = rig.database();
    reader.execute("BEGIN").unwrap();
    reader.number("SELECT count(*) FROM receipts").unwrap();
    rig.advance(2 * MINUTE);
    runs(rig.pay(1));
    reader.execute("COMMIT").unwrap();
    runs(rig.pay(2));

    for file in ["home/portcullis.db", "home/portcullis.db-wal"] {
        let bytes = fs::read(rig.path(file)).unwrap();
        assert!(
            !String::from_utf8_lossy(&bytes).contains("hunter2"),
            "{file}"
        );
    }
}

#[test]
fn the_first_write_after_a_quiet_week_erases_what_has_expired() {
    let rig = Rig::new(ALLOW_ALL);
    let seq = rig.pay(1).notice().receipt.unwrap().seq;
    rig.advance(7 * 24 * 60 * MINUTE);
    assert!(rig.desk.store().kept(seq, 0).unwrap().is_some());
    runs(rig.pay(2));
    assert_eq!(rig.desk.store().kept(seq, 0).unwrap(), None);
}

#[test]
fn a_running_gate_follows_a_rotation() {
    let rig = Rig::new(ALLOW_ALL);
    runs(rig.pay(1));
    rig.desk.rotate().unwrap();
    let key = rig.desk.rotate().unwrap();
    let seq = rig.pay(2).notice().receipt.unwrap().seq;
    assert!(
        rig.desk
            .store()
            .receipt(seq)
            .unwrap()
            .unwrap()
            .is_signed_by(&key.receipt)
    );
}

#[test]
fn a_damaged_key_or_a_lost_store_is_never_replaced() {
    let rig = Rig::new(ALLOW_ALL);
    let decide = || {
        rig.reopen()
            .decide(Proposal::new(Call::tool("pay", json!({}))))
    };
    let (log, saved) = (rig.path("home/keys/log.key"), rig.path("saved.key"));
    let gate = rig.reopen();
    fs::rename(&log, &saved).unwrap();
    gate.decide(Proposal::new(Call::tool("pay", json!({}))))
        .denied("log.key");
    fs::copy(rig.path("home/keys/issuer.key"), &log).unwrap();
    decide().denied("is damaged");
    fs::rename(&saved, &log).unwrap();
    runs(decide());

    rig.database().execute("DELETE FROM receipts").unwrap();
    rig.pay(1).denied("no receipts");
}

#[test]
fn the_gate_signs_nothing_on_top_of_an_edit() {
    let rig = Rig::new(ALLOW_ALL);
    (0..3).for_each(|amount| runs(rig.pay(amount)));
    let edit = |which| {
        rig.database()
            .edit_receipts("bytes", "allow", "deny", which)
            .unwrap()
    };
    edit("seq = 3");
    assert!(
        rig.desk
            .checkpoint()
            .unwrap_err()
            .to_string()
            .contains("changed or removed")
    );
    edit("seq = 4");
    rig.reopen()
        .decide(Proposal::new(Call::tool("pay", json!({}))))
        .denied("not signed by the log's key");
}

#[test]
fn the_gate_extends_no_tree_that_only_shares_its_checkpoints_root() {
    let rig = Rig::new(ALLOW_ALL);
    runs(rig.pay(1));
    let mut tree = rig.desk.checkpoint().unwrap().frontier;
    while tree.size().is_power_of_two() {
        runs(rig.pay(1));
        tree = rig.desk.checkpoint().unwrap().frontier;
    }
    let flat = json!({ "size": tree.size(), "hashes": [tree.root()] });
    let edit = format!("UPDATE checkpoints SET frontier = '{flat}'");
    rig.database().execute(&edit).unwrap();
    runs(rig.pay(1));
    let error = rig.desk.checkpoint().unwrap_err().to_string();
    assert!(error.contains("not the one that was signed"), "{error}");
}

#[test]
fn a_running_gate_signs_nothing_on_a_log_that_went_back() {
    let rig = Rig::new(ALLOW_ALL);
    (0..3).for_each(|amount| runs(rig.pay(amount)));
    rig.database()
        .execute("DELETE FROM receipts WHERE seq > 2")
        .unwrap();
    rig.pay(1).denied("has lost receipts");
}

#[test]
fn odd_and_long_names_fail_nobody_s_commit() {
    let rig = Rig::new(HOLD_ALL);
    let ask = |agent: &str| {
        rig.gate.decide(Proposal::new(Call {
            agent: agent.into(),
            ..Call::tool("pay", json!({}))
        }))
    };
    let signer = rig.desk.signer(None).unwrap();
    rig.desk.set_stopped(Some("a\0b"), true, &signer).unwrap();
    ask("a\0b").denied("emergency stop");
    ask("a\0c").held();

    let name: String = (0..200)
        .map(|n| portcullis_gate_core::Digest::of([n]).to_string())
        .collect();
    rig.set_policy(&format!(
        "rule = [{{ id = '{name}', effect = 'allow', tool = '*' }}]"
    ));
    let tool =
        portcullis_schema::Tool::parse(&json!({ "name": name, "inputSchema": {} }).to_string());
    rig.gate
        .sight(None, vec![tool.ok().unwrap().into()])
        .unwrap();
    assert!(rig.pay(1).notice().receipt.is_some());
    rig.desk.checkpoint().unwrap();
}

#[test]
fn a_key_planted_in_the_store_gets_no_forged_receipt_vouched_for() {
    let rig = Rig::new(ALLOW_ALL);
    runs(rig.pay(1));
    let (forger, mut store) = (LogKeys::from_seed(&[7; 32]), rig.store());
    let (head, real) = (store.head(0).unwrap().unwrap(), rig.desk.key().unwrap());
    let event = Event::Revocation { link: head.id };
    let receipt = Receipt::sign(head.seq + 1, head.id, head.time, event, &forger.receipt);
    let forged = Head {
        seq: head.seq + 1,
        id: receipt.id(),
        ..head
    };
    // As if the forger's key had signed its last receipt, and handed the log to the real one.
    let tx = store.begin(0, &Default::default()).unwrap();
    tx.append(forged, &receipt, None).unwrap();
    tx.add_log_key(head.seq, &forger.public()).unwrap();
    tx.add_log_key(forged.seq, &real).unwrap();
    tx.commit().unwrap();
    rig.pay(1).denied("not signed by the log's key");
    assert!(rig.desk.checkpoint().is_err());
}

#[test]
fn a_running_gate_denies_once_a_file_of_its_store_is_removed_or_replaced() {
    for ending in ["", "-wal", "-shm"] {
        let rig = Rig::on_sqlite(ALLOW_ALL);
        runs(rig.pay(1));
        let file = rig.path(&format!("home/portcullis.db{ending}"));
        fs::remove_file(&file).unwrap();
        rig.pay(1).denied("removed or replaced");
        fs::write(&file, "").unwrap();
        rig.pay(1).denied("removed or replaced");
    }
}
