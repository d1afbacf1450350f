//! Where things are on screen. Drawing, scrolling and the mouse all go by this.

use ratatui::layout::{Constraint, Layout, Margin, Position, Rect};

use super::{Dialog, State, Tab};
use crate::model::Watched;
use crate::words::several;

/// The smallest terminal in which a hold can be read and answered.
pub const LEAST_SIZE: (u16, u16) = (40, 12);
/// From this width on, the pane is beside the list instead of below it.
const SIDE_BY_SIDE: u16 = 180;
/// A list's two borders and its headings.
const LIST_FRAME: u16 = 3;

pub struct Areas {
    pub tabs: Rect,
    pub totals: Rect,
    pub banners: Rect,
    pub list: Rect,
    pub pane: Rect,
    pub dialog: Rect,
    pub hints: Rect,
}

/// A line across the top about something that cannot wait.
pub struct Banner {
    pub text: String,
    pub is_alarm: bool,
}

impl Areas {
    pub fn list_height(&self) -> usize {
        self.list.height.saturating_sub(LIST_FRAME).into()
    }

    /// Which line of the list is at a position.
    pub(super) fn list_line(&self, position: Position) -> Option<usize> {
        let line = usize::from(position.y.checked_sub(self.list.y + 2)?);
        (self.list.contains(position) && line < self.list_height()).then_some(line)
    }

    pub fn pane_text(&self) -> Rect {
        self.pane.inner(Margin::new(2, 1))
    }
}

impl State {
    pub(crate) fn is_too_small(&self) -> bool {
        self.size.width < LEAST_SIZE.0 || self.size.height < LEAST_SIZE.1
    }

    pub(crate) fn areas(&self) -> Areas {
        let dialog = self
            .dialog
            .as_ref()
            .map_or(0, |it| it.height(self.size.width));
        let [tabs, totals, banners, body, dialog, hints] = Layout::vertical([
            Constraint::Length(1),
            Constraint::Length(1),
            Constraint::Length(self.banners().len() as u16),
            Constraint::Fill(1),
            Constraint::Length(dialog),
            Constraint::Length(1),
        ])
        .areas(Rect::from((Position::ORIGIN, self.size)));
        let split = |list| [Constraint::Length(list), Constraint::Fill(1)];
        let [list, pane] = if self.zoomed || matches!(self.dialog, Some(Dialog::Rule { .. })) {
            Layout::vertical(split(0)).areas(body)
        } else if body.width >= SIDE_BY_SIDE {
            Layout::horizontal(split(body.width / 5 * 3)).areas(body)
        } else if matches!(self.tab, Tab::Stream | Tab::Shadow) {
            Layout::vertical(split(body.height - (body.height / 2).min(16))).areas(body)
        } else {
            let most = usize::from(body.height / 5).max(1);
            let lines = self.topics().len().clamp(1, most) as u16;
            Layout::vertical(split(lines + LIST_FRAME)).areas(body)
        };
        Areas {
            tabs,
            totals,
            banners,
            list,
            pane,
            dialog,
            hints,
        }
    }

    /// Each tab's label, from the left edge on.
    pub(crate) fn tab_labels(&self) -> impl Iterator<Item = (Tab, String, usize)> {
        self.tabs().into_iter().map(|tab| {
            let (number, figures) = (tab.number(), &self.figures);
            let waiting = match tab {
                Tab::Holds => self.pulse.holds.len(),
                Tab::Policies => self.broken_policies().len(),
                Tab::Tools => figures.changes.len(),
                Tab::Shadow => figures
                    .shadows
                    .iter()
                    .map(|it| it.differences.len() + usize::from(it.trouble.is_some()))
                    .sum(),
                Tab::Gates => figures
                    .gates
                    .iter()
                    .filter(|it| it.standing.is_flagged())
                    .count(),
                Tab::Stream | Tab::Limits => 0,
            };
            let label = match waiting {
                0 => format!(" {number} {} ", tab.name()),
                _ => format!(" {number} {} ({waiting}) ", tab.name()),
            };
            (tab, label, waiting)
        })
    }

    pub(super) fn broken_policies(&self) -> Vec<&Watched> {
        let is_muted = |it: &Watched| self.muted.contains(&(it.label(), it.source.digest()));
        let policies = self.figures.policies.iter();
        policies
            .filter(|it| it.digest.is_none() && !it.retired && !is_muted(it))
            .collect()
    }

    pub(crate) fn banners(&self) -> Vec<Banner> {
        let mut alarms = Vec::new();
        if let Some(cause) = &self.trouble {
            alarms.push(format!("THIS SCREEN IS OUT OF DATE: {cause}"));
        }
        let file = |policy: &Watched| {
            policy
                .label()
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .to_owned()
        };
        match self.broken_policies()[..] {
            [] => {}
            [policy] => alarms.push(format!(
                "EVERYTHING IS DENIED under {}, which does not load. Press 3.",
                file(policy)
            )),
            ref several => alarms.push(format!(
                "EVERYTHING IS DENIED under {} policies that do not load. Press 3.",
                several.len()
            )),
        }
        let stops = self.pulse.stops.iter();
        let stopped: Vec<_> = stops
            .map(|it| it.as_deref().unwrap_or("all agents"))
            .collect();
        if !stopped.is_empty() {
            alarms.push(format!(
                "EMERGENCY STOP (u lifts it): {}",
                stopped.join(", ")
            ));
        }
        let alarm = |text| Banner {
            text,
            is_alarm: true,
        };
        let mut banners: Vec<_> = alarms.into_iter().map(alarm).collect();
        if self.tab != Tab::Holds
            && let Some(newest) = self.pulse.holds.last()
        {
            let waiting = several(self.pulse.holds.len(), "held call");
            let (tool, agent) = (&newest.row.tool, &newest.row.agent);
            banners.push(Banner {
                text: format!("{waiting}: press 2 to answer. Newest: {tool} by {agent}"),
                is_alarm: false,
            });
        }
        banners
    }
}
