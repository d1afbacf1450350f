//! Calls with their actions, schemas, capabilities and facts, against `judge`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use portcullis_capability::{Chain, Refusal};
use portcullis_gate::identify;
use portcullis_gate_core::hold::{Ground, GroundKind};
use portcullis_gate_core::{Action, Call, Decimal, Digest, Effect, Policy};
use portcullis_judge::{Assessment, Brief, Definition, Guarded, Standing, Verdict};
use portcullis_schema::Tool;
use serde_json::{Value, json};

use crate::chains::{self, ISSUER, Period};
use crate::dice::Dice;
use crate::model::Batch;
use crate::{calls, holds, memories, policies};

const CASES_FOR_EACH_POLICY: usize = 20;

const PERIOD: Period = Period {
    start: 0,
    halfway: 2,
    end: 4,
};

pub const OUTCOMES: &[&str] = &[
    "allow",
    "hold",
    "deny",
    "allow with links",
    "hold with links",
    "deny with links",
    "allow with actions",
    "hold with actions",
    "deny with actions",
    "held by a rule",
    "held by a limit",
    "held by a pin",
    "held by a link",
    "no policy",
    "invalid arguments",
    "unknown issuer",
    "bad signature",
    "unlinked",
    "too deep",
    "not yet valid",
    "expired",
    "revoked",
    "wrong audience",
    "an undefined name",
    "labelled",
];

/// What every batch shares.
pub struct Court {
    tool: Arc<Tool>,
    guarded: Guarded,
    /// Under this policy, only the built-in rules can object.
    permissive: Policy,
}

impl Court {
    pub fn new(dice: &Dice) -> Result<Self> {
        let schema = json!({ "required": ["note"], "additionalProperties": true });
        let definition = json!({ "name": "pay", "inputSchema": schema });
        let permissive = policies::policy(dice, policies::fallbacks().into(), Vec::new());
        Ok(Self {
            tool: Arc::new(Tool::parse(&definition.to_string())?),
            guarded: Guarded {
                settings: vec!["/etc/hosts".into()],
                ..Guarded::default()
            },
            permissive: policies::load(&permissive)?,
        })
    }

    pub fn batch(&self, dice: &Dice) -> Result<Batch> {
        let written = memories::labelling(dice, policies::lenient(dice, 92), 15);
        let written = policies::for_the_gate(dice, written);
        let policy = policies::load(&written)?;
        let chain = chains::generate(dice, PERIOD, self.tool.digest())?;
        let tokens = chain.credentials.iter().map(|it| it.token().clone());
        let verified: Vec<_> = tokens
            .map(|token| token.verify(|key| *key == *ISSUER).map(Arc::new))
            .collect();

        let setting = json!({ "suite": "decisions", "policy": written, "chain": chain.described });
        let mut batch = Batch::new(setting);
        for _ in 0..CASES_FOR_EACH_POLICY {
            let links = chain.depth(dice);
            let capability = verified.iter().take(links).next_back();
            let proposed = call(dice);
            let mut call = proposed.clone();
            if let Some(Ok(chain)) = capability {
                identify(&mut call, chain);
            }
            let actions = dice.several(0, dice.pick(&[0, 3]), || calls::action(dice));
            let definition = self.definition(dice);
            let valid = definition
                .tool()
                .map(|it| it.check(&call.arguments).is_ok());
            let loaded = dice.percent(98);
            let memory = memories::memory(dice);
            let assessment = Brief {
                memory: &memory,
                definition: &definition,
                policy: loaded.then_some(&policy).ok_or("it does not load"),
                capability,
                guarded: &self.guarded,
                ..Brief::new(&call, &policy)
            }
            .assess_with(&actions);
            let (standing, used) = standing(dice, &assessment, &chain.ids)?;
            let verdict = assessment.settle(&standing);
            let can_run = verdict.effect != Effect::Deny;
            let labels: Vec<_> = assessment.labels.iter().filter(|_| can_run).collect();

            batch.case(
                json!({
                    "call": calls::describe(&proposed),
                    "actions": actions.iter().map(calls::describe_action).collect::<Value>(),
                    "links": links,
                    "loaded": loaded,
                    "defined": !matches!(definition, Definition::Missing),
                    "schema": self.tool.digest(),
                    "valid": valid,
                    "builtIn": self.built_in(&call, &actions),
                    "now": standing.now,
                    "revoked": standing.revoked,
                    "stopped": standing.stopped,
                    "changedDefinition": standing.changed_definition.is_some(),
                    "used": used,
                    "memory": memory,
                }),
                json!({
                    "effect": verdict.effect,
                    "grounds": summaries(&verdict.grounds),
                    "labels": labels,
                }),
            );
            tally(&mut batch, &verdict, links > 0, !actions.is_empty());
            let refusal = capability.and_then(|chain| refusal(chain, &call, &standing));
            let no_policy = (!loaded).then_some("no policy");
            let invalid = (valid == Some(false)).then_some("invalid arguments");
            let chain = capability.and_then(|chain| chain.as_deref().ok());
            let undefined = chain.and_then(|chain| undefined_name(chain, &policy));
            let labelled = labels.first().map(|_| "labelled");
            for cause in [refusal, no_policy, invalid, undefined, labelled]
                .into_iter()
                .flatten()
            {
                batch.saw(cause);
            }
        }
        Ok(batch)
    }

