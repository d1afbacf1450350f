//! `serve`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use miette::{IntoDiagnostic, Result, bail};
use portcullis_gate::{Gate, GateError, GateOptions, PolicyFile};
use portcullis_proxy::service::access::Keys;
use portcullis_proxy::service::{self, Config, Views};
use portcullis_tui::model::Listed;
use portcullis_tui::source::{self, Viewer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::holds::object;
use super::proxy::RemoteArgs;
use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// The address and port. One that is not loopback needs TLS [default: 127.0.0.1:8787]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// The policy file, or `shipped:NAME`. Edits take effect at once
    #[arg(long, value_name = "FILE", required_unless_present = "config")]
    policy: Option<PathBuf>,
    /// The configuration file. Flags override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A `tools/list` result, against which the calls of the decisions API are checked
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
    /// `$PROJECT` in the policy [default: the working folder]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// The name of the --upstream server in policies and receipts [default: its host and port]
    #[arg(long, requires = "upstream", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    server: Option<String>,
    #[command(flatten)]
    remote: RemoteArgs,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let mut config = match &self.config {
            Some(path) => Config::read(path).into_diagnostic()?,
            None => Config::default(),
        };
        config.listen = self.listen.or(config.listen);
        config.tools = self.tools.or(config.tools);
        if let Some(upstream) = self.remote.config(self.server) {
            config.mcp.upstream = upstream;
        }
        let Some(policy) = self.policy.or(config.policy.clone()) else {
            bail!("give `--policy`, or `policy` in the configuration");
        };
        let options = GateOptions {
            project: self.project.or(config.project.clone()),
            settings: self
                .config
                .into_iter()
                .chain(config.tools.clone())
                .collect(),
            secrets: config.secret_files(),
            ..GateOptions::new("serve")
        };
        let gate = Gate::open(global.home()?, PolicyFile::open(policy), options);
        let gate = gate.into_diagnostic()?;
        let viewer = Viewer::new(global.desk()?, std::env::current_exe().ok());
        let views = HomeViews(Mutex::new(viewer.into_diagnostic()?));
        let has_keys = !Keys::open(global.desk()?)
            .into_diagnostic()?
            .list()
            .is_empty();

        // The service is of use whether or not anybody reads this.
        let listening = |url: &str| {
            let _ = if global.json {
                output::json(&json!({ "url": url }))
            } else if has_keys {
                output::line(format_args!("Listening on {url}"))
            } else {
                output::line(format_args!(
                    "Listening on {url}\nEvery caller needs a key: portcullis access issue --agent NAME"
                ))
            };
        };
        service::run(Arc::new(gate), config, Box::new(views), listening).into_diagnostic()?;
        Ok(Exit::Yes)
    }
}

/// Remote operators are shown what `holds` and the console show at home.
struct HomeViews(Mutex<Viewer>);

impl HomeViews {
    fn viewer(&self) -> MutexGuard<'_, Viewer> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Views for HomeViews {
    fn holds(&self) -> Result<Vec<Value>, GateError> {
        let holds = source::listed(self.viewer().desk(), false)?.into_iter();
        let object = |it: Listed| object(&it.record, it.record.hold.state_at(it.now), it.call);
        Ok(holds.map(object).collect())
    }

    fn hold(&self, id: &str) -> Result<Value, GateError> {
        let card = source::card(self.viewer().desk(), id)?;
        Ok(object(&card.record, card.state, card.call))
    }

    fn console(&self, request: &[u8]) -> Result<Box<RawValue>, GateError> {
        self.viewer().show(request)
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replacen("localhost:", "127.0.0.1:", 1)
        .parse()
        .map_err(|_| "give an IP address and a port, such as 127.0.0.1:8787")
}
