//! One command with its words sorted: which of its modes apply, and what each word then means.

use std::collections::BTreeSet;

use portcullis_gate_core::declaration::{Class, FlagStyle, Mode, Prints, Program, Role, Skip};

use super::arguments::{Arguments, Flag};
use super::catalogue::Described;
use super::{Context, Output, Run};
use crate::effects::Change;
use crate::shell::{Certainty, Earlier, Shell, Word};
use crate::{Answer, Filter, Walk, path};

/// These write a path without putting anything in it.
const KEEPING_CONTENTS: [&str; 3] = ["chmod", "mkdir", "touch"];

pub struct Invocation<'a> {
    pub name: &'a str,
    pub program: &'a Program,
    /// The whole command.
    pub words: &'a [Word],
    pub arguments: Arguments<'a>,
    modes: Vec<&'a Mode>,
    /// The operand that comes before the others, such as a pattern.
    pub leading: Option<(Role, &'a Word)>,
    /// The other operands, each with its role.
    pub operands: Vec<(Role, Word)>,
}

impl<'a> Invocation<'a> {
    pub fn new(described: &'a Described, mut arguments: Arguments<'a>, words: &'a [Word]) -> Self {
        let program = &*described.program;
        let leading = program
            .leading
            .filter(|_| !arguments.has(&program.leading_flags));
        let leading = leading.zip(arguments.operands.first().copied());
        if leading.is_some() {
            arguments.operands.remove(0);
        }
        let modes = program
            .modes
            .iter()
            .filter(|mode| applies(mode, &arguments));
        let mut invocation = Self {
            name: &described.name,
            program,
            words,
            modes: modes.collect(),
            arguments,
            leading,
            operands: Vec::new(),
        };
        invocation.operands = invocation.operands_with_roles();
        invocation
    }

    pub fn follow(&self, shell: &mut Shell<'_, '_>, start: &Context) -> Output {
        if let Some(why) = self.doubt() {
            Run::not_understood(self.words, why, shell.effects);
        }
        let context = self.context_after(usize::MAX, shell, start);
        self.follow_flags(shell, start, &context);
        if let Some(subcommand) = &self.arguments.subcommand {
            // A flag such as `pnpm -g` says something of the subcommand as well.
            for mode in self.modes.iter().filter(|it| it.max_operands.is_none()) {
                let class = mode.class.unwrap_or(Class::Unknown);
                Run::new(self.words, self.name, class, context.folder.as_deref())
                    .add_to(shell.effects);
            }
            let (subcommand, rest) = (subcommand.clone(), self.arguments.rest);
            return shell.nested(|shell| shell.invoke(subcommand, self.words, rest, &context));
        }
        if let Some(module) = self.value_of(Role::Module) {
            return self.run_module(module, shell, &context);
        }
        self.add_run(shell, &context);
        if let Some((role, word)) = self.leading {
            shell.apply(role, word, self.words, &context);
        }
        self.follow_script_as_program(shell, &context);
        let wrapped = self.follow_wrapped(shell, &context);
        self.follow_operands(shell, start, &context);
        self.follow_input(shell, &context);
        wrapped.unwrap_or_else(|| self.output(shell, &context))
    }

    pub fn class(&self) -> Class {
        self.setting(|mode| mode.class)
            .unwrap_or(self.program.class)
    }

    pub fn is_forced(&self) -> bool {
        self.modes.iter().any(|mode| mode.force)
    }

    pub fn prints(&self) -> Prints {
        self.setting(|mode| mode.prints)
            .unwrap_or(self.program.prints)
    }

    pub fn input(&self) -> Option<Role> {
        self.setting(|mode| mode.input).or(self.program.input)
    }

    /// The value of the last flag that has this role.
    pub fn value_of(&self, role: Role) -> Option<&Word> {
        self.values()
            .filter(|(own, _)| *own == role)
            .last()
            .map(|(_, it)| it)
    }

    /// How it goes through the folder `root`.
    pub fn walk(&self, root: String, context: &Context, earlier: &Earlier) -> Walk {
        let opened: BTreeSet<&Skip> = self.modes.iter().flat_map(|mode| &mode.opens).collect();
        let is_stale = |skip: &Skip| {
            earlier.changed_ignores && matches!(skip, Skip::GitIgnored | Skip::SearchIgnored)
        };
        let skips = self.program.skips.iter();
        let skips = skips.filter(|it| !opened.contains(it) && !is_stale(it));
        // tar's patterns apply only to the operands after them.
        let is_tar = self.program.style == FlagStyle::Tar;
        let flags = self.arguments.flags.iter();
        let flags = flags.filter(|flag| !is_tar || flag.position == 0);
        let filters = flags.filter_map(|flag| Some(filters(flag.role, &flag.value.as_ref()?.text)));
        Walk {
            root,
            base: context.folder.clone(),
            skips: skips.copied().collect(),
            filters: filters.flatten().collect(),
            ..Walk::default()
        }
    }

