//! `merge threads` and `merge answer`.

use clap::builder::NonEmptyStringValueParser;
use miette::Result;
use portcullis_gate_core::text::printable;
use portcullis_merge::{GitHub, PullRequest, Thread};

use super::{explained, interrupt, quoted, repository};
use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub struct ListArgs {
    /// The pull request
    #[arg(long, value_name = "NUMBER")]
    pr: u32,
    /// Its repository on GitHub [default: the one that gh finds]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
}

#[derive(clap::Args)]
pub struct AnswerArgs {
    /// The thread's id, from `merge threads`
    thread: String,
    /// Post this reply
    #[arg(long, value_name = "TEXT", required_unless_present = "resolve")]
    #[arg(allow_hyphen_values = true, value_parser = NonEmptyStringValueParser::new())]
    reply: Option<String>,
    /// Resolve the thread
    #[arg(long)]
    resolve: bool,
}

impl ListArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let pull_request = PullRequest {
            repository: self.repo,
            number: self.pr,
        };
        let github = GitHub {
            repository: &repository()?,
            interrupt: &interrupt()?,
        };
        let threads = github
            .unresolved_threads(&pull_request)
            .map_err(explained)?;
        if global.json {
            threads.iter().try_for_each(output::json)?;
        } else if threads.is_empty() {
            output::line("No thread is unresolved.")?;
        } else {
            threads.iter().try_for_each(print)?;
        }
        Ok(Exit::Yes)
    }
}

impl AnswerArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let github = GitHub {
            repository: &repository()?,
            interrupt: &interrupt()?,
        };
        let done = github.answer(&self.thread, self.reply.as_deref(), self.resolve);
        let done = done.map_err(explained)?;
        if global.json {
            output::json(&done)?;
        } else {
            output::line(match (done.replied, done.resolved) {
                (true, true) => "Replied and resolved.",
                (true, false) => "Replied.",
                (false, true) => "Resolved.",
                (false, false) => "That was done already.",
            })?;
        }
        Ok(Exit::Yes)
    }
}

pub fn print(thread: &Thread) -> Result<()> {
    let Thread {
        id, file, author, ..
    } = thread;
    let line = thread
        .line
        .map(|line| format!(":{line}"))
        .unwrap_or_default();
    output::line(printable(&format!("- {id} {file}{line} by {author}")))?;
    output::line(quoted(&thread.body))
}
