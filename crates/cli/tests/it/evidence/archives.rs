//! `log archive`, on either kind of store.

use std::fs;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use portcullis_gate::{Answer, Decision, Proposal};
use portcullis_gate_core::{Call, Digest};
use portcullis_receipt::event::Status;
use serde_json::{Value, json};

use super::{Bank, HOUR};

impl Bank {
    pub(super) fn archive(&self, age: &str, file: &str) -> Value {
        let ran = self.run(&format!(
            "log archive --older-than {age} --out {file} --json"
        ));
        ran.ok().json_lines().remove(0)
    }

    fn rows(&self, table: &str) -> i64 {
        let sql = format!("SELECT count(*) FROM {table}");
        self.database().number(&sql).unwrap()
    }

    fn decisions(&self) -> u64 {
        let (tallies, _) = self.desk().tallies().unwrap();
        tallies.iter().map(|tally| tally.count).sum()
    }
}

/// Ten days ago: calls of every kind, a rotation, a revocation and a hold that is still open.
/// Today: one more call.
fn with_a_past() -> Bank {
    let bank = Bank::new();
    bank.pay(20, "lunch");
    bank.save("early.txt", "log checkpoint");
    bank.pay(500, "rent");
    bank.answer_all(Answer::Approve);
    bank.pay(500, "rent");
    bank.desk().rotate().unwrap();
    bank.desk().revoke(Digest::of("a link")).unwrap();
    bank.pay(300, "still open");
    bank.pay(21, "supper");
    bank.pass(240 * HOUR);
    bank.pay(22, "today");
    bank
}

#[test]
fn old_receipts_move_to_a_file_and_both_parts_verify_and_join_up() {
    let bank = with_a_past();
    let (before, decisions) = (bank.audited(""), bank.decisions());
    assert_eq!(
        bank.archive("7d", "old.jsonl"),
        json!({ "archived": 9, "kept": 4 })
    );
    assert_eq!(
        bank.rows("receipts"),
        before["size"].as_i64().unwrap() + 1 - 9
    );
    assert_eq!((bank.rows("holds"), bank.decisions()), (1, decisions));

    let rest = bank.audited("");
    assert_eq!(
        [&rest["archived"], &rest["allowed"], &rest["rotations"]],
        [9, 1, 1]
    );
    assert!(rest["unchecked"].to_string().contains("needs --archive"));
    let (code, joined) = bank.verify("--archive old.jsonl --every-signature");
    assert_eq!(
        (code, &joined["archives"][0]["approved"]),
        (Some(0), &json!(1))
    );
    assert!(!joined["unchecked"].to_string().contains("archive"));
    bank.run("verify old.jsonl --key key.json").ok();

    assert_eq!(bank.verify("--checkpoint early.txt").0, Some(2));
    assert_eq!(
        bank.verify("--checkpoint early.txt --archive old.jsonl").0,
        Some(0)
    );
    assert_eq!(bank.verify("--archive export.jsonl").0, Some(1));
}

#[test]
fn the_log_goes_on_working_after_an_archive() {
    let bank = with_a_past();
    bank.archive("7d", "first.jsonl");
    bank.save("kept.txt", "log checkpoint");
    bank.answer_all(Answer::Approve);
    let released = bank.pay(300, "still open");
    assert_eq!(bank.audited("")["approved"], 1);
    assert_eq!(
        bank.audited(&format!("--receipt {released} --disclose-all"))["approved"],
        1
    );
    bank.run("log checkpoint --since kept.txt").ok();
    assert_eq!(bank.run("log checkpoint --since early.txt").code, Some(0));
    for row in bank
        .run("log list --json --since 2001-01-01")
        .ok()
        .json_lines()
    {
        bank.run(&format!("log show {} --proof", row["seq"])).ok();
    }
    for command in ["log show 2", "log show 2 --proof", "log export --receipt 2"] {
        assert!(bank.run(command).stderr.contains("archived"), "{command}");
    }

    bank.save("key.json", "key rotate");
    bank.archive("2100-01-01", "second.jsonl");
    assert_eq!(bank.rows("holds"), 0);
    bank.pay(1, "");
    bank.audited("");
    let all = "--checkpoint kept.txt --archive first.jsonl second.jsonl";
    assert_eq!(bank.verify(all).0, Some(0));
    assert_eq!(bank.verify("--archive second.jsonl").0, Some(0));
    for wrong in [
        "first.jsonl",
        "second.jsonl first.jsonl",
        "second.jsonl second.jsonl",
    ] {
        assert_eq!(
            bank.verify(&format!("--archive {wrong}")).0,
            Some(1),
            "{wrong}"
        );
    }
}

