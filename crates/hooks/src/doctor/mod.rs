//! Whether the gate really stands where it should, and what it does not see.

mod switches;
mod trial;

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use portcullis_gate::{Desk, Home, PolicyFile};

use crate::Host;
use crate::error::Result;
use crate::hook::DEFAULT_POLICY;
use crate::settings::{Folders, Invocation, Plan, hooks};
use crate::survey::{self, Found, Treatment};

/// One thing that was found.
#[derive(Clone, Debug)]
pub struct Finding {
    /// A host, a server or `gate`.
    pub subject: String,
    /// How it stands.
    pub state: State,
    /// What was found. It may quote a settings file.
    pub text: String,
}

/// How something stands.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum State {
    /// It was tried or read, and is as it should be.
    Sound,
    /// It needs mending.
    Faulty,
    /// It is out of the gate's sight or reach.
    Ungated,
}

/// Reads the settings of every host that is present, and tries its hook. The trials leave no receipts in `home`.
pub fn examine(home: &Home, folders: &Folders) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |subject: &str, found: Result<Vec<(State, String)>>| {
        let found = found.unwrap_or_else(|error| vec![(State::Faulty, error.to_string())]);
        findings.extend(found.into_iter().map(|(state, text)| Finding {
            subject: subject.into(),
            state,
            text,
        }));
    };
    let hosts = folders.hosts();
    add("gate", Ok(vec![custody(home, folders)]));
    add("gate", Ok(store(home).into_iter().collect()));
    if hosts.is_empty() {
        add(
            "gate",
            Ok(vec![(
                State::Ungated,
                "no coding agent was found for this user".into(),
            )]),
        );
    }
    for &host in &hosts {
        add(host.name(), examine_host(host, folders));
    }
    match survey::servers(&hosts, folders) {
        Ok(servers) => {
            for found in servers {
                let client = found.host.map_or("MCP clients", Host::name);
                add(client, Ok(vec![examine_server(&found, home)]));
            }
        }
        Err(error) => add("MCP clients", Err(error)),
    }
    findings
}

/// Where receipts go. The URL is not shown, as it may hold a password.
fn store(home: &Home) -> Option<(State, String)> {
    let text = match home.store_url().ok()? {
        Some(_) => "its store is the PostgreSQL database that its `config.toml` names".into(),
        None => format!("its store is {}", home.store_path().display()),
    };
    Some((State::Sound, text))
}

/// Whether the gate's keys are out of the agents' reach.
fn custody(home: &Home, folders: &Folders) -> (State, String) {
    let owner = |path: &Path| path.metadata().ok().map(|metadata| metadata.uid());
    let agent = owner(&folders.user).unwrap_or(rustix::process::geteuid().as_raw());
    let shown = home.path().display();
    if agent != 0 && owner(home.path()).is_some_and(|gate| gate != agent) {
        return (
            State::Sound,
            format!("its home, {shown}, belongs to another OS user than the agents' own"),
        );
    }
    if let Some(Err(error)) = home.has_store().then(|| Desk::open(home.clone())) {
        return (
            State::Faulty,
            format!("its home cannot be used, so every call is denied: {error}"),
        );
    }
    let text = format!(
        "it runs as the agents' own OS user, so code that an allowed call runs can read the keys in {shown} and approve holds"
    );
    (State::Ungated, text)
}

fn examine_host(host: Host, folders: &Folders) -> Result<Vec<(State, String)>> {
    let fault = |text: String| (State::Faulty, text);
    let Some(hook) = hooks::installed(host, folders)? else {
        return Ok(vec![fault(format!(
            "it has no hook, so none of its tools is gated. Run `portcullis install {host}`"
        ))]);
    };
    hooks::require_loadable(&Plan::default(), host, folders)?;
    let mut found: Vec<_> = switches::faults(host, folders, &hook)?
        .into_iter()
        .map(fault)
        .collect();
    if let Some(url) = hook.invocation.flag("--url") {
        let text = format!("its hook asks the gate at {url}, which was not tried");
        found.extend([(State::Sound, text), (State::Ungated, unseen(host).into())]);
        return Ok(found);
    }
    let policy = hook.invocation.flag("--policy").unwrap_or(DEFAULT_POLICY);
    found.push(match policy_fault(policy) {
        Some(text) => fault(text),
        None => (
            State::Sound,
            format!(
                "its hook is in {}, with the policy {policy}",
                hooks::file(host, folders).display()
            ),
        ),
    });
    found.extend(trial::run(host, &hook)?);
    found.push((State::Ungated, unseen(host).into()));
    Ok(found)
}

fn examine_server(found: &Found, home: &Home) -> (State, String) {
    let named = format!(
        "the server `{}` in {}",
        found.server.name,
        found.server.file.display()
    );
    if let Some(proxy) = found.server.proxy() {
        return match proxy_fault(&proxy) {
            Some(fault) => (State::Faulty, format!("{named}: {fault}")),
            None => (State::Sound, format!("{named} is behind the proxy")),
        };
    }
    let cover = match found.host {
        Some(_) => "Only a hook can see its tool calls, and nothing checks its definitions",
        None => "Nothing sees its calls",
    };
    let text = match found.treatment(home.path()) {
        Treatment::Left(reason) => format!("{named} cannot be wrapped: {reason}. {cover}"),
        Treatment::Wrapped | Treatment::Shipped { .. } | Treatment::Own(_) => {
            format!("{named} is not wrapped. {cover}. Run `portcullis init`")
        }
    };
    (State::Ungated, text)
}

fn proxy_fault(proxy: &Invocation) -> Option<String> {
    if proxy.is_missing() {
        return Some(format!(
            "{} is gone, so it cannot start. Run `portcullis init`",
            proxy.program()
        ));
    }
    policy_fault(proxy.flag("--policy")?)
}

fn policy_fault(policy: &str) -> Option<String> {
    let error = PolicyFile::open(policy).current().load.error.clone()?;
    Some(format!("its policy denies every call: {error}"))
}

/// What a host does without asking its hooks.
fn unseen(host: Host) -> &'static str {
    match host {
        Host::ClaudeCode => {
            "files named with @ in a prompt, and sessions started with --bare or --safe-mode"
        }
        Host::Codex => {
            "its hosted web search, what it types into a running program, and all calls while the hook is not trusted in /hooks"
        }
        Host::Cursor => {
            "tab completion, and early prompts unless \"Block until hooks are ready\" is on"
        }
        Host::Gemini => {
            "all calls in a folder that it does not trust, and a call whose hook it has to kill"
        }
        Host::Copilot => "a call whose hook it has to kill",
        Host::OpenClaw => "arguments that another plugin rewrites after the gate has passed them",
    }
}
