//! `proxy`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use miette::{IntoDiagnostic, Result};
use portcullis_gate::{Gate, GateOptions, PolicyFile, Presented};
use portcullis_gate_core::Call;
use portcullis_proxy::upstream::{SecretConfig, Upstream, UpstreamConfig};
use portcullis_proxy::{Settings, stdio};

use crate::options::Global;
use crate::output::{self, Exit};

/// Programs that run a package or script, which then names the server better than they do.
const LAUNCHERS: [&str; 6] = ["bunx", "node", "npx", "python", "python3", "uvx"];
/// Their flags that are known to take no value.
const SWITCHES: [&str; 5] = ["--yes", "-m", "-q", "-u", "-y"];

#[derive(clap::Args)]
pub struct Args {
    /// The policy file, or `shipped:NAME`. Edits take effect at once
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// The agent's name in policies and receipts
    #[arg(long, default_value = Call::LOCAL_AGENT, value_parser = NonEmptyStringValueParser::new())]
    agent: String,
    /// The server's name in policies and receipts [default: taken from its command or URL]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    server: Option<String>,
    /// The session whose trusted values and labels apply [default: the capability's root, or else the agent's own]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    session: Option<String>,
    /// A capability that each call must also pass. It names the agent, in place of --agent
    #[arg(long, value_name = "FILE")]
    capability: Option<PathBuf>,
    /// `$PROJECT` in the policy [default: the working folder]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// How long a held call waits before the agent is told to repeat it. Most clients give up at 60s
    #[arg(long, value_name = "DURATION", default_value = "50s", value_parser = humantime::parse_duration)]
    hold_wait: Duration,
    /// The largest message, in either direction
    #[arg(long, value_name = "BYTES", default_value_t = stdio::DEFAULT_MAX_MESSAGE)]
    max_message: usize,
    #[command(flatten)]
    remote: RemoteArgs,
    /// The command that starts the MCP server
    #[arg(
        last = true,
        required_unless_present = "upstream",
        conflicts_with = "upstream"
    )]
    command: Vec<OsString>,
}

/// A server that is reached over HTTP.
#[derive(clap::Args)]
pub struct RemoteArgs {
    /// The URL of an MCP server that speaks Streamable HTTP
    #[arg(long, value_name = "URL")]
    upstream: Option<String>,
    /// The environment variable that holds its bearer token
    #[arg(long, value_name = "VARIABLE", requires = "upstream")]
    bearer_env: Option<String>,
    /// The file that holds its bearer token
    #[arg(long, value_name = "FILE", requires = "upstream", conflicts_with = "bearer_env", value_parser = absolute)]
    bearer_file: Option<PathBuf>,
    /// A header for it, whose secret value is in an environment variable. May be repeated
    #[arg(long, value_name = "NAME=VARIABLE", requires = "upstream", value_parser = header)]
    header_env: Vec<(String, SecretConfig)>,
}

impl RemoteArgs {
    /// The server, under `name` or else under its host's.
    pub fn config(self, name: Option<String>) -> Option<BTreeMap<String, UpstreamConfig>> {
        let url = self.upstream?;
        let name = name.unwrap_or_else(|| UpstreamConfig::name_for(&url));
        let from_file = self.bearer_file.map(SecretConfig::File);
        let config = UpstreamConfig {
            url: Some(url),
            bearer: self.bearer_env.map(SecretConfig::Env).or(from_file),
            headers: self.header_env.into_iter().collect(),
            ..UpstreamConfig::default()
        };
        Some([(name, config)].into())
    }
}

fn absolute(path: &str) -> std::io::Result<PathBuf> {
    std::path::absolute(path)
}

fn header(text: &str) -> Result<(String, SecretConfig), &'static str> {
    let (name, variable) = text.split_once('=').ok_or("write it as NAME=VARIABLE")?;
    Ok((name.into(), SecretConfig::Env(variable.into())))
}

/// The words after `--`.
#[derive(clap::Args)]
pub struct ServerArgs {
    /// The command that starts the MCP server
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl ServerArgs {
    pub fn command(&self) -> Result<Command> {
        command(&self.command)
    }
}

fn command(words: &[OsString]) -> Result<Command> {
    let Some((program, arguments)) = words.split_first() else {
        miette::bail!("give the server's command after `--`");
    };
    let mut command = Command::new(program);
    command.args(arguments);
    Ok(command)
}

enum Server {
    Local(Box<Command>),
    Remote(Upstream),
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let remote = self.remote.config(self.server.clone()).unwrap_or_default();
        let (name, server) = match Upstream::load(&remote, Path::new(""))
            .into_diagnostic()?
            .pop()
        {
            Some(upstream) => (upstream.name().to_owned(), Server::Remote(upstream)),
            None => {
                let command = command(&self.command)?;
                let name = self.server.unwrap_or_else(|| server_name(&command));
                (name, Server::Local(command.into()))
            }
        };
        let settings = Settings {
            agent: self.agent,
            server: name,
            session: self.session,
            hold_wait: self.hold_wait,
            warn: Arc::new(|text| output::remark(format_args!("portcullis: {text}"))),
            caller: None,
        };
        let secrets = remote.values().flat_map(|it| it.secret_files());
        let options = GateOptions {
            label: Some(settings.server.clone()),
            project: self.project,
            capability: self.capability.as_deref().map(Presented::from_file),
            secrets: secrets.map(Into::into).collect(),
            ..GateOptions::new("proxy")
        };
        let policy = PolicyFile::open(&self.policy);
        let gate = Arc::new(Gate::open(global.home()?, policy, options).into_diagnostic()?);

        let ran = match server {
            Server::Local(command) => stdio::run(gate, settings, *command, self.max_message),
            Server::Remote(upstream) => stdio::bridge(gate, settings, &upstream, self.max_message),
        };
        ran.into_diagnostic()?;
        Ok(Exit::Yes)
    }
}

/// The program's name, or what it launches. Other arguments may be secrets, and are never used.
fn server_name(server: &Command) -> String {
    let program = server.get_program();
    let program = Path::new(program).file_name().unwrap_or(program);
    let program = program.to_string_lossy();
    let mut words = server.get_args().map(OsStr::to_string_lossy);
    let launched = words
        .find(|word| !SWITCHES.contains(&word.as_ref()))
        .filter(|word| LAUNCHERS.contains(&program.as_ref()) && !word.starts_with('-'));
    let Some(launched) = launched else {
        return program.into_owned();
    };
    // A new version is the same server, so that its changed definitions are noticed.
    match launched.rsplit_once('@').or(launched.split_once("==")) {
        Some((name, version)) if !name.is_empty() && !version.contains('/') => name.into(),
        _ => launched.into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_a_server_after_what_its_command_runs() {
        for (command, name) in [
            ("/opt/bin/mcp-server-git --repository .", "mcp-server-git"),
            ("npx -y @scope/server@1.2.3 /data", "@scope/server"),
            ("npx @scope/server", "@scope/server"),
            ("uvx mcp-server-git==2026.1.1", "mcp-server-git"),
            ("python3 -m mcp_server_time", "mcp_server_time"),
            (
                "node /lib/@scope/server/index.js",
                "/lib/@scope/server/index.js",
            ),
            ("npx --token secret server", "npx"),
            ("docker run -e TOKEN=secret image", "docker"),
        ] {
            let words: Vec<_> = command.split(' ').collect();
            assert_eq!(server_name(Command::new(words[0]).args(&words[1..])), name);
        }
    }
}
