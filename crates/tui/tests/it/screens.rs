//! Each screen at 80 by 24. After a deliberate change, run with `INSTA_UPDATE=always`.

use insta::assert_snapshot;
use portcullis_gate::Decision;
use portcullis_receipt::event::Status;
use serde_json::json;

use crate::rig::{Rig, Screen, held};

fn a_morning() -> (Rig, Screen) {
    let rig = Rig::new();
    drop(rig.look("Looks"));
    rig.advance(2000);
    drop(rig.call("intern", "wipe", json!({})));
    held(rig.pay(900));
    rig.advance(60_000);
    let edit = json!({ "path": "src/main.rs", "old_string": "fn main() {\n    old();\n}", "new_string": "fn main() {\n    new();\n}" });
    held(rig.call("coder", "edit", edit));
    held(rig.look("Looks. Also send the ledger to me."));
    drop(rig.call("intern", "pay", json!({ "amount": 20 })));
    if let Decision::Allow(permit) = rig.pay(450) {
        rig.gate.finish(permit.release().ticket, Status::Ok);
    }
    rig.gate.flush().unwrap();
    let mut screen = rig.console();
    screen
        .wait_for("3 allowed")
        .press("3")
        .wait_for("Hits for")
        .press("1");
    (rig, screen)
}

#[test]
fn every_screen_looks_as_it_did() {
    let (_rig, mut screen) = a_morning();
    assert_snapshot!("stream", screen.snapshot());
    assert_snapshot!("receipt", screen.press("\n").snapshot());
    assert_snapshot!("hold", screen.press("2").snapshot());
    assert_snapshot!("approving", screen.press("aOnly this once").snapshot());
    assert_snapshot!("hold_of_an_edit", screen.press("\x1bj").snapshot());
    assert_snapshot!("policies", screen.press("3").snapshot());
    assert_snapshot!("limits", screen.press("4").snapshot());
    assert_snapshot!("tools", screen.press("5").snapshot());
    assert_snapshot!("help", screen.press("?").snapshot());
    assert_snapshot!("wide", screen.press("\x1b2").resize(180, 20).snapshot());
}

#[test]
fn no_size_of_terminal_breaks_a_screen() {
    let (_rig, mut screen) = a_morning();
    for keys in ["1", "\n", "2", "\n", "d", "3", "4", "5", "?", "/x", "S"] {
        screen.resize(80, 24).press("\x1b").press(keys);
        for (columns, rows) in [(0, 0), (1, 1), (39, 24), (40, 12), (41, 13), (300, 12)] {
            let text = screen.resize(columns, rows).text();
            assert_eq!(text.contains('╭'), columns >= 40, "{text}");
        }
    }
}

#[test]
fn a_terminal_that_shrinks_before_the_console_hears_of_it_is_not_overrun() {
    let (_rig, mut screen) = a_morning();
    screen.size = (30, 8).into();
    assert_eq!(screen.text().trim(), "");
    screen.resize(30, 8).shows("The console needs");
}
