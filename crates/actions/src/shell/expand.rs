//! From a word as it is written to the words that a program gets.

use brush_parser::ParserOptions;
use brush_parser::word::{self, TildeExpr, WordPiece, WordPieceWithSource};

use super::mask::{MARK, Masked, Quoting, Substitution};
use super::{Certainty, Shell, State, Word, braces, parse};
use crate::glob::{self, Hidden};
use crate::path;
use crate::program::Output;

const UNREADABLE: &str = "a word has an expansion that is not understood";
/// Variables can double in length with each assignment.
const MAX_VALUE_BYTES: usize = 4 << 20;

/// A stretch of a word, before it is split and matched against files.
enum Part {
    Quoted(Word),
    /// Its wildcards count.
    Bare(Word),
    /// The unquoted result of an expansion, which is also split at white space.
    Expanded(Word),
    /// A command's list of files.
    Files(Output),
}

/// One word, with the pattern that it is if it has wildcards.
#[derive(Default)]
struct Field {
    word: Word,
    pattern: String,
    is_wild: bool,
}

impl Shell<'_, '_> {
    /// The words that one written word becomes.
    pub(super) fn expand(&mut self, written: &str, state: &mut State) -> Vec<Word> {
        let is_plain = |c: char| c.is_alphanumeric() || "-_./=:,+@%^".contains(c);
        if written.chars().all(is_plain) && !written.starts_with('=') {
            return vec![Word::exact(written)];
        }
        self.try_expand(written, state).unwrap_or_else(|| {
            self.doubt(UNREADABLE);
            vec![Word::unknown()]
        })
    }

    /// The value of a word that is neither split nor matched, as in an assignment.
    pub(super) fn value(&mut self, written: &str, quoting: Quoting, state: &mut State) -> Word {
        self.try_value(written, quoting, state).unwrap_or_else(|| {
            self.doubt(UNREADABLE);
            Word::unknown().quoted()
        })
    }

    fn try_expand(&mut self, written: &str, state: &mut State) -> Option<Vec<Word>> {
        // zsh makes a program's path of `=name`.
        if written.starts_with('=') && written.contains(char::is_alphabetic) {
            return None;
        }
        let masked = Masked::new(self.effects, written, Quoting::None)?;
        let alternatives = match masked.has_braces {
            true => braces(&masked.text)?,
            false => vec![masked.text.clone()],
        };
        let mut words = Vec::new();
        for text in alternatives {
            let pieces = parse::guarded(|| word::parse(&text, &parse::options()))?;
            let parts = self.parts(&pieces, Quoting::None, &masked, state)?;
            if let [Part::Files(output)] = parts.as_slice() {
                words.extend(self.words_of(output));
            } else {
                let fields = split(parts).into_iter();
                words.extend(fields.flat_map(|field| self.matches(field, state)));
            }
        }
        self.effects.spend(words.len()).then_some(words)
    }

    fn try_value(&mut self, written: &str, quoting: Quoting, state: &mut State) -> Option<Word> {
        let masked = Masked::new(self.effects, written, quoting)?;
        let options = ParserOptions {
            tilde_expansion_after_colon: true,
            ..parse::options()
        };
        let pieces = parse::guarded(|| match quoting {
            Quoting::Document => word::parse_heredoc(&masked.text, &options),
            Quoting::None | Quoting::Double => word::parse(&masked.text, &options),
        })?;
        let mut value = Word::default();
        for part in self.parts(&pieces, quoting, &masked, state)? {
            value.append(&match part {
                Part::Quoted(word) | Part::Bare(word) | Part::Expanded(word) => word,
                Part::Files(_) => Word::unknown(),
            });
        }
        Some(value.quoted())
    }

    fn parts(
        &mut self,
        pieces: &[WordPieceWithSource],
        quoting: Quoting,
        masked: &Masked,
        state: &mut State,
    ) -> Option<Vec<Part>> {
        let is_quoted = quoting != Quoting::None;
        let expanded = |value: Word| match is_quoted {
            true => Part::Quoted(value.quoted()),
            false => Part::Expanded(value),
        };
        let mut parts = Vec::new();
        let mut bytes = 0;
        for piece in pieces {
            let part = match &piece.piece {
                WordPiece::DoubleQuotedSequence(inner) if inner.is_empty() => quoted("")?,
                WordPiece::DoubleQuotedSequence(inner) => {
                    parts.extend(self.parts(inner, Quoting::Double, masked, state)?);
                    continue;
                }
                // A `${` that was not parsed as a parameter is left as a lone dollar sign.
                WordPiece::Text(text) if text == "$" && is_brace_at(masked, piece) => return None,
                WordPiece::Text(text) if is_quoted => quoted(text)?,
                WordPiece::Text(text) => bare(text)?,
                WordPiece::SingleQuotedText(text) => quoted(text)?,
                WordPiece::EscapeSequence(text) => quoted(text.strip_prefix('\\')?)?,
                WordPiece::AnsiCQuotedText(text) => Part::Quoted(unescape(text)),
                WordPiece::TildeExpansion(tilde) => Part::Quoted(self.tilde(tilde, state).quoted()),
                WordPiece::ParameterExpansion(parameter) => {
                    expanded(self.parameter(parameter, state)?)
                }
                WordPiece::CommandSubstitution(inside) => match masked.get(inside)? {
                    Substitution::Arithmetic(text) => expanded(self.arithmetic(text, state)),
                    Substitution::Commands(lists) => match self.capture(lists, state) {
                        output @ Output::Files(_) => Part::Files(output),
                        output => expanded(output.into_value()),
                    },
                },
                WordPiece::GettextDoubleQuotedSequence(_)
                | WordPiece::BackquotedCommandSubstitution(_)
                | WordPiece::ArithmeticExpression(_) => return None,
            };
            if let Part::Quoted(word) | Part::Expanded(word) = &part {
                bytes += word.text.len();
                if bytes > MAX_VALUE_BYTES || !self.effects.spend(word.text.len() / 256) {
                    return None;
                }
            }
            parts.push(part);
        }
        Some(parts)
    }

