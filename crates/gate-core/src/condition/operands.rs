//! What values are compared with: sets, bounds and regular expressions.

use std::collections::BTreeSet;
use std::mem::discriminant;

use foldhash::HashSet;
use regex::{Regex, RegexBuilder};
use serde_json::Value;

use crate::{Decimal, Truth, json};

/// The values of `equals`, `one_of` or `none_of`.
#[derive(Clone, Debug, Default)]
pub struct ValueSet {
    /// The texts.
    pub texts: HashSet<String>,
    /// The numbers.
    pub numbers: BTreeSet<Decimal>,
    /// The booleans, lists and objects.
    pub others: Vec<Value>,
    /// Whether it was written as `equals`, which matters only to explanations.
    pub is_equals: bool,
}

impl ValueSet {
    /// Whether `value` is in the set. It is unknown if the set has members, but none of its type.
    pub fn contains(&self, value: &Value) -> Truth {
        if self.texts.is_empty() && self.numbers.is_empty() && self.others.is_empty() {
            return Truth::False;
        }
        match value {
            Value::String(text) => (!self.texts.is_empty()).then(|| self.texts.contains(text)),
            Value::Number(_) => Decimal::from_json(value)
                .filter(|_| !self.numbers.is_empty())
                .map(|number| self.numbers.contains(&number)),
            Value::Null | Value::Bool(_) | Value::Array(_) | Value::Object(_) => {
                let comparable = self
                    .others
                    .iter()
                    .filter(|other| discriminant(*other) == discriminant(value));
                comparable.map(|other| json::same(other, value)).max()
            }
        }
        .into()
    }
}

impl FromIterator<Value> for ValueSet {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        let mut set = Self::default();
        for value in values {
            if let Some(number) = Decimal::from_json(&value) {
                set.numbers.insert(number);
            } else if let Value::String(text) = value {
                set.texts.insert(text);
            } else {
                set.others.push(value);
            }
        }
        set
    }
}

/// How a number must lie against a bound.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Comparison {
    /// At least the bound.
    Min,
    /// At most the bound.
    Max,
    /// More than the bound.
    Above,
    /// Less than the bound.
    Below,
}

impl Comparison {
    /// Whether `number` lies so against `bound`.
    pub fn holds(self, number: &Decimal, bound: &Decimal) -> bool {
        match self {
            Self::Min => number >= bound,
            Self::Max => number <= bound,
            Self::Above => number > bound,
            Self::Below => number < bound,
        }
    }

    /// Its key in a policy.
    pub fn name(self) -> &'static str {
        match self {
            Self::Min => "min",
            Self::Max => "max",
            Self::Above => "above",
            Self::Below => "below",
        }
    }
}

/// A regular expression that must match a whole text. In it, `.` also matches a line break, so
/// that a second line cannot carry a value past `.*secret.*`.
#[derive(Clone, Debug)]
pub struct Pattern(Regex);

impl Pattern {
    /// Compiles an expression in the syntax of the `regex` crate.
    pub fn new(expression: &str) -> Result<Self, regex::Error> {
        Self::within(expression, 10 << 20)
    }

    /// Fails if the compiled expression would take more than this many bytes.
    pub(crate) fn within(expression: &str, bytes: usize) -> Result<Self, regex::Error> {
        // On its own first: `a)|(b` would escape the anchors.
        regex_syntax::parse(expression).map_err(|error| regex::Error::Syntax(error.to_string()))?;
        RegexBuilder::new(&format!(r"\A(?s:{expression})\z"))
            .size_limit(bytes)
            .build()
            .map(Self)
    }

    /// Whether the whole of `text` matches.
    pub fn matches(&self, text: &str) -> bool {
        self.0.is_match(text)
    }

    /// The expression as its author wrote it.
    pub fn as_written(&self) -> &str {
        let inner = self.anchored().strip_prefix(r"\A(?s:");
        inner
            .and_then(|it| it.strip_suffix(r")\z"))
            .unwrap_or_default()
    }

    /// The expression as compiled, with its anchors and flags.
    pub fn anchored(&self) -> &str {
        self.0.as_str()
    }
}
