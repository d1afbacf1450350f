//! The gate's side of a remote console: it reads the home, and changes nothing.

use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, channel};

use portcullis_gate::{Desk, GateError};
use portcullis_gate_core::json;
use portcullis_receipt::event::HoldId;
use portcullis_receipt::place::MAX_LOGS;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::figures::Watch;
use super::policies::Policies;
use super::{Message, Result, calls, log};
use crate::model::{Pulse, Query, Row};

/// Views are the console's own types, so both sides must be of one version.
const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The most receipts that one request may search. A console asks for far fewer.
const LONGEST_PAGE: usize = 10_000;

/// Something that an operator can look at.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum View {
    Pulse,
    Figures,
    Page(Query),
    Detail(u64),
    Card(HoldId),
    Holds { all: bool },
}

#[derive(Deserialize, Serialize)]
pub(super) struct Asked<V> {
    version: String,
    view: V,
}

impl Asked<View> {
    pub fn new(view: View) -> Self {
        Self {
            version: VERSION.into(),
            view,
        }
    }
}

#[derive(Deserialize, Serialize)]
pub(super) struct Shown<T> {
    pub shown: T,
}

/// Answers the requests of remote consoles. It watches policies from the first one that asks for them.
pub struct Viewer {
    desk: Desk,
    watch: Watch,
    news: Receiver<Message>,
    pulse: Pulse,
}

impl Viewer {
    /// `prover` is the `portcullis` executable, which checks claims and reloads in the background.
    pub fn new(desk: Desk, prover: Option<PathBuf>) -> io::Result<Self> {
        let (inbox, news) = channel();
        Ok(Self {
            watch: Watch::new(Policies::new(&[], prover, inbox)?),
            pulse: Pulse::default(),
            desk,
            news,
        })
    }

    /// The home.
    pub fn desk(&self) -> &Desk {
        &self.desk
    }

    /// The reply to one request of a [`Remote`](super::Remote).
    pub fn show(&mut self, request: &[u8]) -> Result<Box<RawValue>> {
        let asked: Asked<&RawValue> = serde_json::from_slice(request).map_err(invalid)?;
        if asked.version != VERSION {
            return Err(invalid(format_args!(
                "this gate needs a console of its own version, {VERSION}"
            )));
        }
        let desk = &self.desk;
        for message in self.news.try_iter() {
            if let Message::Policy(news) = message {
                self.watch.policies.hear(news, desk);
            }
        }
        match serde_json::from_str(asked.view.get()).map_err(invalid)? {
            View::Pulse => {
                self.pulse = super::pulse(desk, &self.pulse.holds)?;
                shown(&self.pulse)
            }
            View::Figures => shown(self.watch.figures(desk)?),
            View::Page(query)
                if query.count > LONGEST_PAGE || query.ranges.len() > MAX_LOGS as usize =>
            {
                Err(invalid("the page is too long"))
            }
            View::Page(query) => shown(log::page(desk, &query)?),
            View::Detail(seq) => shown(log::detail(desk, &self.watch.versions, seq)?),
            View::Card(id) => shown(calls::card_with(desk, &self.watch.versions, &id)?),
            View::Holds { all } => shown(calls::listed(desk, all)?),
        }
    }
}

fn shown(shown: impl Serialize) -> Result<Box<RawValue>> {
    to_raw_value(&Shown { shown }).map_err(invalid)
}

fn invalid(cause: impl ToString) -> GateError {
    GateError::Invalid(cause.to_string())
}

/// An agent's value, read by the gate's own parser. serde_json would take an object with its
/// private marker key for a number, and so show something other than what was judged.
struct Exact(Value);

impl<'de> Deserialize<'de> for Exact {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(from)?;
        let value = json::parse(raw.get().as_bytes());
        value.map(Self).map_err(D::Error::custom)
    }
}

pub(crate) fn exact_arguments<'de, D: Deserializer<'de>>(
    from: D,
) -> std::result::Result<std::result::Result<Value, String>, D::Error> {
    let arguments = std::result::Result::<Exact, String>::deserialize(from)?;
    Ok(arguments.map(|Exact(value)| value))
}

pub(crate) fn exact_calls<'de, D: Deserializer<'de>>(
    from: D,
) -> std::result::Result<Vec<(Row, Option<Value>)>, D::Error> {
    let calls = Vec::<(Row, Option<Exact>)>::deserialize(from)?.into_iter();
    Ok(calls
        .map(|(row, arguments)| (row, arguments.map(|Exact(value)| value)))
        .collect())
}
