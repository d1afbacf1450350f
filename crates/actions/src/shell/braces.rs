//! Brace expansion: `a{b,c}` and `{1..3}`.

use brush_parser::word::{BraceExpressionMember, BraceExpressionOrText, parse_brace_expansions};

use super::parse;

const MAX_WORDS: usize = 10_000;
const MAX_BYTES: usize = 1024;
const MAX_BRACES: usize = 8;

/// The words that braces make of one; nothing if they are too many.
pub fn braces(word: &str) -> Option<Vec<String>> {
    if !word.contains('{') || !(word.contains(',') || word.contains("..")) {
        return Some(vec![word.into()]);
    }
    // The parser recurses, and the words multiply, with each brace.
    if word.len() > MAX_BYTES || word.matches('{').count() > MAX_BRACES {
        return None;
    }
    let pieces = parse::guarded(|| parse_brace_expansions(word, &parse::options()))??;
    product(&pieces)
}

fn product(pieces: &[BraceExpressionOrText]) -> Option<Vec<String>> {
    let mut words = vec![String::new()];
    for piece in pieces {
        let endings = match piece {
            BraceExpressionOrText::Text(text) => vec![text.clone()],
            BraceExpressionOrText::Expr(members) => {
                let members: Option<Vec<_>> = members.iter().map(member).collect();
                members?.concat()
            }
        };
        if words.len() * endings.len() > MAX_WORDS {
            return None;
        }
        let longer = |word| endings.iter().map(move |ending| format!("{word}{ending}"));
        words = words.iter().flat_map(longer).collect();
    }
    Some(words)
}

fn member(member: &BraceExpressionMember) -> Option<Vec<String>> {
    match *member {
        BraceExpressionMember::Child(ref pieces) => product(pieces),
        BraceExpressionMember::NumberSequence {
            start,
            end,
            increment,
            zero_padded_width,
        } => {
            let width = zero_padded_width.unwrap_or_default();
            let numbers = steps(start, end, increment)?;
            Some(numbers.map(|n| format!("{n:0width$}")).collect())
        }
        BraceExpressionMember::CharSequence {
            start,
            end,
            increment,
        } => steps(u32::from(start).into(), u32::from(end).into(), increment)?
            .map(|code| u8::try_from(code).ok().filter(u8::is_ascii_alphabetic))
            .map(|letter| Some(char::from(letter?).to_string()))
            .collect(),
    }
}

fn steps(start: i64, end: i64, increment: i64) -> Option<impl Iterator<Item = i64>> {
    let stride = increment.checked_abs()?.max(1);
    let distance = end.checked_sub(start)?;
    let count = distance.checked_abs()? / stride;
    let is_modest = usize::try_from(count).is_ok_and(|count| count < MAX_WORDS);
    is_modest.then(|| (0..=count).map(move |step| start + step * stride * distance.signum()))
}
