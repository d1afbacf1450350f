//! What HTML and Markdown make of a text, where that can show a link that the text itself does not.

/// The named character references that stand for a link's own punctuation.
const NAMED: [(&str, char); 7] = [
    ("&colon;", ':'),
    ("&sol;", '/'),
    ("&bsol;", '\\'),
    ("&period;", '.'),
    ("&commat;", '@'),
    ("&Tab;", '\t'),
    ("&NewLine;", '\n'),
];

/// The endings of the names of HTML attributes that hold one URL.
const URL_ATTRIBUTES: [&str; 5] = ["href", "src", "action", "background", "poster"];

/// The text without its escapes, if it has any, and each link target that white space runs through,
/// in one piece.
pub(super) fn other_readings(text: &str) -> Vec<String> {
    let targets = text.match_indices(['=', '<']).filter_map(|(at, sign)| {
        let (before, after) = (text.get(..at)?.trim_end(), text.get(at + 1..)?);
        match sign {
            "=" => attribute_value(before, after),
            _ => bracketed_target(before, after),
        }
    });
    let mut readings: Vec<String> = targets
        .map(unescaped)
        .filter(|target| target.contains(char::is_whitespace))
        .map(|target| target.split_whitespace().collect())
        .collect();
    if text.contains(['&', '\\']) {
        readings.extend(Some(unescaped(text)).filter(|plain| plain != text));
    }
    readings
}

fn attribute_value<'a>(before: &str, after: &'a str) -> Option<&'a str> {
    let is_named = |name: &&str| {
        let ending = before.get(before.len().saturating_sub(name.len())..);
        ending.is_some_and(|it| it.eq_ignore_ascii_case(name))
    };
    if !URL_ATTRIBUTES.iter().any(is_named) {
        return None;
    }
    let value = after.trim_start();
    match value.chars().next()? {
        quote @ ('"' | '\'') => value.split(quote).nth(1),
        _ => value
            .split(|c: char| c.is_ascii_whitespace() || "=>".contains(c))
            .next(),
    }
}

/// The target of `[text](<target>)` or `[name]: <target>`.
fn bracketed_target<'a>(before: &str, after: &'a str) -> Option<&'a str> {
    if !before.ends_with("](") && !before.ends_with("]:") {
        return None;
    }
    let mut is_escaped = false;
    let is_end = |character| {
        let is_end = !is_escaped && "<>\n".contains(character);
        is_escaped = !is_escaped && character == '\\';
        is_end
    };
    after.split(is_end).next()
}

fn unescaped(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut characters = text.chars();
    loop {
        if let Some((character, rest)) = escape(characters.as_str()) {
            plain.push(character);
            characters = rest.chars();
        } else if let Some(character) = characters.next() {
            plain.push(character);
        } else {
            return plain;
        }
    }
}

/// The character that an escape at the start of a text stands for, and what follows the escape.
fn escape(text: &str) -> Option<(char, &str)> {
    if let Some(escaped) = text.strip_prefix('\\') {
        let rest = escaped.strip_prefix([':', '.', '@'])?;
        return escaped.chars().next().zip(Some(rest));
    }
    let Some(number) = text.strip_prefix('&')?.strip_prefix('#') else {
        return NAMED
            .iter()
            .find_map(|(name, character)| Some((*character, text.strip_prefix(name)?)));
    };
    let (digits, radix) = number
        .strip_prefix(['x', 'X'])
        .map_or((number, 10), |digits| (digits, 16));
    let rest = digits.trim_start_matches(|c: char| c.is_digit(radix));
    let code = u32::from_str_radix(digits.strip_suffix(rest)?, radix).ok()?;
    // Browsers do without the semicolon.
    char::from_u32(code).zip(Some(rest.strip_prefix(';').unwrap_or(rest)))
}
