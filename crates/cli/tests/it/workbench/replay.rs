use portcullis_gate::{Answer, Decision, Definition, Presented, Proposal};
use portcullis_gate_core::Call;
use portcullis_schema::Tool;
use serde_json::json;

use super::{Bench, HOUR, payments};

fn limit(id: &str, max: u32, per: &str) -> String {
    format!("limit = [{{ id = '{id}', tool = 'pay', sum = 'amount', max = {max}, per = '{per}' }}]")
}

#[test]
fn flips_are_shown_and_a_held_call_counts_once() {
    let bench = Bench::new(&payments(100, ""));
    bench.pay(&[10, 90, 200, 200]);
    bench.answer(Answer::Approve);
    bench.pay(&[200, 300]);
    bench.answer(Answer::Deny);
    bench.pay(&[300]);

    let same = bench.replay(&payments(100, ""), &[]);
    assert_eq!((same.ran.code, &same.summary["same"]), (Some(0), &json!(4)));
    assert_eq!(
        bench.replay(&payments(50, ""), &[]).amounts(),
        ["90 allow hold"]
    );
    let looser = bench.replay(&payments(500, ""), &[]);
    assert_eq!(looser.amounts(), ["200 hold allow", "300 hold allow"]);
    assert_eq!(
        (looser.ran.code, &looser.flips[1]["hold_state"]),
        (Some(1), &json!("denied"))
    );
}

#[test]
fn limits_are_totalled_again_in_order() {
    let bench = Bench::new(&payments(100, ""));
    bench.pay(&[60, 60, 30]);
    bench.advance(HOUR);
    bench.pay(&[200]);
    bench.answer(Answer::Approve);
    bench.pay(&[200, 90, 10]);
    let flips = |most, max| {
        bench
            .replay(&payments(most, &limit("new", max, "1h")), &[])
            .amounts()
    };
    assert_eq!(flips(100, 100), ["60 allow deny", "200 hold deny"]);
    // The approved payment is charged once, whether it would have been held or not.
    assert_eq!(flips(100, 290), ["10 allow deny"]);
    assert_eq!(flips(500, 290), ["200 hold allow", "10 allow deny"]);
}

#[test]
fn a_total_from_before_the_replay_is_taken_from_the_record_or_said_to_be_partial() {
    let enforced = payments(100, &limit("weekly", 150, "7d"));
    let bench = Bench::new(&enforced);
    bench.pay(&[100]);
    bench.advance(47 * HOUR);
    bench.pay(&[100, 50]);
    let since = ["--since", "24h"];
    let same = bench.replay(&enforced, &since);
    assert_eq!(
        (&same.summary["same"], &same.summary["on_partial_totals"]),
        (&json!(2), &json!(0))
    );
    let raised = bench.replay(&payments(100, &limit("weekly", 200, "7d")), &since);
    assert_eq!(raised.amounts(), ["100 deny allow", "50 allow deny"]);
    let renamed = bench.replay(&payments(100, &limit("renamed", 150, "7d")), &since);
    assert_eq!(renamed.summary["on_partial_totals"], 2);
}

#[test]
fn schemas_stops_and_unknown_tools_are_not_lifted() {
    let bench = Bench::new(&payments(100, ""));
    let tool = json!({ "name": "pay", "inputSchema": { "properties": { "amount": { "type": "integer" } } } });
    for definition in [
        Definition::Known(Tool::parse(&tool.to_string()).unwrap().into()),
        Definition::Missing,
    ] {
        let call = Call::tool("pay", json!({ "amount": 1.5 }));
        drop(bench.gate.decide(Proposal {
            definition,
            ..Proposal::new(call)
        }));
    }
    bench.gate.refuse(
        Call::tool("pay", json!({ "amount": 1 })),
        "it cannot be read",
    );
    bench
        .desk
        .set_stopped(None, true, &bench.desk.signer(None).unwrap())
        .unwrap();
    bench.pay(&[1]);
    let replayed = bench.replay(&payments(500, ""), &[]);
    assert_eq!(replayed.summary["same"], 2);
    assert_eq!(replayed.summary["not_replayed"], json!({ "refused": 2 }));
}

#[test]
fn expired_and_altered_arguments_are_counted_and_not_used() {
    let bench = Bench::new(&payments(100, "keep_values_for = '1h'"));
    bench.pay(&[10]);
    bench.advance(49 * HOUR);
    bench.pay(&[77]);
    let url = bench.desk.home().store_url().unwrap();
    let mut database = test_store::Database::of(&bench.sandbox.home(), url.as_deref()).unwrap();
    database
        .edit_receipts("kept", "amount", "amoumt", "kept IS NOT NULL")
        .unwrap();
    let replayed = bench.replay("version = 1", &[]);
    assert_eq!(
        replayed.summary["not_replayed"],
        json!({ "expired": 1, "damaged": 1 })
    );
    assert_eq!(replayed.ran.code, Some(2));
}

