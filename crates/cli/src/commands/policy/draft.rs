//! `policy draft`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use clap::ArgGroup;
use miette::{IntoDiagnostic, Result, WrapErr, ensure};
use portcullis_gate_core::paths::Folders;
use portcullis_gate_core::text::printable;
use portcullis_gate_core::{Effect, PathFacts, Policy};
use portcullis_judge::Brief;
use portcullis_judge::draft::{Traffic, draft};
use portcullis_schema::Catalogue;
use serde::Serialize;

use super::examples::{Example, Examples};
use super::history::HistoryArgs;
use super::read_catalogue;
use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("from").args(["tools", "history", "calls"]).required(true).multiple(true)))]
#[command(group(ArgGroup::new("which").args(["since", "under", "agent", "server"]).requires("history").multiple(true)))]
pub struct Args {
    /// A `tools/list` result, whose tools are sorted into groups and held
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
    /// Allow calls like those that the home has recorded as allowed or approved
    #[arg(long)]
    history: bool,
    /// Allow calls like these, one a line as for `check`
    #[arg(long, value_name = "FILE")]
    calls: Option<PathBuf>,
    #[command(flatten)]
    which: HistoryArgs,
}

/// A draft, and how it treats the calls that it came from.
#[derive(Default, Serialize)]
struct Drafted {
    policy: String,
    /// How many good calls it allows.
    allowed: u64,
    /// The good calls that it does not, by tool.
    held: BTreeMap<String, u64>,
    /// The refused calls that it allows, by tool.
    refused_but_allowed: BTreeMap<String, u64>,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let catalogue = self.tools.as_deref().map(read_catalogue).transpose()?;
        let catalogue = catalogue.unwrap_or_default();
        let examples = Examples {
            history: self.history.then(|| self.which.open(global)).transpose()?,
            file: self.calls,
        };
        let has_calls = examples.history.is_some() || examples.file.is_some();
        let drafted = match has_calls {
            true => tightest(&examples, &catalogue)?,
            false => Drafted {
                policy: draft(&catalogue),
                ..Drafted::default()
            },
        };
        if global.json {
            output::json(&drafted)?;
        } else {
            output::line(drafted.policy.trim_end())?;
            if has_calls {
                drafted.remark();
            }
        }
        Ok(Exit::Yes)
    }
}

/// Where a folder, host or range would take in a call that was refused, that tool gets none.
fn tightest(examples: &Examples, catalogue: &Catalogue) -> Result<Drafted> {
    let first = Drafted::from(examples, catalogue, BTreeSet::new())?;
    ensure!(
        first.allowed > 0 || !first.held.is_empty(),
        "there is no allowed or approved call to learn from whose arguments are still kept"
    );
    if first.refused_but_allowed.is_empty() {
        return Ok(first);
    }
    Drafted::from(
        examples,
        catalogue,
        first.refused_but_allowed.into_keys().collect(),
    )
}

impl Drafted {
    fn from(examples: &Examples, catalogue: &Catalogue, exact: BTreeSet<String>) -> Result<Self> {
        let mut traffic = Traffic::new(exact);
        examples.each(&mut |example| match example.is_good {
            true => {
                with_paths(&example, |paths| traffic.learn(&example.call, paths)).into_diagnostic()
            }
            false => Ok(()),
        })?;
        let mut drafted = Self {
            policy: traffic.draft(catalogue),
            ..Self::default()
        };
        let policy = Policy::parse(&drafted.policy).into_diagnostic();
        let policy = policy.wrap_err("the draft does not load; draft from fewer calls")?;
        examples.each(&mut |example| {
            drafted.count(&example, &policy);
            Ok(())
        })?;
        Ok(drafted)
    }

    fn count(&mut self, example: &Example, policy: &Policy) {
        let brief = Brief::new(&example.call, policy);
        let effect = with_paths(example, |paths| {
            Brief { paths, ..brief }.assess().verdict.effect
        });
        let by_tool = match (example.is_good, effect == Effect::Allow) {
            (true, true) => return self.allowed += 1,
            (true, false) => &mut self.held,
            (false, true) => &mut self.refused_but_allowed,
            (false, false) => return,
        };
        *by_tool.entry(example.call.name().into()).or_default() += 1;
    }

    fn remark(&self) {
        let good = self.allowed + self.held.values().sum::<u64>();
        output::remark(format_args!(
            "The draft allows {} of the {good} calls that it came from.",
            self.allowed
        ));
        for (tool, count) in &self.held {
            output::remark(format_args!(
                "It leaves out {count} of `{}`: a value that matters is too long to copy, or may be secret.",
                printable(tool)
            ));
        }
        for (tool, count) in &self.refused_but_allowed {
            output::remark(format_args!(
                "It also allows {count} of `{}` that were refused: it cannot tell them from the others.",
                printable(tool)
            ));
        }
    }
}

/// The disk as a draft sees it. A draft has no `relative_to`.
fn with_paths<T>(
    Example { call, facts, .. }: &Example,
    work: impl FnOnce(PathFacts<'_>) -> T,
) -> T {
    let folders = &Folders {
        base: call.cwd.clone().filter(|cwd| cwd.starts_with('/')),
        ..facts.folders.clone()
    };
    work(PathFacts {
        folders,
        ..facts.paths()
    })
}
