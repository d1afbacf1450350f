//! The prover against the real gate, on every call and every memory of a small domain.

use fastrand::Rng;
use portcullis_gate_core::{Call, Effect, Memory, PathFacts, Policy, Truth, World};
use portcullis_judge::proof::{Finding, Status};
use serde_json::{Value, json};

use crate::ask::{call_of, claim, decide_remembering, diff, source};
use crate::brute_force::seeds;
use crate::generate::pick;

const DEFINITIONS: &str = "source = [{ id = 's', prompt = true }, { id = 'u', prompt = true }]
    [[rule]]\nid = 'labels'\neffect = 'allow'\ntool = 'other'\nadds_label = ['l', 'm']\n";
const GIVEN: [&str; 4] = ["a", "1", "https://a.example", "u@b.example"];

fn calls() -> Vec<Call> {
    let values = json!([
        null,
        1,
        "a",
        "b",
        ["a", "b"],
        ["a"],
        "https://a.example",
        "see https://a.example and b.example",
        "write to u@b.example",
    ]);
    let with = |x: &Value| ["a", "b"].map(|y| Call::tool("t", json!({ "x": x, "y": y })));
    values.as_array().unwrap().iter().flat_map(with).collect()
}

/// Both labels, each value from `s`, and all or none from `u`.
fn memories() -> Vec<Memory> {
    let memory = |bits: usize| {
        let has = |bit: usize| bits >> bit & 1 == 1;
        let mut memory = Memory::default();
        memory.labels.extend(has(0).then(|| "l".into()));
        memory.labels.extend(has(1).then(|| "m".into()));
        for (index, value) in GIVEN.into_iter().enumerate() {
            for (source, _) in [("u", 2), ("s", 3 + index)].iter().filter(|it| has(it.1)) {
                memory.add(source, value);
            }
        }
        memory
    };
    (0..1 << (3 + GIVEN.len())).map(memory).collect()
}

/// The loader takes `from` only where being true permits.
fn test(random: &mut Rng, blocks: bool, depth: u8) -> String {
    if depth == 0 || random.bool() {
        let options = [
            "from = 's'",
            "from = 's'",
            "from = ['s', 'u']",
            "equals = 'a'",
            "every_link.from = 's'",
            "every_link.host = ['a.example']",
            "every_address.from = 'u'",
        ];
        let test = pick(random, &options);
        let negated = blocks && test.contains("from");
        return format!("{}{test}", if negated { "not." } else { "" });
    }
    let [a, b, opposite] =
        [blocks, blocks, !blocks].map(|it| format!("{{ {} }}", test(random, it, depth - 1)));
    let options = [
        format!("not = {opposite}"),
        format!("any_of = [{a}, {b}]"),
        format!("every = {a}"),
        format!("some = {a}"),
    ];
    pick(random, &options)
}

fn tests(random: &mut Rng, blocks: bool) -> String {
    let mut lines = format!("tool = 't'\nargs.x = {{ {} }}\n", test(random, blocks, 2));
    let labels = pick(random, &["'l'", "'m'", "['l', 'm']"]);
    match random.u8(..4) {
        0 => lines += &format!("args.y = {{ {} }}\n", test(random, blocks, 1)),
        1 if blocks => lines += &format!("has_label = {labels}\n"),
        1 => lines += &format!("when.not.has_label = {labels}\n"),
        _ => {}
    }
    lines
}

fn rule(random: &mut Rng, id: &str, effects: &[&str]) -> String {
    let (effect, priority) = (pick(random, effects), random.u8(..2));
    let tests = tests(random, effect != "allow");
    format!("[[rule]]\nid = '{id}'\neffect = '{effect}'\npriority = {priority}\n{tests}")
}

fn rules(random: &mut Rng) -> String {
    DEFINITIONS.to_owned() + &rule(random, "a", &["allow"]) + &rule(random, "b", &["hold", "deny"])
}

fn decide(policy: &Policy, call: &Call, memory: &Memory) -> Effect {
    decide_remembering(policy, None, call, memory)
}

fn compare(finding: &Finding, text: &str, breaks: impl Fn(&Call, &Memory) -> bool) -> Status {
    if let Some(example) = &finding.counterexample {
        assert!(
            breaks(&call_of(example), &example.memory),
            "{finding:?}\n{text}"
        );
    } else if finding.status == Status::Proven {
        let memories = memories();
        for call in calls() {
            let breach = memories.iter().find(|memory| breaks(&call, memory));
            assert_eq!(breach, None, "{call:?}\n{text}");
        }
    } else {
        eprintln!("{finding:?}\n{text}");
    }
    finding.status
}

fn trials(attempt: impl Fn(&mut Rng) -> Status) {
    let attempt = |seed| attempt(&mut Rng::with_seed(seed));
    let statuses: Vec<_> = (0..seeds()).map(attempt).collect();
    let share = |status| statuses.iter().filter(|it| **it == status).count() * 100 / statuses.len();
    let shares = [Status::Proven, Status::Refuted, Status::Unknown].map(share);
    eprintln!("{shares:?}% proven, refuted and unknown");
    assert!(
        shares[0] >= 10 && shares[1] >= 10 && shares[2] <= 10,
        "{shares:?}"
    );
}

#[test]
fn claims_agree_with_every_memory() {
    trials(|random| {
        let text =
            rules(random) + "[[claim]]\nid = 'c'\nat_least = 'hold'\n" + &tests(random, true);
        let policy = Policy::from_source(&source(&text)).unwrap();
        let claimed = &policy.claims[0];
        compare(&claim(&text, None), &text, |call, memory| {
            let world = World {
                paths: PathFacts::NONE,
                memory: Some(memory),
            };
            claimed.scope.eval(&claimed.condition, call.into(), world) != Truth::False
                && decide(&policy, call, memory) == Effect::Allow
        })
    });
}

#[test]
fn diffs_agree_with_every_memory() {
    trials(|random| {
        let before = rules(random);
        let after = before.clone() + &rule(random, "new", &["allow", "hold", "deny"]);
        let [old, new] = [&before, &after].map(|it| Policy::from_source(&source(it)).unwrap());
        compare(&diff(&before, &after, None)[0], &after, |call, memory| {
            decide(&new, call, memory) < decide(&old, call, memory)
        })
    });
}
