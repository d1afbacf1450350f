//! One simple command: its words, assignments and redirections.

use brush_parser::ast::{
    Assignment, AssignmentName, AssignmentValue, CommandPrefixOrSuffixItem as Item,
    IoFileRedirectKind as Direction, IoFileRedirectTarget as Target, IoHereDocument, IoRedirect,
    RedirectList, SimpleCommand, SubshellCommand,
};
use portcullis_gate_core::declaration::Role;

use super::mask::Quoting;
use super::state::Flow;
use super::{Shell, State, Word, parse};
use crate::program::{Context, Output};

/// Stands for the pipe of a process substitution: harmless as data, and outside any project as code.
const PIPE: &str = "/dev/null";

/// A command's input, and whether its output is still its own.
struct Streams {
    input: Output,
    keeps_output: bool,
}

impl Shell<'_, '_> {
    pub(super) fn simple(
        &mut self,
        command: &SimpleCommand,
        mut state: State,
        input: Output,
    ) -> (Flow, Output) {
        let mut streams = Streams {
            input,
            keeps_output: true,
        };
        let name = command
            .word_or_name
            .as_ref()
            .map(|word| word.value.as_str());
        let mut words = name.map_or_else(Vec::new, |name| self.expand(name, &mut state));
        for item in command.suffix.iter().flat_map(|suffix| &suffix.0) {
            match item {
                Item::AssignmentWord(assignment, _) if name == Some("export") => {
                    let (name, value) = self.assignment(assignment, &mut state);
                    let mut word = Word::exact(format!("{name}="));
                    word.append(&value);
                    words.push(word);
                }
                item => words.extend(self.item(item, &mut streams, &mut state)),
            }
        }
        let mut context = Context::new(state.folder.clone());
        // Each assignment sees the ones before it, but they last only if there is no command.
        let mut assigned = state.clone();
        for item in command.prefix.iter().flat_map(|prefix| &prefix.0) {
            let Item::AssignmentWord(assignment, _) = item else {
                self.item(item, &mut streams, &mut state);
                continue;
            };
            let (variable, value) = self.assignment(assignment, &mut assigned);
            if words.is_empty() {
                self.assign(variable, value, &mut assigned);
            } else if (name, variable) != (Some("read"), "IFS") {
                assigned.variables.insert(variable.into(), value.clone());
                self.export(variable, value, &mut context);
            }
        }
        if words.is_empty() {
            return (Flow::either(assigned), Output::Unknown);
        }
        if let Some(flow) = self.builtin(&words, &state) {
            if !context.variables.is_empty() {
                self.doubt("a variable is set for a shell built-in");
            }
            let mut items = command.suffix.iter().flat_map(|suffix| &suffix.0);
            let may_be_skipped = command.prefix.is_some() || items.any(may_fail);
            let flow = if may_be_skipped {
                flow.or_skipped(state)
            } else {
                flow
            };
            return (flow, Output::Unknown);
        }
        context.input = streams.input;
        let output = self.run(&words, &context);
        let output = if streams.keeps_output {
            output
        } else {
            Output::default()
        };
        (Flow::either(state), output)
    }

    /// Applies a compound command's redirections, and gives its input.
    pub(super) fn redirect_all(
        &mut self,
        redirects: Option<&RedirectList>,
        input: Output,
        state: &mut State,
    ) -> Output {
        let mut streams = Streams {
            input,
            keeps_output: false,
        };
        for redirect in redirects.iter().flat_map(|list| &list.0) {
            self.redirect(redirect, &mut streams, state);
        }
        streams.input
    }

    fn item(&mut self, item: &Item, streams: &mut Streams, state: &mut State) -> Vec<Word> {
        match item {
            Item::Word(word) | Item::AssignmentWord(_, word) => self.expand(&word.value, state),
            Item::ProcessSubstitution(_, subshell) => {
                self.process(subshell, state);
                vec![Word::exact(PIPE)]
            }
            Item::IoRedirect(redirect) => {
                self.redirect(redirect, streams, state);
                Vec::new()
            }
        }
    }

    fn process(&mut self, subshell: &SubshellCommand, state: &State) -> Output {
        self.capture(std::slice::from_ref(&subshell.list), state)
    }

