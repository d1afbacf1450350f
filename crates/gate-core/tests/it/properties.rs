use portcullis_gate_core::{Effect, PathFacts, Policy, Truth, winning};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::{call, policy, rule};

const VALUES: &[&str] = &[
    "0", "2", "5", "\"a\"", "\"b\"", "[]", "[1, 4]", "[\"a\"]", "null", "{}",
];

/// Tests that say nothing of absence, so that a missing value only ever means less knowledge.
fn tests() -> impl Strategy<Value = String> {
    let leaves = &[
        "max = 2",
        "above = 1",
        "one_of = [0, 'a']",
        "none_of = ['b']",
        "starts_with = 'a'",
    ][..];
    select(leaves)
        .prop_map(|test| format!("{{ {test} }}"))
        .prop_recursive(3, 8, 2, |inner| {
            prop_oneof![
                (select(&["not", "every", "some"][..]), inner.clone())
                    .prop_map(|(key, test)| format!("{{ {key} = {test} }}")),
                (select(&["any_of", "all_of"][..]), inner.clone(), inner)
                    .prop_map(|(key, a, b)| format!("{{ {key} = [{a}, {b}] }}")),
            ]
        })
}

fn rules() -> impl Strategy<Value = Vec<String>> {
    let one = (
        select(&["allow", "allow", "hold", "deny"][..]),
        0..3,
        select(&["x", "y"][..]),
        tests(),
    );
    prop::collection::vec(one, 0..7).prop_map(|rules| {
        let written = rules
            .into_iter()
            .zip(0..)
            .map(|((effect, priority, name, tests), id)| {
                rule(
                    &format!("r{id}"),
                    effect,
                    &format!("priority = {priority}\nargs.{name} = {tests}"),
                )
            });
        written.collect()
    })
}

fn outcome(policy: &Policy, x: &str, y: &str) -> (Effect, Option<String>) {
    let ruling = policy.decide(
        &call(&format!(r#"{{"x": {x}, "y": {y}}}"#)),
        PathFacts::NONE,
    );
    (ruling.effect, ruling.rule().map(|rule| rule.id.clone()))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn order_never_matters((rules, shuffled) in rules().prop_flat_map(|it| (Just(it.clone()), Just(it).prop_shuffle())), y in select(VALUES)) {
        let (one, other) = (policy(&rules.concat()), policy(&shuffled.concat()));
        for x in VALUES {
            prop_assert_eq!(outcome(&one, x, y), outcome(&other, x, y));
        }
    }

    #[test]
    fn withholding_or_mistyping_a_value_never_loosens(rules in rules(), y in select(VALUES)) {
        let policy = policy(&rules.concat());
        for x in VALUES {
            for unknown in ["null", "true"] {
                prop_assert!(outcome(&policy, unknown, y).0 >= outcome(&policy, x, y).0);
            }
        }
    }

    #[test]
    fn an_unknown_rule_is_at_least_as_strict_as_either_answer(rules in rules(), truths in prop::array::uniform7(select(&[Truth::False, Truth::Unknown, Truth::True][..])), at in 0..7usize) {
        let policy = policy(&rules.concat());
        let with = |truth| {
            let mut truths = truths;
            truths[at] = truth;
            let results = policy.rules.all().iter().zip(truths);
            winning(results.filter(|(_, truth)| *truth != Truth::False).collect()).effect
        };
        prop_assert!(with(Truth::Unknown) >= with(Truth::True).max(with(Truth::False)));
    }

    #[test]
    fn a_damaged_policy_loads_or_is_reported_inside_its_text(rules in rules(), at in any::<prop::sample::Index>(), cut in 0..9usize, junk in "[\\[\\]{}=.,'\"\n#a0é-]{0,3}") {
        let mut text = format!("version = 1\n{}", rules.concat());
        let at = at.index(text.len());
        text.replace_range(at..text.len().min(at + cut), &junk);
        for problem in Policy::parse(&text).err().into_iter().flat_map(|error| error.problems) {
            prop_assert!(text.get(problem.span.clone()).is_some(), "{problem:?}");
        }
    }
}
