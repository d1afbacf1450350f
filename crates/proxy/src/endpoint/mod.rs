//! MCP over Streamable HTTP, for the callers of a service.
//!
//! This is transport only. A [`Conversation`] belongs to one caller, and has one
//! [`Session`](crate::Session) for each server, which handles messages as it does over stdio.

mod conversation;
mod directory;
mod hub;
mod intake;
mod merge;
mod replies;
mod streams;
mod switchboard;
mod table;

use std::sync::{Arc, Mutex};

use axum::Extension;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use tokio::sync::Semaphore;
use tokio::task::block_in_place;

use self::conversation::Conversation;
use self::intake::{Incoming, Kind, Unfit};
use self::replies::Reader;
use self::streams::Asked;
use self::table::Table;
use crate::message::mirror::{LAST_EVENT_ID, SESSION_ID, VERSION};
use crate::message::{Problem, methods};
use crate::service::{Caller, Rejection, Service};
use crate::upstream::Upstream;

/// How many conversations may be closing at once, each on a thread.
const MAX_CLOSING: usize = 32;

/// The servers behind `/mcp`, and who is talking to them.
pub struct Endpoint {
    service: Arc<Service>,
    upstreams: Vec<Upstream>,
    table: Mutex<Table>,
    closing: Arc<Semaphore>,
}

impl Endpoint {
    pub fn start(service: Arc<Service>, upstreams: Vec<Upstream>) -> Arc<Self> {
        let endpoint = Arc::new(Self {
            service,
            upstreams,
            table: Mutex::default(),
            closing: Arc::new(Semaphore::new(MAX_CLOSING)),
        });
        tokio::spawn(Arc::clone(&endpoint).maintain());
        endpoint
    }

    /// The legacy session that a GET or DELETE names. The modern protocol has neither method.
    fn named(&self, caller: &Caller, headers: &HeaderMap) -> Result<Arc<Conversation>, Rejection> {
        let session = headers.get(SESSION_ID).ok_or(Rejection::WrongMethod)?;
        if intake::names_modern_version(headers) {
            return Err(Rejection::WrongMethod);
        }
        self.find(caller, session)
    }
}

/// Takes one message.
pub async fn post(
    State(endpoint): State<Arc<Endpoint>>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Rejection> {
    let refuse = |unfit: Unfit| {
        Ok(block_in_place(|| {
            unfit.response(&endpoint.service, &caller)
        }))
    };
    let incoming = match Incoming::read(&headers, &body) {
        Ok(incoming) => incoming,
        Err(unfit) => return refuse(*unfit),
    };
    let is_greeting = matches!(incoming.kind, Kind::Request(_, methods::INITIALIZE));
    let conversation = match headers.get(SESSION_ID) {
        _ if incoming.is_modern => endpoint.modern(&caller)?,
        _ if is_greeting => block_in_place(|| endpoint.open(&caller, false))?,
        Some(session) => endpoint.find(&caller, session)?,
        None => {
            let why = "send `initialize` first, and then its `Mcp-Session-Id` with each message";
            return refuse(incoming.unfit(Problem::Transport(why)));
        }
    };
    let Kind::Request(id, method) = &incoming.kind else {
        block_in_place(|| conversation.pass_on(&incoming));
        return Ok(StatusCode::ACCEPTED.into_response());
    };

    let stream = conversation
        .board
        .new_stream(Asked::new(id, method, &incoming.json));
    let reader = Reader::new(&conversation, &stream, None);
    conversation.dispatch(stream, incoming);
    let is_primed = is_primed(&headers);
    let (mut response, has_failed) = reader.answer(is_primed).await;
    if is_greeting && has_failed {
        endpoint.close(&conversation);
    } else if is_greeting && let Ok(session) = HeaderValue::try_from(&conversation.id) {
        response.headers_mut().insert(SESSION_ID, session);
    }
    Ok(response)
}

/// Opens a legacy session's own stream, or resumes any of its streams.
pub async fn get(
    State(endpoint): State<Arc<Endpoint>>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
) -> Result<Response, Rejection> {
    let conversation = endpoint.named(&caller, &headers)?;
    let (number, after) = match headers.get(LAST_EVENT_ID) {
        None => (streams::STANDALONE, None),
        Some(id) => replies::parse_event_id(id)
            .map(|(number, after)| (number, Some(after)))
            .ok_or_else(|| {
                Rejection::Malformed("`Last-Event-ID` is not one of the gate's".into())
            })?,
    };
    // Not 404, which would say that the session has ended.
    let gone = || Rejection::Malformed("that stream can no longer be resumed".into());
    let stream = conversation.board.stream(number).ok_or_else(gone)?;
    if number == streams::STANDALONE {
        conversation.listen();
    }
    Ok(Reader::new(&conversation, &stream, after).events(is_primed(&headers)))
}

/// Ends a legacy session.
pub async fn delete(
    State(endpoint): State<Arc<Endpoint>>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
) -> Result<StatusCode, Rejection> {
    endpoint.close(&endpoint.named(&caller, &headers)?);
    Ok(StatusCode::OK)
}

/// Whether the client expects an empty first event. Those of earlier versions would fail on one.
fn is_primed(headers: &HeaderMap) -> bool {
    headers
        .get(VERSION)
        .is_some_and(|version| version == intake::LAST_LEGACY_VERSION)
}