    fn definition(&self, dice: &Dice) -> Definition {
        match dice.between(1, 50) {
            1 => Definition::Missing,
            2..=15 => Definition::Known(Arc::clone(&self.tool)),
            _ => Definition::Unchecked,
        }
    }

    /// The built-in rules are a parameter of the model.
    fn built_in(&self, call: &Call, actions: &[Action]) -> Value {
        let brief = Brief {
            guarded: &self.guarded,
            ..Brief::new(call, &self.permissive)
        };
        let Verdict {
            effect, grounds, ..
        } = brief.assess_with(actions).verdict;
        let grounds: Value = grounds.iter().map(holds::describe).collect();
        json!({ "effect": effect, "grounds": grounds })
    }
}

fn call(dice: &Dice) -> Call {
    let mut call = calls::call(dice);
    if dice.percent(1) {
        call.arguments = json!([]);
    }
    call
}

/// What a store might say, and for the model what has been used under each id.
fn standing(dice: &Dice, assessment: &Assessment, links: &[Digest]) -> Result<(Standing, Value)> {
    let mut standing = Standing {
        now: dice.between(0, 3).into(),
        revoked: dice.subset(links, 3),
        stopped: dice.percent(2),
        changed_definition: dice.percent(4).then(Digest::default),
        ..Standing::default()
    };
    let mut used = BTreeMap::new();
    for charge in &assessment.charges {
        let amount: Value = dice
            .pick(&["0", "0", "0", "0.1", "0.2", "1", "2", "25"])
            .parse()?;
        let amount = used.entry(&charge.id).or_insert(amount);
        standing.used.extend(Decimal::from_json(amount));
    }
    Ok((standing, json!(used)))
}

/// Grounds in a form that does not depend on their order.
fn summaries(grounds: &[Ground]) -> BTreeSet<String> {
    let summary = |ground| holds::describe(ground).to_string();
    grounds.iter().map(summary).collect()
}

fn tally(batch: &mut Batch, verdict: &Verdict, has_links: bool, has_actions: bool) {
    let effect = verdict.effect.name();
    batch.saw(effect);
    if has_links {
        batch.saw(format!("{effect} with links"));
    }
    if has_actions {
        batch.saw(format!("{effect} with actions"));
    }
    for ground in &verdict.grounds {
        batch.saw(match (ground.link, ground.kind) {
            (Some(_), _) => "held by a link",
            (None, GroundKind::Rule) => "held by a rule",
            (None, GroundKind::Limit) => "held by a limit",
            (None, GroundKind::Pin) => "held by a pin",
        });
    }
}

/// For the report, whether a link tests a source or label that the policy lacks.
fn undefined_name(chain: &Chain, policy: &Policy) -> Option<&'static str> {
    let mut rules = chain.links().iter().flat_map(|it| it.policy.rules.all());
    let is_undefined = rules.any(|rule| policy.provenance.defines(&rule.condition).is_err());
    is_undefined.then_some("an undefined name")
}

/// For the report, what is wrong with a capability.
fn refusal(
    chain: &Result<Arc<Chain>, Refusal>,
    call: &Call,
    standing: &Standing,
) -> Option<&'static str> {
    let is_revoked = |link| standing.revoked.contains(&link);
    let check = |chain: Arc<Chain>| chain.check(standing.now, call.server.as_deref(), is_revoked);
    let refusal = chain.clone().and_then(check).err()?;
    Some(match refusal {
        Refusal::UnknownIssuer => "unknown issuer",
        Refusal::BadSignature(_) => "bad signature",
        Refusal::Unlinked(_) => "unlinked",
        Refusal::TooDeep(_) => "too deep",
        Refusal::NotYetValid(_) => "not yet valid",
        Refusal::Expired(_) => "expired",
        Refusal::Revoked(_) => "revoked",
        Refusal::WrongAudience(_) => "wrong audience",
        _ => return None,
    })
}
