//! What a call would add to running totals.

use std::collections::BTreeMap;
use std::time::Duration;

use portcullis_gate_core::hold::{Ground, GroundKind};
use portcullis_gate_core::{
    Decimal, Digest, Effect, Limit, Millis, Review, Rule, Ruling, Subject, Total, Truth, World,
    json,
};
use serde_json::Value;

use crate::Verdict;
use crate::rules::Authority;

/// An amount to add to one running total, if the total admits it.
#[derive(Clone, Debug)]
pub struct Charge {
    /// The capability link that the total belongs to; absent for the gate's policy.
    pub link: Option<Digest>,
    /// The id of the limit, or of the rule that refuses repeats.
    pub id: String,
    /// Whether it is a rule's `no_repeat_within`, which counts each distinct call on its own.
    pub is_repeat: bool,
    /// Which of the limit's totals. These can be argument values.
    pub part: Vec<String>,
    /// How much.
    pub amount: Decimal,
    /// The bound and its window.
    pub total: Total,
    over: Effect,
    reason: Option<String>,
    review: Review,
    fingerprint: Digest,
}

impl Authority<'_> {
    pub(crate) fn charges(
        &self,
        ruling: &Ruling<'_>,
        subject: Subject<'_>,
        world: World<'_>,
    ) -> Result<Vec<Charge>, Verdict> {
        let repeats = ruling
            .matched
            .iter()
            .filter_map(|(rule, _)| Some(self.repeat(rule, rule.no_repeat_within?, subject)));
        let limits = self
            .policy
            .limits
            .iter()
            .filter(|limit| limit.scope.eval(&limit.condition, subject, world) != Truth::False);
        repeats
            .map(Ok)
            .chain(limits.map(|limit| self.charge(limit, subject)))
            .collect()
    }

    fn charge(&self, limit: &Limit, subject: Subject<'_>) -> Result<Charge, Verdict> {
        let refuse = |problem: &str| {
            Verdict::by_rule(
                Effect::Deny,
                &limit.id,
                format!("limit `{}` {problem}", limit.id),
            )
        };
        let amount = limit.total.amount(subject.arguments()).ok_or_else(|| {
            let place = limit.total.sum.as_deref().unwrap_or_default().join(".");
            refuse(&format!(
                "adds up args.{place}, which is absent, negative or not a number"
            ))
        })?;
        let part = limit
            .for_each
            .iter()
            .map(|partition| partition.value(subject))
            .collect::<Option<_>>();
        Ok(Charge {
            link: self.link,
            id: limit.id.clone(),
            is_repeat: false,
            part: part
                .ok_or_else(|| refuse("is kept for each value of an argument that is absent"))?,
            amount,
            total: limit.total.clone(),
            over: limit.over,
            reason: limit.reason.clone(),
            review: limit.review.clone(),
            fingerprint: limit.fingerprint,
        })
    }

    fn repeat(&self, rule: &Rule, within: Millis, Subject { call, .. }: Subject<'_>) -> Charge {
        let server = call.server.clone().unwrap_or_default();
        Charge {
            link: self.link,
            id: rule.id.clone(),
            is_repeat: true,
            part: vec![
                call.agent.clone(),
                server,
                call.name().into(),
                json::canonical(&without_trailing_zeros(&call.arguments)),
            ],
            amount: 1.into(),
            total: Total {
                sum: None,
                max: 1.into(),
                per: within,
            },
            over: Effect::Deny,
            reason: None,
            review: Review::default(),
            fingerprint: rule.fingerprint,
        }
    }
}

/// A retry that writes `12.50` for `12.5` is the same call.
fn without_trailing_zeros(value: &Value) -> Value {
    match value {
        Value::Number(number) => {
            let digits = number.as_str();
            let has_plain_fraction = digits.contains('.') && !digits.contains('e');
            let shortest = digits.trim_end_matches('0').trim_end_matches('.');
            let shortest = shortest.parse().ok().filter(|_| has_plain_fraction);
            Value::Number(shortest.unwrap_or_else(|| number.clone()))
        }
        Value::Array(items) => items.iter().map(without_trailing_zeros).collect(),
        Value::Object(members) => members
            .iter()
            .map(|(key, member)| (key.as_str(), without_trailing_zeros(member)))
            .collect(),
        Value::Null | Value::Bool(_) | Value::String(_) => value.clone(),
    }
}

impl Charge {
    /// Two actions of one call may draw on the same total, and must fit into it together.
    pub(crate) fn combine(charges: Vec<Self>) -> Vec<Self> {
        let mut places = BTreeMap::new();
        let mut combined: Vec<Self> = Vec::new();
        for charge in charges {
            let total = (
                charge.link,
                charge.id.clone(),
                charge.is_repeat,
                charge.part.clone(),
            );
            let place = *places.entry(total).or_insert(combined.len());
            match combined.get_mut(place) {
                Some(_) if charge.is_repeat => {}
                Some(earlier) => earlier.amount = &earlier.amount + &charge.amount,
                None => combined.push(charge),
            }
        }
        combined
    }

    /// What the limit says when `used` has already passed in its window, if it objects.
    pub(crate) fn objection(&self, used: &Decimal) -> Option<Verdict> {
        if self.total.admits(used, &self.amount) {
            return None;
        }
        let Self {
            id,
            total: Total { max, per, .. },
            amount,
            ..
        } = self;
        let window = humantime::format_duration(Duration::from_millis(per.unsigned_abs()));
        if self.is_repeat {
            return Some(Verdict::by_rule(
                Effect::Deny,
                id,
                format!("an identical call was released in the last {window}"),
            ));
        }
        let exceeded = format!("limit `{id}` of {max} in {window} would be exceeded");
        let reason = self
            .reason
            .as_ref()
            .map_or(exceeded.clone(), |reason| format!("{reason}: {exceeded}"));
        let verdict = match self.over {
            Effect::Hold => Verdict::hold(Ground {
                kind: GroundKind::Limit,
                link: self.link,
                id: id.clone(),
                fingerprint: self.fingerprint,
                reason,
                review: self.review.clone(),
            }),
            Effect::Allow | Effect::Deny => Verdict::by_rule(Effect::Deny, id, reason),
        };
        Some(verdict.with_detail(format!("{used} used, and this call adds {amount}")))
    }
}
