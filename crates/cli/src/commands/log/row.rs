//! One receipt as a line of text, a record of CSV or a flat object.

use jiff::Timestamp;
use miette::{IntoDiagnostic, Result};
use portcullis_gate_core::Digest;
use portcullis_gate_core::text::printable;
use portcullis_receipt::event::Decision;
use portcullis_receipt::{Body, Event, Receipt};
use serde_json::{Map, Value};

pub const CSV_COLUMNS: &str = "seq,time,id,kind,decision,agent,server,tool,rule,summary";

/// What a spreadsheet may take for the start of a formula.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub struct Row<'a> {
    place: u64,
    /// Its gate, in a fleet.
    gate: Option<&'a str>,
    id: Digest,
    body: &'a Body,
}

impl<'a> Row<'a> {
    pub fn new(place: u64, gate: Option<&'a str>, receipt: &Receipt, body: &'a Body) -> Self {
        Self {
            place,
            gate,
            id: receipt.id(),
            body,
        }
    }

    /// The receipt's own fields, and then its event's.
    pub fn fields(&self) -> Result<Vec<(String, Value)>> {
        let own = [
            ("seq", self.place.into()),
            ("id", self.id.to_string().into()),
            ("time", self.time().into()),
            ("kind", self.body.event.kind().into()),
        ];
        let mut tagged = serde_json::to_value(&self.body.event).into_diagnostic()?;
        let event: Option<&mut Map<_, _>> = tagged
            .get_mut(self.body.event.kind())
            .and_then(Value::as_object_mut);
        let gate = self.gate.map(|gate| ("gate", gate.into()));
        let own = own
            .into_iter()
            .chain(gate)
            .map(|(name, value)| (name.into(), value));
        Ok(own
            .chain(event.map(std::mem::take).unwrap_or_default())
            .collect())
    }

    pub fn line(&self) -> String {
        let (label, text) = match self.decision() {
            Some(call) => {
                let server = call
                    .server
                    .as_ref()
                    .map(|server| format!(" on {server}"))
                    .unwrap_or_default();
                let rule = call
                    .rule
                    .as_ref()
                    .map(|rule| format!(" [{rule}]"))
                    .unwrap_or_default();
                let text = format!(
                    "{}{server} by {}{rule}: {}",
                    name(call),
                    call.agent,
                    self.body.event.summary()
                );
                (call.decision.name(), text)
            }
            None => (self.body.event.kind(), self.body.event.summary()),
        };
        let place = match self.gate {
            Some(gate) => format!("{:>14}  {:<10}", self.place, printable(gate)),
            None => format!("{:>6}", self.place),
        };
        format!(
            "{place}  {}  {}  {label:<8}  {}",
            self.time(),
            self.id.short(),
            printable(&text)
        )
    }

    pub fn csv(&self) -> String {
        let of_call = |field: fn(&Decision) -> Option<&str>| {
            cell(self.decision().and_then(field).unwrap_or_default())
        };
        let mut cells = vec![
            self.place.to_string(),
            self.time(),
            self.id.to_string(),
            self.body.event.kind().into(),
            of_call(|call| Some(call.decision.name())),
            of_call(|call| Some(&call.agent)),
            of_call(|call| call.server.as_deref()),
            of_call(|call| Some(name(call))),
            of_call(|call| call.rule.as_deref()),
            cell(&self.body.event.summary()),
        ];
        cells.extend(self.gate.map(cell));
        cells.join(",")
    }

    fn decision(&self) -> Option<&Decision> {
        if let Event::Decision(decision) = &self.body.event {
            Some(decision)
        } else {
            None
        }
    }

    fn time(&self) -> String {
        let millis = self.body.time;
        Timestamp::from_millisecond(millis)
            .map_or_else(|_| millis.to_string(), |time| format!("{time:.3}"))
    }
}

/// The tool, or else the method.
pub fn name(call: &Decision) -> &str {
    call.tool.as_deref().unwrap_or(&call.method)
}

/// Text as a cell that stays text. Where the list separator is a semicolon, a spreadsheet also
/// starts a cell after each of those, whatever the quotes.
fn cell(text: &str) -> String {
    let is_formula = |piece: &str| {
        piece
            .trim_start_matches(|c: char| c.is_whitespace() || c == '"')
            .starts_with(FORMULA_STARTS)
    };
    let text = printable(text);
    let pieces: Vec<_> = text
        .split(';')
        .map(|piece| {
            if is_formula(piece) {
                format!("'{piece}")
            } else {
                piece.into()
            }
        })
        .collect();
    format!("\"{}\"", pieces.join(";").replace('"', "\"\""))
}
