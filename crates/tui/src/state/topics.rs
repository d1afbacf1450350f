//! The tabs, the things listed in them, and the cursor.

use std::cmp::Reverse;

use portcullis_receipt::event::HoldId;

use super::{Dialog, State};
use crate::model::{Change, Difference, Member, Meter, Queued, Shadow, Watched};

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Tab {
    Stream,
    Holds,
    Policies,
    Limits,
    Tools,
    Shadow,
    Gates,
}

/// One thing that the pane can show.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Topic {
    Receipt(u64),
    Hold(HoldId),
    Policy(String),
    Limit {
        policy: String,
        id: String,
    },
    Change(String),
    /// The rules proposed for a hold, and whether they have come.
    Rule(HoldId, bool),
    Shadow(String),
    Difference(u64),
    Gate(u32),
}

impl Tab {
    pub const ALL: [Self; 7] = [
        Self::Stream,
        Self::Holds,
        Self::Policies,
        Self::Limits,
        Self::Tools,
        Self::Shadow,
        Self::Gates,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Stream => "Stream",
            Self::Holds => "Holds",
            Self::Policies => "Policies",
            Self::Limits => "Limits",
            Self::Tools => "Tools",
            Self::Shadow => "Shadow",
            Self::Gates => "Gates",
        }
    }

    /// Its key.
    pub fn number(self) -> u32 {
        self as u32 + 1
    }
}

impl From<&Shadow> for Topic {
    fn from(shadow: &Shadow) -> Self {
        Self::Shadow(shadow.name.clone())
    }
}

impl From<&Member> for Topic {
    fn from(gate: &Member) -> Self {
        Self::Gate(gate.status.log)
    }
}

impl From<&Watched> for Topic {
    fn from(policy: &Watched) -> Self {
        Self::Policy(policy.label())
    }
}

impl From<&Meter> for Topic {
    fn from(meter: &Meter) -> Self {
        Self::Limit {
            policy: meter.policy.clone(),
            id: meter.id.clone(),
        }
    }
}

impl From<&Change> for Topic {
    fn from(change: &Change) -> Self {
        Self::Change(change.id())
    }
}

impl State {
    /// The tabs on screen. The last two are there only while they have something to show.
    pub(crate) fn tabs(&self) -> Vec<Tab> {
        let is_empty = |tab| match tab {
            Tab::Shadow => self.figures.shadows.is_empty(),
            Tab::Gates => self.figures.gates.is_empty(),
            Tab::Stream | Tab::Holds | Tab::Policies | Tab::Limits | Tab::Tools => false,
        };
        Tab::ALL
            .into_iter()
            .filter(|tab| *tab == self.tab || !is_empty(*tab))
            .collect()
    }

    pub(super) fn turn_tab(&mut self, steps: isize) {
        let tabs = self.tabs();
        let place = tabs
            .iter()
            .position(|tab| *tab == self.tab)
            .unwrap_or_default();
        let place = (place as isize + steps).rem_euclid(tabs.len() as isize);
        self.open_tab(tabs.get(place.unsigned_abs()).copied().unwrap_or(self.tab));
    }

    /// Where any shadow differs, newest first.
    pub(crate) fn differences(&self) -> Vec<&Difference> {
        let shadows = self.figures.shadows.iter();
        let mut differences: Vec<_> = shadows.flat_map(|it| &it.differences).collect();
        differences.sort_by_key(|it| Reverse(it.row.turn()));
        differences.dedup_by_key(|it| it.row.seq);
        differences
    }

    /// The pending holds, and in its old place the one that ended under the cursor.
    pub(crate) fn queue(&self) -> Vec<&Queued> {
        let mut queue: Vec<_> = self.pulse.holds.iter().chain(&self.departed).collect();
        queue.sort_by_key(|queued| queued.row.turn());
        queue
    }

    /// What the open tab lists. The stream keeps its own rows.
    pub(super) fn topics(&self) -> Vec<Topic> {
        let hold = |queued: &Queued| Topic::Hold(queued.id.clone());
        match self.tab {
            Tab::Stream => Vec::new(),
            Tab::Holds => self.queue().into_iter().map(hold).collect(),
            Tab::Policies => self.figures.policies.iter().map(Topic::from).collect(),
            Tab::Limits => self.figures.limits.iter().map(Topic::from).collect(),
            Tab::Tools => self.figures.changes.iter().map(Topic::from).collect(),
            Tab::Shadow => {
                let differences = self.differences().into_iter();
                let differences = differences.map(|it| Topic::Difference(it.row.seq));
                self.figures
                    .shadows
                    .iter()
                    .map(Topic::from)
                    .chain(differences)
                    .collect()
            }
            Tab::Gates => self.figures.gates.iter().map(Topic::from).collect(),
        }
    }

    /// What the pane is about. In the stream, one receipt stays until the next has been read.
    pub(crate) fn topic(&self) -> Option<Topic> {
        if let Some(Dialog::Rule { hold, proposal }) = &self.dialog {
            return Some(Topic::Rule(hold.clone(), proposal.is_some()));
        }
        if self.tab != Tab::Stream {
            return self.cursors.get(&self.tab).cloned();
        }
        self.stream.selected()?;
        Some(Topic::Receipt(self.detail.as_ref()?.row.seq))
    }

    /// The one of `items` that the cursor is on.
    pub(super) fn selected<'a, T>(&self, items: &'a [T]) -> Option<&'a T>
    where
        Topic: From<&'a T>,
    {
        let topic = self.topic()?;
        items.iter().find(|item| Topic::from(*item) == topic)
    }

    /// The places in the list of the first line on screen, and of the cursor.
    pub(crate) fn window(&self, height: usize) -> (usize, Option<usize>) {
        if self.tab == Tab::Stream {
            return (self.stream.top, self.stream.place());
        }
        let (topic, height) = (self.topic(), height.max(1));
        let place = self.topics().into_iter().position(|it| Some(it) == topic);
        (place.unwrap_or_default() / height * height, place)
    }

    /// Gives a tab its first cursor. After that only the operator moves it.
    pub(super) fn place_cursor(&mut self) {
        if self.topic().is_none() {
            self.select(0);
        }
        let cursor = self.cursors.get(&Tab::Holds);
        self.departed
            .take_if(|queued| cursor != Some(&Topic::Hold(queued.id.clone())));
    }

    pub(super) fn select(&mut self, place: usize) {
        if let Some(topic) = self.topics().into_iter().nth(place) {
            self.cursors.insert(self.tab, topic);
        }
    }

    pub(super) fn move_cursor(&mut self, steps: isize) {
        if self.tab == Tab::Stream {
            return self.stream.step(steps);
        }
        let last = self.topics().len().saturating_sub(1);
        match self.window(1) {
            // From an answered hold at the end of the queue, "next" is the oldest one still waiting.
            (_, Some(place))
                if place == last
                    && self.tab == Tab::Holds
                    && self.departed.is_some()
                    && steps == 1 =>
            {
                self.select(0);
            }
            (_, Some(place)) => self.select(place.saturating_add_signed(steps).min(last)),
            (_, None) => self.select(0),
        }
    }

    /// Opens a tab on what most needs the operator, unless its cursor is on something still there.
    pub(super) fn open_tab(&mut self, tab: Tab) {
        (self.tab, self.zoomed) = (tab, false);
        if tab == Tab::Holds {
            self.departed = None;
        }
        if self.window(1).1.is_none() {
            self.cursors.remove(&tab);
        }
        if tab == Tab::Policies
            && let Some(broken) = self.broken_policies().first()
        {
            self.cursors.insert(tab, Topic::from(*broken));
        }
    }
}
