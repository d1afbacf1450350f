//! `merge review` and `merge replay`.

use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use humantime::parse_duration;
use miette::Result;
use portcullis_gate_core::Call;
use portcullis_gate_core::text::printable;
use portcullis_merge::{Finding, PullRequest, Report, Request};
use portcullis_receipt::merge::ReviewStatus;
use serde_json::json;

use super::{ChoiceArgs, explained, interrupt, print_status, quoted, repository, threads};
use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// The commit to merge into
    #[arg(long, value_name = "REV")]
    base: String,
    /// The commit to review
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    head: String,
    /// Who proposes the merge
    #[arg(long, default_value = Call::LOCAL_AGENT, value_parser = NonEmptyStringValueParser::new())]
    agent: String,
    /// How long one run of a reviewer may take [default: 10m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// How long to wait for an operator, if the policy holds the merge
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "0s")]
    hold_wait: Duration,
    /// The pull request whose threads and reviews count too
    #[arg(long, value_name = "NUMBER")]
    pr: Option<u32>,
    /// Its repository on GitHub [default: the one that gh finds]
    #[arg(long, value_name = "OWNER/NAME", requires = "pr")]
    repo: Option<String>,
    /// How long to wait for the review bots in the settings
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "0s")]
    bot_wait: Duration,
    #[command(flatten)]
    choices: ChoiceArgs,
}

#[derive(clap::Args)]
pub struct ReplayArgs {
    /// The start of the review's receipt id [default: the latest review]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    receipt: Option<String>,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let request = Request {
            repository: repository()?,
            base: self.base,
            head: self.head,
            choices: self.choices.choices(self.timeout),
            agent: self.agent,
            pull_request: self.pr.map(|number| PullRequest {
                repository: self.repo,
                number,
            }),
            bot_wait: self.bot_wait,
            hold_wait: self.hold_wait,
            interrupt: interrupt()?,
        };
        let mut on_hold = |hold: &str| output::remark(format!("Waiting. {}", how_to_approve(hold)));
        let report = portcullis_merge::review(&global.home()?, &request, &mut on_hold);
        let report = report.map_err(explained)?;
        if global.json {
            output::json(&report)?;
        } else {
            print(&report)?;
        }
        Ok(match report.status {
            ReviewStatus::MergeReady => Exit::Yes,
            ReviewStatus::Held
            | ReviewStatus::BotsPending
            | ReviewStatus::ThreadsUnresolved
            | ReviewStatus::FindingsRemain => Exit::No,
            ReviewStatus::Indeterminate => Exit::Undetermined,
        })
    }
}

impl ReplayArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let replay = portcullis_merge::replay(&global.home()?, self.receipt.as_deref());
        let replay = replay.map_err(explained)?;
        if global.json {
            output::json(&json!({
                "status": replay.report.status,
                "reasons": replay.report.reasons,
                "findings": replay.report.findings,
                "receipt": replay.report.receipt,
                "reproduced": replay.reproduced,
            }))?;
        } else {
            print(&replay.report)?;
            output::line(if replay.reproduced {
                "The receipt's status and reasons are reproduced."
            } else {
                "This DIFFERS from what the receipt states."
            })?;
        }
        Ok(replay.reproduced.into())
    }
}

fn print(report: &Report) -> Result<()> {
    print_status(
        report.status.name(),
        &report.reasons,
        report.detail.as_deref(),
    )?;
    report.findings.iter().try_for_each(print_finding)?;
    report.threads.iter().try_for_each(threads::print)?;
    if let Some(hold) = &report.hold {
        output::line(format!("{} Then review again.", how_to_approve(hold)))?;
    }
    let commits = report.base.as_ref().zip(report.head.as_ref());
    let commits = commits.map(|(base, head)| format!(" for {base:.12}..{head:.12}"));
    let receipt = report.receipt.short();
    output::line(format!("Receipt {receipt}{}", commits.unwrap_or_default()))
}

fn print_finding(finding: &Finding) -> Result<()> {
    let place = match (&finding.file, finding.line) {
        (Some(file), Some(line)) => format!("{file}:{line} "),
        (Some(file), None) => format!("{file} "),
        (None, _) => String::new(),
    };
    let heading = format!("- [{}] {place}{}", finding.severity.name(), finding.title);
    output::line(printable(&heading))?;
    let mut more = finding.body.iter().chain(&finding.recommendation);
    more.try_for_each(|text| output::line(quoted(text)))
}

fn how_to_approve(hold: &str) -> String {
    format!(
        "An operator can answer in `portcullis console`, or run `portcullis holds approve {hold}`."
    )
}
