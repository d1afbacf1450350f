//! The commands that change the shell itself.

use brush_parser::ast::{Command, CommandPrefixOrSuffixItem as Item, CompoundList};
use portcullis_gate_core::declaration::Class;
use portcullis_gate_core::paths::normalize;

use super::state::{Flow, States};
use super::word::is_name;
use super::{Certainty, Shell, State, Word};
use crate::path;
use crate::program::Run;

const UNSUPPORTED: &str = "a shell built-in is used in a way that is not understood";
const HARMLESS_OPTIONS: [&str; 5] = ["errexit", "nounset", "pipefail", "verbose", "xtrace"];

impl Shell<'_, '_> {
    /// Follows the command, if it is one of these.
    pub(super) fn builtin(&mut self, words: &[Word], state: &State) -> Option<Flow> {
        let (name, operands) = words.split_first()?;
        let name = name.known()?;
        let flow = match name {
            "cd" | "pushd" | "popd" => self.change_folder(name, operands, state),
            "export" => self.export_all(operands, state.clone()),
            "unset" => self.set_all(operands.iter(), &Word::default(), state.clone()),
            "read" => read_names(operands)
                .and_then(|names| self.set_all(names, &Word::unknown(), state.clone())),
            "set" => sets_harmless_options(operands).then(|| Flow::either(state.clone())),
            "eval" => self.evaluate(operands, state),
            "exit" => Some(Flow::default()),
            "break" | "continue" => {
                self.jumps = std::mem::take(&mut self.jumps).or(state.clone().into());
                Some(Flow::either(state.clone()))
            }
            _ => return None,
        };
        Run::new(words, name, Class::Inspect, Some("/")).add_to(self.effects);
        Some(flow.unwrap_or_else(|| {
            self.doubt(UNSUPPORTED);
            Flow::either(state.clone())
        }))
    }

    fn change_folder(&mut self, name: &str, operands: &[Word], before: &State) -> Option<Flow> {
        let mut after = before.clone();
        let operands = operands
            .strip_prefix(&[Word::exact("--")])
            .unwrap_or(operands);
        let target = match (name, operands) {
            ("popd", []) => after.pushed.pop().flatten().map(Word::exact),
            ("cd", []) => Some(self.variable("HOME", before)),
            ("cd", [dash]) if dash.text == "-" => Some(self.variable("OLDPWD", before)),
            ("cd" | "pushd", [folder]) if !folder.text.starts_with(['-', '+']) => {
                Some(folder.clone())
            }
            _ => return None,
        };
        let target = target.as_ref().and_then(Word::known);
        let physical = target.and_then(|it| path::absolute(before.folder.as_deref(), it));
        after.folder = physical.as_deref().map(normalize);
        let previous = before
            .folder
            .as_ref()
            .map_or_else(Word::unknown, Word::exact);
        after.variables.insert("OLDPWD".into(), previous);
        after
            .pushed
            .extend((name == "pushd").then(|| before.folder.clone()));

        let exists = after
            .folder
            .as_ref()
            .is_some_and(|it| self.effects.is_folder(it));
        if exists && !self.earlier.changed_a_folder {
            return Some(Flow {
                succeeded: after.into(),
                failed: States::default(),
            });
        }
        // Where `..` taken from the text leads nowhere, bash follows it on the disk.
        let on_disk = State {
            folder: physical
                .filter(|it| self.effects.is_folder(it))
                .or(after.folder.clone()),
            ..after.clone()
        };
        Some(Flow {
            succeeded: [after, on_disk].into_iter().collect(),
            failed: before.clone().into(),
        })
    }

    fn export_all(&mut self, operands: &[Word], mut state: State) -> Option<Flow> {
        for operand in operands {
            let (name, value) = match operand.assignment() {
                Some(assignment) => assignment,
                None => {
                    let name = operand.known().filter(|name| is_name(name))?;
                    (name, self.variable(name, &state))
                }
            };
            state.exported.insert(name.into());
            self.assign(name, value, &mut state);
        }
        (!operands.is_empty()).then(|| Flow::either(state))
    }

    fn set_all<'w>(
        &mut self,
        names: impl IntoIterator<Item = &'w Word>,
        value: &Word,
        mut state: State,
    ) -> Option<Flow> {
        for name in names {
            let name = name.known().filter(|name| is_name(name))?;
            self.assign(name, value.clone(), &mut state);
        }
        Some(Flow::either(state))
    }

    fn evaluate(&mut self, operands: &[Word], state: &State) -> Option<Flow> {
        let words: Option<Vec<_>> = operands.iter().map(Word::known).collect();
        let line = words?.join(" ");
        Some(self.nested(|shell| shell.script(&line, state.clone())))
    }
}

/// The variable, if the condition is `read -r NAME` and no more.
pub(super) fn reads_lines(condition: &CompoundList) -> Option<&str> {
    let [item] = condition.0.as_slice() else {
        return None;
    };
    let ([Command::Simple(command)], []) =
        (item.0.first.seq.as_slice(), item.0.additional.as_slice())
    else {
        return None;
    };
    let words = command.suffix.as_ref()?.0.iter().map(|item| match item {
        Item::Word(word) => Some(word.value.as_str()),
        Item::AssignmentWord(..) | Item::IoRedirect(_) | Item::ProcessSubstitution(..) => None,
    });
    let mut prefix = command.prefix.iter().flat_map(|prefix| &prefix.0);
    let is_plain = command.word_or_name.as_ref()?.value == "read"
        && !item.0.first.bang
        && prefix.all(|item| matches!(item, Item::AssignmentWord(_, word) if word.value == "IFS="));
    match words.collect::<Option<Vec<_>>>()?.as_slice() {
        [name] | ["-r", name] | ["-r", "-d", "''", name] if is_plain && is_name(name) => Some(name),
        _ => None,
    }
}

/// The variables that `read` sets.
fn read_names(operands: &[Word]) -> Option<Vec<&Word>> {
    let mut names = Vec::new();
    let mut operands = operands.iter();
    while let Some(operand) = operands.next() {
        match operand.known()? {
            "-r" => {}
            "-d" | "-n" | "-t" => _ = operands.next()?.text_if(Certainty::Prefix)?,
            _ => names.push(operand),
        }
    }
    Some(names).filter(|names| !names.is_empty())
}

/// `set` alone shows every variable, and other options change how words expand.
fn sets_harmless_options(operands: &[Word]) -> bool {
    let is_harmless = |word: &str| match word.strip_prefix(['-', '+']) {
        Some(letters) => !letters.is_empty() && letters.chars().all(|c| "euvxoE".contains(c)),
        None => HARMLESS_OPTIONS.contains(&word),
    };
    let starts_with_flag = operands
        .first()
        .is_some_and(|it| it.text.starts_with(['-', '+']));
    starts_with_flag
        && operands
            .iter()
            .all(|it| it.known().is_some_and(is_harmless))
}
