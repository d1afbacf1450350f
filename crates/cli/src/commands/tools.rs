//! `tools`.

use miette::{IntoDiagnostic, Result};
use portcullis_proxy::stdio;

use super::proxy::ServerArgs;
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    server: ServerArgs,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let catalogue = stdio::list_tools(self.server.command()?).into_diagnostic()?;
        let definitions: Vec<_> = catalogue.tools().map(|tool| tool.definition()).collect();
        output::line(format!("{{\"tools\":[{}]}}", definitions.join(",")))?;
        Ok(Exit::Yes)
    }
}
