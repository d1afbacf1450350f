//! `find`: which files its expression picks, and what it does with them.

use std::rc::Rc;

use glob::{MatchOptions, Pattern};
use portcullis_gate_core::Truth;
use portcullis_gate_core::declaration::{Role, Skip};

use super::output::Search;
use super::wrappers::filled;
use super::{Context, Output};
use crate::effects::{Effects, Reading};
use crate::shell::{Certainty, Shell, Word};
use crate::{Filter, Walk, path};

const MAX_TERMS: usize = 256;
/// Tests that are not worked out, without a value and with one.
const BARE_TESTS: &str = "-empty -executable -readable -writable -nouser -nogroup -false -quit";
const VALUED_TESTS: &str = "-size -mtime -mmin -atime -amin -ctime -cmin -newer -newermt -perm \
    -user -group -uid -gid -links -inum -regex -iregex -lname -samefile -xtype -mindepth";

/// An expression, and what it can do with a file.
pub struct Expression {
    term: Term,
    actions: Vec<Act>,
    /// Whether `-prune` works, which it does not when a folder's contents come first.
    prunes: bool,
}

enum Term {
    Name(Pattern, MatchOptions),
    Path(Pattern, MatchOptions),
    Folder,
    NotFolder,
    Constant(Truth),
    Prune,
    Act(usize),
    Not(Box<Term>),
    All(Vec<Term>),
    Any(Vec<Term>),
}

enum Act {
    Print,
    /// Prints something other than the name.
    Describe,
    Delete,
    Run(Vec<Word>),
    RunOnAll(Vec<Word>),
}

impl Shell<'_, '_> {
    pub(super) fn find(&mut self, words: &[Word], context: &Context) -> Output {
        self.try_find(words, context).unwrap_or_else(|| {
            self.doubt("`find` has a word that is not understood");
            Output::Unknown
        })
    }

    fn try_find(&mut self, mut words: &[Word], context: &Context) -> Option<Output> {
        let mut walk = Walk {
            skips: [Skip::Links].into(),
            everything: true,
            ..Walk::default()
        };
        if words.first().is_some_and(|it| it.text == "-L") {
            words.split_off_first();
            walk.skips.clear();
        }
        let is_start = |word: &&Word| !word.text.starts_with(['-', '(', '!']);
        let (starts, rest) = words.split_at(words.iter().take_while(is_start).count());
        let expression = Parser::parse(rest, &mut walk)?;
        let here = [Word::exact(".")];
        let mut search = Search::default();
        for start in if starts.is_empty() { &here } else { starts } {
            self.read(start, Reading::Names, context);
            let root = self.place(start, context)?;
            let shown = start.text_if(Certainty::Listed)?.into();
            search.folders.push((
                shown,
                Walk {
                    root,
                    ..walk.clone()
                },
            ));
        }
        let context = Context {
            input: Output::Unknown,
            ..context.clone()
        };
        for (index, act) in expression.actions.iter().enumerate() {
            if !matches!(act, Act::Print | Act::Describe) {
                let folders = search.folders.iter();
                let picked = folders
                    .flat_map(|(shown, walk)| expression.picked(self.effects, shown, walk, index));
                let picked = picked.collect();
                self.act(act, picked, &context);
            }
        }
        let only_prints = matches!(expression.actions.as_slice(), [Act::Print]);
        search.expression = Some(Rc::new(expression));
        Some(if only_prints {
            Output::Files(search)
        } else {
            Output::Unknown
        })
    }

    fn act(&mut self, act: &Act, picked: Vec<String>, context: &Context) {
        let files = picked
            .into_iter()
            .map(|it| Word::swept(it, Certainty::Listed));
        match act {
            Act::Print | Act::Describe => {}
            Act::Delete => files.for_each(|it| self.apply(Role::Delete, &it, &[], context)),
            Act::Run(words) => {
                files.for_each(|it| _ = self.run(&filled(words, "{}", &it), context))
            }
            Act::RunOnAll(words) => {
                let words: Vec<_> = words.iter().cloned().chain(files).collect();
                self.run(&words, context);
            }
        }
    }
}

impl Expression {
    pub fn printed(&self, effects: &mut Effects<'_>, shown: &str, walk: &Walk) -> Vec<String> {
        self.picked(effects, shown, walk, 0)
    }

