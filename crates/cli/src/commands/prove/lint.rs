//! `policy lint`.

use std::path::PathBuf;

use miette::Result;
use portcullis_gate::PolicyFile;
use portcullis_gate_core::text::printable;
use portcullis_judge::lint::{self, Lint, LintKind};
use portcullis_judge::proof::Question;

use super::ask::{self, Scope};
use super::show;
use crate::commands::policy::problems::loaded;
use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// The policy's file, or `shipped:NAME`
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    #[command(flatten)]
    scope: Scope,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let snapshot = PolicyFile::open(&self.policy).current();
        let policy = loaded(&snapshot)?;
        let catalogue = self.scope.catalogue()?;
        let mut lints = lint::lint(policy, catalogue.as_ref());
        let question = Question::Lint(policy.source.clone());
        match ask::ask(
            &self
                .scope
                .request(catalogue.as_ref(), question, Some(&snapshot)),
        ) {
            Ok(report) => merge(&mut lints, report.lints),
            Err(error) => output::remark(format_args!(
                "Only the checks that need no solver were run: {error}"
            )),
        }
        lints.sort_by_key(|lint| lint.kind);
        for lint in &lints {
            if global.json {
                output::json(lint)?;
                continue;
            }
            let level = if lint.kind.is_note() {
                "note"
            } else {
                "warning"
            };
            output::line(format_args!(
                "{level:<8} {}: {}",
                printable(&lint.id),
                printable(&lint.message)
            ))?;
            lint.example
                .iter()
                .try_for_each(|call| show::example("", call))?;
        }
        if lints.is_empty() && !global.json {
            output::line("Nothing to report.")?;
        }
        Ok(lints.iter().all(|lint| lint.kind.is_note()).into())
    }
}

/// Where both found the same mistake, the solver's account has the example.
fn merge(lints: &mut Vec<Lint>, solved: Vec<Lint>) {
    let is_same = |ours: &Lint, theirs: &Lint| {
        (&ours.id, ours.kind) == (&theirs.id, theirs.kind)
            && (ours.kind == LintKind::Shadowed || ours.message == theirs.message)
    };
    lints.retain(|ours| !solved.iter().any(|theirs| is_same(ours, theirs)));
    lints.extend(solved);
}
