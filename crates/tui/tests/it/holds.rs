//! Answering holds: only the one on screen, and only once all of it could be seen.

use std::time::Duration;

use portcullis_gate::{Answer, Decision};
use portcullis_gate_core::Effect;
use portcullis_gate_core::hold::HoldState;
use portcullis_tui::Input;
use ratatui::crossterm::event::Event;
use serde_json::json;

use crate::rig::{Rig, held};

fn state(rig: &Rig, id: &str) -> HoldState {
    rig.desk.hold(id).unwrap().hold.state
}

#[test]
fn a_new_hold_rings_once_and_the_answers_note_reaches_the_agent() {
    let rig = Rig::new();
    let mut screen = rig.console();
    for (round, keys, effect) in [(1, "aFine\n", Effect::Allow), (2, "dFine\n", Effect::Deny)] {
        let hold = held(rig.pay(600 + round));
        screen
            .press("1")
            .wait_for("1 held call")
            .press("2")
            .press(keys);
        assert_eq!(screen.bells, round as usize);
        let decision = rig.gate.wait(hold, Duration::ZERO);
        assert_eq!(
            (decision.effect(), &decision.notice().notes[..]),
            (effect, &["Fine".to_owned()][..])
        );
        screen.wait_for("oldest first · 0");
    }
}

#[test]
fn a_key_never_lands_on_a_hold_that_took_anothers_place() {
    let rig = Rig::new();
    let [first, second] = [601, 602].map(|amount| held(rig.pay(amount)).id);
    let mut screen = rig.console();
    screen
        .wait_for("2 held calls")
        .press("2")
        .shows("amount: 601");

    rig.gate.cancel(&first).unwrap();
    screen
        .wait_for("cancelled: the call did not run")
        .press("a")
        .shows("no longer waits");
    screen.press("\n");
    assert_eq!(state(&rig, &second), HoldState::Pending);

    screen.press("\x1bj").shows("amount: 602").press("a\n");
    assert_eq!(state(&rig, &second), HoldState::Approved);
}

#[test]
fn repeated_keys_answer_one_hold() {
    let rig = Rig::new();
    let [first, second] = [601, 602].map(|amount| held(rig.pay(amount)).id);
    let mut screen = rig.console();
    screen.wait_for("2 held calls").press("2");
    screen.burst("a\na\n");
    screen.wait_for("oldest first · 1").press("a\na\n\x1b");
    // Nor is a card answered before it has been read from the store.
    screen.burst("ja\n");
    screen.settle();
    assert_eq!(
        [&first, &second].map(|id| state(&rig, id)),
        [HoldState::Approved, HoldState::Pending]
    );
}

#[test]
fn an_open_question_stays_with_its_hold() {
    let rig = Rig::new();
    let [first, second] = [601, 602].map(|amount| held(rig.pay(amount)).id);
    let mut screen = rig.console();
    screen.wait_for("2 held calls").press("2a");
    let signer = rig.desk.signer(None).unwrap();
    rig.desk
        .answer(&first, Answer::Deny, None, &signer)
        .unwrap();
    screen
        .wait_for("oldest first · 1")
        .press("\n")
        .shows("the hold is denied");
    assert_eq!(state(&rig, &second), HoldState::Pending);
}

#[test]
fn pasted_text_and_keys_on_a_tiny_screen_answer_nothing() {
    let rig = Rig::new();
    let id = held(rig.pay(601)).id;
    let mut screen = rig.console();
    screen.wait_for("1 held call").press("2");
    screen.input(Input::Terminal(Event::Paste("a\n".into())));
    screen.resize(30, 8).press("a\n");
    assert_eq!(state(&rig, &id), HoldState::Pending);
}

