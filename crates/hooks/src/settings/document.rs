//! A settings file in JSON with comments, or in TOML, edited so that the rest of it stays as it was.

use std::fmt;
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::Value;
use toml_edit::{DocumentMut, Item};

use super::change::text_of;
use crate::error::{Result, SetupError};

const BOM: &str = "\u{feff}";

/// The value of a settings file, which is null if the file is missing or blank.
pub(crate) fn read(path: &Path) -> Result<Value> {
    value_of(path, &text_of(path)?.unwrap_or_default())
}

fn value_of(path: &Path, text: &str) -> Result<Value> {
    let text = text.trim_start_matches(BOM);
    if is_toml(path) {
        toml::from_str(text).map_err(|error| malformed(path, error))
    } else {
        jsonc_parser::parse_to_serde_value(text, &json_options(path))
            .map_err(|error| malformed(path, error))
    }
}

pub(super) struct Document {
    path: PathBuf,
    tree: Tree,
    has_bom: bool,
    has_crlf: bool,
}

enum Tree {
    Json(CstRootNode),
    Toml(DocumentMut),
}

impl Document {
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let body = text.trim_start_matches(BOM);
        let tree = if is_toml(path) {
            Tree::Toml(body.parse().map_err(|error| malformed(path, error))?)
        } else {
            Tree::Json(
                CstRootNode::parse(body, &json_options(path))
                    .map_err(|error| malformed(path, error))?,
            )
        };
        Ok(Self {
            path: path.into(),
            tree,
            has_bom: text.starts_with(BOM),
            has_crlf: text.contains("\r\n"),
        })
    }

    pub fn value(&self) -> Result<Value> {
        value_of(&self.path, &self.to_string())
    }

    /// The JSON object under these keys, which is made if it is missing.
    pub fn object(&self, keys: &[&str]) -> Result<CstObject> {
        let Tree::Json(root) = &self.tree else {
            return Err(malformed(&self.path, "it is not JSON"));
        };
        let top = root.object_value_or_create();
        let mut object = top.ok_or_else(|| malformed(&self.path, "it is not a JSON object"))?;
        for key in keys {
            self.require_single(&object, key)?;
            object = object
                .object_value_or_create(key)
                .ok_or_else(|| self.not_a("an object", key))?;
        }
        Ok(object)
    }

    /// Hosts read the last of two equal keys, and the editor would change the first.
    pub fn require_single(&self, object: &CstObject, key: &str) -> Result<()> {
        let members = object.properties().into_iter();
        if members
            .filter(|member| member.decoded_name().as_deref() == Some(key))
            .count()
            > 1
        {
            return Err(malformed(
                &self.path,
                format_args!("`{key}` is given twice"),
            ));
        }
        Ok(())
    }

    pub fn not_a(&self, kind: &str, key: &str) -> SetupError {
        malformed(&self.path, format_args!("`{key}` is not {kind}"))
    }

    /// Gives the server under `keys` another command, and replaces the first `dropped` of its arguments.
    pub fn relaunch(
        &mut self,
        keys: &[&str],
        command: &str,
        dropped: usize,
        added: &[String],
    ) -> Result<()> {
        let not_a_list = self.not_a("a list", "args");
        if let Tree::Toml(document) = &mut self.tree {
            let server = keys
                .iter()
                .try_fold(document.as_item_mut(), |item, key| item.get_mut(key));
            return server
                .and_then(|server| relaunch_toml(server, command, dropped, added))
                .ok_or(not_a_list);
        }
        let server = self.object(keys)?;
        for key in ["command", "args"] {
            self.require_single(&server, key)?;
        }
        set(&server, "command", &command.into());
        let arguments = server.array_value_or_create("args").ok_or(not_a_list)?;
        for old in arguments.elements().into_iter().take(dropped) {
            old.remove();
        }
        for (index, word) in added.iter().enumerate() {
            arguments.insert(index, word.into());
        }
        if arguments.elements().is_empty() {
            remove(&server, "args");
        }
        Ok(())
    }
}

fn relaunch_toml(server: &mut Item, command: &str, dropped: usize, added: &[String]) -> Option<()> {
    let server = server.as_table_like_mut()?;
    let old = server.get_mut("command")?.as_value_mut()?;
    let decor = old.decor().clone();
    *old = command.into();
    *old.decor_mut() = decor;

    let arguments = server
        .entry("args")
        .or_insert(toml_edit::value(toml_edit::Array::new()))
        .as_array_mut()?;
    let indent = arguments
        .get(0)
        .and_then(|first| first.decor().prefix())
        .cloned();
    let is_one_line = indent
        .as_ref()
        .and_then(|it| it.as_str())
        .is_none_or(|it| !it.contains('\n'));
    for _ in 0..dropped.min(arguments.len()) {
        arguments.remove(0);
    }
    for (index, word) in added.iter().enumerate() {
        arguments.insert(index, word);
    }
    // Only a list on one line is sure to have no comments, which formatting would drop.
    if is_one_line && !arguments.to_string().trim_end().contains('\n') {
        arguments.fmt();
    }
    if arguments.is_empty() {
        server.remove("args");
    }
    Some(())
}

impl fmt::Display for Document {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.has_bom {
            out.write_str(BOM)?;
        }
        match &self.tree {
            Tree::Json(root) => root.fmt(out),
            Tree::Toml(document) if self.has_crlf => out.write_str(
                &document
                    .to_string()
                    .replace("\r\n", "\n")
                    .replace('\n', "\r\n"),
            ),
            Tree::Toml(document) => document.fmt(out),
        }
    }
}

pub(super) fn set(object: &CstObject, key: &str, value: &Value) {
    match object.get(key) {
        Some(member) => member.set_value(input(value)),
        None => drop(object.append(key, input(value))),
    }
}

pub(super) fn remove(object: &CstObject, key: &str) {
    if let Some(member) = object.get(key) {
        member.remove();
    }
}

/// Removes a member that is an object or a list with nothing in it, not even a comment.
pub(super) fn prune(object: &CstObject, key: &str) {
    let text = object
        .get(key)
        .and_then(|member| member.value())
        .map(|value| value.to_string());
    let bare = text.map(|text| text.replace(char::is_whitespace, ""));
    if matches!(bare.as_deref(), Some("{}" | "[]")) {
        remove(object, key);
    }
}

pub(super) fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => CstInputValue::Object(
            members
                .iter()
                .map(|(key, value)| (key.clone(), input(value)))
                .collect(),
        ),
    }
}

/// OpenClaw reads JSON5. In the other hosts' files, more than a comment or a last comma is a mistake.
fn json_options(path: &Path) -> ParseOptions {
    let is_json5 = path.ends_with("openclaw.json");
    ParseOptions {
        allow_missing_commas: false,
        allow_loose_object_property_names: is_json5,
        allow_single_quoted_strings: is_json5,
        ..ParseOptions::default()
    }
}

fn is_toml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "toml")
}

fn malformed(path: &Path, cause: impl fmt::Display) -> SetupError {
    SetupError::Malformed {
        path: path.into(),
        cause: cause.to_string(),
    }
}
