//! `cap mint` and `cap attenuate`.

use std::io::Write;
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, WrapErr, ensure, miette};
use portcullis_capability::{Credential, Grant, GrantError};
use portcullis_gate::system_clock;
use portcullis_gate_core::signing::SecretKey;
use portcullis_gate_core::text::printable;
use portcullis_gate_core::{Call, Digest, Millis, Policy};
use portcullis_judge::proof::Proof;
use serde_json::json;

use super::inspect::moment;
use super::read_text;
use crate::commands::policy::{problems, read_catalogue};
use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub struct MintArgs {
    /// The name under which its calls are judged
    #[arg(long)]
    agent: String,
    /// How long it lasts, such as 15m or 8h
    #[arg(long, value_name = "DURATION", value_parser = lifetime)]
    ttl: Millis,
    /// A proof of the claims in RULES, from `portcullis prove`, for the capability to cite
    #[arg(long, value_name = "FILE")]
    proof: Option<PathBuf>,
    #[command(flatten)]
    link: LinkArgs,
}

#[derive(clap::Args)]
pub struct AttenuateArgs {
    /// The capability to narrow
    parent: PathBuf,
    /// A label for the sub-agent. Its calls are still judged under the name that the issuer signed
    #[arg(long)]
    agent: Option<String>,
    /// How long it lasts [default, and at most: as long as its parent]
    #[arg(long, value_name = "DURATION", value_parser = lifetime)]
    ttl: Option<Millis>,
    #[command(flatten)]
    link: LinkArgs,
}

#[derive(clap::Args)]
struct LinkArgs {
    /// Its rules and limits, in the policy syntax
    #[arg(long, value_name = "RULES")]
    policy: PathBuf,
    /// The file to write. It holds a private key
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The one server at which it is valid, as the gate names it
    #[arg(long, value_name = "SERVER")]
    audience: Option<String>,
    /// How many times it may be attenuated
    #[arg(long, value_name = "COUNT")]
    max_depth: Option<usize>,
    /// A `tools/list` result. The capability then holds only for these definitions
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
}

impl MintArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let desk = global.desk()?;
        let now = desk.now().into_diagnostic()?;
        let mut grant = self.link.grant(&self.agent, &self.agent, now, self.ttl)?;
        if let Some(path) = &self.proof {
            let rules = Policy::parse(&grant.rules).into_diagnostic()?;
            let prover = desk.home().prover_key().into_diagnostic()?.public();
            let proof = Proof::verify(read_text(path)?.as_bytes(), &rules, Some(prover));
            let proof = proof.into_diagnostic().wrap_err("cannot cite the proof")?;
            grant.proof = Some(proof.digest());
        }
        let issuer = desk.home().issuer_key().into_diagnostic()?;
        let minted = Credential::mint(&issuer, grant, fresh_key()?);
        self.link.deliver(minted, global)
    }
}

impl AttenuateArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let unusable = || format!("cannot attenuate {}", self.parent.display());
        let parent = Credential::parse(&read_text(&self.parent)?);
        let parent = parent.into_diagnostic().wrap_err_with(unusable)?;
        let chain = parent.chain().into_diagnostic().wrap_err_with(unusable)?;
        let now = system_clock()();
        ensure!(now < chain.expires_at(), "{}: it has expired", unusable());
        let label = self.agent.as_deref().unwrap_or(chain.agent());
        let grant = self
            .link
            .grant(chain.agent(), label, now, self.ttl.unwrap_or(Millis::MAX))?;
        self.link
            .deliver(parent.attenuate(grant, fresh_key()?), global)
    }
}

impl LinkArgs {
    fn grant(&self, agent: &str, label: &str, now: Millis, ttl: Millis) -> Result<Grant> {
        let rules = read_text(&self.policy)?;
        let policy = Policy::parse_link(&rules);
        let policy = policy.map_err(|error| problems::report(&self.policy, &error))?;
        let schemas = self
            .tools
            .as_deref()
            .map(|path| self.schemas(path, &policy, agent));
        Ok(Grant {
            audience: self.audience.clone(),
            max_depth: self.max_depth,
            schemas: schemas.transpose()?.unwrap_or_default(),
            ..Grant::new(label, rules, now, ttl)
        })
    }

    /// The definitions of the tools that the rules could let through.
    fn schemas(&self, tools: &Path, policy: &Policy, agent: &str) -> Result<Vec<Digest>> {
        let could_admit = |name: &str| {
            policy.rules.could_admit(&Call {
                agent: agent.into(),
                server: self.audience.clone(),
                ..Call::tool(name, json!({}))
            })
        };
        let catalogue = read_catalogue(tools)?;
        let admitted = catalogue.tools().filter(|tool| could_admit(tool.name()));
        let digests: Vec<_> = admitted.map(|tool| tool.digest()).collect();
        ensure!(
            !digests.is_empty(),
            "the rules allow none of the tools in {}",
            tools.display()
        );
        Ok(digests)
    }

    fn deliver(&self, made: Result<Credential, GrantError>, global: &Global) -> Result<Exit> {
        let credential = made
            .into_diagnostic()
            .wrap_err("cannot make the capability")?;
        let chain = credential.chain().into_diagnostic()?;
        let out = self.out.display();
        save(&credential, &self.out).wrap_err_with(|| format!("cannot write {out}"))?;
        let (agent, until) = (chain.agent(), moment(chain.expires_at()));
        if global.json {
            output::json(
                &json!({ "id": chain.id(), "agent": agent, "expires_at": until, "links": chain.links().len() }),
            )?;
        } else {
            let (id, agent) = (chain.id().short(), printable(agent));
            output::line(format!(
                "Wrote capability {id} for {agent} to {out}. It lasts until {until}."
            ))?;
        }
        Ok(Exit::Yes)
    }
}

/// Writes the whole file or nothing, for its owner only, and replaces only another capability.
fn save(credential: &Credential, path: &Path) -> Result<()> {
    let is_replaceable = |old: String| old.is_empty() || Credential::parse(&old).is_ok();
    ensure!(
        !path.exists() || (path.is_file() && read_text(path).is_ok_and(is_replaceable)),
        "it exists, and is not a capability"
    );
    let write = || {
        let folder = std::path::absolute(path)?.with_file_name("");
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(credential.to_file().as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(std::io::Error::from)
    };
    write().into_diagnostic()
}

fn fresh_key() -> Result<SecretKey> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(|error| miette!("cannot make a key: {error}"))?;
    Ok(SecretKey::from_seed(&seed))
}

fn lifetime(text: &str) -> Result<Millis, String> {
    let span = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let millis = Millis::try_from(span.as_millis()).ok().filter(|it| *it > 0);
    millis.ok_or_else(|| "it is zero, or too long".into())
}
