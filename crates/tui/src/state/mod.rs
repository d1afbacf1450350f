//! What the console knows and where the operator is in it. Nothing here does I/O.

mod actions;
mod dialog;
mod keys;
mod layout;
mod pane;
mod rate;
mod stream;
mod topics;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

pub(crate) use dialog::Dialog;
use jiff::tz::TimeZone;
pub(crate) use layout::{Areas, LEAST_SIZE};
use portcullis_gate_core::{Digest, Millis};
use portcullis_receipt::event::HoldId;
use ratatui::crossterm::event::Event;
use ratatui::layout::Size;
pub(crate) use topics::{Tab, Topic};

use self::pane::Pane;
use self::rate::Rate;
use self::stream::Stream;
use crate::model::{Card, Detail, Edit, Edited, Figures, Pulse, Queued, Request, Update};

/// How long a message stays on the last line.
const MESSAGE_LIFETIME: Millis = 8000;

/// Something that happens to the console.
#[derive(Debug)]
pub enum Input {
    /// A key, the mouse, pasted text or a new size.
    Terminal(Event),
    /// News from the source.
    Source(Update),
    /// The editor has ended.
    Edited(Edited),
    /// Only time has passed.
    Tick,
}

/// Something that the console wants done.
#[derive(Debug, PartialEq)]
pub enum Command {
    /// Send this to the source.
    Ask(Request),
    /// Run the editor.
    Edit(Box<Edit>),
    /// Ring the bell.
    Bell,
    /// Go into the background.
    Suspend,
    /// End.
    Quit,
}

/// All that is on screen.
pub struct State {
    pub(crate) zone: TimeZone,
    pub(crate) now: Millis,
    pub(crate) operator: String,
    pub(crate) size: Size,
    pub(crate) tab: Tab,
    /// Whether the pane has the whole screen, and the keys that move.
    pub(crate) zoomed: bool,
    pub(crate) dialog: Option<Dialog>,
    pub(crate) message: Option<(Result<String, String>, Millis)>,
    pub(crate) stream: Stream,
    pub(crate) pane: Pane,
    pub(crate) rate: Rate,
    pub(crate) pulse: Pulse,
    pub(crate) figures: Figures,
    /// The hold under the cursor, once it has left the queue.
    pub(crate) departed: Option<Queued>,
    /// What is selected in each tab but the stream. It is never a position, so nothing can slide under it.
    cursors: BTreeMap<Tab, Topic>,
    detail: Option<Box<Detail>>,
    card: Option<Box<Card>>,
    /// Why the home cannot be read.
    trouble: Option<String>,
    /// The broken policies whose banners the operator has put away, each in the version then on disk.
    muted: BTreeSet<(String, Digest)>,
    commands: Vec<Command>,
}

impl State {
    /// An empty console, for an operator of this name.
    pub fn new(operator: String, size: Size, zone: TimeZone) -> Self {
        Self {
            zone,
            now: 0,
            operator,
            size,
            tab: Tab::Stream,
            zoomed: false,
            dialog: None,
            message: None,
            stream: Stream::default(),
            pane: Pane::default(),
            rate: Rate::default(),
            pulse: Pulse::default(),
            figures: Figures::default(),
            departed: None,
            cursors: BTreeMap::new(),
            detail: None,
            card: None,
            trouble: None,
            muted: BTreeSet::new(),
            commands: Vec::new(),
        }
    }

    /// Takes in what happened at `now`, and says what to do about it.
    pub fn update(&mut self, input: Input, now: Millis) -> Vec<Command> {
        self.now = now;
        self.message
            .take_if(|(_, since)| now - *since > MESSAGE_LIFETIME);
        match input {
            Input::Terminal(event) => self.on_terminal(event),
            Input::Source(update) => self.on_update(update),
            Input::Edited(Edited::Over(message)) => self.say(message),
            Input::Edited(Edited::Rejected(edit, cause)) => {
                self.dialog = Some(Dialog::Rejected(edit, cause));
            }
            Input::Tick => {
                self.pane.age(self.pulse.size());
                self.stream.has_failed &= self.trouble.is_some();
            }
        }
        self.place_cursor();
        let height = self.areas().list_height();
        if let Some(query) = self.stream.settle(&self.pulse.logs, height) {
            self.ask(Request::Page(query));
        }
        self.settle_pane();
        mem::take(&mut self.commands)
    }

