//! A stdio client in front of a server that speaks HTTP.

use std::io;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use portcullis_gate::Gate;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tokio::runtime;

use super::pipes::ToClient;
use super::{Event, State, StdioError, await_answers, fail_the_rest, pump, spawn, watch_policy};
use crate::message::{Envelope, methods};
use crate::session::Ties;
use crate::upstream::{Link, Upstream};
use crate::{Peer, Session, Settings, Side};

/// Proxies this process's standard input and output to `upstream`, until either side ends.
pub fn bridge(
    gate: Arc<Gate>,
    settings: Settings,
    upstream: &Upstream,
    max_message: usize,
) -> Result<(), StdioError> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let runtime = runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let link = upstream.link(runtime.handle());
    let to_client = Arc::new(ToClient::open()?);
    let to_server = Arc::new(Listening(Arc::clone(&link)));
    let session = Session::new(Arc::clone(&gate), settings, to_client, to_server)
        .map_err(io::Error::other)?;
    let _watch = watch_policy(&gate, &session)?;

    let (sender, events) = mpsc::channel();
    let ended = sender.clone();
    let ended = move || drop(ended.send(Event::ServerClosed));
    Arc::clone(&link).start(upstream.inlet(&session, max_message, ended));
    let (reader, outbox) = (Arc::clone(&session), Arc::clone(&link));
    spawn(&sender, move || {
        let pace = || {
            while outbox.is_full() {
                thread::sleep(Duration::from_millis(2));
            }
        };
        pump(io::stdin().lock(), Side::Client, &reader, max_message, pace);
        Event::ClientClosed
    })?;
    spawn(&sender, move || {
        signals.forever().next();
        Event::Interrupted
    })?;

    let mut state = State::new(events);
    state.next_event(Duration::MAX);
    let server_went_first = state.server_closed;
    await_answers(&mut state, &session);
    link.close();
    fail_the_rest(&mut state, &session);
    runtime.shutdown_background();
    gate.flush()?;
    if server_went_first {
        return Err(StdioError::SessionEnded);
    }
    Ok(())
}

/// A stdio client always listens, so a legacy server's own stream is opened as soon as it may be.
struct Listening(Arc<dyn Link>);

impl Peer for Listening {
    fn send(&self, message: &[u8]) {
        self.0.send(message);
    }

    fn send_tied(&self, message: &[u8], ties: Ties) {
        self.0.send_tied(message, ties);
        let method = Envelope::scan(message).ok().and_then(|it| it.method);
        if method.as_deref() == Some(methods::INITIALIZED) {
            self.0.listen();
        }
    }
}