    fn tilde(&mut self, tilde: &TildeExpr, state: &State) -> Word {
        match tilde {
            TildeExpr::Home => self.variable("HOME", state),
            TildeExpr::WorkingDir => self.variable("PWD", state),
            TildeExpr::OldWorkingDir => self.variable("OLDPWD", state),
            TildeExpr::UserHome(_)
            | TildeExpr::NthDirFromTopOfDirStack { .. }
            | TildeExpr::NthDirFromBottomOfDirStack { .. } => Word::unknown(),
        }
    }

    /// The files that a field matches, or else the field itself.
    fn matches(&mut self, field: Field, state: &State) -> Vec<Word> {
        if !field.is_wild || !glob::has_wildcard(&field.word.text) {
            return vec![field.word];
        }
        let folder = state.folder.as_deref();
        let pattern = field.word.known().map(|_| &field.pattern);
        let expand = |it: &String| glob::expand(self.effects, folder, it, Hidden::Skipped);
        let Some(mut found) = pattern.and_then(expand) else {
            return vec![Word::unknown()];
        };
        let is_sweep = path::name(&field.pattern)
            .trim_matches(['*', '.'])
            .is_empty();
        if found.is_empty() {
            found.push(field.word.text);
        }
        let word = |text| Word {
            swept: is_sweep || field.word.swept,
            ..Word::exact(text)
        };
        found.into_iter().map(word).collect()
    }
}

fn is_brace_at(masked: &Masked, piece: &WordPieceWithSource) -> bool {
    // Brace expansion shifts the text, so with braces any `${` may be the one.
    let after = masked.text.get(piece.end_index..);
    after.is_some_and(|it| it.starts_with('{')) || (masked.has_braces && masked.text.contains("${"))
}

fn quoted(text: &str) -> Option<Part> {
    (!text.contains(MARK)).then(|| Part::Quoted(Word::exact(text)))
}

/// White space or an operator here means that the parser and bash disagree on where a quote ends.
fn bare(text: &str) -> Option<Part> {
    let is_one_word = !text.contains([' ', '\t', '\n', ';', '|', '&', '<', '>', '(', ')']);
    is_one_word.then(|| Part::Bare(Word::exact(text)))
}

/// The text of `$'…'`.
fn unescape(text: &str) -> Word {
    let mut word = Word::default();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        let escaped = (character == '\\').then(|| characters.next()).flatten();
        word.text.push(match escaped {
            None => character,
            Some('n') => '\n',
            Some('t') => '\t',
            Some('r') => '\r',
            Some(same @ ('\\' | '\'' | '"')) => same,
            Some(_) => {
                word.certainty = Certainty::Prefix;
                break;
            }
        });
    }
    word
}

fn split(parts: Vec<Part>) -> Vec<Field> {
    let mut fields = Vec::new();
    let mut current: Option<Field> = None;
    for part in parts {
        match part {
            Part::Quoted(word) => current.get_or_insert_default().add(&word, false),
            Part::Bare(word) => current.get_or_insert_default().add(&word, true),
            Part::Expanded(word) if word.certainty <= Certainty::Token => {
                for (index, text) in word.text.split([' ', '\t', '\n']).enumerate() {
                    fields.extend(current.take_if(|_| index > 0));
                    if !text.is_empty() {
                        current
                            .get_or_insert_default()
                            .add(&word.with_text(text), true);
                    }
                }
            }
            Part::Expanded(_) | Part::Files(_) => {
                current.get_or_insert_default().add(&Word::unknown(), false);
            }
        }
    }
    fields.extend(current);
    fields
}

impl Field {
    fn add(&mut self, word: &Word, is_bare: bool) {
        self.word.append(word);
        if is_bare {
            self.is_wild |= word.text.contains(['*', '?', '[']);
            self.pattern.push_str(&word.text);
        } else {
            self.pattern.push_str(&glob::escape(&word.text));
        }
    }
}
