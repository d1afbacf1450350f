//! Asking the prover, in another process and one question at a time.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::thread;

use portcullis_gate_core::{Digest, PolicySource};

use super::Message;
use super::policies::News;
use crate::model::{Analysis, Finding};

pub(super) enum Question {
    /// Whether the policy's claims hold.
    Claims,
    /// What it lets through that this earlier version did not.
    LooserThan(PolicySource),
}

pub(super) struct Prover {
    questions: Sender<(String, Digest, Question)>,
}

impl Prover {
    pub fn start(executable: PathBuf, inbox: Sender<Message>) -> io::Result<Self> {
        let (questions, asked) = channel::<(String, Digest, Question)>();
        thread::Builder::new().spawn(move || {
            for (policy, digest, question) in asked {
                let analysis = run(&executable, &policy, &question).unwrap_or_else(|error| {
                    Analysis::Failed(format!("the prover could not be run: {error}"))
                });
                let news = News::Analysed(policy, digest, question, analysis);
                if inbox.send(Message::Policy(news)).is_err() {
                    return;
                }
            }
        })?;
        Ok(Self { questions })
    }

    pub fn ask(&self, policy: &str, digest: Digest, question: Question) {
        // The thread ends only after the console has.
        let _ = self.questions.send((policy.into(), digest, question));
    }
}

fn run(executable: &Path, policy: &str, question: &Question) -> io::Result<Analysis> {
    let mut command = Command::new(executable);
    command.arg("--json").stdin(Stdio::null());
    let output = match question {
        Question::Claims => command.args(["prove", "--policy", policy]).output()?,
        Question::LooserThan(before) => {
            let mut old = tempfile::Builder::new().suffix(".json").tempfile()?;
            old.write_all(&serde_json::to_vec(before)?)?;
            command.arg("diff").arg(old.path()).arg(policy).output()?
        }
    };
    let findings = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let findings = findings.collect::<Result<Vec<Finding>, _>>()?;
    if findings.is_empty() {
        let message = String::from_utf8_lossy(&output.stderr);
        let words: Vec<_> = message.split_whitespace().collect();
        let message = format!("the prover gave no answer: {}", words.join(" "));
        return Ok(Analysis::Failed(message));
    }
    Ok(Analysis::Found(findings))
}
