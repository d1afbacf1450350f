//! `prove`, and the other commands that ask the prover: `diff` and `policy lint`.

mod ask;
pub mod diff;
pub mod lint;
mod show;

use std::io::Write;
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, WrapErr, bail, ensure};
use portcullis_gate::{PolicyFile, Snapshot};
use portcullis_gate_core::signing::PublicKey;
use portcullis_gate_core::text::{nearest, printable};
use portcullis_judge::proof::{Export, FILE_SUFFIX, Question, Report, Request, Statement};
use portcullis_schema::Catalogue;
use serde::Serialize;

use self::ask::Scope;
use super::policy::problems::loaded;
use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// The policy's file, or `shipped:NAME`
    #[arg(long, value_name = "FILE", required_unless_present = "check")]
    policy: Option<PathBuf>,
    /// Instead of the claims, prove that every call which this tool's schema admits is allowed
    #[arg(long, value_name = "NAME", requires = "tools", conflicts_with_all = ["sign", "export"])]
    tool: Option<String>,
    #[command(flatten)]
    scope: Scope,
    /// If every claim is proven, write a signed proof beside the policy, as `FILE.proof`
    #[arg(long)]
    sign: bool,
    /// If every claim is proven, write the signed proof with its inputs and queries here
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
    /// Check such an export: its signature, and then each claim afresh. Needs no home
    #[arg(long, value_name = "FILE", requires = "key")]
    #[arg(conflicts_with_all = ["policy", "tool", "Scope", "sign", "export"])]
    check: Option<PathBuf>,
    /// The public key that must have signed the export, as `ed25519:…`
    #[arg(long, value_name = "KEY", requires = "check")]
    key: Option<PublicKey>,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        match (&self.policy, &self.check, &self.key) {
            (Some(policy), ..) => self.prove(&PolicyFile::open(policy).current(), global),
            (None, Some(export), Some(key)) => check(export, key, global),
            (None, ..) => {
                bail!("give `--policy`, or `--check` with `--key`");
            }
        }
    }

    fn prove(&self, snapshot: &Snapshot, global: &Global) -> Result<Exit> {
        let policy = loaded(snapshot)?;
        let source = policy.source.clone();
        let catalogue = self.scope.catalogue()?;
        let question = match &self.tool {
            Some(name) => Question::Tool(source, known_tool(name, catalogue.as_ref())?),
            None if policy.claims.is_empty() => {
                bail!("the policy has no `[[claim]]`; add one, or name a tool with `--tool`");
            }
            None => Question::Claims(source),
        };
        let request = self
            .scope
            .request(catalogue.as_ref(), question, Some(snapshot));
        let report = ask::ask(&request)?;
        let exit = show::findings(&report, global)?;
        if self.sign || self.export.is_some() {
            match exit {
                Exit::Yes => self.keep(snapshot, request, report, global)?,
                Exit::No | Exit::Undetermined => output::remark("No proof was written."),
            }
        }
        Ok(exit)
    }

    fn keep(
        &self,
        snapshot: &Snapshot,
        request: Request,
        report: Report,
        global: &Global,
    ) -> Result<()> {
        let statement = Statement::of(&request, &report).into_diagnostic()?;
        let digest = statement.digest();
        // Opening the home makes its keys on first use.
        global.desk()?;
        let key = global.home()?.prover_key().into_diagnostic()?;
        let proof = statement.sign(&key);
        if self.sign {
            let is_file = snapshot.files().next().is_some();
            ensure!(
                is_file,
                "a shipped policy has no place for a proof; include it from a file"
            );
            write(
                Path::new(&format!("{}{FILE_SUFFIX}", snapshot.name)),
                &proof,
            )?;
        }
        if let Some(path) = &self.export {
            write(
                path,
                &Export {
                    proof,
                    request,
                    report,
                },
            )?;
        }
        output::remark(format_args!("Proof {digest}\nsigned by {}", key.public()));
        Ok(())
    }
}

fn known_tool(name: &str, catalogue: Option<&Catalogue>) -> Result<String> {
    let names = || {
        catalogue
            .into_iter()
            .flat_map(Catalogue::tools)
            .map(|tool| tool.name())
    };
    if names().any(|known| known == name) {
        return Ok(name.to_owned());
    }
    let hint = nearest(name, names()).map(|it| format!("; did you mean `{}`?", printable(it)));
    bail!("no tool is called `{name}`{}", hint.unwrap_or_default());
}

fn check(path: &Path, key: &PublicKey, global: &Global) -> Result<Exit> {
    let text = std::fs::read_to_string(path).into_diagnostic();
    let export = text
        .and_then(|it| serde_json::from_str(it.trim_start_matches('\u{feff}')).into_diagnostic());
    let export: Export =
        export.wrap_err_with(|| format!("cannot read {} as an exported proof", path.display()))?;
    let digest = match export.verify(key) {
        Ok(digest) => digest,
        Err(error) => {
            output::remark(format_args!("Not accepted: {error}."));
            return Ok(Exit::No);
        }
    };
    output::remark(format_args!(
        "Proof {digest} is signed by that key. Proving it again:"
    ));
    show::findings(&ask::ask(&export.request)?, global)
}

/// A gate that watches the file never sees half of it.
fn write(path: &Path, document: &impl Serialize) -> Result<()> {
    let replace = || {
        let path = std::path::absolute(path)?;
        let permissions = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let mut file = tempfile::Builder::new()
            .permissions(permissions)
            .tempfile_in(path.with_file_name(""))?;
        writeln!(file, "{}", serde_json::to_string_pretty(document)?)?;
        file.persist(path)?.sync_all()
    };
    replace()
        .into_diagnostic()
        .wrap_err_with(|| format!("cannot write {}", path.display()))
}
