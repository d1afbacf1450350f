//! `diff`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use miette::{IntoDiagnostic, Result, WrapErr};
use portcullis_capability::Credential;
use portcullis_gate::{PolicyFile, Snapshot};
use portcullis_gate_core::Policy;
use portcullis_judge::proof::{Grant, Question};

use super::ask::{self, Scope};
use super::show;
use crate::commands::policy::problems::loaded;
use crate::options::Global;
use crate::output::Exit;

#[derive(clap::Args)]
pub struct Args {
    /// A policy's file, `shipped:NAME` or a capability file
    old: PathBuf,
    /// The same. Relative paths in the rules of both start from this one's folder
    new: PathBuf,
    #[command(flatten)]
    scope: Scope,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let (old, old_file) = read(&self.old)?;
        let (new, new_file) = read(&self.new).or_else(|error| match old {
            Grant::Chain(_) => Ok((as_link(&self.new).ok_or(error)?, None)),
            Grant::Policy(_) => Err(error),
        })?;
        let catalogue = self.scope.catalogue()?;
        let place = new_file.or(old_file);
        let request = self.scope.request(
            catalogue.as_ref(),
            Question::Diff(old, new),
            place.as_deref(),
        );
        show::findings(&ask::ask(&request)?, global)
    }
}

/// A capability's rules may test sources and labels that only the gate's policy defines.
fn as_link(path: &Path) -> Option<Grant> {
    let link = Policy::parse_link(&std::fs::read_to_string(path).ok()?).ok()?;
    Some(Grant::Chain(vec![link.source]))
}

/// No policy starts with `{`. What does is a capability, or a policy as the store records it.
fn read(path: &Path) -> Result<(Grant, Option<Arc<Snapshot>>)> {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    if !text
        .trim_start_matches('\u{feff}')
        .trim_start()
        .starts_with('{')
    {
        let snapshot = PolicyFile::open(path).current();
        return Ok((
            Grant::Policy(loaded(&snapshot)?.source.clone()),
            Some(snapshot),
        ));
    }
    if let Ok(source) = serde_json::from_str(&text) {
        return Ok((Grant::Policy(source), None));
    }
    // Only the rules are compared, so it does not matter who issued them.
    let chain = Credential::parse(&text).and_then(|it| it.token().clone().verify(|_| true));
    let chain = chain
        .into_diagnostic()
        .wrap_err_with(|| format!("cannot read {}", path.display()))?;
    let links = chain.links().iter().map(|link| link.policy.source.clone());
    Ok((Grant::Chain(links.collect()), None))
}
