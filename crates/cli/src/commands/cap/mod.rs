//! `cap`: mint, attenuate, inspect and revoke capabilities.

mod grant;
mod inspect;

use std::path::{Path, PathBuf};

use clap::Subcommand;
use miette::{IntoDiagnostic, Result, WrapErr, miette};
use portcullis_capability::{Chain, Credential, Token};
use portcullis_gate::system_clock;
use portcullis_gate_core::{Digest, Millis};
use serde_json::json;

use crate::options::Global;
use crate::output::{self, Exit};

#[derive(Subcommand)]
pub enum Command {
    /// Grant an agent the rules of a file for a time, signed with this home's issuer key
    Mint(grant::MintArgs),
    /// Narrow a capability for a sub-agent. Needs no home and no issuer key
    Attenuate(grant::AttenuateArgs),
    /// Show a capability's chain in plain words, and whether it is still valid
    Inspect(inspect::Args),
    /// Revoke a capability and all that was attenuated from it, from their next call
    Revoke(RevokeArgs),
    /// Print this home's issuer key, for `[issuers]` in another gate's policy
    Issuer,
}

#[derive(clap::Args)]
pub struct RevokeArgs {
    /// The capability's file, or a link's id as a receipt gives it
    capability: PathBuf,
    /// Revoke this link of the file, counted from the issuer's [default: the last]
    #[arg(long, value_name = "NUMBER")]
    link: Option<usize>,
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        match self {
            Self::Mint(args) => args.run(global),
            Self::Attenuate(args) => args.run(global),
            Self::Inspect(args) => args.run(global),
            Self::Revoke(args) => args.run(global),
            Self::Issuer => issuer(global),
        }
    }
}

impl RevokeArgs {
    fn run(self, global: &Global) -> Result<Exit> {
        let link = self.id()?;
        let desk = global.desk()?;
        desk.revoke(link).into_diagnostic()?;
        if global.json {
            output::json(&json!({ "revoked": link }))?;
        } else {
            output::line(format!(
                "Revoked link {} and all that descends from it, for the gates of {}.",
                link.short(),
                desk.home().path().display()
            ))?;
        }
        Ok(Exit::Yes)
    }

    fn id(&self) -> Result<Digest> {
        let given = self.capability.to_str().and_then(|text| text.parse().ok());
        if let Some(id) = given.filter(|_| self.link.is_none() && !self.capability.exists()) {
            return Ok(id);
        }
        let chain = read_chain(&self.capability)?;
        let count = chain.links().len();
        let position = self.link.unwrap_or(count).checked_sub(1);
        let link = position.and_then(|at| chain.links().get(at));
        Ok(link
            .ok_or_else(|| miette!("--link must be from 1 to {count}"))?
            .id)
    }
}

fn issuer(global: &Global) -> Result<Exit> {
    let key = global
        .desk()?
        .home()
        .issuer_key()
        .into_diagnostic()?
        .public();
    if global.json {
        output::json(&json!({ "issuer": key }))?;
    } else {
        output::line(key)?;
    }
    Ok(Exit::Yes)
}

/// What this machine knows of a chain.
pub struct Known {
    pub now: Millis,
    pub revoked: Vec<Digest>,
    is_ours: bool,
}

impl Known {
    /// A home is asked if there is one, and none is made.
    pub fn of(chain: &Chain, global: &Global) -> Result<Self> {
        if !global.home()?.has_store() {
            return Ok(Self {
                now: system_clock()(),
                revoked: Vec::new(),
                is_ours: false,
            });
        }
        let desk = global.desk()?;
        let mut revoked = Vec::new();
        for link in chain.links() {
            if desk.store().is_revoked(link.id).into_diagnostic()? {
                revoked.push(link.id);
            }
        }
        Ok(Self {
            now: desk.now().into_diagnostic()?,
            revoked,
            is_ours: desk.home().issuer_key().into_diagnostic()?.public() == chain.issuer(),
        })
    }
}

fn read_text(path: &Path) -> Result<String> {
    let text = std::fs::read_to_string(path).into_diagnostic();
    text.wrap_err_with(|| format!("cannot read {}", path.display()))
}

/// The chain in a capability file or a bare token, whoever issued it.
fn chain_in(text: &str) -> Result<Chain, portcullis_capability::Refusal> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let token = if text.starts_with('{') {
        Credential::parse(text)?.token().clone()
    } else {
        Token::parse(text)?
    };
    token.verify(|_| true)
}

fn read_chain(path: &Path) -> Result<Chain> {
    let chain = chain_in(&read_text(path)?).into_diagnostic();
    chain.wrap_err_with(|| format!("cannot use {}", path.display()))
}
