//! A verdict in JSON: alone, in prose or in a code fence.

use std::collections::BTreeMap;

use portcullis_gate_core::json::parse;
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Map, Value};

use super::{Answer, AnswerError, Finding};

/// Another key might hold findings that the gate would not see.
const KEYS: [&str; 5] = ["verdict", "findings", "review", "summary", "next_steps"];

/// Each false start may cost a pass over the rest of the message.
const MAX_FALSE_STARTS: usize = 100;

/// The one outermost JSON object that has a `verdict`, and the rest of the message.
pub(super) fn extract(message: &str) -> Result<(Option<&str>, String), AnswerError> {
    let mut verdict = None;
    let mut prose = String::new();
    let mut false_starts = 0;
    let mut rest = message;
    while let Some((before, from)) = next_start(rest) {
        prose.push_str(before);
        let mut values = Deserializer::from_str(from).into_iter::<IgnoredAny>();
        let length = match values.next() {
            Some(Ok(_)) => values.byte_offset(),
            Some(Err(error)) if error.is_eof() => return Err(AnswerError::Truncated),
            Some(Err(_)) | None if false_starts == MAX_FALSE_STARTS => {
                return Err(AnswerError::NoVerdict);
            }
            Some(Err(_)) | None => {
                false_starts += 1;
                1
            }
        };
        let (value, after) = from.split_at_checked(length).unwrap_or((from, ""));
        let members = serde_json::from_str::<BTreeMap<String, IgnoredAny>>(value);
        if !members.is_ok_and(|members| members.contains_key("verdict")) {
            prose.push_str(value);
        } else if verdict.replace(value).is_some() {
            return Err(AnswerError::TwoVerdicts);
        }
        rest = after;
    }
    prose.push_str(rest);
    Ok((verdict, prose))
}

/// Splits the text where an object, or a list of objects, may begin.
fn next_start(text: &str) -> Option<(&str, &str)> {
    let mut splits = text
        .match_indices(['{', '['])
        .filter_map(|(at, _)| text.split_at_checked(at));
    splits.find(|(_, from)| {
        let mut marks = from.chars().filter(|c| !c.is_whitespace());
        matches!(
            (marks.next(), marks.next()),
            (Some('{'), Some('"') | None) | (Some('['), Some('{'))
        )
    })
}

pub(super) fn read(object: &str) -> Result<Answer, AnswerError> {
    let Value::Object(members) = parse(object.as_bytes())? else {
        return Err(AnswerError::Schema("it is not an object"));
    };
    if members.keys().any(|key| !KEYS.contains(&key.as_str())) {
        return Err(AnswerError::Schema("it has a key that the schema lacks"));
    }
    let verdict = members.get("verdict").and_then(Value::as_str);
    let findings = members.get("findings").and_then(Value::as_array);
    let findings = findings.ok_or(AnswerError::Schema("`findings` is not a list"))?;
    Ok(Answer {
        verdict: verdict.ok_or(AnswerError::UnknownVerdict)?.parse()?,
        findings: findings.iter().map(finding).collect::<Result<_, _>>()?,
        token: text(&members, "review")?,
        statement: object.into(),
    })
}

fn finding(value: &Value) -> Result<Finding, AnswerError> {
    let Value::Object(members) = value else {
        return Err(AnswerError::Schema("a finding is not an object"));
    };
    let severity = members.get("severity").and_then(Value::as_str);
    let severity = severity.ok_or(AnswerError::UnknownSeverity)?.parse()?;
    let mut body = text(members, "body")?;
    let title = text(members, "title")?.or_else(|| body.take());
    let first_line = match (line(members, "line")?, line(members, "line_start")?) {
        (Some(one), Some(other)) if one != other => {
            return Err(AnswerError::Schema("`line` and `line_start` differ"));
        }
        (one, other) => one.or(other),
    };
    Ok(Finding {
        severity,
        file: text(members, "file")?,
        line: first_line,
        line_end: line(members, "line_end")?,
        title: title.ok_or(AnswerError::Schema("a finding has no `title`"))?,
        body,
        recommendation: text(members, "recommendation")?,
    })
}

fn text(members: &Map<String, Value>, key: &str) -> Result<Option<String>, AnswerError> {
    match members.get(key) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text.clone()).filter(|text| !text.trim().is_empty())),
        Some(_) => Err(AnswerError::Schema("a field that takes text has none")),
    }
}

fn line(members: &Map<String, Value>, key: &str) -> Result<Option<u64>, AnswerError> {
    let given = members.get(key).filter(|value| !value.is_null());
    let not_a_line = AnswerError::Schema("a line is not a whole number");
    given
        .map(|value| value.as_u64().ok_or(not_a_line))
        .transpose()
}
