//! A compiled schema.

use std::collections::BTreeSet;

use jsonschema::{Draft, PatternOptions, Validator};
use portcullis_gate_core::json::JsonError;
use portcullis_gate_core::text;
use serde_json::{Value, json};

use crate::Violation;
use crate::shape::{MAX_NESTING, Shape};

const MAX_OBJECTS: usize = 50_000;
const MAX_PATTERNS: usize = 256;
const MAX_PATTERN_BYTES: usize = 4 << 20;
const MAX_STEPS_TO_EXPLAIN: usize = 100_000;
const MAX_BACKTRACKS: usize = 1_000_000;

/// Why no call of a tool can be checked.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum Unusable {
    /// The server lists the name twice.
    #[error("the server gives two different definitions of it")]
    Ambiguous,
    /// Parsers could read the definition differently.
    #[error("its definition has {0}")]
    Json(JsonError),
    /// The definition lacks a schema.
    #[error("its definition has no `inputSchema`")]
    NoSchema,
    /// Checking would take too much time or memory.
    #[error(
        "its definition has more than {} MiB, {MAX_OBJECTS} objects or {MAX_PATTERNS} different patterns",
        crate::tool::MAX_BYTES >> 20
    )]
    TooLarge,
    /// References or choices lead on too far, or in a circle, without descending into the value.
    #[error("its schema applies more than {MAX_NESTING} nested subschemas to one value")]
    TooNested,
    /// Its `$schema` is none of drafts 4, 6, 7, 2019-09 and 2020-12.
    #[error("its schema declares an unknown dialect")]
    UnknownDialect,
    /// The schema is not valid, or refers to something outside itself.
    #[error("its schema is invalid: {0}")]
    Invalid(String),
}

impl Unusable {
    pub(crate) fn invalid(cause: impl ToString) -> Self {
        Self::Invalid(text::printable(&text::clip(&cause.to_string(), 300)).into())
    }
}

#[derive(Debug)]
pub(crate) struct Checker {
    validator: Validator,
    pub(crate) shape: Shape,
    undeclared: Undeclared,
}

/// Which arguments may pass without being declared by name.
#[derive(Debug)]
enum Undeclared {
    None,
    Matching(Box<Validator>),
    Any,
}

impl Checker {
    pub(crate) fn new(schema: &Value) -> Result<Self, Unusable> {
        let draft = Draft::Draft202012.detect(schema);
        if draft == Draft::Unknown {
            return Err(Unusable::UnknownDialect);
        }
        check_size(schema)?;
        let shape = Shape::of(schema, draft)?;
        let validator = compile(schema, draft)?;
        let patterns = shape.argument_patterns();
        let undeclared = if shape.admits_any_argument() {
            Undeclared::Any
        } else if patterns.is_empty() {
            Undeclared::None
        } else {
            let tests: Vec<_> = patterns.iter().map(|it| json!({ "pattern": it })).collect();
            Undeclared::Matching(compile(&json!({ "anyOf": tests }), draft)?.into())
        };
        Ok(Self {
            validator,
            shape,
            undeclared,
        })
    }

    pub(crate) fn check(&self, arguments: &Value) -> Result<(), Violation> {
        let members = arguments.as_object().ok_or_else(Violation::not_an_object)?;
        if let Some((key, declared)) = self.shape.look_alike(arguments) {
            return Err(Violation::look_alike(key, declared));
        }
        let undeclared = members.keys().find(|key| !self.admits(key));
        let missing_or_wrong = self.validate(arguments).err();
        match (undeclared, missing_or_wrong) {
            (None, None) => Ok(()),
            (None, Some(violation)) => Err(violation),
            (Some(key), also) => Err(Violation::undeclared(key, &self.declared(), also)),
        }
    }

    fn validate(&self, arguments: &Value) -> Result<(), Violation> {
        if self.validator.is_valid(arguments) {
            return Ok(());
        }
        // Many clients send null for what they mean to leave out.
        let mut present = arguments.clone();
        self.shape.remove_optional_nulls(&mut present);
        if self.validator.is_valid(&present) {
            return Ok(());
        }
        // The verdict is cheap, but an error keeps one of its own for each branch that it tried,
        // which is exponential where choices nest.
        let error = self
            .shape
            .unfolds_within(&present, MAX_STEPS_TO_EXPLAIN)
            .then(|| self.validator.validate(&present).err());
        Err(error
            .flatten()
            .map_or_else(Violation::unexplained, |error| {
                Violation::invalid(&error, &present, &self.shape)
            }))
    }

    fn admits(&self, key: &str) -> bool {
        self.shape.declares_argument(key)
            || match &self.undeclared {
                Undeclared::None => false,
                Undeclared::Matching(names) => names.is_valid(&key.into()),
                Undeclared::Any => true,
            }
    }

    pub(crate) fn declared(&self) -> Vec<&str> {
        self.shape.names(self.shape.top())
    }

    pub(crate) fn is_closed(&self) -> bool {
        matches!(self.undeclared, Undeclared::None)
    }
}

/// `format` stays an annotation in every dialect, as servers disagree on what each one means.
fn compile(schema: &Value, draft: Draft) -> Result<Validator, Unusable> {
    let patterns = PatternOptions::fancy_regex()
        .backtrack_limit(MAX_BACKTRACKS)
        .size_limit(MAX_PATTERN_BYTES);
    jsonschema::options()
        .offline()
        .with_draft(draft)
        .should_validate_formats(false)
        .with_pattern_options(patterns)
        .build(schema)
        .map_err(Unusable::invalid)
}

fn check_size(schema: &Value) -> Result<(), Unusable> {
    let mut objects = 0;
    let mut patterns = BTreeSet::new();
    let mut pending = vec![schema];
    while let Some(value) = pending.pop() {
        pending.extend(value.as_array().into_iter().flatten());
        if let Some(members) = value.as_object() {
            objects += 1;
            pending.extend(members.values());
            patterns.extend(members.get("pattern").and_then(Value::as_str));
            let keyed = members.get("patternProperties").and_then(Value::as_object);
            patterns.extend(keyed.into_iter().flatten().map(|(key, _)| key.as_str()));
        }
    }
    if objects > MAX_OBJECTS || patterns.len() > MAX_PATTERNS {
        return Err(Unusable::TooLarge);
    }
    Ok(())
}
