use std::fs;

use portcullis_capability::{Credential, Grant};
use portcullis_gate::{Answer, Decision, Presented, Proposal};
use portcullis_gate_core::Call;
use portcullis_gate_core::signing::SecretKey;
use serde_json::json;

use super::{Bank, HOUR};
use crate::sandbox::{Ran, Sandbox};

/// A day with an allowed, an approved, a refused, a cancelled and a denied call.
fn busy_day() -> (Bank, String) {
    let bank = Bank::today();
    bank.pay(20, "secret-lunch");
    bank.pay(500, "secret-rent");
    bank.pay(500, "secret-rent");
    bank.answer_all(Answer::Approve);
    bank.pay(30, "secret-books");
    let released = bank.pay(500, "secret-rent");
    bank.pay(200, "secret-gift");
    bank.answer_all(Answer::Deny);
    bank.pay(200, "secret-gift");
    bank.pay(300, "secret-whim");
    assert!(
        bank.gate
            .cancel(&bank.desk().pending().unwrap()[0].id)
            .unwrap()
    );
    bank.pay(900, "secret-car");
    bank.propose(Proposal::new(Call::tool("close_account", json!({}))));
    (bank, released)
}

#[test]
fn a_whole_log_verifies_with_no_home_and_shows_no_value() {
    let (bank, _) = busy_day();
    let report = bank.audited("");
    assert_eq!(report["receipts"], report["size"]);
    assert_eq!(
        [
            &report["allowed"],
            &report["held"],
            &report["denied"],
            &report["approved"]
        ],
        [3, 4, 3, 1]
    );

    let (stranger, export) = (Sandbox::without_home(), bank.run("log export").ok().stdout);
    assert!(!export.contains("secret"));
    let key = stranger.write("key.json", bank.run("key show").ok().stdout);
    let mut verify = stranger.command(&[
        "verify",
        "-",
        "--every-signature",
        "--key",
        key.to_str().unwrap(),
    ]);
    let said = Ran::of(verify.stdin(fs::File::open(stranger.write("export", export)).unwrap()))
        .ok()
        .stdout;
    assert!(
        said.starts_with("Valid")
            && said.contains("rolled back or forked: that needs --checkpoint"),
        "{said}"
    );
    assert!(!stranger.home().exists());
}

#[test]
fn every_single_receipt_and_every_tail_verifies_alone() {
    let (bank, _) = busy_day();
    let size = bank.audited("")["size"].as_u64().unwrap();
    for seq in 0..size {
        assert!(bank.audited(&format!("--receipt {seq}"))["receipts"].as_u64() <= Some(5));
        assert!(bank.audited(&format!("--from {seq}"))["receipts"].as_u64() >= Some(size - seq));
    }
    assert_eq!(bank.audited("--from 1 --to 3")["receipts"], 4);
    for empty in ["--from 3 --to 2", "--from 999", "--receipt 999"] {
        let ran = bank.run(&format!("log export {empty}"));
        assert_eq!((ran.code, ran.stdout.as_str()), (Some(2), ""));
    }
}

#[test]
fn a_released_call_brings_its_hold_and_approval() {
    let (bank, released) = busy_day();
    let report = bank.audited(&format!("--receipt {released}"));
    assert_eq!([&report["receipts"], &report["approved"]], [4, 1]);
    assert!(
        report["unchecked"]
            .to_string()
            .contains("outside this export")
    );
}

#[test]
fn a_long_log_verifies_whole_and_in_part() {
    let bank = Bank::today();
    let held = || bank.pay(500, "rent");
    held();
    bank.answer_all(Answer::Approve);
    std::thread::scope(|threads| {
        for _ in 0..32 {
            threads.spawn(|| {
                (0..140).for_each(|_| drop(bank.gate.refuse(Call::tool("x", json!({})), "refused")))
            });
        }
    });
    let released = held();
    assert!(bank.audited("")["checkpoints"].as_u64() >= Some(3));
    assert_eq!(bank.audited("--from 1000 --to 3999")["denied"], 3000);
    assert_eq!(
        bank.audited(&format!("--receipt {released}"))["approved"],
        1
    );
}

