//! The condition language that rules, limits, claims and capabilities share.

mod explain;
mod host;
mod mail;
mod operands;

pub use explain::Finding;
pub use host::{BadHostPattern, Destination, HostPattern};
pub use ipnet::IpNet;
pub use mail::mail_domains;
pub use operands::{Comparison, Pattern, ValueSet};
use serde_json::Value;

use crate::paths::PathPattern;
use crate::provenance::{Mention, comparable};
use crate::{Decimal, Truth, World, text};

/// A test of one JSON value. Null counts as absent. Unless a variant says otherwise, a value that
/// is absent, of the wrong type or unparsable gives unknown.
#[derive(Clone, Debug)]
pub enum Condition {
    /// `present`. Never unknown.
    Present(bool),
    /// `if_absent`: this truth for an absent value, and the other tests for any other.
    IfAbsent(bool, Box<Condition>),
    /// `equals` and `one_of`; negated, `none_of`.
    OneOf(ValueSet),
    /// `min`, `max`, `above` and `below`.
    Compare(Comparison, Decimal),
    /// `starts_with`.
    StartsWith(String),
    /// `ends_with`.
    EndsWith(String),
    /// `contains`.
    Contains(String),
    /// `matches`.
    Matches(Pattern),
    /// `min_length`, in Unicode code points.
    MinLength(usize),
    /// `max_length`, in Unicode code points.
    MaxLength(usize),
    /// `under` and `glob`.
    Path(Vec<PathPattern>),
    /// `host`.
    Host(Vec<HostPattern>),
    /// `email_domain`: every mailbox, in a text or a list of texts, is in one of the domains.
    EmailDomain {
        /// The domains.
        domains: Vec<HostPattern>,
        /// The list is there to stop mail: in a deny or hold rule, or negated in an allow rule.
        /// Then a mix of listed and other mailboxes is unknown, so that adding a recipient cannot
        /// lift the block, and no mailbox at all is false.
        blocks: bool,
    },
    /// `cidr`.
    Cidr(Vec<IpNet>),
    /// `from`: one of these sources gave this very text or number in the session.
    From(Vec<String>),
    /// `has_label`: the session has one of these labels, whatever the value.
    HasLabel(Vec<String>),
    /// `every_link` and `every_address`: true of each one in a text, and so of a text with none.
    EveryMention(Mention, Box<Condition>),
    /// `every`.
    Every(Box<Condition>),
    /// `some`.
    Some(Box<Condition>),
    /// One entry of `fields` or `args`.
    Field(String, Box<Condition>),
    /// `only_fields` and `only_args`: no other member, not even a null one.
    OnlyFields(Vec<String>),
    /// `not`.
    Not(Box<Condition>),
    /// `any_of`.
    AnyOf(Vec<Condition>),
    /// `all_of`, and the tests of one table.
    AllOf(Vec<Condition>),
}

