//! The checks on a POST that need no session.

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::Response;
use portcullis_gate_core::Call;

use super::replies;
use crate::message::methods::{self, Class};
use crate::message::mirror::{self, Mirrored, VERSION};
use crate::message::reply::{Form, Refusal, Stopped};
use crate::message::{
    CLIENT_CAPABILITIES, Envelope, Id, Problem, Salvage, Side, edit, on_one_line, outline,
};
use crate::service::{Caller, Service};
use crate::session;

pub const LAST_LEGACY_VERSION: &str = "2025-11-25";
const LEGACY_VERSIONS: [&str; 4] = [
    "2024-11-05",
    "2025-03-26",
    "2025-06-18",
    LAST_LEGACY_VERSION,
];
/// They steer a session. A caller's modern clients share one, so none of them may.
const LEGACY_ONLY: [&str; 5] = [
    methods::INITIALIZE,
    "logging/setLevel",
    "ping",
    "resources/subscribe",
    "resources/unsubscribe",
];

/// A message whose headers agree with it.
pub struct Incoming {
    pub json: String,
    pub kind: Kind,
    pub is_modern: bool,
    pub mirrored: Mirrored,
}

pub enum Kind {
    Request(Id, &'static str),
    Notification(&'static str),
    Answer,
}

/// A message that reaches no server.
pub struct Unfit {
    call: Call,
    id: Option<Id>,
    problem: Problem,
    status: StatusCode,
}

impl Incoming {
    pub fn read(headers: &HeaderMap, body: &[u8]) -> Result<Self, Box<Unfit>> {
        let line = on_one_line(body);
        let json = str::from_utf8(&line).map_err(|_| Problem::Malformed("it is not UTF-8".into()));
        let text = json.clone().unwrap_or_default();
        let version = mirror::version_of(text);
        let is_modern = version.is_some() || names_modern_version(headers);
        let mirrored = Mirrored::new(headers, is_modern);

        let checked =
            json.and_then(|json| classify(json, &mirrored, is_modern, version.as_deref()));
        let (problem, status) = match checked {
            _ if !is_json(headers) => (
                Problem::Transport("the `Content-Type` must be `application/json`"),
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
            ),
            Ok(kind) => {
                return Ok(Self {
                    json: text.to_owned(),
                    kind,
                    is_modern,
                    mirrored,
                });
            }
            Err(problem @ Problem::UnknownMethod) if is_modern => (problem, StatusCode::NOT_FOUND),
            // To a legacy client, any other status would be a fault of the transport.
            Err(problem @ Problem::UnknownMethod) if edit::id(text, &["id"]).is_some() => {
                (problem, StatusCode::OK)
            }
            Err(problem) => (problem, StatusCode::BAD_REQUEST),
        };
        Err(Box::new(Unfit {
            status,
            ..Unfit::new(&line, problem)
        }))
    }

    pub fn unfit(&self, problem: Problem) -> Unfit {
        Unfit::new(self.json.as_bytes(), problem)
    }
}

impl Unfit {
    pub fn new(message: &[u8], problem: Problem) -> Self {
        let json = str::from_utf8(message).unwrap_or_default();
        Self {
            call: outline(&edit::text(json, &["method"]).unwrap_or_default(), json),
            id: Salvage::of(message).id,
            problem,
            status: StatusCode::BAD_REQUEST,
        }
    }

    /// Leaves a receipt, and gives the JSON-RPC error.
    pub fn refuse(self, service: &Service, caller: &Caller) -> String {
        let call = Call {
            agent: caller.agent.clone(),
            ..self.call
        };
        let denial = session::refuse(&service.gate, Side::Client, call, &self.problem);
        let refusal = Refusal::denied(&denial, Stopped::Call).with_code(self.problem.code());
        refusal.message(self.id.as_ref(), Form::Error)
    }

    pub fn response(self, service: &Service, caller: &Caller) -> Response {
        replies::whole(self.status, self.refuse(service, caller).into())
    }
}

pub fn names_modern_version(headers: &HeaderMap) -> bool {
    let mut versions = headers.get_all(VERSION).iter();
    versions.any(|version| !LEGACY_VERSIONS.iter().any(|legacy| version == legacy))
}

fn classify(
    json: &str,
    mirrored: &Mirrored,
    is_modern: bool,
    version: Option<&str>,
) -> Result<Kind, Problem> {
    let envelope = Envelope::scan(json.as_bytes())?;
    let Some(method) = &envelope.method else {
        if is_modern || envelope.id().is_none() {
            return Err(Problem::Shape("no request waits for such an answer"));
        }
        return Ok(Kind::Answer);
    };
    if is_modern && envelope.has_id() {
        let capabilities = edit::get(json, &["params", "_meta", CLIENT_CAPABILITIES]);
        if version.is_none() || capabilities.is_none() {
            return Err(Problem::Params(
                "after protocol version 2025-11-25, `_meta` must give the version and the client's capabilities",
            ));
        }
    }
    mirrored.check(method, json, version)?;
    let (method, class) = methods::look_up(Side::Client, method)
        .filter(|(method, _)| !(is_modern && LEGACY_ONLY.contains(method)))
        .ok_or(Problem::UnknownMethod)?;
    match (class == Class::Notification, envelope.id()) {
        (true, _) if envelope.has_id() => Err(Problem::NOTIFICATION_WITH_ID),
        (true, _) => Ok(Kind::Notification(method)),
        (false, id) => Ok(Kind::Request(
            id.ok_or(Problem::REQUEST_WITHOUT_ID)?,
            method,
        )),
    }
}

fn is_json(headers: &HeaderMap) -> bool {
    let kind = headers
        .get(header::CONTENT_TYPE)
        .and_then(|kind| kind.to_str().ok());
    let essence = kind.and_then(|kind| kind.split(';').next());
    essence.is_some_and(|essence| essence.trim().eq_ignore_ascii_case("application/json"))
}
