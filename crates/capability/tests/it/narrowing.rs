use portcullis_capability::{Chain, Grant};
use portcullis_gate_core::{Call, Effect, Millis, PathFacts, Policy};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::{NOW, chained, grant};

fn rules() -> impl Strategy<Value = String> {
    let test = (0..4, 0..10).prop_map(|(kind, bound)| match kind {
        0 => String::new(),
        1 => format!("args.n.max = {bound}"),
        2 => format!("args.n = {{ above = {bound}, if_absent = true }}"),
        _ => format!("when.any_of = [{{ args.n.equals = {bound} }}, {{ args.m.present = false }}]"),
    });
    let effect = select(&["allow", "allow", "allow", "allow", "hold", "deny"][..]);
    let rule = (effect, select(&["a", "*", "*"][..]), 0..3, test);
    prop::collection::vec(rule, 1..4).prop_map(|rules| {
        let rules = rules.iter().zip(0..).map(|((effect, tool, priority, test), id)| {
            format!("[[rule]]\nid = 'r{id}'\neffect = '{effect}'\ntool = '{tool}'\npriority = {priority}\n{test}\n")
        });
        format!("version = 1\n{}", rules.collect::<String>())
    })
}

fn grants() -> impl Strategy<Value = Vec<Grant>> {
    let one = (rules(), 1..10i64, prop::option::weighted(0.1, "[ab]"));
    let one = one.prop_map(|(rules, ttl, audience)| Grant {
        expires_at: NOW + ttl,
        audience,
        ..grant(&rules)
    });
    prop::collection::vec(one, 2..5)
}

fn decision(chain: &Chain, call: &Call, now: Millis) -> Effect {
    let effects = chain
        .links()
        .iter()
        .map(|link| link.policy.decide(call, PathFacts::NONE).effect);
    chain
        .check(now, Some("a"), |_| false)
        .map_or(Effect::Deny, |()| effects.max().unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// So nothing widens, and a link takes away nothing but what it says.
    #[test]
    fn a_child_is_exactly_the_stricter_of_its_parent_and_its_own_grant(grants in grants()) {
        let (last, earlier) = grants.split_last().unwrap();
        let parent = chained(earlier.to_vec()).chain().unwrap();
        let child = chained(grants.clone()).chain().unwrap();
        let written = Policy::parse(&last.rules).unwrap();
        let arguments = [json!({}), json!({ "n": 2 }), json!({ "n": 7, "m": 1 }), json!({ "n": "7" })];
        for (tool, now) in [("a", NOW), ("b", NOW), ("a", NOW + 4)] {
            for call in arguments.clone().map(|arguments| Call::tool(tool, arguments)) {
                let applies = now < last.expires_at && last.audience.as_deref() != Some("b");
                let own = if applies { written.decide(&call, PathFacts::NONE).effect } else { Effect::Deny };
                prop_assert_eq!(decision(&child, &call, now), decision(&parent, &call, now).max(own));
            }
        }
    }
}
