//! What `log checkpoint` writes: how far each log had come, in its own gate's signed words.

use std::fmt;

use crate::{BYTE_ORDER_MARK, Checkpoint, NoteError, Receipt, place};

const HEAD: &str = "head of log ";
const SIGNATURE: &str = "— ";

/// One log at one moment, which every later state of it must extend.
#[derive(Clone, Debug)]
pub enum Mark {
    /// A signed note, and what it claims.
    Note(String, Checkpoint),
    /// A log's last receipt and its place, where no note covers that yet. Only a log's own gate
    /// can sign one.
    Head(u64, Receipt),
}

impl Mark {
    /// The marks in a saved file, without what an editor, a shell or a mailer may have changed.
    /// Nothing is verified.
    pub fn all_in(file: &str) -> Result<Vec<Self>, NoteError> {
        let lines = file.trim_start_matches(BYTE_ORDER_MARK).lines();
        let mut lines = lines.map(str::trim).peekable();
        let (mut marks, mut note) = (Vec::new(), String::new());
        while let Some(line) = lines.next() {
            if note.is_empty() && line.is_empty() {
                continue;
            }
            if let Some(head) = line.strip_prefix(HEAD).filter(|_| note.is_empty()) {
                marks.push(Self::head(head).ok_or(NoteError::Malformed)?);
                continue;
            }
            note.extend([line, "\n"]);
            let goes_on = lines.peek().is_some_and(|next| next.starts_with(SIGNATURE));
            if line.starts_with(SIGNATURE) && !goes_on {
                marks.push(Self::note(std::mem::take(&mut note))?);
            }
        }
        if marks.is_empty() || !note.is_empty() {
            return Err(NoteError::Malformed);
        }
        Ok(marks)
    }

    /// The mark that a signed note makes.
    pub fn note(note: String) -> Result<Self, NoteError> {
        Checkpoint::unverified(&note).map(|claim| Self::Note(note, claim))
    }

    /// How many receipts its log had.
    pub fn size(&self) -> u64 {
        match self {
            Self::Note(_, claim) => claim.size,
            Self::Head(at, _) => place::seq(*at) + 1,
        }
    }

    /// Whether it is about the log with this number and name.
    pub fn is_of(&self, log: u32, origin: &str) -> bool {
        match self {
            Self::Note(_, claim) => claim.origin == origin,
            Self::Head(at, _) => place::log(*at) == log,
        }
    }

    /// The log that it is about, in words.
    pub fn subject(&self) -> String {
        match self {
            Self::Note(_, claim) => format!("the log {}", claim.origin),
            Self::Head(at, _) => format!("log {}", place::log(*at)),
        }
    }

    fn head(text: &str) -> Option<Self> {
        let (log, line) = text.split_once(' ')?;
        let receipt = Receipt::from_line(line.as_bytes())?;
        let at = place::of(log.parse().ok()?, receipt.body().ok()?.seq);
        Some(Self::Head(at, receipt))
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Note(note, _) => f.write_str(note),
            Self::Head(at, receipt) => {
                let line = receipt.to_line();
                let line = String::from_utf8_lossy(&line);
                writeln!(f, "{HEAD}{} {line}", place::log(*at))
            }
        }
    }
}
