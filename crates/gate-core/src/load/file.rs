//! One file of a policy: its TOML, and the problems found in it.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::error::Problem;
use super::node::Node;
use crate::json;

/// Past this many problems in one file, further ones are not listed.
const MAX_PROBLEMS: usize = 1000;

/// Proof that a problem is on record, so that nothing can be skipped in silence.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reported(());

pub(crate) struct File<'a> {
    pub(crate) include: Option<String>,
    pub(super) problems: RefCell<Vec<Problem>>,
    /// In a capability link, what its costly tests may still use.
    pub(super) allowance: Cell<Option<usize>>,
    text: &'a str,
    line_starts: Vec<usize>,
    root: Spanned<DeValue<'a>>,
}

/// Text copied from a page has characters that look like a space or a quote, and are neither.
fn pasted_character(text: &str, span: &Range<usize>) -> Option<String> {
    let is_pasted =
        |it: &char| !it.is_ascii() && (it.is_whitespace() || "\u{200b}‘’“”".contains(*it));
    let found = text.get(span.clone())?.chars().find(is_pasted)?;
    Some(format!(
        "U+{:04X} here is no plain space or quote; type it again",
        u32::from(found)
    ))
}

impl<'a> File<'a> {
    /// A file that is not TOML reads as an empty one, with that problem on record.
    pub(super) fn parse(include: Option<String>, text: &'a str) -> Self {
        let first = text.len() - text.trim_start_matches('\u{feff}').len();
        let later = text.match_indices('\n').map(|(at, _)| at + 1);
        let mut file = Self {
            include,
            problems: RefCell::default(),
            allowance: Cell::default(),
            text,
            line_starts: [first].into_iter().chain(later).collect(),
            root: Spanned::new(first..first, DeValue::Table(DeTable::new())),
        };
        if text.len() > super::MAX_POLICY_BYTES {
            let most = super::MAX_POLICY_BYTES >> 20;
            file.root()
                .reject(format!("the policy is larger than {most} MiB"));
            return file;
        }
        match DeTable::parse(text) {
            Ok(table) => {
                let root = DeValue::Table(table.into_inner());
                if let Some(span) = too_deep(&root) {
                    let message = format!(
                        "tables and lists are nested more than {} deep",
                        json::MAX_DEPTH
                    );
                    file.report(span, message, None);
                    dismantle(root);
                } else {
                    *file.root.get_mut() = root;
                }
            }
            Err(error) => {
                let message = format!("invalid TOML: {}", error.message());
                let span = error.span().unwrap_or_default();
                let suggestion = pasted_character(text, &span);
                file.report(span, message, suggestion);
            }
        }
        file
    }

    /// Whether it has the rules of a capability link.
    pub(super) fn is_link(&self) -> bool {
        self.allowance.get().is_some()
    }

    pub(super) fn root(&self) -> Node<'_> {
        Node::root(self, &self.root)
    }

    pub(super) fn line_of(&self, offset: usize) -> usize {
        let started = self.line_starts.partition_point(|start| *start <= offset);
        started.max(1)
    }

    pub(super) fn report(
        &self,
        span: Range<usize>,
        message: String,
        suggestion: Option<String>,
    ) -> Reported {
        let mut problems = self.problems.borrow_mut();
        if problems.len() < MAX_PROBLEMS {
            let line = self.line_of(span.start);
            let before = self.line_starts.get(line - 1);
            let before = before.and_then(|start| self.text.get(*start..span.start));
            problems.push(Problem {
                include: self.include.clone(),
                span,
                line,
                column: before.map_or(0, |before| before.chars().count()) + 1,
                message,
                suggestion,
            });
        }
        Reported(())
    }
}

/// The parser bounds brackets and dotted keys separately, and their product would exhaust the stack.
fn too_deep(root: &DeValue<'_>) -> Option<Range<usize>> {
    let mut pending = vec![(root, 0)];
    while let Some((value, depth)) = pending.pop() {
        let members = value.as_table().into_iter().flat_map(DeTable::values);
        for inner in members.chain(value.as_array().into_iter().flatten()) {
            if depth == json::MAX_DEPTH {
                return Some(inner.span());
            }
            pending.push((inner.get_ref(), depth + 1));
        }
    }
    None
}

/// Drops a value without recursing.
fn dismantle(root: DeValue<'_>) {
    let mut pending = vec![root];
    while let Some(value) = pending.pop() {
        if let DeValue::Table(table) = value {
            pending.extend(table.into_iter().map(|(_, member)| member.into_inner()));
        } else if let DeValue::Array(items) = value {
            pending.extend(items.into_iter().map(Spanned::into_inner));
        }
    }
}
