//! Commands that run other commands.

use portcullis_gate_core::declaration::{Class, Role};

use super::invocation::Invocation;
use super::{Context, Output, Run};
use crate::shell::{Certainty, Shell, Word};
use crate::{Answer, path};

const SCRIPT_RUNNERS: [&str; 3] = ["pnpm", "yarn", "bun"];
/// Names of programs that are far more often the names of scripts.
const USUAL_SCRIPTS: [&str; 4] = ["fmt", "sync", "type", "coverage"];

impl Invocation<'_> {
    /// Follows the command among the operands, if there is one.
    pub fn follow_wrapped(&self, shell: &mut Shell<'_, '_>, context: &Context) -> Option<Output> {
        let is_command = |role: &Role| matches!(role, Role::Command | Role::Package);
        let start = self
            .operands
            .iter()
            .position(|(role, _)| is_command(role))?;
        let operands = self.operands.get(start..)?;
        let words: Vec<_> = operands.iter().map(|(_, word)| word.clone()).collect();
        let mut words = words.as_slice();
        let mut context = context.clone();
        while let Some((name, value)) = words.first().and_then(Word::assignment) {
            shell.export(name, value, &mut context);
            words.split_off_first();
        }
        if words.is_empty() {
            shell.doubt("a wrapper has no command to run");
        } else if self.input() == Some(Role::Arguments) {
            self.run_with_input(words, shell, context);
        } else if operands.first()?.0 == Role::Package {
            shell.run_package(words, &context);
        } else {
            return Some(shell.run(words, &context));
        }
        Some(Output::Unknown)
    }

    /// Where there is no such script, these run the program of that name. So the words count as
    /// both.
    pub fn follow_script_as_program(&self, shell: &mut Shell<'_, '_>, context: &Context) {
        let script = self
            .arguments
            .operands
            .first()
            .filter(|_| SCRIPT_RUNNERS.contains(&self.name));
        let Some(script) = script else {
            return;
        };
        let program = script.known().and_then(|name| shell.describe(name));
        let start = self.words.iter().position(|it| std::ptr::eq(it, *script));
        if program.is_some() && !USUAL_SCRIPTS.contains(&script.text.as_str()) {
            let words = start.and_then(|at| self.words.get(at..));
            shell.run(words.unwrap_or(std::slice::from_ref(script)), context);
        }
    }

    /// As `xargs` does.
    fn run_with_input(&self, words: &[Word], shell: &mut Shell<'_, '_>, mut context: Context) {
        let input = std::mem::take(&mut context.input);
        let Some(placeholder) = self.value_of(Role::Placeholder) else {
            let mut added = shell.words_of(&input);
            // They may be shared out among several runs.
            if added.len() > 1 {
                for word in added.iter_mut().filter(|it| it.known().is_some()) {
                    word.certainty = Certainty::Listed;
                }
            }
            shell.run(&[words, &added].concat(), &context);
            return;
        };
        let lines = shell.lines_of(&input);
        for line in lines.unwrap_or_else(|| vec![Word::unknown()]) {
            shell.run(&filled(words, &placeholder.text, &line), &context);
        }
    }

    /// As `sh -c` does: the operands after the line are `$0`, `$1` and so on.
    pub fn run_line(&self, line: &Word, at: usize, shell: &mut Shell<'_, '_>, context: &Context) {
        let mut context = context.clone();
        let parameters = self.operands.iter().skip(at + 1);
        let parameters = parameters.take_while(|(_, it)| it.known().is_some());
        for (number, (_, word)) in parameters.enumerate() {
            context.variables.insert(number.to_string(), word.clone());
        }
        shell.apply(Role::Shell, line, self.words, &context);
    }

    /// As `python -m` does. A module that is not described has to be the project's own.
    pub fn run_module(
        &self,
        module: &Word,
        shell: &mut Shell<'_, '_>,
        context: &Context,
    ) -> Output {
        let name = module.known().unwrap_or_default();
        let rest = self.arguments.rest;
        if let Some(described) = shell.describe(&format!("python -m {name}")) {
            return shell.nested(|shell| shell.invoke(described, self.words, rest, context));
        }
        let file = name.replace('.', "/");
        for file in [format!("{file}.py"), format!("{file}/__main__.py")] {
            let placed = path::absolute(context.folder.as_deref(), &file);
            if placed.is_some_and(|it| shell.earlier.has_authored(&it)) {
                shell.run_code(&Word::exact(file), self.words, context);
            }
        }
        let top = name
            .split('.')
            .next()
            .filter(|top| !top.is_empty() && !name.contains('/'));
        let places = top.map(|top| [top.into(), format!("{top}.py"), format!("src/{top}")]);
        match places
            .into_iter()
            .flatten()
            .find(|it| shell.exists(it, context))
        {
            Some(code) => shell.run_code(&Word::exact(code), self.words, context),
            None => Run::not_understood(self.words, "the module is not known", shell.effects),
        }
        shell.apply_all(Role::Any, rest, self.words, context);
        Output::Unknown
    }
}

impl Shell<'_, '_> {
    /// As `npx` does. Only a package that is described or installed is not a download.
    fn run_package(&mut self, words: &[Word], context: &Context) {
        let Some((first, rest)) = words.split_first() else {
            return;
        };
        let name = first.known().filter(|it| !it.contains('/')).unwrap_or("?");
        let folders = ["", "../", "../../"].into_iter();
        let mut places = folders.map(|up| format!("{up}node_modules/.bin/{name}"));
        let described = self.describe(&format!("node_modules/.bin/{name}"));
        if let Some(described) = described {
            self.invoke(described, words, rest, context);
        } else if let Some(installed) = places.find(|it| self.exists(it, context)) {
            self.run(&[&[Word::exact(installed)], rest].concat(), context);
        } else {
            Run::new(words, name, Class::Install, context.folder.as_deref()).add_to(self.effects);
            self.apply_all(Role::Any, rest, words, context);
        }
    }

    pub(super) fn exists(&mut self, relative: &str, context: &Context) -> bool {
        let path = path::absolute(context.folder.as_deref(), relative);
        path.is_some_and(|path| self.effects.kind(&path) != Answer::Nothing)
    }
}

/// The words, with `value` wherever the placeholder stands.
pub fn filled(words: &[Word], placeholder: &str, value: &Word) -> Vec<Word> {
    let mut value = value.clone().quoted();
    if value.certainty == Certainty::Listed {
        value.certainty = Certainty::Exact;
    }
    let fill = |word: &Word| {
        let mut filled = word.with_text("");
        filled.certainty = Certainty::Exact;
        for (index, text) in word.text.split(placeholder).enumerate() {
            if index > 0 {
                filled.append(&value);
            }
            filled.append(&Word::exact(text));
        }
        filled.append(&word.with_text(""));
        filled
    };
    words.iter().map(fill).collect()
}
