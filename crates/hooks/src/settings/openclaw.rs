//! OpenClaw has no command hooks, so the gate gives it a plugin that runs them.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::document::{Document, prune, remove, set};
use super::{Folders, Plan};
use crate::Host;
use crate::error::Result;

const ID: &str = "portcullis";
pub(super) const HOOKS_FILE: &str = "extensions/portcullis/hooks.json";
const FILES: [(&str, &str); 3] = [
    ("index.mjs", include_str!("../../openclaw/index.mjs")),
    ("package.json", include_str!("../../openclaw/package.json")),
    (
        "openclaw.plugin.json",
        include_str!("../../openclaw/openclaw.plugin.json"),
    ),
];

pub(super) fn install(plan: &mut Plan, folders: &Folders) -> Result<()> {
    for (name, text) in FILES {
        plan.put(&plugin_file(folders, name), Some(text.into()))?;
    }
    plan.edit(&settings_file(folders), |document| {
        set(
            &document.object(&["plugins", "entries", ID])?,
            "enabled",
            &json!(true),
        );
        // A list of permitted plugins shuts out all others.
        if let Some(permitted) = document.object(&["plugins"])?.array_value("allow")
            && !permitted.elements().is_empty()
            && permissions(document)?.is_empty()
        {
            permitted.append(ID.into());
        }
        Ok(())
    })
}

pub(super) fn uninstall(plan: &mut Plan, folders: &Folders) -> Result<()> {
    plan.edit(&settings_file(folders), |document| {
        if document
            .value()?
            .pointer("/plugins/entries/portcullis")
            .is_none()
        {
            return Ok(());
        }
        remove(&document.object(&["plugins", "entries"])?, ID);
        permissions(document)?
            .into_iter()
            .for_each(|item| item.remove());
        prune(&document.object(&["plugins"])?, "entries");
        prune(&document.object(&[])?, "plugins");
        Ok(())
    })?;
    let mut names = FILES
        .into_iter()
        .map(|(name, _)| name)
        .chain(["hooks.json"]);
    names.try_for_each(|name| plan.put(&plugin_file(folders, name), None))
}

/// The places where the list of permitted plugins names this one.
fn permissions(document: &Document) -> Result<Vec<jsonc_parser::cst::CstNode>> {
    let permitted = document.object(&["plugins"])?.array_value("allow");
    let items = permitted.into_iter().flat_map(|list| list.elements());
    Ok(items
        .filter(|item| item.to_serde_value() == Some(Value::from(ID)))
        .collect())
}

fn settings_file(folders: &Folders) -> PathBuf {
    folders.of(Host::OpenClaw).join("openclaw.json")
}

fn plugin_file(folders: &Folders, name: &str) -> PathBuf {
    folders
        .of(Host::OpenClaw)
        .join(HOOKS_FILE)
        .with_file_name(name)
}
