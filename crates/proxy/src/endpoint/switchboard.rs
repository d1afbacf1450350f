//! Puts each message for the client on the right stream, under the ids that the client knows.
//!
//! Each request goes to its server under a new id, since several clients of one caller, or several
//! parts of one request, could otherwise have the same.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use super::streams::{Asked, PROGRESS_TOKEN, STANDALONE, Stream};
use crate::Peer;
use crate::message::reply::SUBSCRIPTION_ID;
use crate::message::{Envelope, Id, edit, methods};
use crate::session::Ties;
use crate::sync::lock;

/// How many finished streams of a session can still be resumed.
const MAX_FINISHED: usize = 32;

const SUBSCRIPTION: [&str; 3] = ["params", "_meta", SUBSCRIPTION_ID];
const PROGRESS: [&str; 2] = ["params", "progressToken"];
const CANCELLED: [&str; 2] = ["params", "requestId"];

pub struct Switchboard {
    is_modern: bool,
    has_several_lanes: bool,
    standalone: Arc<Stream>,
    state: Mutex<Board>,
}

#[derive(Default)]
struct Board {
    /// Numbers both streams and requests.
    counter: u64,
    streams: BTreeMap<u64, Arc<Stream>>,
    open: BTreeMap<u64, Open>,
    /// The streams of subscriptions that a server has acknowledged.
    acknowledged: HashSet<u64>,
}

/// A request that one lane has.
struct Open {
    lane: usize,
    stream: Arc<Stream>,
    collector: Option<oneshot::Sender<String>>,
}

impl Switchboard {
    pub fn new(is_modern: bool, has_several_lanes: bool) -> Self {
        let standalone = Arc::new(Stream::new(STANDALONE, None));
        Self {
            is_modern,
            has_several_lanes,
            standalone,
            state: Mutex::default(),
        }
    }

    pub fn new_stream(&self, asked: Asked) -> Arc<Stream> {
        let mut board = lock(&self.state);
        let stream = Arc::new(Stream::new(board.next_number(), Some(asked)));
        board.streams.insert(stream.number, Arc::clone(&stream));
        stream
    }

    pub fn stream(&self, number: u64) -> Option<Arc<Stream>> {
        match number {
            STANDALONE => Some(Arc::clone(&self.standalone)),
            _ => lock(&self.state).streams.get(&number).cloned(),
        }
    }

    /// The streams of the requests to which the client gave this id.
    pub fn streams_of(&self, id: &Id) -> Vec<Arc<Stream>> {
        let has_id = |stream: &&Arc<Stream>| stream.asked.as_ref().is_some_and(|it| it.id == *id);
        lock(&self.state)
            .streams
            .values()
            .filter(has_id)
            .cloned()
            .collect()
    }

    /// Gives a request its new id. `None` if it has been cancelled.
    pub fn connect(
        &self,
        lane: usize,
        stream: &Arc<Stream>,
        request: String,
        collector: Option<oneshot::Sender<String>>,
    ) -> Option<(Id, String)> {
        let mut board = lock(&self.state);
        if stream.has_ended() {
            return None;
        }
        let number = board.next_number();
        board.open.insert(
            number,
            Open {
                lane,
                stream: Arc::clone(stream),
                collector,
            },
        );
        drop(board);
        let id = Id::from(number);
        let mut request = edit::replace_id(request, &["id"], &id);
        // A legacy token is unique in its session, and may outlast the request, with its task.
        if self.is_modern {
            request = edit::replace_id(request, &PROGRESS_TOKEN, &id);
        }
        Some((id, request))
    }

    /// Stops waiting for a stream's requests, and gives each one's lane and id.
    pub fn disconnect(&self, stream: &Arc<Stream>) -> Vec<(usize, Id)> {
        let open = &mut lock(&self.state).open;
        let ended = open.extract_if(.., |_, open| Arc::ptr_eq(&open.stream, stream));
        ended
            .map(|(number, open)| (open.lane, number.into()))
            .collect()
    }

    /// For a stream that will not be resumed.
    pub fn forget(&self, stream: &Stream) {
        let mut board = lock(&self.state);
        board.streams.remove(&stream.number);
        board.acknowledged.remove(&stream.number);
    }

    pub fn prune(&self) {
        self.standalone.prune();
        let mut board = lock(&self.state);
        let mut finished = board.streams.values().filter(|it| it.has_ended()).count();
        board.streams.retain(|_, stream| {
            let is_surplus = finished > MAX_FINISHED && stream.has_ended();
            finished -= usize::from(is_surplus);
            !(is_surplus || stream.prune())
        });
    }

    /// Whether a request waits for its answer, other than a subscription.
    pub fn is_busy(&self) -> bool {
        let is_awaited =
            |stream: &Arc<Stream>| !stream.has_ended() && !stream.is_for(methods::LISTEN);
        lock(&self.state).streams.values().any(is_awaited)
    }

    /// Whether the client has any stream open.
    pub fn is_read(&self) -> bool {
        self.standalone.is_read() || lock(&self.state).streams.values().any(|it| it.is_read())
    }

    pub fn end_subscriptions(&self) {
        self.standalone.end();
        let board = lock(&self.state);
        let subscriptions = board
            .streams
            .values()
            .filter(|it| it.is_for(methods::LISTEN));
        subscriptions.for_each(|stream| stream.end());
    }

    fn answer(&self, id: &Id, answer: String, error_code: Option<i64>) -> Option<()> {
        let open = lock(&self.state).open.remove(&id.as_u64()?)?;
        if let Some(collector) = open.collector {
            return collector.send(answer).ok();
        }
        let id = &open.stream.asked.as_ref()?.id;
        open.stream
            .answer(restore_answer(answer, &open.stream, id), error_code);
        Some(())
    }

