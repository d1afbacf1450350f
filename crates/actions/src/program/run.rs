//! The action of running a program.

use portcullis_gate_core::ActionKind;
use portcullis_gate_core::declaration::Class;
use serde_json::{Value, json};

use crate::effects::Effects;
use crate::shell::{Certainty, Word};
use crate::{UNKNOWN, path};

/// How many words count as one step of a call's work.
const WORDS_PER_STEP: usize = 4;

pub struct Run<'a> {
    words: &'a [Word],
    /// The program and its subcommands, under their usual names.
    command: &'a str,
    class: Class,
    /// The script that it runs, or else the folder that it works in.
    path: Option<&'a str>,
    pub branch: Option<String>,
    pub force: bool,
}

impl<'a> Run<'a> {
    pub fn new(words: &'a [Word], command: &'a str, class: Class, path: Option<&'a str>) -> Self {
        Self {
            words,
            command,
            class,
            path,
            branch: None,
            force: false,
        }
    }

    pub fn add_to(self, effects: &mut Effects<'_>) {
        if !effects.spend(self.words.len() / WORDS_PER_STEP) {
            return;
        }
        if self.class == Class::Unknown {
            return Self::not_understood(self.words, "what the command does is not known", effects);
        }
        let fields = [
            ("command", Some(self.command.into())),
            ("class", Some(json!(self.class))),
            ("path", self.path.map(Value::from)),
            ("branch", self.branch.map(Value::from)),
            ("force", Some(self.force.into())),
        ];
        let known = fields.into_iter().filter_map(|(key, it)| Some((key, it?)));
        effects.add(ActionKind::Run, named(self.words).chain(known).collect());
    }

    pub fn not_understood(words: &[Word], why: &'static str, effects: &mut Effects<'_>) {
        if effects.spend(words.len() / WORDS_PER_STEP) {
            let arguments = named(words).chain([(UNKNOWN, why.into())]);
            effects.add(ActionKind::Run, arguments.collect());
        }
    }
}

fn named(words: &[Word]) -> impl Iterator<Item = (&'static str, Value)> {
    let program = words.first().map(|first| path::name(&first.text));
    let texts = words
        .iter()
        .skip(1)
        .map(|word| word.text_if(Certainty::Listed));
    [("program", program.into()), ("words", texts.collect())].into_iter()
}
