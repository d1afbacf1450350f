//! Request ids and progress tokens.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::Value;

/// A string or an integer. `7` and `"7"` are different ids, and digits are kept as sent.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Id(Value);

impl Id {
    /// The id that this value spells, if it is of a permitted type.
    pub fn from_value(value: &Value) -> Option<Self> {
        let permitted = match value {
            Value::Number(number) => !number.as_str().contains(['.', 'e', 'E']),
            other => other.is_string(),
        };
        permitted.then(|| Self(value.clone()))
    }

    /// The id as a number, if it is one.
    pub fn as_u64(&self) -> Option<u64> {
        self.0.as_u64()
    }

    /// The id that this JSON text spells.
    pub fn from_json(text: &[u8]) -> Option<Self> {
        // An object could imitate serde_json's private spelling of a number.
        if text.trim_ascii_start().starts_with(b"{") {
            return None;
        }
        Self::from_value(&serde_json::from_slice(text).ok()?)
    }
}

impl From<String> for Id {
    fn from(text: String) -> Self {
        Self(Value::String(text))
    }
}

impl From<u64> for Id {
    fn from(number: u64) -> Self {
        Self(number.into())
    }
}

/// The id as JSON text.
impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}
