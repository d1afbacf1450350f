//! The console's side of a remote gate. The gate checks the operator's role for each request.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use portcullis_gate::Answer;
use portcullis_remote::operators::{Acceptance, Role, Stop};
use portcullis_remote::wire::Empty;
use portcullis_remote::{Client, RemoteError};
use serde::de::DeserializeOwned;

use super::views::{Asked, Shown, View};
use super::{Message, accepted, answered, revoked, stop_changed, worded};
use crate::model::{Card, Figures, Listed, Pulse, Request, Update};

type Result<T> = std::result::Result<T, RemoteError>;

/// The policy's path names a file of the gate's, which may be another file here.
pub(crate) const EDITED_THERE: &str = "A remote gate's policy is edited where it runs.";

const PULSE_INTERVAL: Duration = Duration::from_millis(200);
/// The gate counts a console as open for twice this long.
const FIGURES_INTERVAL: Duration = Duration::from_secs(1);

/// A gate that runs elsewhere, as an operator sees it.
pub struct Remote(pub Client);

impl Remote {
    /// The pending holds, or with `all` the latest in any state, oldest first.
    pub fn holds(&self, all: bool) -> Result<Vec<Listed>> {
        self.view(View::Holds { all })
    }

    /// All about one hold, whatever its state.
    pub fn card(&self, id: &str) -> Result<Card> {
        self.view(View::Card(id.into()))
    }

    fn view<T: DeserializeOwned>(&self, view: View) -> Result<T> {
        let reply = self
            .0
            .post("/console/view", &Asked::new(view), Duration::ZERO);
        reply.map(|Shown { shown }| shown)
    }

    fn answer(&self, request: Request) -> Update {
        let client = &self.0;
        let done = match request {
            Request::Page(query) => {
                let rows = worded(self.view(View::Page(query.clone())));
                return Update::Page(query, rows);
            }
            Request::Detail(seq) => return Update::Detail(worded(self.view(View::Detail(seq)))),
            Request::Card(id) => return Update::Card(worded(self.card(&id).map(Box::new))),
            Request::Answer { hold, answer, note } => client
                .answer(&hold, answer == Answer::Approve, Some(note))
                .map(|it| answered(&hold, answer, it.state)),
            Request::Stop { agent, stopped } => {
                let told = stop_changed(agent.as_deref(), stopped);
                client.set_stopped(&Stop { agent, stopped }).map(|_| told)
            }
            Request::Accept(pin) => {
                let told = accepted(&pin);
                let acceptance = Acceptance {
                    server: pin.server,
                    tool: pin.tool,
                    definition: pin.offered,
                };
                client.accept(&acceptance).map(|()| told)
            }
            Request::Revoke(link) => client.revoke(link).map(|()| revoked(link)),
            Request::Propose(hold) => return Update::Proposed(hold, Err(EDITED_THERE.into())),
            Request::Amend(_) => return Update::Done(Err(EDITED_THERE.into())),
        };
        Update::Done(worded(done))
    }
}

pub(super) struct Worker {
    remote: Remote,
    role: Role,
    tell: Box<dyn Fn(Update) + Send>,
    pulse: Option<Pulse>,
    figures: Option<Figures>,
    next_figures: Instant,
}

impl Worker {
    pub fn new(remote: Remote, role: Role, tell: Box<dyn Fn(Update) + Send>) -> Self {
        Self {
            remote,
            role,
            tell,
            pulse: None,
            figures: None,
            next_figures: Instant::now(),
        }
    }

    pub fn run(mut self, messages: &Receiver<Message>) {
        let mut next_poll = Instant::now();
        loop {
            if Instant::now() >= next_poll {
                if let Err(error) = self.poll() {
                    self.pulse = None;
                    (self.tell)(Update::Pulse(Err(error.to_string())));
                }
                next_poll = Instant::now() + PULSE_INTERVAL;
            }
            match messages.recv_timeout(next_poll.saturating_duration_since(Instant::now())) {
                Ok(Message::Request(request)) => (self.tell)(self.remote.answer(request)),
                Ok(Message::Close) | Err(RecvTimeoutError::Disconnected) => return,
                Ok(Message::Policy(_) | Message::Reply(_)) | Err(RecvTimeoutError::Timeout) => {}
            }
        }
    }

    fn poll(&mut self) -> Result<()> {
        let is_due = Instant::now() >= self.next_figures;
        if is_due && self.role >= Role::Approver {
            let client = &self.remote.0;
            let Empty {} = client.post("/console/attend", &Empty {}, Duration::ZERO)?;
        }
        let pulse: Pulse = self.remote.view(View::Pulse)?;
        if self.pulse.as_ref() != Some(&pulse) {
            self.pulse = Some(pulse.clone());
            (self.tell)(Update::Pulse(Ok(pulse)));
        }
        if is_due {
            self.next_figures = Instant::now() + FIGURES_INTERVAL;
            let figures: Figures = self.remote.view(View::Figures)?;
            if self.figures.as_ref() != Some(&figures) {
                self.figures = Some(figures.clone());
                (self.tell)(Update::Figures(figures));
            }
        }
        Ok(())
    }
}
