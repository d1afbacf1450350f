//! What the gate's parsers make of a text: paths, a URL's destination, mail domains, an address.
//! Each result is written as a text again, so that automata can reason about it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use portcullis_gate_core::PathFacts;
use portcullis_gate_core::condition::{Destination, mail_domains};
use portcullis_gate_core::paths::{Folders, NoLinks};
use portcullis_gate_core::provenance::Mention;
use portcullis_gate_core::text::fold;

use super::{Need, TextTest, either, whole};

/// A path component other than `.` and `..`, as counterexamples spell it.
pub const PLAIN_NAME: &str = r"(?:\.?[^/.\x00]|\.\.[^/\x00])[^/\x00]*";
/// A domain or address, as counterexamples spell it.
pub const PLAIN_HOST: &str = r"(?:[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])";
/// What may follow a URL's authority.
pub const URL_TAIL: &str = r"(?:[/?#][^\s\\\p{Cc}]*)?";
/// A mailbox's part before the `@`, as counterexamples spell it.
pub const PLAIN_USER: &str = "[a-zA-Z0-9._+-]+";

/// How many folders deep a counterexample may go before it climbs out again with `..`.
const MAX_DETOUR: usize = 8;

/// True of a text that has some reading which matches `pattern` or, with `outside`, does not.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Parsed {
    pub reading: Reading,
    pub pattern: String,
    pub outside: bool,
    /// Among plain spellings, those of which some reading matches or, with `outside`, all do. It
    /// only guides the search for examples, so no proof rests on it.
    pub spelling: Option<String>,
}

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Reading {
    /// An absolute path without a final `/`, so the root is empty. Through links a text can have
    /// several.
    Path {
        resolved: bool,
        folded: bool,
    },
    /// Scheme, host and port, with a space between them.
    Url,
    MailDomain,
    /// `4` or `6`, then the address in binary.
    Address,
}

impl Reading {
    pub fn is_path(self) -> bool {
        matches!(self, Self::Path { .. })
    }

    /// Whether a text has at most one reading of this kind.
    pub fn is_single(self) -> bool {
        match self {
            Self::Url | Self::Address => true,
            Self::Path { .. } | Self::MailDomain => false,
        }
    }

    /// The readings of `text`, by the gate's own parsers, on a disk without links.
    pub fn of(self, text: &str, folders: &Folders) -> Vec<String> {
        match self {
            Self::Path { folded, .. } => {
                let links = &NoLinks;
                let readings = PathFacts { links, folders }.read(text).unwrap_or_default();
                let write = |path: &String| match path.trim_end_matches('/') {
                    path if folded => fold(path).into_owned(),
                    path => path.to_owned(),
                };
                readings.resolved.iter().map(write).collect()
            }
            Self::Url => Vec::from_iter(Destination::parse(text).map(|to| {
                let port = to.port.map(|port| port.to_string()).unwrap_or_default();
                format!("{} {} {port}", to.scheme, to.host)
            })),
            Self::MailDomain => mail_domains(text).unwrap_or_default(),
            Self::Address => Vec::from_iter(text.parse().ok().map(address_bits)),
        }
    }

    /// What every reading of this kind is like. Proofs rest on its leaving none out.
    pub fn domain(self) -> Need {
        let pattern = match self {
            Self::Path { .. } => "(?:/[^/]+)*",
            Self::Url => "[^ ]+ [^ ]+ [0-9]*",
            Self::MailDomain => ".+",
            Self::Address => "4[01]{32}|6[01]{128}",
        };
        (TextTest::Pattern(whole(pattern)), true)
    }

    /// The spellings that counterexamples use. An address is spelled by [`spell_address`] instead.
    pub fn plain_spelling(self) -> Option<String> {
        let pattern = match self {
            Self::Path { .. } => {
                let detour = |depth| format!(r"(?:/{PLAIN_NAME}){{{depth}}}(?:/\.\.){{{depth}}}");
                let detours = either((0..=MAX_DETOUR).map(detour));
                format!("{detours}(?:/{PLAIN_NAME})+")
            }
            Self::Url => format!("[a-z][a-z0-9+.-]*://{PLAIN_HOST}(?::[0-9]+)?{URL_TAIL}"),
            Self::MailDomain => {
                format!("{PLAIN_USER}@{PLAIN_HOST}(?:,{PLAIN_USER}@{PLAIN_HOST})*")
            }
            Self::Address => return None,
        };
        Some(whole(&pattern))
    }

    /// What a counterexample should look like if it can, best first.
    pub fn styles(self) -> &'static [&'static str] {
        match self {
            Self::Url => &[r"\Ahttps://[^/]+\.example(?:/|\z)", r"\Ahttps://"],
            Self::MailDomain => &[r"\.example\z"],
            Self::Path { .. } | Self::Address => &[],
        }
    }
}

/// How a counterexample writes a link or an address so that the gate finds it as written, best
/// first. The last is one that the tests on parsed text cannot read.
pub fn mention_styles(kind: Mention) -> &'static [&'static str] {
    match kind {
        Mention::Link => &[
            r"https://[a-z]+\.example",
            r"[a-z]+://[a-z0-9-]+(?:\.[a-z0-9-]+)*(?::[0-9]+)?(?:/[\w./?=&-]*\w)?",
            r"https://a%2e[a-z]+\.example",
        ],
        Mention::Address => &[
            r"[a-z]+@[a-z]+\.example",
            r"[\w.+-]+@(?:[a-z0-9-]+\.)+[a-z]{2,}",
            r"a%[a-z]+@[a-z]+\.example",
        ],
    }
}

pub fn address_bits(address: IpAddr) -> String {
    match address {
        IpAddr::V4(address) => format!("4{:032b}", address.to_bits()),
        IpAddr::V6(address) => format!("6{:0128b}", address.to_bits()),
    }
}

pub fn spell_address(bits: &str) -> Option<String> {
    Some(match bits.split_at_checked(1)? {
        ("4", bits) => Ipv4Addr::from_bits(u32::from_str_radix(bits, 2).ok()?).to_string(),
        (_, bits) => Ipv6Addr::from_bits(u128::from_str_radix(bits, 2).ok()?).to_string(),
    })
}
