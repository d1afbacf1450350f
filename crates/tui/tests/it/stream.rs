//! Following, pausing, searching and going back through the log.

use std::thread;

use ratatui::crossterm::event::{MouseButton, MouseEventKind};
use serde_json::json;

use crate::rig::{Rig, proposal};

#[test]
fn a_paused_stream_keeps_its_place_and_follows_again() {
    let rig = Rig::new();
    let mut screen = rig.console();
    drop(rig.pay(1));
    screen.wait_for("amount: 1").press(" ").shows("Paused");
    for amount in 2..=30 {
        drop(rig.pay(amount));
    }
    screen.wait_for("30 allowed").shows("amount: 1 ");
    screen.press(" ").shows("Live").shows("amount: 30");
}

#[test]
fn search_and_scrolling_reach_the_whole_of_a_long_log() {
    let rig = Rig::new();
    drop(rig.call("early", "Wipe", json!({ "disk": "needle" })));
    let gate = &rig.gate;
    thread::scope(|scope| {
        for _ in 0..20 {
            let look = || drop(gate.decide(proposal("busy", "look", json!({}))));
            scope.spawn(move || (0..220).for_each(|_| look()));
        }
    });
    drop(rig.call("late", "look_up", json!({})));
    let mut screen = rig.console();
    screen
        .wait_for("4,401 allowed")
        .shows("look_up")
        .lacks("Wipe");

    for search in ["wipe", "agent:early", "!look decision:deny", "arg:NEEDLE"] {
        screen.burst(&format!("/{search}\n"));
        screen.settle().shows("Wipe on bank by early").lacks("busy");
        screen.burst("\x1b");
    }
    screen.burst("/tool:early\n");
    screen.settle().shows("Nothing matches");
    screen
        .press("\x1bf")
        .shows("only deny")
        .shows("Wipe")
        .lacks("busy");

    // Every row comes once and in order, while the window drops rows behind it and reads them again.
    screen.resize(80, 60).press("\x1bg").shows("Receipt 0 ");
    for (key, wanted) in [("j", "Receipt 4,400 "), ("k", "Receipt 0 ")] {
        for _ in 0..200 {
            screen.burst(&key.repeat(22));
            screen.settle();
        }
        screen.shows(wanted);
    }
    screen.press("G").shows("look_up on bank by late");
}

#[test]
fn the_mouse_selects_scrolls_and_changes_tab() {
    let rig = Rig::new();
    drop((rig.pay(7), rig.call("intern", "wipe", json!({}))));
    let (mut screen, click) = (rig.console(), MouseEventKind::Down(MouseButton::Left));
    screen
        .wait_for("Receipt 3 ")
        .mouse(click, 20, 6)
        .shows("Receipt 2 ");
    screen
        .mouse(MouseEventKind::ScrollUp, 20, 6)
        .shows("Receipt 0 ");
    screen.mouse(click, 12, 0).shows("No call is waiting");
}

#[test]
fn a_tampered_receipt_or_argument_is_not_shown_as_genuine() {
    let rig = Rig::new();
    drop((rig.pay(70), rig.pay(80), rig.pay(90)));
    let mut database = rig.database();
    database
        .edit_receipts("bytes", "payer", "other", "seq = 3")
        .unwrap();
    database
        .edit_receipts("kept", "ACME", "EVIL", "seq = 2")
        .unwrap();
    let mut screen = rig.console();
    screen.wait_for("NOT VERIFIED: it does not follow");
    screen
        .press("k")
        .shows("NOT VERIFIED: the log's key did not sign it");
    screen
        .press("k\n")
        .shows("verified")
        .shows("cannot be shown")
        .lacks("EVIL");
}

#[test]
fn a_pruned_log_keeps_its_numbers() {
    let rig = Rig::new();
    drop((rig.pay(60), rig.pay(70), rig.pay(80), rig.pay(90)));
    rig.desk.checkpoint().unwrap();
    rig.database()
        .execute("DELETE FROM receipts WHERE seq IN (0, 1, 3)")
        .unwrap();
    let mut screen = rig.console();
    screen
        .wait_for("4 allowed")
        .shows("Receipt 5 ")
        .shows("signature and link verified");
    screen.press("g").shows("Receipt 2 ").shows("amount: 60");
    screen
        .press("j")
        .shows("Receipt 4 ")
        .shows("pruned or lost");
}
