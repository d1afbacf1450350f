//! Exact decimal numbers.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use bigdecimal::BigDecimal;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A number with the exact value of its decimal text: `25.0` equals `25`, and `0.1 + 0.2` is `0.3`.
#[derive(Clone, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(into = "String", try_from = "String")]
pub struct Decimal(BigDecimal);

/// Text that is not a number, or one too long to compute with.
#[derive(Debug, thiserror::Error)]
#[error(
    "not a decimal number of at most {} characters with an exponent within ±{}",
    Decimal::MAX_LENGTH,
    Decimal::MAX_EXPONENT
)]
pub struct BadDecimal;

impl Decimal {
    const MAX_LENGTH: usize = 4096;
    const MAX_EXPONENT: u16 = 1000;
    /// Room for a sum of any such numbers in plain digits, so that whatever prints also reads back.
    const MAX_PRINTED_LENGTH: usize = 3 * Self::MAX_LENGTH;

    /// The value of a JSON number; nothing for any other type, `"9"` and `true` included.
    pub fn from_json(value: &Value) -> Option<Self> {
        let number = value.as_number()?;
        match number.as_i64() {
            Some(integer) => Some(integer.into()),
            None => number.as_str().parse().ok(),
        }
    }

    /// Whether a number's text is small enough that arithmetic on it stays cheap.
    pub(crate) fn within_limits(text: &str) -> bool {
        let exponent = text
            .split_once(['e', 'E'])
            .map_or(Ok(0), |(_, digits)| digits.parse::<i16>());
        text.len() <= Self::MAX_LENGTH
            && exponent.is_ok_and(|it| it.unsigned_abs() <= Self::MAX_EXPONENT)
    }
}

impl FromStr for Decimal {
    type Err = BadDecimal;

    fn from_str(text: &str) -> Result<Self, BadDecimal> {
        let is_printed = text.len() <= Self::MAX_PRINTED_LENGTH && !text.contains(['e', 'E']);
        if !is_printed && !Self::within_limits(text) {
            return Err(BadDecimal);
        }
        text.parse().map(Self).map_err(|_| BadDecimal)
    }
}

/// Plain digits with no exponent and no trailing zeros, so equal numbers print alike.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.normalized().to_plain_string())
    }
}

impl From<i64> for Decimal {
    fn from(integer: i64) -> Self {
        Self(integer.into())
    }
}

impl From<Decimal> for String {
    fn from(number: Decimal) -> Self {
        number.to_string()
    }
}

impl TryFrom<String> for Decimal {
    type Error = BadDecimal;

    fn try_from(text: String) -> Result<Self, BadDecimal> {
        text.parse()
    }
}

impl Add for &Decimal {
    type Output = Decimal;

    fn add(self, other: Self) -> Decimal {
        Decimal(&self.0 + &other.0)
    }
}

impl Sub for &Decimal {
    type Output = Decimal;

    fn sub(self, other: Self) -> Decimal {
        Decimal(&self.0 - &other.0)
    }
}
