//! The tests on parsed text: paths, hosts, mail domains and networks.

use std::net::IpAddr;

use portcullis_gate_core::Truth;
use portcullis_gate_core::condition::{HostPattern, IpNet};
use portcullis_gate_core::paths::{PathPattern, Segment, normalize};
use portcullis_gate_core::text::fold;

use super::condition::{Paths, Verdict};
use crate::engine::Engine;
use crate::shape::{Kind, Shape, Shapes};
use crate::text::reading::{self, PLAIN_HOST, PLAIN_NAME, PLAIN_USER, Parsed, Reading, URL_TAIL};
use crate::text::{TextTest, either, escape, whole, wildcards};

const ANY_COMPONENTS: &str = "(?:/[^/]+)*";

/// Some reading matches `pattern`, as do the plain texts that match `spelling`.
fn some(shapes: &mut Shapes, reading: Reading, pattern: &str, spelling: Option<&str>) -> Shape {
    shapes.text(TextTest::Parsed(Parsed {
        reading,
        pattern: whole(pattern),
        outside: false,
        spelling: spelling.map(whole),
    }))
}

/// Some reading does not match `pattern`. All do in the plain texts that match `spelling`.
fn some_other(
    shapes: &mut Shapes,
    reading: Reading,
    pattern: &str,
    spelling: Option<&str>,
) -> Shape {
    shapes.text(TextTest::Parsed(Parsed {
        reading,
        pattern: whole(pattern),
        outside: true,
        spelling: spelling.map(whole),
    }))
}

fn readable(shapes: &mut Shapes, reading: Reading) -> Shape {
    some(shapes, reading, ".*", reading.plain_spelling().as_deref())
}

pub fn readable_path(shapes: &mut Shapes) -> Shape {
    let (resolved, folded) = (true, false);
    readable(shapes, Reading::Path { resolved, folded })
}

/// True if every resolved path matches, and false if none does even in another letter case.
pub fn path(engine: &mut Engine, patterns: &[PathPattern], paths: Paths) -> Verdict {
    let kind = |resolved, folded| Reading::Path { resolved, folded };
    let shapes = &mut engine.shapes;
    let (mut globs, mut near) = (Vec::new(), Vec::new());
    for pattern in patterns {
        let Some(root) = pattern.root.absolute(&engine.texts.folders) else {
            near.push(Shape::TRUE);
            continue;
        };
        let glob = Glob::new(normalize(&root).trim_end_matches('/'), &pattern.segments);
        let any_case = format!("(?i:{})", glob.spelling);
        for resolved in [true, false] {
            if resolved || (pattern.is_glob && paths == Paths::AlsoAsWritten) {
                near.push(some(
                    shapes,
                    kind(resolved, false),
                    &glob.exact,
                    Some(&glob.spelling),
                ));
                near.push(some(
                    shapes,
                    kind(resolved, true),
                    &glob.folded,
                    Some(&any_case),
                ));
            }
        }
        globs.push(glob);
    }
    if globs.is_empty() && !patterns.is_empty() {
        return Verdict::constant(Truth::Unknown);
    }
    let any = |part: fn(&Glob) -> &String| either(globs.iter().map(part).cloned());
    let spelling = any(|glob| &glob.spelling);
    let stray = some_other(
        shapes,
        kind(true, false),
        &any(|it| &it.exact),
        Some(&spelling),
    );
    // This follows from `stray` being false. It is said to tie the folded paths to the exact ones.
    let any_case = format!("(?i:{spelling})");
    let folded_stray = some_other(
        shapes,
        kind(true, true),
        &any(|it| &it.hull),
        Some(&any_case),
    );
    let readable = readable_path(shapes);
    let yes = shapes.all([readable, !stray, !folded_stray]);
    let near = shapes.any(near);
    Verdict {
        yes,
        no: shapes.all([readable, !near, !yes]),
    }
}

/// One path pattern as expressions.
struct Glob {
    exact: String,
    /// What the gate matches a folded path with.
    folded: String,
    /// Holds the folded form of every path that `exact` matches.
    hull: String,
    spelling: String,
}

impl Glob {
    fn new(root: &str, segments: &[Segment]) -> Self {
        let mut glob = Self {
            exact: escape(root),
            folded: escape(&fold(root)),
            hull: escape(&fold(root)),
            spelling: format!(r"(?:.*/\.\.)?{}", escape(root)),
        };
        for segment in segments {
            match segment {
                Segment::AnyDepth => {
                    glob.exact += ANY_COMPONENTS;
                    glob.folded += ANY_COMPONENTS;
                    glob.hull += ANY_COMPONENTS;
                    glob.spelling += &format!("(?:/{PLAIN_NAME})*");
                }
                Segment::Name(name) => {
                    let name = name.pattern();
                    let exact = format!("/{}", wildcards(&name, "[^/]"));
                    glob.exact += &exact;
                    glob.folded += &format!("/{}", wildcards(&fold(&name), "[^/]"));
                    glob.hull += &format!("/{}", folded_hull(&name));
                    glob.spelling += &exact;
                }
            }
        }
        glob
    }
}

