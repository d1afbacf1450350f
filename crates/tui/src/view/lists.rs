//! The list of each tab.

use portcullis_store::Order;
use ratatui::Frame;
use ratatui::layout::Constraint::{self, Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::rows::{self, Cells};
use super::{fit, line_of, panel};
use crate::State;
use crate::state::{Areas, Tab};
use crate::theme::{self, FAINT, GOOD, HEADING, STRONG, WARY};
use crate::words::{count, day};

/// A column that is left out where there is only one gate.
const GATE: (&str, Constraint) = ("GATE", Fill(3));

struct List<'a> {
    title: Vec<Span<'static>>,
    columns: &'a [(&'a str, Constraint)],
    /// Those on screen.
    lines: Vec<Cells>,
    if_empty: &'a str,
}

pub(super) fn draw(state: &State, areas: &Areas, frame: &mut Frame<'_>) {
    let height = areas.list_height();
    let (top, cursor) = state.window(height);
    let list = list(state, top, height);
    let block = panel(list.title);
    let inner = block.inner(areas.list);
    frame.render_widget(block, areas.list);
    let is_shown = |column: &(&str, Constraint)| *column != GATE || state.pulse.logs.len() > 1;
    let widths = list
        .columns
        .iter()
        .filter(|it| is_shown(it))
        .map(|(_, width)| *width);
    let columns = Layout::horizontal(widths).spacing(1).split(inner);
    let mut put = |line: Rect, cells: Cells| {
        let cells = cells
            .into_iter()
            .zip(list.columns)
            .filter(|(_, it)| is_shown(it));
        for (column, ((text, style), _)) in columns.iter().zip(cells) {
            let text = Span::styled(fit(&text, column.width), style);
            frame.render_widget(text, column.intersection(line));
        }
    };
    let headings = list.columns.iter().map(|(name, _)| ((*name).into(), FAINT));
    put(line_of(inner, 0), headings.collect());
    let is_empty = list.lines.is_empty();
    for (index, cells) in list.lines.into_iter().enumerate() {
        put(line_of(inner, index + 1), cells);
    }
    if is_empty {
        frame.render_widget(Span::styled(list.if_empty, FAINT), line_of(inner, 1));
    }
    // A stream that follows has no cursor to show: its pane is about the last line.
    let shows_cursor = state.tab != Tab::Stream || !state.stream.is_following();
    if let Some(cursor) = cursor.filter(|_| shows_cursor) {
        let line = line_of(inner, cursor.saturating_sub(top) + 1);
        frame
            .buffer_mut()
            .set_style(line, Style::reset().bold().reversed());
    }
}

