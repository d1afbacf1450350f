//! What an HTTP server sends back: one JSON message, or a stream of events that can be resumed.

use std::error::Error;
use std::time::Duration;

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue};
use hyper::{Method, Response, StatusCode};
use serde_json::json;
use tokio::task::block_in_place;
use tokio::time::sleep;

use super::Connection;
use crate::message::mirror::{LAST_EVENT_ID, SESSION_ID, VERSION};
use crate::message::reply::{self, INTERNAL_ERROR, INVALID_REQUEST};
use crate::message::{Envelope, Id, edit, on_one_line, pages};
use crate::sync::lock;
use crate::upstream::events::{Events, Position, TooLong};

const DEFAULT_RETRY: Duration = Duration::from_secs(1);
const RETRY_RANGE: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(30));
/// How many times in a row a stream may fail to open again.
const MAX_FAILURES: u32 = 3;
const MAX_ERROR_BODY: usize = 64 << 10;

/// Why a request may have run and yet has no answer.
#[derive(Debug, thiserror::Error)]
enum Lost {
    #[error("the connection to the server ended before its answer")]
    Cut,
    #[error("the server's answer is over the limit of {0} bytes")]
    TooLong(usize),
    #[error("the server compressed its answer, though it was asked not to")]
    Compressed,
    #[error("the server answered with HTTP {0}")]
    Status(StatusCode),
    #[error("the server's reply held no answer to the request")]
    NoAnswer,
}

/// Why a stream did not open.
enum Shut {
    ForNow,
    ForGood,
}

/// The request that a response belongs to.
#[derive(Clone, Copy)]
struct Asked<'a> {
    id: &'a Id,
    is_greeting: bool,
    is_modern: bool,
}

impl Connection {
    /// Sends a request once, and sees to it that the session hears how it ended.
    pub(super) async fn ask(
        &self,
        id: &Id,
        body: Bytes,
        modern: Option<HeaderMap>,
        is_greeting: bool,
    ) {
        let asked = Asked {
            id,
            is_greeting,
            is_modern: modern.is_some(),
        };
        let headers = modern.unwrap_or_else(|| self.session_headers());
        let had_session = headers.contains_key(SESSION_ID);
        let outcome = match self.remote.send(Method::POST, headers, body).await {
            Ok(response) if had_session && response.status() == StatusCode::NOT_FOUND => {
                // First, so that a client that hears the refusal finds its own session gone too.
                (self.inlet.ended)();
                self.refuse(id, INTERNAL_ERROR, "the server has ended the session");
                return block_in_place(|| self.inlet.end());
            }
            Ok(response) if response.status().is_success() => self.read(asked, response).await,
            Ok(response) => self.read_refusal(id, response).await,
            Err(error) if error.is_connect() => {
                let cause = error.source().map(causes).unwrap_or_default();
                block_in_place(|| {
                    self.inlet
                        .remark(format!("cannot connect: {cause}").as_bytes())
                });
                return self.refuse(id, INTERNAL_ERROR, "the server cannot be reached");
            }
            Err(_) => Err(Lost::Cut),
        };
        if let Err(why) = outcome {
            block_in_place(|| self.inlet.lost(id, &why.to_string()));
        }
    }

    /// Reads a legacy server's own stream for as long as it has one.
    pub(super) async fn listen(&self) {
        let (mut position, mut backoff) = (Position::default(), Duration::ZERO);
        loop {
            match self.reopen(&position).await {
                Ok(response) => {
                    backoff = Duration::ZERO;
                    if let Err(why @ Lost::TooLong(_)) =
                        self.read_events(None, response, &mut position).await
                    {
                        block_in_place(|| self.inlet.remark(why.to_string().as_bytes()));
                        position = Position::default();
                    }
                }
                Err(Shut::ForNow) => backoff = (2 * backoff + pause(&position)).min(RETRY_RANGE.1),
                // The server may have forgotten that event, and still have a stream.
                Err(Shut::ForGood) if position.last_id.is_some() => position.last_id = None,
                Err(Shut::ForGood) => return,
            }
            sleep(pause(&position).max(backoff)).await;
        }
    }

    async fn read(&self, asked: Asked<'_>, mut response: Response<Incoming>) -> Result<(), Lost> {
        let headers = response.headers();
        if let Some(session) = headers.get(SESSION_ID).filter(|_| asked.is_greeting) {
            // A copy, so that an idle session does not pin the connection's buffer.
            let session =
                HeaderValue::from_bytes(session.as_bytes()).map_err(|_| Lost::NoAnswer)?;
            lock(&self.legacy).insert(SESSION_ID, session);
        }
        if headers
            .get(CONTENT_ENCODING)
            .is_some_and(|it| it != "identity")
        {
            return Err(Lost::Compressed);
        }
        if !is_stream(&response) {
            let body = collect(response, self.inlet.limit).await?;
            return self
                .deliver(&body, Some(asked))
                .then_some(())
                .ok_or(Lost::NoAnswer);
        }
        let mut position = Position::default();
        loop {
            match self.read_events(Some(asked), response, &mut position).await {
                Err(Lost::Cut) if position.last_id.is_some() && !asked.is_modern => {}
                ended => return ended,
            }
            sleep(pause(&position)).await;
            response = self.reopen(&position).await.map_err(|_| Lost::Cut)?;
        }
    }

