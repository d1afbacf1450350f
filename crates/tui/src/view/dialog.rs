//! Questions, the search line and the help.

use portcullis_gate::Answer;
use portcullis_gate_core::text::printable;
use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Paragraph};

use super::{line_of, panel};
use crate::State;
use crate::sheet::Sheet;
use crate::state::{Areas, Dialog};
use crate::theme::{BAD, GOOD, HEADING, STRONG, WARY};

const HELP: &[(&str, &str)] = &[
    ("1-7 Tab h l ← →", "go to a tab"),
    ("j k ↓ ↑", "move in the list; the mouse does too"),
    ("J K", "scroll the pane"),
    ("PgDn PgUp ^D ^U", "page; outside the stream, so does Space"),
    ("g G", "go to the start or the end"),
    ("Enter", "give the pane the whole screen, or go back"),
    ("Space", "pause the stream, or follow it again"),
    ("/", "search all of history; Esc clears"),
    ("", "word  !word  agent: server: tool: rule: reason: arg:"),
    ("f", "show only denials, holds or allowed calls"),
    ("a d", "approve or deny the hold, with a note for the agent"),
    ("r", "propose the narrowest rule that allows the held call"),
    ("a", "in Tools, accept the changed definition"),
    ("e", "open the deciding rule, or the policy, in $EDITOR"),
    ("s S", "emergency stop of this agent, or of all"),
    ("u", "lift a stop"),
    ("x", "revoke the capability behind this call"),
    ("m", "in Policies, put away this policy's banner"),
    ("q ^C", "quit; held calls stay held"),
];

pub(super) fn draw(state: &State, areas: &Areas, frame: &mut Frame<'_>) {
    let Some(dialog) = &state.dialog else {
        return;
    };
    let style = match dialog {
        Dialog::Help => return draw_help(frame),
        Dialog::Rule { .. } => WARY,
        Dialog::Search(search) => return draw_input(" /", search, areas.hints, frame),
        Dialog::Answer {
            answer: Answer::Approve,
            ..
        }
        | Dialog::Accept(_)
        | Dialog::Stop { stopped: false, .. } => GOOD,
        Dialog::Answer {
            answer: Answer::Deny,
            ..
        }
        | Dialog::Stop { stopped: true, .. }
        | Dialog::Revoke { .. }
        | Dialog::Rejected(..) => BAD,
    };
    let block = panel(Vec::new()).border_style(style);
    let inner = block.inner(areas.dialog);
    let question = Sheet::saying(&dialog.question().unwrap_or_default());
    let lines = question.wrap(usize::from(inner.width).max(1)).lines;
    frame.render_widget(
        Paragraph::new(lines).style(STRONG).block(block),
        areas.dialog,
    );
    if let Some(note) = dialog.typed() {
        let last = line_of(inner, usize::from(inner.height).saturating_sub(1));
        draw_input("Note for the agent: ", note, last, frame);
    }
}

/// A prompt and as much of the end of the typed text as fits.
fn draw_input(prompt: &str, typed: &str, area: Rect, frame: &mut Frame<'_>) {
    let room = usize::from(area.width).saturating_sub(prompt.len() + 1);
    let typed = printable(typed);
    let starts = typed.char_indices().rev().take(room);
    let ends = starts.filter_map(|(start, _)| typed.get(start..));
    let shown = ends
        .take_while(|end| Span::raw(*end).width() <= room)
        .last();
    let line = Line::from_iter([
        Span::styled(prompt, HEADING),
        shown.unwrap_or_default().into(),
    ]);
    frame.set_cursor_position((area.x + line.width() as u16, area.y));
    frame.render_widget(Clear, area);
    frame.render_widget(line, area);
}

fn draw_help(frame: &mut Frame<'_>) {
    let height = Constraint::Length(HELP.len() as u16 + 2);
    let area = frame.area().centered(Constraint::Length(74), height);
    let line = |(keys, action): &(&str, &'static str)| {
        Line::from_iter([
            Span::styled(format!("{keys:17}"), HEADING),
            Span::raw(*action),
        ])
    };
    let lines: Vec<_> = HELP.iter().map(line).collect();
    frame.render_widget(Clear, area);
    let block = panel(vec![Span::styled("Keys", HEADING)]);
    frame.render_widget(Paragraph::new(lines).block(block), area);
}
