//! The list of each tab.

use portcullis_gate_core::Decimal;
use ratatui::Frame;
use ratatui::layout::Constraint::{self, Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::{fit, line_of, panel};
use crate::model::{Analysis, Change, Meter, Queued, Row, Watched};
use crate::state::{Areas, Tab};
use crate::theme::{self, BAD, FAINT, GOOD, HEADING, PLAIN, STRONG, WARY};
use crate::words::{clock, count, day, span};
use crate::{State, sheet};

type Cells = Vec<(String, Style)>;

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
    let widths = list.columns.iter().map(|(_, width)| *width);
    let columns = Layout::horizontal(widths).spacing(1).split(inner);
    let mut put = |line: Rect, cells: Cells| {
        for (column, (text, style)) in columns.iter().zip(cells) {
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
                ("AGENT", Fill(3)),
                ("SERVER", Fill(3)),
                ("TOOL", Fill(5)),
                ("DECISION", Length(8)),
                ("RULE", Fill(5)),
                ("REASON", Fill(9)),
            ],
            lines: shown(&state.stream.rows, top, height, |it| receipt(it, state)),
            if_empty: if state.stream.is_loading || state.stream.filter.keeps_all() {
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
                ("AGENT", Fill(3)),
                ("SERVER", Fill(3)),
                ("TOOL", Fill(5)),
                ("REASON", Fill(9)),
            ],
            lines: shown(state.queue(), top, height, |it| hold(it, state)),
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
            lines: shown(&figures.policies, top, height, policy),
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
            lines: shown(&figures.limits, top, height, limit),
            if_empty: "No watched policy has a limit.",
        },
        Tab::Tools => List {
            title: titled("Changed since they were pinned", figures.changes.len()),
            columns: &[
                ("SERVER", Fill(1)),
                ("TOOL", Fill(2)),
                ("PINNED", Length(12)),
                ("OFFERED", Length(12)),
            ],
            lines: shown(&figures.changes, top, height, change),
            if_empty: "Every tool has the definition that was pinned.",
        },
    }
}

fn stream_title(state: &State) -> Vec<Span<'static>> {
    let stream = &state.stream;
    let mut title = vec![match state.pulse.size.saturating_sub(stream.covered.end) {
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
    if stream.is_loading && !stream.filter.keeps_all() && stream.covered.start > 0 {
        title.push(format!("searched back to receipt {}", count(stream.covered.start)).into());
    }
    title
}

fn receipt(row: &Row, state: &State) -> Cells {
    vec![
        (clock(row.time, &state.zone), FAINT),
        (row.agent.clone(), PLAIN),
        (row.server.clone(), PLAIN),
        (row.tool.clone(), STRONG),
        (row.kind.as_ref().into(), theme::effect(row.effect)),
        (row.rule.clone(), PLAIN),
        (
            row.reason.clone(),
            if row.effect.is_some() { PLAIN } else { FAINT },
        ),
    ]
}

fn hold(queued: &Queued, state: &State) -> Cells {
    let Queued { row, risk, .. } = queued;
    let left = match state.shown_card() {
        _ if state.is_pending(&queued.id) => span(queued.expires_at - state.now),
        Some(card) => card.state.name().into(),
        None => String::new(),
    };
    let reason = match queued.approvals {
        0 => row.reason.clone(),
        given => format!("({given} approved) {}", row.reason),
    };
    vec![
        (risk.name().into(), theme::risk(*risk)),
        (left, PLAIN),
        (row.agent.clone(), PLAIN),
        (row.server.clone(), PLAIN),
        (row.tool.clone(), STRONG),
        (reason, PLAIN),
    ]
}

fn policy(policy: &Watched) -> Cells {
    let state = match policy.digest {
        Some(_) => ("loaded", GOOD),
        None if policy.retired => ("deleted", FAINT),
        None => ("BROKEN", BAD.bold()),
    };
    let claims = match &policy.claims {
        None => (String::new(), PLAIN),
        Some(Analysis::Running) => ("checking".into(), FAINT),
        Some(Analysis::Failed(_)) => ("unchecked".into(), WARY),
        Some(Analysis::Found(findings)) => {
            let proven = findings.iter().filter(|it| it.status == "proven").count();
            let style = if proven == findings.len() {
                GOOD
            } else {
                BAD.bold()
            };
            (format!("{proven}/{} proven", findings.len()), style)
        }
    };
    let mut tail: Vec<_> = policy.name.rsplit('/').take(2).collect();
    tail.reverse();
    vec![
        (state.0.into(), state.1),
        (tail.join("/"), STRONG),
        (
            policy.digest.map(|it| it.short()).unwrap_or_default(),
            FAINT,
        ),
        claims,
        (sheet::enforcers(policy), PLAIN),
    ]
}

fn limit(meter: &Meter) -> Cells {
    let nothing = Decimal::default();
    let used = meter.gauges.first().map_or(&nothing, |gauge| &gauge.used);
    vec![
        (meter.id.clone(), STRONG),
        sheet::bar(used, &meter.max),
        (format!("{used} of {}", meter.max), PLAIN),
        (sheet::window(meter), PLAIN),
    ]
}

fn change(Change { pin, .. }: &Change) -> Cells {
    vec![
        (pin.server.clone(), PLAIN),
        (pin.tool.clone(), STRONG),
        (pin.pinned.short(), FAINT),
        (pin.offered.short(), WARY),
    ]
}
