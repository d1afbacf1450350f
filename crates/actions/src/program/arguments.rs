//! Sorts a command's words into flags and operands.

use portcullis_gate_core::declaration::{FlagStyle, Names, OtherFlags, Program, Role};

use super::catalogue::Described;
use super::is_harmless;
use crate::shell::{Certainty, Word};

const UNLISTED: &str = "the command has a flag that is not known";
const UNCERTAIN: &str = "a word that could be a flag is not known";

pub struct Flag {
    pub name: String,
    pub role: Role,
    pub value: Option<Word>,
    /// How many operands came before it.
    pub position: usize,
}

impl Flag {
    fn is_tested_by(&self, names: &Names) -> bool {
        let mut patterns = names.iter().filter_map(|name| name.split_once('='));
        patterns.any(|(flag, _)| flag == self.name)
    }
}

#[derive(Default)]
pub struct Arguments<'w> {
    pub flags: Vec<Flag>,
    pub operands: Vec<&'w Word>,
    /// The command that the remaining words are for.
    pub subcommand: Option<Described>,
    /// The words after a subcommand or module.
    pub rest: &'w [Word],
    /// Why the command is not understood.
    pub doubt: Option<&'static str>,
}

struct Parser<'p, 'w> {
    program: &'p Program,
    arguments: Arguments<'w>,
    /// The last flag was not listed, so it might have taken the next word as its value.
    may_be_value: bool,
}

impl<'w> Arguments<'w> {
    pub fn parse(
        program: &Program,
        words: &'w [Word],
        subcommand: impl Fn(&str) -> Option<Described>,
    ) -> Self {
        let mut parser = Parser {
            program,
            arguments: Self {
                rest: words,
                ..Self::default()
            },
            may_be_value: false,
        };
        parser.parse(subcommand);
        parser.arguments
    }

    /// Whether one of these flags is given. `FLAG=PATTERN` asks for a value that matches.
    pub fn has(&self, names: &Names) -> bool {
        self.flags.iter().any(|flag| {
            let value = flag.value.as_ref().filter(|_| flag.is_tested_by(names));
            names.has(&flag.name)
                || value.is_some_and(|it| names.matches(&format!("{}={}", flag.name, it.text)))
        })
    }

    /// Whether one of these is a `FLAG=PATTERN` whose flag has a value that is not known.
    pub fn hides_value_from(&self, names: &Names) -> bool {
        let mut tested = self.flags.iter().filter(|flag| flag.is_tested_by(names));
        tested.any(|flag| flag.value.as_ref().is_some_and(|it| it.known().is_none()))
    }
}