#[test]
fn the_countdown_runs_and_an_expired_hold_takes_no_answer() {
    let rig = Rig::new();
    held(rig.pay(601));
    let mut screen = rig.console();
    screen
        .wait_for("1 held call")
        .press("2")
        .shows("1h 00m left");
    rig.advance(3_590_000);
    screen.wait_for("10s left");
    rig.advance(10_000);
    screen
        .wait_for("expired: the call did not run")
        .press("a")
        .shows("no longer waits");
}

#[test]
fn a_long_call_is_shown_whole_before_it_can_be_approved() {
    let rig = Rig::new();
    let script = format!(
        "{}echo {}; rm -rf /data",
        "echo fine\n".repeat(30),
        " ".repeat(900)
    );
    let id = held(rig.call("coder", "edit", json!({ "script": script }))).id;
    let mut screen = rig.console();
    screen
        .wait_for("1 held call")
        .press("2")
        .shows("more to read")
        .lacks("rm -rf");
    screen
        .press("a")
        .shows("Read it first")
        .press("d")
        .shows("Deny hold")
        .press("\x1b");
    while screen.text().contains("more to read") {
        assert_eq!(state(&rig, &id), HoldState::Pending);
        screen.press(" ");
    }
    screen.shows("rm -rf /data").press("a\n");
    assert_eq!(state(&rig, &id), HoldState::Approved);
}

#[test]
fn an_agents_text_can_neither_hide_nor_pose_as_the_card() {
    let rig = Rig::new();
    let arguments = json!({
        "amount: 5": "\u{301}",
        "note": "x\nheld by  nothing\r\x1b[2J",
        "to": "AC\u{200b}ME\u{202e}",
        "wide": "界".repeat(60),
    });
    held(rig.call("co\x1b[31mder", "edit", arguments));
    let mut screen = rig.console();
    screen
        .wait_for("1 held call")
        .shows(r"by co\u{1b}[31mder")
        .press("2\n");
    screen
        .shows(r#""amount: 5": "\u{301}""#)
        .shows(r"AC\u{200b}ME\u{202e}");
    let text = screen.shows(r"  │ held by  nothing\r\u{1b}[2J").text();
    assert_eq!(text.matches('界').count(), 60);
    assert!(!text.contains(['\x1b', '\r', '\u{200b}', '\u{202e}']));
}

#[test]
fn accepting_a_changed_definition_lets_its_call_go() {
    let rig = Rig::new();
    assert_eq!(rig.look("Looks").effect(), Effect::Allow);
    let hold = held(rig.look("Looks\u{200b} twice"));
    let mut screen = rig.console();
    screen
        .wait_for("Tools (1)")
        .press("2\n")
        .shows(r#"│+   "description": "Looks\u{200b} twice""#);
    screen.press("5ay").wait_for("no longer waits");
    assert_eq!(rig.gate.wait(hold, Duration::ZERO).effect(), Effect::Allow);
}

#[test]
fn the_card_says_where_values_came_from_and_how_the_session_is_labelled() {
    let rig = Rig::enforcing(
        "version = 1
        source = [{ id = 'payees', tool = 'payees', fields = ['name'] }]
        rule = [
            { id = 'payees', effect = 'allow', tool = 'payees', adds_label = 'private' },
            { id = 'known', effect = 'allow', priority = 1, tool = 'pay', args.to.every.from = 'payees' },
            { id = 'other', effect = 'hold', tool = 'pay' },
        ]",
    );
    let Decision::Allow(permit) = rig.call("payer", "payees", json!({})) else {
        panic!("not allowed");
    };
    let ticket = permit.release().ticket;
    rig.gate
        .note_result(&ticket, &json!([{ "name": "ACME" }]))
        .unwrap();
    held(rig.call("payer", "pay", json!({ "to": ["ACME", "EVIL"] })));
    let mut screen = rig.console();
    screen
        .wait_for("1 held call")
        .press("2\n")
        .shows("labelled private");
    screen
        .shows(r#"from payees: "ACME""#)
        .shows(r#"no trusted source (not payees): "EVIL""#);
}
