//! Calls that reach the gate again on their way, and must be held and charged only there.
//!
//! A name proves nothing by itself. Whatever cannot be confirmed is judged by the hook as well.

use portcullis_gate::Home;

use super::enforce::is_served;
use super::payload::{Place, Request};
use super::surroundings::workspace;
use crate::Host;
use crate::settings::{Folders, Server, hooks, servers};

pub(super) fn is_judged_later(host: Host, request: &Request, place: &Place, home: &Home) -> bool {
    let name = request.call.name();
    let folders = || Folders::from_environment(workspace(host, place)).ok();
    // Cursor asks about an MCP call twice, and names the server only the second time.
    if host == Host::Cursor && name.starts_with("MCP:") {
        return folders().is_some_and(|folders| hooks::covers_cursor_mcp(&folders));
    }
    if request.is_foreign {
        return false;
    }
    let (name, separator) = match host {
        Host::ClaudeCode | Host::Codex | Host::Cursor | Host::Gemini => {
            (name.strip_prefix("mcp__"), "__")
        }
        Host::Copilot => (Some(name).filter(|name| name.contains('-')), "-"),
        Host::OpenClaw => return false,
    };
    let Some((name, folders)) = name.and_then(|name| Some((name, folders()?))) else {
        return false;
    };
    let Ok(servers) = servers::of(host, &folders) else {
        return false;
    };
    // Every server that the name could mean must be behind a proxy, whichever one the host prefers.
    let meant = servers.iter().filter_map(|server| {
        let prefix = plain(&format!("{}{separator}", server.name));
        let (start, tool) = name.split_at_checked(prefix.len())?;
        (plain(start) == prefix).then_some((server, tool))
    });
    let meant: Vec<_> = meant.collect();
    let is_stated = |server: &Server| {
        let stated = request.call.server.as_deref();
        stated.is_none_or(|stated| plain(stated) == plain(&server.name))
    };
    meant.iter().any(|(server, _)| is_stated(server))
        && meant
            .iter()
            .all(|(server, tool)| is_proxied(server, tool, home))
}

/// Whether this executable is the server's proxy, runs now, and has seen the server offer the tool.
fn is_proxied(server: &Server, tool: &str, home: &Home) -> bool {
    let Some(proxy) = server.proxy().filter(|proxy| proxy.is_this_executable()) else {
        return false;
    };
    let (Some(name), Some(policy)) = (proxy.flag("--server"), proxy.flag("--policy")) else {
        return false;
    };
    let spellings = ["_", "-", "."].map(|letter| tool.replace('_', letter));
    is_served(home, name, policy, &spellings).unwrap_or(false)
}

/// Hosts replace the characters that their models do not accept in a tool's name.
fn plain(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
}
