//! What there is to gate on this machine, and under which policies.

use std::path::{Path, PathBuf};

use portcullis_judge::draft::draft;
use portcullis_schema::Catalogue;

use crate::Host;
use crate::error::Result;
use crate::settings::{Folders, Installation, Plan, Server, servers};

/// The packages and programs that a shipped policy is written for, and whether it needs `$PROJECT`.
const KNOWN_SERVERS: [(&str, &str, bool); 6] = [
    (
        "@modelcontextprotocol/server-filesystem",
        "filesystem",
        true,
    ),
    ("mcp-server-filesystem", "filesystem", true),
    ("mcp-server-git", "git", true),
    ("mcp-server-fetch", "fetch", false),
    ("@modelcontextprotocol/server-github", "github", false),
    ("mcp-server-github", "github", false),
];

/// An MCP server, and whose it is.
#[derive(Clone, Debug)]
pub struct Found {
    /// The host that starts it, unless that is a client with no hook.
    pub host: Option<Host>,
    /// The server.
    pub server: Server,
}

/// What can be done for a server.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Treatment {
    /// It is behind the proxy already.
    Wrapped,
    /// It cannot be wrapped, for this reason.
    Left(&'static str),
    /// It gets a shipped policy.
    Shipped {
        /// The policy's name.
        name: &'static str,
        /// The folder that the server was given, which becomes `$PROJECT`.
        project: Option<String>,
    },
    /// It gets the policy in this file, which is drafted if it is not there.
    Own(PathBuf),
}

/// The servers of these hosts and of the clients with no hook. A file that two hosts read counts once.
pub fn servers(hosts: &[Host], folders: &Folders) -> Result<Vec<Found>> {
    let mut found: Vec<Found> = Vec::new();
    for host in hosts.iter().copied().map(Some).chain([None]) {
        let listed = match host {
            Some(host) => servers::of(host, folders)?,
            None => servers::of_other_clients(folders)?,
        };
        for server in listed {
            if !found.iter().any(|known| known.server.is(&server)) {
                found.push(Found { host, server });
            }
        }
    }
    Ok(found)
}

impl Found {
    /// What can be done for it. Drafted policies go into the gate's `home`, which is closed to agents.
    pub fn treatment(&self, home: &Path) -> Treatment {
        if self.server.proxy().is_some() {
            return Treatment::Wrapped;
        }
        let Some(command) = self.server.command() else {
            return Treatment::Left("it is not started by a command");
        };
        let is_line = |program: &String| program.contains(' ') && !Path::new(program).is_file();
        if command.first().is_some_and(is_line) {
            return Treatment::Left("its `command` holds arguments, which belong in `args`");
        }
        self.shipped(&command).unwrap_or_else(|| {
            let is_odd = |letter: char| !letter.is_alphanumeric() && letter != '-';
            let name = self.server.name.replace(is_odd, "_");
            Treatment::Own(home.join(format!("policies/{name}.toml")))
        })
    }

    fn shipped(&self, command: &[String]) -> Option<Treatment> {
        let mut known = KNOWN_SERVERS.into_iter();
        let (package, name, needs_project) =
            known.find(|(package, ..)| command.iter().any(|word| names(word, package)))?;
        let after = command
            .iter()
            .skip_while(|word| !names(word, package))
            .skip(1);
        let folders: Vec<_> = after
            .filter(|word| needs_project && !word.starts_with('-') && *word != ".")
            .collect();
        // Editors and desktop clients start their servers in a folder of their own.
        let starts_in_project = self.host.is_some_and(|host| host != Host::Cursor);
        let project = match folders.as_slice() {
            [] if starts_in_project || !needs_project => None,
            [folder] if Path::new(folder).is_absolute() => Some((*folder).clone()),
            // The shipped policy would deny the work that the server is there for.
            _ => return None,
        };
        Some(Treatment::Shipped { name, project })
    }

    /// Plans the treatment. A policy that must be drafted is drafted from `tools`.
    pub fn plan(
        &self,
        plan: &mut Plan,
        installation: &Installation,
        tools: &Catalogue,
    ) -> Result<()> {
        let (policy, project) = match self.treatment(&installation.home) {
            Treatment::Wrapped => return self.server.mend(plan, installation),
            Treatment::Left(_) => return Ok(()),
            Treatment::Shipped { name, project } => (format!("shipped:{name}").into(), project),
            Treatment::Own(file) => {
                if plan.text(&file)?.is_none() {
                    plan.put(&file, Some(draft(tools)))?;
                }
                (file, None)
            }
        };
        let proxy =
            installation.proxy(self.host, &self.server.name, &policy, project.as_deref())?;
        self.server.wrap(plan, proxy)
    }
}

/// Whether a word of a command is this package, perhaps with a version, or a path to this program.
fn names(word: &str, package: &str) -> bool {
    let is_versioned = |rest: &str| rest.is_empty() || rest.starts_with(['@', '=']);
    word.strip_prefix(package).is_some_and(is_versioned)
        || word.ends_with(&format!("bin/{package}"))
}