    fn setting<T>(&self, of: impl Fn(&'a Mode) -> Option<T>) -> Option<T> {
        self.modes.iter().rev().find_map(|mode| of(mode))
    }

    fn values(&self) -> impl Iterator<Item = (Role, &Word)> {
        let flags = self.arguments.flags.iter();
        flags.filter_map(|flag| Some((self.role_of(flag), flag.value.as_ref()?)))
    }

    fn role_of(&self, flag: &Flag) -> Role {
        let replaced = self.setting(|mode| mode.flags.iter().find(|(_, it)| it.has(&flag.name)));
        replaced.map_or(flag.role, |(role, _)| *role)
    }

    fn operands_with_roles(&self) -> Vec<(Role, Word)> {
        let roles = self.setting(|mode| mode.operands.as_ref());
        let roles = roles.unwrap_or(&self.program.operands);
        let given = &self.arguments.operands;
        let with_role =
            |(at, word): (usize, &&Word)| (roles.role(at, given.len()), (*word).clone());
        let mut operands: Vec<_> = given.iter().enumerate().map(with_role).collect();
        let default = self.setting(|mode| mode.default.as_ref());
        if let Some(default) = default.or(self.program.default.as_ref())
            && given.iter().all(|it| it.certainty == Certainty::Listed)
        {
            operands.push((roles.role(0, 1), Word::exact(default)));
        }
        operands
    }

    /// Why the roles cannot be relied on.
    fn doubt(&self) -> Option<&'static str> {
        let roles = self.setting(|mode| mode.operands.as_ref());
        let roles = roles.unwrap_or(&self.program.operands);
        let given = &self.arguments.operands;
        let last = given.last().filter(|_| roles.last.is_some());
        let leading = self.leading.iter().map(|(_, word)| word);
        let mut placed = given
            .iter()
            .take(roles.first.len())
            .chain(last)
            .chain(leading);
        let may_shift =
            placed.any(|it| matches!(it.certainty, Certainty::Listed | Certainty::Unknown));
        let mut modes = self.program.modes.iter();
        let looks_at_operands = modes.any(|it| !it.first.is_empty() || !it.naming.is_empty());
        let is_hidden = given.iter().any(|it| it.certainty >= Certainty::Prefix);
        let mut tests = self
            .program
            .modes
            .iter()
            .flat_map(|it| [&it.with, &it.and, &it.without]);
        let is_uncertain = may_shift
            || tests.any(|names| self.arguments.hides_value_from(names))
            || (looks_at_operands && is_hidden && self.class() != Class::Inspect);
        let why = is_uncertain.then_some("a word that decides what the command does is not known");
        self.arguments.doubt.or(why)
    }

    /// The context once the flags before this operand have changed the folder.
    fn context_after(&self, operand: usize, shell: &mut Shell<'_, '_>, start: &Context) -> Context {
        let mut context = start.clone();
        let flags = self
            .arguments
            .flags
            .iter()
            .filter(|it| it.position <= operand);
        for flag in flags.filter(|flag| self.role_of(flag) == Role::Folder) {
            let folder = flag.value.as_ref().filter(|it| it.known().is_some());
            context.folder = folder.and_then(|it| shell.place(it, &context));
        }
        context
    }

    fn follow_flags(&self, shell: &mut Shell<'_, '_>, start: &Context, end: &Context) {
        for (role, value) in self.values() {
            self.follow_word(role, value, shell, end);
            // Programs differ on whether a flag's path starts from the folder that they change to.
            if start.folder != end.folder {
                self.follow_word(role, value, shell, start);
            }
        }
    }

    fn follow_operands(&self, shell: &mut Shell<'_, '_>, start: &Context, end: &Context) {
        let own = self.operands.iter();
        let own = own.take_while(|(role, _)| !matches!(role, Role::Command | Role::Package));
        for (at, (role, word)) in own.enumerate() {
            if *role == Role::Shell {
                self.run_line(word, at, shell, end);
                continue;
            }
            self.follow_word(*role, word, shell, end);
            if start.folder != end.folder {
                let here = self.context_after(at, shell, start);
                self.follow_word(*role, word, shell, &here);
            }
        }
    }

