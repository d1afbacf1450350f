//! Reading and setting variables. Some hold credentials, and some change what programs do.

use std::sync::LazyLock;

use portcullis_gate_core::declaration::{self, Class, Role};

use super::{Certainty, Shell, State, Word};
use crate::program::{Context, Run, is_harmless};

/// If this could not be read there would be no lists, and no variable would be understood.
static BUILT_IN: LazyLock<Option<declaration::Variables>> =
    LazyLock::new(|| toml::from_str(include_str!("../../programs/variables.toml")).ok());

impl<'e> Shell<'_, 'e> {
    pub(super) fn variable(&mut self, name: &str, state: &State) -> Word {
        // The shell sets `_` after every command.
        if let Some(value) = state.variables.get(name).filter(|_| name != "_") {
            return value.clone();
        }
        let value = match name {
            "HOME" => self.effects.home,
            "PWD" => state.folder.as_deref(),
            "RANDOM" | "SECONDS" | "LINENO" | "UID" | "EUID" | "PPID" => return Word::token(),
            _ => {
                self.show_variable(name);
                None
            }
        };
        value.map_or_else(Word::unknown, Word::exact)
    }

    /// Notes that a variable from outside the line is looked at.
    pub fn show_variable(&mut self, name: &str) {
        let capitals = name.to_ascii_uppercase();
        let is_public = !name.contains(char::is_uppercase)
            || self.known_variables().any(|it| it.public.matches(name));
        if !is_public
            || self
                .known_variables()
                .any(|it| it.secret.matches(&capitals))
        {
            let words = [Word::exact("printenv"), Word::exact(name)];
            Run::new(&words, "printenv", Class::Credentials, Some("/")).add_to(self.effects);
        }
    }

    /// Sets a variable of the shell. One that is known to programs may be exported already.
    pub(super) fn assign(&mut self, name: &str, value: Word, state: &mut State) {
        if state.exported.contains(name) || self.role_of(name, &value).is_some() {
            self.export(name, value.clone(), &mut Context::new(state.folder.clone()));
        }
        state.variables.insert(name.into(), value);
    }

    /// Gives a variable to programs.
    pub fn export(&mut self, name: &str, value: Word, context: &mut Context) {
        let words = [Word::exact("export"), Word::exact(name)];
        Run::new(&words, "export", Class::Inspect, Some("/")).add_to(self.effects);
        match self.role_of(name, &value).unwrap_or(Role::Any) {
            Role::Unknown => self.doubt("a variable is set that changes what programs run"),
            role => self.nested(|shell| shell.apply(role, &value, &words, context)),
        }
        context.variables.insert(name.into(), value);
    }

    fn role_of(&self, name: &str, value: &Word) -> Option<Role> {
        if BUILT_IN.is_none() {
            return Some(Role::Unknown);
        }
        let setting = value.text_if(Certainty::Token);
        let setting = setting.map(|value| format!("{name}={value}"));
        self.known_variables().find_map(|lists| {
            let harmless = setting
                .as_ref()
                .filter(|it| is_harmless(&lists.harmless, it));
            let exact = || lists.roles.iter().find(|(_, names)| names.has(name));
            let by_pattern = || lists.roles.iter().find(|(_, names)| names.matches(name));
            let listed = || exact().or_else(by_pattern).map(|(role, _)| *role);
            harmless.map(|_| Role::Text).or_else(listed)
        })
    }

    fn known_variables(&self) -> impl Iterator<Item = &'e declaration::Variables> + use<'e> {
        let own = self.effects.declarations.variables.iter().rev();
        own.chain(BUILT_IN.as_ref())
    }
}
