//! `merge`: the gate at the boundary of a branch.

mod fix_proof;
mod guard;
mod review;
mod threads;

use std::path::PathBuf;
use std::time::Duration;

use miette::{IntoDiagnostic, Report, Result, miette};
use portcullis_gate_core::text::printable;
use portcullis_merge::{Choices, Interrupt, MergeError, Repository, Severity};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run reviewers on a change, and say whether it may be merged
    Review(review::Args),
    /// Reach a review's status again from its stored material
    Replay(review::ReplayArgs),
    /// Pin the key, reviewers and policy that a branch needs, and install the git hook
    Protect(guard::ProtectArgs),
    /// Fast-forward a protected branch to exactly the reviewed commit
    Apply(guard::ApplyArgs),
    /// Run as a git hook: reject a push to a protected branch that has no ready receipt
    Hook(guard::HookArgs),
    /// List a pull request's unresolved review threads
    Threads(threads::ListArgs),
    /// Reply to a review thread or resolve it, unless that is done already
    Answer(threads::AnswerArgs),
    /// Show that a test fails before a fix, passes with it and fails with it reverted
    ProveFix(fix_proof::Args),
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        match self {
            Self::Review(args) => args.run(global),
            Self::Replay(args) => args.run(global),
            Self::Protect(args) => args.run(global),
            Self::Apply(args) => args.run(global),
            Self::Hook(args) => args.run(global),
            Self::Threads(args) => args.run(global),
            Self::Answer(args) => args.run(global),
            Self::ProveFix(args) => args.run(global),
        }
    }
}

/// The reviewers and the policy.
#[derive(clap::Args)]
struct ChoiceArgs {
    /// The merge policy [default: .portcullis/merge-policy.toml in the base, or a built-in one]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The reviewers' settings [default: .portcullis/merge.toml in the base]
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Give each reviewer a second, adversarial pass
    #[arg(long)]
    adversarial: bool,
    /// The least severity that blocks: low, medium, high or critical [default: medium]
    #[arg(long, value_name = "SEVERITY")]
    threshold: Option<Severity>,
    /// The reviewer's command, in place of those in the settings
    #[arg(last = true)]
    reviewer: Vec<String>,
}

impl ChoiceArgs {
    fn choices(self, timeout: Option<Duration>) -> Choices {
        Choices {
            policy: self.policy,
            settings: self.settings,
            reviewer: self.reviewer,
            adversarial: self.adversarial,
            threshold: self.threshold,
            timeout,
        }
    }
}

fn repository() -> Result<Repository> {
    let here = std::env::current_dir().into_diagnostic()?;
    Ok(Repository::at(here))
}

/// Lets a signal end the run in order: its programs killed, its checkouts removed, a receipt left.
fn interrupt() -> Result<Interrupt> {
    let interrupt = Interrupt::default();
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, interrupt.clone()).into_diagnostic()?;
    }
    Ok(interrupt)
}

fn explained(error: MergeError) -> Report {
    let said = error.detail().map(quoted).unwrap_or_default();
    let message = format!("{}\n{said}", printable(&error.to_string()));
    miette!("{}", message.trim_end())
}

/// Another program's words, set off so that they cannot pass for the gate's.
fn quoted(text: &str) -> String {
    let quote = |line| format!("    | {}", printable(line));
    text.lines().map(quote).collect::<Vec<_>>().join("\n")
}

fn print_status(status: &str, reasons: &[String], detail: Option<&str>) -> Result<()> {
    output::line(status)?;
    for reason in reasons {
        output::line(format!("  {}", printable(reason)))?;
    }
    detail.map_or(Ok(()), |detail| output::line(quoted(detail)))
}
