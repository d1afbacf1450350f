//! Typed reading of TOML values, which reports each mistake at its place.

use std::fmt::Display;
use std::str::FromStr;

use serde_json::Value;
use toml::Spanned;
use toml::de::DeValue;

use super::error::quoted;
use super::file::File;
pub(crate) use super::file::Reported;
use crate::{Decimal, Digest, Millis, json, text};

/// What was read, unless a problem was reported instead.
pub(crate) type Read<T> = Result<T, Reported>;

/// Collects results without stopping at the first problem.
pub(crate) fn all<T>(results: impl IntoIterator<Item = Read<T>>) -> Read<Vec<T>> {
    let results: Vec<_> = results.into_iter().collect();
    results.into_iter().collect()
}

/// A value, with the key that it stands under.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub(crate) file: &'a File<'a>,
    pub(crate) key: &'a str,
    key_span: (usize, usize),
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Node<'a> {
    pub(super) fn root(file: &'a File<'a>, value: &'a Spanned<DeValue<'a>>) -> Self {
        Self {
            file,
            key: "policy",
            key_span: (0, 0),
            value,
        }
    }

    /// Reports a problem with the value.
    pub(crate) fn reject(self, message: impl Display) -> Reported {
        self.file
            .report(self.value.span(), message.to_string(), None)
    }

    /// Reports a problem with the value, and how to mend it.
    pub(crate) fn advise(self, message: impl Display, suggestion: impl Display) -> Reported {
        let suggestion = Some(suggestion.to_string());
        self.file
            .report(self.value.span(), message.to_string(), suggestion)
    }

    /// Reports a problem with the key, and how to mend it.
    pub(crate) fn reject_key(self, message: impl Display, suggestion: impl Display) -> Reported {
        let (start, end) = self.key_span;
        let suggestion = Some(suggestion.to_string());
        self.file
            .report(start..end, message.to_string(), suggestion)
    }

    pub(crate) fn line(self) -> usize {
        self.file.line_of(self.value.span().start)
    }

    fn mistyped(self, wanted: &str) -> String {
        let found = match self.value.get_ref() {
            DeValue::String(_) => "text",
            DeValue::Integer(_) => "a whole number",
            DeValue::Float(_) => "a decimal number",
            DeValue::Boolean(_) => "true or false",
            DeValue::Datetime(_) => "a date or time",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        format!("{} takes {wanted}, not {found}", quoted(self.key))
    }

    pub(crate) fn is_table(self) -> bool {
        self.value.get_ref().is_table()
    }

    pub(crate) fn as_str(self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    /// The member of this name, if this is a table that has one.
    pub(crate) fn get(self, key: &str) -> Option<Self> {
        let (key, value) = self.value.get_ref().as_table()?.get_key_value(key)?;
        Some(self.member(key, value))
    }

    fn member(
        self,
        key: &'a Spanned<toml::de::DeString<'a>>,
        value: &'a Spanned<DeValue<'a>>,
    ) -> Self {
        Self {
            file: self.file,
            key: key.get_ref(),
            key_span: (key.span().start, key.span().end),
            value,
        }
    }

    /// A member that must be there.
    pub(crate) fn require(self, key: &str, example: &str) -> Read<Self> {
        self.get(key).ok_or_else(|| {
            self.advise(
                format!("this {} has no `{key}`", self.key),
                format!("add one, such as `{key} = {example}`"),
            )
        })
    }

    /// Reads a member that may be left out.
    pub(crate) fn optional<T>(
        self,
        key: &str,
        read: impl FnOnce(Self) -> Read<T>,
    ) -> Read<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// The members of a table whose keys are the author's own.
    pub(crate) fn members(self) -> Read<Vec<Self>> {
        let table = self.value.get_ref().as_table();
        let table = table.ok_or_else(|| self.reject(self.mistyped("a table")))?;
        let members = table.iter().map(|(key, value)| self.member(key, value));
        Ok(members.collect())
    }

    /// Checks that this is a table. Keys other than these are reported, and reading can go on.
    pub(crate) fn table(self, known: &[&[&str]]) -> Read<Self> {
        let known = || known.iter().copied().flatten().copied();
        for member in self.members()? {
            if !known().any(|key| key == member.key) {
                let message = format!("unknown key {}", quoted(member.key));
                member.reject_key(message, suggest(member.key, known()));
            }
        }
        Ok(self)
    }

    /// The items of a list.
    pub(crate) fn list(self) -> Read<Vec<Self>> {
        let Some(items) = self.value.get_ref().as_array() else {
            let suggestion = if self.is_table() {
                format!("write `[[{}]]`, or put the table in `[ ]`", self.key)
            } else {
                "put the value in `[ ]`".into()
            };
            return Err(self.advise(self.mistyped("a list"), suggestion));
        };
        Ok(items.iter().map(|value| Self { value, ..self }).collect())
    }

    /// Reads each item of a list; a single value counts as a list of one.
    pub(crate) fn each<T>(self, read: impl FnMut(Self) -> Read<T>) -> Read<Vec<T>> {
        let is_list = self.value.get_ref().is_array();
        let items = if is_list { self.list()? } else { vec![self] };
        all(items.into_iter().map(read))
    }

    /// Text that is not empty, though it may be only white space.
    pub(crate) fn characters(self) -> Read<&'a str> {
        match self.as_str() {
            None => Err(self.advise(self.mistyped("text"), "write one value, in quotes")),
            Some("") => Err(self.blank()),
            Some(text) => Ok(text),
        }
    }

    /// Text that is not blank.
    pub(crate) fn text(self) -> Read<&'a str> {
        let text = Some(self.characters()?).filter(|text| !text.trim().is_empty());
        text.ok_or_else(|| self.blank())
    }

    /// Text that is compared exactly, so that a stray space would make it match nothing.
    pub(crate) fn name(self) -> Read<&'a str> {
        let name = self.text()?;
        if name.trim() != name || name.contains(char::is_control) {
            let message = format!("{} has a stray space or control character", quoted(name));
            return Err(self.advise(message, "remove it"));
        }
        Ok(name)
    }

    fn blank(self) -> Reported {
        self.advise(format!("{} is blank", quoted(self.key)), "give it a value")
    }

    pub(crate) fn parsed<T: FromStr<Err: Display>>(self) -> Read<T> {
        let text = self.name()?;
        text.parse().map_err(|error| self.unusable(text, error))
    }

    /// Reports that this value's text cannot be used.
    pub(crate) fn unusable(self, text: &str, why: impl Display) -> Reported {
        let message = format!("{} cannot take {}", quoted(self.key), quoted(text));
        self.advise(message, why)
    }

    /// One of a few words.
    pub(crate) fn choice<T: Copy>(self, choices: &[T], name: fn(T) -> &'static str) -> Read<T> {
        let word = self.text()?;
        let chosen = choices.iter().copied().find(|it| name(*it) == word);
        chosen.ok_or_else(|| self.unusable(word, suggest(word, choices.iter().copied().map(name))))
    }

    pub(crate) fn boolean(self) -> Read<bool> {
        let value = self.value.get_ref().as_bool();
        value.ok_or_else(|| self.advise(self.mistyped("true or false"), "write it without quotes"))
    }

    pub(crate) fn integer(self) -> Read<i64> {
        let digits = self.value.get_ref().as_integer();
        let digits = digits.ok_or_else(|| self.not_a_number("a whole number"))?;
        i64::from_str_radix(digits.as_str(), digits.radix())
            .map_err(|_| self.reject(format!("{} is too large", quoted(self.key))))
    }

    pub(crate) fn count(self) -> Read<usize> {
        usize::try_from(self.integer()?)
            .map_err(|_| self.reject(format!("{} cannot be negative", quoted(self.key))))
    }

    /// A number with the exact value of its text.
    pub(crate) fn decimal(self) -> Read<Decimal> {
        let digits = self.digits()?;
        digits
            .parse()
            .map_err(|error| self.unusable(&digits, error))
    }

    fn digits(self) -> Read<String> {
        let written = match self.value.get_ref() {
            DeValue::Integer(integer) if integer.radix() == 10 => integer.as_str(),
            DeValue::Integer(_) => return Ok(self.integer()?.to_string()),
            DeValue::Float(float) => float.as_str(),
            _ => return Err(self.not_a_number("a number")),
        };
        Ok(written.trim_start_matches('+').into())
    }

    fn not_a_number(self, wanted: &str) -> Reported {
        self.advise(self.mistyped(wanted), "write digits, without quotes")
    }

    /// A span of time, such as `"90s"` or `"1h 30m"`.
    pub(crate) fn duration(self) -> Read<Millis> {
        const ADVICE: &str = r#"write it like "90s", "15m", "24h" or "7d""#;
        let text = self.as_str();
        let text = text.ok_or_else(|| self.advise(self.mistyped("a span of time"), ADVICE))?;
        let span = humantime::parse_duration(text).ok();
        span.and_then(|span| span.as_millis().try_into().ok())
            .ok_or_else(|| self.unusable(text, ADVICE))
    }

    /// A span of time that is not zero.
    pub(crate) fn window(self) -> Read<Millis> {
        let span = Some(self.duration()?).filter(|span| *span > 0);
        span.ok_or_else(|| self.reject(format!("{} must be longer than zero", quoted(self.key))))
    }

    /// The value as JSON, with numbers kept exact.
    pub(crate) fn json(self) -> Read<Value> {
        Ok(match self.value.get_ref() {
            DeValue::String(text) => text.as_ref().into(),
            DeValue::Boolean(value) => (*value).into(),
            DeValue::Integer(_) | DeValue::Float(_) => {
                let digits = self.digits()?;
                json::parse(digits.as_bytes())
                    .map_err(|_| self.unusable(&digits, crate::BadDecimal))?
            }
            DeValue::Datetime(_) => {
                return Err(self.advise("JSON has no dates or times", "put it in quotes"));
            }
            DeValue::Array(_) => self.each(Self::json)?.into(),
            DeValue::Table(_) => {
                let members = self.members()?.into_iter();
                let members = all(members.map(|member| Ok((member.key, member.json()?))))?;
                members.into_iter().collect()
            }
        })
    }

    /// A digest of the content, whatever its layout.
    pub(crate) fn fingerprint(self) -> Read<Digest> {
        Ok(Digest::of(json::canonical(&self.json()?)))
    }
}

/// The nearest of the known words, or else a list of them.
pub(crate) fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().take(64).collect();
    match text::nearest(&text::clip(word, 120), known.iter().copied()) {
        Some(nearest) => format!("did you mean {}?", quoted(nearest)),
        None => {
            let known: Vec<_> = known.into_iter().map(quoted).collect();
            format!("use one of {}", known.join(", "))
        }
    }
}
