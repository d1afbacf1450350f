//! Asks a server for its tools, with no client and no gate. It calls none of them.

use std::process::{ChildStdout, Command};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Instant;

use portcullis_gate_core::text::printable;
use portcullis_schema::Catalogue;
use serde_json::{Value, json};

use super::lines::{self, Line};
use super::pipes::ToServer;
use super::{DEFAULT_MAX_MESSAGE, GRACE, StdioError, await_exit, launch};
use crate::Peer;
use crate::message::pages::{self, PATIENCE, Unlisted};
use crate::message::reply::{self, METHOD_NOT_FOUND};
use crate::message::{Envelope, Id, Problem, methods};

/// Starts `server`, reads every page of its tools in either protocol era, and stops it.
pub fn list_tools(mut server: Command) -> Result<Catalogue, StdioError> {
    let (_group, mut child, to_server, stdout) = launch(&mut server)?;
    let (sender, answers) = mpsc::channel();
    let replies = Arc::clone(&to_server);
    thread::Builder::new().spawn(move || read_answers(stdout, &replies, &sender))?;

    let mut survey = Survey {
        to_server,
        answers,
        started: Instant::now(),
        requests_sent: 0,
    };
    let listed = survey.run();
    survey.to_server.close();
    await_exit(&mut child, GRACE);
    listed.map_err(|why| StdioError::Unlisted(printable(&why.explanation()).into_owned()))
}

type Answer = Result<(Id, String), Problem>;

struct Survey {
    to_server: Arc<ToServer>,
    answers: Receiver<Answer>,
    started: Instant,
    requests_sent: u32,
}

impl Survey {
    fn run(&mut self) -> Result<Catalogue, Unlisted> {
        let identity = json!({ "name": "portcullis", "version": env!("CARGO_PKG_VERSION") });
        let greeting =
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": identity });
        let modern = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        // A server that is only modern says no at once, whereas a legacy one may ignore a probe.
        let is_modern = pages::error_of(&self.ask(methods::INITIALIZE, &greeting)?).is_some();
        if !is_modern {
            let ready = reply::notification(methods::INITIALIZED, &json!({}));
            self.to_server.send(ready.as_bytes());
        }
        pages::read_all(is_modern.then_some(&modern), |params| {
            self.ask(methods::LIST_TOOLS, params)
        })
    }

    fn ask(&mut self, method: &str, params: &Value) -> Result<String, Unlisted> {
        self.requests_sent += 1;
        let id = Id::from(self.requests_sent.to_string());
        self.to_server
            .send(reply::request(&id, method, params).as_bytes());
        loop {
            let left = PATIENCE.checked_sub(self.started.elapsed());
            let answer = self.answers.recv_timeout(left.ok_or(Unlisted::Silent)?)?;
            let (answered, answer) = answer.map_err(Unlisted::Unreadable)?;
            if answered == id {
                return Ok(answer);
            }
        }
    }
}

/// Passes on the server's answers, and declines its requests so that it does not wait for us.
fn read_answers(stdout: ChildStdout, to_server: &ToServer, answers: &Sender<Answer>) {
    let _ = lines::for_each(stdout, DEFAULT_MAX_MESSAGE, |line| {
        let Line::Whole(message) = line else {
            let _ = answers.send(Err(Problem::TooLong(DEFAULT_MAX_MESSAGE)));
            return;
        };
        let Ok(envelope) = Envelope::scan(message) else {
            return;
        };
        let Some(id) = envelope.id() else { return };
        if envelope.method.is_some() {
            let error = json!({ "code": METHOD_NOT_FOUND, "message": "Method not found" });
            to_server.send(reply::error(Some(&id), &error).as_bytes());
        } else {
            let _ = answers.send(Ok((id, String::from_utf8_lossy(message).into_owned())));
        }
    });
}
