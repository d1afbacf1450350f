//! The servers behind the gate: how they are configured, and the links that carry their messages.

mod config;
mod events;
mod http;
mod process;
mod remote;
mod secrets;

use std::sync::Arc;

use tokio::runtime::Handle;

pub use self::config::{SecretConfig, UpstreamConfig, UpstreamError};
use self::http::HttpLink;
use self::process::{ProcessLink, Program};
use self::remote::Remote;
use self::secrets::Secrets;
use crate::message::{Id, Salvage, Side};
use crate::session::Context;
use crate::{Peer, Session};

/// A server that the gate can connect to, with its secrets read.
pub struct Upstream {
    name: String,
    place: Place,
    /// Those of every upstream, since one server may have come by another's.
    secrets: Arc<Secrets>,
}

enum Place {
    Remote(Arc<Remote>),
    Program(Arc<Program>),
}

/// One session's connection to its server.
pub(crate) trait Link: Peer {
    /// Begins to carry the server's messages to `inlet`.
    fn start(self: Arc<Self>, inlet: Inlet);

    /// Asks for the messages that belong to no request, where the transport needs asking.
    fn listen(&self) {}

    /// Whether the server is so far behind that it should be sent no more for now.
    fn is_full(&self) -> bool;

    /// Ends the server's session or process, and waits briefly for that.
    fn close(&self);
}

impl Upstream {
    /// The server's name in policies and receipts.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether no further link to it can start until another is closed.
    pub(crate) fn is_at_limit(&self) -> bool {
        match &self.place {
            Place::Remote(_) => false,
            Place::Program(program) => Arc::strong_count(&program.running) > program.max_processes,
        }
    }

    /// A link that does nothing until it is started.
    pub(crate) fn link(&self, runtime: &Handle) -> Arc<dyn Link> {
        match &self.place {
            Place::Remote(remote) => Arc::new(HttpLink::new(Arc::clone(remote), runtime.clone())),
            Place::Program(program) => Arc::new(ProcessLink::new(Arc::clone(program))),
        }
    }

    /// `ended` is called if the server ends the session.
    pub(crate) fn inlet(
        &self,
        session: &Arc<Session>,
        limit: usize,
        ended: impl Fn() + Send + Sync + 'static,
    ) -> Inlet {
        Inlet {
            session: Arc::clone(session),
            secrets: Arc::clone(&self.secrets),
            limit,
            ended: Box::new(ended),
        }
    }
}

/// The only way from a link into its session. No secret gets past it.
pub(crate) struct Inlet {
    session: Arc<Session>,
    secrets: Arc<Secrets>,
    /// The size of the largest message.
    limit: usize,
    ended: Box<dyn Fn() + Send + Sync>,
}

impl Inlet {
    fn message(&self, message: &[u8], about: Option<&Id>) {
        let context = Context {
            about: about.cloned(),
            ..Context::default()
        };
        let message = self.secrets.redact(message);
        self.session.receive_in(context, Side::Server, &message);
    }

    fn too_long(&self, salvage: &Salvage) {
        self.session
            .receive_too_long(Side::Server, salvage, self.limit);
    }

    fn lost(&self, id: &Id, why: &str) {
        self.session.answer_lost(id, why);
    }

    fn remark(&self, text: &[u8]) {
        self.session
            .remark(&String::from_utf8_lossy(&self.secrets.redact(text)));
    }

    fn end(&self) {
        (self.ended)();
        self.session.server_left();
    }
}
