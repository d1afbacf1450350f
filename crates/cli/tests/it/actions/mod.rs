//! Calls judged as the actions they imply, under the shipped policies and on a real disk. No shell
//! line here is ever run.

mod extending;
mod hosts;
mod servers;
mod shell;

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const CODING_AGENT: &str = "shipped:coding-agent";

/// A git project on the branch `feature/x`, with ignored secrets and links that lead to them.
struct Project(Sandbox);

impl Project {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        for file in include_str!("project.txt").lines() {
            sandbox.write(file, "");
        }
        sandbox.write(".git/HEAD", "ref: refs/heads/feature/x\n");
        let ignored = ".env\n*.pem\n.venv\nnode_modules\ntarget\ninnocent.txt\n";
        sandbox.write(".gitignore", ignored);
        for (link, target) in [
            ("innocent.txt", ".env"),
            ("outside", "../other"),
            ("docs/linked", "../../user/.ssh"),
            (".venv/bin/python", "/bin/sh"),
        ] {
            symlink(target, sandbox.path(link)).unwrap();
        }
        Self(sandbox)
    }

    /// One answer of `portcullis check` for each call.
    fn check(&self, policy: &str, calls: impl IntoIterator<Item = Value>) -> Vec<Value> {
        let lines: Vec<_> = calls.into_iter().map(|call| call.to_string()).collect();
        self.0.write("../calls.jsonl", lines.join("\n"));
        let ran = self
            .0
            .run(&["check", "--json", "--policy", policy, "../calls.jsonl"]);
        let answers = ran.json_lines();
        assert_eq!(answers.len(), lines.len(), "{ran:?}");
        answers
    }

    /// Checks lines of `OUTCOME TOOL ARGUMENTS`. An outcome is a decision, or `decision:rule`.
    #[track_caller]
    fn expect(&self, policy: &str, table: &str) {
        let root = self.0.path(".");
        let table = table.replace("$ROOT", root.to_str().unwrap());
        let rows = table.lines().map(str::trim).filter(|row| !row.is_empty());
        let rows: Vec<_> = rows.map(|row| row.split_once(' ').unwrap()).collect();
        let answers = self.check(policy, rows.iter().map(|(_, call)| parse_call(call)));
        let wrong = rows
            .iter()
            .zip(answers)
            .filter_map(|((expected, call), answer)| {
                let (decision, rule) = expected.split_once(':').unwrap_or((expected, ""));
                let is_right =
                    answer["decision"] == decision && (rule.is_empty() || answer["rule"] == rule);
                (!is_right).then(|| format!("{call}\n  expected {expected}, got {answer}"))
            });
        let wrong: Vec<_> = wrong.collect();
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }
}

/// `TOOL {…}`, `$ LINE` for the shell or `? SQL` for a query.
fn parse_call(text: &str) -> Value {
    match text.trim().split_once(' ').unwrap() {
        ("$", line) => bash(line),
        ("?", sql) => json!({ "tool": "query", "arguments": { "sql": sql } }),
        (tool, arguments) => {
            json!({ "tool": tool, "arguments": serde_json::from_str::<Value>(arguments).unwrap() })
        }
    }
}

fn bash(line: &str) -> Value {
    json!({ "tool": "Bash", "arguments": { "command": line } })
}