    fn follow_word(&self, role: Role, word: &Word, shell: &mut Shell<'_, '_>, context: &Context) {
        match role {
            Role::Tree => {
                let walk = self.walk(String::new(), context, &shell.earlier);
                shell.read_tree(word, context, walk);
            }
            Role::Destination => self.copy_to(word, shell, context),
            // Outside a repository, git compares folders as `diff -r` does.
            Role::Revision if self.name == "git diff" && !shell.is_in_repository(context) => {
                self.follow_word(Role::Tree, word, shell, context);
            }
            Role::Write | Role::WriteTree if self.supplies_contents() => {
                shell.apply(role, word, self.words, context);
                shell.note_authored(word, context);
            }
            _ => shell.apply(role, word, self.words, context),
        }
    }

    /// Whether what it writes is taken from its input or from other files, and not built.
    fn supplies_contents(&self) -> bool {
        self.class() == Class::Inspect && !KEEPING_CONTENTS.contains(&self.name)
    }

    /// Writes each source into the destination, or as it.
    fn copy_to(&self, destination: &Word, shell: &mut Shell<'_, '_>, context: &Context) {
        let Some(target) = shell.place_written(destination, context) else {
            return;
        };
        let is_folder = shell.effects.is_folder(&target) && !shell.earlier.changed_a_folder;
        let sources = self.operands.iter();
        for (role, source) in sources.filter(|(role, _)| *role != Role::Destination) {
            let placed = path::absolute(context.folder.as_deref(), &source.text);
            let is_file = placed.is_some_and(|it| shell.effects.kind(&it) == Answer::File);
            let change = Change {
                recursive: matches!(role, Role::Tree | Role::Move) && !is_file,
                ..Change::default()
            };
            let inside = path::join(&target, path::name(&source.text));
            // BSD's `cp -r a/ b` copies what is in `a`.
            let spills = *role == Role::Tree && source.text.ends_with('/');
            let is_renamed = !is_folder && !destination.text.ends_with('/');
            let is_inside = is_folder || shell.effects.kind(&target) != Answer::File;
            let written = [(spills || is_renamed, &target), (is_inside, &inside)];
            for (_, file) in written.into_iter().filter(|(may_be, _)| *may_be) {
                shell.change(file, change);
                if change.recursive || !shell.effects.is_folder(file) {
                    shell.note_authored(&Word::exact(file), context);
                }
                if *role == Role::Link {
                    let link = Context::new(Some(path::parent(file).into()));
                    shell.link(source, &link);
                }
            }
            shell.earlier.made_a_link |= *role == Role::Link;
        }
    }

    fn follow_input(&self, shell: &mut Shell<'_, '_>, context: &Context) {
        let Some(role) = self
            .input()
            .filter(|it| !matches!(it, Role::Arguments | Role::Text))
        else {
            return;
        };
        let is_dash = |word: &Word| word.text == "-";
        let is_given = self.operands.iter().any(|(_, word)| !is_dash(word));
        match (&context.input, role) {
            (Output::Text(text), Role::Patch) => shell.apply(role, text, self.words, context),
            // A patch in a file is no more visible than a script in one.
            (_, Role::Patch) if self.class() == Class::Edit => {}
            _ if is_given || self.class() == Class::Inspect && role == Role::Unknown => {}
            (Output::Text(text), _) => shell.apply(role, text, self.words, context),
            _ => Run::not_understood(
                self.words,
                "the program takes code from its input",
                shell.effects,
            ),
        }
    }
}

fn applies(mode: &Mode, arguments: &Arguments<'_>) -> bool {
    let operands = &arguments.operands;
    let is_unbounded = operands.iter().any(|it| it.certainty == Certainty::Unknown);
    (mode.with.is_empty() || arguments.has(&mode.with))
        && (mode.and.is_empty() || arguments.has(&mode.and))
        && !arguments.has(&mode.without)
        && (mode.first.is_empty()
            || operands
                .first()
                .is_some_and(|it| mode.first.matches(&it.text)))
        && (mode.naming.is_empty() || operands.iter().any(|it| mode.naming.matches(&it.text)))
        && mode
            .max_operands
            .is_none_or(|most| operands.len() <= most && !is_unbounded)
}

fn filters(role: Role, text: &str) -> Vec<Filter> {
    let filters: &[fn(String) -> Filter] = match role {
        Role::Include => &[Filter::Include],
        Role::Exclude => &[Filter::Exclude],
        Role::ExcludeFolder => &[Filter::ExcludeFolder],
        Role::ExcludeBoth => &[Filter::Exclude, Filter::ExcludeFolder],
        Role::Glob => &[Filter::Glob],
        Role::FileType => &[Filter::FileType],
        _ => &[],
    };
    filters.iter().map(|filter| filter(text.into())).collect()
}