    fn on_update(&mut self, update: Update) {
        match update {
            Update::Pulse(Ok(pulse)) => self.on_pulse(pulse),
            Update::Pulse(Err(cause)) => self.trouble = Some(cause),
            Update::Figures(figures) => {
                self.rate.record(self.now, figures.totals.values().sum());
                let is_broken = |name: &String| {
                    figures
                        .policies
                        .iter()
                        .any(|it| it.label() == *name && it.digest.is_none())
                };
                self.muted.retain(|(name, _)| is_broken(name));
                self.pane.is_stale |= match self.tab {
                    Tab::Holds => false,
                    Tab::Stream | Tab::Shadow => figures.shadows != self.figures.shadows,
                    Tab::Policies | Tab::Limits | Tab::Tools | Tab::Gates => true,
                };
                self.figures = figures;
            }
            Update::Page(query, page) => {
                let page = self.or_say(page);
                self.stream.receive(&query, page);
            }
            Update::Proposed(id, reply) => {
                if let Some(Dialog::Rule { hold, proposal }) = &mut self.dialog
                    && *hold == id
                {
                    proposal.get_or_insert(reply);
                }
            }
            Update::Detail(detail) => {
                let detail = self.or_say(detail);
                self.pane.receive(
                    matches!(self.tab, Tab::Stream | Tab::Shadow) && detail != self.detail,
                );
                self.detail = detail;
            }
            Update::Card(card) => {
                let card = self.or_say(card);
                self.pane
                    .receive(self.tab == Tab::Holds && card != self.card);
                self.card = card;
            }
            Update::Done(message) => {
                self.pane.ask_again();
                self.say(message);
            }
        }
    }

    fn on_pulse(&mut self, pulse: Pulse) {
        if self.trouble.take().is_some() {
            self.stream.has_failed = false;
            self.pane.ask_again();
        }
        let old = mem::replace(&mut self.pulse, pulse).holds;
        if old == self.pulse.holds {
            return;
        }
        let known: BTreeSet<_> = old.iter().map(|queued| &queued.id).collect();
        if self.pulse.holds.iter().any(|it| !known.contains(&it.id)) {
            self.commands.push(Command::Bell);
        }
        if let Some(Topic::Hold(id)) = self.cursors.get(&Tab::Holds)
            && !self.is_pending(id)
            && let Some(queued) = old.into_iter().find(|queued| queued.id == *id)
        {
            self.departed = Some(queued);
        }
        self.pane.ask_again();
    }

    pub(crate) fn is_pending(&self, hold: &HoldId) -> bool {
        self.pulse.holds.iter().any(|queued| queued.id == *hold)
    }

    /// The card on screen.
    pub(crate) fn shown_card(&self) -> Option<&Card> {
        let card = self.card.as_deref()?;
        matches!(self.topic()?, Topic::Hold(id) if id == card.record.id).then_some(card)
    }

    /// The receipt on screen.
    fn shown_detail(&self) -> Option<&Detail> {
        let detail = self.detail.as_deref()?;
        let topics = [Topic::Receipt, Topic::Difference].map(|it| it(detail.row.seq));
        topics.contains(&self.topic()?).then_some(detail)
    }

    fn ask(&mut self, request: Request) {
        self.commands.push(Command::Ask(request));
    }

    fn say(&mut self, message: Result<String, String>) {
        self.message = Some((message, self.now));
    }

    fn or_say<T>(&mut self, result: Result<T, String>) -> Option<T> {
        result.map_err(|cause| self.say(Err(cause))).ok()
    }
}
