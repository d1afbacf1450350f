//! MCP over standard input and output, with the server as a child process.

mod bridge;
mod child;
pub(crate) mod lines;
mod pipes;
mod survey;

use std::io::{self, Read};
use std::process::{Child, ChildStdout, Command, ExitStatus};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use portcullis_gate::{Gate, GateError, PolicyWatch};
use rustix::process::Signal;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

pub use self::bridge::bridge;
pub(crate) use self::child::{Group, await_exit};
use self::lines::Line;
use self::pipes::ToClient;
pub(crate) use self::pipes::ToServer;
pub use self::survey::list_tools;
use crate::{Session, Settings, Side};

/// The default limit on the size of one message: 128 MiB.
pub const DEFAULT_MAX_MESSAGE: usize = 128 << 20;

/// How long each step of stopping may take before the next, harder one.
pub(crate) const GRACE: Duration = Duration::from_secs(2);
/// How long calls that came just before the end of input may wait for a server that is starting.
const START_GRACE: Duration = Duration::from_secs(10);

/// Why the proxy could not run, or stopped early.
#[derive(Debug, thiserror::Error)]
pub enum StdioError {
    /// The server's command did not start.
    #[error("cannot start the server `{program}`: {cause}")]
    Start {
        /// The command's first word.
        program: String,
        /// What the system said.
        cause: io::Error,
    },
    /// The server failed while the client was still connected.
    #[error("the server ended early ({0})")]
    ServerFailed(ExitStatus),
    /// The remote server no longer knows the session.
    #[error("the server has ended the session")]
    SessionEnded,
    /// The server did not list its tools.
    #[error("the server gave no list of tools: {0}")]
    Unlisted(String),
    /// The policy could not be watched, or outcomes could not be saved.
    #[error(transparent)]
    Gate(#[from] GateError),
    /// The system has no pipe, thread or signal handler to spare.
    #[error("cannot set up the proxy: {0}")]
    System(#[from] io::Error),
}

/// Proxies this process's standard input and output to `server`, until either side ends.
/// No process of the server's group outlives this call.
pub fn run(
    gate: Arc<Gate>,
    settings: Settings,
    mut server: Command,
    max_message: usize,
) -> Result<(), StdioError> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let (group, mut child, to_server, stdout) = launch(&mut server)?;
    pipes::widen(&stdout);
    let to_client = Arc::new(ToClient::open()?);
    let session = Session::new(Arc::clone(&gate), settings, to_client, to_server.clone())
        .map_err(io::Error::other)?;

    let _watch = watch_policy(&gate, &session)?;

    let (sender, events) = mpsc::channel();
    let (reader, outbox) = (Arc::clone(&session), Arc::clone(&to_server));
    spawn(&sender, move || {
        let pace = || outbox.wait_for_room();
        pump(io::stdin().lock(), Side::Client, &reader, max_message, pace);
        Event::ClientClosed
    })?;
    let reader = Arc::clone(&session);
    spawn(&sender, move || {
        pump(stdout, Side::Server, &reader, max_message, || ());
        Event::ServerClosed
    })?;
    spawn(&sender, move || Event::ServerExited(child.wait().ok()))?;
    spawn(&sender, move || {
        signals.forever().next();
        Event::Interrupted
    })?;

    let mut state = State::new(events);
    state.next_event(Duration::MAX);
    let server_went_first = !state.client_closed && !state.interrupted;
    stop(&mut state, &session, &to_server, group);
    gate.flush()?;
    match state.status {
        Some(status) if server_went_first && !status.success() => {
            Err(StdioError::ServerFailed(status))
        }
        _ => Ok(()),
    }
}

pub(crate) fn launch(
    server: &mut Command,
) -> Result<(Group, Child, Arc<ToServer>, ChildStdout), StdioError> {
    let (group, mut child) = Group::spawn(server).map_err(|cause| StdioError::Start {
        program: server.get_program().to_string_lossy().into_owned(),
        cause,
    })?;
    let pipes = child.stdin.take().zip(child.stdout.take());
    let (stdin, stdout) = pipes.ok_or(io::Error::from(io::ErrorKind::BrokenPipe))?;
    Ok((group, child, ToServer::open(stdin.into())?, stdout))
}

fn watch_policy(gate: &Gate, session: &Arc<Session>) -> Result<PolicyWatch, GateError> {
    let watcher = Arc::clone(session);
    let watch = gate.watch(move |snapshot| watcher.policy_changed(snapshot))?;
    session.policy_changed(&gate.policy());
    Ok(watch)
}

fn pump(source: impl Read, from: Side, session: &Arc<Session>, limit: usize, pace: impl Fn()) {
    // A stream that cannot be read has ended.
    let _ = lines::for_each(source, limit, |line| {
        match line {
            Line::Whole(message) => session.receive(from, message),
            Line::TooLong(salvage) => session.receive_too_long(from, &salvage, limit),
        }
        pace();
    });
}

/// Lets answers arrive, then closes the server's input, then terminates it, then kills it.
fn stop(state: &mut State, session: &Arc<Session>, to_server: &ToServer, group: Group) {
    await_answers(state, session);
    to_server.close();
    state.wait(GRACE, |state| state.interrupted || state.server_exited);
    group.signal(Signal::TERM);
    state.wait(GRACE / 2, |state| {
        state.server_exited && state.server_closed
    });
    drop(group);
    state.wait(GRACE, |state| state.server_closed);
    fail_the_rest(state, session);
}

fn await_answers(state: &mut State, session: &Session) {
    session.client_left();
    let cut_short = |state: &State| state.interrupted || state.server_closed || state.server_exited;
    state.wait(START_GRACE, |state| {
        cut_short(state) || !session.is_fetching()
    });
    state.wait(GRACE, |state| cut_short(state) || !session.is_busy());
}

/// A client that has stopped reading must not keep the proxy alive.
fn fail_the_rest(state: &mut State, session: &Arc<Session>) {
    let session = Arc::clone(session);
    if let Ok(farewell) = thread::Builder::new().spawn(move || session.server_left()) {
        state.wait(GRACE, |_| farewell.is_finished());
    }
}

enum Event {
    ClientClosed,
    ServerClosed,
    ServerExited(Option<ExitStatus>),
    Interrupted,
}

/// Runs `work` on a thread and reports how it ended. A panic stops the proxy.
fn spawn(events: &Sender<Event>, work: impl FnOnce() -> Event + Send + 'static) -> io::Result<()> {
    let events = events.clone();
    let report = move || {
        let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        let _ = events.send(ended.unwrap_or(Event::Interrupted));
    };
    thread::Builder::new().spawn(report).map(drop)
}

/// Which ends have come so far.
struct State {
    events: Receiver<Event>,
    client_closed: bool,
    server_closed: bool,
    server_exited: bool,
    interrupted: bool,
    status: Option<ExitStatus>,
}

impl State {
    fn new(events: Receiver<Event>) -> Self {
        Self {
            events,
            client_closed: false,
            server_closed: false,
            server_exited: false,
            interrupted: false,
            status: None,
        }
    }

    /// Takes in events until `done`, or for at most `patience`.
    fn wait(&mut self, patience: Duration, done: impl Fn(&Self) -> bool) {
        let started = Instant::now();
        while !done(self) && started.elapsed() < patience {
            self.next_event(Duration::from_millis(2));
        }
    }

    fn next_event(&mut self, patience: Duration) {
        match self.events.recv_timeout(patience) {
            Ok(Event::ClientClosed) => self.client_closed = true,
            Ok(Event::ServerClosed) => self.server_closed = true,
            Ok(Event::ServerExited(status)) => (self.server_exited, self.status) = (true, status),
            Ok(Event::Interrupted) | Err(RecvTimeoutError::Disconnected) => self.interrupted = true,
            Err(RecvTimeoutError::Timeout) => {}
        }
    }
}
