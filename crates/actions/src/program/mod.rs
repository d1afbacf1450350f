//! What a program would do with its words, by its description.

mod arguments;
mod awk;
mod catalogue;
mod find;
mod git;
mod inline;
mod invocation;
mod output;
mod roles;
mod run;
mod scripts;
mod wrappers;

use portcullis_gate_core::declaration::{Class, FlagStyle, Names, Role};

use self::arguments::Arguments;
use self::catalogue::Described;
use self::invocation::Invocation;
pub use self::output::Output;
pub use self::run::Run;
use crate::path;
use crate::shell::{Shell, Variables, Word};

/// Where a program that is named by its path is still the installed one.
const PROGRAM_FOLDERS: [&str; 5] = [
    "/bin",
    "/usr/bin",
    "/usr/local/bin",
    "/opt/homebrew/bin",
    "/usr/local/go/bin",
];

/// What a program is started with, besides its words.
#[derive(Clone, Default)]
pub struct Context {
    pub folder: Option<String>,
    pub input: Output,
    /// The variables that are certainly in its environment.
    pub variables: Variables,
}

impl Context {
    pub fn new(folder: Option<String>) -> Self {
        Self {
            folder,
            ..Self::default()
        }
    }
}

impl Shell<'_, '_> {
    /// Adds the actions of a program's run, and gives what it prints.
    pub fn run(&mut self, words: &[Word], context: &Context) -> Output {
        self.nested(|shell| shell.start(words, context).unwrap_or_default())
    }

    fn start(&mut self, words: &[Word], context: &Context) -> Option<Output> {
        let (first, rest) = words.split_first()?;
        let Some(written) = first.known() else {
            self.doubt("a program's name is not known");
            return None;
        };
        let (folder, name) = (path::parent(written), path::name(written));
        if !written.contains('/') || PROGRAM_FOLDERS.contains(&folder) {
            let Some(described) = self.describe(name) else {
                Run::not_understood(words, "the program is not known", self.effects);
                return None;
            };
            return Some(self.invoke(described, words, rest, context));
        }
        let installed = self.describe(name);
        let installed = installed.filter(|_| matches!(path::name(folder), "bin" | ".bin"));
        // An environment's `bin/python` is a link out of the project, so its folder is judged.
        let code = installed.as_ref().map_or(written, |_| folder);
        self.run_code(&first.with_text(code), words, context);
        match installed.or_else(|| self.describe(&format!("./{name}"))) {
            Some(described) => _ = self.invoke(described, words, rest, context),
            None => self.apply_all(Role::Any, rest, words, context),
        }
        None
    }

    fn describe(&self, command: &str) -> Option<Described> {
        catalogue::describe(self.effects.declarations, command)
    }

    /// Follows one command. `words` is the whole of it, and `rest` what comes after its name.
    fn invoke(
        &mut self,
        described: Described,
        words: &[Word],
        rest: &[Word],
        context: &Context,
    ) -> Output {
        if described.program.style == FlagStyle::Find {
            let folder = context.folder.as_deref();
            Run::new(words, &described.name, Class::Inspect, folder).add_to(self.effects);
            return self.find(rest, context);
        }
        let subcommand = |word: &str| self.describe(&format!("{} {word}", described.name));
        let arguments = Arguments::parse(&described.program, rest, subcommand);
        Invocation::new(&described, arguments, words).follow(self, context)
    }
}

/// Whether a setting matches one of the patterns. None of them vouches for a path.
pub fn is_harmless(patterns: &Names, setting: &str) -> bool {
    !setting.contains('/') && patterns.matches(setting)
}
