//! The evidence of three gates on one PostgreSQL.

use std::sync::Arc;

use portcullis_gate::{
    Answer, Clock, Decision, Desk, Gate, GateOptions, Home, PolicyFile, Proposal,
};
use portcullis_gate_core::{Call, Millis};
use portcullis_receipt::event::Status;
use portcullis_receipt::place;
use serde_json::json;

use super::{Bank, HOUR, POLICY};

/// A bank, and the gates `east` and `west`, whose clocks are 10 and 20 seconds behind its own.
struct Fleet {
    bank: Bank,
    east: Gate,
    west: Gate,
}

impl Fleet {
    /// Six days ago a hold was opened at `east`, approved at the bank and used at `west`, and
    /// `east` recorded its outcome.
    fn new() -> Self {
        let bank = Bank::new();
        bank.pass(96 * HOUR);
        let east = join(&bank, &bank.gate, "east", 10_000);
        let west = join(&bank, &east, "west", 20_000);
        let fleet = Self { bank, east, west };
        fleet.bank.pass(HOUR);
        fleet.pay_together(500);
        fleet
    }

    fn pay_together(&self, amount: u32) {
        assert!(matches!(pay(&self.east, amount), Decision::Hold(_)));
        self.bank.answer_all(Answer::Approve);
        let Decision::Allow(permit) = pay(&self.west, amount) else {
            panic!("it was approved")
        };
        self.east.finish(permit.release().ticket, Status::Ok);
        self.east.flush().unwrap();
    }

    /// What `verify` says of an export that may be damaged.
    fn failure(&self, flags: &str) -> String {
        let bank = &self.bank;
        bank.sandbox
            .write("export.jsonl", bank.run("log export").stdout);
        let (code, failure) = bank.verify(flags);
        assert_eq!(code, Some(1), "{failure}");
        failure.to_string()
    }
}

fn join(bank: &Bank, by: &Gate, name: &str, lag: Millis) -> Gate {
    let time = Arc::clone(&bank.clock);
    let clock: Clock = Arc::new(move || time() - lag);
    let desk = Desk::with_clock(by.home().clone(), Arc::clone(&clock)).unwrap();
    desk.add_gate(name, &bank.sandbox.path(name)).unwrap();
    let options = GateOptions {
        clock,
        project: Some(bank.sandbox.path(".")),
        ..GateOptions::new("test")
    };
    let home = Home::at(bank.sandbox.path(name)).unwrap();
    Gate::open(home, PolicyFile::fixed("bank", None, POLICY), options).unwrap()
}

