//! Kleene's three-valued logic.

use serde::{Deserialize, Serialize};

/// The result of a test. The order makes `and` the minimum and `or` the maximum.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Truth {
    /// The test fails.
    False,
    /// The value is absent, null, of the wrong type or ambiguous.
    Unknown,
    /// The test passes.
    True,
}

impl Truth {
    /// The conjunction; true of nothing.
    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut result = Self::True;
        for part in parts {
            result = result.min(part);
            if result == Self::False {
                break;
            }
        }
        result
    }

    /// The disjunction; false of nothing.
    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        !Self::all(parts.into_iter().map(|part| !part))
    }
}

impl std::ops::Not for Truth {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::False => Self::True,
            Self::Unknown => Self::Unknown,
            Self::True => Self::False,
        }
    }
}

impl From<bool> for Truth {
    fn from(value: bool) -> Self {
        if value { Self::True } else { Self::False }
    }
}

impl From<Option<bool>> for Truth {
    fn from(value: Option<bool>) -> Self {
        value.map_or(Self::Unknown, Self::from)
    }
}
