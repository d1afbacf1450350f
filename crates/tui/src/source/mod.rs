//! All of the console's reading and writing. It answers [`Request`]s and reports changes as
//! [`Update`]s, on a thread of its own, so that no key waits for the disk.

mod calls;
pub(crate) mod editor;
mod figures;
mod fleet;
mod log;
mod policies;
mod proposal;
mod prover;
mod remote;
mod shadows;
mod versions;
pub(crate) mod views;

use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

pub use calls::{card, listed};
pub use figures::{changes, meters};
pub use fleet::meters_elsewhere;
pub use policies::policies_in_use;
use portcullis_gate::{Answer, Desk, GateError, Signer};
use portcullis_gate_core::Digest;
use portcullis_gate_core::hold::HoldState;
use portcullis_remote::operators::Role;
use portcullis_store::Pin;
pub(crate) use remote::EDITED_THERE;
pub use remote::Remote;
pub(crate) use shadows::SHADOW_THREAD;
pub use views::Viewer;

use self::figures::Watch;
use self::log::Logs;
use self::policies::{News, Policies};
use crate::Console;
use crate::model::{Figures, Pulse, Queued, Request, Update};

type Result<T> = std::result::Result<T, GateError>;

/// How often the store is asked whether anyone has written to it.
const POLL_INTERVAL: Duration = Duration::from_millis(15);
/// Holds expire without anyone writing.
const PULSE_INTERVAL: Duration = Duration::from_secs(1);
/// The least time between two readings of the figures, while the home is busy and while it is idle.
const BUSY_FIGURES: Duration = Duration::from_millis(200);
const IDLE_FIGURES: Duration = Duration::from_secs(3);

/// The way to the source's thread, which ends when this is dropped.
pub struct Source {
    inbox: Sender<Message>,
    thread: Option<JoinHandle<()>>,
}

enum Message {
    Request(Request),
    Policy(News),
    /// A reply that another thread has worked out.
    Reply(Box<Update>),
    Close,
}

impl Source {
    /// Starts reading the console's home. `tell` is called with each update.
    pub fn open(console: Console, tell: impl Fn(Update) + Send + 'static) -> io::Result<Self> {
        let (inbox, messages) = channel();
        let worker = Worker {
            watch: Watch::new(Policies::new(
                &console.policies,
                console.prover.clone(),
                inbox.clone(),
            )?),
            prover: console.prover,
            inbox: inbox.clone(),
            desk: console.desk,
            signer: console.signer,
            tell: Box::new(tell),
            generation: None,
            pulse: None,
            next_pulse: Instant::now(),
            figures: None,
            next_figures: Instant::now(),
            soonest_figures: Instant::now(),
        };
        let thread = thread::Builder::new().spawn(move || worker.run(&messages))?;
        Ok(Self {
            inbox,
            thread: Some(thread),
        })
    }

    /// Starts reading a remote gate, for an operator with this role.
    pub fn connect(
        remote: Remote,
        role: Role,
        tell: impl Fn(Update) + Send + 'static,
    ) -> io::Result<Self> {
        let (inbox, messages) = channel();
        let worker = remote::Worker::new(remote, role, Box::new(tell));
        let thread = thread::Builder::new().spawn(move || worker.run(&messages))?;
        Ok(Self {
            inbox,
            thread: Some(thread),
        })
    }

    /// Queues a request. Its reply comes as an update.
    pub fn ask(&self, request: Request) {
        // A thread that has ended shows in `is_alive`.
        let _ = self.inbox.send(Message::Request(request));
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.thread.as_ref().is_some_and(|it| !it.is_finished())
    }
}

