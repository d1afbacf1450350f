//! The prover against the real gate, on every call of a small domain.

use fastrand::Rng;
use portcullis_gate_core::paths::NoLinks;
use portcullis_gate_core::{Call, Effect, PathFacts, Policy, Truth};
use portcullis_judge::proof::{Finding, Question, Status};
use portcullis_schema::Catalogue;
use serde_json::json;

use crate::ask::{ask, call_of, decide, diff, folders, one_tool};
use crate::generate;

/// `PROVER_SEEDS=5000` runs a longer search.
pub fn seeds() -> u64 {
    std::env::var("PROVER_SEEDS").map_or(40, |count| count.parse().unwrap())
}

struct Trial {
    random: Rng,
    tools: String,
    catalogue: Catalogue,
    rules: Vec<String>,
}

/// Runs `attempt` on each seed. It gives nothing where the loader refuses the random policy.
/// At most `most_unknown` percent of the answers may be unknown.
fn trials(most_unknown: usize, attempt: impl Fn(&mut Trial, &[Call]) -> Option<Status>) {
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
        statuses.extend(attempt(&mut trial, &calls));
    }
    let share = |status| statuses.iter().filter(|it| **it == status).count() * 100 / statuses.len();
    let shares = [Status::Proven, Status::Refuted, Status::Unknown].map(share);
    eprintln!(
        "of {}: {shares:?}% proven, refuted and unknown",
        statuses.len()
    );
    assert!(
        shares[0] >= 3 && shares[1] >= 10 && shares[2] <= most_unknown,
        "{shares:?}"
    );
}

impl Trial {
    fn compare_claim(&self, text: &str, calls: &[Call]) -> Option<Status> {
        let policy = load(text)?;
        let report = ask(Question::Claims(policy.source.clone()), Some(&self.tools));
        let (claim, folders) = (&policy.claims[0], folders());
        let paths = PathFacts {
            links: &NoLinks,
            folders: &folders,
        };
        Some(self.compare(&report.findings[0], text, calls, |call| {
            claim.scope.eval(&claim.condition, call.into(), paths) != Truth::False
                && self.decide(&policy, call) < claim.at_least
        }))
    }

    fn compare_diff(&self, old_text: &str, new_text: &str, calls: &[Call]) -> Option<Status> {
        let (old, new) = (load(old_text)?, load(new_text)?);
        let findings = diff(old_text, new_text, Some(&self.tools));
        let text = format!("{old_text}----\n{new_text}");
        Some(self.compare(&findings[0], &text, calls, |call| {
            self.decide(&new, call) < self.decide(&old, call)
        }))
    }

    fn decide(&self, policy: &Policy, call: &Call) -> Effect {
        decide(policy, Some(&self.catalogue), call)
    }

    fn compare(
        &self,
        finding: &Finding,
        text: &str,
        calls: &[Call],
        breaks: impl Fn(&Call) -> bool,
    ) -> Status {
        let context = format!("{finding:?}\n{}\n{text}", self.tools);
        let tool = self.catalogue.get("t").unwrap();
        let mut valid = calls.iter().filter(|it| tool.check(&it.arguments).is_ok());
        match finding.status {
            Status::Proven => assert_eq!(valid.find(|it| breaks(it)), None, "{context}"),
            Status::Vacuous => assert_eq!(valid.next(), None, "{context}"),
            Status::Refuted => {
                let call = call_of(finding.counterexample.as_ref().unwrap());
                assert!(tool.check(&call.arguments).is_ok(), "{context}");
                assert!(breaks(&call), "{context}");
            }
            Status::Unknown => eprintln!("{:?}\n{context}", valid.find(|it| breaks(it))),
        }
        finding.status
    }
}

fn load(entries: &str) -> Option<Policy> {
    Policy::parse(&format!("version = 1\n{entries}")).ok()
}

#[test]
fn claims_agree_with_brute_force() {
    trials(5, |trial, calls| {
        let effect = if trial.random.bool() { "hold" } else { "deny" };
        let tests = generate::tests(&mut trial.random);
        let text = format!(
            "{}[[claim]]\nid = 'c'\ntool = 't'\nat_least = '{effect}'\n{tests}",
            trial.rules.concat()
        );
        trial.compare_claim(&text, calls)
    });
}

#[test]
fn whole_tools_agree_with_brute_force() {
    trials(5, |trial, calls| {
        let text = trial.rules.concat() + "[[rule]]\nid = 'rest'\neffect = 'allow'\ntool = 't'";
        let policy = load(&text)?;
        let report = ask(
            Question::Tool(policy.source.clone(), "t".into()),
            Some(&trial.tools),
        );
        Some(trial.compare(&report.findings[0], &text, calls, |call| {
            trial.decide(&policy, call) != Effect::Allow
        }))
    });
}

#[test]
fn diffs_agree_with_brute_force() {
    trials(15, |trial, calls| {
        let old_text = trial.rules.concat();
        let changed = generate::rules(&mut trial.random)
            .pop()?
            .replace("id = 'r", "id = 'n");
        let new_text = trial.rules[trial.random.usize(..2)..].concat() + &changed;
        trial.compare_diff(&old_text, &new_text, calls)
    });
}

/// The rules of a trial, with the call itself allowed and judged by its actions.
fn with_actions(trial: &mut Trial) -> String {
    let allowed = "[[rule]]\nid = 'rest'\neffect = 'allow'\ntool = 't'\n";
    // Texts and lists of them, since other values are all alike to a declaration.
    let x = json!({ "type": ["string", "array", "object"], "items": { "type": "string" } });
    trial.tools = one_tool(&json!({ "properties": { "x": x, "y": {} } }));
    trial.catalogue = Catalogue::parse(&trial.tools).unwrap();
    let own = trial.rules.get(1).cloned().unwrap_or_default();
    own + allowed + &generate::action_rules(&mut trial.random).concat()
}

#[test]
fn claims_about_declared_tools_agree_with_brute_force() {
    trials(40, |trial, calls| {
        let effect = if trial.random.bool() { "hold" } else { "deny" };
        let test = generate::action_tests(&mut trial.random)
            .replace("path", "x")
            .replace("url", "x");
        let claim = format!("[[claim]]\nid = 'c'\ntool = 't'\nat_least = '{effect}'\n{test}");
        let text = with_actions(trial) + &claim;
        trial.compare_claim(&text, calls)
    });
}

#[test]
fn diffs_of_action_rules_agree_with_brute_force() {
    trials(40, |trial, calls| {
        let old_text = with_actions(trial);
        let mut new_text = with_actions(trial);
        if trial.random.bool() {
            let tests = generate::action_tests(&mut trial.random);
            let effect = if trial.random.bool() { "allow" } else { "deny" };
            new_text =
                format!("{old_text}[[rule]]\nid = 'n'\neffect = '{effect}'\naction = '*'\n{tests}");
        }
        trial.compare_diff(&old_text, &new_text, calls)
    });
}
