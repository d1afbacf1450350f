//! The actions that one word gives, by its role.

use portcullis_gate_core::ActionKind;
use portcullis_gate_core::declaration::{Class, Role, Skip};
use portcullis_gate_core::paths::normalize;

use super::{Context, Run, awk, inline, scripts};
use crate::effects::{Change, Reading};
use crate::shell::{Certainty, Shell, Word};
use crate::{Answer, Walk, patch, path};

const UNPLACED: &str = "a path, or the folder that it starts from, is not known";
const STREAMS: [&str; 5] = ["-", "/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty"];
const SOURCES: [&str; 4] = ["/dev/stdin", "/dev/zero", "/dev/random", "/dev/urandom"];
/// Bash or awk opens a connection for the first three, and the rest lead to whatever a process has open.
const NOT_FILES: [&str; 6] = [
    "/dev/tcp/",
    "/dev/udp/",
    "/inet",
    "/dev/fd/",
    "/proc/self/",
    "/proc/thread-self/",
];

/// A program that hands a word to a shell or to make would run what follows these.
const SUBSTITUTIONS: [&str; 3] = ["$(", "${", "`"];

impl Shell<'_, '_> {
    /// Adds the actions of `word`, which is one of `words`.
    pub fn apply(&mut self, role: Role, word: &Word, words: &[Word], context: &Context) {
        let change = |recursive, delete| Change {
            recursive,
            delete,
            bulk: word.swept,
        };
        let mut check = |is_plain: fn(&str) -> bool| {
            if !word.text_if(Certainty::Token).is_some_and(is_plain) {
                let why = "a script may open files or run commands";
                Run::not_understood(words, why, self.effects);
            }
        };
        match role {
            Role::Switch | Role::Attached | Role::Pair | Role::Placeholder => {}
            Role::Text => self.check_text(word),
            // These are followed with the rest of their command.
            Role::Folder | Role::Destination | Role::Link | Role::Module | Role::Refspec => {}
            Role::Include | Role::Exclude | Role::ExcludeFolder | Role::ExcludeBoth => {
                check(|_| true);
            }
            Role::Glob | Role::FileType => check(|_| true),
            Role::Unknown | Role::Command | Role::Package | Role::Arguments => {
                let why = "the command has code, or a word whose effect is not known";
                Run::not_understood(words, why, self.effects);
            }
            Role::Sed => check(scripts::is_plain_sed),
            Role::Awk => check(awk::is_plain),
            Role::Filter => check(scripts::is_plain_filter),
            Role::FilterOrFile => {
                check(scripts::is_plain_filter);
                if word.text != "." && self.exists(&word.text, context) {
                    self.apply(Role::Edit, word, words, context);
                }
            }
            Role::Python => self.run_inline(&inline::PYTHON, word, words, context),
            Role::Javascript => self.run_inline(&inline::JAVASCRIPT, word, words, context),
            Role::Perl => check(scripts::is_plain_perl),
            Role::Any => self.guess(word, context),
            Role::Name => self.read(word, Reading::Names, context),
            Role::Read => self.read(word, Reading::Contents, context),
            Role::Tree => self.read_all(word, context),
            Role::Write => self.write(word, change(false, false), context),
            Role::WriteTree => self.write(word, change(true, false), context),
            Role::Delete => self.write(word, change(false, true), context),
            Role::DeleteTree => self.write(word, change(true, true), context),
            Role::Edit => {
                self.read(word, Reading::Contents, context);
                self.write(word, change(false, false), context);
            }
            Role::Move => {
                self.read_all(word, context);
                let kept = Word {
                    swept: false,
                    ..word.clone()
                };
                self.apply(Role::DeleteTree, &kept, words, context);
            }
            Role::Code => self.run_code(word, words, context),
            Role::Revision | Role::Checkout => self.revision(word, context),
            Role::CodePath
            | Role::Url
            | Role::Upload
            | Role::Shell
            | Role::Patch
            | Role::Variable => match word.known() {
                Some(text) => self.apply_text(role, text, words, context),
                None => Run::not_understood(words, "a word is not known", self.effects),
            },
        }
    }

