//! Reads a server's whole list of tools.

use std::collections::HashSet;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use portcullis_gate_core::text::clip;
use portcullis_schema::Catalogue;
use serde_json::Value;

use super::{MAX_QUOTED, Problem, edit};

/// How long a server has to list all its tools.
pub const PATIENCE: Duration = Duration::from_secs(45);
const MAX_PAGES: usize = 1000;
/// No further page is asked for after this many bytes.
const MAX_BYTES: usize = 64 << 20;

/// Why a server's tools are not known. The texts quote nothing that a peer sent.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unlisted {
    #[error("it answered `tools/list` with an error")]
    Rejected(Value),
    #[error("its answer was refused ({0})")]
    Unreadable(Problem),
    #[error("its answer to `tools/list` has no list of tools")]
    NoTools,
    #[error("its list of tools has pages without end")]
    Endless,
    #[error("it did not answer within {} seconds", PATIENCE.as_secs())]
    Silent,
    #[error("the connection to it failed")]
    Lost,
    #[error("it has exited")]
    Gone,
    #[error("no thread could be started to ask it")]
    NoThread,
}

impl Unlisted {
    /// The text, with the server's own error if it gave one.
    pub fn explanation(&self) -> String {
        match self {
            Self::Rejected(error) => format!("{self} ({})", clip(&error.to_string(), MAX_QUOTED)),
            _ => self.to_string(),
        }
    }
}

impl From<RecvTimeoutError> for Unlisted {
    fn from(error: RecvTimeoutError) -> Self {
        match error {
            RecvTimeoutError::Timeout => Self::Silent,
            RecvTimeoutError::Disconnected => Self::Gone,
        }
    }
}

/// Follows the cursors. `ask` sends `tools/list` with the given params, and gives the answer.
pub fn read_all(
    introduction: Option<&Value>,
    mut ask: impl FnMut(&Value) -> Result<String, Unlisted>,
) -> Result<Catalogue, Unlisted> {
    let mut catalogue = Catalogue::default();
    let mut pager = Pager::default();
    let mut cursor = None;
    loop {
        let page = ask(&params(introduction, cursor))?;
        if let Some(error) = error_of(&page) {
            return Err(Unlisted::Rejected(error));
        }
        for definition in edit::items(&page, &["result", "tools"]).ok_or(Unlisted::NoTools)? {
            // No call can refer to an entry that has no name.
            let _ = catalogue.add(definition);
        }
        cursor = pager.turn(&page)?;
        if cursor.is_none() {
            return Ok(catalogue);
        }
    }
}

/// The params that ask for one page.
pub fn params(meta: Option<&Value>, cursor: Option<String>) -> Value {
    let members = [
        ("_meta", meta.cloned()),
        ("cursor", cursor.map(Value::from)),
    ]
    .into_iter();
    members
        .filter_map(|(key, value)| Some((key, value?)))
        .collect()
}

/// How far a listing has come.
#[derive(Default)]
pub struct Pager {
    cursors: HashSet<String>,
    bytes: usize,
}

impl Pager {
    /// The cursor of the page after this one. One that has been seen has nothing new behind it.
    pub fn turn(&mut self, page: &str) -> Result<Option<String>, Unlisted> {
        self.bytes += page.len();
        let cursor = edit::text(page, &["result", "nextCursor"]);
        match cursor.filter(|cursor| self.cursors.insert(cursor.clone())) {
            Some(_) if self.cursors.len() >= MAX_PAGES || self.bytes > MAX_BYTES => {
                Err(Unlisted::Endless)
            }
            cursor => Ok(cursor),
        }
    }
}

/// The error in an answer, if it has one.
pub fn error_of(answer: &str) -> Option<Value> {
    edit::value(answer, &["error"]).filter(|error| !error.is_null())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_ends_after_so_many_pages_or_bytes() {
        for (padding, turns) in [(0, MAX_PAGES - 1), (MAX_BYTES / 4, 3)] {
            let (mut pager, padding) = (Pager::default(), "x".repeat(padding));
            let page = |n| format!(r#"{{"result":{{"nextCursor":"{n}"}},"pad":"{padding}"}}"#);
            let turned = (0..).take_while(|n| pager.turn(&page(*n)).is_ok());
            assert_eq!(turned.count(), turns);
        }
    }
}
