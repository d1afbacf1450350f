//! A trusted source, and the values that it takes from a prompt or a result.

use std::collections::BTreeSet;
use std::str::FromStr;

use serde_json::Value;

use super::{Take, comparable};
use crate::{Condition, Digest, Millis, Scope, json};

/// One `[[source]]`.
#[derive(Clone, Debug)]
pub struct Source {
    /// What `from` calls it.
    pub id: String,
    /// Where its values are.
    pub origin: Origin,
    /// Which parts of a text are values.
    pub take: Vec<Take>,
    /// How long a value stays trusted after it was last given.
    pub lifetime: Millis,
    /// Changes with its content. Values are remembered under it, so an edit forgets them.
    pub fingerprint: Digest,
    /// The include that it came from, if not the policy's own file.
    pub include: Option<String>,
}

/// Where a source's values are.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "most sources are results")]
pub enum Origin {
    /// In what the user typed.
    Prompt,
    /// In the results of some calls.
    Result {
        /// Which tools or methods.
        scope: Scope,
        /// What must be true of the call.
        condition: Condition,
        /// Which parts of the result.
        fields: Vec<FieldPath>,
    },
}

impl Source {
    /// How long values last where a source does not say: one day.
    pub const DEFAULT_LIFETIME: Millis = 24 * 60 * 60 * 1000;
    /// The most values that a source takes from one prompt or result. The rest are not trusted.
    pub const MAX_VALUES: usize = 10_000;

    /// Whether it is the user's prompt.
    pub fn is_prompt(&self) -> bool {
        matches!(self.origin, Origin::Prompt)
    }

    /// The values that it takes from a prompt.
    pub fn in_prompt(&self, prompt: &str) -> BTreeSet<String> {
        let mut values = BTreeSet::new();
        if self.is_prompt() {
            self.gather(prompt.trim(), &mut values);
        }
        values
    }

    /// The values that it takes from a result.
    pub fn in_result(&self, result: &Value) -> BTreeSet<String> {
        let mut values = BTreeSet::new();
        if let Origin::Result { fields, .. } = &self.origin {
            for FieldPath(steps) in fields {
                follow_result(result, steps, &mut |text| {
                    self.gather(text, &mut values);
                });
            }
        }
        values
    }

    fn gather(&self, text: &str, values: &mut BTreeSet<String>) {
        for value in self.take.iter().flat_map(|take| take.of(text)) {
            if values.len() == Self::MAX_VALUES {
                return;
            }
            values.insert(value);
        }
    }
}

/// The way to a part of a result: `payee.iban`, with `*` for every member, or `.` for the result.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct FieldPath(Vec<String>);

impl FromStr for FieldPath {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "." {
            return Ok(Self(Vec::new()));
        }
        if text.contains(['[', ']']) {
            return Err("leave the brackets out: a field is looked for in every item of a list");
        }
        let is_step = |step: &str| step == "*" || !(step.trim().is_empty() || step.contains('*'));
        if !text.split('.').all(is_step) {
            return Err("write a name or `*`, with a dot before each nested one");
        }
        Ok(Self(text.split('.').map(Into::into).collect()))
    }
}

/// A result may be JSON text, or a list of such texts. Text inside a field is never read as data.
fn follow_result(result: &Value, steps: &[String], visit: &mut dyn FnMut(&str)) {
    for part in result
        .as_array()
        .map_or(std::slice::from_ref(result), Vec::as_slice)
    {
        follow(as_data(part).as_ref().unwrap_or(part), steps, visit);
    }
}

/// Visits each text or number at the end of `steps`. An object there is not entered: a field that
/// the policy does not name is not trusted.
fn follow(value: &Value, steps: &[String], visit: &mut dyn FnMut(&str)) {
    match (value, steps.split_first()) {
        (Value::Array(items), _) => items.iter().for_each(|item| follow(item, steps, visit)),
        (Value::Object(members), Some((step, rest))) if step == "*" => {
            members.values().for_each(|it| follow(it, rest, visit));
        }
        (Value::Object(members), Some((step, rest))) => {
            if let Some(member) = members.get(step) {
                follow(member, rest, visit);
            }
        }
        (_, None) => comparable(value).into_iter().for_each(|it| visit(&it)),
        (_, Some(_)) => {}
    }
}

/// The object or list that a text spells in JSON, as many tools return their data.
pub(super) fn as_data(value: &Value) -> Option<Value> {
    let text = value.as_str()?.trim_start();
    let text = Some(text).filter(|text| text.starts_with(['{', '[']))?;
    json::parse(text.as_bytes()).ok()
}

/// The data in the result of an MCP request: a tool's structured content, or else its texts or a
/// resource's. There is none in a tool's error.
pub fn mcp_data(result: &Value) -> Value {
    let member = |name| result.get(name).filter(|value| !value.is_null());
    if member("isError").is_some_and(|flag| *flag != false) {
        return Value::Null;
    }
    if let Some(structured) = member("structuredContent") {
        return structured.clone();
    }
    let Some(blocks) = member("content").or(member("contents")) else {
        return result.clone();
    };
    let blocks = blocks.as_array().into_iter().flatten();
    blocks
        .filter_map(|block| block.get("text"))
        .cloned()
        .collect()
}
