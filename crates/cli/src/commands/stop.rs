//! `stop` and `resume`.

use clap::builder::NonEmptyStringValueParser;
use miette::{IntoDiagnostic, Result};
use portcullis_gate_core::text::printable;
use portcullis_remote::operators::{Stop, Stops};

use super::remote::{RemoteArgs, local_only, refusal};
use crate::options::{Global, SignerArgs};
use crate::output::{self, Exit};

#[derive(clap::Args)]
#[command(group(local_only(["operator", "key"])))]
pub struct Args {
    /// Only this agent [default: all agents]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    agent: Option<String>,
    #[command(flatten)]
    signer: SignerArgs,
    #[command(flatten)]
    remote: RemoteArgs,
}

impl Args {
    pub fn run(self, global: &Global, stopped: bool) -> Result<Exit> {
        let stops = if let Some(client) = self.remote.client()? {
            let agent = self.agent;
            match client.set_stopped(&Stop { agent, stopped }) {
                Ok(stops) => stops,
                Err(error) => return refusal(error),
            }
        } else {
            let desk = global.desk()?;
            desk.set_stopped(self.agent.as_deref(), stopped, &self.signer.signer(&desk)?)
                .into_diagnostic()?;
            Stops::from_iter(desk.store().stops().into_diagnostic()?)
        };
        let agents: Vec<_> = stops.agents.iter().map(|agent| printable(agent)).collect();
        if global.json {
            output::json(&stops)?;
        } else if stops.all {
            output::line("All agents are stopped, until `portcullis resume`.")?;
        } else if agents.is_empty() {
            output::line("No agent is stopped now.")?;
        } else {
            output::line(format!(
                "Stopped, until `portcullis resume --agent NAME`: {}",
                agents.join(", ")
            ))?;
        }
        Ok(Exit::Yes)
    }
}