/// Folding can turn one character into several, and merge an accent that a wildcard matched with
/// the letter before it. It never merges an ASCII character with what comes before.
fn folded_hull(name: &str) -> String {
    let is_wildcard = |character: &char| matches!(character, '*' | '?');
    if !name.chars().any(|character| is_wildcard(&character)) {
        return escape(&fold(name));
    }
    if !name.is_ascii() {
        return "[^/]+".to_owned();
    }
    let mut characters = name.chars().peekable();
    let mut hull = String::new();
    while let Some(character) = characters.next() {
        let folded = escape(&character.to_ascii_lowercase().to_string());
        hull += &if is_wildcard(&character) {
            "[^/]*".to_owned()
        } else if characters.peek().is_some_and(is_wildcard) {
            format!(r"(?:{folded}|[^\x00-\x7f])")
        } else {
            folded
        };
    }
    hull
}

pub fn host(shapes: &mut Shapes, patterns: &[HostPattern]) -> Verdict {
    let mut leads_to = |otherwise: &[&str]| {
        let urls = patterns.iter().map(|pattern| url(pattern, otherwise));
        let (readings, spellings): (Vec<_>, Vec<_>) = urls.unzip();
        let spelling = either(spellings) + URL_TAIL;
        some(shapes, Reading::Url, &either(readings), Some(&spelling))
    };
    let yes = leads_to(&HostPattern::WEB_SCHEMES);
    let under_any_scheme = leads_to(&[]);
    let readable = readable(shapes, Reading::Url);
    Verdict {
        yes,
        no: shapes.all([readable, !under_any_scheme, !yes]),
    }
}

/// The readings and spellings of a pattern's URLs. If it names no scheme they have one of
/// `otherwise`, or any if that is empty.
fn url(pattern: &HostPattern, otherwise: &[&str]) -> (String, String) {
    const DEFAULT_PORTS: [(&str, u16); 4] =
        [("http", 80), ("ws", 80), ("https", 443), ("wss", 443)];
    let own = pattern.scheme.as_deref();
    let schemes = own.map_or(otherwise.to_vec(), |own| vec![own]);
    let scheme = match schemes.as_slice() {
        [] => "[^ ]+".to_owned(),
        _ => either(schemes.iter().map(|scheme| escape(scheme))),
    };
    let (host, plain_host) = host_name(pattern);
    let port = pattern
        .port
        .map_or("[0-9]*".to_owned(), |port| port.to_string());
    let plain_scheme = scheme.replace("[^ ]", "[a-z0-9+.-]");
    let mut spellings = vec![format!("{plain_scheme}://{plain_host}:{port}")];
    for (name, default) in DEFAULT_PORTS {
        if pattern.port == Some(default) && own.is_none_or(|own| own == name) {
            spellings.push(format!("{name}://{plain_host}"));
        }
    }
    if pattern.port.is_none() {
        spellings.push(format!("{plain_scheme}://{plain_host}"));
    }
    (format!("{scheme} {host} {port}"), either(spellings))
}

/// The hosts that a pattern matches, and their plain spellings.
fn host_name(pattern: &HostPattern) -> (String, String) {
    let host = escape(&pattern.host);
    if pattern.wildcard {
        (format!("[^ ]*{host}"), format!("{PLAIN_HOST}{host}"))
    } else {
        (host.clone(), host)
    }
}

pub fn mail(shapes: &mut Shapes, domains: &[HostPattern], blocks: bool) -> Verdict {
    let (readings, spellings): (Vec<_>, Vec<_>) = domains.iter().map(host_name).unzip();
    let (listed, mailbox) = (
        either(readings),
        format!("{PLAIN_USER}@{}", either(spellings)),
    );
    let one_listed = format!("(?:.*,)?{mailbox}(?:,.*)?");
    let all_listed = format!("{mailbox}(?:,{mailbox})*");
    let in_field = [
        some(shapes, Reading::MailDomain, &listed, Some(&one_listed)),
        some_other(shapes, Reading::MailDomain, &listed, Some(&all_listed)),
    ];
    // The value is one field, or a list of them.
    let [any_listed, any_other] = in_field.map(|field| {
        let in_list = shapes.some_item(0, field);
        shapes.any([field, in_list])
    });
    let field = readable(shapes, Reading::MailDomain);
    let list = [shapes.is(Kind::List), !shapes.some_item(0, !field)];
    let list = shapes.all(list);
    let known = shapes.any([field, list]);
    if !blocks {
        return Verdict::when(shapes, known, !any_other);
    }
    Verdict {
        yes: shapes.all([known, any_listed, !any_other]),
        no: shapes.all([known, !any_listed]),
    }
}

pub fn address(shapes: &mut Shapes, networks: &[IpNet]) -> Verdict {
    let mut prefixes = Vec::new();
    for network in networks {
        let mut add = |address: IpAddr, length: usize| {
            let bits = reading::address_bits(address);
            prefixes.push(bits.chars().take(1 + length).collect::<String>() + ".*");
        };
        let length = usize::from(network.prefix_len());
        add(network.network(), length);
        if let IpAddr::V4(address) = network.network() {
            add(address.to_ipv6_mapped().into(), 96 + length);
        }
    }
    let within = some(shapes, Reading::Address, &either(prefixes), None);
    let readable = readable(shapes, Reading::Address);
    Verdict::when(shapes, readable, within)
}
