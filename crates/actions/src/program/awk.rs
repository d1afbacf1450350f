//! Whether an awk program only turns its input into output.

/// These reach files, programs or the environment. They are refused even inside a string.
const REACHING: [&str; 8] = [
    "system",
    "getline",
    "ENVIRON",
    "ARGV",
    "SYMTAB",
    "@load",
    "@include",
    "extension",
];
/// After these, a slash starts a pattern and does not divide.
const BEFORE_PATTERN: [&str; 6] = ["print", "printf", "return", "else", "do", "case"];

pub fn is_plain(program: &str) -> bool {
    !REACHING.iter().any(|word| program.contains(word)) && has_no_redirection(program).is_some()
}

fn has_no_redirection(program: &str) -> Option<()> {
    let mut rest = program;
    let mut previous = "";
    // How many parentheses were open at the `print` of the current statement.
    let mut printing = None;
    let mut open = 0_usize;
    while let Some((token, after)) = next_token(rest, previous) {
        match token {
            "|" | "@" => return None,
            ">" if printing.is_some_and(|at| open <= at) => return None,
            "print" | "printf" => printing = Some(open),
            ";" | "}" => printing = None,
            "(" => open += 1,
            ")" => open = open.checked_sub(1)?,
            // After `)`, awks differ on whether this is a pattern, and so on where strings are.
            "/" if previous == ")" && hides_a_quote(after) => return None,
            _ => {}
        }
        (previous, rest) = (token, after);
    }
    rest.trim().is_empty().then_some(())
}

fn hides_a_quote(after_slash: &str) -> bool {
    let line = after_slash.lines().next().unwrap_or_default();
    line.rsplit_once('/')
        .is_some_and(|(it, _)| it.contains(['"', '#', ';', '}', '(']))
}

fn next_token<'a>(text: &'a str, previous: &str) -> Option<(&'a str, &'a str)> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let text = text.trim_start_matches([' ', '\t']);
    let first = text.chars().next()?;
    let follows_operand = matches!(previous, "++" | "--")
        || (previous.ends_with(|c| is_name(c) || ")]\".".contains(c))
            && !BEFORE_PATTERN.contains(&previous));
    let length = match first {
        '"' => literal_length(text, '"')?,
        '/' if !follows_operand => literal_length(text, '/')?,
        '#' => text.find('\n').unwrap_or(text.len()),
        // A continued line would hide what came before a slash.
        '\\' => return None,
        _ if is_name(first) => {
            let is_part = |c: char| {
                if first.is_ascii_digit() {
                    c.is_ascii_digit()
                } else {
                    is_name(c)
                }
            };
            text.find(|c| !is_part(c)).unwrap_or(text.len())
        }
        _ if ["||", "++", "--"].iter().any(|it| text.starts_with(it)) => 2,
        _ => first.len_utf8(),
    };
    text.split_at_checked(length)
}

/// Nothing if it does not end on its line, or if awks differ on where it ends.
fn literal_length(text: &str, delimiter: char) -> Option<usize> {
    let mut is_in_set = false;
    let mut characters = text.char_indices().skip(1);
    loop {
        match characters.next()? {
            (_, '\\') => _ = characters.next(),
            (_, '\n') => return None,
            (_, '[') => is_in_set = delimiter == '/',
            (_, ']') => is_in_set = false,
            (at, c) if c == delimiter => return (!is_in_set).then_some(at + 1),
            _ => {}
        }
    }
}
