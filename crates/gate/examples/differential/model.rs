//! The compiled Lean model, as a child process.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

/// Cases that share a setting, such as a policy, and what the Rust answered to each.
pub struct Batch {
    setting: Value,
    cases: Vec<Value>,
    answers: Vec<Value>,
    /// What happened in the cases, for the report.
    pub seen: Vec<String>,
}

impl Batch {
    pub fn new(setting: Value) -> Self {
        Self {
            setting,
            cases: Vec::new(),
            answers: Vec::new(),
            seen: Vec::new(),
        }
    }

    pub fn case(&mut self, case: Value, answer: Value) {
        self.cases.push(case);
        self.answers.push(answer);
    }

    pub fn saw(&mut self, what: impl Into<String>) {
        self.seen.push(what.into());
    }

    pub fn size(&self) -> usize {
        self.cases.len()
    }
}

/// A case that the two sides answer differently.
#[derive(Debug, thiserror::Error)]
#[error(
    "the Rust and the model disagree\nsetting: {setting}\ncase: {case}\n\
     Rust:  {rust}\nmodel: {model}"
)]
pub struct Disagreement {
    setting: Value,
    case: Value,
    rust: Value,
    model: Value,
}

/// It ends when its input closes.
pub struct Model {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Model {
    pub fn start(program: &str, dictionary: &Value) -> Result<Self> {
        let mut child = Command::new(program)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start the model, {program}"))?;
        let output = BufReader::new(child.stdout.take().context("the model has no output")?);
        let mut model = Self { child, output };
        model.send(dictionary)?;
        Ok(model)
    }

    /// Fails with a [`Disagreement`] unless the model answers each case as the Rust did.
    pub fn check(&mut self, batch: Batch) -> Result<()> {
        let Batch {
            setting,
            cases,
            answers,
            ..
        } = batch;
        self.send(&setting)?;
        self.send(&cases)?;
        let mut line = String::new();
        self.output.read_line(&mut line)?;
        let modelled: Vec<Value> = serde_json::from_str(&line)
            .with_context(|| format!("the model gave no answer for {setting}"))?;
        ensure!(modelled.len() == cases.len(), "the model skipped a case");
        for ((case, rust), model) in cases.into_iter().zip(answers).zip(modelled) {
            if rust != model {
                bail!(Disagreement {
                    setting,
                    case,
                    rust,
                    model,
                });
            }
        }
        Ok(())
    }

    fn send(&mut self, message: &impl serde::Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        let input = self
            .child
            .stdin
            .as_mut()
            .context("the model has no input")?;
        Ok(input.write_all(&line)?)
    }
}
