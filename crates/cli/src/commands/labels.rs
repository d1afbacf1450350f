//! `labels`.

use clap::builder::NonEmptyStringValueParser;
use miette::{IntoDiagnostic, Result};
use portcullis_gate_core::text::printable;
use serde_json::json;

use crate::options::{Global, SignerArgs};
use crate::output::{self, Exit};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the labels that sessions have, each with a receipt that added it
    List {
        /// Only this agent's
        #[arg(long)]
        agent: Option<String>,
    },
    /// Remove labels, once the agent has started afresh and what it read is gone
    Clear {
        /// Whose
        #[arg(long, value_parser = NonEmptyStringValueParser::new())]
        agent: String,
        /// Only those added in this session [default: all the agent's]
        #[arg(long, value_parser = NonEmptyStringValueParser::new())]
        session: Option<String>,
        #[command(flatten)]
        signer: SignerArgs,
    },
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        match self {
            Self::List { agent } => list(global, agent.as_deref()),
            Self::Clear {
                agent,
                session,
                signer,
            } => {
                let desk = global.desk()?;
                let cleared = desk.clear_labels(&agent, session.as_deref(), &signer.signer(&desk)?);
                let cleared = cleared.into_diagnostic()?;
                if global.json {
                    output::json(&json!({ "cleared": cleared }))?;
                } else if cleared {
                    output::line("Cleared.")?;
                } else {
                    output::remark("There are no such labels: see `portcullis labels list`.");
                }
                Ok(cleared.into())
            }
        }
    }
}

fn list(global: &Global, agent: Option<&str>) -> Result<Exit> {
    let mut labels = global.desk()?.store().labels().into_diagnostic()?;
    labels.retain(|it| agent.is_none_or(|agent| agent == it.agent));
    if labels.is_empty() && !global.json {
        output::remark("No session has a label.");
    }
    for it in labels {
        if global.json {
            output::json(&it)?;
        } else {
            let session = it.session.as_deref().unwrap_or("all its sessions");
            let line = format!(
                "{} in {session}: {} (receipt {})",
                it.agent, it.label, it.seq
            );
            output::line(printable(&line))?;
        }
    }
    Ok(Exit::Yes)
}
