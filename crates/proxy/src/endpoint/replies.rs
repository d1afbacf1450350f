//! A stream as an HTTP response: plain JSON if its answer comes first and soon, else events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::timeout;

use super::conversation::Conversation;
use super::streams::{Log, State, Stream};
use crate::message::methods;
use crate::message::reply::{
    HEADER_MISMATCH, INTERNAL_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, MISSING_CAPABILITY,
    PARSE_ERROR, UNSUPPORTED_VERSION,
};

/// A legacy client can resume only once it has an event's id, so its stream starts early.
const LEGACY_PATIENCE: Duration = Duration::from_secs(1);
/// Where the answer decides the status or the headers, it is worth a longer wait.
const PATIENCE: Duration = Duration::from_secs(10);
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// One connection's place in a stream.
pub struct Reader {
    conversation: Arc<Conversation>,
    stream: Arc<Stream>,
    log: watch::Receiver<Log>,
    number: u64,
    position: u64,
}

impl Reader {
    /// Takes the stream over from any earlier connection.
    pub fn new(conversation: &Arc<Conversation>, stream: &Arc<Stream>, after: Option<u64>) -> Self {
        let (mut number, mut position) = (0, 0);
        stream.log.send_modify(|log| {
            log.readers += 1;
            (number, position) = (log.readers, after.unwrap_or(log.sent).min(log.count()));
        });
        Self {
            conversation: Arc::clone(conversation),
            stream: Arc::clone(stream),
            log: stream.log.subscribe(),
            number,
            position,
        }
    }

    /// The response to a POST, and whether it is an error.
    pub async fn answer(mut self, is_primed: bool) -> (Response, bool) {
        let is_modern = self.conversation.is_modern;
        let patience = if is_modern || self.stream.is_for(methods::INITIALIZE) {
            PATIENCE
        } else {
            LEGACY_PATIENCE
        };
        let has_news = |log: &Log| log.count() > 0 || log.state != State::Open;
        drop(timeout(patience, self.log.wait_for(has_news)).await);

        let log = self.log.borrow();
        let (state, only) = (log.state, log.after(0).filter(|_| log.count() == 1));
        drop(log);
        let (State::Answered(error_code), Some((answer, _))) = (state, only) else {
            return (self.events(is_primed), false);
        };
        self.conversation.board.forget(&self.stream);
        let status = match error_code.filter(|_| is_modern) {
            Some(METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
            Some(
                PARSE_ERROR | INVALID_REQUEST | HEADER_MISMATCH | MISSING_CAPABILITY
                | UNSUPPORTED_VERSION,
            ) => StatusCode::BAD_REQUEST,
            // This is how a client learns that the server is a legacy one.
            Some(code) if code != INTERNAL_ERROR && self.stream.is_for(methods::DISCOVER) => {
                StatusCode::BAD_REQUEST
            }
            Some(_) | None => StatusCode::OK,
        };
        (whole(status, answer), error_code.is_some())
    }

    pub fn events(self, is_primed: bool) -> Response {
        let opening = if is_primed {
            self.event(Bytes::new())
        } else {
            comment()
        };
        let rest = stream::unfold(self, async |mut reader| {
            Some((reader.next().await?, reader))
        });
        let pieces = stream::iter([opening]).chain(rest).flat_map(stream::iter);
        let headers = [
            ("content-type", "text/event-stream"),
            ("cache-control", "no-store"),
            ("x-accel-buffering", "no"),
        ];
        (headers, Body::from_stream(pieces.map(Ok::<_, Infallible>))).into_response()
    }

    async fn next(&mut self) -> Option<Vec<Bytes>> {
        let (number, position) = (self.number, self.position);
        let has_news =
            |log: &Log| log.readers != number || log.count() > position || log.state != State::Open;
        if timeout(KEEP_ALIVE, self.log.wait_for(has_news))
            .await
            .is_err()
        {
            return Some(comment());
        }
        let (mut next, mut is_over) = (None, true);
        self.stream.log.send_if_modified(|log| {
            if log.readers == number {
                next = log.after(position);
                is_over = next.is_none() && log.state != State::Open;
                self.position = next.as_ref().map_or(log.count(), |(_, after)| *after);
                log.sent = self.position;
                // The modern protocol cannot resume.
                if self.conversation.is_modern {
                    log.forget_one();
                }
            }
            false
        });
        (!is_over).then(|| next.map_or_else(comment, |(message, _)| self.event(message)))
    }

    /// A message has no line breaks, so it is one `data` line.
    fn event(&self, message: Bytes) -> Vec<Bytes> {
        let head = if self.conversation.is_modern {
            "data: ".to_owned()
        } else {
            format!("id: {}-{}\ndata: ", self.stream.number, self.position)
        };
        vec![head.into(), message, Bytes::from_static(b"\n\n")]
    }
}

/// In the modern protocol, and only there, hanging up cancels the request.
impl Drop for Reader {
    fn drop(&mut self) {
        self.conversation.touch();
        if !self.conversation.is_modern {
            return;
        }
        self.conversation.board.forget(&self.stream);
        if !self.stream.has_ended()
            && let Ok(runtime) = Handle::try_current()
        {
            let (conversation, stream) = (Arc::clone(&self.conversation), Arc::clone(&self.stream));
            runtime.spawn_blocking(move || conversation.cancel(&stream));
        }
    }
}

pub fn whole(status: StatusCode, message: Bytes) -> Response {
    (
        status,
        [(header::CONTENT_TYPE, "application/json")],
        message,
    )
        .into_response()
}

/// The stream and the position in it.
pub fn parse_event_id(id: &HeaderValue) -> Option<(u64, u64)> {
    let (stream, position) = id.to_str().ok()?.split_once('-')?;
    Some((stream.parse().ok()?, position.parse().ok()?))
}

fn comment() -> Vec<Bytes> {
    vec![Bytes::from_static(b":\n\n")]
}
