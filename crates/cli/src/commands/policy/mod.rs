//! `policy`: work on a policy before it is enforced.

mod draft;
mod examples;
mod history;
pub mod problems;
mod replay;
mod test;

use std::path::PathBuf;
use std::sync::Arc;

use clap::Subcommand;
use miette::{IntoDiagnostic, Result, WrapErr};
use portcullis_gate::{PolicyFile, Site, Snapshot};
use portcullis_schema::Catalogue;

use crate::options::Global;
use crate::output::{self, Exit};

#[derive(Subcommand)]
pub enum Command {
    /// Look for likely mistakes: misspelt names, and rules that never decide or that override a deny
    Lint(super::prove::lint::Args),
    /// Print a commented policy: a starter for a server's tools, or a tight one from recorded calls
    Draft(draft::Args),
    /// Show which recorded decisions another policy would flip
    Replay(replay::Args),
    /// Run a policy's own `[[test]]` cases
    Test(test::Args),
    /// Print the JSON Schema of the policy format, for editors
    Schema,
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        match self {
            Self::Lint(args) => args.run(global),
            Self::Draft(args) => args.run(global),
            Self::Replay(args) => args.run(global),
            Self::Test(args) => args.run(global),
            Self::Schema => {
                output::line(portcullis_gate_core::POLICY_SCHEMA.trim_end()).map(|()| Exit::Yes)
            }
        }
    }
}

/// What a dry run judges calls against.
#[derive(clap::Args)]
pub struct DryRunArgs {
    /// The policy's file, or `shipped:NAME`
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// A `tools/list` result, against which arguments are checked first
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
    /// What `$PROJECT` stands for [default: the working folder]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
}

pub struct DryRun {
    pub snapshot: Arc<Snapshot>,
    pub catalogue: Option<Catalogue>,
    pub site: Site,
}

impl DryRunArgs {
    /// Reads the files, and leaves the home as it is.
    pub fn open(&self, global: &Global) -> Result<DryRun> {
        Ok(DryRun {
            snapshot: PolicyFile::open(&self.policy).current(),
            catalogue: self.tools.as_deref().map(read_catalogue).transpose()?,
            site: Site::new(Some(&global.home()?), self.project.as_deref()),
        })
    }
}

pub fn read_catalogue(path: &std::path::Path) -> Result<Catalogue> {
    let text = std::fs::read_to_string(path).into_diagnostic();
    text.and_then(|text| Catalogue::parse(&text).into_diagnostic())
        .wrap_err_with(|| format!("cannot use the tools in {}", path.display()))
}
