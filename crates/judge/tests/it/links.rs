//! What a capability's link says of the actions of a call that it allows.

use std::sync::Arc;

use portcullis_capability::{Credential, Grant};
use portcullis_gate_core::ActionKind::Write;
use portcullis_gate_core::Effect::{self, Allow, Deny, Hold};
use portcullis_gate_core::signing::SecretKey;
use portcullis_judge::Brief;
use serde_json::json;

use crate::{ANY_ACTION, ANY_CALL, action, call, policy, text};

/// The decision on a call that writes `/a`, under a link with this rule beside one for the call.
fn write_under(rule: &str) -> Effect {
    let grant = Grant::new("agent", text(&[ANY_CALL, rule], ""), 0, 1000);
    let [issuer, holder] = [0, 1].map(|seed| SecretKey::from_seed(&[seed; 32]));
    let credential = Credential::mint(&issuer, grant, holder).unwrap();
    let chain = credential.token().clone().verify(|_| true).map(Arc::new);
    let (policy, call) = (policy(&[ANY_CALL, ANY_ACTION], ""), call());
    let brief = Brief {
        capability: Some(&chain),
        ..Brief::new(&call, &policy)
    };
    let write = action(Write, json!({ "path": "/a" }));
    brief.assess_with(&[write]).verdict.effect
}

#[test]
fn a_link_that_grants_some_actions_denies_the_rest() {
    for effect in ["allow", "hold"] {
        let reads = format!("{{ id = 'r', effect = '{effect}', action = 'read' }}");
        assert_eq!(write_under(&reads), Deny);
    }
}

#[test]
fn a_link_that_grants_no_action_stops_only_what_it_names() {
    for (tests, effect) in [
        ("action = 'read'", Allow),
        ("action = 'write'", Deny),
        ("action = 'write', args.size.min = 1", Deny),
        (
            "action = 'write', args.size.min = 1, if_unknown = 'hold'",
            Hold,
        ),
    ] {
        let rule = format!("{{ id = 'r', effect = 'deny', {tests} }}");
        assert_eq!(write_under(&rule), effect, "{tests}");
    }
}

#[test]
fn a_link_that_names_a_source_which_the_policy_lacks_is_denied() {
    let unrelated = "{ id = 'r', effect = 'allow', tool = 'other', args.to.from = 'user' }";
    assert_eq!(write_under(unrelated), Deny);
}
