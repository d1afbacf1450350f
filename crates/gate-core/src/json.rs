//! JSON as the gate reads it: once, strictly, with numbers kept exact.

use jiter::{Jiter, JiterError, Peek};
use serde_json::map::Entry;
use serde_json::{Map, Number, Value};

use crate::Decimal;

/// The deepest nesting of lists and objects that [`parse`] accepts.
pub const MAX_DEPTH: usize = 100;
/// The most values that [`parse`] accepts. A short one takes thirty times its text in memory.
pub const MAX_VALUES: usize = 2_000_000;

/// Why a text was refused. The messages quote none of it, so they may go into a receipt.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum JsonError {
    /// It is not JSON.
    #[error("malformed JSON at byte {offset}: {cause}")]
    Malformed {
        /// Where reading stopped.
        offset: usize,
        /// What the parser found there.
        cause: String,
    },
    /// Parsers disagree on which of two equal keys counts.
    #[error("duplicate key in a JSON object, before byte {offset}")]
    DuplicateKey {
        /// Where the second member ends.
        offset: usize,
    },
    /// It nests deeper than [`MAX_DEPTH`].
    #[error("JSON nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    /// It has more than [`MAX_VALUES`].
    #[error("JSON with more than {MAX_VALUES} values")]
    TooManyValues,
    /// A number has too many digits, or too large an exponent.
    #[error("the number before byte {offset} is too long or its exponent too large")]
    NumberTooLarge {
        /// Where the number ends.
        offset: usize,
    },
}

impl From<JiterError> for JsonError {
    fn from(error: JiterError) -> Self {
        Self::Malformed {
            offset: error.index,
            cause: error.error_type.to_string(),
        }
    }
}

/// Parses one JSON value, refusing whatever two parsers might read differently.
pub fn parse(bytes: &[u8]) -> Result<Value, JsonError> {
    let mut tokens = Jiter::new(bytes);
    let first = tokens.peek()?;
    let value = read_value(&mut tokens, first, MAX_DEPTH, &mut 0)?;
    tokens.finish()?;
    Ok(value)
}

fn read_value(
    tokens: &mut Jiter<'_>,
    next: Peek,
    depth_left: usize,
    count: &mut usize,
) -> Result<Value, JsonError> {
    *count += 1;
    if *count > MAX_VALUES {
        return Err(JsonError::TooManyValues);
    }
    let deeper = || depth_left.checked_sub(1).ok_or(JsonError::TooDeep);
    Ok(match next {
        Peek::Null => tokens.known_null().map(|()| Value::Null)?,
        Peek::True | Peek::False => tokens.known_bool(next)?.into(),
        Peek::String => tokens.known_str()?.into(),
        Peek::Array => read_list(tokens, deeper()?, count)?.into(),
        Peek::Object => read_object(tokens, deeper()?, count)?.into(),
        _ => read_number(tokens)?,
    })
}

fn read_list(
    tokens: &mut Jiter<'_>,
    depth_left: usize,
    count: &mut usize,
) -> Result<Vec<Value>, JsonError> {
    let mut items = Vec::new();
    let mut next = tokens.known_array()?;
    while let Some(item) = next {
        items.push(read_value(tokens, item, depth_left, count)?);
        next = tokens.array_step()?;
    }
    Ok(items)
}

fn read_object(
    tokens: &mut Jiter<'_>,
    depth_left: usize,
    count: &mut usize,
) -> Result<Map<String, Value>, JsonError> {
    let mut members = Map::new();
    let mut next = tokens.known_object()?.map(str::to_owned);
    while let Some(key) = next {
        let first = tokens.peek()?;
        let value = read_value(tokens, first, depth_left, count)?;
        match members.entry(key) {
            Entry::Vacant(slot) => slot.insert(value),
            Entry::Occupied(_) => {
                return Err(JsonError::DuplicateKey {
                    offset: tokens.current_index(),
                });
            }
        };
        next = tokens.next_key()?.map(str::to_owned);
    }
    Ok(members)
}

fn read_number(tokens: &mut Jiter<'_>) -> Result<Value, JsonError> {
    let text = str::from_utf8(tokens.next_number_bytes()?).ok();
    // Measured as it will be written again, which can add a sign to the exponent.
    let number = text
        .and_then(|text| text.parse::<Number>().ok())
        .filter(|number| Decimal::within_limits(number.as_str()));
    number.map(Value::Number).ok_or(JsonError::NumberTooLarge {
        offset: tokens.current_index(),
    })
}

/// Compact text with sorted keys and numbers as they were written: the form that is hashed.
pub fn canonical(value: &Value) -> String {
    // Another crate in the build may have switched serde_json to keeping insertion order.
    if keys_are_sorted(value) {
        return value.to_string();
    }
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    sorted.to_string()
}

fn keys_are_sorted(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(keys_are_sorted),
        Value::Object(members) => {
            members.keys().is_sorted() && members.values().all(keys_are_sorted)
        }
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => true,
    }
}

/// Equality in which numbers compare by value.
pub fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(_), Value::Number(_)) => {
            Decimal::from_json(left).is_some_and(|left| Some(left) == Decimal::from_json(right))
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len()
                && left
                    .iter()
                    .zip(right)
                    .all(|(left, right)| same(left, right))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left
                    .iter()
                    .all(|(key, left)| right.get(key).is_some_and(|right| same(left, right)))
        }
        _ => left == right,
    }
}