fn list(state: &State, top: usize, height: usize) -> List<'static> {
    fn shown<T>(
        items: impl IntoIterator<Item = T>,
        top: usize,
        height: usize,
        cells: impl Fn(T) -> Cells,
    ) -> Vec<Cells> {
        items
            .into_iter()
            .skip(top)
            .take(height)
            .map(cells)
            .collect()
    }
    let figures = &state.figures;
    let titled = |name, size: usize| vec![Span::styled(name, HEADING), count(size as u64).into()];
    match state.tab {
        Tab::Stream => List {
            title: stream_title(state),
            columns: &[
                ("TIME", Length(8)),
                GATE,
                ("AGENT", Fill(3)),
                ("SERVER", Fill(3)),
                ("TOOL", Fill(5)),
                ("DECISION", Length(8)),
                ("RULE", Fill(5)),
                ("REASON", Fill(9)),
            ],
            lines: shown(&state.stream.rows, top, height, |it| {
                rows::receipt(it, state)
            }),
            if_empty: if state.stream.is_loading
                || state.stream.has_failed
                || state.stream.filter.keeps_all()
            {
                ""
            } else {
                "Nothing matches. Esc clears the search."
            },
        },
        Tab::Holds => List {
            title: titled("Waiting, oldest first", state.pulse.holds.len()),
            columns: &[
                ("RISK", Length(8)),
                ("LEFT", Length(9)),
                GATE,
                ("AGENT", Fill(3)),
                ("SERVER", Fill(3)),
                ("TOOL", Fill(5)),
                ("REASON", Fill(9)),
            ],
            lines: shown(state.queue(), top, height, |it| rows::hold(it, state)),
            if_empty: "No call is waiting.",
        },
        Tab::Policies => List {
            title: titled("Watched", figures.policies.len()),
            columns: &[
                ("STATE", Length(8)),
                ("FILE", Fill(3)),
                ("DIGEST", Length(12)),
                ("CLAIMS", Length(11)),
                ("GATES", Fill(4)),
            ],
            lines: shown(&figures.policies, top, height, rows::policy),
            if_empty: "No gate has used this home yet. Give --policy to watch a file.",
        },
        Tab::Limits => List {
            title: titled("Limits, each by its fullest total", figures.limits.len()),
            columns: &[
                ("LIMIT", Fill(1)),
                ("USED", Length(25)),
                ("", Fill(1)),
                ("PER", Length(8)),
            ],
            lines: shown(&figures.limits, top, height, rows::limit),
            if_empty: "No watched policy has a limit.",
        },
        Tab::Shadow => List {
            title: titled(
                "Where a shadow differs, newest first",
                state.differences().len(),
            ),
            columns: &[
                ("TIME", Length(8)),
                GATE,
                ("AGENT", Fill(2)),
                ("TOOL", Fill(5)),
                ("ENFORCED", Length(8)),
                ("SHADOW", Length(6)),
                ("BY", Fill(5)),
            ],
            lines: {
                let differences = state
                    .differences()
                    .into_iter()
                    .map(|it| rows::difference(it, state));
                shown(
                    figures.shadows.iter().map(rows::shadow).chain(differences),
                    top,
                    height,
                    |it| it,
                )
            },
            if_empty: "To have one, put NAME.shadow.toml beside an enforced NAME.toml.",
        },
        Tab::Gates => List {
            title: titled("Gates", figures.gates.len()),
            columns: &[
                ("POLICY", Length(7)),
                ("NAME", Fill(1)),
                ("RECEIPTS", Length(11)),
                ("LAST ONE", Length(11)),
                ("ENFORCES", Fill(3)),
            ],
            lines: shown(&figures.gates, top, height, |it| rows::gate(it, state)),
            if_empty: "This home is not one of several in a fleet.",
        },
        Tab::Tools => List {
            title: titled("Changed since they were pinned", figures.changes.len()),
            columns: &[
                ("SERVER", Fill(1)),
                ("TOOL", Fill(2)),
                ("PINNED", Length(12)),
                ("OFFERED", Length(12)),
            ],
            lines: shown(&figures.changes, top, height, rows::change),
            if_empty: "Every tool has the definition that was pinned.",
        },
    }
}

fn stream_title(state: &State) -> Vec<Span<'static>> {
    let stream = &state.stream;
    let unread = |order| stream.unread(&state.pulse.logs, order);
    let mut title = vec![match unread(Order::OldestFirst) {
        _ if stream.is_following() => Span::styled("Live", GOOD.bold()),
        0 => Span::styled("Paused", WARY.bold()),
        newer => Span::styled(
            format!("Paused, {} receipts behind", count(newer)),
            WARY.bold(),
        ),
    }];
    let date = stream.selected().map(|row| day(row.time, &state.zone));
    title.extend(
        date.filter(|it| *it != day(state.now, &state.zone))
            .map(Span::raw),
    );
    if let Some(effect) = stream.filter.effect {
        title.push(Span::styled(
            format!("only {}", effect.name()),
            theme::effect(Some(effect)),
        ));
    }
    if !stream.filter.search.is_empty() {
        title.push(Span::styled(
            format!("/{}", fit(&stream.filter.search, 30)),
            STRONG,
        ));
    }
    let older = unread(Order::NewestFirst);
    if stream.is_loading && !stream.filter.keeps_all() && older > 0 {
        title.push(format!("{} receipts left to search", count(older)).into());
    }
    title
}
