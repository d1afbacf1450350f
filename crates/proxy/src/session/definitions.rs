//! Tool definitions, which the proxy asks the server for itself.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use portcullis_gate::Definition;
use portcullis_gate_core::Call;
use portcullis_gate_core::text::clip;
use portcullis_schema::{Catalogue, Tool};
use serde_json::{Value, json};

use super::Session;
use super::flights::Flight;
use crate::message::pages::{self, PATIENCE, Unlisted};
use crate::message::reply::{self, Refusal, Stopped, UNSUPPORTED_VERSION};
use crate::message::{Id, MAX_QUOTED, Problem, Side, methods};
use crate::sync::lock;

/// A server need not announce a change, so its definitions are trusted for only so long.
const MAX_AGE: Duration = Duration::from_secs(60);

/// What is known of the server's tools, and the calls that wait to learn more.
pub struct Definitions {
    known: Option<(Catalogue, Instant)>,
    /// Counts announced changes, so that a listing which overlaps one is not kept.
    changes: u64,
    parked: Vec<Parked>,
    fetching: bool,
    /// Starts the id of each of the proxy's own requests. No client can guess it.
    id_prefix: String,
    requests_sent: u64,
    awaited: Option<(Id, Sender<Result<String, Unlisted>>)>,
    subscription: Option<Id>,
}

type Then = Box<dyn FnOnce(&Arc<Session>, Arc<Flight>, Definition) + Send>;

struct Parked {
    tool: String,
    flight: Arc<Flight>,
    then: Then,
}

impl Definitions {
    pub fn new(random: u64) -> Self {
        Self {
            known: None,
            changes: 0,
            parked: Vec::new(),
            fetching: false,
            id_prefix: format!("portcullis-{random:016x}-"),
            requests_sent: 0,
            awaited: None,
            subscription: None,
        }
    }

    /// Makes the next call ask the server again.
    pub fn forget(&mut self) {
        self.known = None;
        self.changes += 1;
    }

    /// Notices a change that the server showed to the client without announcing it.
    pub fn compare(&mut self, listed: &Tool) {
        let differs = |(catalogue, _): &(Catalogue, _)| {
            let known = catalogue.get(listed.name());
            known.is_none_or(|known| known.digest() != listed.digest())
        };
        if self.known.as_ref().is_some_and(differs) {
            self.forget();
        }
    }

    /// Whether this is the id of the proxy's own subscription.
    pub fn owns(&self, id: &Id) -> bool {
        self.subscription.as_ref() == Some(id)
    }

    pub fn end_subscription(&mut self, id: &Id) {
        if self.owns(id) {
            self.subscription = None;
            self.forget();
        }
    }

    /// Stops waiting for the answer to one of the proxy's own requests.
    pub fn give_up(&mut self, id: &Id) {
        self.end_subscription(id);
        if let Some((_, waiter)) = self.awaited.take_if(|(awaited, _)| awaited == id) {
            let _ = waiter.send(Err(Unlisted::Lost));
        }
    }

    fn fresh(&self, tool: &str) -> Option<Arc<Tool>> {
        let (catalogue, fetched) = self.known.as_ref()?;
        catalogue.get(tool).filter(|_| fetched.elapsed() < MAX_AGE)
    }

    fn next_id(&mut self) -> Id {
        self.requests_sent += 1;
        Id::from(format!("{}{}", self.id_prefix, self.requests_sent))
    }
}

impl Session {
    /// Calls `then` with the tool's definition: at once if it is known, else when the server has
    /// been asked. The reader must not wait, since the server may need the client's help to answer.
    pub(super) fn with_definition(
        self: &Arc<Self>,
        tool: String,
        flight: Arc<Flight>,
        then: impl FnOnce(&Arc<Self>, Arc<Flight>, Definition) + Send + 'static,
    ) {
        let mut definitions = lock(&self.definitions);
        // A call does not overtake those that are parked.
        if let Some(known) = definitions.fresh(&tool).filter(|_| !definitions.fetching) {
            drop(definitions);
            return then(self, flight, Definition::Known(known));
        }
        let then = Box::new(then);
        definitions.parked.push(Parked { tool, flight, then });
        if std::mem::replace(&mut definitions.fetching, true) {
            return;
        }
        drop(definitions);
        let session = Arc::clone(self);
        let fetcher = move || session.serve_parked(|flight| session.fetch(flight));
        if thread::Builder::new().spawn(fetcher).is_err() {
            self.serve_parked(|_| Err(Unlisted::NoThread));
        }
    }

    /// Whether calls are waiting for definitions.
    pub fn is_fetching(&self) -> bool {
        lock(&self.definitions).fetching
    }

