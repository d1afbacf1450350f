//! The links and mail addresses in free text.
//!
//! Mail clients, chat apps and Markdown each make links of different things. Whatever one of them
//! might is found here, at the price of some words that are none. A link that is oddly written is
//! given as it stands, and so fails the tests that follow.

use std::collections::BTreeSet;
use std::ops::Range;

use super::markup;

/// Something that a text can mention.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Mention {
    /// A URL, with or without its scheme.
    Link,
    /// A mail address.
    Address,
}

/// Endings of file names that are no top-level domain. `zip`, `md`, `py` and `sh` are domains.
const FILE_ENDINGS: &[&str] = &[
    "cfg", "conf", "cpp", "css", "csv", "doc", "docx", "eml", "exe", "gif", "gz", "htm", "html",
    "ics", "ini", "jpeg", "jpg", "js", "json", "jsonl", "jsx", "lock", "log", "mp3", "mp4", "odp",
    "ods", "odt", "pdf", "png", "ppt", "pptx", "rtf", "sql", "svg", "tar", "toml", "ts", "tsv",
    "tsx", "txt", "wav", "webp", "xls", "xlsx", "xml", "yaml", "yml",
];

/// Schemes that a browser follows without two slashes after them.
const BARE_SCHEMES: &[&str] = &["http", "https", "ftp", "ws", "wss", "javascript", "data"];

/// Browsers read these in a host as a dot.
const WIDE_DOTS: [char; 3] = ['。', '．', '｡'];
const SLASHES: [char; 2] = ['/', '\\'];
const AT_SIGNS: [char; 3] = ['@', '＠', '﹫'];
const WIDE_PUNCTUATION: &str = "‘’“”«»„—…，、；！？（）「」『』【】《》";

impl Mention {
    /// The test's name in a policy.
    pub fn key(self) -> &'static str {
        match self {
            Self::Link => "every_link",
            Self::Address => "every_address",
        }
    }

    /// What it is called.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Link => "link",
            Self::Address => "address",
        }
    }

    /// Each one in a text, with its host in lower case. A link with no scheme is given `https`.
    /// Those that only HTML or Markdown would show come last.
    pub fn find(self, text: &str) -> Vec<String> {
        let mut found = self.find_as_written(text);
        let readings = markup::other_readings(text);
        let mut hidden: BTreeSet<_> = readings
            .iter()
            .flat_map(|reading| self.find_as_written(reading))
            .collect();
        for known in &found {
            hidden.remove(known);
        }
        found.extend(hidden);
        found
    }

    fn find_as_written(self, text: &str) -> Vec<String> {
        let written = self.written(text).into_iter();
        written.map(|it| self.normal_form(it)).collect()
    }

    pub(super) fn written(self, text: &str) -> Vec<&str> {
        let mut found = Vec::new();
        let is_plain = |word: &str| word.bytes().all(|byte| byte.is_ascii_alphanumeric());
        for word in text.split_whitespace().filter(|word| !is_plain(word)) {
            match self {
                Self::Link => links(word, &mut found),
                Self::Address => addresses(word, &mut found),
            }
        }
        found
    }

    fn normal_form(self, written: &str) -> String {
        match self {
            Self::Link => {
                let (scheme, rest) = match written.split_once("://") {
                    Some((scheme, rest)) if scheme.chars().all(is_scheme_part) => (scheme, rest),
                    _ => ("https", written),
                };
                let (host, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
                let origin = format!("{scheme}://{host}").to_ascii_lowercase();
                origin + if path == "/" { "" } else { path }
            }
            Self::Address => match written.rsplit_once('@') {
                Some((local, domain)) => format!("{local}@{}", domain.to_ascii_lowercase()),
                None => written.into(),
            },
        }
    }
}

/// A value, and if it is just one link or address, the other ways to write that.
pub(super) fn spellings(value: &str) -> Vec<String> {
    let mut spellings = vec![value.to_owned()];
    for kind in [Mention::Link, Mention::Address] {
        if kind.written(value) != [value] {
            continue;
        }
        let normal = kind.normal_form(value);
        if kind == Mention::Link && !has_path(&normal) {
            spellings.push(format!("{normal}/"));
        }
        spellings.push(normal);
    }
    spellings
}

fn has_path(link: &str) -> bool {
    let rest = link.split_once("//").map_or(link, |(_, rest)| rest);
    rest.contains(['/', '?', '#'])
}

fn links<'a>(word: &'a str, found: &mut Vec<&'a str>) {
    let mailboxes = mailboxes(word);
    let mut last_at_sign = word.rfind('@');
    let mut at = 0;
    while let Some(start) = next_link(word, at, &mailboxes) {
        let rest = word.get(start..).unwrap_or_default();
        let (link, _) = rest.split_at(link_length(rest));
        at = start + link.len();
        found.push(link.trim_end_matches(|c| ".,;:!?".contains(c) || WIDE_DOTS.contains(&c)));
        // To a reader that does not stop where we do, all before a later `@` is a user's name.
        if !has_path(link) && last_at_sign.take_if(|sign| *sign >= at).is_some() {
            found.push(rest);
        }
    }
}

/// Where the first link at or after `from` starts.
fn next_link(word: &str, from: usize, mailboxes: &[Range<usize>]) -> Option<usize> {
    let mut at = from;
    loop {
        let (before, rest) = word.split_at_checked(at)?;
        let first = rest.chars().next()?;
        let is_target = before.ends_with("](") && first != '<' && first != ')';
        if is_target || starts_with_slashes(before, rest) {
            return Some(at);
        }
        if !is_host_part(first) || is_dot(first) {
            at += first.len_utf8();
            continue;
        }
        let (name, after) = rest.split_at(rest.find(|c| !is_host_part(c)).unwrap_or(rest.len()));
        let within = mailboxes.partition_point(|mailbox| mailbox.end <= at);
        let is_mail = mailboxes.get(within).is_some_and(|it| it.contains(&at));
        if is_host(name) && !is_mail {
            return Some(at);
        }
        // A word may run into the scheme, as in a script without spaces.
        let lead = name.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '-');
        if is_scheme(name.split_at(lead.len()).1, after) {
            return Some(at + lead.len());
        }
        at += name.len();
    }
}

