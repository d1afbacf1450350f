//! Reads the few members that route a message, in one pass that decodes none of its payload.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use portcullis_gate_core::text::fold;
use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Id, Problem};

/// The outside of a JSON-RPC message.
#[derive(Default)]
pub struct Envelope<'a> {
    version: Option<&'a RawValue>,
    id: Option<&'a RawValue>,
    pub method: Option<String>,
    pub error: Option<&'a RawValue>,
    /// Whether there is a `result`, even a null one.
    has_result: bool,
    pub result: Body<'a>,
    pub params: Body<'a>,
}

/// The members of a result, or of params, that say what comes next.
#[derive(Default)]
pub struct Body<'a> {
    is_error: Option<&'a RawValue>,
    result_type: Option<&'a RawValue>,
    task: Option<&'a RawValue>,
    task_id: Option<&'a RawValue>,
    pub input_requests: Option<&'a RawValue>,
    request_state: Option<&'a RawValue>,
}

impl<'a> Envelope<'a> {
    pub fn scan(message: &'a [u8]) -> Result<Self, Problem> {
        if message.starts_with(b"[") {
            return Err(Problem::Batch);
        }
        // JSON reads these as spaces, but a peer that ends lines at them would find a second
        // message inside this one.
        if memchr::memchr2(b'\r', b'\n', message).is_some() {
            return Err(Problem::LineBreak);
        }
        let Object(envelope): Object<Self> = serde_json::from_slice(message)?;
        if envelope
            .version
            .and_then(|raw| string(raw.get()))
            .as_deref()
            != Some("2.0")
        {
            return Err(Problem::NotJsonRpc);
        }
        let is_answer = envelope.has_result || envelope.error.is_some();
        if envelope.method.is_some() == is_answer {
            return Err(Problem::Shape(
                "it needs either a `method`, or a `result` or `error`",
            ));
        }
        Ok(envelope)
    }

    /// Whether there is an `id`, even a null one.
    pub fn has_id(&self) -> bool {
        self.id.is_some()
    }

    /// The code of the error, if this is one.
    pub fn error_code(&self) -> Option<i64> {
        super::edit::value(self.error?.get(), &["code"])?.as_i64()
    }

    /// The id, if there is one of a permitted type.
    pub fn id(&self) -> Option<Id> {
        Id::from_json(self.id?.get().as_bytes())
    }
}

impl Body<'_> {
    pub fn is_error(&self) -> bool {
        self.is_error.is_some_and(|flag| flag.get() == "true")
    }

    /// Whether the server wants the request again, with more input.
    pub fn needs_input(&self) -> bool {
        self.result_type.and_then(|kind| string(kind.get())) == Some("input_required".into())
    }

    /// What the server wants back with the next round.
    pub fn request_state(&self) -> Option<String> {
        string(self.request_state?.get())
    }

    /// The task that this result starts. The two protocol eras put its id in different places.
    pub fn task_id(&self) -> Option<String> {
        let nested = || super::edit::get(self.task?.get(), &["taskId"]);
        string(self.task_id.map(RawValue::get).or_else(nested)?)
    }
}

/// A message as HTTP may carry it, laid out over lines, with spaces in place of the line breaks.
pub fn on_one_line(message: &[u8]) -> Cow<'_, [u8]> {
    let message = message.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(message);
    let message = message.trim_ascii();
    let has_breaks = memchr::memchr2(b'\r', b'\n', message).is_some();
    // In valid JSON, no line break is inside a string.
    if !has_breaks || serde_json::from_slice::<IgnoredAny>(message).is_err() {
        return message.into();
    }
    let flatten = |&byte| {
        if matches!(byte, b'\r' | b'\n') {
            b' '
        } else {
            byte
        }
    };
    message.iter().map(flatten).collect()
}

fn string(json: &str) -> Option<String> {
    serde_json::from_str(json).ok()
}

/// An object of which only some members are wanted.
trait Members<'a>: Default {
    const NAMES: &'static [&'static str];

    /// Takes the value of `name`, which is one of `NAMES`.
    fn take<M: MapAccess<'a>>(&mut self, name: &str, map: &mut M) -> Result<(), M::Error>;
}

impl<'a> Members<'a> for Envelope<'a> {
    const NAMES: &'static [&'static str] =
        &["jsonrpc", "id", "method", "params", "result", "error"];

    fn take<M: MapAccess<'a>>(&mut self, name: &str, map: &mut M) -> Result<(), M::Error> {
        let body = |map: &mut M| {
            let object: Option<Object<Body>> = map.next_value()?;
            Ok(object.map(|Object(body)| body).unwrap_or_default())
        };
        match name {
            "jsonrpc" => self.version = map.next_value()?,
            "id" => self.id = Some(map.next_value()?),
            "method" => self.method = Some(map.next_value()?),
            "error" => self.error = map.next_value()?,
            "params" => self.params = body(map)?,
            "result" => (self.result, self.has_result) = (body(map)?, true),
            _ => skip(map)?,
        }
        Ok(())
    }
}

impl<'a> Members<'a> for Body<'a> {
    const NAMES: &'static [&'static str] = &[
        "isError",
        "resultType",
        "task",
        "taskId",
        "inputRequests",
        "requestState",
    ];

    fn take<M: MapAccess<'a>>(&mut self, name: &str, map: &mut M) -> Result<(), M::Error> {
        match name {
            "isError" => self.is_error = map.next_value()?,
            "resultType" => self.result_type = map.next_value()?,
            "task" => self.task = map.next_value()?,
            "taskId" => self.task_id = map.next_value()?,
            "inputRequests" => self.input_requests = map.next_value()?,
            "requestState" => self.request_state = map.next_value()?,
            _ => skip(map)?,
        }
        Ok(())
    }
}

fn skip<'a, M: MapAccess<'a>>(map: &mut M) -> Result<(), M::Error> {
    map.next_value().map(|IgnoredAny| ())
}

/// Reads `Members`. A wanted member that is repeated, or spelled in another case, is an error:
/// the peer's parser might settle on a different value than ours.
struct Object<T>(T);

impl<'a, T: Members<'a>> Deserialize<'a> for Object<T> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ObjectVisitor(PhantomData))
    }
}

struct ObjectVisitor<T>(PhantomData<T>);

impl<'a, T: Members<'a>> Visitor<'a> for ObjectVisitor<T> {
    type Value = Object<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut members = T::default();
        let mut seen = Vec::new();
        while let Some(key) = map.next_key::<String>()? {
            match resembled(&key, T::NAMES) {
                None => skip(&mut map)?,
                Some(name) if name != key => {
                    return Err(Error::custom(Problem::LookAlike(name)));
                }
                Some(name) if seen.contains(&name) => {
                    return Err(Error::custom(format_args!("duplicate key `{name}`")));
                }
                Some(name) => {
                    seen.push(name);
                    members.take(name, &mut map)?;
                }
            }
        }
        Ok(Object(members))
    }
}

/// The one of `names`, which are ASCII, that a parser blind to case would take `key` for.
pub fn resembled(key: &str, names: &[&'static str]) -> Option<&'static str> {
    let folded = fold(key);
    let mut names = names.iter().copied();
    names.find(|name| name.eq_ignore_ascii_case(&folded))
}
