//! Asking the prover, and asking the gate the same.

use portcullis_actions::{Recorded, implied};
use portcullis_gate_core::paths::{Folders, NoLinks};
use portcullis_gate_core::{Call, Effect, Memory, PathFacts, Policy, PolicySource};
use portcullis_judge::proof::{
    Example, FORMAT_VERSION, Finding, Grant, Question, Report, Request, Setting,
};
use portcullis_judge::{Brief, Definition};
use portcullis_schema::Catalogue;
use serde_json::{Value, json};

pub fn folders() -> Folders {
    Folders {
        policy: Some("/etc/gate".into()),
        project: Some("/home/me/app".into()),
        home: Some("/home/me".into()),
        base: None,
    }
}

pub fn source(entries: &str) -> PolicySource {
    let text = format!("version = 1\n{entries}");
    Policy::parse(&text)
        .unwrap_or_else(|error| panic!("{error:?}\n{text}"))
        .source
}

/// A catalogue of one tool, called `t`.
pub fn one_tool(schema: &Value) -> String {
    json!([{ "name": "t", "inputSchema": schema }]).to_string()
}

pub fn request(question: Question, tools: Option<&str>) -> Request {
    Request {
        version: FORMAT_VERSION,
        question,
        tools: tools.map(Into::into),
        setting: Setting {
            folders: folders(),
            ..Setting::default()
        },
        timeout_ms: 600_000,
    }
}

pub fn ask(question: Question, tools: Option<&str>) -> Report {
    portcullis_prover::answer(&request(question, tools)).unwrap()
}

/// The finding on a policy's one claim.
pub fn claim(entries: &str, tools: Option<&str>) -> Finding {
    ask(Question::Claims(source(entries)), tools)
        .findings
        .remove(0)
}

pub fn diff(old: &str, new: &str, tools: Option<&str>) -> Vec<Finding> {
    let [old, new] = [old, new].map(|entries| Grant::Policy(source(entries)));
    ask(Question::Diff(old, new), tools).findings
}

pub fn call_of(example: &Example) -> Call {
    let arguments = example.arguments.clone();
    let call = match &example.tool {
        Some(tool) => Call::tool(tool, arguments),
        None => Call::method(example.method.clone().unwrap(), arguments),
    };
    Call {
        agent: example.agent.clone().unwrap_or(call.agent),
        server: example.server.clone(),
        ..call
    }
}

pub fn arguments(finding: &Finding) -> Value {
    let example = finding.counterexample.clone();
    example.unwrap_or_else(|| panic!("{finding:?}")).arguments
}

/// What the gate decides, with no history.
pub fn decide(policy: &Policy, catalogue: Option<&Catalogue>, call: &Call) -> Effect {
    decide_remembering(policy, catalogue, call, Memory::EMPTY)
}

pub fn decide_remembering(
    policy: &Policy,
    catalogue: Option<&Catalogue>,
    call: &Call,
    memory: &Memory,
) -> Effect {
    let brief = Brief {
        memory,
        definition: &Definition::of(call, catalogue),
        paths: PathFacts {
            links: &NoLinks,
            folders: &folders(),
        },
        ..Brief::new(call, policy)
    };
    let actions = implied(call, &policy.declarations, &folders(), &Recorded::default());
    brief.assess_with(&actions).settle_afresh().effect
}
