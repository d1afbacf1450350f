//! `access`.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ArgGroup;
use clap::builder::NonEmptyStringValueParser;
use jiff::Timestamp;
use miette::{Context, IntoDiagnostic, Result};
use portcullis_gate::system_clock;
use portcullis_gate_core::Millis;
use portcullis_gate_core::text::printable;
use portcullis_proxy::service::access::{Grant, Keys, Role};
use serde_json::json;

use super::operator::add_to_home;
use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Issue a key to an agent or an operator. It is shown once
    Issue(Issue),
    /// List the keys that have not been revoked
    List,
    /// Revoke a key. It counts from the next request
    Revoke {
        /// The key's id, as `list` shows it
        id: String,
    },
}

#[derive(clap::Args)]
#[command(group(ArgGroup::new("holder").required(true)))]
pub struct Issue {
    /// The agent's name in policies and receipts
    #[arg(long, value_name = "NAME", group = "holder", value_parser = NonEmptyStringValueParser::new())]
    agent: Option<String>,
    /// The key is for the application that runs the agent, which may supply its prompts and results. The agent must never see it
    #[arg(long, conflicts_with = "operator")]
    application: bool,
    /// The operator. An approver or administrator signs with the home's key of this name, which is made if need be
    #[arg(long, value_name = "NAME", group = "holder", requires = "role", value_parser = NonEmptyStringValueParser::new())]
    operator: Option<String>,
    /// What the operator may do
    #[arg(long, conflicts_with = "agent")]
    role: Option<OperatorRole>,
    /// How long the key lasts [default: until it is revoked]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    ttl: Option<Duration>,
    /// Write the key to this new file, for its owner only, instead of printing it
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum OperatorRole {
    /// Reads holds, receipts and metrics
    Viewer,
    /// Also answers holds
    Approver,
    /// Also stops agents, revokes capabilities and accepts changed tools
    Administrator,
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let keys = Keys::open(global.desk()?).into_diagnostic()?;
        match self {
            Self::Issue(issue) => issue.run(&keys, global)?,
            Self::List => {
                for grant in keys.list() {
                    show(&grant, global)?;
                }
            }
            Self::Revoke { id } => {
                if !keys.revoke(&id).into_diagnostic()? {
                    output::remark("Nothing was done: no key has this id.");
                    return Ok(Exit::No);
                }
                if global.json {
                    output::json(&json!({ "revoked": id }))?;
                } else {
                    output::line("The key is revoked.")?;
                }
            }
        }
        Ok(Exit::Yes)
    }
}

impl Issue {
    fn run(self, keys: &Keys, global: &Global) -> Result<()> {
        let desk = global.desk()?;
        let name = self.agent.or(self.operator).unwrap_or_default();
        let role = match self.role {
            None => Role::Agent,
            Some(OperatorRole::Viewer) => Role::Viewer,
            Some(OperatorRole::Approver) => Role::Approver,
            Some(OperatorRole::Administrator) => Role::Administrator,
        };
        if role >= Role::Approver && desk.signer(Some(&name)).is_err() {
            add_to_home(&desk, &name)?;
        }
        let now = system_clock()();
        let end = |ttl: Duration| {
            now.saturating_add(Millis::try_from(ttl.as_millis()).unwrap_or(Millis::MAX))
        };
        let issued = keys.issue(&name, role, self.application, now, self.ttl.map(end));
        let (grant, key) = issued.into_diagnostic()?;

        let handed = match &self.out {
            Some(path) => save(path, &key).and_then(|()| show(&grant, global)),
            None if global.json => output::json(&json!({ "id": grant.id, "key": key })),
            None => output::line(key),
        };
        if handed.is_err() {
            keys.revoke(&grant.id).into_diagnostic()?;
        }
        handed
    }
}

fn save(path: &Path, key: &str) -> Result<()> {
    let mut options = OpenOptions::new();
    let file = options.write(true).create_new(true).mode(0o600).open(path);
    file.and_then(|mut file| writeln!(file, "{key}").and_then(|()| file.sync_all()))
        .into_diagnostic()
        .wrap_err_with(|| format!("cannot write the key to {}", path.display()))
}

fn show(grant: &Grant, global: &Global) -> Result<()> {
    if global.json {
        return output::json(grant);
    }
    let end = grant.expires_at.map(Timestamp::from_millisecond);
    let end = match end {
        Some(Ok(end)) => format!("until {end:.0}"),
        Some(Err(_)) | None => "no expiry".into(),
    };
    let (role, name) = (grant.kind(), printable(&grant.name));
    output::line(format_args!("{}  {role:13}  {end:26}  {name}", grant.id))
}
