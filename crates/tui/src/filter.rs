//! Which rows the stream shows.

use portcullis_gate_core::Effect;
use portcullis_gate_core::text::fold;
use serde::{Deserialize, Serialize};

use crate::model::Row;

/// A search and a choice of decision. The default keeps every row.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Filter {
    /// Words that must all occur, in any letter case. `FIELD:word` looks in one column, `arg:word`
    /// in the arguments, and `!` before a word leaves out the rows that have it.
    pub search: String,
    /// The only decision to show.
    pub effect: Option<Effect>,
}

impl Filter {
    pub(crate) fn keeps_all(&self) -> bool {
        self.effect.is_none() && self.search.trim().is_empty()
    }

    pub(crate) fn reads_arguments(&self) -> bool {
        fold(&self.search).contains("arg:")
    }

    /// `arguments` is slow, and is asked only when the search looks into them.
    pub(crate) fn keeps(&self, row: &Row, arguments: impl Fn() -> String) -> bool {
        if self.effect.is_some() && row.effect != self.effect {
            return false;
        }
        self.search
            .split_whitespace()
            .all(|term| match term.strip_prefix('!') {
                Some("") => true,
                Some(unwanted) => !has(row, unwanted, &arguments),
                None => has(row, term, &arguments),
            })
    }
}

fn has(row: &Row, term: &str, arguments: impl Fn() -> String) -> bool {
    let columns = [
        ("decision", &*row.kind),
        ("gate", &row.gate),
        ("agent", &row.agent),
        ("server", &row.server),
        ("tool", &row.tool),
        ("rule", &row.rule),
        ("reason", &row.reason),
    ];
    let term = fold(term);
    if let Some((field, word)) = term.split_once(':') {
        if field == "arg" {
            return fold(&arguments()).contains(word);
        }
        if let Some((_, text)) = columns.iter().find(|(name, _)| *name == field) {
            return fold(text).contains(word);
        }
    }
    columns.iter().any(|(_, text)| fold(text).contains(&*term))
}
