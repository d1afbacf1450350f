use std::io::{BufRead, BufReader};
use std::process::Stdio;

use portcullis_gate::Proposal;
use portcullis_gate_core::Call;
use serde_json::{Value, json};

use super::{Bank, HOUR};

fn call(bank: &Bank, agent: &str, tool: &str) -> String {
    bank.propose(Proposal::new(Call {
        agent: agent.into(),
        ..Call::tool(tool, json!({ "amount": 1 }))
    }))
}

fn listed(bank: &Bank, flags: &str) -> Vec<String> {
    let rows = bank
        .run(&format!("log list --json {flags}"))
        .ok()
        .json_lines();
    rows.iter().map(|row| row["seq"].to_string()).collect()
}

#[test]
fn filters_combine() {
    let bank = Bank::new();
    let old = call(&bank, "one", "pay");
    bank.pass(239 * HOUR);
    let (paid, denied, held) = (
        call(&bank, "two", "pay"),
        call(&bank, "two", "erase"),
        bank.pay(500, ""),
    );

    assert_eq!(listed(&bank, "").len(), 8);
    assert_eq!(listed(&bank, "--agent two"), [&*paid, &denied]);
    assert_eq!(listed(&bank, "--tool pay --since 2h"), [&*paid, &held]);
    assert_eq!(listed(&bank, "--tool pay --until 2h"), [old]);
    assert_eq!(
        listed(&bank, "--decision Deny,hold --since 2001-01-01"),
        [denied, held]
    );
    assert!(listed(&bank, "--since 1m").is_empty());

    let row = bank
        .run("log list --json --agent two")
        .ok()
        .json_lines()
        .remove(0);
    assert_eq!(
        [&row["kind"], &row["decision"], &row["rule"], &row["tool"]],
        ["decision", "allow", "small", "pay"]
    );
    assert_eq!(
        listed(&bank, &format!("--since {}", row["time"].as_str().unwrap()))[0],
        paid
    );
    for bad in ["--since soon", "--decision maybe", "--csv --json"] {
        assert_eq!(bank.run(&format!("log list {bad}")).code, Some(2));
    }
}

#[test]
fn a_receipt_is_shown_by_number_or_id_with_its_arguments_and_outcome() {
    let bank = Bank::today();
    let seq = bank.pay(20, "lunch");
    let shown = bank
        .run(&format!("log show {seq} --json"))
        .ok()
        .json_lines()
        .remove(0);
    assert_eq!(
        (&shown["arguments"], &shown["outcome"]),
        (&json!({ "amount": 20, "memo": "lunch" }), &json!("ok"))
    );
    let id = shown["id"].as_str().unwrap();
    for name in [id, &id[..12].to_uppercase()] {
        assert_eq!(
            bank.run(&format!("log show {name} --json"))
                .ok()
                .json_lines()[0],
            shown
        );
    }
    assert_eq!(bank.run("log show 99").code, Some(2));
    assert_eq!(bank.sandbox.run(&["log", "show", ""]).code, Some(2));
}

#[test]
fn an_agents_text_stays_text() {
    let bank = Bank::today();
    let seq = bank.propose(Proposal::new(Call {
        agent: " @SUM(A1);=1+1".into(),
        ..Call::tool(
            "=cmd(\"a\",\n\x1b[2J\u{202e})",
            json!({ "text": "\u{9b}2J" }),
        )
    }));
    bank.audited(&format!("--receipt {seq} --disclose-all"));
    for command in [
        "log list",
        "log list --csv",
        &format!("log show {seq}"),
        "verify export.jsonl --key key.json",
    ] {
        let output = bank.run(command).ok().stdout;
        assert!(!output.contains(['\x1b', '\u{9b}', '\u{202e}']), "{output}");
    }
    let csv = bank.run("log list --csv --decision deny").ok().stdout;
    assert_eq!(csv.lines().count(), 2);
    assert!(
        csv.contains(r#","' @SUM(A1);'=1+1","","'=cmd(""a"",\n"#),
        "{csv}"
    );
}

#[test]
fn following_prints_receipts_as_they_come() {
    let bank = Bank::today();
    let before = bank.pay(1, "");
    let mut command = bank
        .sandbox
        .command(&["log", "list", "--follow", "--json", "--tool", "pay"]);
    let mut follower = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut next = || {
        serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap()["seq"].to_string()
    };
    let first = next();
    let after = bank.pay(2, "");
    let second = next();
    follower.kill().unwrap();
    follower.wait().unwrap();
    assert_eq!([first, second], [before, after]);
}