#[test]
fn nothing_is_pruned_unless_a_new_file_holds_it_and_verifies() {
    let bank = with_a_past();
    let receipts = bank.rows("receipts");
    bank.sandbox.write("taken.jsonl", "mine");
    let archive = |file: &str| bank.run(&format!("log archive --older-than 7d --out {file}"));
    assert_eq!(archive("taken.jsonl").code, Some(2));
    assert_eq!(fs::read(bank.sandbox.path("taken.jsonl")).unwrap(), b"mine");
    assert_eq!(archive("absent/old.jsonl").code, Some(2));
    assert_eq!(bank.archive("30d", "none.jsonl")["archived"], 0);

    let mut database = bank.database();
    database
        .edit_receipts("bytes", "small", "other", "seq = 2")
        .unwrap();
    assert_eq!(archive("none.jsonl").code, Some(2));
    assert!(!bank.sandbox.path("none.jsonl").exists());
    database
        .edit_receipts("bytes", "other", "small", "seq = 2")
        .unwrap();

    database.break_table("archives").unwrap();
    assert_eq!(archive("uncommitted.jsonl").code, Some(2));
    assert_eq!(bank.rows("receipts"), receipts);
    assert_eq!(bank.audited("")["archived"], 0);
}

#[test]
fn an_archive_that_stopped_before_deleting_is_finished_by_the_next() {
    let bank = with_a_past();
    let mut database = bank.database();
    database
        .execute("CREATE TABLE spare AS SELECT * FROM receipts WHERE seq IN (2, 3)")
        .unwrap();
    bank.archive("7d", "old.jsonl");
    let (receipts, listed) = (bank.rows("receipts"), bank.run("log list").ok().stdout);
    database
        .execute("INSERT INTO receipts SELECT * FROM spare")
        .unwrap();

    assert_eq!(bank.run("log list").ok().stdout, listed);
    assert_eq!(bank.audited("")["archived"], 9);
    assert_eq!(bank.archive("7d", "none.jsonl")["archived"], 0);
    assert_eq!(bank.rows("receipts"), receipts);
}

#[test]
fn deleted_receipts_do_not_pass_for_archived_ones() {
    let deletions = [
        "DELETE FROM archives",
        "DELETE FROM receipts WHERE seq = 9",
        "DELETE FROM checkpoints WHERE size > 15; DELETE FROM receipts WHERE seq >= 15",
    ];
    for deletion in deletions {
        let bank = with_a_past();
        bank.archive("7d", "old.jsonl");
        bank.database().execute(deletion).unwrap();
        bank.sandbox
            .write("export.jsonl", bank.run("log export").stdout);
        assert_eq!(bank.verify("").0, Some(1), "{deletion}");
    }
}

#[test]
fn a_call_that_is_still_running_keeps_its_receipt() {
    let bank = Bank::new();
    let call = || Proposal::new(Call::tool("pay", json!({ "amount": 1 })));
    let reported = |key: &str| Proposal {
        outcome_key: Some(key.into()),
        ..call()
    };
    drop(bank.gate.decide(reported("abandoned")));
    bank.pass(240 * HOUR);
    drop(bank.gate.decide(reported("running")));
    let Decision::Allow(permit) = bank.gate.decide(call()) else {
        panic!("it is allowed")
    };
    bank.pay(1, "");
    bank.archive("2100-01-01", "old.jsonl");
    assert_eq!(bank.rows("awaited"), 1);

    bank.gate.finish(permit.release().ticket, Status::Ok);
    assert!(bank.gate.report("running", Status::Ok).unwrap());
    assert!(!bank.gate.report("abandoned", Status::Ok).unwrap());
    assert_eq!(bank.audited("")["allowed"], 3);
}