fn pay(gate: &Gate, amount: u32) -> Decision {
    gate.decide(Proposal::new(Call::tool(
        "pay",
        json!({ "amount": amount }),
    )))
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn any_gate_exports_every_log_and_the_first_key_verifies_them() {
    let Fleet { bank, west, .. } = &Fleet::new();
    bank.run("--home west key rotate").ok();
    let rotated = bank.run("key rotate").ok().stdout;
    drop(pay(west, 1));
    assert_eq!(bank.run("--home west key show").ok().stdout, rotated);
    assert_ne!(bank.run("--home west key show --own").ok().stdout, rotated);
    bank.save("kept.txt", "--home east log checkpoint");
    for (log, home) in ["", "--home east", "--home west"].into_iter().enumerate() {
        bank.audited(home);
        let (code, report) = bank.verify("--checkpoint kept.txt");
        assert_eq!(code, Some(0), "{report}");
        assert_eq!([&report["approved"], &report["rotations"]], [1, 2]);
        assert_eq!(
            [&report["receipts"], &report["extends"]],
            [&report["size"]; 2]
        );
        assert_eq!(report["sealed_by"], log);
        assert_eq!(report["logs"][2]["name"], "west");
    }
    bank.run("log checkpoint --since kept.txt").ok();
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn every_receipt_is_listed_shown_and_exported_alone_by_its_place() {
    let bank = &Fleet::new().bank;
    let rows = bank.run("log list --json").ok().json_lines();
    assert!(rows.is_sorted_by_key(|row| row["time"].as_str()));
    for row in &rows {
        let (at, gate) = (&row["seq"], row["gate"].as_str().unwrap());
        let shown = bank
            .run(&format!("log show {at} --json"))
            .ok()
            .json_lines()
            .remove(0);
        assert_eq!((&shown["id"], &shown["gate"]), (&row["id"], &row["gate"]));
        bank.audited(&format!("--receipt {at}"));
        if row["decision"] == "allow" {
            assert_eq!((gate, &shown["outcome"]), ("west", &json!("ok")));
            let report = bank.audited(&format!("--receipt {at} --disclose-all"));
            assert_eq!(report["disclosed"][0]["replay"], "confirmed");
        }
    }
    let tail = rows.iter().find(|row| row["kind"] == "outcome").unwrap();
    let proof = format!("log show {} --proof", tail["seq"]);
    assert!(bank.run(&proof).stderr.contains("east"));
    bank.run(&format!("--home east {proof}")).ok();
    bank.run(&proof).ok();
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn a_log_that_is_gone_from_the_database_or_cut_short_is_named() {
    let west = place::of(2, 0);
    let from = |at: u64| {
        format!(
            "DELETE FROM receipts WHERE seq >= {at}; DELETE FROM checkpoints WHERE size > {at};"
        )
    };
    for deletion in [
        format!("DELETE FROM receipts WHERE seq >= {west}"),
        format!("{} DELETE FROM logs WHERE number = 2", from(west)),
        format!("DELETE FROM receipts WHERE seq = {}", west + 1),
        from(west + 2),
    ] {
        let fleet = Fleet::new();
        fleet.bank.database().execute(&deletion).unwrap();
        let failure = fleet.failure("");
        assert!(failure.contains("west"), "{deletion}: {failure}");
    }

    let fleet = Fleet::new();
    let last = pay(&fleet.west, 1).notice().receipt.unwrap().seq;
    fleet.bank.save("kept.txt", "log checkpoint");
    fleet.bank.database().execute(&from(last)).unwrap();
    let failure = fleet.failure("--checkpoint kept.txt");
    assert!(failure.contains("west") && failure.contains("rolled back"));
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn a_partial_export_hides_no_edit_in_another_gates_tail() {
    for later_receipts in 0..2 {
        let Fleet { bank, west, .. } = &Fleet::new();
        let edited = pay(west, 1).notice().receipt.unwrap().seq;
        (0..later_receipts).for_each(|_| drop(pay(west, 2)));
        bank.audited("--receipt 0");

        let (mut database, which) = (bank.database(), format!("seq = {edited}"));
        let uncover = format!("DELETE FROM checkpoints WHERE size > {}", place::of(2, 0));
        database.execute(&uncover).unwrap();
        database
            .edit_receipts("bytes", "allow", "deny", &which)
            .unwrap();
        let exported = bank.run("log export --receipt 0");
        assert!(exported.code == Some(2) && exported.stderr.contains("west"));
        bank.sandbox.write("export.jsonl", exported.stdout);
        assert_eq!(bank.verify("").0, Some(1));
    }
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn a_member_takes_no_key_of_log_0_on_the_databases_word() {
    let bank = &Fleet::new().bank;
    let own = bank.run("--home west key show --own").ok().stdout;
    let forged = format!("INSERT INTO log_keys VALUES (1, '{}')", own.trim());
    for edit in [&forged, "DELETE FROM log_keys WHERE seq = 0"] {
        bank.database().execute(edit).unwrap();
        let ran = bank.run("--home east key show");
        assert_eq!((ran.code, ran.stdout.as_str()), (Some(2), ""));
    }
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn one_gate_archives_every_log() {
    let fleet = Fleet::new();
    let Fleet { bank, east, .. } = &fleet;
    assert!(matches!(pay(east, 300), Decision::Hold(_)));
    bank.pass(143 * HOUR);
    bank.answer_all(Answer::Approve);
    assert!(matches!(pay(&fleet.west, 300), Decision::Allow(_)));
    fleet.pay_together(400);
    bank.run("--home west log archive --older-than 1d --out old.jsonl")
        .ok();

    let rest = bank.audited("--home east");
    let logs = rest["logs"].as_array().unwrap();
    assert!(logs.iter().all(|log| log["archived"] != 0), "{rest}");
    assert_eq!(rest["approved"], 2);
    let (code, joined) = bank.verify("--archive old.jsonl");
    assert_eq!(code, Some(0), "{joined}");

    fleet.pay_together(101);
    for gate in ["east", "west"] {
        bank.run(&format!("--home {gate} log checkpoint")).ok();
    }
    bank.archive("2100-01-01", "more.jsonl");
    bank.audited("");
    assert_eq!(bank.verify("--archive old.jsonl more.jsonl").0, Some(0));
}
