//! The prover against the real gate, on every call of a small domain.

use fastrand::Rng;
use portcullis_gate_core::paths::NoLinks;
use portcullis_gate_core::{Call, Effect, PathFacts, Policy, Truth};
use portcullis_judge::proof::{Finding, Question, Status};
use portcullis_schema::Catalogue;

use crate::ask::{ask, call_of, decide, diff, folders, one_tool};
use crate::generate;

/// `PROVER_SEEDS=5000` runs a longer search.
fn seeds() -> u64 {
    std::env::var("PROVER_SEEDS").map_or(120, |count| count.parse().unwrap())
}

struct Trial {
    random: Rng,
    tools: String,
    catalogue: Catalogue,
    rules: Vec<String>,
}

/// Runs `attempt` on each seed. It gives nothing where the loader refuses the random policy.
fn trials(attempt: impl Fn(&mut Trial, &[Call]) -> Option<Status>) {
    let by = |agent: &'static str| {
        generate::domain().into_iter().map(move |it| Call {
            agent: agent.into(),
            ..Call::tool("t", it)
        })
    };
    let calls: Vec<_> = by("local").chain(by("bot").step_by(5)).collect();
    let mut statuses = Vec::new();
    for seed in 0..seeds() {
        let mut random = Rng::with_seed(seed);
        let tools = one_tool(&generate::schema(&mut random));
        let mut trial = Trial {
            catalogue: Catalogue::parse(&tools).unwrap(),
            rules: generate::rules(&mut random),
            tools,
            random,
        };
        let tool = trial.catalogue.get("t").unwrap();
        let valid: Vec<_> = calls
            .iter()
            .filter(|it| tool.check(&it.arguments).is_ok())
            .cloned()
            .collect();
        statuses.extend(attempt(&mut trial, &valid));
    }
    let share = |status| statuses.iter().filter(|it| **it == status).count() * 100 / statuses.len();
    let shares = [Status::Proven, Status::Refuted, Status::Unknown].map(share);
    eprintln!(
        "of {}: {shares:?}% proven, refuted and unknown",
        statuses.len()
    );
    assert!(
        shares[0] >= 3 && shares[1] >= 10 && shares[2] <= 5,
        "{shares:?}"
    );
}

impl Trial {
    fn decide(&self, policy: &Policy, call: &Call) -> Effect {
        decide(policy, Some(&self.catalogue), call)
    }

    fn compare(
        &self,
        finding: &Finding,
        text: &str,
        valid: &[Call],
        breaks: impl Fn(&Call) -> bool,
    ) -> Status {
        let context = format!("{finding:?}\n{}\n{text}", self.tools);
        match finding.status {
            Status::Proven => assert_eq!(valid.iter().find(|it| breaks(it)), None, "{context}"),
            Status::Vacuous => assert_eq!(valid.first(), None, "{context}"),
            Status::Refuted => {
                let call = call_of(finding.counterexample.as_ref().unwrap());
                assert!(
                    self.catalogue
                        .get("t")
                        .unwrap()
                        .check(&call.arguments)
                        .is_ok(),
                    "{context}"
                );
                assert!(breaks(&call), "{context}");
            }
            Status::Unknown => eprintln!("{:?}\n{context}", valid.iter().find(|it| breaks(it))),
        }
        finding.status
    }
}

fn load(entries: &str) -> Option<Policy> {
    Policy::parse(&format!("version = 1\n{entries}")).ok()
}

#[test]
fn claims_agree_with_brute_force() {
    trials(|trial, valid| {
        let effect = if trial.random.bool() { "hold" } else { "deny" };
        let tests = generate::tests(&mut trial.random);
        let text = format!(
            "{}[[claim]]\nid = 'c'\ntool = 't'\nat_least = '{effect}'\n{tests}",
            trial.rules.concat()
        );
        let policy = load(&text)?;
        let report = ask(Question::Claims(policy.source.clone()), Some(&trial.tools));
        let (claim, folders) = (&policy.claims[0], folders());
        let paths = PathFacts {
            links: &NoLinks,
            folders: &folders,
        };
        Some(trial.compare(&report.findings[0], &text, valid, |call| {
            claim.scope.eval(&claim.condition, call.into(), paths) != Truth::False
                && trial.decide(&policy, call) < claim.at_least
        }))
    });
}

#[test]
fn whole_tools_agree_with_brute_force() {
    trials(|trial, valid| {
        let text = trial.rules.concat() + "[[rule]]\nid = 'rest'\neffect = 'allow'\ntool = 't'";
        let policy = load(&text)?;
        let report = ask(
            Question::Tool(policy.source.clone(), "t".into()),
            Some(&trial.tools),
        );
        Some(trial.compare(&report.findings[0], &text, valid, |call| {
            trial.decide(&policy, call) != Effect::Allow
        }))
    });
}

#[test]
fn diffs_agree_with_brute_force() {
    trials(|trial, valid| {
        let old_text = trial.rules.concat();
        let changed = generate::rules(&mut trial.random)
            .pop()?
            .replace("id = 'r", "id = 'n");
        let new_text = trial.rules[trial.random.usize(..2)..].concat() + &changed;
        let (old, new) = (load(&old_text)?, load(&new_text)?);
        let findings = diff(&old_text, &new_text, Some(&trial.tools));
        let text = format!("{old_text}----\n{new_text}");
        Some(trial.compare(&findings[0], &text, valid, |call| {
            trial.decide(&new, call) < trial.decide(&old, call)
        }))
    });
}
