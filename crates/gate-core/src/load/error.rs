//! Why a policy did not load.

use std::fmt;
use std::ops::Range;

use crate::PolicySource;
use crate::text::{clip, printable};

/// Everything that is wrong with a policy. It displays as one line, about the first problem.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct LoadError {
    /// In the order of the text, those of the policy's own file first. Never empty.
    pub problems: Vec<Problem>,
    /// The texts that the problems point into.
    pub source: PolicySource,
}

/// One mistake, and where it is.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Problem {
    /// The include that it is in, if not the policy's own file.
    pub include: Option<String>,
    /// The bytes at fault.
    pub span: Range<usize>,
    /// The line on which they start, from 1.
    pub line: usize,
    /// The character of that line at which they start, from 1.
    pub column: usize,
    /// What is wrong.
    pub message: String,
    /// How to mend it.
    pub suggestion: Option<String>,
}

impl LoadError {
    /// The text that a problem's span refers to.
    pub fn text_of(&self, problem: &Problem) -> &str {
        match &problem.include {
            None => &self.source.text,
            Some(name) => self.source.includes.get(name).map_or("", String::as_str),
        }
    }
}

impl std::error::Error for LoadError {}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.problems.as_slice() {
            [] => write!(f, "the policy is invalid"),
            [only] => write!(f, "{only}"),
            [first, rest @ ..] => write!(f, "{first} (and {} more)", rest.len()),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = &self.include {
            write!(f, "in {}, ", quoted(name))?;
        }
        let message = printable(&self.message);
        write!(f, "line {}, column {}: {message}", self.line, self.column)?;
        match &self.suggestion {
            Some(suggestion) => write!(f, "; {}", printable(suggestion)),
            None => Ok(()),
        }
    }
}

/// A word from the policy, made safe and short enough for a message.
pub(crate) fn quoted(word: &str) -> String {
    format!("`{}`", printable(&clip(word, 120)))
}
