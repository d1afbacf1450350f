//! `install` and `uninstall`.

use std::path::PathBuf;
use std::time::Duration;

use miette::{IntoDiagnostic, Result, bail};
use portcullis_gate::PolicyFile;
use portcullis_gate_core::text::printable;
use portcullis_hooks::Host;
use portcullis_hooks::hook::DEFAULT_POLICY;
use portcullis_hooks::settings::{Change, Folders, Installation, Plan, hooks};
use portcullis_hooks::survey::{self, Found};
use serde_json::json;
use similar::TextDiff;

use crate::commands::remote::{RemoteArgs, local_only};
use crate::options::Global;
use crate::output::{self, Exit};

/// OpenClaw gives a plugin ten minutes at most, and the hook needs some of them.
const MAX_HOLD_WAIT: Duration = Duration::from_secs(9 * 60);
const DEFAULT_HOLD_WAIT: Duration = Duration::from_secs(50);

#[derive(clap::Args)]
#[command(group(local_only(["policy"])))]
pub struct Args {
    /// claude-code, codex, cursor, gemini, copilot or openclaw
    host: Host,
    #[command(flatten)]
    hook: HookArgs,
    #[command(flatten)]
    remote: RemoteArgs,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct Removal {
    /// claude-code, codex, cursor, gemini, copilot or openclaw
    #[arg(required_unless_present = "all")]
    host: Option<Host>,
    /// Every host, and the servers of Claude Desktop and VS Code
    #[arg(long, conflicts_with = "host")]
    all: bool,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
}

/// What an installed hook runs with.
#[derive(clap::Args)]
pub struct HookArgs {
    /// The hooks' policy [default: the one installed before, or shipped:coding-agent]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// How long a held call waits for an open console [default: as installed before, or 50s]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    hold_wait: Option<Duration>,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let (host, folders) = (self.host, folders()?);
        let mut installation = self.hook.installation(global, Some(host), &folders)?;
        if let Some(flags) = self.remote.flags()? {
            installation.remote = flags;
        }
        let mut plan = Plan::default();
        hooks::install(&mut plan, host, &folders, &installation).into_diagnostic()?;
        carry_out(&plan, self.dry_run, global)?;
        if !self.dry_run && !global.json {
            output::line(next_step(host))?;
        }
        Ok(Exit::Yes)
    }
}

impl Removal {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let folders = folders()?;
        let hosts = self.host.map_or(Host::ALL.to_vec(), |host| vec![host]);
        let mut plan = Plan::default();
        for Found { host, server } in survey::servers(&hosts, &folders).into_diagnostic()? {
            // A proxy that was set up for another agent is not one host's to remove.
            let is_hosts = |host: Host| {
                server
                    .proxy()
                    .is_some_and(|it| it.flag("--agent") == Some(host.name()))
            };
            if self.all || host.is_some_and(is_hosts) {
                server.unwrap(&mut plan).into_diagnostic()?;
            }
        }
        for host in hosts {
            hooks::uninstall(&mut plan, host, &folders).into_diagnostic()?;
        }
        carry_out(&plan, self.dry_run, global).map(|()| Exit::Yes)
    }
}

impl HookArgs {
    /// Flags that are left out keep their installed values, so that a repeat never loosens a policy.
    pub fn installation(
        &self,
        global: &Global,
        host: Option<Host>,
        folders: &Folders,
    ) -> Result<Installation> {
        let installed = host.map(|host| hooks::installed(host, folders)).transpose();
        let installed = installed.into_diagnostic()?.flatten();
        let earlier = |flag| installed.as_ref()?.invocation.flag(flag);

        let policy = self.policy.clone().or(earlier("--policy").map(Into::into));
        let snapshot = PolicyFile::open(policy.unwrap_or(DEFAULT_POLICY.into())).current();
        if let Some(error) = &snapshot.load.error {
            bail!("this policy would deny every call: {error}");
        }
        let earlier_wait =
            earlier("--hold-wait").and_then(|text| humantime::parse_duration(text).ok());
        let hold_wait = self.hold_wait.or(earlier_wait).unwrap_or(DEFAULT_HOLD_WAIT);
        if hold_wait > MAX_HOLD_WAIT {
            bail!(
                "--hold-wait may be 9m at most. A hold outlasts it, and the agent can repeat the call"
            );
        }
        let remote = ["--url", "--credentials", "--ca"]
            .into_iter()
            .filter(|_| self.policy.is_none())
            .filter_map(|flag| Some([flag, earlier(flag)?]));
        Ok(Installation {
            remote: remote.flatten().map(Into::into).collect(),
            executable: std::env::current_exe().into_diagnostic()?,
            home: global.home()?.path().into(),
            policy: snapshot.name.clone().into(),
            hold_wait,
        })
    }
}

/// The user's folders, with the working folder as the project.
pub fn folders() -> Result<Folders> {
    Folders::from_environment(std::env::current_dir().ok()).into_diagnostic()
}

fn carry_out(plan: &Plan, dry_run: bool, global: &Global) -> Result<()> {
    if dry_run {
        return show(plan, global);
    }
    plan.apply().into_diagnostic()?;
    report(plan, global)
}

/// Prints what a plan would do.
pub fn show(plan: &Plan, global: &Global) -> Result<()> {
    for change in plan.changes() {
        let [before, after] =
            [&change.before, &change.after].map(|text| text.as_deref().unwrap_or_default());
        // The lines around a change may hold a server's credentials.
        let diff = TextDiff::from_lines(before, after);
        let diff = diff
            .unified_diff()
            .context_radius(0)
            .missing_newline_hint(false)
            .to_string();
        if global.json {
            output::json(
                &json!({ "file": change.path, "change": kind(change), "made": false, "diff": diff }),
            )?;
        } else {
            output::line(format_args!(
                "\nTo be {}: {}",
                kind(change),
                change.path.display()
            ))?;
            let mut lines = diff.lines().filter(|line| !line.starts_with("@@"));
            lines.try_for_each(|line| output::line(printable(&line.replace('\t', "    "))))?;
        }
    }
    say_if_empty(plan, global)
}

/// Prints what a plan did.
pub fn report(plan: &Plan, global: &Global) -> Result<()> {
    for change in plan.changes() {
        if global.json {
            output::json(&json!({ "file": change.path, "change": kind(change), "made": true }))?;
        } else {
            output::line(format_args!("{:<8}{}", kind(change), change.path.display()))?;
        }
    }
    say_if_empty(plan, global)
}

fn say_if_empty(plan: &Plan, global: &Global) -> Result<()> {
    if global.json || plan.changes().next().is_some() {
        return Ok(());
    }
    output::line("There is nothing to change.")
}

fn kind(change: &Change) -> &'static str {
    match (&change.before, &change.after) {
        (None, _) => "created",
        (_, None) => "removed",
        (Some(_), Some(_)) => "changed",
    }
}

/// What the user must do before a host runs the hooks.
pub fn next_step(host: Host) -> String {
    let step = match host {
        Host::Codex => "restart it, and trust the hooks under /hooks. Until then it skips them",
        Host::Gemini => "restart it. It skips all hooks in a folder that you have not trusted",
        Host::OpenClaw => "restart its gateway",
        Host::ClaudeCode | Host::Cursor | Host::Copilot => "restart it",
    };
    format!("{host}: {step}.")
}
