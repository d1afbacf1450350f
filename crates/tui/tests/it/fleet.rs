//! One console for several gates on PostgreSQL.

use std::fs;

use portcullis_gate::{Decision, Gate, Proposal};
use portcullis_gate_core::Effect;
use portcullis_receipt::event::Status;
use serde_json::json;

use crate::rig::{POLICY, Rig, held, proposal};

fn look(gate: &Gate, tool: &str) -> Decision {
    gate.decide(proposal(
        "payer",
        tool,
        json!({ "at": format!("{tool}-value") }),
    ))
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn the_stream_merges_every_log_by_time() {
    let rig = Rig::on_disk();
    let (east, west) = (rig.member("east", POLICY), rig.member("west", POLICY));
    let gates = [&west, &rig.gate, &east];
    for number in 0..600 {
        rig.advance(10);
        // The logs are of unequal lengths.
        drop(look(
            gates[(number % 7).min(2)],
            &format!("look{number:03}"),
        ));
    }
    let mut screen = rig.console();
    screen
        .resize(120, 40)
        .wait_for("600 allowed")
        .shows("GATE")
        .shows("gate     east");

    let numbers = regex::Regex::new(r"look(\d{3}) +allow").unwrap();
    for start in ["G", "g"] {
        screen.press(start);
        let mut seen = std::collections::BTreeSet::new();
        for _ in 0..45 {
            let text = screen.text();
            let shown = numbers
                .captures_iter(&text)
                .map(|it| it[1].parse().unwrap());
            let shown: Vec<u32> = shown.collect();
            assert!(shown.windows(2).all(|it| it[0] + 1 == it[1]), "{text}");
            seen.extend(shown);
            screen.burst(&if start == "g" { "j" } else { "k" }.repeat(15));
            screen.settle();
        }
        assert_eq!(seen.len(), 600);
    }

    screen.burst("/gate:west arg:look007\n");
    screen
        .settle()
        .shows("look007 on bank")
        .shows("signature and link verified");
    screen.press("\x1b");
    drop(look(&rig.member("north", POLICY), "look-late"));
    screen.wait_for("601 allowed").wait_for("gate     north");
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn another_gates_hold_is_answered_and_its_outcome_found() {
    let rig = Rig::on_disk();
    let east = rig.member("east", POLICY);
    drop(look(&rig.gate, "look-first"));
    rig.advance(10);
    let pay = || Proposal {
        outcome_key: Some("key".into()),
        ..proposal("payer", "pay", json!({ "amount": 900 }))
    };
    held(east.decide(pay()));
    let mut screen = rig.console();
    screen
        .resize(120, 40)
        .wait_for("1 held call")
        .press("2")
        .shows("gate     east")
        .shows("look-first");
    screen
        .press("r")
        .shows("another gate held this call")
        .press("\x1ba\n");

    rig.advance(10);
    assert_eq!(east.decide(pay()).effect(), Effect::Allow);
    assert!(rig.gate.report("key", Status::Ok).unwrap());
    screen.press("1").wait_for("ok, recorded").press("S\n");
    assert_eq!(look(&east, "look").effect(), Effect::Deny);
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn gates_whose_policies_differ_or_are_broken_are_flagged() {
    let rig = Rig::on_disk();
    let looser = POLICY.replace("max = 500", "max = 777");
    let (east, west) = (rig.member("east", POLICY), rig.member("west", &looser));
    drop([&rig.gate, &east, &west].map(|gate| look(gate, "look")));
    // The console must go by the store, as these files would be on other machines.
    fs::write(rig.path("west.toml"), "version = 1 # not enforced").unwrap();
    let mut screen = rig.console();
    screen
        .resize(120, 90)
        .wait_for("7 Gates (1)")
        .press("7")
        .shows("DIFFERS west")
        .shows("same    east");
    screen
        .press("3")
        .wait_for("Watched · 3")
        .press("jj")
        .shows("max = 777")
        .lacks("not enforced");
    screen.press("e").shows("edited where gate west runs");
    assert!(screen.edits.is_empty());

    fs::write(rig.path("east.toml"), "versoin = 1").unwrap();
    drop(look(&east, "look"));
    screen.wait_for("EVERYTHING IS DENIED under east.toml at east");
    screen.press("7").shows("BROKEN  east");
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn the_console_outlasts_its_database() {
    let server = test_store::Server::start().unwrap();
    let rig = Rig::enforcing_on(Some(&server.url()), POLICY);
    fs::write(rig.path("policy.shadow.toml"), "version = 1").unwrap();
    drop(look(&rig.gate, "look-before"));
    let mut screen = rig.console();
    screen.resize(120, 40).wait_for("Shadow (1)");

    server.crash().unwrap();
    screen.wait_for("THIS SCREEN IS OUT OF DATE");
    screen.burst("/look\n");
    screen.settle().lacks("Nothing matches");

    server.resume().unwrap();
    screen
        .wait_until(|text| !text.contains("OUT OF DATE"))
        .wait_for("look-before on bank");
    screen.wait_until(|_| look(&rig.gate, "look-after").effect() == Effect::Allow);
    screen.wait_for("look-after on bank").wait_for("Shadow (2)");
}
