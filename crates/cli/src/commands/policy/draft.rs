//! `policy draft`.

use std::path::PathBuf;

use miette::Result;
use portcullis_judge::draft::draft;
use serde_json::json;

use super::read_catalogue;
use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// A `tools/list` result
    #[arg(long, value_name = "FILE")]
    tools: PathBuf,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let policy = draft(&read_catalogue(&self.tools)?);
        if global.json {
            output::json(&json!({ "policy": policy }))?;
        } else {
            output::line(policy.trim_end())?;
        }
        Ok(Exit::Yes)
    }
}
