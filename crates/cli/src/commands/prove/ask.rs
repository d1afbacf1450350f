//! Putting a question to `portcullis-prove`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use miette::{IntoDiagnostic, Result, WrapErr, bail};
use portcullis_gate::{PolicyFile, Site, Snapshot};
use portcullis_gate_core::text::printable;
use portcullis_judge::proof::{
    FORMAT_VERSION, HOW_TO_GET_THE_PROVER, Question, Report, Request, Setting,
};
use portcullis_schema::Catalogue;

use crate::commands::policy::read_catalogue;

const PROVER: &str = "portcullis-prove";

/// Which calls a question is about.
#[derive(clap::Args)]
pub struct Scope {
    /// A `tools/list` result [default: tools of any name, with any arguments]
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
    /// What `$PROJECT` stands for [default: the working folder]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Only this agent's calls [default: any agent's]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    agent: Option<String>,
    /// Only calls to this server [default: to any, or to none]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    server: Option<String>,
    /// How long one claim or tool may take before it is unknown
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = humantime::parse_duration)]
    timeout: Duration,
}

impl Scope {
    pub fn catalogue(&self) -> Result<Option<Catalogue>> {
        self.tools.as_deref().map(read_catalogue).transpose()
    }

    /// Relative paths in rules start from the folder of `snapshot`.
    pub fn request(
        &self,
        catalogue: Option<&Catalogue>,
        question: Question,
        snapshot: Option<&Snapshot>,
    ) -> Request {
        let tools = catalogue.map(|catalogue| {
            let definitions: Vec<_> = catalogue.tools().map(|it| it.definition()).collect();
            format!("[{}]", definitions.join(","))
        });
        let site = Site::new(None, self.project.as_deref());
        let nowhere = PolicyFile::fixed("", None, "").current();
        Request {
            version: FORMAT_VERSION,
            question,
            tools,
            setting: Setting {
                folders: snapshot.unwrap_or(&nowhere).folders(&site),
                agent: self.agent.clone(),
                server: self.server.clone(),
            },
            timeout_ms: self.timeout.as_millis().try_into().unwrap_or(u64::MAX),
        }
    }
}

pub fn ask(request: &Request) -> Result<Report> {
    let request = serde_json::to_vec(request).into_diagnostic()?;
    let mut command = Command::new(executable());
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut prover = match command.spawn() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            bail!("`{PROVER}` is not installed: {HOW_TO_GET_THE_PROVER}");
        }
        started => started
            .into_diagnostic()
            .wrap_err("cannot start the prover")?,
    };
    // One that ends before it has read the request says why on stderr.
    let _ = prover
        .stdin
        .take()
        .map(|mut stdin| stdin.write_all(&request));
    let output = prover.wait_with_output().into_diagnostic()?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        match said.trim() {
            "" => {
                bail!("the prover ended with {}", output.status);
            }
            said => {
                bail!("{}", printable(said));
            }
        }
    }
    serde_json::from_slice(&output.stdout)
        .into_diagnostic()
        .wrap_err("cannot read the prover's answer")
}

/// The prover beside this program, or else the one on the PATH.
fn executable() -> PathBuf {
    let beside = std::env::current_exe().map(|own| own.with_file_name(PROVER));
    beside
        .ok()
        .filter(|path| path.is_file())
        .unwrap_or(PROVER.into())
}
