//! Reads `[tools]`, `[programs]` and `[variables]`.

use serde::de::DeserializeOwned;

use super::error::quoted;
use super::files::Files;
use super::node::{Node, Read, all};
use crate::declaration::{Declarations, Program, ToolDeclaration};

const TOOL_KEYS: &[&str] = &[
    "reads",
    "lists",
    "searches",
    "search_globs",
    "search_ignored",
    "read_globs",
    "writes",
    "deletes",
    "fetches",
    "fetches_in",
    "shell",
    "environment",
    "patches",
    "sql",
    "dialect",
    "folder",
];
const PROGRAM_KEYS: &[&str] = &[
    "same_as",
    "class",
    "style",
    "flags",
    "harmless",
    "other_flags",
    "subcommands",
    "leading",
    "leading_flags",
    "operands",
    "default",
    "input",
    "skips",
    "prints",
    "prints_with",
    "modes",
];
const VARIABLE_KEYS: &[&str] = &["roles", "harmless", "public", "secret"];

pub(super) fn read(files: &Files<'_>) -> Declarations {
    let tools = files.members("tools").into_iter();
    let programs = files.members("programs").into_iter();
    let variables = files.roots().filter_map(|root| root.get("variables"));
    Declarations {
        tools: tools.flat_map(tool).collect(),
        programs: programs.flat_map(program).collect(),
        variables: variables
            .flat_map(|node| table(node, VARIABLE_KEYS))
            .collect(),
    }
}

fn tool(node: Node<'_>) -> Read<(String, ToolDeclaration)> {
    let name = exact_name(node)?;
    let declaration: ToolDeclaration = table(node, TOOL_KEYS)?;
    match declaration.fault() {
        Some(fault) => Err(node.reject(fault)),
        None => Ok((name, declaration)),
    }
}

fn program(node: Node<'_>) -> Read<(String, Program)> {
    let name = exact_name(node)?;
    let program: Program = table(node, PROGRAM_KEYS)?;
    if program.same_as.is_none() {
        node.require("class", "\"build\"")?;
    } else if node.members()?.len() > 1 {
        return Err(node.reject("`same_as` cannot have other keys beside it"));
    }
    Ok((name, program))
}

fn exact_name(node: Node<'_>) -> Read<String> {
    if node.key.is_empty() || node.key.trim() != node.key || node.key.contains('*') {
        let message = format!("{} cannot be declared", quoted(node.key));
        return Err(node.reject_key(message, "write the exact name"));
    }
    Ok(node.key.into())
}

fn table<T: DeserializeOwned>(node: Node<'_>, keys: &[&str]) -> Read<T> {
    let mut members = node.table(&[keys])?.members()?;
    members.retain(|member| keys.contains(&member.key));
    let read = |members: &[Node<'_>]| {
        let pairs = all(members.iter().map(|it| Ok((it.key, it.json()?))))?;
        Ok(serde_json::from_value::<T>(pairs.into_iter().collect()))
    };
    read(&members)?.map_err(|error| {
        // Reading each member alone finds the place of the mistake.
        let alone = all(members.iter().map(|member| {
            read(&[*member])?
                .map_err(|error| member.reject(format!("{}: {error}", quoted(member.key))))
        }));
        alone.err().unwrap_or_else(|| node.reject(error))
    })
}
