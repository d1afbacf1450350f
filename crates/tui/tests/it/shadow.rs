//! A shadow policy, beside the enforced one.

use std::fs;

use portcullis_gate::PolicyFile;
use portcullis_gate_core::Effect;

use crate::rig::{POLICY, Rig, held};

#[test]
fn the_console_shows_where_a_shadow_differs_in_past_and_new_calls() {
    let rig = Rig::on_disk();
    drop((rig.pay(5), rig.pay(300)));
    let mut screen = rig.console();
    screen.resize(100, 40).wait_for("2 allowed").lacks("Shadow");

    fs::write(
        rig.path("policy.shadow.toml"),
        POLICY.replace("max = 500", "max = 100"),
    )
    .unwrap();
    screen
        .wait_for("6 Shadow (1)")
        .press("6")
        .shows("1 of 2 differ");
    screen
        .press("j")
        .shows("amount: 300")
        .shows("shadow   hold by large");

    assert_eq!(rig.pay(200).effect(), Effect::Allow);
    screen.wait_for("2 of 3 differ").shows("amount: 300");
    screen
        .press("1")
        .wait_for("amount: 200")
        .shows("shadow   hold by large");

    fs::remove_file(rig.path("policy.shadow.toml")).unwrap();
    screen.wait_until(|text| !text.contains("Shadow"));
}

#[test]
fn no_shadow_affects_a_decision() {
    let rig = Rig::on_disk();
    drop(rig.pay(1));
    let mut screen = rig.console();
    screen.press("6");
    let everything =
        |effect| format!("version = 1\nrule = [{{ id = 'all', effect = '{effect}', tool = '*' }}]");
    for (text, shown) in [
        (everything("deny"), "1 of 1 differ"),
        ("version = ".into(), "it does not load"),
        (everything("allow"), "2 of 5 differ"),
    ] {
        fs::write(rig.path("policy.shadow.toml"), text).unwrap();
        screen.wait_for(shown).lacks("EVERYTHING IS DENIED");
        assert_eq!(rig.pay(1).effect(), Effect::Allow);
        held(rig.pay(600 + rig.desk.pending().unwrap().len() as u32));
    }
    let enforced = PolicyFile::open(rig.path("policy.toml")).current();
    assert_eq!(
        rig.desk.store().policy_paths().unwrap(),
        [enforced.name.as_str()]
    );
}

#[test]
fn a_policy_with_no_file_has_its_shadow_in_the_home() {
    let rig = Rig::new();
    drop(rig.pay(5));
    fs::create_dir(rig.path("home/policies")).unwrap();
    fs::write(rig.path("home/policies/bank.shadow.toml"), "version = 1").unwrap();
    rig.console().press("6").wait_for("1 of 1 differ");
}
