//! Stopping agents and revoking capabilities.

use portcullis_capability::{Credential, Grant};
use portcullis_gate::Proposal;
use portcullis_gate_core::Effect::{Allow, Deny};
use portcullis_gate_core::signing::SecretKey;
use serde_json::json;

use crate::rig::{Rig, proposal};

#[test]
fn a_stop_is_asked_about_shown_and_lifted() {
    let rig = Rig::new();
    let effects = || ["one", "two"].map(|agent| rig.call(agent, "look", json!({})).effect());
    effects();
    let mut screen = rig.console();
    screen
        .wait_for("by two")
        .press("ks")
        .shows("Stop agent one?")
        .press("n");
    assert_eq!(effects(), [Allow, Allow]);

    screen
        .press("sy")
        .wait_for("EMERGENCY STOP (u lifts it): one");
    assert_eq!(effects(), [Deny, Allow]);
    screen.press("Sy").wait_for(": all agents, one");
    assert_eq!(effects(), [Deny, Deny]);

    screen
        .press("uy")
        .wait_until(|text| !text.contains("all agents, one"));
    screen
        .press("u")
        .shows("Lift the stop of all agents?")
        .press("y");
    assert_eq!(effects(), [Allow, Allow]);
}

#[test]
fn the_chain_behind_a_decision_is_shown_and_any_link_can_be_revoked() {
    let rig = Rig::new();
    let grant = |agent| {
        let rules = "version = 1\nrule = [{ id = 'see', effect = 'allow', tool = 'look' }]";
        Grant::new(agent, rules.to_owned(), rig.desk.now().unwrap(), 60_000)
    };
    let key = |seed| SecretKey::from_seed(&[seed; 32]);
    let issuer = rig.desk.home().issuer_key().unwrap();
    let parent = Credential::mint(&issuer, grant("payer"), key(1)).unwrap();
    let child = parent.attenuate(grant("helper"), key(2)).unwrap();
    let look = |credential: &Credential| {
        let capability = Some(credential.clone().into());
        rig.gate
            .decide(Proposal {
                capability,
                ..proposal("payer", "look", json!({}))
            })
            .effect()
    };
    assert_eq!(look(&child), Allow);

    let mut screen = rig.console();
    screen.wait_for("look on bank").press("\n");
    screen
        .shows("for payer, until")
        .shows("for helper, until")
        .shows("see: allow look");
    screen
        .press("x")
        .shows("Revoke link 2 of 2")
        .press("\n")
        .shows("revoked for helper");
    assert_eq!([look(&parent), look(&child)], [Allow, Deny]);

    screen.press("xk").shows("Revoke link 1 of 2").press("\n");
    assert_eq!(look(&parent), Deny);
}
