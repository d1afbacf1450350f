//! From an action that breaks a statement to a call that implies it, since only a call can be
//! replayed and shown.

use portcullis_gate_core::declaration::{Argument, ToolDeclaration};
use portcullis_gate_core::{Action, ActionKind, Policy};
use serde_json::Value;

use super::Prover;
use crate::budget::Cause;
use crate::model::cases::Case;
use crate::model::{actions, decision};
use crate::shape::{Feature, Shape};

/// Lines that between them do each class of thing.
const SHELL_LINES: &[&str] = &[
    "true",
    "git add .",
    "make",
    "npm install a",
    "curl https://a.example",
    "git push",
    "git push --force",
    "git reset --hard",
    "kill 1",
    "env",
    "$a",
];
const STATEMENTS: &[&str] = &[
    "SELECT * FROM",
    "DELETE FROM",
    "DROP TABLE",
    "TRUNCATE",
    "INSERT INTO a SELECT * FROM",
];

impl Prover<'_> {
    /// A call by the action's agent and server that `confirm` accepts. `wanted` narrows the search
    /// to the arguments that can be of use.
    pub(super) fn call_implying(
        &mut self,
        action: &Case,
        policy: &Policy,
        all: &[Case],
        wanted: &mut dyn FnMut(&mut Self, &Case) -> Shape,
        confirm: &dyn Fn(&Case) -> bool,
    ) -> Result<Case, Cause> {
        let by_same = |case: &&Case| {
            (&case.call.agent, &case.call.server) == (&action.call.agent, &action.call.server)
        };
        for case in all.iter().filter(by_same) {
            // The shapes say nothing of what a shell line does, so they may not ask for this memory.
            let case = &Case {
                memory: action.memory.clone(),
                ..case.clone()
            };
            let (Some(tool), Some(action)) = (actions::declaration(policy, case), &action.action)
            else {
                continue;
            };
            let mut wanted = vec![wanted(self, case)];
            let labels = case.memory.labels.iter().cloned().map(Feature::Label);
            wanted.extend(labels.map(|label| self.engine.shapes.atom(label)));
            let wanted = self.engine.shapes.all(wanted);
            for (argument, text) in spellings(action, tool) {
                let shapes = &mut self.engine.shapes;
                let text = shapes.equals(&text.into());
                let keys = argument.alternatives.first().map_or(&[][..], Vec::as_slice);
                let forms =
                    [text, shapes.some_item(0, text)].map(|it| decision::at_keys(shapes, keys, it));
                for given in forms {
                    match self.find(case, &[wanted, given], confirm) {
                        Ok(Some(call)) => return Ok(call),
                        Ok(None) => {}
                        Err(_) => break,
                    }
                }
            }
        }
        Err(Cause::NoCall(action.subject().arguments().to_string()))
    }
}

/// Values of a tool's arguments that may imply the action.
fn spellings<'t>(action: &Action, tool: &'t ToolDeclaration) -> Vec<(&'t Argument, String)> {
    let text = |name| action.arguments.get(name).and_then(Value::as_str);
    // A path that is not absolute is not understood, which is what an action without one asks for.
    let target = text("path").or(text("url")).unwrap_or("a");
    let commands = |programs: &[&str]| {
        let quoted = target.replace('\'', r"'\''");
        programs
            .iter()
            .map(|program| format!("{program} '{quoted}'"))
            .collect()
    };
    let (direct, shell): (&[&Vec<Argument>], Vec<String>) = match action.kind {
        ActionKind::Read => (
            &[&tool.reads, &tool.lists, &tool.searches, &tool.read_globs],
            commands(&["cat", "ls"]),
        ),
        ActionKind::Write => (
            &[&tool.writes, &tool.deletes],
            commands(&["touch", "rm", "rm -r"]),
        ),
        ActionKind::Fetch => (&[&tool.fetches, &tool.fetches_in], commands(&["curl"])),
        ActionKind::Run => {
            let named = [text("command"), text("program")].into_iter().flatten();
            (
                &[],
                named
                    .chain(SHELL_LINES.iter().copied())
                    .map(str::to_owned)
                    .collect(),
            )
        }
        ActionKind::Query => (&[], Vec::new()),
    };
    let mut spellings: Vec<_> = direct
        .iter()
        .copied()
        .flatten()
        .map(|it| (it, target.to_owned()))
        .collect();
    for argument in &tool.shell {
        spellings.extend(shell.iter().map(|line| (argument, line.clone())));
    }
    for argument in tool
        .patches
        .iter()
        .filter(|_| action.kind == ActionKind::Write)
    {
        let patch = format!("*** Begin Patch\n*** Add File: {target}\n+a\n*** End Patch");
        spellings.push((argument, patch));
    }
    for argument in tool.sql.iter().filter(|_| action.kind == ActionKind::Query) {
        let tables = action.arguments.get("tables").and_then(Value::as_array);
        for table in tables
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .chain(["a"])
        {
            spellings.extend(
                STATEMENTS
                    .iter()
                    .map(|start| (argument, format!("{start} {table}"))),
            );
        }
    }
    spellings
}
