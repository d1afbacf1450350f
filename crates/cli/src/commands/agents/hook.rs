//! `hook`.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use portcullis_gate::Home;
use portcullis_hooks::Host;
use portcullis_hooks::hook::{DEFAULT_HOLD_WAIT, DEFAULT_POLICY, Hook};

use crate::commands::remote::{RemoteArgs, local_only};
use crate::options::Global;
use crate::output::Exit;

#[derive(clap::Args)]
#[command(group(local_only(["policy", "agent", "project"])))]
pub struct Args {
    /// claude-code, codex, cursor, gemini, copilot or openclaw
    host: Host,
    /// The policy file, or `shipped:NAME`
    #[arg(long, value_name = "FILE", default_value = DEFAULT_POLICY)]
    policy: PathBuf,
    /// The agent's name in policies and receipts [default: the host's]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    agent: Option<String>,
    /// `$PROJECT` in the policy [default: the folder that the host was started in]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// How long a held call waits for an open console. Keep it 10s under the host's timeout
    #[arg(long, value_name = "DURATION", default_value = DEFAULT_HOLD_WAIT, value_parser = humantime::parse_duration)]
    hold_wait: Duration,
    #[command(flatten)]
    remote: RemoteArgs,
}

impl Args {
    pub fn run(self, global: &Global) -> Exit {
        let Self {
            host,
            policy,
            agent,
            project,
            hold_wait,
            remote,
        } = self;
        let home = global
            .home
            .as_ref()
            .map_or_else(Home::from_environment, Home::at);
        let hook = Hook {
            host,
            agent,
            policy,
            project,
            hold_wait,
        };
        let status = match remote.connect() {
            Some(client) => hook.run_remote(client),
            None => hook.run(home),
        };
        // Hosts block on status 2 only. They take 1 for a broken hook, and run the call.
        match status {
            0 => Exit::Yes,
            _ => Exit::Undetermined,
        }
    }
}
