//! Watching policies, with no gate's help.

use std::fs;

use crate::rig::{POLICY, Rig, held};

const BANNER: &str = "EVERYTHING IS DENIED under policy.toml";

#[test]
fn a_broken_policy_is_shown_in_place_until_it_is_mended() {
    let rig = Rig::on_disk();
    drop(rig.pay(5));
    let mut screen = rig.console();
    screen.press("3").wait_for("1 allow small").press("1");

    fs::write(
        rig.path("policy.toml"),
        POLICY.replace("priority", "priorty"),
    )
    .unwrap();
    screen
        .wait_for(BANNER)
        .press("3\n")
        .shows("did you mean `priority`");
    screen.shows("6 │ priorty = 10").shows("│ ^").press("e");
    assert_eq!(screen.edits[0].spot.line, 6);

    fs::write(rig.path("policy.toml"), format!("{POLICY}\n# mended")).unwrap();
    screen
        .wait_for("1 allow small")
        .lacks(BANNER)
        .shows("did not load");
}

#[test]
fn a_policy_that_was_deleted_earlier_raises_no_alarm_unless_it_is_named() {
    let rig = Rig::on_disk();
    drop(rig.pay(5));
    fs::remove_file(rig.path("policy.toml")).unwrap();
    rig.console().press("3").wait_for("deleted").lacks(BANNER);

    let mut screen = rig.console_with(|console| console.policies = vec![rig.path("policy.toml")]);
    screen
        .wait_for(BANNER)
        .press("3")
        .shows("cannot be read")
        .press("m")
        .lacks(BANNER);

    drop(rig.pay(5));
    rig.console().wait_for(BANNER);
}

#[test]
fn the_editor_is_sent_to_the_deciding_rule() {
    let rig = Rig::on_disk();
    held(rig.pay(900));
    drop(rig.pay(5));
    let mut screen = rig.console();
    screen.press("3").wait_for("Hits for").press("1e2e");
    let places: Vec<_> = screen
        .edits
        .iter()
        .map(|it| (it.policy.clone(), it.spot.line))
        .collect();
    assert_eq!(places, [3, 11].map(|line| (rig.path("policy.toml"), line)));
}

#[test]
fn a_prover_that_cannot_run_proves_nothing() {
    let rig = Rig::new();
    let claim = "[[claim]]\nid = 'c'\ntool = 'pay'\nargs.amount.above = 500\nat_least = 'hold'\n";
    fs::write(rig.path("claims.toml"), format!("{POLICY}{claim}")).unwrap();
    let mut screen = rig.console_with(|console| {
        console.policies = vec![rig.path("claims.toml")];
        console.prover = Some(rig.path("absent"));
    });
    screen
        .press("3")
        .wait_for("could not be run")
        .shows("unchecked")
        .lacks("proven");
}