    /// Takes the answer to a request of the proxy's own. False if there is no such request.
    pub(super) fn take_own_answer(&self, id: &Id, answer: Result<&[u8], &Problem>) -> bool {
        let mut definitions = lock(&self.definitions);
        let answer = answer
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned())
            .map_err(|problem| Unlisted::Unreadable(problem.clone()));
        if let Some((_, waiter)) = definitions.awaited.take_if(|(awaited, _)| awaited == id) {
            return waiter.send(answer).is_ok();
        }
        let is_own = definitions.owns(id);
        // A subscription that ended well is opened again. One that was refused is not.
        if answer.is_ok_and(|json| pages::error_of(&json).is_none()) {
            definitions.end_subscription(id);
        }
        is_own
    }

    /// Pins the tools that are new, so that a change before their first call is noticed too.
    pub(super) fn pin(&self, tools: Vec<Arc<Tool>>) {
        // If this fails, each call pins its own tool or is denied.
        if let Err(error) = self.gate.sight(Some(&self.settings.server), tools) {
            self.warn(&format!("the server's tools could not be pinned: {error}"));
        }
    }

    pub(super) fn abandon_definitions(&self) {
        lock(&self.definitions).awaited = None;
    }

    fn serve_parked(self: &Arc<Self>, fetch: impl Fn(&Flight) -> Result<Catalogue, Unlisted>) {
        loop {
            let mut definitions = lock(&self.definitions);
            let batch = std::mem::take(&mut definitions.parked);
            let Some(first) = batch.first() else {
                definitions.fetching = false;
                return;
            };
            let all_known = batch
                .iter()
                .all(|call| definitions.fresh(&call.tool).is_some());
            let known = definitions.known.as_ref().filter(|_| all_known);
            let known = known.map(|(catalogue, _)| catalogue.clone());
            drop(definitions);

            let listed = known.map_or_else(|| fetch(&first.flight), Ok);
            for Parked { tool, flight, then } in batch {
                match &listed {
                    _ if lock(&flight.stage).is_none() => {}
                    Ok(catalogue) => {
                        let found = catalogue.get(&tool);
                        then(
                            self,
                            flight,
                            found.map_or(Definition::Missing, Definition::Known),
                        );
                    }
                    Err(why) => self.deny_unlisted(&flight, &tool, why),
                }
            }
        }
    }

    fn deny_unlisted(&self, flight: &Flight, tool: &str, why: &Unlisted) {
        let call = self.attribute(Call::tool(clip(tool, MAX_QUOTED), Value::Null));
        let lacking = "the server gave no definition of the tool";
        let mut denial = self.gate.refuse(call, &format!("{lacking}: {why}"));
        // The client needs this error itself, to choose another version.
        if let Unlisted::Rejected(error) = why
            && error.get("code").and_then(Value::as_i64) == Some(UNSUPPORTED_VERSION)
        {
            if self.flights.end(flight).is_some() {
                self.send(flight.from, reply::error(Some(&flight.id), error));
            }
            return;
        }
        denial.notice.reason = format!("{lacking}: {}", why.explanation());
        self.answer(flight, &Refusal::denied(&denial, Stopped::Call));
    }

    /// Reads every page of the server's tools, in the protocol era of the call that needs them.
    fn fetch(&self, like: &Flight) -> Result<Catalogue, Unlisted> {
        if let Some(introduction) = &like.introduction {
            self.subscribe(introduction);
        }
        let (started, changes) = (Instant::now(), lock(&self.definitions).changes);
        let catalogue = pages::read_all(like.introduction.as_ref(), |params| {
            self.ask_for_page(params, PATIENCE.saturating_sub(started.elapsed()))
        })?;
        self.pin(catalogue.tools().cloned().collect());
        let mut definitions = lock(&self.definitions);
        if definitions.changes == changes {
            definitions.known = Some((catalogue.clone(), started));
        }
        Ok(catalogue)
    }

    fn ask_for_page(&self, params: &Value, wait: Duration) -> Result<String, Unlisted> {
        let (waiter, answer) = mpsc::channel();
        let mut definitions = lock(&self.definitions);
        let id = definitions.next_id();
        let request = reply::request(&id, methods::LIST_TOOLS, params);
        definitions.awaited = Some((id, waiter));
        drop(definitions);
        self.send(Side::Server, request);
        answer.recv_timeout(wait)?
    }

    /// A modern server announces changes only to those who subscribe.
    fn subscribe(&self, introduction: &Value) {
        let mut definitions = lock(&self.definitions);
        if definitions.subscription.is_none() {
            let id = definitions.next_id();
            let params =
                json!({ "_meta": introduction, "notifications": { "toolsListChanged": true } });
            self.send(Side::Server, reply::request(&id, methods::LISTEN, &params));
            definitions.subscription = Some(id);
        }
    }
}
