//! Whether a sed, Perl or jq script only turns its input into output.

use std::iter::Peekable;
use std::str::Chars;

type Text<'a> = Peekable<Chars<'a>>;

/// The jq and yq words that reach the environment, files or other programs.
const REACHING: [&str; 12] = [
    "env",
    "ENV",
    "strenv",
    "envsubst",
    "import",
    "include",
    "load",
    "load_str",
    "load_xml",
    "load_props",
    "load_base64",
    "eval",
];

/// False for the commands and flags that open files or run programs, and for anything unexpected.
pub fn is_plain_sed(script: &str) -> bool {
    let mut text = script.chars().peekable();
    while let Some(first) = text.next() {
        let is_plain = match first {
            '0'..='9' | '$' | ',' | '~' | '+' | '!' | 'I' | ' ' | '\t' | '\n' | ';' => Some(()),
            '{' | '}' | '=' | 'd' | 'D' | 'g' | 'G' | 'h' | 'H' | 'l' | 'n' | 'N' => Some(()),
            'p' | 'P' | 'q' | 'Q' | 'x' | 'z' | 'F' => Some(()),
            '/' => skip_pattern(&mut text, '/'),
            '\\' => text.next().and_then(|it| skip_pattern(&mut text, it)),
            's' => skip_substitution(&mut text, skip_pattern, "gpiImM0123456789"),
            'y' => skip_substitution(&mut text, skip_until, ""),
            'a' | 'i' | 'c' => skip_text(&mut text),
            ':' | 'b' | 't' | 'T' => {
                skip_while(&mut text, |c| c == ' ');
                skip_while(&mut text, |c| c.is_ascii_alphanumeric() || c == '_');
                ends_here(&mut text)
            }
            '#' => {
                skip_while(&mut text, |c| c != '\n');
                Some(())
            }
            _ => None,
        };
        if is_plain.is_none() {
            return false;
        }
    }
    true
}

/// True only for substitutions with nothing in them that Perl evaluates.
pub fn is_plain_perl(script: &str) -> bool {
    let is_interpolated = |(at, _)| {
        let mut after = script.get(at..).unwrap_or_default().chars().skip(1);
        let is_escaped = script
            .get(..at)
            .is_some_and(|it| it.ends_with('\\') && !it.ends_with("\\\\"));
        let is_group = after
            .clone()
            .find(|c| !c.is_ascii_digit())
            .is_none_or(|c| !"[{-".contains(c));
        let next = after.next().unwrap_or('/');
        !is_escaped && !((next.is_ascii_digit() || next == '/') && is_group)
    };
    let has_code = ["(?{", "(??{", "(*{"].iter().any(|it| script.contains(it));
    if has_code || script.match_indices(['$', '@']).any(is_interpolated) {
        return false;
    }
    let mut text = script.chars().peekable();
    loop {
        skip_while(&mut text, |c| c == ';' || c.is_whitespace());
        let Some(first) = text.next() else {
            return true;
        };
        let has_plain_delimiter = text.peek().is_some_and(|c| "/|!".contains(*c));
        let skipped = skip_substitution(&mut text, skip_until, "gimsx");
        if first != 's' || !has_plain_delimiter || skipped.is_none() {
            return false;
        }
    }
}

pub fn is_plain_filter(filter: &str) -> bool {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut names = filter.split(|c| !is_name(c) && c != '.');
    // After a dot, it is only the name of a field.
    !names.any(|name| REACHING.contains(&name.split('.').next().unwrap_or(name)))
}

fn skip_substitution(
    text: &mut Text<'_>,
    skip_old: fn(&mut Text<'_>, char) -> Option<()>,
    flags: &str,
) -> Option<()> {
    let delimiter = text.next().filter(|c| !"\\\n[".contains(*c))?;
    skip_old(text, delimiter)?;
    skip_until(text, delimiter)?;
    skip_while(text, |c| flags.contains(c));
    ends_here(text)
}

fn skip_until(text: &mut Text<'_>, delimiter: char) -> Option<()> {
    loop {
        match text.next()? {
            '\\' => _ = text.next(),
            '\n' => return None,
            c if c == delimiter => return Some(()),
            _ => {}
        }
    }
}

/// A delimiter inside brackets does not end a pattern.
fn skip_pattern(text: &mut Text<'_>, delimiter: char) -> Option<()> {
    loop {
        match text.next()? {
            c if c == delimiter => return Some(()),
            '\\' => _ = text.next(),
            '\n' => return None,
            '[' => skip_set(text)?,
            _ => {}
        }
    }
}

fn skip_set(text: &mut Text<'_>) -> Option<()> {
    text.next_if_eq(&'^');
    text.next_if_eq(&']');
    loop {
        match text.next()? {
            ']' => return Some(()),
            '\n' => return None,
            '[' => {
                if let Some(mark) = text.next_if(|c| ":.=".contains(*c)) {
                    text.find(|c| *c == mark)?;
                    text.next_if_eq(&']')?;
                }
            }
            _ => {}
        }
    }
}

/// The text of `a`, `i` or `c`, which runs to a line break that is not escaped.
fn skip_text(text: &mut Text<'_>) -> Option<()> {
    while let Some(c) = text.next_if(|c| *c != '\n') {
        if c == '\\' {
            text.next();
        }
    }
    Some(())
}

fn ends_here(text: &mut Text<'_>) -> Option<()> {
    skip_while(text, |c| c == ' ');
    text.peek()
        .is_none_or(|c| ";\n}".contains(*c))
        .then_some(())
}

fn skip_while(text: &mut Text<'_>, is_skipped: impl Fn(char) -> bool) {
    while text.next_if(|c| is_skipped(*c)).is_some() {}
}
