//! Drawing a state. An agent's text reaches the screen only through a sheet or through [`fit`].

mod bars;
mod dialog;
mod lists;
mod rows;

use portcullis_gate_core::text::{clip, printable};
use portcullis_receipt::place;
use ratatui::Frame;
use ratatui::buffer::CellWidth;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Block, BorderType, Padding, Paragraph, Wrap};
use unicode_segmentation::UnicodeSegmentation;

use crate::State;
use crate::state::{Areas, LEAST_SIZE, Topic};
use crate::theme::{self, FAINT, HEADING, STRONG, WARY};
use crate::words::{count, span};

/// Draws the whole console.
pub fn draw(state: &State, frame: &mut Frame<'_>) {
    let screen = frame.area();
    // The terminal can be resized at any moment, and the state hears of it later.
    if screen.as_size() != state.size {
        return;
    }
    if state.is_too_small() {
        let (columns, rows) = LEAST_SIZE;
        let plea = format!("The console needs {columns} columns and {rows} rows.");
        return frame.render_widget(Paragraph::new(plea).wrap(Wrap { trim: true }), screen);
    }
    let areas = state.areas();
    bars::draw(state, &areas, frame);
    lists::draw(state, &areas, frame);
    draw_pane(state, &areas, frame);
    dialog::draw(state, &areas, frame);
}

fn draw_pane(state: &State, areas: &Areas, frame: &mut Frame<'_>) {
    let (pane, height) = (&state.pane, usize::from(areas.pane_text().height));
    let shown = pane.lines().iter().skip(pane.scroll).take(height).cloned();
    let mut block = panel(pane_title(state));
    let below = pane.lines().len().saturating_sub(pane.scroll + height);
    if below > 0 {
        let more = match pane.has_unread() {
            true => Span::styled(
                format!(" ↓ {below} more to read: Space "),
                WARY.bold().not_dim(),
            ),
            false => Span::raw(format!(" ↓ {below} more ")),
        };
        block = block.title_bottom(Line::from(more).right_aligned());
    }
    frame.render_widget(
        Paragraph::new(shown.collect::<Text<'_>>()).block(block),
        areas.pane,
    );
}

fn pane_title(state: &State) -> Vec<Span<'static>> {
    let name = match state.topic() {
        Some(Topic::Receipt(seq) | Topic::Difference(seq)) => {
            format!("Receipt {}", count(place::seq(seq)))
        }
        Some(Topic::Hold(id)) => format!("Hold {}", printable(&id)),
        Some(Topic::Rule(id, _)) => format!("A rule for hold {}", printable(&id)),
        Some(Topic::Shadow(_)) => "Shadow".into(),
        Some(Topic::Gate(_)) => "Gate".into(),
        Some(Topic::Policy(_)) => "Policy".into(),
        Some(Topic::Limit { .. }) => "Limit".into(),
        Some(Topic::Change(id)) => format!("Change {id}"),
        None => return Vec::new(),
    };
    let mut title = vec![Span::styled(name, HEADING)];
    if let Some(card) = state
        .shown_card()
        .filter(|it| state.is_pending(&it.record.id))
    {
        let (risk, left) = (
            card.record.hold.risk(),
            card.record.hold.expires_at - state.now,
        );
        title.push(Span::styled(
            format!("{} risk", risk.name()),
            theme::risk(risk),
        ));
        title.push(Span::styled(format!("{} left", span(left)), STRONG));
    }
    title
}

/// A box whose title has these parts.
fn panel(parts: Vec<Span<'static>>) -> Block<'static> {
    let mut title = Line::default();
    for (index, part) in parts.into_iter().enumerate() {
        title.push_span(if index == 0 { " " } else { "· " });
        title.push_span(part.patch_style(Style::new().not_dim()));
        title.push_span(" ");
    }
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(FAINT)
        .padding(Padding::horizontal(1))
        .title(title)
}

/// Text escaped and, if it is too wide, cut short with an ellipsis.
fn fit(text: &str, width: u16) -> String {
    let text = clip(text, usize::from(width) * 8);
    let text = printable(&text);
    if text.cell_width() <= width {
        return text.into_owned();
    }
    let mut used = 0;
    let start = text.graphemes(true).take_while(|grapheme| {
        used += grapheme.cell_width();
        used < width
    });
    start.chain(["…"]).collect()
}

fn line_of(area: Rect, offset: usize) -> Rect {
    area.rows().nth(offset).unwrap_or_default()
}