    /// The files that may reach an action. One more stands for those that are not there yet.
    fn picked(
        &self,
        effects: &mut Effects<'_>,
        shown: &str,
        walk: &Walk,
        act: usize,
    ) -> Vec<String> {
        let mut found = effects.walk(walk.clone());
        found.sort();
        let below = found
            .iter()
            .map(|it| (path::inside(shown, it), it.ends_with('/')));
        let start = (shown.to_owned(), effects.is_folder(&walk.root));
        let mut picked = Vec::new();
        let mut pruned: Option<String> = None;
        for (path, is_folder) in [start].into_iter().chain(below) {
            if pruned
                .as_ref()
                .is_some_and(|folder| path.starts_with(folder))
            {
                continue;
            }
            let mut visit = Visit {
                path: &path,
                is_folder,
                act,
                is_picked: false,
                is_pruned: false,
            };
            visit.test(&self.term, true);
            if visit.is_pruned && self.prunes {
                pruned = Some(path::inside(&path, ""));
            }
            if visit.is_picked {
                picked.push(path);
            }
        }
        let example = self.term.example();
        let example = example.or_else(|| picked.is_empty().then(|| "file".into()));
        picked.extend(example.map(|name| path::inside(shown, &name)));
        picked
    }
}

impl Term {
    /// A name that the first `-name` would match.
    fn example(&self) -> Option<String> {
        match self {
            Self::Name(pattern, _) => {
                let name = pattern.as_str().replace('*', "").replace('?', "x");
                Some(name).filter(|name| !name.trim_matches('.').is_empty())
            }
            Self::All(terms) => terms.iter().find_map(Self::example),
            Self::Any(terms) => terms.iter().rev().find_map(Self::example),
            Self::Path(..) | Self::Folder | Self::NotFolder | Self::Constant(_) => None,
            Self::Prune | Self::Act(_) | Self::Not(_) => None,
        }
    }
}

/// One file, as an expression is tried on it.
struct Visit<'a> {
    path: &'a str,
    is_folder: bool,
    act: usize,
    is_picked: bool,
    is_pruned: bool,
}

impl Visit<'_> {
    /// `is_certain` says whether `find` surely gets as far as this term.
    fn test(&mut self, term: &Term, is_certain: bool) -> Truth {
        match term {
            Term::Name(pattern, case) => pattern.matches_with(path::name(self.path), *case).into(),
            Term::Path(pattern, case) => pattern.matches_with(self.path, *case).into(),
            Term::Folder => self.is_folder.into(),
            Term::NotFolder if self.is_folder => Truth::False,
            Term::NotFolder => Truth::Unknown,
            Term::Constant(truth) => *truth,
            Term::Prune => {
                self.is_pruned |= is_certain;
                Truth::True
            }
            Term::Act(act) => {
                self.is_picked |= *act == self.act;
                Truth::Unknown
            }
            Term::Not(inner) => !self.test(inner, is_certain),
            Term::All(terms) => self.test_until(terms, Truth::False, is_certain),
            Term::Any(terms) => self.test_until(terms, Truth::True, is_certain),
        }
    }

    fn test_until(&mut self, terms: &[Term], decisive: Truth, is_certain: bool) -> Truth {
        let mut result = !decisive;
        for term in terms {
            match self.test(term, is_certain && result != Truth::Unknown) {
                Truth::Unknown => result = Truth::Unknown,
                truth if truth == decisive => return decisive,
                Truth::True | Truth::False => {}
            }
        }
        result
    }
}

struct Parser<'a> {
    words: &'a [Word],
    actions: Vec<Act>,
    depth: Option<usize>,
    prunes: bool,
}

impl<'a> Parser<'a> {
    /// Reads an expression, and narrows the walk to what it can pick.
    fn parse(words: &'a [Word], walk: &mut Walk) -> Option<Expression> {
        let mut parser = Self {
            words,
            actions: Vec::new(),
            depth: None,
            prunes: true,
        };
        let mut term = (words.len() <= MAX_TERMS).then(|| parser.any()).flatten()?;
        walk.depth = parser.depth;
        if let Term::All(terms) = &term {
            let tests = terms.iter().map_while(|term| match term {
                Term::Name(pattern, case) if case.case_sensitive => Some(Some(pattern.as_str())),
                Term::Folder | Term::NotFolder | Term::Constant(_) => Some(None),
                _ => None,
            });
            walk.filters
                .extend(tests.flatten().take(1).map(|it| Filter::Include(it.into())));
        }
        if parser.actions.is_empty() {
            term = Term::All(vec![term, parser.act(Act::Print)]);
        }
        let Self {
            actions,
            prunes,
            words,
            ..
        } = parser;
        words.is_empty().then_some(Expression {
            term,
            actions,
            prunes,
        })
    }

