//! The pane that shows whatever the cursor is on.

use std::mem;

use ratatui::text::Line;

use super::{Dialog, State, Tab, Topic};
use crate::model::Request;
use crate::sheet::{self, Sheet, Wrapped};

#[derive(Default)]
pub struct Pane {
    topic: Option<Topic>,
    width: usize,
    wrapped: Wrapped,
    /// The first line on screen.
    pub scroll: usize,
    /// Whether the last essential line has been on screen.
    is_read: bool,
    /// Whether the topic has changed since it was wrapped.
    pub(super) is_stale: bool,
    /// The last request, and the size of the log when it was made.
    asked: Option<(Request, u64)>,
    is_waiting: bool,
}

impl Pane {
    pub fn lines(&self) -> &[Line<'static>] {
        &self.wrapped.lines
    }

    /// Whether some of what the operator would say yes to has not been on screen.
    pub fn has_unread(&self) -> bool {
        !self.is_read
    }

    pub(super) fn scroll_by(&mut self, lines: isize) {
        self.scroll = self.scroll.saturating_add_signed(lines);
    }

    pub(super) fn receive(&mut self, is_news: bool) {
        self.is_waiting = false;
        self.is_stale |= is_news;
    }

    pub(super) fn ask_again(&mut self) {
        self.asked = None;
    }

    /// A later receipt may say what became of the call.
    pub(super) fn age(&mut self, size: u64) {
        self.asked.take_if(|(_, asked_at)| *asked_at != size);
    }
}

impl State {
    pub(super) fn settle_pane(&mut self) {
        self.fetch();
        if self.is_too_small() {
            return;
        }
        let (topic, area) = (self.topic(), self.areas().pane_text());
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        let has_moved = topic != self.pane.topic;
        if mem::take(&mut self.pane.is_stale) || has_moved || width != self.pane.width {
            let wrapped = self.sheet().wrap(width.max(1));
            let old = mem::replace(&mut self.pane.wrapped, wrapped);
            self.pane.is_read &= !has_moved && old.essential > 0;
            (self.pane.topic, self.pane.width) = (topic, width);
        }
        let pane = &mut self.pane;
        let bottom = pane.wrapped.lines.len().saturating_sub(height);
        pane.scroll = if has_moved {
            0
        } else {
            pane.scroll.min(bottom)
        };
        pane.is_read |= height > 0 && pane.scroll + height >= pane.wrapped.essential;
    }

    fn fetch(&mut self) {
        let wanted = match (self.tab, self.topic()) {
            (Tab::Stream, _) => self.stream.selected().map(|row| Request::Detail(row.seq)),
            (_, Some(Topic::Hold(id))) => Some(Request::Card(id)),
            (_, Some(Topic::Difference(seq))) => Some(Request::Detail(seq)),
            _ => None,
        };
        let pane = &mut self.pane;
        if let Some(request) = wanted
            && !pane.is_waiting
            && pane
                .asked
                .as_ref()
                .is_none_or(|(asked, _)| *asked != request)
        {
            (pane.asked, pane.is_waiting) = (Some((request.clone(), self.pulse.size())), true);
            self.ask(request);
        }
    }

    fn sheet(&self) -> Sheet {
        let (figures, zone) = (&self.figures, &self.zone);
        if let Some(Dialog::Rule { proposal, .. }) = &self.dialog {
            return sheet::proposal(proposal.as_ref());
        }
        let detail = || {
            let detail = self.shown_detail()?;
            let mut differences = figures.shadows.iter().flat_map(|it| &it.differences);
            let difference = differences.find(|it| it.row.seq == detail.row.seq);
            Some(sheet::detail(detail, difference.map(|it| &it.flip), zone))
        };
        let sheet = match self.tab {
            Tab::Stream => detail(),
            Tab::Shadow => self
                .selected(&figures.shadows)
                .map(sheet::shadow)
                .or_else(detail),
            Tab::Gates => self
                .selected(&figures.gates)
                .map(|it| sheet::gate(it, zone)),
            Tab::Holds => self.shown_card().map(|it| sheet::card(it, zone)),
            Tab::Policies => self
                .selected(&figures.policies)
                .map(|it| sheet::policy(it, zone)),
            Tab::Limits => self.selected(&figures.limits).map(sheet::meter),
            Tab::Tools => self.selected(&figures.changes).map(sheet::change),
        };
        sheet.unwrap_or_else(|| match self.topic() {
            Some(Topic::Change(_)) => Sheet::saying("This change no longer waits."),
            Some(Topic::Limit { .. }) => Sheet::saying("This limit is no longer in force."),
            Some(Topic::Shadow(_)) => Sheet::saying("This shadow's file is gone."),
            Some(
                Topic::Receipt(_)
                | Topic::Hold(_)
                | Topic::Policy(_)
                | Topic::Rule(..)
                | Topic::Difference(_)
                | Topic::Gate(_),
            )
            | None => Sheet::default(),
        })
    }
}
