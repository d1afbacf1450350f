//! Which test settled a condition, in words that quote no argument value.

use std::fmt;

use serde_json::Value;

use super::Condition;
use crate::{Truth, World};

/// One test, and how it came out.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Finding {
    /// The value tested, such as `args.files[2]`.
    pub place: String,
    /// The test, such as `max = 500`.
    pub test: String,
    /// The test's own result, before any `not` around it.
    pub truth: Truth,
    /// Why the result is unknown.
    pub doubt: Option<&'static str>,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            place,
            test,
            truth,
            doubt,
        } = self;
        match truth {
            Truth::True => write!(f, "{place} meets `{test}`"),
            Truth::False => write!(f, "{place} fails `{test}`"),
            Truth::Unknown => write!(
                f,
                "`{test}` cannot be tested, as {place} {}",
                doubt.unwrap_or("is unknown")
            ),
        }
    }
}

impl Condition {
    /// The tests that account for this condition's result on a call's arguments.
    pub fn explain<'w>(&self, arguments: &Value, world: impl Into<World<'w>>) -> Vec<Finding> {
        let mut findings = Vec::new();
        self.account(Some(arguments), "args", world.into(), &mut findings);
        findings
    }

    fn account(
        &self,
        value: Option<&Value>,
        place: &str,
        world: World<'_>,
        findings: &mut Vec<Finding>,
    ) {
        let value = value.filter(|value| !value.is_null());
        let truth = self.eval(value, world);
        match (self, value) {
            (Self::AllOf(tests) | Self::AnyOf(tests), _) => {
                for test in tests.iter().filter(|test| test.eval(value, world) == truth) {
                    test.account(value, place, world, findings);
                }
                return;
            }
            (Self::Not(test), _) if !matches!(&**test, Self::OneOf(set) if !set.is_equals) => {
                return test.account(value, place, world, findings);
            }
            (Self::IfAbsent(_, test), Some(_)) => {
                return test.account(value, place, world, findings);
            }
            (Self::Field(name, test), Some(Value::Object(members))) => {
                return test.account(
                    members.get(name),
                    &format!("{place}.{name}"),
                    world,
                    findings,
                );
            }
            (Self::Every(test) | Self::Some(test), Some(Value::Array(items))) => {
                let took_every_item = truth == Truth::from(matches!(self, Self::Every(_)));
                let decisive = items
                    .iter()
                    .enumerate()
                    .find(|(_, item)| test.eval(Some(item), world) == truth);
                if let Some((index, item)) = decisive.filter(|_| !took_every_item) {
                    return test.account(Some(item), &format!("{place}[{index}]"), world, findings);
                }
            }
            (Self::EveryMention(kind, test), Some(Value::String(text))) if truth != Truth::True => {
                let mut found = kind.find(text).into_iter().map(Value::from).enumerate();
                if let Some((index, item)) =
                    found.find(|(_, it)| test.eval(Some(it), world) == truth)
                {
                    let place = format!("{} {} in {place}", kind.noun(), index + 1);
                    return test.account(Some(&item), &place, world, findings);
                }
            }
            _ => {}
        }
        let doubt = (truth == Truth::Unknown).then(|| self.doubt(value, world));
        let is_of_session = matches!(self, Self::HasLabel(_));
        findings.push(Finding {
            place: if is_of_session { "the session" } else { place }.into(),
            test: self.key(),
            truth,
            doubt,
        });
    }

    fn doubt(&self, value: Option<&Value>, world: World<'_>) -> &'static str {
        match (self, value) {
            (_, None) => "is absent or null",
            (Self::From(_) | Self::HasLabel(_), _) if world.memory.is_none() => "is not on record",
            (Self::Path(_), Some(Value::String(text))) => world.paths.doubt(text),
            (Self::Host(_), Some(Value::String(_))) => {
                "is not a plain web URL that every parser reads alike"
            }
            (Self::EmailDomain { .. }, Some(Value::String(_) | Value::Array(_))) => {
                "is not a plain list of mailboxes, or mixes listed domains with others"
            }
            (Self::Cidr(_), Some(Value::String(_))) => "is not an IP address",
            (_, Some(Value::String(_))) => "has the wrong type (text)",
            (_, Some(_)) => "has the wrong type",
        }
    }

    /// Operands that would give away the value are left out.
    fn key(&self) -> String {
        let key = match self {
            Self::Present(wanted) => return format!("present = {wanted}"),
            Self::IfAbsent(counts_as, _) => return format!("if_absent = {counts_as}"),
            Self::Compare(comparison, bound) => return format!("{} = {bound}", comparison.name()),
            Self::MinLength(least) => return format!("min_length = {least}"),
            Self::MaxLength(most) => return format!("max_length = {most}"),
            Self::From(sources) => return format!("from = {}", sources.join(", ")),
            Self::HasLabel(labels) => return format!("has_label = {}", labels.join(", ")),
            Self::EveryMention(kind, _) => kind.key(),
            Self::OneOf(set) if set.is_equals => "equals",
            Self::OneOf(_) => "one_of",
            Self::StartsWith(_) => "starts_with",
            Self::EndsWith(_) => "ends_with",
            Self::Contains(_) => "contains",
            Self::Matches(_) => "matches",
            Self::Path(patterns) if patterns.iter().any(|pattern| pattern.is_glob) => "glob",
            Self::Path(_) => "under",
            Self::Host(_) => "host",
            Self::EmailDomain { .. } => "email_domain",
            Self::Cidr(_) => "cidr",
            Self::Every(_) => "every",
            Self::Some(_) => "some",
            Self::Field(..) => "fields",
            Self::OnlyFields(_) => "only_fields",
            Self::Not(_) => "none_of",
            Self::AnyOf(_) => "any_of",
            Self::AllOf(_) => "all_of",
        };
        key.into()
    }
}
