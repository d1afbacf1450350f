//! `stop` and `resume`.

use clap::builder::NonEmptyStringValueParser;
use miette::{IntoDiagnostic, Result};
use portcullis_gate_core::text::printable;
use serde_json::json;

use crate::options::{Global, SignerArgs};
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// Only this agent [default: all agents]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    agent: Option<String>,
    #[command(flatten)]
    signer: SignerArgs,
}

impl Args {
    pub fn run(self, global: &Global, stopped: bool) -> Result<Exit> {
        let desk = global.desk()?;
        desk.set_stopped(self.agent.as_deref(), stopped, &self.signer.signer(&desk)?)
            .into_diagnostic()?;
        let stops = desk.store().stops().into_diagnostic()?;
        let everyone = stops.contains(&None);
        let agents: Vec<_> = stops
            .iter()
            .flatten()
            .map(|agent| printable(agent))
            .collect();
        if global.json {
            output::json(
                &json!({ "all": everyone, "agents": stops.iter().flatten().collect::<Vec<_>>() }),
            )?;
        } else if everyone {
            output::line("All agents are stopped, until `portcullis resume`.")?;
        } else if agents.is_empty() {
            output::line("No agent is stopped.")?;
        } else {
            output::line(format!(
                "Stopped, until `portcullis resume --agent NAME`: {}",
                agents.join(", ")
            ))?;
        }
        Ok(Exit::Yes)
    }
}