    pub fn apply_all(&mut self, role: Role, rest: &[Word], words: &[Word], context: &Context) {
        rest.iter()
            .for_each(|it| self.apply(role, it, words, context));
    }

    fn apply_text(&mut self, role: Role, text: &str, words: &[Word], context: &Context) {
        match role {
            Role::Shell => self.nested(|shell| shell.child(text, context)),
            Role::Patch => patch::apply(self.effects, text, context.folder.as_deref()),
            Role::Variable => self.show_variable(text),
            Role::Url => self.fetch(text, context),
            Role::CodePath => {
                for folder in text.split(':') {
                    let folder = if folder.is_empty() { "." } else { folder };
                    self.run_code(&Word::exact(folder), words, context);
                }
            }
            _ => {
                let file = text
                    .split_once(['@', '<'])
                    .and_then(|(_, it)| it.split(';').next());
                for file in file.into_iter().flat_map(|it| it.split(',')) {
                    self.read(
                        &Word::exact(file.trim_matches('"')),
                        Reading::Contents,
                        context,
                    );
                }
            }
        }
    }

    /// `test` and `printf` can be made to evaluate a subscript, which runs the commands in it.
    fn check_text(&mut self, word: &Word) {
        let subscript = word
            .text
            .split_once('[')
            .filter(|(name, _)| crate::shell::is_name(name));
        if subscript.is_some_and(|(_, rest)| rest.contains("$(") || rest.contains('`')) {
            self.doubt("a word could be evaluated as an array's subscript");
        }
    }

    fn fetch(&mut self, url: &str, context: &Context) {
        match url.split_once(':') {
            Some((scheme, _)) if scheme.eq_ignore_ascii_case("file") => {
                let file = url.split_once('/').map_or("", |(_, it)| it);
                self.read(&Word::exact(format!("/{file}")), Reading::Contents, context);
                self.effects
                    .unknown(ActionKind::Fetch, "a `file:` URL is used");
            }
            // curl expands these into several URLs.
            _ if url.contains('{') => self
                .effects
                .unknown(ActionKind::Fetch, "a URL is a pattern"),
            Some((_, rest)) if rest.starts_with('/') => self.effects.fetch(url),
            _ => self.effects.fetch(&format!("http://{url}")),
        }
    }

    /// A word of unknown meaning, given to a program that runs the project's code.
    fn guess(&mut self, word: &Word, context: &Context) {
        let text = word.text_if(Certainty::Token);
        let Some(text) = text.filter(|it| !SUBSTITUTIONS.iter().any(|start| it.contains(start)))
        else {
            return self.doubt("a word that may be a path is not known");
        };
        let variable = word.assignment();
        if let Some((name, value)) = variable.filter(|(it, _)| !it.contains(char::is_lowercase)) {
            return self.export(name, value, &mut context.clone());
        }
        for piece in text.split(|c: char| c.is_whitespace() || "=,;|&<>()'\"".contains(c)) {
            if piece.contains("://") {
                self.fetch(piece, context);
                continue;
            }
            for part in piece
                .split([':', '@'])
                .map(without_flag)
                .filter(|it| !it.is_empty())
            {
                if self.looks_like_path(part, text, context) {
                    let file = Word::exact(part);
                    self.apply(Role::Edit, &file, &[], context);
                }
            }
        }
    }

    fn looks_like_path(&mut self, part: &str, whole: &str, context: &Context) -> bool {
        let top = part
            .strip_prefix('/')
            .and_then(|rest| rest.split('/').next());
        match top {
            // In a phrase such as a test's name, `/api/users` is more likely a route.
            Some(top) if whole.contains(' ') => self.exists(&format!("/{top}"), context),
            _ => part.contains(['/', '.', '~']) || (part == whole && self.exists(part, context)),
        }
    }

    pub(super) fn run_code(&mut self, file: &Word, words: &[Word], context: &Context) {
        let named = file
            .text_if(Certainty::Listed)
            .filter(|it| !it.starts_with('-'));
        let named = named.filter(|it| !it.contains(':'));
        let Some(path) = named.and_then(|_| self.place(file, context)) else {
            return Run::not_understood(words, "the code that is run is not known", self.effects);
        };
        if self.earlier.has_authored(&path) {
            Run::not_understood(words, "the line runs a file that it writes", self.effects);
        }
        self.effects.read(&path, Reading::Contents);
        Run::new(words, path::name(&path), Class::Build, Some(&path)).add_to(self.effects);
    }