#[test]
fn a_limit_counts_the_same_after_its_old_charges_are_pruned() {
    let bank = Bank::new();
    for hours in [1, 1, 226, 1, 1, 1, 1, 1, 1, 1, 1, 1] {
        bank.pay(100, "");
        bank.pass(hours * HOUR);
    }
    bank.pass(3 * HOUR);
    bank.archive("0s", "old.jsonl");
    assert_eq!(bank.rows("charges"), 1 + 9);
    bank.pay(100, "the last that fits");
    bank.pay(1, "one too many");
    let rows = bank
        .run("log list --json --decision allow,deny")
        .ok()
        .json_lines();
    let last: Vec<_> = rows
        .iter()
        .rev()
        .take(2)
        .map(|row| &row["decision"])
        .collect();
    assert_eq!(last, ["deny", "allow"]);
}

/// Enough denials, ten days ago, to take several transactions to delete.
fn with_denials() -> Bank {
    let bank = Bank::new();
    let refuse = || bank.gate.refuse(Call::tool("x", json!({})), "refused");
    std::thread::scope(|threads| {
        for _ in 0..32 {
            threads.spawn(|| (0..80).for_each(|_| drop(refuse())));
        }
    });
    bank.pass(240 * HOUR);
    bank.pay(1, "today");
    bank
}

#[test]
fn an_archive_that_is_killed_at_any_moment_loses_nothing() {
    let bank = with_denials();
    for attempt in 0.. {
        let file = format!("old-{attempt}.jsonl");
        let mut command =
            bank.sandbox
                .command(&["log", "archive", "--older-than", "1d", "--out", &file]);
        let mut archiver = command.stdout(Stdio::null()).spawn().unwrap();
        sleep(Duration::from_millis(100).mul_f64(1.6_f64.powi(attempt)));
        archiver.kill().unwrap();
        archiver.wait().unwrap();
        let rest = bank.audited("");
        if rest["archived"] != 0 {
            let (_, joined) = bank.verify(&format!("--archive {file}"));
            assert_eq!(joined["archives"][0]["denied"], 32 * 80);
            return;
        }
        assert_eq!(rest["denied"], 32 * 80);
    }
}

#[test]
fn a_call_that_stays_keeps_its_outcome() {
    let bank = Bank::new();
    bank.pay(500, "rent");
    bank.answer_all(Answer::Approve);
    let released = bank.pay(500, "rent");
    bank.pay(1, "");
    bank.pass(240 * HOUR);
    bank.pay(1, "");
    // A hold that is in play stays, with each of its steps.
    let keep = "UPDATE holds SET state = 'denied', expires_at = 9000000000000";
    bank.database().execute(keep).unwrap();
    bank.archive("1d", "old.jsonl");
    let shown = bank.run(&format!("log show {released} --json")).ok();
    assert_eq!(shown.json_lines()[0]["outcome"], "ok");
}

#[test]
fn a_gate_goes_on_deciding_during_an_archive() {
    let bank = with_denials();
    let done = AtomicBool::new(false);
    std::thread::scope(|threads| {
        threads.spawn(|| {
            while !done.load(Ordering::SeqCst) {
                bank.pay(0, "meanwhile");
                sleep(Duration::from_millis(10));
            }
        });
        let ran = bank.run("log archive --older-than 1d --out old.jsonl");
        done.store(true, Ordering::SeqCst);
        ran.ok();
    });
    assert_eq!(bank.audited("")["denied"], 0);
    assert_eq!(
        bank.verify("--archive old.jsonl").1["archives"][0]["denied"],
        32 * 80
    );
}