impl Condition {
    /// Tests a value, which may be absent.
    pub fn eval<'w>(&self, value: Option<&Value>, world: impl Into<World<'w>>) -> Truth {
        self.eval_in(value, world.into())
    }

    fn eval_in(&self, value: Option<&Value>, world: World<'_>) -> Truth {
        let World { paths, memory } = world;
        let value = value.filter(|value| !value.is_null());
        let text = value.and_then(Value::as_str);
        let items = value.and_then(Value::as_array);
        let members = value.and_then(Value::as_object);
        match self {
            Self::Present(wanted) => (value.is_some() == *wanted).into(),
            Self::IfAbsent(counts_as, _) if value.is_none() => (*counts_as).into(),
            Self::IfAbsent(_, otherwise) => otherwise.eval_in(value, world),
            Self::OneOf(set) => known(value, |value| set.contains(value)),
            Self::Compare(comparison, bound) => value
                .and_then(Decimal::from_json)
                .map(|number| comparison.holds(&number, bound))
                .into(),
            Self::StartsWith(start) => text.map(|text| text.starts_with(start)).into(),
            Self::EndsWith(end) => text.map(|text| text.ends_with(end)).into(),
            Self::Contains(part) => text.map(|text| text.contains(part)).into(),
            Self::Matches(pattern) => text.map(|text| pattern.matches(text)).into(),
            Self::MinLength(least) => text.map(|text| text.chars().count() >= *least).into(),
            Self::MaxLength(most) => text.map(|text| text.chars().count() <= *most).into(),
            Self::Path(patterns) => known(text.and_then(|text| paths.read(text)), |path| {
                path.matches(patterns, paths)
            }),
            Self::Host(patterns) => known(text.and_then(Destination::parse), |destination| {
                Truth::any(patterns.iter().map(|pattern| pattern.matches(&destination)))
            }),
            Self::EmailDomain { domains, blocks } => {
                known(value, |value| mail::all_within(value, domains, *blocks))
            }
            Self::Cidr(networks) => known(text, |text| host::within_networks(text, networks)),
            Self::From(sources) => memory
                .zip(value.and_then(comparable))
                .map(|(memory, value)| sources.iter().any(|source| memory.gave(source, &value)))
                .into(),
            Self::HasLabel(labels) => memory
                .map(|memory| labels.iter().any(|label| memory.labels.contains(label)))
                .into(),
            Self::EveryMention(kind, test) => known(text, |text| {
                let found = kind.find(text).into_iter();
                Truth::all(found.map(|item| test.eval_in(Some(&item.into()), world)))
            }),
            Self::Every(test) => known(items, |items| {
                Truth::all(items.iter().map(|item| test.eval_in(Some(item), world)))
            }),
            Self::Some(test) => known(items, |items| {
                Truth::any(items.iter().map(|item| test.eval_in(Some(item), world)))
            }),
            Self::Field(name, test) => {
                known(members, |members| test.eval_in(members.get(name), world))
            }
            Self::OnlyFields(names) => members
                .map(|members| members.keys().all(|key| names.contains(key)))
                .into(),
            Self::Not(test) => !test.eval_in(value, world),
            Self::AnyOf(tests) => Truth::any(tests.iter().map(|test| test.eval_in(value, world))),
            Self::AllOf(tests) => Truth::all(tests.iter().map(|test| test.eval_in(value, world))),
        }
    }

    /// Whether it tests nothing, like that of a rule with no `args`.
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::AllOf(tests) if tests.iter().all(Self::is_empty))
    }

    /// The conditions directly inside this one.
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::IfAbsent(_, test)
            | Self::EveryMention(_, test)
            | Self::Every(test)
            | Self::Some(test)
            | Self::Field(_, test)
            | Self::Not(test) => std::slice::from_ref(test),
            Self::AnyOf(tests) | Self::AllOf(tests) => tests,
            Self::Present(_)
            | Self::OneOf(_)
            | Self::Compare(..)
            | Self::StartsWith(_)
            | Self::EndsWith(_)
            | Self::Contains(_)
            | Self::Matches(_)
            | Self::MinLength(_)
            | Self::MaxLength(_)
            | Self::Path(_)
            | Self::Host(_)
            | Self::EmailDomain { .. }
            | Self::Cidr(_)
            | Self::From(_)
            | Self::HasLabel(_)
            | Self::OnlyFields(_) => &[],
        }
    }

    /// A tested field that `value` also spells in another letter case. A server that folds case
    /// would read that member, which no test has seen.
    pub fn impersonated_field(&self, value: &Value) -> Option<&str> {
        let inside = |value| {
            self.parts()
                .iter()
                .find_map(|part| part.impersonated_field(value))
        };
        if let Self::Field(name, _) = self {
            let members = value.as_object()?;
            if members.keys().any(|key| text::looks_like(key, name)) {
                return Some(name);
            }
            inside(members.get(name)?)
        } else if matches!(self, Self::Every(_) | Self::Some(_)) {
            value.as_array()?.iter().find_map(inside)
        } else {
            inside(value)
        }
    }
}

fn known<T>(value: Option<T>, test: impl FnOnce(T) -> Truth) -> Truth {
    value.map_or(Truth::Unknown, test)
}
