//! A reviewer's output, read as untrusted input. Whatever is not one whole verdict is an error.

mod envelope;
mod json;
mod text;

use std::str::FromStr;

use portcullis_gate_core::json::JsonError;
use serde::{Deserialize, Serialize};

/// The most findings in one answer.
const MAX_FINDINGS: usize = 1000;

/// What one reviewer said.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Answer {
    /// Its verdict.
    pub verdict: Verdict,
    /// Its findings.
    pub findings: Vec<Finding>,
    /// The token that it copied from its prompt.
    pub token: Option<String>,
    /// The words that state the verdict.
    pub statement: String,
}

/// A reviewer's conclusion.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Verdict {
    /// The change may be merged.
    Approve,
    /// It needs work.
    Fix,
}

/// How bad a finding is, in ascending order.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Also `P3`.
    Low,
    /// Also `P2`.
    Medium,
    /// Also `P1`.
    High,
    /// Also `P0`.
    Critical,
}

/// One thing to fix. Its texts are the reviewer's, and are not escaped.
#[derive(Clone, Debug, Eq, Hash, PartialEq, Serialize)]
pub struct Finding {
    /// How bad it is.
    pub severity: Severity,
    /// Where.
    pub file: Option<String>,
    /// The first line concerned, from 1.
    pub line: Option<u64>,
    /// The last line concerned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line_end: Option<u64>,
    /// What is wrong.
    pub title: String,
    /// More about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    /// What to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recommendation: Option<String>,
}

/// Why an output is not a verdict. No message quotes the output, so each may go into a receipt.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum AnswerError {
    /// There is nothing but white space.
    #[error("the output is empty")]
    Empty,
    /// It is not text.
    #[error("the output is not UTF-8")]
    NotText,
    /// It stops in the middle.
    #[error("the output is cut off")]
    Truncated,
    /// Text that approves does not show that it is whole.
    #[error("an approval in text must end with a line `No findings` or `End of review`")]
    Unfinished,
    /// It has no verdict that can be read.
    #[error("the output has no readable verdict")]
    NoVerdict,
    /// It has several.
    #[error("the output has more than one verdict")]
    TwoVerdicts,
    /// The verdict is some other word.
    #[error("the verdict is neither `approve` nor `fix`")]
    UnknownVerdict,
    /// A severity is missing, or some other word.
    #[error("the severity is not critical, high, medium, low or P0 to P3")]
    UnknownSeverity,
    /// Something that reads like a finding stands outside the findings of an approval.
    #[error("an approval comes with a finding that is not in its list")]
    StrayFinding,
    /// The verdict does not fit the schema.
    #[error("the answer does not fit the schema: {0}")]
    Schema(&'static str),
    /// The JSON could be read in two ways.
    #[error(transparent)]
    Json(#[from] JsonError),
    /// The reviewer's own wrapper says that it did not finish.
    #[error("{0}")]
    Failed(&'static str),
}

impl Answer {
    /// Reads a reviewer's whole output.
    pub fn parse(output: &[u8]) -> Result<Self, AnswerError> {
        let output = str::from_utf8(output).map_err(|_| AnswerError::NotText)?;
        let output = output.trim_start_matches('\u{feff}').trim();
        let answer = match envelope::open(output)? {
            Some(answer) => answer,
            None => read_message(output, Completeness::Unknown)?,
        };
        if answer.findings.len() > MAX_FINDINGS {
            return Err(AnswerError::Schema("it has over 1,000 findings"));
        }
        Ok(answer)
    }
}

/// Whether a wrapper vouches that a message is whole.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Completeness {
    Vouched,
    Unknown,
}

fn read_message(message: &str, completeness: Completeness) -> Result<Answer, AnswerError> {
    if message.trim().is_empty() {
        return Err(AnswerError::Empty);
    }
    let (object, prose) = json::extract(message)?;
    if prose.matches("```").count() % 2 == 1 {
        return Err(AnswerError::Truncated);
    }
    match object {
        Some(object) => {
            let answer = json::read(object)?;
            text::require_agreement(&prose, answer.verdict)?;
            Ok(answer)
        }
        None => text::read(message, completeness),
    }
}

impl FromStr for Verdict {
    type Err = AnswerError;

    fn from_str(word: &str) -> Result<Self, AnswerError> {
        match word.trim().to_ascii_lowercase().as_str() {
            "approve" => Ok(Self::Approve),
            "fix" | "needs-attention" => Ok(Self::Fix),
            _ => Err(AnswerError::UnknownVerdict),
        }
    }
}

impl Severity {
    /// Its name in output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Critical => "critical",
        }
    }
}

impl FromStr for Severity {
    type Err = AnswerError;

    fn from_str(word: &str) -> Result<Self, AnswerError> {
        match word.trim().to_ascii_lowercase().as_str() {
            "low" | "p3" => Ok(Self::Low),
            "medium" | "p2" => Ok(Self::Medium),
            "high" | "p1" => Ok(Self::High),
            "critical" | "p0" => Ok(Self::Critical),
            _ => Err(AnswerError::UnknownSeverity),
        }
    }
}
