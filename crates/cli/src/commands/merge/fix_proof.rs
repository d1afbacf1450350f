//! `merge prove-fix`.

use std::time::Duration;

use humantime::parse_duration;
use miette::Result;
use portcullis_merge::{FixReport, FixRequest};
use portcullis_receipt::merge::ProofStatus;
use serde_json::json;

use super::{explained, interrupt, print_status, repository};
use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// The commit with the fix and its test
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    fix: String,
    /// The commit before the fix [default: its parent]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The test's name, as its runner prints it
    #[arg(long, value_name = "NAME")]
    test: String,
    /// Files that belong to the test and not to the fix; repeat it for more [default: the usual]
    #[arg(long, value_name = "GLOB")]
    test_files: Vec<String>,
    /// How long one run may take
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "30m")]
    timeout: Duration,
    /// The command that runs the test, and prints a line for it
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let request = FixRequest {
            repository: repository()?,
            fix: self.fix,
            base: self.base,
            test: self.test,
            test_files: self.test_files,
            command: self.command,
            timeout: self.timeout,
            interrupt: interrupt()?,
        };
        let report = portcullis_merge::prove_fix(&global.home()?, &request);
        let FixReport {
            proof,
            receipt,
            detail,
        } = report.map_err(explained)?;
        if global.json {
            output::json(&json!({
                "status": proof.status,
                "reasons": proof.grounds,
                "base": proof.base,
                "fix": proof.fix,
                "runs": proof.runs,
                "detail": detail,
                "receipt": receipt,
            }))?;
        } else {
            print_status(proof.status.name(), &proof.grounds, detail.as_deref())?;
            output::line(format!("Receipt {}", receipt.short()))?;
        }
        Ok(match proof.status {
            ProofStatus::Proven => Exit::Yes,
            ProofStatus::NotProven => Exit::No,
            ProofStatus::Indeterminate => Exit::Undetermined,
        })
    }
}
