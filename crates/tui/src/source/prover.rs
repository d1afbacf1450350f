//! Asking the prover, in another process and one question at a time.

use std::ffi::OsStr;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::thread;

use portcullis_gate_core::{Digest, PolicySource};
use tempfile::NamedTempFile;

use super::Message;
use super::policies::News;
use crate::model::{Analysis, Finding};

/// At least one finding, or why there is none.
pub(super) type Answer = Result<Vec<Finding>, String>;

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
                let analysis = run(&executable, &policy, &question)
                    .map_or_else(Analysis::Failed, Analysis::Found);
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

fn run(executable: &Path, policy: &str, question: &Question) -> Answer {
    match question {
        Question::Claims => ask(executable, ["prove", "--policy", policy]),
        Question::LooserThan(before) => {
            let old = written(before)?;
            ask(executable, ["diff".as_ref(), old.path(), policy.as_ref()])
        }
    }
}

/// A policy with its includes, in a file that `diff` reads.
pub(super) fn written(source: &PolicySource) -> Result<NamedTempFile, String> {
    let write = || {
        let mut file = tempfile::Builder::new().suffix(".json").tempfile()?;
        file.write_all(&serde_json::to_vec(source)?)?;
        io::Result::Ok(file)
    };
    write().map_err(not_run)
}

pub(super) fn ask(
    executable: &Path,
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> Answer {
    let mut command = Command::new(executable);
    command.arg("--json").args(arguments).stdin(Stdio::null());
    let output = command.output().map_err(not_run)?;
    let findings = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let findings: Vec<_> = findings.collect::<Result<_, _>>().map_err(not_run)?;
    if findings.is_empty() {
        let message = String::from_utf8_lossy(&output.stderr);
        let words: Vec<_> = message.split_whitespace().collect();
        return Err(format!("the prover gave no answer: {}", words.join(" ")));
    }
    Ok(findings)
}

fn not_run(cause: impl Display) -> String {
    format!("the prover could not be run: {cause}")
}