    /// Passes on a server's own JSON-RPC error, which at this level often lacks the request's id.
    async fn read_refusal(&self, id: &Id, response: Response<Incoming>) -> Result<(), Lost> {
        let status = response.status();
        if status.is_redirection() {
            let why =
                format!("the server answered with HTTP {status}, and no redirect is followed");
            self.refuse(id, INTERNAL_ERROR, &why);
            return Ok(());
        }
        let body = collect(response, MAX_ERROR_BODY).await.unwrap_or_default();
        let error = pages::error_of(&String::from_utf8_lossy(&body));
        // These say nothing of the request. Any other code would mark the server as a legacy one.
        let is_turned_away = matches!(status.as_u16(), 401 | 403 | 408 | 429);
        match error.filter(|error| error.get("code").is_some_and(|code| code.is_i64())) {
            Some(mut error) => {
                if let Some(code) = error.get_mut("code").filter(|_| is_turned_away) {
                    *code = INTERNAL_ERROR.into();
                }
                self.deliver(reply::error(Some(id), &error).as_bytes(), None);
            }
            None if status.is_client_error() => {
                let code = if is_turned_away {
                    INTERNAL_ERROR
                } else {
                    INVALID_REQUEST
                };
                self.refuse(id, code, &Lost::Status(status).to_string());
            }
            None => return Err(Lost::Status(status)),
        }
        Ok(())
    }

    /// Reads until the request is answered.
    async fn read_events(
        &self,
        asked: Option<Asked<'_>>,
        response: Response<Incoming>,
        position: &mut Position,
    ) -> Result<(), Lost> {
        let (mut body, mut events) = (response.into_body(), Events::default());
        let limit = self.inlet.limit;
        while let Some(Ok(frame)) = body.frame().await {
            let piece = frame.into_data().unwrap_or_default();
            let messages = events.feed(&piece, position, limit);
            for message in messages.map_err(|TooLong| Lost::TooLong(limit))? {
                if self.deliver(&message, asked) {
                    // A stream that is read to its end leaves its connection for the next request.
                    let _ = tokio::time::timeout(DEFAULT_RETRY, body.frame()).await;
                    return Ok(());
                }
            }
        }
        Err(Lost::Cut)
    }

    /// Opens a stream with GET, after the last event that was seen.
    async fn reopen(&self, position: &Position) -> Result<Response<Incoming>, Shut> {
        let mut headers = self.session_headers();
        if let Some(id) = &position.last_id {
            headers.insert(
                LAST_EVENT_ID,
                HeaderValue::from_bytes(id).map_err(|_| Shut::ForGood)?,
            );
        }
        for _ in 0..MAX_FAILURES {
            match self
                .remote
                .send(Method::GET, headers.clone(), Bytes::new())
                .await
            {
                Ok(response) if !is_passing(response.status()) => {
                    return (response.status().is_success() && is_stream(&response))
                        .then_some(response)
                        .ok_or(Shut::ForGood);
                }
                _ => sleep(pause(position)).await,
            }
        }
        Err(Shut::ForNow)
    }

    /// True if the message is the answer that was asked for.
    fn deliver(&self, message: &[u8], asked: Option<Asked>) -> bool {
        block_in_place(|| {
            let line = on_one_line(message);
            let envelope = Envelope::scan(&line).unwrap_or_default();
            let answered = asked
                .filter(|it| envelope.method.is_none() && envelope.id().as_ref() == Some(it.id));
            if answered.is_some_and(|asked| asked.is_greeting) {
                let version = edit::text(
                    &String::from_utf8_lossy(message),
                    &["result", "protocolVersion"],
                );
                if let Some(Ok(version)) = version.map(HeaderValue::try_from) {
                    lock(&self.legacy).insert(VERSION, version);
                }
            }
            self.inlet.message(&line, asked.map(|asked| asked.id));
            answered.is_some()
        })
    }

    /// Answers a request that the server did not take.
    fn refuse(&self, id: &Id, code: i64, why: &str) {
        let text = format!("Portcullis could not deliver the request: {why}.");
        let error = reply::error(Some(id), &json!({ "code": code, "message": text }));
        self.deliver(error.as_bytes(), None);
    }
}

/// Whether the same request may do better later.
fn is_passing(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 409 | 429 | 500 | 502..=599)
}

fn is_stream(response: &Response<Incoming>) -> bool {
    let kind = response.headers().get(CONTENT_TYPE);
    kind.is_some_and(|kind| {
        kind.as_bytes()
            .to_ascii_lowercase()
            .starts_with(b"text/event-stream")
    })
}

async fn collect(response: Response<Incoming>, limit: usize) -> Result<Bytes, Lost> {
    match Limited::new(response.into_body(), limit).collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(Lost::TooLong(limit)),
        Err(_) => Err(Lost::Cut),
    }
}

fn pause(position: &Position) -> Duration {
    position
        .retry
        .unwrap_or(DEFAULT_RETRY)
        .clamp(RETRY_RANGE.0, RETRY_RANGE.1)
}

fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| (*error).source());
    chain
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}
