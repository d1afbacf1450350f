//! Limits on running totals.

use serde_json::Value;

use crate::{Condition, Decimal, Digest, Effect, Millis, Review, Scope, Subject, json, text};

/// One `[[limit]]`. A subject counts unless the scope or condition is false of it.
#[derive(Clone, Debug)]
pub struct Limit {
    /// Unique in its policy; with the policy's path, it names the running total.
    pub id: String,
    /// What it is about.
    pub scope: Scope,
    /// Its `args` and `when`.
    pub condition: Condition,
    /// What is added up, and how much of it may pass.
    pub total: Total,
    /// Its `for_each`: one total for each combination of these, or one for all if empty.
    pub for_each: Vec<Partition>,
    /// Hold or deny.
    pub over: Effect,
    /// The author's words for agents and operators.
    pub reason: Option<String>,
    /// What a hold under this limit asks for.
    pub review: Review,
    /// Changes with the limit's content, but not with its layout.
    pub fingerprint: Digest,
}

/// A bound on a count or sum over a sliding window.
#[derive(Clone, Debug)]
pub struct Total {
    /// The keys that lead to the argument to add up; calls are counted if absent.
    pub sum: Option<Vec<String>>,
    /// The most that may pass in a window, inclusive.
    pub max: Decimal,
    /// The window's length.
    pub per: Millis,
}

/// Something that a limit keeps separate totals for.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Partition {
    /// Each agent.
    Agent,
    /// Each session, or each agent where no session is named.
    Session,
    /// Each value of the argument that these keys lead to.
    Argument(Vec<String>),
}

impl Total {
    /// What a call adds; nothing if its amount is absent, negative or not a number.
    pub fn amount(&self, arguments: &Value) -> Option<Decimal> {
        match &self.sum {
            None => Some(1.into()),
            Some(keys) => Decimal::from_json(follow(arguments, keys)?)
                .filter(|amount| *amount >= Decimal::default()),
        }
    }

    /// Whether `amount` still fits when `used` has passed in the window.
    pub fn admits(&self, used: &Decimal, amount: &Decimal) -> bool {
        used + amount <= self.max
    }
}

impl Partition {
    /// Which total a subject belongs to; nothing if the argument is absent or null.
    pub fn value(&self, subject: Subject<'_>) -> Option<String> {
        let call = subject.call;
        Some(match self {
            Self::Agent => call.agent.clone(),
            Self::Session => call.session.as_ref().unwrap_or(&call.agent).clone(),
            // Another spelling of a value must not open a fresh total.
            Self::Argument(keys) => match follow(subject.arguments(), keys)? {
                Value::Null => return None,
                Value::String(text) => text::fold(text.trim()).into_owned(),
                number @ Value::Number(_) => Decimal::from_json(number)?.to_string(),
                other @ (Value::Bool(_) | Value::Array(_) | Value::Object(_)) => {
                    json::canonical(other)
                }
            },
        })
    }
}

fn follow<'a>(arguments: &'a Value, keys: &[String]) -> Option<&'a Value> {
    keys.iter().try_fold(arguments, |value, key| {
        let members = value.as_object()?;
        let ambiguous = members.keys().any(|other| text::looks_like(other, key));
        members.get(key).filter(|_| !ambiguous)
    })
}
