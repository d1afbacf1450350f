//! One tool's definition.

use std::sync::OnceLock;

use portcullis_gate_core::{Digest, json};
use serde::Deserialize;
use serde_json::Value;

use crate::checker::Checker;
use crate::{Shape, Unusable, Violation};

/// The largest definition that is used, in bytes.
pub(crate) const MAX_BYTES: usize = 4 << 20;

/// A tool as its server defines it.
#[derive(Debug)]
pub struct Tool {
    name: String,
    definition: String,
    digest: Digest,
    schema: Result<Value, Unusable>,
    checker: OnceLock<Result<Checker, Unusable>>,
}

/// A definition that is not a JSON object with one `name`.
#[derive(Debug, thiserror::Error)]
#[error("a tool's definition must be a JSON object with one `name`")]
pub struct Nameless;

#[derive(Deserialize)]
struct Named {
    name: String,
}

impl Tool {
    /// Reads one entry of a `tools/list` result. With any fault but a missing name, the tool
    /// exists and refuses every call.
    pub fn parse(definition: &str) -> Result<Self, Nameless> {
        let Named { name } = serde_json::from_str(definition).map_err(|_| Nameless)?;
        let parsed = if definition.len() > MAX_BYTES {
            Err(Unusable::TooLarge)
        } else {
            json::parse(definition.as_bytes()).map_err(Unusable::Json)
        };
        let digest = match &parsed {
            Ok(value) => Digest::of(json::canonical(value)),
            Err(_) => Digest::of(definition),
        };
        let schema = parsed.and_then(|mut value| {
            let schema = value.get_mut("inputSchema").map(Value::take);
            schema.ok_or(Unusable::NoSchema)
        });
        Ok(Self {
            name,
            definition: definition.into(),
            digest,
            schema,
            checker: OnceLock::new(),
        })
    }

    /// Its definition has no schema, so that it also refuses every call when it is read back.
    pub(crate) fn ambiguous(name: &str) -> Self {
        let definition = serde_json::json!({ "name": name }).to_string();
        Self {
            name: name.into(),
            digest: Digest::of(&definition),
            definition,
            schema: Err(Unusable::Ambiguous),
            checker: OnceLock::new(),
        }
    }

    /// What calls name it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The definition, as the server wrote it.
    pub fn definition(&self) -> &str {
        &self.definition
    }

    /// What a pin holds. It covers the whole definition, but not its spacing or the order of keys.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Its `inputSchema`, or why no call of this tool can pass.
    pub fn schema(&self) -> Result<&Value, &Unusable> {
        self.checker()?;
        self.schema.as_ref()
    }

    /// What its schema declares, at each depth, unless the schema is unusable.
    pub fn shape(&self) -> Option<&Shape> {
        self.checker().ok().map(|checker| &checker.shape)
    }

    /// The names of the arguments that its schema declares.
    pub fn declared_arguments(&self) -> Vec<&str> {
        self.checker().map(Checker::declared).unwrap_or_default()
    }

    /// Whether [`Tool::check`] refuses every argument but the declared ones.
    pub fn is_closed(&self) -> bool {
        self.checker().map_or(true, Checker::is_closed)
    }

    /// Checks a call's arguments. A declared, optional member that is null counts as absent.
    pub fn check(&self, arguments: &Value) -> Result<(), Violation> {
        let checker = self.checker().map_err(Violation::unusable)?;
        checker.check(arguments)
    }

    fn checker(&self) -> Result<&Checker, &Unusable> {
        let schema = self.schema.as_ref()?;
        self.checker.get_or_init(|| Checker::new(schema)).as_ref()
    }
}
