//! Pages of text about one thing, for the console's pane and for the command line.
//!
//! Every piece of text is escaped as it is added, and a line that wraps keeps its margin, so an
//! agent's text can neither hide nor pass for the gate's own.

mod arguments;
mod call;
mod gate;
mod limit;
mod policy;
mod workbench;
mod wrap;

use std::io::{IsTerminal, stdout};

pub use arguments::change;
pub use call::card;
pub(crate) use call::detail;
pub(crate) use gate::{gate, standing};
pub use limit::meter;
pub(crate) use limit::{bar, window};
pub(crate) use policy::{enforcers, policy};
use portcullis_gate_core::text::printable;
use ratatui::backend::IntoCrossterm;
use ratatui::crossterm::style::ContentStyle;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
pub(crate) use workbench::{proposal, shadow};

use crate::theme::{self, FAINT, HEADING, PLAIN};

/// The width of a field's name.
const LABEL_WIDTH: usize = 9;

/// Styled text that can be wrapped to any width without losing a character.
#[derive(Clone, Debug, Default)]
pub struct Sheet {
    paragraphs: Vec<Paragraph>,
    /// How many paragraphs an operator must have had on screen before saying yes.
    essential: usize,
}

#[derive(Clone, Debug)]
struct Paragraph {
    /// What starts the first line.
    lead: Span<'static>,
    /// What starts the others.
    margin: Span<'static>,
    body: Vec<Span<'static>>,
}

/// A sheet at one width.
#[derive(Clone, Debug, Default)]
pub(crate) struct Wrapped {
    pub lines: Vec<Line<'static>>,
    /// How many of the lines are essential.
    pub essential: usize,
}

impl Sheet {
    /// The text for standard output: wrapped and coloured on a terminal, and plain elsewhere.
    pub fn for_stdout(&self) -> String {
        let is_terminal = stdout().is_terminal();
        let width = match ratatui::crossterm::terminal::size() {
            Ok((columns, _)) if is_terminal && columns > 0 => columns.into(),
            _ => usize::MAX,
        };
        let is_styled = is_terminal && theme::wants_colour();
        let styled = |span: &Span<'_>| {
            let style: ContentStyle = span.style.into_crossterm();
            style.apply(&span.content).to_string()
        };
        let text = |line: &Line<'_>| match is_styled {
            true => line.iter().map(styled).collect(),
            false => line.to_string(),
        };
        let lines: Vec<String> = self.wrap(width).lines.iter().map(text).collect();
        lines.join("\n")
    }

    pub(crate) fn wrap(&self, width: usize) -> Wrapped {
        let mut wrapped = Wrapped::default();
        for (index, paragraph) in self.paragraphs.iter().enumerate() {
            wrap::wrap(paragraph, width, &mut wrapped.lines);
            if index < self.essential {
                wrapped.essential = wrapped.lines.len();
            }
        }
        wrapped
    }

    /// A sheet with one remark on it.
    pub(crate) fn saying(text: &str) -> Self {
        let mut sheet = Self::default();
        sheet.line("", [(text, PLAIN)]);
        sheet
    }

    fn push<'a>(
        &mut self,
        lead: Span<'static>,
        margin: Span<'static>,
        body: impl IntoIterator<Item = (&'a str, Style)>,
    ) {
        let escaped = |(text, style)| Span::styled(printable(text).into_owned(), style);
        let body = body.into_iter().map(escaped).collect();
        self.paragraphs.push(Paragraph { lead, margin, body });
    }

    fn line<'a>(&mut self, indent: &str, body: impl IntoIterator<Item = (&'a str, Style)>) {
        let margin = if indent.is_empty() { "" } else { "  " };
        let margin = format!("{indent}{margin}");
        self.push(indent.to_owned().into(), margin.into(), body);
    }

    fn field<'a>(&mut self, label: &'static str, body: impl IntoIterator<Item = (&'a str, Style)>) {
        let lead = Span::styled(format!("{label:LABEL_WIDTH$}"), FAINT);
        self.push(lead, " ".repeat(LABEL_WIDTH).into(), body);
    }

    fn plain_field(&mut self, label: &'static str, text: &str) {
        self.field(label, [(text, PLAIN)]);
    }

    fn heading(&mut self, text: &str) {
        if !self.paragraphs.is_empty() {
            self.line("", []);
        }
        self.line("", [(text, HEADING)]);
    }

    fn end_essentials(&mut self) {
        self.essential = self.paragraphs.len();
    }
}