    /// A modern client hears only of what belongs to one of its requests.
    fn tell_modern(
        &self,
        lane: usize,
        method: &str,
        message: String,
        about: Option<&Id>,
    ) -> Option<()> {
        let path = match method {
            methods::PROGRESS => &PROGRESS[..],
            methods::CANCELLED => &CANCELLED,
            _ => &SUBSCRIPTION,
        };
        let named = edit::id(&message, path);
        let mut board = lock(&self.state);
        let number = match named.as_ref().or(about) {
            Some(id) => id.as_u64()?,
            None if method == methods::LOG => board.only_request(lane)?,
            None => return None,
        };
        let stream = Arc::clone(
            &board
                .open
                .get(&number)
                .filter(|open| open.lane == lane)?
                .stream,
        );
        if method == methods::LISTENING && !board.acknowledged.insert(stream.number) {
            return None;
        }
        if method == methods::CANCELLED {
            // The server has ended a subscription. Over HTTP, the end of the stream says so.
            let open = board.open.remove(&number)?;
            return open.collector.is_none().then(|| stream.end());
        }
        drop(board);
        let asked = stream.asked.as_ref()?;
        let known = if method == methods::PROGRESS {
            asked.progress_token.as_ref()?
        } else {
            &asked.id
        };
        stream.push(edit::replace_id(message, path, known));
        Some(())
    }

    /// A legacy client takes any message on any stream, so one is found that it is reading.
    fn tell_legacy(
        &self,
        lane: usize,
        method: &str,
        id: Option<Id>,
        mut message: String,
        about: Option<&Id>,
    ) {
        let is_about_a_call = id.is_some() || method == methods::LOG;
        if self.has_several_lanes {
            let path = if id.is_some() {
                &["id"][..]
            } else {
                &CANCELLED
            };
            if let Some(id) = edit::id(&message, path) {
                message = edit::replace_id(message, path, &wrap_id(lane, &id));
            }
        }
        let token = (method == methods::PROGRESS)
            .then(|| edit::id(&message, &PROGRESS))
            .flatten();
        let has_token = |open: &&Open| {
            token.is_some()
                && open
                    .stream
                    .asked
                    .as_ref()
                    .is_some_and(|it| it.progress_token == token)
        };

        let board = lock(&self.state);
        let newest = || board.open.values().rev().filter(|open| open.lane == lane);
        let own = about.and_then(|id| board.open.get(&id.as_u64()?));
        let any = || newest().find(|open| open.stream.is_read());
        let open = own.or_else(|| newest().find(has_token)).or_else(|| {
            (is_about_a_call || !self.standalone.is_read())
                .then(any)
                .flatten()
        });
        open.map_or(&self.standalone, |open| &open.stream)
            .push(message);
    }
}

impl Board {
    fn next_number(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    /// A stdio server does not say which request a log message is about, so it must be plain.
    fn only_request(&self, lane: usize) -> Option<u64> {
        let is_call =
            |(_, open): &(_, &Open)| open.lane == lane && !open.stream.is_for(methods::LISTEN);
        let mut calls = self.open.iter().filter(is_call);
        let (number, _) = calls.next()?;
        calls.next().is_none().then_some(*number)
    }
}

/// One lane's end of the switchboard, which its session takes for the client.
pub struct Outlet {
    board: Arc<Switchboard>,
    lane: usize,
    has_served: AtomicBool,
}

impl Outlet {
    pub fn new(board: &Arc<Switchboard>, lane: usize) -> Self {
        Self {
            board: Arc::clone(board),
            lane,
            has_served: AtomicBool::new(false),
        }
    }

    /// Whether any request has had a result.
    pub fn has_served(&self) -> bool {
        self.has_served.load(Ordering::Relaxed)
    }
}

impl Peer for Outlet {
    fn send(&self, message: &[u8]) {
        self.send_tied(message, Ties::default());
    }

    fn send_tied(&self, message: &[u8], ties: Ties) {
        let Ok(envelope) = Envelope::scan(message) else {
            return;
        };
        let (board, text) = (&self.board, String::from_utf8_lossy(message).into_owned());
        // What has no stream to go on is dropped.
        match (&envelope.method, envelope.id()) {
            (None, Some(id)) => {
                self.has_served
                    .fetch_or(envelope.error.is_none(), Ordering::Relaxed);
                board.answer(&id, text, envelope.error_code());
            }
            (Some(method), id) if !board.is_modern => {
                board.tell_legacy(self.lane, method, id, text, ties.about)
            }
            (Some(method), None) => drop(board.tell_modern(self.lane, method, text, ties.about)),
            // A modern server may not send requests.
            (Some(_), Some(_)) | (None, None) => {}
        }
    }
}

/// An answer under the id that the client gave its request.
pub fn restore_answer(mut answer: String, stream: &Stream, id: &Id) -> String {
    if stream.is_for(methods::LISTEN) {
        answer = edit::replace_id(answer, &["result", "_meta", SUBSCRIPTION_ID], id);
    }
    edit::replace_id(answer, &["id"], id)
}

/// Two servers may give their requests the same id, so the client's copy also names the lane.
fn wrap_id(lane: usize, id: &Id) -> Id {
    format!("{lane}:{id}").into()
}

pub fn unwrap_id(wrapped: &str) -> Option<(usize, Id)> {
    let (lane, id) = wrapped.split_once(':')?;
    Some((lane.parse().ok()?, Id::from_json(id.as_bytes())?))
}