/// `//host`, which takes the scheme of the page, or `\\host`.
fn starts_with_slashes(before: &str, rest: &str) -> bool {
    let after = rest
        .strip_prefix(SLASHES)
        .and_then(|it| it.strip_prefix(SLASHES));
    after.is_some_and(|it| it.starts_with(|c| !SLASHES.contains(&c)))
        && !before.ends_with(char::is_alphanumeric)
}

fn is_scheme(name: &str, after: &str) -> bool {
    let Some(target) = after.strip_prefix(':').filter(|it| !it.is_empty()) else {
        return false;
    };
    target.starts_with("//") || BARE_SCHEMES.iter().any(|it| it.eq_ignore_ascii_case(name))
}

/// A link ends at a quote or bracket, but for round ones that pair up in its path, and before a
/// second link inside it.
fn link_length(rest: &str) -> usize {
    let (mut depth, mut in_path, mut previous) = (0, false, ' ');
    let mut name_start = 0;
    for (at, character) in rest.char_indices() {
        match character {
            _ if at == 0 => {}
            '(' if in_path => depth += 1,
            ')' if depth > 0 => depth -= 1,
            ':' if name_start > 0 && rest.get(at..).is_some_and(|it| it.starts_with("://")) => {
                return name_start;
            }
            '/' if previous != ':' && previous != '/' => in_path = true,
            '~' if previous == '~' => return at,
            '\'' | '(' | ')' => return at,
            _ if is_delimiter(character) => return at,
            _ => {}
        }
        if !is_scheme_part(character) {
            name_start = at + character.len_utf8();
        }
        previous = character;
    }
    rest.len()
}

/// Where plain mail addresses stand, in order. Neither half of one is a link.
fn mailboxes(word: &str) -> Vec<Range<usize>> {
    let is_local_part = |c: char| c.is_alphanumeric() || ".+-_'".contains(c);
    let mailbox = |(at, _): (usize, &str)| {
        let (before, after) = (word.get(..at)?, word.get(at + 1..)?);
        let start = before.trim_end_matches(is_local_part).len();
        let beyond = after.trim_start_matches(is_host_part);
        let domain = after.strip_suffix(beyond)?;
        let goes_on = beyond
            .strip_prefix(['/', '\\', ':', '?', '#'])
            .is_some_and(|it| !it.is_empty());
        (start < at && is_host(domain) && !goes_on).then_some(start..word.len() - beyond.len())
    };
    word.match_indices('@').filter_map(mailbox).collect()
}

fn addresses<'a>(word: &'a str, found: &mut Vec<&'a str>) {
    if word.contains("@[") {
        return found.push(word);
    }
    for part in word.split(|c| is_delimiter(c) || "(),;:".contains(c)) {
        let Some((_, domain)) = part.split_once(AT_SIGNS) else {
            continue;
        };
        if domain.split(|c| !is_host_part(c)).any(is_host) {
            let address = part.trim_end_matches(|c| is_dot(c) || "!?".contains(c));
            let unquoted = address
                .strip_prefix('\'')
                .and_then(|it| it.strip_suffix('\''));
            found.push(unquoted.unwrap_or(address));
        }
    }
}

/// Whether a name has what could be a top-level domain after a dot, or is an IPv4 address.
fn is_host(name: &str) -> bool {
    let name = name.trim_matches(is_dot);
    let is_number = |label: &&str| label.starts_with(char::is_numeric);
    if name.split(is_dot).filter(is_number).count() >= 4 {
        return true;
    }
    let is_file = name.rsplit(is_dot).next().is_some_and(is_file_ending);
    name.match_indices(is_dot).any(|(at, dot)| {
        let (before, after) = name.split_at(at);
        let label = after.split(is_dot).nth(1).unwrap_or_default();
        // Some readers end a host at a `-` or `_`, and never see the file's ending.
        let is_excused = is_file && !label.contains(['-', '_']);
        !is_excused && !before.ends_with(is_dot) && could_be_top_level(label, dot == ".")
    })
}

fn is_file_ending(label: &str) -> bool {
    FILE_ENDINGS.iter().any(|it| it.eq_ignore_ascii_case(label))
}

/// Invisible characters do not count, as browsers drop them. Before a letter of a script that has
/// no case, a wide dot is the end of a sentence.
fn could_be_top_level(label: &str, after_plain_dot: bool) -> bool {
    let is_letter =
        |c: char| c.is_lowercase() || c.is_uppercase() || (after_plain_dot && c.is_alphabetic());
    let mut visible = label.chars().filter(|c| c.is_alphanumeric());
    visible.next().is_some_and(is_letter) && visible.next().is_some_and(is_letter)
}

fn is_dot(character: char) -> bool {
    character == '.' || WIDE_DOTS.contains(&character)
}

fn is_host_part(character: char) -> bool {
    "-_.".contains(character) || !(character.is_ascii_punctuation() || is_delimiter(character))
}

fn is_scheme_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || "+-.".contains(character)
}

fn is_delimiter(character: char) -> bool {
    if character.is_ascii() {
        "\"<>[]{}|`*".contains(character)
    } else {
        WIDE_PUNCTUATION.contains(character)
    }
}