impl Drop for Source {
    /// An answer given just before quitting is still committed.
    fn drop(&mut self) {
        let _ = self.inbox.send(Message::Close);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

struct Worker {
    desk: Desk,
    signer: Signer,
    watch: Watch,
    prover: Option<PathBuf>,
    inbox: Sender<Message>,
    tell: Box<dyn Fn(Update) + Send>,
    generation: Option<i64>,
    pulse: Option<Pulse>,
    next_pulse: Instant,
    figures: Option<Figures>,
    next_figures: Instant,
    soonest_figures: Instant,
}

impl Worker {
    fn run(mut self, messages: &Receiver<Message>) {
        let mut next_poll = Instant::now();
        loop {
            if Instant::now() >= next_poll {
                next_poll = Instant::now() + POLL_INTERVAL;
                if let Err(error) = self.poll() {
                    self.pulse = None;
                    next_poll = Instant::now() + PULSE_INTERVAL;
                    self.generation = None;
                    (self.tell)(Update::Pulse(Err(error.to_string())));
                }
            }
            match messages.recv_timeout(next_poll.saturating_duration_since(Instant::now())) {
                Ok(Message::Request(request)) => {
                    self.answer(request).into_iter().for_each(&self.tell)
                }
                Ok(Message::Reply(update)) => (self.tell)(*update),
                Ok(Message::Policy(news)) => {
                    self.watch.policies.hear(news, &self.desk);
                    self.next_figures = Instant::now();
                }
                Ok(Message::Close) | Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
    }

    fn poll(&mut self) -> Result<()> {
        let generation = Some(self.desk.store().generation()?);
        let is_written = generation != self.generation;
        if is_written || Instant::now() >= self.next_pulse {
            self.report_pulse()?;
            self.generation = generation;
        }
        if self.watch.shadows.take_news() || is_written {
            // The figures wait one turn, for the rows that the pulse has announced.
            let soon = self.soonest_figures.max(Instant::now() + POLL_INTERVAL);
            self.next_figures = self.next_figures.min(soon);
        }
        if Instant::now() >= self.next_figures {
            self.report_figures()?;
        }
        Ok(())
    }

    fn report_pulse(&mut self) -> Result<()> {
        let known = self.pulse.as_ref().map_or(&[][..], |pulse| &pulse.holds);
        let pulse = pulse(&self.desk, known)?;
        self.next_pulse = Instant::now() + PULSE_INTERVAL;
        if self.pulse.as_ref() != Some(&pulse) {
            self.pulse = Some(pulse.clone());
            (self.tell)(Update::Pulse(Ok(pulse)));
        }
        Ok(())
    }

    fn report_figures(&mut self) -> Result<()> {
        let started = Instant::now();
        let figures = self.watch.figures(&self.desk)?;
        // However much there is to count, counting takes a small share of the time.
        self.soonest_figures = started + BUSY_FIGURES.max(started.elapsed() * 10);
        self.next_figures = started + IDLE_FIGURES.max(started.elapsed() * 500);
        if self.figures.as_ref() != Some(&figures) {
            self.figures = Some(figures.clone());
            (self.tell)(Update::Figures(figures));
        }
        Ok(())
    }

    /// Nothing if the reply will come later.
    fn answer(&self, request: Request) -> Option<Update> {
        let Self {
            desk,
            signer,
            watch,
            ..
        } = self;
        let done = match request {
            Request::Page(query) => {
                let page = worded(log::page(desk, &query));
                return Some(Update::Page(query, page));
            }
            Request::Detail(seq) => {
                let detail = log::detail(desk, &watch.versions, seq);
                return Some(Update::Detail(worded(detail.map(Box::new))));
            }
            Request::Card(id) => {
                let card = calls::card_with(desk, &watch.versions, &id);
                return Some(Update::Card(worded(card.map(Box::new))));
            }
            Request::Propose(id) => return self.propose(id),
            Request::Amend(amendment) => {
                return Some(Update::Done(worded(proposal::amend(&amendment))));
            }
            Request::Answer { hold, answer, note } => desk
                .answer(&hold, answer, Some(&note), signer)
                .map(|record| answered(&hold, answer, record.hold.state)),
            Request::Stop { agent, stopped } => desk
                .set_stopped(agent.as_deref(), stopped, signer)
                .map(|()| stop_changed(agent.as_deref(), stopped)),
            Request::Accept(pin) => desk
                .accept(&pin.server, &pin.tool, pin.offered, signer)
                .map(|()| accepted(&pin)),
            Request::Revoke(link) => desk.revoke(link).map(|()| revoked(link)),
        };
        Some(Update::Done(worded(done)))
    }

    /// The prover takes its time, and holds must be answerable meanwhile.
    fn propose(&self, id: String) -> Option<Update> {
        let unproved = match proposal::work_out(&self.desk, self.watch.policies.names(), &id) {
            Ok(unproved) => unproved,
            Err(refusal) => return Some(Update::Proposed(id, Err(refusal.to_string()))),
        };
        let (prover, inbox) = (self.prover.clone(), self.inbox.clone());
        thread::spawn(move || {
            let proposal = worded(unproved.prove(prover.as_deref()).map(Box::new));
            let _ = inbox.send(Message::Reply(Box::new(Update::Proposed(id, proposal))));
        });
        None
    }
}

fn pulse(desk: &Desk, known: &[Queued]) -> Result<Pulse> {
    let logs = Logs::read(desk)?;
    Ok(Pulse {
        holds: calls::queue(desk, &logs, known)?,
        logs: logs.0,
        stops: desk.store().stops()?,
    })
}

/// What an operator is told of an answer that was taken. It never says that the call has run.
pub fn answered(hold: &str, answer: Answer, state: HoldState) -> String {
    match answer {
        Answer::Approve if state == HoldState::Pending => {
            format!("Your approval of {hold} is recorded. It needs more.")
        }
        Answer::Approve => {
            format!("Approved {hold}. It runs once, if its agent waits or repeats it.")
        }
        Answer::Deny => format!("Denied {hold}. The call does not run."),
    }
}

fn stop_changed(agent: Option<&str>, stopped: bool) -> String {
    let verb = if stopped {
        "Stopped"
    } else {
        "Lifted the stop of"
    };
    format!("{verb} {}.", agent.unwrap_or("all agents"))
}

fn accepted(pin: &Pin) -> String {
    format!("Pinned the new definition of {}.", pin.tool)
}

fn revoked(link: Digest) -> String {
    format!("Revoked link {}.", link.short())
}

fn worded<T>(result: std::result::Result<T, impl ToString>) -> std::result::Result<T, String> {
    result.map_err(|error| error.to_string())
}
