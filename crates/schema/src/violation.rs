//! Why arguments were refused, once for the record and once for the agent.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use portcullis_gate_core::text;
use serde_json::Value;

use crate::Unusable;
use crate::shape::Shape;

const MAX_NAME: usize = 100;
const MAX_DETAIL: usize = 1000;

/// What is wrong with a call's arguments. It displays as its reason.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("{reason}")]
pub struct Violation {
    reason: String,
    detail: String,
}

impl Violation {
    /// The cause, fit for a receipt: it quotes only what the schema says.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The cause for the agent, which may quote its own keys and values.
    pub fn detail(&self) -> &str {
        &self.detail
    }

    fn new(reason: &str, detail: &str) -> Self {
        let tidy = |words| text::printable(&text::clip(words, MAX_DETAIL)).into();
        Self {
            reason: tidy(reason),
            detail: tidy(detail),
        }
    }

    fn plain(reason: &str) -> Self {
        Self::new(reason, reason)
    }

    pub(crate) fn unusable(cause: &Unusable) -> Self {
        Self::plain(&format!("the tool is disabled, as {cause}"))
    }

    pub(crate) fn not_an_object() -> Self {
        Self::plain("the arguments must be a JSON object")
    }

    pub(crate) fn unexplained() -> Self {
        Self::plain("the arguments do not match the tool's schema")
    }

    pub(crate) fn look_alike(key: &str, declared: &str) -> Self {
        let (key, declared) = (quoted(key), quoted(declared));
        Self::new(
            &format!(
                "a key differs from the declared {declared} only in letter case or Unicode form"
            ),
            &format!("the key {key} could be mistaken for {declared}; spell it as declared"),
        )
    }

    /// A misspelt argument is both undeclared and missing, and both are worth saying.
    pub(crate) fn undeclared(key: &str, declared: &[&str], also: Option<Self>) -> Self {
        let reason = "an argument is not declared in the tool's schema";
        let nearest = text::nearest(&text::clip(key, MAX_NAME), declared.iter().copied());
        let advice = nearest.map_or_else(
            || format!("it has {}", declared.join(", ")),
            |name| format!("did you mean {}?", quoted(name)),
        );
        let detail = format!("the tool has no argument {}; {advice}", quoted(key));
        match also {
            None => Self::new(reason, &detail),
            Some(also) => Self::new(
                &format!("{}, and {reason}", also.reason),
                &format!("{}, and {detail}", also.detail),
            ),
        }
    }

    pub(crate) fn invalid(error: &ValidationError<'_>, arguments: &Value, shape: &Shape) -> Self {
        let (safe, full) = places(error, arguments, shape);
        if let ValidationErrorKind::Required { property } = error.kind() {
            let missing = |place| {
                let name = joined(place, property.as_str().unwrap_or_default());
                format!("the required argument `{name}` is missing")
            };
            return Self::new(&missing(&safe), &missing(&full));
        }
        let subject = |place: &str| match place {
            "" => "the object of arguments".into(),
            place => format!("the argument `{place}`"),
        };
        let reason = if matches!(error.kind(), ValidationErrorKind::Type { .. }) {
            error.masked_with(subject(&safe)).to_string()
        } else {
            let keyword = error.kind().keyword();
            format!("{} fails the schema's `{keyword}`", subject(&safe))
        };
        Self::new(&reason, &format!("{}: {}", subject(&full), cause(error)))
    }
}

/// The validator's own words. For a choice of schemas, they say what each one wanted.
fn cause(error: &ValidationError<'_>) -> String {
    if let ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } =
        error.kind()
    {
        let branches = context.iter().filter_map(|errors| errors.first());
        return branches
            .take(4)
            .map(cause)
            .collect::<Vec<_>>()
            .join(", and ");
    }
    let value = error.instance().to_string();
    error.masked_with(text::clip(&value, MAX_NAME)).to_string()
}

/// Where an error is: with `*` for each undeclared key, and in full.
fn places(error: &ValidationError<'_>, arguments: &Value, shape: &Shape) -> (String, String) {
    let (mut safe, mut full) = (String::new(), String::new());
    let (mut value, mut view) = (arguments, shape.top().clone());
    // A pointer does not tell an index from a key made of digits, but the value does.
    for step in error.instance_path().as_str().split('/').skip(1) {
        let key = step.replace("~1", "/").replace("~0", "~");
        let item = key.parse().ok().and_then(|at: usize| value.get(at));
        if let Some(item) = item {
            (safe, full) = (format!("{safe}[{key}]"), format!("{full}[{key}]"));
            (value, view) = (item, shape.item(&view));
        } else {
            safe = joined(
                &safe,
                if shape.declares(&view, &key) {
                    &key
                } else {
                    "*"
                },
            );
            full = joined(&full, &key);
            value = value.get(&key).unwrap_or(&Value::Null);
            view = shape.member(&view, &key);
        }
    }
    (safe, full)
}

fn joined(place: &str, key: &str) -> String {
    let dot = if place.is_empty() { "" } else { "." };
    format!("{place}{dot}{}", text::clip(key, MAX_NAME))
}

fn quoted(name: &str) -> String {
    format!("`{}`", text::clip(name, MAX_NAME))
}