    fn run_inline(
        &mut self,
        language: &inline::Language,
        code: &Word,
        words: &[Word],
        context: &Context,
    ) {
        let Some(files) = code.known().and_then(|code| language.files_read(code)) else {
            return Run::not_understood(
                words,
                "what inline code does cannot be told",
                self.effects,
            );
        };
        for file in files {
            self.read(&Word::exact(file), Reading::Contents, context);
        }
    }

    pub fn note_authored(&mut self, file: &Word, context: &Context) {
        let path = self.place(file, context);
        self.earlier.authored.extend(path.as_deref().map(normalize));
    }

    /// Whatever a link points at can be read and changed through it.
    pub(super) fn link(&mut self, target: &Word, context: &Context) {
        self.read_all(target, context);
        self.apply(Role::WriteTree, target, &[], context);
    }

    pub(super) fn read(&mut self, word: &Word, reading: Reading, context: &Context) {
        if let Some(path) = self.place_read(word, context) {
            self.effects.read(&path, reading);
        }
    }

    fn read_all(&mut self, word: &Word, context: &Context) {
        let walk = Walk {
            skips: [Skip::Links].into(),
            ..Walk::default()
        };
        self.read_tree(word, context, walk);
    }

    pub(super) fn read_tree(&mut self, word: &Word, context: &Context, walk: Walk) {
        if let Some(root) = self.place_read(word, context) {
            self.effects.read_tree(Walk { root, ..walk });
        }
    }

    fn write(&mut self, word: &Word, mut change: Change, context: &Context) {
        let is_stream = STREAMS.contains(&word.text.as_str()) && !change.delete;
        if is_stream && word.known().is_some() {
            return;
        }
        let Some(path) = self.place_written(word, context) else {
            return;
        };
        change.recursive &= self.effects.kind(&path) != Answer::File;
        self.change(&path, change);
    }

    pub(super) fn change(&mut self, path: &str, change: Change) {
        self.earlier.changed_a_folder |= self.effects.is_folder(path);
        self.earlier.changed_ignores |= path.ends_with("ignore");
        self.effects.write(path, change);
    }

    fn place_read(&mut self, word: &Word, context: &Context) -> Option<String> {
        let text = word.text_if(Certainty::Listed);
        if text.is_some_and(|it| STREAMS.contains(&it) || SOURCES.contains(&it)) {
            return None;
        }
        let path = text.and_then(|_| self.place(word, context));
        if path.is_none() {
            self.effects.unknown(ActionKind::Read, UNPLACED);
        }
        path
    }

    pub(super) fn place_written(&mut self, word: &Word, context: &Context) -> Option<String> {
        let path = self.place(word, context);
        if path.is_none() {
            self.effects.unknown(ActionKind::Write, UNPLACED);
        }
        path
    }

    /// The absolute path. Many programs expand a `~` that the shell has left alone.
    pub(super) fn place(&self, word: &Word, context: &Context) -> Option<String> {
        let text = word.text_if(Certainty::Token)?;
        let path = match text.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                path::join(self.effects.home?, rest.trim_start_matches('/'))
            }
            _ => path::absolute(context.folder.as_deref(), text)?,
        };
        let plain = normalize(&path);
        let is_file = !NOT_FILES
            .iter()
            .any(|start| path.starts_with(start) || plain.starts_with(start));
        // The disk cannot say where `..` leads after a link that is not there yet.
        let is_settled = !self.earlier.made_a_link || plain == path;
        (is_file && is_settled).then_some(path)
    }
}

/// What is joined to a short flag, as in `-o/tmp/out`; or the text itself, if it is no flag.
fn without_flag(text: &str) -> &str {
    match text.strip_prefix('-') {
        Some(long) if long.starts_with('-') => "",
        Some(short) => short.get(1..).unwrap_or_default(),
        None => text,
    }
}
