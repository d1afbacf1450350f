//! `$name`, `${name…}` and arithmetic.

use brush_parser::word::{Parameter, ParameterExpr, SpecialParameter, SubstringMatchKind};

use super::mask::Quoting;
use super::word::{is_name, is_name_character};
use super::{Shell, State, Word};
use crate::glob;

/// Trying every cut of a value takes time that grows with the square of its length.
const MAX_TRIMMED_BYTES: usize = 1024;

#[derive(Clone, Copy)]
enum Trim {
    ShortestPrefix,
    LongestPrefix,
    ShortestSuffix,
    LongestSuffix,
}

impl Shell<'_, '_> {
    /// A parameter's value; nothing if working it out could assign or run something.
    pub(super) fn parameter(&mut self, written: &ParameterExpr, state: &mut State) -> Option<Word> {
        use ParameterExpr as Form;
        let mut trim = |parameter, pattern: &Option<String>, how| {
            let value = self.plain(parameter, state)?;
            Some(trimmed(&value, plain_text(pattern.as_deref())?, how))
        };
        match written {
            Form::RemoveSmallestPrefixPattern {
                parameter,
                indirect: false,
                pattern,
            } => trim(parameter, pattern, Trim::ShortestPrefix),
            Form::RemoveLargestPrefixPattern {
                parameter,
                indirect: false,
                pattern,
            } => trim(parameter, pattern, Trim::LongestPrefix),
            Form::RemoveSmallestSuffixPattern {
                parameter,
                indirect: false,
                pattern,
            } => trim(parameter, pattern, Trim::ShortestSuffix),
            Form::RemoveLargestSuffixPattern {
                parameter,
                indirect: false,
                pattern,
            } => trim(parameter, pattern, Trim::LongestSuffix),
            Form::Parameter {
                parameter,
                indirect: false,
            } => self.plain(parameter, state),
            Form::ParameterLength { parameter, .. } => {
                self.plain(parameter, state).map(|_| Word::token())
            }
            Form::UseDefaultValues {
                parameter,
                indirect: false,
                default_value: other,
                ..
            }
            | Form::UseAlternativeValue {
                parameter,
                indirect: false,
                alternative_value: other,
                ..
            } => {
                let value = self.plain(parameter, state)?;
                self.value(
                    other.as_deref().unwrap_or_default(),
                    Quoting::Document,
                    state,
                );
                let is_default = matches!(written, Form::UseDefaultValues { .. });
                let stands = is_default && !value.text.is_empty();
                Some(if stands { value } else { Word::unknown() })
            }
            Form::ReplaceSubstring {
                parameter,
                indirect: false,
                pattern,
                replacement,
                match_kind,
            } => {
                let value = self.plain(parameter, state)?;
                let new = plain_text(replacement.as_deref())?;
                Some(replaced(
                    &value,
                    plain_text(Some(pattern))?,
                    new,
                    match_kind,
                ))
            }
            _ => None,
        }
    }

    fn plain(&mut self, parameter: &Parameter, state: &State) -> Option<Word> {
        use SpecialParameter as Special;
        Some(match parameter {
            Parameter::Named(name) => self.variable(name, state),
            Parameter::Positional(number) => self.variable(&number.to_string(), state),
            Parameter::Special(Special::ShellName) => self.variable("0", state),
            // These are several words even in quotes.
            Parameter::Special(Special::AllPositionalParameters { .. }) => return None,
            Parameter::NamedWithAllIndices { name, .. } if name != "PIPESTATUS" => return None,
            Parameter::NamedWithIndex { index, .. } if index.parse::<u8>().is_err() => return None,
            Parameter::NamedWithIndex { name, .. } if name != "PIPESTATUS" => {
                self.variable(name, state);
                Word::unknown()
            }
            Parameter::Special(Special::CurrentOptionFlags) => Word::unknown(),
            Parameter::NamedWithIndex { .. }
            | Parameter::NamedWithAllIndices { .. }
            | Parameter::Special(_) => Word::token(),
        })
    }

    /// Arithmetic evaluates each variable's value in turn, and a subscript there can run a
    /// command. So it is understood only over numbers.
    pub(super) fn arithmetic(&mut self, written: &str, state: &mut State) -> Word {
        let expanded = self.nested(|shell| shell.value(written, Quoting::Document, state));
        let text = expanded.text_if(super::Certainty::Token).unwrap_or("[");
        let is_allowed = |c: char| is_name_character(c) || " \t\n+-*/%<>=!&|^~?:,()".contains(c);
        let mut is_plain = text.chars().all(is_allowed);
        let may_assign = text.contains('=') || text.contains("++") || text.contains("--");
        let target = text
            .split_once('=')
            .filter(|(_, rest)| !rest.starts_with('='));
        let mut target = target.map(|(name, _)| name.trim());
        let mut assigned = Vec::new();
        for name in text
            .split(|c| !is_name_character(c))
            .filter(|it| is_name(it))
        {
            let is_target = target.take() == Some(name);
            is_plain &= is_target || self.variable(name, state).is_number();
            assigned.extend(may_assign.then_some(name));
        }
        for name in assigned {
            self.assign(name, Word::token(), state);
        }
        if !is_plain {
            self.doubt("arithmetic uses something that is not known to be a number");
        }
        Word::token()
    }
}

/// An operand that has no expansion of its own.
fn plain_text(operand: Option<&str>) -> Option<&str> {
    Some(operand.unwrap_or_default()).filter(|text| !text.contains('$'))
}

fn trimmed(value: &Word, pattern: &str, how: Trim) -> Word {
    let text = value.known().filter(|it| it.len() <= MAX_TRIMMED_BYTES);
    let Some((text, pattern)) = text.zip(glob::pattern(pattern)) else {
        return Word::unknown();
    };
    let mut cuts = (0..=text.len()).filter_map(|at| text.split_at_checked(at));
    let without_prefix = |(start, end)| pattern.matches(start).then_some(end);
    let without_suffix = |(start, end)| pattern.matches(end).then_some(start);
    let rest = match how {
        Trim::ShortestPrefix => cuts.find_map(without_prefix),
        Trim::LongestPrefix => cuts.rev().find_map(without_prefix),
        Trim::ShortestSuffix => cuts.rev().find_map(without_suffix),
        Trim::LongestSuffix => cuts.find_map(without_suffix),
    };
    value.with_text(rest.unwrap_or(text))
}

fn replaced(value: &Word, old: &str, new: &str, kind: &SubstringMatchKind) -> Word {
    let is_literal = |text: &str| !text.contains(['*', '?', '[', '\\', '&', '~', '#', '%']);
    let is_modest = value.text.len().max(new.len()) <= MAX_TRIMMED_BYTES;
    let is_plain = is_modest && !old.is_empty() && is_literal(old) && is_literal(new);
    match (value.known().filter(|_| is_plain), kind) {
        (Some(text), SubstringMatchKind::Anywhere) => value.with_text(text.replace(old, new)),
        (Some(text), SubstringMatchKind::FirstOccurrence) => {
            value.with_text(text.replacen(old, new, 1))
        }
        _ => Word::unknown(),
    }
}
