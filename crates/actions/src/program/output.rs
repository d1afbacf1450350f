//! What a command prints, as far as another command may use it.

use std::rc::Rc;

use portcullis_gate_core::declaration::{Prints, Role, Skip};

use super::Context;
use super::find::Expression;
use super::invocation::Invocation;
use crate::shell::{Certainty, Shell, Word, is_name};
use crate::{Walk, path};

/// The `date` formats that give only digits, dashes, colons and letters.
const PLAIN_DATE_FIELDS: &str = "YymdHMSsNjFT";

#[derive(Clone, Default)]
pub enum Output {
    #[default]
    Unknown,
    Text(Word),
    /// The names of some of these files. They are looked for only if the output is used.
    Files(Search),
}

#[derive(Clone, Default)]
pub struct Search {
    /// Files that are named outright.
    pub named: Vec<String>,
    /// Folders, each as it is printed and how it is gone through.
    pub folders: Vec<(String, Walk)>,
    /// What `find` picks from those folders.
    pub expression: Option<Rc<Expression>>,
    /// If there are any, only names that end with one of these.
    pub endings: Vec<String>,
}

impl Output {
    /// The value of a substitution.
    pub fn into_value(self) -> Word {
        match self {
            Self::Text(word) => word.with_text(word.text.trim_end_matches('\n')),
            Self::Unknown | Self::Files(_) => Word::unknown(),
        }
    }
}

impl Shell<'_, '_> {
    /// Each line that may be printed, if they are known.
    pub fn lines_of(&mut self, output: &Output) -> Option<Vec<Word>> {
        let lines: Vec<_> = match output {
            Output::Unknown => return None,
            Output::Text(word) => {
                let lines = word.text_if(Certainty::Token)?.lines();
                lines.map(|line| word.with_text(line.trim())).collect()
            }
            Output::Files(search) => {
                let names = self.names(search).into_iter();
                names.map(|it| Word::swept(it, Certainty::Listed)).collect()
            }
        };
        // `xargs` and `read` unquote their input, and the shell matches patterns in it.
        let is_plain = |line: &Word| !line.text.contains(['\\', '\'', '"', '\n', '*', '?']);
        lines.iter().all(is_plain).then_some(lines)
    }

    /// Each word that may be printed. A file's name counts both whole and split.
    pub fn words_of(&mut self, output: &Output) -> Vec<Word> {
        let Some(lines) = self.lines_of(output) else {
            return vec![Word::unknown()];
        };
        let mut words = Vec::new();
        for line in lines {
            words.extend(line.text.split_whitespace().map(|it| line.with_text(it)));
            if line.swept && line.text.contains(char::is_whitespace) {
                words.push(line);
            }
        }
        words
    }

    fn names(&mut self, search: &Search) -> Vec<String> {
        let mut names = search.named.clone();
        for (shown, walk) in &search.folders {
            if let Some(expression) = &search.expression {
                names.extend(expression.printed(self.effects, shown, walk));
                continue;
            }
            let found = self.effects.walk(walk.clone()).into_iter();
            names.extend(found.map(|entry| match shown.as_str() {
                "." => entry,
                folder => path::inside(folder, &entry),
            }));
        }
        let has_ending = |name: &String| search.endings.iter().any(|it| name.ends_with(it));
        names.retain(|name| search.endings.is_empty() || has_ending(name));
        names
    }
}

