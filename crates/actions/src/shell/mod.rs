//! Follows a shell line without running it, through every branch that it could take.

mod braces;
mod builtins;
mod command;
mod expand;
mod flow;
mod mask;
mod parameter;
mod parse;
mod state;
mod variables;
mod word;

use std::collections::BTreeSet;

use portcullis_gate_core::ActionKind;
use portcullis_gate_core::paths::normalize;
use serde_json::Value;

pub use self::braces::braces;
use self::state::States;
pub use self::state::{State, Variables};
pub use self::word::{Certainty, Word, is_name};
use crate::effects::Effects;
use crate::program::Context;

/// How deeply commands, wrappers and substitutions may nest.
const MAX_DEPTH: usize = 32;
/// What one command counts as, against the limit on a call's work.
const COMMAND_STEPS: usize = 4;

/// One shell line while it is being followed.
pub struct Shell<'s, 'e> {
    pub effects: &'s mut Effects<'e>,
    pub earlier: Earlier,
    depth: usize,
    /// The states in which a `break` or `continue` was met.
    jumps: States,
}

/// What earlier parts of the line may have done, after which the disk's answers are out of date.
#[derive(Default)]
pub struct Earlier {
    /// Files and folders whose contents the line itself supplies.
    pub authored: BTreeSet<String>,
    /// It may be gone, or closed to `cd`.
    pub changed_a_folder: bool,
    pub changed_ignores: bool,
    pub made_a_link: bool,
    pub switched_branch: bool,
}

impl Earlier {
    /// Whether the line has written this path, or filled a folder above it.
    pub fn has_authored(&self, path: &str) -> bool {
        let path = normalize(path);
        let mut folders = path.match_indices('/').filter_map(|(at, _)| path.get(..at));
        self.authored.contains(&path) || folders.any(|folder| self.authored.contains(folder))
    }
}

impl<'s, 'e> Shell<'s, 'e> {
    /// Adds the actions of a shell line, or of a list of words.
    pub fn judge(
        effects: &'s mut Effects<'e>,
        command: &Value,
        folder: Option<String>,
        environments: &[&Value],
    ) {
        let mut shell = Self {
            effects,
            earlier: Earlier::default(),
            depth: 0,
            jumps: States::default(),
        };
        let mut context = Context::new(folder);
        for environment in environments {
            let Some(variables) = environment.as_object() else {
                return shell.doubt("the environment is not an object");
            };
            for (name, value) in variables {
                shell.export(name, word_of(value), &mut context);
            }
        }
        match command {
            Value::String(line) => shell.child(line, &context),
            Value::Array(words) if !words.is_empty() => {
                shell.run(&words.iter().map(word_of).collect::<Vec<_>>(), &context);
            }
            _ => shell.doubt("the command is neither text nor a list of words"),
        }
    }

    /// Follows a line in a shell of its own.
    pub fn child(&mut self, line: &str, context: &Context) {
        let state = State::new(context.folder.clone(), context.variables.clone());
        self.script(line, state);
    }

    /// Notes something that is not understood.
    pub fn doubt(&mut self, why: &'static str) {
        self.effects.unknown(ActionKind::Run, why);
    }

    /// Goes one level deeper, unless the line has gone too deep or cost too much.
    pub fn nested<T: Default>(&mut self, follow: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth >= MAX_DEPTH || !self.effects.spend(COMMAND_STEPS) {
            self.doubt("commands are nested too deeply");
            return T::default();
        }
        self.depth += 1;
        let result = follow(self);
        self.depth -= 1;
        result
    }
}

fn word_of(value: &Value) -> Word {
    value.as_str().map_or_else(Word::unknown, Word::exact)
}
