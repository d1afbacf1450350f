//! What is checked or gathered before any rule is asked, and what a call is charged.

use portcullis_gate_core::Effect::{Allow, Deny};
use portcullis_gate_core::{ActionKind, Call, Digest};
use portcullis_judge::{Brief, MAX_NAME_LENGTH, Standing};
use serde_json::json;

use crate::{ANY_CALL, action, call, policy};

#[test]
fn a_name_past_the_longest_is_denied() {
    let policy = policy(&[ANY_CALL], "");
    for (more, effect) in [(0, Allow), (1, Deny), (100, Deny)] {
        let call = Call::tool("a".repeat(MAX_NAME_LENGTH + more), json!({}));
        assert_eq!(Brief::new(&call, &policy).assess().verdict.effect, effect);
    }
}

#[test]
fn a_required_proof_must_cover_the_call() {
    let (policy, call) = (policy(&[ANY_CALL], "require.proof = true"), call());
    let (covering, other) = (Ok(Digest::default()), Err("it is of another".to_owned()));
    for (proof, effect) in [(None, Deny), (Some(&other), Deny), (Some(&covering), Allow)] {
        let brief = Brief {
            proof,
            ..Brief::new(&call, &policy)
        };
        assert_eq!(brief.assess().verdict.effect, effect);
    }
}

#[test]
fn a_call_with_two_actions_is_no_repeat_of_itself() {
    let once = "{ id = 'once', effect = 'allow', action = '*', no_repeat_within = '1h' }";
    let (policy, call) = (policy(&[ANY_CALL, once], ""), call());
    let reads = ["/a", "/b"].map(|path| action(ActionKind::Read, json!({ "path": path })));
    let assessment = Brief::new(&call, &policy).assess_with(&reads);
    assert_eq!(assessment.settle_afresh().effect, Allow);
}

#[test]
fn the_values_that_a_source_tests_are_sought_for_its_own_calls() {
    let sources = "source = [
        { id = 'user', prompt = true },
        { id = 'owner', tool = 'look', args.id.from = 'user', fields = ['name'] },
    ]";
    let policy = policy(&[ANY_CALL], sources);
    for (tool, is_sought) in [("look", true), ("other", false)] {
        let call = Call::tool(tool, json!({ "id": "a" }));
        let sought = Brief::new(&call, &policy).sought(&[]);
        assert_eq!(sought.gave("user", "a"), is_sought, "{tool}");
    }
}

#[test]
fn a_fresh_store_has_used_nothing_of_a_limit() {
    let limit = "limit = [{ id = 'l', tool = '*', max = 1, per = '1h' }]";
    let (policy, call) = (policy(&[ANY_CALL], limit), call());
    let assessment = Brief::new(&call, &policy).assess();
    assert_eq!(assessment.settle_afresh().effect, Allow);
    assert_eq!(assessment.settle(&Standing::default()).effect, Deny);
}

#[test]
fn a_tested_argument_in_another_letter_case_is_denied() {
    let small = "{ id = 'small', effect = 'allow', tool = 't', args.n.max = 5 }";
    let counted = "limit = [{ id = 'l', tool = 't', args.n.min = 0, max = 9, per = '1h' }]";
    for policy in [policy(&[small], ""), policy(&[ANY_CALL], counted)] {
        for (other, effect) in [("m", Allow), ("N", Deny)] {
            let call = Call::tool("t", json!({ "n": 1, other: 9000 }));
            assert_eq!(Brief::new(&call, &policy).assess().verdict.effect, effect);
        }
    }
}