impl Invocation<'_> {
    pub fn output(&self, shell: &mut Shell<'_, '_>, context: &Context) -> Output {
        let mut flags = self.arguments.flags.iter();
        let holds = flags.all(|flag| self.program.prints_with.has(&flag.name));
        let printed = holds.then(|| self.printed(shell, context));
        printed.flatten().unwrap_or_default()
    }

    fn printed(&self, shell: &mut Shell<'_, '_>, context: &Context) -> Option<Output> {
        let operands = self.operands.iter().map(|(_, word)| word);
        let operands: Vec<_> = operands.collect();
        let text = match (self.prints(), operands.as_slice()) {
            (Prints::Input, []) => return Some(context.input.clone()),
            (Prints::Lines, []) => return self.some_lines(&context.input),
            (Prints::Files | Prints::Operands, _) => return self.search(shell, context),
            (Prints::Changes, _) => return self.changes(shell, context),
            (Prints::Words, _) => echoed(&operands)?,
            (Prints::Token, _) => Word::token(),
            (Prints::Date, [format]) => dated(format.known()?.strip_prefix('+')?)?,
            (Prints::Folder, _) => Word::exact(context.folder.as_ref()?),
            (Prints::Repository, _) => {
                Word::exact(shell.effects.repository(context.folder.as_ref()?)?.root)
            }
            (Prints::Branch, _) => Word::exact(shell.branch_name(context)?),
            (Prints::Dirname, [file]) => file.with_text(path::parent(file.known()?)),
            (Prints::Basename, [file]) => file.with_text(path::name(file.known()?)),
            (Prints::Basename, [file, suffix]) => {
                let name = path::name(file.known()?);
                let stem = name.strip_suffix(suffix.known()?);
                file.with_text(stem.filter(|it| !it.is_empty()).unwrap_or(name))
            }
            (Prints::Unknown | Prints::Input | Prints::Lines, _)
            | (Prints::Date | Prints::Dirname | Prints::Basename, _) => return None,
        };
        Some(Output::Text(text))
    }

    fn some_lines(&self, input: &Output) -> Option<Output> {
        let Output::Files(mut search) = input.clone() else {
            return None;
        };
        let is_plain = self.arguments.flags.iter().all(|flag| flag.name == "-E");
        let pattern = self.leading.and_then(|(_, pattern)| pattern.known());
        if let Some(endings) = pattern.filter(|_| is_plain).and_then(extensions) {
            search.endings = endings;
        }
        Some(Output::Files(search))
    }

    /// Any file of the repository may have changed, unless the paths are narrowed to `*.ext`.
    fn changes(&self, shell: &mut Shell<'_, '_>, context: &Context) -> Option<Output> {
        let walk = Walk {
            root: shell.effects.repository(context.folder.as_ref()?)?.root,
            skips: [Skip::GitIgnored, Skip::Links].into(),
            ..Walk::default()
        };
        let paths = self
            .words
            .iter()
            .skip_while(|word| word.text != "--")
            .skip(1);
        let ending = |word: &Word| {
            let extension = word.known()?.strip_prefix("*.").filter(|it| is_name(it))?;
            Some(format!(".{extension}"))
        };
        let endings: Option<_> = paths.map(ending).collect();
        Some(Output::Files(Search {
            folders: vec![(".".into(), walk)],
            endings: endings.unwrap_or_default(),
            ..Search::default()
        }))
    }

    fn search(&self, shell: &mut Shell<'_, '_>, context: &Context) -> Option<Output> {
        let mut search = Search::default();
        for (role, word) in &self.operands {
            let root = shell.place(word, context)?;
            let shown = word.text_if(Certainty::Listed)?.to_owned();
            if self.prints() == Prints::Operands
                && shown == "."
                && self.arguments.operands.is_empty()
            {
                let names = shell.effects.list(&root).into_iter();
                search
                    .named
                    .extend(names.filter(|name| !name.starts_with('.')));
            } else if shell.effects.is_folder(&root) {
                (self.prints() == Prints::Files).then_some(())?;
                search
                    .folders
                    .push((shown, self.walk(root, context, &shell.earlier)));
            } else if *role == Role::Name && shown.contains('*') {
                // A git pathspec matches at any depth.
                let mut walk = self.walk(context.folder.clone()?, context, &shell.earlier);
                let last = path::name(&shown).rsplit('*').next()?;
                walk.filters
                    .push(crate::Filter::Include(format!("*{last}")));
                search.folders.push((".".into(), walk));
            } else {
                search.named.push(shown);
            }
        }
        (!self.operands.is_empty()).then_some(Output::Files(search))
    }
}

/// The endings that a pattern such as `\.py$` or `\.(ts|tsx)$` asks for.
fn extensions(pattern: &str) -> Option<Vec<String>> {
    let extensions = pattern.strip_prefix("\\.")?.strip_suffix('$')?;
    let group = extensions
        .strip_prefix('(')
        .and_then(|it| it.strip_suffix(')'));
    let extensions = group.map_or(vec![extensions], |it| it.split('|').collect());
    let ending = |extension| is_name(extension).then(|| format!(".{extension}"));
    extensions.into_iter().map(ending).collect()
}

/// Shells differ on what `echo` does with flags and backslashes.
fn echoed(operands: &[&Word]) -> Option<Word> {
    let mut text = Word::default();
    for (index, word) in operands.iter().enumerate() {
        text.append(&Word::exact(if index > 0 { " " } else { "" }));
        text.append(word);
    }
    let is_listed = operands.iter().any(|it| it.certainty == Certainty::Listed);
    (!is_listed && !text.text.starts_with('-') && !text.text.contains('\\')).then_some(text)
}

fn dated(format: &str) -> Option<Word> {
    let mut parts = format.split('%');
    let mut text = Word::exact(parts.next()?);
    for part in parts {
        text.append(&Word::token());
        text.append(&Word::exact(
            part.strip_prefix(|c| PLAIN_DATE_FIELDS.contains(c))?,
        ));
    }
    Some(text)
}