    fn any(&mut self) -> Option<Term> {
        let mut terms = vec![self.all()?];
        while self.skip(&["-o", "-or"]) {
            terms.push(self.all()?);
        }
        if terms.len() == 1 {
            terms.pop()
        } else {
            Some(Term::Any(terms))
        }
    }

    fn all(&mut self) -> Option<Term> {
        let mut terms = Vec::new();
        while self
            .words
            .first()
            .is_some_and(|it| !["-o", "-or", ")"].contains(&&*it.text))
        {
            self.skip(&["-a", "-and"]);
            terms.push(self.term()?);
        }
        Some(Term::All(terms))
    }

    fn term(&mut self) -> Option<Term> {
        let is_among = |list: &str, word| list.split_whitespace().any(|it| it == word);
        Some(match self.next()? {
            "(" => self.any().filter(|_| self.skip(&[")"]))?,
            "!" | "-not" => Term::Not(Box::new(self.term()?)),
            test @ ("-name" | "-iname" | "-path" | "-ipath" | "-wholename") => {
                self.pattern(test)?
            }
            "-type" => match self.next()? {
                "d" => Term::Folder,
                kinds if kinds.contains('d') => Term::Constant(Truth::Unknown),
                _ => Term::NotFolder,
            },
            "-maxdepth" => {
                self.depth = Some(self.next()?.parse().ok()?);
                Term::Constant(Truth::True)
            }
            "-depth" => {
                self.prunes = false;
                Term::Constant(Truth::True)
            }
            "-true" | "-xdev" | "-mount" => Term::Constant(Truth::True),
            "-prune" => Term::Prune,
            "-print" | "-print0" => self.act(Act::Print),
            "-ls" => self.act(Act::Describe),
            "-printf" => self.next().map(|_| self.act(Act::Describe))?,
            "-delete" => {
                self.prunes = false;
                self.act(Act::Delete)
            }
            "-exec" => self.command()?,
            test if is_among(BARE_TESTS, test) => Term::Constant(Truth::Unknown),
            test if is_among(VALUED_TESTS, test) || test == "-regextype" => {
                self.words.split_off_first()?.text_if(Certainty::Prefix)?;
                Term::Constant(Truth::Unknown)
            }
            _ => return None,
        })
    }

    fn pattern(&mut self, test: &str) -> Option<Term> {
        let word = self.words.split_off_first()?;
        word.text_if(Certainty::Prefix)?;
        let Some(pattern) = word.known().and_then(crate::glob::pattern) else {
            return Some(Term::Constant(Truth::Unknown));
        };
        let case = MatchOptions {
            case_sensitive: !test.starts_with("-i"),
            ..MatchOptions::new()
        };
        Some(match test {
            "-name" | "-iname" => Term::Name(pattern, case),
            _ => Term::Path(pattern, case),
        })
    }

    fn command(&mut self) -> Option<Term> {
        let mut words: Vec<Word> = Vec::new();
        loop {
            // A word that is not known could be the one that ends the command.
            let word = self.words.split_off_first()?;
            match word.text_if(Certainty::Token)? {
                ";" => return Some(self.act(Act::Run(words))),
                "+" if words.pop_if(|last| last.text == "{}").is_some() => {
                    return Some(self.act(Act::RunOnAll(words)));
                }
                _ => words.push(word.clone()),
            }
        }
    }

    fn act(&mut self, act: Act) -> Term {
        self.actions.push(act);
        Term::Act(self.actions.len() - 1)
    }

    fn next(&mut self) -> Option<&'a str> {
        self.words.split_off_first()?.known()
    }

    fn skip(&mut self, any_of: &[&str]) -> bool {
        let next = self.words.first().and_then(Word::known);
        next.is_some_and(|it| any_of.contains(&it)) && self.next().is_some()
    }
}