#[test]
fn an_edit_names_its_receipt_and_a_cut_fails() {
    let (bank, _) = busy_day();
    let export = bank.run("log export").ok().stdout;
    let first_denial = bank
        .run("log list --decision deny --json")
        .ok()
        .json_lines()
        .remove(0);
    bank.sandbox.write(
        "export.jsonl",
        export.replace(r#""decision":"deny""#, r#""decision":"allow""#),
    );
    let (code, failure) = bank.verify("");
    assert_eq!((code, &failure["receipt"]), (Some(1), &first_denial["seq"]));

    bank.sandbox.write(
        "export.jsonl",
        export.trim_end().rsplit_once('\n').unwrap().0,
    );
    let (code, failure) = bank.verify("");
    assert_eq!(
        (code, &failure["cause"]),
        (Some(1), &json!("the export is cut short: it has no seal"))
    );
}

#[test]
fn nothing_verifies_without_the_right_key() {
    let bank = Bank::today();
    bank.audited("");
    for line in [
        "verify export.jsonl",
        "verify export.jsonl --key export.jsonl",
        "verify absent --key key.json",
    ] {
        assert_eq!(bank.run(line).code, Some(2), "{line}");
    }
    bank.sandbox
        .write("key.json", Sandbox::new().run(&["key", "show"]).ok().stdout);
    assert_eq!(bank.verify("").0, Some(1));
}

#[test]
fn a_chosen_argument_is_disclosed_alone() {
    let (bank, released) = busy_day();
    let report = bank.audited(&format!("--receipt {released} --disclose amount"));
    assert_eq!(
        report["disclosed"][0]["arguments"],
        json!({ "amount": 500 })
    );
    assert_eq!(report["disclosed"][0]["replay"], json!(null));
    let export = fs::read_to_string(bank.sandbox.path("export.jsonl")).unwrap();
    assert!(!export.contains("secret") && !export.contains("memo"));

    let misspelt = bank.run(&format!("log export --receipt {released} --disclose amont"));
    assert!(misspelt.stdout.is_empty() && misspelt.stderr.contains("no argument `amont`"));
    assert_eq!(bank.run("log export --disclose amount").code, Some(2));
    assert_eq!(bank.run("log export --from 1 --disclose-all").code, Some(2));
}

#[test]
fn every_fully_disclosed_decision_is_confirmed() {
    let (bank, _) = busy_day();
    bank.sandbox.write("notes/plain.txt", "");
    std::os::unix::fs::symlink(
        bank.sandbox.write("private.txt", ""),
        bank.sandbox.path("notes/link.txt"),
    )
    .unwrap();
    for path in ["notes/plain.txt", "notes/link.txt"] {
        bank.propose(Proposal::new(Call::tool(
            "read",
            json!({ "path": bank.sandbox.path(path) }),
        )));
    }
    fs::remove_dir_all(bank.sandbox.path("notes")).unwrap();
    let asking = || Proposal::new(Call::tool("pay", json!({ "amount": 150 })));
    bank.propose(asking());
    bank.answer_all(Answer::Approve);
    let Decision::Allow(permit) = bank.gate.decide(asking()) else {
        panic!("it was approved")
    };
    bank.propose(Proposal {
        continuation: Some(bank.gate.pause(permit.release().ticket)),
        ..asking()
    });
    bank.propose(Proposal {
        may_delegate: true,
        ..asking()
    });

    for decision in bank
        .run("log list --decision allow,hold,deny --json")
        .ok()
        .json_lines()
    {
        let report = bank.audited(&format!("--receipt {} --disclose-all", decision["seq"]));
        let by_operator = decision["hold"]["ended"].is_string();
        let expected = if by_operator {
            "denied_outside_policy"
        } else {
            "confirmed"
        };
        assert_eq!(report["disclosed"][0]["replay"], expected, "{decision}");
    }
}

#[test]
fn a_partial_export_can_be_made_comparable_with_a_kept_checkpoint() {
    let bank = Bank::today();
    bank.pay(1, "");
    bank.save("kept.txt", "log checkpoint");
    bank.pay(2, "");
    let last = bank.pay(3, "");
    bank.audited(&format!("--receipt {last}"));
    assert_eq!(bank.verify("--checkpoint kept.txt").0, Some(2));
    bank.audited(&format!("--receipt {last} --checkpoint kept.txt"));
    assert_eq!(bank.verify("--checkpoint kept.txt").1["extends"], 4);
}

#[test]
fn proofs_are_printed_in_the_standard_forms() {
    let bank = Bank::today();
    bank.pay(1, "");
    bank.save("kept.txt", "log checkpoint");
    bank.pay(2, "");
    let note = bank.run("log checkpoint").ok().stdout;
    for (command, start, hashes) in [
        ("log show 2 --proof", "c2sp.org/tlog-proof@v1\nindex 2\n", 3),
        ("log checkpoint --since kept.txt", "old 4\n", 1),
    ] {
        let proof = bank.run(command).ok().stdout;
        let between = proof
            .strip_prefix(start)
            .unwrap()
            .strip_suffix(&format!("\n{note}"))
            .unwrap();
        assert_eq!(
            between.lines().map(str::len).collect::<Vec<_>>(),
            vec![44; hashes]
        );
    }
}

#[test]
fn calls_under_a_capability_are_audited_and_decided_again() {
    let bank = Bank::today();
    let grant = |agent, most: u32| {
        let rules = format!(
            "version = 1\nrule = [{{ id = 'cap', effect = 'allow', tool = 'pay', args.amount.max = {most} }}]"
        );
        Grant::new(agent, rules, (bank.clock)(), HOUR)
    };
    let [holder, helper] = [1, 2].map(|seed| SecretKey::from_seed(&[seed; 32]));
    let parent = Credential::mint(
        &bank.gate.home().issuer_key().unwrap(),
        grant("payer", 900),
        holder,
    )
    .unwrap();
    let child = parent.attenuate(grant("helper", 300), helper).unwrap();
    let file = bank.sandbox.write("child.cap", child.to_file());
    let pay = |amount: u32| {
        let capability = Some(Presented::from_file(&file));
        bank.propose(Proposal {
            capability,
            ..Proposal::new(Call::tool("pay", json!({ "amount": amount })))
        })
    };
    let mut calls = vec![pay(20), pay(400), pay(200)];
    bank.answer_all(Answer::Approve);
    calls.push(pay(200));
    let root = child.token().clone().verify(|_| true).unwrap().root();
    bank.desk().revoke(root).unwrap();
    calls.push(pay(20));

    let report = bank.audited("");
    assert_eq!(
        [&report["allowed"], &report["denied"], &report["approved"]],
        [2, 2, 1]
    );
    for seq in calls {
        let report = bank.audited(&format!("--receipt {seq} --disclose-all"));
        assert_eq!(report["disclosed"][0]["replay"], "confirmed");
    }
}