impl<'w> Parser<'_, 'w> {
    fn parse(&mut self, subcommand: impl Fn(&str) -> Option<Described>) {
        let mut takes_flags = self.program.style != FlagStyle::None;
        if self.program.style == FlagStyle::Tar {
            self.bundle();
        }
        while let Some(word) = self.next() {
            let is_first = self.arguments.operands.is_empty();
            let is_skipped = is_first && is_harmless(&self.program.harmless, &word.text);
            if takes_flags && is_skipped && word.known().is_some_and(|it| it.starts_with('+')) {
                continue;
            }
            if takes_flags && word.known() == Some("--") {
                takes_flags = false;
            } else if takes_flags && word.text.starts_with('-') && word.known() != Some("-") {
                self.flag(word);
                if self
                    .arguments
                    .flags
                    .last()
                    .is_some_and(|it| it.role == Role::Module)
                {
                    return;
                }
            } else {
                if self.program.subcommands && is_first {
                    self.arguments.subcommand = word.known().and_then(&subcommand);
                    if self.arguments.subcommand.is_some() {
                        self.arguments.doubt = self
                            .arguments
                            .doubt
                            .or(self.may_be_value.then_some(UNLISTED));
                        return;
                    }
                }
                let is_open = word.certainty == Certainty::Unknown
                    || (word.certainty == Certainty::Prefix && word.text.is_empty());
                if takes_flags && is_open {
                    self.arguments.doubt = Some(UNCERTAIN);
                }
                // The words after a script or another command are its own.
                let role = self
                    .program
                    .operands
                    .first
                    .get(self.arguments.operands.len());
                // To a shell, `+x` is a flag.
                if role == Some(&Role::Code) && word.text.starts_with('+') {
                    self.arguments.doubt = Some(UNLISTED);
                }
                takes_flags &= !matches!(role, Some(Role::Command | Role::Package | Role::Code));
                self.arguments.operands.push(word);
                self.may_be_value = false;
            }
        }
    }

    fn next(&mut self) -> Option<&'w Word> {
        self.arguments.rest.split_off_first()
    }

    /// The `czf` of `tar czf`, whose values follow in order.
    fn bundle(&mut self) {
        let first = self.arguments.rest.first().and_then(Word::known);
        if let Some(letters) = first.filter(|it| !it.starts_with('-')) {
            self.next();
            for letter in letters.chars() {
                self.whole(&format!("-{letter}"), None);
            }
        }
    }

    fn flag(&mut self, word: &Word) {
        let text = word.text.as_str();
        let (name, value) = match text.split_once('=') {
            Some((name, value)) => (name, Some(word.with_text(value))),
            None => (text, None),
        };
        let is_number = text.bytes().skip(1).all(|c| c.is_ascii_digit());
        let is_listed_word = name.len() > 2 && self.role(name).is_some();
        if matches!(word.certainty, Certainty::Listed | Certainty::Unknown) {
            self.arguments.doubt = Some(UNCERTAIN);
        } else if is_number && word.certainty < Certainty::Prefix && self.role("-NUM").is_some() {
            self.add("-NUM", Role::Switch, None);
        } else if text.get(..2).and_then(|it| self.role(it)) == Some(Role::Name) {
            // Even where flags are words, `-I/usr/include` is a letter and its value.
            self.group(word);
        } else if text.starts_with("--") || self.program.style == FlagStyle::Words || is_listed_word
        {
            if value.is_none() && word.certainty == Certainty::Prefix {
                self.arguments.doubt = Some(UNCERTAIN);
            }
            self.whole(name, value);
        } else {
            self.group(word);
        }
    }

    /// A flag that is a word of its own, with what followed its `=`.
    fn whole(&mut self, name: &str, joined: Option<Word>) {
        match self.role(name) {
            Some(Role::Switch | Role::Attached) => self.add(name, Role::Switch, joined),
            Some(Role::Pair) => {
                self.valued(name, Role::Text, joined);
                self.valued(name, Role::Text, None);
            }
            Some(role) => self.valued(name, role, joined),
            None => {
                self.may_be_value = joined.is_none();
                // `-o/tmp/out` has a path in its very name.
                let mut text = Word::exact(format!("{name}="));
                text.append(&joined.unwrap_or_default());
                self.unlisted(name, text);
            }
        }
    }

    fn group(&mut self, word: &Word) {
        let mut letters = word.text.chars();
        letters.next();
        while let Some(letter) = letters.next() {
            let name = format!("-{letter}");
            let rest = word.with_text(letters.as_str());
            let joined = Some(rest).filter(|it| it.known() != Some(""));
            match self.role(&name) {
                Some(Role::Switch) => self.add(&name, Role::Switch, None),
                Some(Role::Attached) => return self.attached(&name, joined),
                Some(role) => return self.valued(&name, role, joined),
                None => {
                    self.may_be_value = true;
                    self.unlisted(&name, word.clone());
                    // What follows an unlisted letter is more likely its value than more flags.
                    if !letters.as_str().chars().all(|c| c.is_ascii_alphabetic()) {
                        break;
                    }
                }
            }
        }
        if word.certainty == Certainty::Prefix {
            self.arguments.doubt = Some(UNCERTAIN);
        }
    }

    fn attached(&mut self, name: &str, joined: Option<Word>) {
        match &joined {
            Some(value)
                if value
                    .text_if(Certainty::Token)
                    .is_none_or(|it| it.contains('/')) =>
            {
                self.arguments.doubt = Some(UNLISTED);
            }
            // The empty suffix of BSD's `sed -i ''`.
            None if self.arguments.rest.first() == Some(&Word::default()) => _ = self.next(),
            Some(_) | None => {}
        }
        self.add(name, Role::Switch, joined);
    }

    fn valued(&mut self, name: &str, role: Role, joined: Option<Word>) {
        let is_doubtful = std::mem::take(&mut self.may_be_value) && role == Role::Text;
        let value = joined.or_else(|| self.next().cloned());
        let is_one_word =
            |it: &Word| !matches!(it.certainty, Certainty::Listed | Certainty::Unknown);
        if value.as_ref().is_some_and(|it| !is_one_word(it)) {
            self.arguments.doubt = Some(UNCERTAIN);
        }
        let text = value.as_ref().and_then(Word::known);
        let is_vouched =
            |text: &str| is_harmless(&self.program.harmless, &format!("{name}={text}"));
        let role = match text {
            Some(text) if is_vouched(text) => Role::Text,
            // If this flag was itself a value, then its value is a flag.
            Some(text) if is_doubtful && text.starts_with('-') => Role::Unknown,
            _ => role,
        };
        self.add(name, role, value);
    }

    fn unlisted(&mut self, name: &str, text: Word) {
        // Many programs take the start of a long flag for the whole.
        let modes = self.program.modes.iter().map(|mode| &mode.with);
        let flags = self.program.flags.iter();
        let weighty =
            flags.filter(|(role, _)| !matches!(role, Role::Switch | Role::Text | Role::Any));
        let mut weighty = weighty
            .map(|(_, names)| names)
            .chain(modes)
            .flat_map(|it| it.iter());
        let is_abbreviation = name.starts_with("--") && weighty.any(|it| it.starts_with(name));
        let role = match self.program.other_flags {
            OtherFlags::Switch if !is_abbreviation => Role::Switch,
            OtherFlags::Any if !is_abbreviation => Role::Any,
            OtherFlags::Unknown | OtherFlags::Switch | OtherFlags::Any => {
                self.arguments.doubt = Some(UNLISTED);
                Role::Switch
            }
        };
        self.add(name, role, Some(text));
    }

    fn add(&mut self, name: &str, role: Role, value: Option<Word>) {
        self.arguments.flags.push(Flag {
            name: name.into(),
            role,
            value,
            position: self.arguments.operands.len(),
        });
    }

    fn role(&self, name: &str) -> Option<Role> {
        let listed = self.program.flags.iter().find(|(_, names)| names.has(name));
        if let Some((role, _)) = listed {
            return Some(*role);
        }
        let mut modes = self.program.modes.iter();
        let is_in_a_mode = modes.any(|mode| mode.with.has(name) || mode.and.has(name));
        is_in_a_mode.then_some(Role::Switch)
    }
}
