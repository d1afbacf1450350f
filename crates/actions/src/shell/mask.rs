//! Takes the substitutions out of a word before it is parsed. The word parser knows nothing of
//! here-documents or comments, so it would end them in the wrong place.

use brush_parser::ast::CompoundList;

use super::parse;
use crate::effects::Effects;

/// Starts the number that stands for a substitution. No line may have it.
pub const MARK: char = '\u{1}';

/// A word in which each substitution is `$(`, [`MARK`], its index and `)`.
#[derive(Default)]
pub struct Masked {
    pub text: String,
    pub substitutions: Vec<Substitution>,
    /// Whether it has a brace that is neither quoted nor part of a parameter.
    pub has_braces: bool,
}

pub enum Substitution {
    Commands(Vec<CompoundList>),
    Arithmetic(String),
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Quoting {
    None,
    Double,
    /// In a here-document, where quotes are plain text.
    Document,
}

impl Masked {
    /// Nothing if the word has something that is not understood.
    pub fn new(effects: &mut Effects<'_>, word: &str, mut quoting: Quoting) -> Option<Self> {
        let mut masked = Self::default();
        let mut rest = word;
        while let Some(first) = rest.chars().next() {
            if let Some((substitution, after)) = substitution(effects, rest)? {
                let index = masked.substitutions.len();
                masked.text.push_str(&format!("$({MARK}{index})"));
                masked.substitutions.push(substitution);
                rest = after;
                continue;
            }
            match (first, quoting) {
                ('"', Quoting::None) => quoting = Quoting::Double,
                ('"', Quoting::Double) => quoting = Quoting::None,
                ('{', Quoting::None) => masked.has_braces = true,
                _ => {}
            }
            let (kept, after) = rest.split_at_checked(unit_length(rest, quoting)?)?;
            masked.text.push_str(kept);
            rest = after;
        }
        Some(masked)
    }

    /// The substitution that the word parser found in its place.
    pub fn get(&self, inside: &str) -> Option<&Substitution> {
        let index: usize = inside.strip_prefix(MARK)?.parse().ok()?;
        self.substitutions.get(index)
    }
}

/// The substitution at the start of the text, if there is one, and what follows it.
fn substitution<'t>(
    effects: &mut Effects<'_>,
    text: &'t str,
) -> Option<Option<(Substitution, &'t str)>> {
    Some(if let Some(rest) = text.strip_prefix("$((") {
        let (expression, after) = rest.split_at_checked(closing(rest)?)?;
        // After a `<<` on the same line, the tokenizer moves an expansion's contents out of it.
        let expression =
            Some(expression).filter(|it| !it.trim_matches(['(', ')', ' ']).is_empty())?;
        let arithmetic = Substitution::Arithmetic(expression.into());
        Some((arithmetic, after.strip_prefix("))")?))
    } else if let Some(rest) = text.strip_prefix("$(") {
        let (list, after) = parse::substitution(effects, rest)?;
        Some((Substitution::Commands(vec![list]), after))
    } else if let Some(rest) = text.strip_prefix('`') {
        let (line, after) = rest.split_once('`').filter(|(it, _)| !it.contains('\\'))?;
        let program = parse::program(effects, line)?;
        Some((Substitution::Commands(program.complete_commands), after))
    } else {
        None
    })
}

/// Where the first unmatched `)` is.
fn closing(text: &str) -> Option<usize> {
    let mut open = 0_usize;
    for (at, character) in text.char_indices() {
        match character {
            '(' => open += 1,
            ')' if open == 0 => return Some(at),
            ')' => open -= 1,
            _ => {}
        }
    }
    None
}

/// The length of the character, escape, quoted text or parameter at the start.
fn unit_length(text: &str, quoting: Quoting) -> Option<usize> {
    let mut characters = text.chars();
    let first = characters.next()?;
    let second = characters.next();
    let rest = characters.as_str();
    Some(match (first, second, quoting) {
        ('\\', Some(escaped), _) => 1 + escaped.len_utf8(),
        ('\'', _, Quoting::None) => 2 + text.strip_prefix('\'')?.find('\'')?,
        ('$', Some('\''), Quoting::None) => 3 + unescaped_quote(rest)?,
        ('$', Some('$'), _) => 2,
        ('$', Some('{'), _) => {
            let (inside, _) = rest.split_once('}')?;
            let is_plain = !inside.contains(['\'', '"', '`', '(', '{']) && !inside.contains("$[");
            (is_plain && !inside.ends_with('\\')).then_some(3 + inside.len())?
        }
        // Old arithmetic, and zsh's forms that split or expand a value again.
        ('$', Some('[' | '=' | '~' | '^' | '+'), _) => return None,
        _ => first.len_utf8(),
    })
}

fn unescaped_quote(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    text.find(|character| {
        let ends = character == '\'' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        ends
    })
}
