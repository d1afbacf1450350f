//! What only git needs: the branch that a command is about, and revisions that name files.

use portcullis_gate_core::declaration::{Class, Role};

use super::invocation::Invocation;
use super::{Context, Run};
use crate::effects::Reading;
use crate::shell::{Certainty, Shell, Word};
use crate::{glob, path};

/// After one of these, the branch on the disk may no longer be the current one.
const SWITCHING: [&str; 5] = [
    "git checkout",
    "git switch",
    "git branch",
    "git rebase",
    "git stash",
];

impl Invocation<'_> {
    /// Adds the run itself: for a push, one for each branch.
    pub fn add_run(&self, shell: &mut Shell<'_, '_>, context: &Context) {
        let class = match self.discards_changes(shell, context) {
            true => Class::Destructive,
            false => self.class(),
        };
        let folder = context.folder.as_deref();
        if class == Class::Build && folder.is_some_and(|it| shell.earlier.has_authored(it)) {
            Run::not_understood(
                self.words,
                "the line builds in a folder that it fills",
                shell.effects,
            );
        }
        let mut targets = self.pushed(shell, context);
        if targets.is_empty() {
            let is_git = self.name.starts_with("git ");
            targets.push((is_git.then(|| shell.branch_name(context)).flatten(), false));
        }
        for (branch, force) in targets {
            let mut run = Run::new(self.words, self.name, class, folder);
            run.branch = branch;
            run.force = force || self.is_forced();
            run.add_to(shell.effects);
        }
        shell.earlier.switched_branch |= SWITCHING.contains(&self.name) && class != Class::Inspect;
    }

    /// Whether `git checkout` is given a path.
    fn discards_changes(&self, shell: &mut Shell<'_, '_>, context: &Context) -> bool {
        let mut operands = self
            .operands
            .iter()
            .filter(|(role, _)| *role == Role::Checkout);
        operands.any(|(_, word)| {
            self.words.contains(&Word::exact("--"))
                || glob::has_wildcard(&word.text)
                || word.text.starts_with(':')
                || shell.exists(&word.text, context)
        })
    }

    /// The branch that each refspec changes, and whether it is overwritten or removed.
    fn pushed(&self, shell: &mut Shell<'_, '_>, context: &Context) -> Vec<(Option<String>, bool)> {
        let operands = self
            .operands
            .iter()
            .filter(|(role, _)| *role == Role::Refspec);
        let mut operands = operands.map(|(_, word)| word.known());
        let is_elsewhere =
            |remote: Option<&str>| remote.is_none_or(|it| it.contains([':', '/', '.']));
        if operands.next().is_some_and(is_elsewhere) {
            Run::not_understood(
                self.words,
                "the push is not to a named remote",
                shell.effects,
            );
        }
        let target = |refspec: Option<&str>| {
            let Some(refspec) = refspec else {
                return (None, true);
            };
            let named = refspec.rsplit([':', '+']).next().unwrap_or(refspec);
            let named = named
                .trim_start_matches("refs/")
                .trim_start_matches("heads/");
            let branch = match named {
                "HEAD" | "@" => shell.branch_name(context),
                _ if named.is_empty() || named.contains(['*', '@']) => None,
                _ => Some(named.to_owned()),
            };
            (branch, refspec.starts_with(['+', ':']))
        };
        operands.map(target).collect()
    }
}

impl Shell<'_, '_> {
    pub(super) fn is_in_repository(&mut self, context: &Context) -> bool {
        let folder = context.folder.as_ref();
        folder.is_some_and(|it| self.effects.repository(it).is_some())
    }

    pub(super) fn branch_name(&mut self, context: &Context) -> Option<String> {
        let folder = context
            .folder
            .as_ref()
            .filter(|_| !self.earlier.switched_branch)?;
        self.effects.repository(folder)?.branch
    }

    /// Reads the file that a word names, if it is a path or `revision:path`.
    pub(super) fn revision(&mut self, word: &Word, context: &Context) {
        if word.certainty == Certainty::Token && !word.text.contains([':', '/']) {
            return;
        }
        // Pathspec magic comes first, as in `:(top)file` and `:!file`.
        if word.text.starts_with(":!")
            || word.text.starts_with(":(exclude")
            || word.text.starts_with(":^")
        {
            return;
        }
        let file = word.text.rsplit([':', ')']).next().unwrap_or_default();
        let file = if word.text.starts_with(':') {
            file.trim_start_matches('/')
        } else {
            file
        };
        self.read(&word.with_text(file), Reading::Contents, context);
        if glob::has_wildcard(path::name(file)) {
            let folder = context.folder.as_deref();
            let found = glob::expand(self.effects, folder, file, glob::Hidden::Matched);
            for file in found.unwrap_or_default() {
                self.read(&Word::exact(file), Reading::Contents, context);
            }
        }
    }
}