#[test]
fn links_are_as_they_were_and_what_was_not_asked_is_not_guessed() {
    let policy = |more: &str| {
        format!(
            "version = 1\n{more}\nrule = [{{ id = 'any', effect = 'allow', tool = 'read' }}, {{ id = 'all', effect = 'allow', action = '*' }}]"
        )
    };
    let bench = Bench::new(&policy(""));
    let (link, secret) = (
        bench.sandbox.path("notes/link"),
        bench.sandbox.write("private/key", ""),
    );
    let plain = bench.sandbox.write("notes/a.txt", "");
    std::os::unix::fs::symlink(secret, &link).unwrap();
    for path in [json!(link), json!(plain), json!("a.txt")] {
        drop(bench.call(
            "read",
            json!({ "path": path, "padding": "x\n".repeat(20_000) }),
        ));
    }
    std::fs::remove_file(&link).unwrap();

    let inside = "version = 1\nrule = [{ id = 'in', effect = 'allow', tool = 'read', args.path.under = ['notes', 'other'] }]";
    let replayed = bench.replay(inside, &[]);
    let paths: Vec<_> = replayed
        .flips
        .iter()
        .map(|it| &it["arguments"]["path"])
        .collect();
    assert_eq!(paths, [&json!(link), &json!("a.txt")]);

    for (more, count) in [
        ("relative_to = 'notes'", 1),
        ("tools.read.reads = ['path']", 2),
    ] {
        let replayed = bench.replay(&policy(more), &[]);
        assert_eq!(
            replayed.summary["not_replayed"],
            json!({ "disk": count }),
            "{more}"
        );
        assert_ne!(replayed.ran.code, Some(0));
    }
}

#[test]
fn sources_and_labels_are_replayed_only_where_they_were_recorded() {
    let policy = "version = 1
        source = [{ id = 'payees', tool = 'payees', fields = ['name'] }]
        rule = [
            { id = 'payees', effect = 'allow', tool = 'payees', adds_label = 'private' },
            { id = 'known', effect = 'allow', priority = 1, tool = 'pay', args.to.from = 'payees' },
            { id = 'other', effect = 'hold', tool = 'pay' },
        ]";
    let bench = Bench::new(policy);
    let Decision::Allow(permit) = bench.call("payees", json!({})) else {
        panic!("not allowed");
    };
    bench
        .gate
        .note_result(&permit.release().ticket, &json!({ "name": "ACME" }))
        .unwrap();
    drop(bench.call("pay", json!({ "to": "ACME", "for": "BOLT", "amount": 1 })));
    assert_eq!(bench.replay(policy, &[]).summary["same"], 2);

    let labelled = policy.replace("args.to", "when.not.has_label = 'private', args.to");
    assert_eq!(bench.replay(&labelled, &[]).amounts(), ["1 allow hold"]);
    for candidate in [
        policy.replace("args.to", "args.for"),
        policy.replace("['name']", "['other']"),
        labelled.replace("'private'", "'new'"),
    ] {
        assert_eq!(
            bench.replay(&candidate, &[]).summary["not_replayed"],
            json!({ "session": 1 })
        );
    }
}

#[test]
fn calls_are_chosen_and_an_agents_text_is_escaped() {
    let bench = Bench::new(&payments(100, ""));
    drop(bench.call("x\u{1b}[2J", json!({ "a": "\u{202e}" })));
    let count = |flags| bench.replay("version = 1", flags).flips.len();
    assert_eq!(count(&["--under", "policy.toml", "--agent", "local"]), 1);
    assert_eq!(count(&["--server", "other"]), 0);
    let replay = ["policy", "replay", "--policy", "candidate.toml"];
    let shown = bench.sandbox.run(&replay).stdout;
    assert!(
        shown.contains("hold  → deny") && !shown.contains(['\u{1b}', '\u{202e}']),
        "{shown}"
    );
    let ran = bench
        .sandbox
        .run(&[&replay[..], &["--under", "candidate.toml"]].concat());
    assert!(
        ran.stderr.contains("no gate has enforced"),
        "{}",
        ran.stderr
    );
}

#[test]
fn a_capability_narrows_the_candidate_too() {
    let bench = Bench::new(&payments(100, ""));
    bench.sandbox.write("rules.toml", payments(300, ""));
    let mint = "cap mint --policy rules.toml --agent payer --ttl 2h --out payer.cap";
    bench.sandbox.run(&mint.split(' ').collect::<Vec<_>>()).ok();
    bench.advance(49 * HOUR);
    for amount in [200, 400] {
        drop(bench.gate.decide(Proposal {
            capability: Some(Presented::from_file(&bench.sandbox.path("payer.cap"))),
            ..Proposal::new(Call::tool("pay", json!({ "amount": amount })))
        }));
    }
    let replayed = bench.replay(&payments(500, ""), &[]);
    assert_eq!(replayed.amounts(), ["200 hold allow"]);
    assert_eq!(replayed.summary["same"], 1);
}
