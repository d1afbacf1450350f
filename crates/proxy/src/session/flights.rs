//! The requests that have not been answered yet. Each ends once, and so gets one answer.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use portcullis_gate::Ticket;
use portcullis_gate_core::{Call, TOOLS_CALL};
use portcullis_receipt::event::HoldId;
use portcullis_schema::Tool;
use serde_json::Value;
use tokio::sync::OwnedSemaphorePermit;

use crate::message::reply::Form;
use crate::message::{Id, Problem, Request, Side, methods};
use crate::sync::lock;

/// The most requests that may wait for an answer at once.
const MAX_FLIGHTS: usize = 65_536;

/// One request on its way.
pub struct Flight {
    pub from: Side,
    pub id: Id,
    pub method: &'static str,
    pub form: Form,
    pub progress_token: Option<Id>,
    pub introduction: Option<Value>,
    pub watches_tools: bool,
    /// The definition that a tool call was judged by.
    pub tool: OnceLock<Arc<Tool>>,
    pub arrived: Instant,
    /// `None` once it has ended. Whatever is sent about a live request is sent under this lock, so
    /// that nothing follows its answer and its cancellation cannot overtake it.
    pub stage: Mutex<Option<Stage>>,
    /// Whether its sender withdrew it.
    pub cancelled: AtomicBool,
    _busy: Option<Arc<()>>,
    _share: Option<OwnedSemaphorePermit>,
}

/// How far a request has come.
pub enum Stage {
    /// It is with the gate, or waits for its tool's definition.
    Deciding,
    /// It waits for a human.
    Held(HoldId),
    /// The other side has it. Only a request that needed a permit has a ticket.
    Forwarded {
        call: Box<Call>,
        ticket: Option<Ticket>,
    },
}

/// The open requests of both sides, whose ids have nothing to do with each other.
#[derive(Default)]
pub struct Flights {
    table: Mutex<Table>,
    /// Shared with each request that the client waits for, until its answer has been sent.
    busy: Arc<()>,
}

#[derive(Default)]
struct Table {
    open: HashMap<(Side, Id), Arc<Flight>>,
    /// How many progress notifications the proxy has sent under each token.
    progress: HashMap<(Side, Id), u32>,
    closed: bool,
}

impl Flights {
    pub fn begin(
        &self,
        from: Side,
        id: Id,
        method: &'static str,
        request: &Request,
        share: Option<OwnedSemaphorePermit>,
    ) -> Result<Arc<Flight>, Problem> {
        let modern = request.introduction.is_some();
        let form = if method == TOOLS_CALL && !request.wants_task {
            Form::ToolResult { modern }
        } else {
            Form::Error
        };
        let is_awaited = from == Side::Client && method != methods::LISTEN;
        let flight = Arc::new(Flight {
            from,
            id: id.clone(),
            method,
            form,
            progress_token: request.progress_token.clone(),
            introduction: request.introduction.clone(),
            watches_tools: request.watches_tools(),
            tool: OnceLock::new(),
            arrived: Instant::now(),
            stage: Mutex::new(Some(Stage::Deciding)),
            cancelled: AtomicBool::new(false),
            _busy: is_awaited.then(|| Arc::clone(&self.busy)),
            _share: share,
        });

        let mut table = lock(&self.table);
        if table.closed {
            return Err(Problem::ServerGone);
        }
        if table.open.len() >= MAX_FLIGHTS {
            return Err(Problem::Busy(MAX_FLIGHTS));
        }
        match table.open.entry((from, id)) {
            Entry::Occupied(_) => Err(Problem::IdInUse),
            Entry::Vacant(slot) => Ok(Arc::clone(slot.insert(flight))),
        }
    }

    pub fn get(&self, from: Side, id: &Id) -> Option<Arc<Flight>> {
        lock(&self.table).open.get(&(from, id.clone())).cloned()
    }

    /// The request that an answer with this id belongs to. One that was never sent has no answer.
    pub fn forwarded(&self, from: Side, id: &Id) -> Option<Arc<Flight>> {
        self.get(from, id)
            .filter(|flight| matches!(*lock(&flight.stage), Some(Stage::Forwarded { .. })))
    }

    /// Ends a request. Only the first caller gets its stage, and with it the duty to answer.
    pub fn end(&self, flight: &Flight) -> Option<Stage> {
        let stage = lock(&flight.stage).take()?;
        let mut table = lock(&self.table);
        table.open.remove(&(flight.from, flight.id.clone()));
        if let Some(token) = &flight.progress_token {
            table.progress.remove(&(flight.from, token.clone()));
        }
        Some(stage)
    }

    /// Admits no more requests, and gives the open ones.
    pub fn close(&self) -> Vec<Arc<Flight>> {
        let mut table = lock(&self.table);
        table.closed = true;
        table.open.values().cloned().collect()
    }

    pub fn is_busy(&self) -> bool {
        Arc::strong_count(&self.busy) > 1
    }

    /// Counts one progress notification of the proxy's own, and gives its value.
    pub fn count_progress(&self, from: Side, token: &Id) -> u32 {
        let mut table = lock(&self.table);
        let sent = table.progress.entry((from, token.clone())).or_default();
        *sent += 1;
        *sent - 1
    }

    /// What must be added to the other side's progress so that the values keep rising.
    pub fn progress_offset(&self, from: Side, token: Id) -> Option<u32> {
        lock(&self.table).progress.get(&(from, token)).copied()
    }
}
