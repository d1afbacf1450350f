//! The shell parser, kept to the input on which it is quick and agrees with bash.

use std::panic::{AssertUnwindSafe, catch_unwind};

use brush_parser::ast::{Command, CompoundCommand, CompoundList, IoHereDocument, Program};
use brush_parser::{ParserOptions, Token, parse_tokens, uncached_tokenize_str, unquote_str};

use crate::effects::Effects;

const MAX_BYTES: usize = 4 << 20;
const MAX_TOKENS: usize = 50_000;
/// Each of these may cost a level of recursion.
const MAX_OPENERS: usize = 4000;
const MAX_COMPOUNDS: usize = 256;
const STACK_PER_LEVEL: usize = 64 << 10;
/// The parser's time doubles with each level of these.
const MAX_PARENTHESES: usize = 6;
const MAX_CASES: usize = 4;
/// How many bytes of text count as one step of a call's work.
const BYTES_PER_STEP: usize = 64;

pub fn options() -> ParserOptions {
    ParserOptions {
        // A shell that is not interactive reads `!(…)` as a subshell.
        enable_extended_globbing: false,
        ..ParserOptions::default()
    }
}

/// Calls the parser, which makes no promise not to panic.
pub fn guarded<T, E>(parse: impl FnOnce() -> Result<T, E>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(parse)).ok()?.ok()
}

pub fn program(effects: &mut Effects<'_>, text: &str) -> Option<Program> {
    let is_affordable = text.len() <= MAX_BYTES && effects.spend(text.len() / BYTES_PER_STEP);
    let openers = ["$(", "${", "$["].map(|opener| text.matches(opener).count());
    let openers: usize = openers.iter().sum();
    if !is_affordable || openers > MAX_OPENERS || text.contains(['\0', super::mask::MARK]) {
        return None;
    }
    let options = options();
    let tokenize = || uncached_tokenize_str(text, &options.tokenizer_options());
    let tokens = with_stack(openers, || guarded(tokenize))?;
    let levels = levels(&tokens)?;
    with_stack(levels, || guarded(|| parse_tokens(&tokens, &options)))
}

/// The commands of a substitution, given the text after its `$(`, and the text after its `)`.
/// It ends at the one parenthesis with which it is a whole subshell.
pub fn substitution<'t>(
    effects: &mut Effects<'_>,
    text: &'t str,
) -> Option<(CompoundList, &'t str)> {
    let mut ends = text.match_indices(')').map(|(at, _)| at + 1);
    let likeliest = [ends.next(), ends.next_back()].into_iter().flatten();
    likeliest.chain(ends).find_map(|end| {
        let (inside, after) = text.split_at_checked(end)?;
        Some((subshell(effects, &format!("(\n{inside}"))?, after))
    })
}

fn subshell(effects: &mut Effects<'_>, text: &str) -> Option<CompoundList> {
    let [list] = program(effects, text)?.complete_commands.try_into().ok()?;
    let [item] = list.0.try_into().ok()?;
    let [command] = item.0.first.seq.try_into().ok()?;
    let Command::Compound(CompoundCommand::Subshell(subshell), _) = command else {
        return None;
    };
    (subshell.loc.end.byte_offset == text.len()).then_some(subshell.list)
}

/// Whether bash would end the document where the parser did.
pub fn ends_plainly(document: &IoHereDocument) -> bool {
    let written = &document.here_end.value;
    let tag = unquote_str(written);
    let is_plain = written.trim_matches(['\'', '"', '\\']) == tag && !tag.contains('$');
    let text = &document.doc.value;
    // Inside a substitution, bash also ends it at the tag followed by a parenthesis.
    let closes = |line: &str| line.strip_prefix(&tag).is_some_and(|it| it.contains(')'));
    let is_joined = document.requires_expansion
        && (text.ends_with("\\\n") || text.replace("\\\n", "").lines().any(|it| it.trim() == tag));
    is_plain && !is_joined && !text.lines().any(closes)
}

fn with_stack<T>(levels: usize, parse: impl FnOnce() -> T) -> T {
    if levels <= 4 {
        return parse();
    }
    let stack = (levels + 4) * STACK_PER_LEVEL;
    stacker::maybe_grow(stack, stack, parse)
}

/// How deep the parser might go, unless that is too deep.
fn levels(tokens: &[Token]) -> Option<usize> {
    let (mut compounds, mut cases, mut open, mut deepest) = (0, 0, 0_usize, 0);
    let mut in_test = false;
    for token in tokens {
        match token.to_str() {
            "(" => open += 1,
            ")" => open = open.saturating_sub(1),
            "case" => cases += 1,
            "[[" => in_test = true,
            "{" | "if" | "for" | "while" | "until" | "coproc" | "!" => compounds += 1,
            "&&" | "||" if in_test => compounds += 1,
            _ => {}
        }
        deepest = deepest.max(open);
    }
    let is_modest = tokens.len() <= MAX_TOKENS
        && compounds <= MAX_COMPOUNDS
        && cases <= MAX_CASES
        && deepest <= MAX_PARENTHESES;
    is_modest.then_some(compounds + cases + deepest)
}
