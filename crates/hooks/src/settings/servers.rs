//! The MCP servers in the hosts' settings, and putting the proxy in front of them.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::document::read;
use super::invocation::{is_gate, text};
use super::{Folders, Installation, Invocation, Plan};
use crate::Host;
use crate::error::Result;

/// One MCP server, as a settings file defines it.
#[derive(Clone, Debug)]
pub struct Server {
    /// Its name in the settings.
    pub name: String,
    /// The file.
    pub file: PathBuf,
    /// Its settings.
    pub entry: Value,
    /// The keys under which the file lists it.
    keys: Vec<String>,
}

/// Every server that a host's settings define, for the user and for the project.
pub fn of(host: Host, folders: &Folders) -> Result<Vec<Server>> {
    let (user_file, project_files): (_, &[&str]) = match host {
        Host::ClaudeCode => (folders.claude_state(), &[".mcp.json"]),
        Host::Codex => (
            folders.of(host).join("config.toml"),
            &[".codex/config.toml"],
        ),
        Host::Cursor => (folders.of(host).join("mcp.json"), &[".cursor/mcp.json"]),
        Host::Gemini => (
            folders.of(host).join("settings.json"),
            &[".gemini/settings.json"],
        ),
        Host::Copilot => (
            folders.of(host).join("mcp-config.json"),
            &[".mcp.json", ".github/mcp.json"],
        ),
        Host::OpenClaw => return Ok(Vec::new()),
    };
    let key = if host == Host::Codex {
        "mcp_servers"
    } else {
        "mcpServers"
    };
    let settings = read(&user_file)?;
    let mut servers = listed(&user_file, &settings, &[key]);
    // Hosts also look in the folders above the one that they start in.
    for folder in folders
        .project
        .iter()
        .flat_map(|project| project.ancestors())
    {
        if let (Host::ClaudeCode, Some(folder)) = (host, folder.to_str()) {
            servers.extend(listed(&user_file, &settings, &["projects", folder, key]));
        }
        for file in project_files.iter().map(|name| folder.join(name)) {
            if file != user_file {
                servers.extend(listed(&file, &read(&file)?, &[key]));
            }
        }
    }
    Ok(servers)
}

/// The servers of the clients that have no hook: Claude Desktop and VS Code.
pub fn of_other_clients(folders: &Folders) -> Result<Vec<Server>> {
    let settings = dirs::config_dir().unwrap_or_else(|| folders.user.join(".config"));
    let mut files = vec![
        (
            settings.join("Claude/claude_desktop_config.json"),
            "mcpServers",
        ),
        (settings.join("Code/User/mcp.json"), "servers"),
    ];
    files.extend(
        folders
            .project
            .iter()
            .map(|project| (project.join(".vscode/mcp.json"), "servers")),
    );
    let mut servers = Vec::new();
    for (file, key) in files {
        servers.extend(listed(&file, &read(&file)?, &[key]));
    }
    Ok(servers)
}

fn listed(file: &Path, settings: &Value, keys: &[&str]) -> Vec<Server> {
    let list = keys.iter().try_fold(settings, |value, key| value.get(key));
    let entries = list.and_then(Value::as_object).into_iter().flatten();
    let servers = entries.map(|(name, entry)| Server {
        name: name.clone(),
        file: file.into(),
        entry: entry.clone(),
        keys: keys
            .iter()
            .map(|key| (*key).into())
            .chain([name.clone()])
            .collect(),
    });
    servers.collect()
}

impl Server {
    /// The command line that starts it, unless it is reached over the network.
    pub fn command(&self) -> Option<Vec<String>> {
        let is_remote = ["url", "httpUrl"]
            .iter()
            .any(|key| self.entry.get(key).is_some());
        let program = self.entry.get("command").filter(|_| !is_remote)?;
        let arguments = self
            .entry
            .get("args")
            .map_or(Some(&[][..]), |it| it.as_array().map(Vec::as_slice))?;
        let words = [program].into_iter().chain(arguments);
        words.map(|word| word.as_str().map(Into::into)).collect()
    }

    /// The process that its host would start, except that no `${NAME}` is filled in.
    pub fn process(&self) -> Option<Command> {
        let words = self.command()?;
        let (program, arguments) = words.split_first()?;
        let mut process = Command::new(program);
        let variables = self
            .entry
            .get("env")
            .and_then(Value::as_object)
            .into_iter()
            .flatten();
        process
            .args(arguments)
            .envs(variables.filter_map(|(name, value)| Some((name, value.as_str()?))));
        if let Some(folder) = self.entry.get("cwd").and_then(Value::as_str) {
            process.current_dir(folder);
        }
        Some(process)
    }

    /// The proxy's part of its command line, if it is wrapped.
    pub fn proxy(&self) -> Option<Invocation> {
        let words = self.command()?;
        let own = words.split(|word| word == "--").next()?;
        let is_proxy =
            matches!(own, [program, command, ..] if is_gate(program) && command == "proxy");
        (is_proxy && own.len() + 1 < words.len()).then(|| Invocation(own.to_vec()))
    }

    /// Whether this is the same entry of the same file.
    pub fn is(&self, other: &Self) -> bool {
        self.file == other.file && self.keys == other.keys
    }

    /// Plans to start the server through a proxy.
    pub(crate) fn wrap(&self, plan: &mut Plan, Invocation(mut words): Invocation) -> Result<()> {
        words.push("--".into());
        words.extend(self.command().into_iter().flatten().take(1));
        self.relaunch(plan, &words, 0)
    }

    /// Plans to point its proxy at the installed executable, if its own is gone.
    pub(crate) fn mend(&self, plan: &mut Plan, installation: &Installation) -> Result<()> {
        if !self.proxy().is_some_and(|proxy| proxy.is_missing()) {
            return Ok(());
        }
        self.relaunch(plan, &[text(&installation.executable)?.into()], 0)
    }

    /// Plans to start the server without its proxy.
    pub fn unwrap(&self, plan: &mut Plan) -> Result<()> {
        let (Some(Invocation(proxy)), Some(words)) = (self.proxy(), self.command()) else {
            return Ok(());
        };
        let program: Vec<_> = words.into_iter().skip(proxy.len() + 1).take(1).collect();
        self.relaunch(plan, &program, proxy.len() + 1)
    }

    /// Puts `words` in place of the command and its first `dropped` arguments.
    fn relaunch(&self, plan: &mut Plan, words: &[String], dropped: usize) -> Result<()> {
        let Some((command, added)) = words.split_first() else {
            return Ok(());
        };
        let keys: Vec<_> = self.keys.iter().map(String::as_str).collect();
        plan.edit(&self.file, |document| {
            document.relaunch(&keys, command, dropped, added)
        })
    }
}
