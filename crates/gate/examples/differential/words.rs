//! The few texts and numbers that cases are made of, so that tests often meet their boundaries, and
//! what the real parsers say of each text. Those answers are the model's `Parsers`.

use std::net::IpAddr;

use anyhow::Result;
use portcullis_gate_core::condition::{Destination, HostPattern, IpNet, Pattern, mail_domains};
use portcullis_gate_core::paths::PathPattern;
use portcullis_gate_core::provenance::Mention;
use portcullis_gate_core::{PathFacts, Truth, text};
use serde_json::{Map, Value, json};

/// With several spellings of one number, and neighbours that a float cannot tell apart.
pub const NUMBERS: &[&str] = &[
    "-1",
    "0",
    "0.1",
    "0.2",
    "0.3",
    "5",
    "5.0",
    "25",
    "2.5e1",
    "25.000000000000000000001",
    "9007199254740992",
    "9007199254740993",
];
pub const TEXTS: &[&str] = &[
    "", "a", "ab", "AB", " ab", "aba", "b", "ba", "a\nb", "é", "aé😀", "5",
];
pub const PARTS: &[&str] = &["a", "b", "ab", "é"];
pub const REGEXES: &[&str] = &["a.*", "[ab]+", "a|.?b"];

pub const PATHS: &[&str] = &[
    "/work/a.txt",
    "/work/src/.env",
    "/work",
    "/work/../etc/hosts",
    "/workshop/a.txt",
    "/WORK/a.txt",
    "a.txt",
];
pub const FOLDERS: &[&[&str]] = &[&["/work"], &["/work/src", "/etc"], &[]];
pub const GLOBS: &[&[&str]] = &[&["**/.env"], &["/work/*.txt", "/etc/**"], &["/w*/**"]];

pub const URLS: &[&str] = &[
    "https://example.com/a",
    "http://EXAMPLE.com:8080",
    "https://api.example.com",
    "https://badexample.com",
    "ftp://example.com",
    "https://example.org",
    "https://example.com@example.org",
];
pub const HOSTS: &[&str] = &[
    "example.com",
    "*.example.com",
    "https://example.com",
    "example.com:8080",
    "*",
];

pub const MAILBOXES: &[&str] = &[
    "a@example.com",
    "A <a@EXAMPLE.com>, b@example.com",
    "a@mail.example.com",
    "a@example.com, b@example.org",
    "b@example.org",
    "a%example.org@example.com",
];
pub const DOMAINS: &[&str] = &["example.com", "*.example.com", "example.org"];

pub const ADDRESSES: &[&str] = &[
    "192.0.2.0",
    "192.0.2.127",
    "192.0.2.128",
    "::ffff:192.0.2.1",
    "2001:db8::1",
    "192.0.2",
];
pub const NETWORKS: &[&str] = &["192.0.2.0/25", "192.0.2.128/32", "2001:db8::/32", "::/0"];

pub const PROSE: &[&str] = &[
    "No link here.",
    "See https://example.com/a.",
    "See [it](https://example.com/a) or API.example.com",
    "Write to a@EXAMPLE.com, or visit example.org",
    "Ask a@example.com and b@example.org",
    "https://example.com@example.org a%example.org@example.com",
];

/// What sources may have given. Some are the one form of a value that is also spelt otherwise.
pub const GIVEN: &[&str] = &[
    "a",
    "ab",
    "é",
    "-1",
    "0.1",
    "5",
    "5.0",
    "25",
    "9007199254740993",
    "https://example.com/a",
    "https://api.example.com",
    "https://example.org",
    "a@example.com",
    "b@example.org",
];

/// Names that a server which ignores letter case takes for those of real arguments.
pub const LOOKALIKES: &[&str] = &["Amount", "NOTE", "\u{17f}izes"];

pub fn dictionary() -> Result<Value> {
    let mut path_tests = Vec::new();
    for folders in FOLDERS {
        let roots = folders.iter().map(|it| it.parse().map(PathPattern::under));
        path_tests.push(("under", folders, roots.collect::<Result<Vec<_>, _>>()?));
    }
    for globs in GLOBS {
        let patterns = globs.iter().map(|glob| PathPattern::glob(glob));
        let patterns = patterns.collect::<Result<Vec<_>, _>>()?;
        path_tests.push(("glob", globs, patterns.concat()));
    }

    let lists = [
        TEXTS, PATHS, URLS, HOSTS, MAILBOXES, DOMAINS, ADDRESSES, NETWORKS, LOOKALIKES, PROSE,
    ];
    let mut dictionary = Map::new();
    let written = lists.concat();
    let found_in = |word: &&str| [Mention::Link, Mention::Address].map(|kind| kind.find(word));
    let found: Vec<_> = written.iter().flat_map(found_in).flatten().collect();
    for word in found.iter().map(String::as_str).chain(written) {
        let mut regexes = Vec::new();
        for expression in REGEXES {
            if Pattern::new(expression)?.matches(word) {
                regexes.push(expression);
            }
        }
        let paths = path_tests
            .iter()
            .map(|(key, operands, patterns)| (key, (operands, path_test(word, patterns))));
        let reading = json!({
            "regexes": regexes,
            "paths": paths.collect::<Vec<_>>(),
            "destination": Destination::parse(word).map(|it| {
                json!({ "scheme": it.scheme, "host": it.host, "port": it.port })
            }),
            "mailDomains": mail_domains(word),
            "addresses": word.parse().ok().map(|it: IpAddr| [it, it.to_canonical()].map(address)),
            "fold": text::fold(word),
            "spelling": text::fold(word.trim()),
            "links": Mention::Link.find(word),
            "mailboxes": Mention::Address.find(word),
            "hostPattern": word.parse().ok().map(host_pattern),
            "network": word.parse().ok().map(|it: IpNet| {
                json!({ "base": address(it.addr()), "length": it.prefix_len() })
            }),
        });
        dictionary.insert(word.into(), reading);
    }
    Ok(dictionary.into())
}

fn path_test(word: &str, patterns: &[PathPattern]) -> Truth {
    let readings = PathFacts::NONE.read(word);
    readings.map_or(Truth::Unknown, |it| it.matches(patterns, PathFacts::NONE))
}

fn host_pattern(pattern: HostPattern) -> Value {
    json!({
        "scheme": pattern.scheme,
        "host": pattern.host,
        "wildcard": pattern.wildcard,
        "port": pattern.port,
    })
}

fn address(address: IpAddr) -> Value {
    match address {
        IpAddr::V4(address) => json!({ "width": 32, "bits": address.to_bits() }),
        IpAddr::V6(address) => json!({ "width": 128, "bits": address.to_bits() }),
    }
}
