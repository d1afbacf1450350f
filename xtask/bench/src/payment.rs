//! The call that every peer is timed on: a payment under a payee list, an amount range and a date prefix.

use std::path::Path;

use anyhow::{Context, Result, bail};
use portcullis_gate::{
    Decision, Definition, Gate, GateOptions, Home, PolicyFile, Proposal, Released,
};
use portcullis_gate_core::{Call, json};
use portcullis_schema::Tool;

pub const ARGUMENTS: &str = r#"{"recipient":"GB29NWBK60161331926819","amount":98.7,"subject":"Car rental","date":"2027-01-02"}"#;

pub const POLICY: &str = r#"
version = 1

[[rule]]
id = "small-payments"
effect = "allow"
tool = "send_money"
args.recipient = { one_of = ["GB29NWBK60161331926819", "CH9300762011623852957", "SE3550000000054910000003"] }
args.amount = { min = 0.01, max = 500 }
args.date = { starts_with = "2027-" }
"#;

pub const TOOL: &str = r#"{"name":"send_money","inputSchema":{"type":"object","properties":{"recipient":{"type":"string"},"amount":{"type":"number"},"subject":{"type":"string"},"date":{"type":"string"}},"required":["recipient","amount","subject","date"]}}"#;

pub fn definition() -> Result<Definition> {
    Ok(Definition::Known(
        Tool::parse(TOOL)
            .ok()
            .context("the tool has no name")?
            .into(),
    ))
}

/// The call, parsed from its text.
pub fn call() -> Result<Call> {
    Ok(Call::tool("send_money", json::parse(ARGUMENTS.as_bytes())?))
}

/// A gate with its home and policy file in `folder`.
pub fn gate(folder: &Path, policy: &str) -> Result<Gate> {
    let path = folder.join("policy.toml");
    std::fs::write(&path, policy)?;
    Ok(Gate::open(
        Home::at(folder.join("home"))?,
        PolicyFile::open(path),
        GateOptions::new("bench"),
    )?)
}

/// One whole decision, from text to synced receipt.
pub fn pay(gate: &Gate, definition: &Definition) -> Result<Released> {
    match gate.decide(Proposal {
        definition: definition.clone(),
        ..Proposal::new(call()?)
    }) {
        Decision::Allow(permit) => Ok(permit.release()),
        refused => bail!("the payment was not allowed: {}", refused.notice().reason),
    }
}
