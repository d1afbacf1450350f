//! Tests on the hosts of URLs, and on IP addresses.

use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;
use url::{Host, Url};

use crate::Truth;

/// Where a URL leads.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Destination {
    /// In lower case.
    pub scheme: String,
    /// In lower-case ASCII, with no final dot.
    pub host: String,
    /// As written, or else the scheme's own.
    pub port: Option<u16>,
}

impl Destination {
    /// Reads a URL, provided that browsers and RFC 3986 parsers find the same host in it.
    pub fn parse(text: &str) -> Option<Self> {
        if text.contains(|c: char| c == '\\' || c.is_whitespace() || c.is_control()) {
            return None;
        }
        let url = Url::parse(text).ok()?;
        let authority = text
            .get(url.scheme().len()..)?
            .strip_prefix("://")?
            .split(['/', '?', '#'])
            .next()?;
        Some(Self {
            scheme: url.scheme().into(),
            host: plain_host(split_port(authority).0).filter(|_| !authority.contains('@'))?,
            port: url.port_or_known_default(),
        })
    }
}

fn split_port(authority: &str) -> (&str, Option<&str>) {
    match authority.rsplit_once(':') {
        Some((host, port)) if !port.contains(']') => (host, Some(port)),
        _ => (authority, None),
    }
}

/// A host in its one comparable form, unless it is written in a way that parsers read differently:
/// percent-encoded, as a non-canonical number, or with letters that the IDNA versions disagree on.
pub(super) fn plain_host(written: &str) -> Option<String> {
    let written = written.strip_suffix('.').unwrap_or(written).to_lowercase();
    match Host::parse(&written).ok()? {
        Host::Ipv6(address) => Some(
            address
                .to_ipv4_mapped()
                .map_or_else(|| format!("[{address}]"), |v4| v4.to_string()),
        ),
        Host::Ipv4(address) => Some(address.to_string()).filter(|canonical| *canonical == written),
        Host::Domain(ascii) => {
            let is_label = |label: &str| {
                !label.is_empty()
                    && label
                        .bytes()
                        .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
            };
            let faithful = ascii == written
                || (!written.contains(['ß', 'ς', '\u{200c}', '\u{200d}'])
                    && url::quirks::domain_to_unicode(&ascii) == written);
            (faithful && ascii.split('.').all(is_label)).then_some(ascii)
        }
    }
}

/// `example.com`, `*.example.com` (any subdomain, but not the domain itself) or `*`, optionally
/// with a scheme before it and a port after it.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct HostPattern {
    /// The one scheme; without it, those of [`Self::WEB_SCHEMES`].
    pub scheme: Option<String>,
    /// The host or, with `wildcard`, how it ends: `.example.com`, or nothing for `*`.
    pub host: String,
    /// Whether the pattern starts with `*`.
    pub wildcard: bool,
    /// The one port; without it, any.
    pub port: Option<u16>,
}

/// A host pattern that could not be read.
#[derive(Debug, thiserror::Error)]
#[error("write a host as `example.com`, or its subdomains as `*.example.com`, with no path")]
pub struct BadHostPattern;

impl HostPattern {
    /// The schemes that a pattern with none of its own speaks for.
    pub const WEB_SCHEMES: [&str; 4] = ["http", "https", "ws", "wss"];

    /// Whether a URL leads to this host. The right host under an unexpected scheme is unknown.
    pub fn matches(&self, destination: &Destination) -> Truth {
        if !self.matches_host(&destination.host)
            || self.port.is_some_and(|port| Some(port) != destination.port)
        {
            return Truth::False;
        }
        match &self.scheme {
            Some(scheme) => (*scheme == destination.scheme).into(),
            None if Self::WEB_SCHEMES.contains(&destination.scheme.as_str()) => Truth::True,
            None => Truth::Unknown,
        }
    }

    /// Whether a host, in the form of [`Destination::host`], is this one.
    pub fn matches_host(&self, host: &str) -> bool {
        if self.wildcard {
            host.ends_with(&self.host)
        } else {
            host == self.host
        }
    }
}

impl FromStr for HostPattern {
    type Err = BadHostPattern;

    fn from_str(text: &str) -> Result<Self, BadHostPattern> {
        let (scheme, authority) = text
            .split_once("://")
            .map_or((None, text), |(scheme, rest)| (Some(scheme), rest));
        if scheme.is_some_and(|scheme| Url::parse(&format!("{scheme}://host")).is_err()) {
            return Err(BadHostPattern);
        }
        let (written, port) = split_port(authority);
        let host = match written.strip_prefix("*.") {
            Some(domain) => plain_host(domain).map(|domain| format!(".{domain}")),
            None if written == "*" => Some(String::new()),
            None => plain_host(written),
        };
        Ok(Self {
            scheme: scheme.map(str::to_ascii_lowercase),
            host: host.ok_or(BadHostPattern)?,
            wildcard: written.starts_with('*'),
            port: port
                .map(str::parse)
                .transpose()
                .map_err(|_| BadHostPattern)?,
        })
    }
}

/// Whether `text` is an address in one of the networks. An IPv4 address also counts in its IPv6 form.
pub(super) fn within_networks(text: &str, networks: &[IpNet]) -> Truth {
    let within = |address: IpAddr| {
        networks
            .iter()
            .any(|it| it.contains(&address) || it.contains(&address.to_canonical()))
    };
    text.parse().ok().map(within).into()
}
