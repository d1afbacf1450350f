//! The user's own words. Hosts also report a sub-agent's task, a background task's report and an
//! attached file as prompts, and none of those may make a value trusted.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde_json::Value;

/// Gemini puts the files that a prompt names after this.
const ATTACHED: &str = "--- Content from referenced files ---";
/// How much of the end of a transcript is searched, in bytes.
const TAIL: u64 = 8 << 20;
/// Claude Code's words for a prompt that a person typed, or that the program which started it gave.
const OWN_SOURCES: [&str; 3] = ["typed", "queued", "sdk"];
/// A row that has one of these was written for the user, or by a model.
const FOREIGN_MARKS: [&str; 6] = [
    "isCompactSummary",
    "isMeta",
    "isSidechain",
    "scheduledTaskId",
    "textNotTyped",
    "wakeupSource",
];

/// The part of a reported prompt that the user wrote.
pub(super) fn own_words(text: &str) -> Option<&str> {
    let text = text
        .split_once(ATTACHED)
        .map_or(text, |(own, _)| own)
        .trim();
    // Hosts start what they send in the user's place with a tag or a bracket.
    (!text.is_empty() && !text.starts_with(['<', '['])).then_some(text)
}

/// Claude Code's record of a session. Its prompt event does not say who wrote a prompt; this does.
pub(super) struct Transcript {
    pub path: PathBuf,
    /// The prompt that the agent is now working on.
    pub turn: String,
}

impl Transcript {
    /// What the user has said since the last turn in which a tool ran. A hook saw the rest then.
    pub fn prompts(&self) -> Vec<String> {
        let tail = tail(&self.path).unwrap_or_default();
        let lines = tail.rsplit(|byte| *byte == b'\n');
        let rows = lines.filter_map(|line| serde_json::from_slice::<Value>(line).ok());
        let is_earlier_call = |row: &Value| {
            row.get("toolUseResult").is_some()
                && row.get("promptId").is_some_and(|turn| *turn != *self.turn)
        };
        let rows: Vec<_> = rows
            .take_while(|row| !is_earlier_call(row))
            .filter(is_from_user)
            .collect();
        let texts = rows.iter().flat_map(texts);
        texts.filter_map(own_words).map(Into::into).collect()
    }
}

fn tail(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let start = file.metadata()?.len().saturating_sub(TAIL);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(TAIL).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn is_from_user(row: &Value) -> bool {
    let text = |pointer| row.pointer(pointer).and_then(Value::as_str);
    let is_marked = |mark| {
        row.get(mark)
            .is_some_and(|it| *it != false && !it.is_null())
    };
    text("/type") == Some("user")
        && text("/promptSource").is_some_and(|source| OWN_SOURCES.contains(&source))
        && (!is_marked("origin") || text("/origin/kind") == Some("human"))
        && !FOREIGN_MARKS.into_iter().any(is_marked)
}

fn texts(row: &Value) -> Vec<&str> {
    match row.pointer("/message/content") {
        Some(Value::String(text)) => vec![text],
        Some(Value::Array(blocks)) => {
            let texts = blocks.iter().filter_map(|block| block.get("text"));
            texts.filter_map(Value::as_str).collect()
        }
        _ => Vec::new(),
    }
}