    fn assignment<'a>(&mut self, assignment: &'a Assignment, state: &mut State) -> (&'a str, Word) {
        let (AssignmentName::VariableName(name) | AssignmentName::ArrayElementName(name, _)) =
            &assignment.name;
        let (AssignmentName::VariableName(_), AssignmentValue::Scalar(written)) =
            (&assignment.name, &assignment.value)
        else {
            self.doubt("the line uses an array");
            return (name, Word::unknown());
        };
        let mut value = match assignment.append {
            true => self.variable(name, state).quoted(),
            false => Word::default(),
        };
        value.append(&self.value(&written.value, Quoting::None, state));
        (name, value)
    }

    fn redirect(&mut self, redirect: &IoRedirect, streams: &mut Streams, state: &mut State) {
        let (descriptor, input) = match redirect {
            IoRedirect::HereDocument(descriptor, document) => {
                (descriptor, Output::Text(self.document(document, state)))
            }
            IoRedirect::HereString(descriptor, word) => {
                let text = self.value(&word.value, Quoting::None, state);
                (descriptor, Output::Text(text))
            }
            IoRedirect::OutputAndError(word, _) => {
                streams.keeps_output = false;
                return self.open(&word.value, Role::Write, state);
            }
            IoRedirect::File(descriptor, direction, target) => {
                let role = match (direction, descriptor.unwrap_or(0)) {
                    (Direction::Read, 0) => Role::Read,
                    // `/dev/stdout` would open such a file again, for writing.
                    (Direction::Read | Direction::ReadAndWrite, _) => Role::Edit,
                    (Direction::DuplicateInput, _) => Role::Unknown,
                    (Direction::Write | Direction::Append | Direction::Clobber, _)
                    | (Direction::DuplicateOutput, _) => Role::Write,
                };
                let is_copy = matches!(target, Target::Duplicate(_) | Target::Fd(_));
                let contents = self.target(target, role, state);
                streams.keeps_output &= role == Role::Read || (*descriptor == Some(2) && !is_copy);
                if role == Role::Write {
                    return;
                }
                (descriptor, contents)
            }
        };
        // A second source is added to the first by zsh, and replaces it in bash.
        let is_only = matches!(streams.input, Output::Unknown) && descriptor.unwrap_or(0) == 0;
        streams.input = if is_only { input } else { Output::Unknown };
    }

    fn target(&mut self, target: &Target, role: Role, state: &mut State) -> Output {
        match target {
            Target::ProcessSubstitution(_, subshell) => return self.process(subshell, state),
            // The parser writes `|&` like this.
            Target::Fd(1) => {}
            Target::Duplicate(word) if matches!(word.value.as_str(), "1" | "2" | "-") => {}
            Target::Duplicate(word) if word.value.parse::<u32>().is_err() => {
                self.open(&word.value, role, state);
            }
            Target::Duplicate(_) | Target::Fd(_) => self.doubt("a file descriptor is not known"),
            Target::Filename(word) => self.open(&word.value, role, state),
        }
        Output::Unknown
    }

    fn open(&mut self, written: &str, role: Role, state: &mut State) {
        let context = Context::new(state.folder.clone());
        for file in self.expand(written, state) {
            // To the shell, a dash is a file's name.
            let file = if file.text == "-" {
                file.with_text("./-")
            } else {
                file
            };
            self.apply(role, &file, &[], &context);
            if role != Role::Read {
                self.note_authored(&file, &context);
            }
        }
    }

    fn document(&mut self, document: &IoHereDocument, state: &mut State) -> Word {
        if !parse::ends_plainly(document) {
            self.doubt("shells differ on where a here-document ends");
        }
        let text = &document.doc.value;
        if !document.requires_expansion || !text.contains(['$', '`', '\\']) {
            return Word::exact(text);
        }
        // An escaped backslash before a line break is not a continuation.
        let joined: Vec<_> = text
            .split("\\\\")
            .map(|it| it.replace("\\\n", ""))
            .collect();
        self.value(&joined.join("\\\\"), Quoting::Document, state)
    }
}

/// Whether it is a redirection that the shell may be unable to make.
fn may_fail(item: &Item) -> bool {
    match item {
        Item::IoRedirect(IoRedirect::File(_, _, Target::Filename(file))) => file.value != PIPE,
        Item::IoRedirect(_) => true,
        Item::Word(_) | Item::AssignmentWord(..) | Item::ProcessSubstitution(..) => false,
    }
}
