//! The lines above and below the panels: tabs, totals, banners and key hints.

use portcullis_gate_core::Effect;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Sparkline;

use super::{fit, line_of};
use crate::State;
use crate::state::{Areas, Dialog, Tab};
use crate::theme::{self, ACCENT, BAD, FAINT, GOOD, HEADING, PLAIN, WARY};
use crate::words::count;

/// The most seconds that the rate graph shows.
const GRAPH_WIDTH: u16 = 60;

pub(super) fn draw(state: &State, areas: &Areas, frame: &mut Frame<'_>) {
    draw_tabs(state, areas.tabs, frame);
    draw_totals(state, areas.totals, frame);
    for (index, banner) in state.banners().into_iter().enumerate() {
        let style = if banner.is_alarm { BAD } else { WARY };
        let text = fit(&format!(" {}", banner.text), areas.banners.width);
        let line = Line::styled(text, style.bold().reversed());
        frame.render_widget(line, line_of(areas.banners, index));
    }
    frame.render_widget(last_line(state, areas.hints.width), areas.hints);
}

fn draw_tabs(state: &State, area: Rect, frame: &mut Frame<'_>) {
    let labels = state.tab_labels().map(|(tab, label, waiting)| {
        let style = match (tab == state.tab, waiting) {
            (true, _) => HEADING.reversed(),
            (false, 0) => PLAIN,
            (false, _) => WARY.bold(),
        };
        Span::styled(label, style)
    });
    let tabs = Line::from_iter(labels);
    let name = Line::from_iter([
        Span::styled("Portcullis", HEADING),
        Span::styled(format!(" as {} ", fit(&state.operator, 20)), FAINT),
    ]);
    if tabs.width() + name.width() < area.width.into() {
        frame.render_widget(name.right_aligned(), area);
    }
    frame.render_widget(tabs, area);
}

fn draw_totals(state: &State, area: Rect, frame: &mut Frame<'_>) {
    let mut totals = Line::default();
    for (effect, word) in [
        (Effect::Allow, "allowed"),
        (Effect::Hold, "held"),
        (Effect::Deny, "denied"),
    ] {
        let total = state
            .figures
            .totals
            .get(&effect)
            .copied()
            .unwrap_or_default();
        totals.push_span(Span::styled(
            format!(" {}", count(total)),
            theme::effect(Some(effect)),
        ));
        totals.push_span(format!(" {word} "));
    }
    let rate = match state.rate.per_second(state.now) {
        slow @ ..10.0 => format!(" {slow:.1}/s "),
        fast => format!(" {}/s ", count(fast.round() as u64)),
    };
    let room = area
        .width
        .saturating_sub((totals.width() + rate.len()) as u16);
    let [left, graph, right] = Layout::horizontal([
        Constraint::Fill(1),
        Constraint::Length(room.min(GRAPH_WIDTH)),
        Constraint::Length(rate.len() as u16),
    ])
    .areas(area);
    let counts = state.rate.recent(state.now, graph.width.into());
    let bars = counts.into_iter().map(|count| (count > 0).then_some(count));
    let sparkline = Sparkline::default().data(bars).style(ACCENT);
    frame.render_widget(totals, left);
    frame.render_widget(
        sparkline.absent_value_symbol("_").absent_value_style(FAINT),
        graph,
    );
    frame.render_widget(rate, right);
}

fn last_line(state: &State, width: u16) -> Line<'static> {
    if let Some((message, _)) = &state.message {
        let (text, style) = match message {
            Ok(text) => (text, GOOD),
            Err(text) => (text, BAD.bold()),
        };
        return Line::styled(fit(&format!(" {text}"), width), style);
    }
    let mut line = Line::default();
    let always: &[_] = match state.dialog {
        Some(_) => &[],
        None => &[("?", "help"), ("q", "quit")],
    };
    let length = |(key, action): &(&str, &str)| key.len() + action.len() + 3;
    let mut room = usize::from(width).saturating_sub(always.iter().map(length).sum());
    let fitting = hints(state).iter().take_while(|hint| {
        let fits = length(hint) <= room;
        room = room.saturating_sub(length(hint));
        fits
    });
    for (key, action) in fitting.chain(always) {
        line.push_span(Span::styled(format!(" {key}"), HEADING));
        line.push_span(format!(" {action} "));
    }
    line
}

fn hints(state: &State) -> &'static [(&'static str, &'static str)] {
    match (&state.dialog, state.tab) {
        (Some(Dialog::Search(_)), _) => &[],
        (Some(Dialog::Help), _) => &[("Any key", "closes")],
        (Some(Dialog::Rejected(..)), _) => &[("Enter", "edit again"), ("Esc", "give up")],
        (
            Some(Dialog::Rule {
                proposal: Some(Ok(_)),
                ..
            }),
            _,
        ) => &[("Enter", "add"), ("Space", "page"), ("Esc", "cancel")],
        (Some(Dialog::Rule { .. }), _) => &[("Esc", "back")],
        (Some(Dialog::Revoke { .. }), _) => &[
            ("Enter", "revoke"),
            ("j/k", "another link"),
            ("Esc", "cancel"),
        ],
        (Some(Dialog::Answer { .. } | Dialog::Stop { .. } | Dialog::Accept(_)), _) => {
            &[("Enter", "confirm"), ("Esc", "cancel")]
        }
        (None, Tab::Holds) if state.departed.is_some() && !state.zoomed => {
            &[("j", "next hold"), ("r", "add rule")]
        }
        (None, Tab::Holds) => &[
            ("a", "approve"),
            ("d", "deny"),
            ("r", "add rule"),
            ("Space", "page"),
            ("Enter", "zoom"),
            ("e", "edit rule"),
            ("s", "stop agent"),
        ],
        (None, Tab::Shadow | Tab::Gates) => &[("Space", "page"), ("Enter", "zoom")],
        (None, Tab::Tools) => &[("a", "accept"), ("Space", "page"), ("Enter", "zoom")],
        (None, _) if state.zoomed => &[("j/k", "scroll"), ("Esc", "back"), ("e", "edit")],
        (None, Tab::Stream) => &[
            ("Space", "pause/follow"),
            ("/", "search"),
            ("f", "filter"),
            ("Enter", "zoom"),
            ("e", "edit rule"),
            ("s", "stop agent"),
            ("S", "stop all"),
        ],
        (None, Tab::Policies | Tab::Limits) => {
            &[("e", "edit"), ("Space", "page"), ("Enter", "zoom")]
        }
    }
}
