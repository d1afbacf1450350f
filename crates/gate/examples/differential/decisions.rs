//! Calls with their schemas and facts, against the whole decision of `judge`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use portcullis_gate_core::hold::{Ground, GroundKind};
use portcullis_gate_core::{Decimal, Digest, Effect};
use portcullis_judge::{Brief, Definition, Standing};
use portcullis_schema::Tool;
use serde_json::{Value, json};

use crate::dice::Dice;
use crate::model::Batch;
use crate::{calls, policies};

const CASES_FOR_EACH_POLICY: usize = 20;

pub const OUTCOMES: &[&str] = &[
    "allow",
    "hold",
    "deny",
    "held by a rule",
    "held by a limit",
    "held by a pin",
    "denied by a limit",
    "no policy",
    "invalid arguments",
];

static TOOL: LazyLock<Option<Arc<Tool>>> = LazyLock::new(|| {
    let schema = json!({ "required": ["note"], "additionalProperties": true });
    let definition = json!({ "name": "pay", "inputSchema": schema });
    Tool::parse(&definition.to_string()).ok().map(Arc::new)
});

/// A policy that lets a fair share of calls through.
pub fn lenient_policy(dice: &Dice) -> Value {
    let mut rules = dice.several(0, 3, || policies::rule(dice));
    rules.extend(dice.subset(&policies::fallbacks(), 92));
    let limits = dice.several(0, 2, || policies::limit(dice));
    policies::policy(dice, rules, limits)
}

pub fn batch(dice: &Dice) -> Result<Batch> {
    let written = lenient_policy(dice);
    let policy = policies::load(&written)?;
    let mut batch = Batch::new(json!({ "suite": "decisions", "policy": written }));
    for _ in 0..CASES_FOR_EACH_POLICY {
        let mut call = calls::call(dice);
        if dice.percent(1) {
            call.arguments = json!([]);
        }
        let definition = match dice.between(1, 50) {
            1 => Definition::Missing,
            2..=15 => TOOL.clone().map_or(Definition::Missing, Definition::Known),
            _ => Definition::Unchecked,
        };
        let loaded = dice.percent(98);
        let brief = Brief {
            definition: &definition,
            policy: loaded.then_some(&policy).ok_or("it does not load"),
            ..Brief::new(&call, &policy)
        };
        let assessment = brief.assess();

        let mut used = BTreeMap::new();
        let mut standing = Standing {
            stopped: dice.percent(2),
            changed_definition: dice.percent(4).then(Digest::default),
            ..Standing::default()
        };
        for charge in &assessment.charges {
            let amount = dice.pick(&["0", "0", "0", "0.1", "0.2", "1", "2", "25"]);
            let amount = used
                .entry(charge.id.clone())
                .or_insert(amount.parse::<Value>()?);
            standing.used.extend(Decimal::from_json(amount));
        }
        let verdict = assessment.settle(&standing);

        let valid = definition
            .tool()
            .map(|it| it.check(&call.arguments).is_ok());
        batch.case(
            json!({
                "call": calls::describe(&call),
                "loaded": loaded,
                "defined": !matches!(definition, Definition::Missing),
                "valid": valid,
                "stopped": standing.stopped,
                "changedDefinition": standing.changed_definition.is_some(),
                "used": used,
            }),
            json!({ "effect": verdict.effect, "grounds": summaries(&verdict.grounds) }),
        );

        batch.saw(verdict.effect.name());
        for ground in &verdict.grounds {
            batch.saw(match ground.kind {
                GroundKind::Rule => "held by a rule",
                GroundKind::Limit => "held by a limit",
                GroundKind::Pin => "held by a pin",
            });
        }
        let over_limit = verdict.effect == Effect::Deny && !standing.stopped;
        if over_limit && assessment.verdict.effect != Effect::Deny {
            batch.saw("denied by a limit");
        }
        if !loaded {
            batch.saw("no policy");
        }
        if valid == Some(false) {
            batch.saw("invalid arguments");
        }
    }
    Ok(batch)
}

/// Grounds in a form that does not depend on their order.
fn summaries(grounds: &[Ground]) -> BTreeSet<String> {
    let summary = |ground| crate::holds::describe(ground).to_string();
    grounds.iter().map(summary).collect()
}
