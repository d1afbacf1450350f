//! What a policy says about its tools' arguments and about programs, so that a call can also be
//! judged as the actions it implies.

mod program;
mod role;

use std::collections::BTreeMap;

use serde::Deserialize;

pub use program::{Class, FlagStyle, Mode, OtherFlags, Prints, Program, Skip, Variables};
pub use role::{Names, Operands, Role, Roles};

/// The `[tools]`, `[programs]` and `[variables]` tables of a policy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declarations {
    /// By the tool's exact name.
    pub tools: BTreeMap<String, ToolDeclaration>,
    /// By a comma-separated list of commands. These come before the built-in descriptions.
    pub programs: BTreeMap<String, Program>,
    /// These come before the built-in lists; a later table comes before an earlier one.
    pub variables: Vec<Variables>,
}

/// What a tool does with each of its arguments.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct ToolDeclaration {
    /// Paths whose contents are read. A folder stands for every file in it.
    pub reads: Vec<Argument>,
    /// Paths of which only names and sizes are shown.
    pub lists: Vec<Argument>,
    /// Paths searched as ripgrep does with `--hidden`: ignored files stay closed.
    pub searches: Vec<Argument>,
    /// Globs that narrow `searches`, and reach ignored files as ripgrep's `--glob` does.
    pub search_globs: Vec<Argument>,
    /// Switches that make `searches` open ignored files.
    pub search_ignored: Vec<Argument>,
    /// Glob patterns whose matches are read.
    pub read_globs: Vec<Argument>,
    /// Paths written. A folder stands for everything in it.
    pub writes: Vec<Argument>,
    /// Paths removed.
    pub deletes: Vec<Argument>,
    /// URLs.
    pub fetches: Vec<Argument>,
    /// Prose, every URL in which is fetched.
    pub fetches_in: Vec<Argument>,
    /// Shell lines. A list is one command's words.
    pub shell: Vec<Argument>,
    /// Objects of environment variables for `shell`.
    pub environment: Vec<Argument>,
    /// Texts in the `apply_patch` format, or unified diffs.
    pub patches: Vec<Argument>,
    /// SQL texts.
    pub sql: Vec<Argument>,
    /// The dialect of `sql`.
    pub dialect: Option<Dialect>,
    /// The folder that relative paths and shell lines start from, in place of the call's own.
    pub folder: Option<Argument>,
}

impl ToolDeclaration {
    /// What is wrong with a declaration whose keys are each well formed.
    pub fn fault(&self) -> Option<&'static str> {
        let narrows_a_search = !self.search_globs.is_empty() || !self.search_ignored.is_empty();
        if *self == Self::default() {
            Some("this declares no argument")
        } else if self.sql.is_empty() != self.dialect.is_none() {
            Some("`sql` and `dialect` go together")
        } else if narrows_a_search && self.searches.is_empty() {
            Some("`search_globs` and `search_ignored` need `searches`")
        } else if !self.environment.is_empty() && self.shell.is_empty() {
            Some("`environment` needs `shell`")
        } else {
            None
        }
    }
}

/// Names an argument: `path`, `files.path` inside objects or lists of them, `path|file_path` for
/// whichever are present, and a final `?` if it may be left out.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct Argument {
    /// Each alternative, as its chain of keys.
    pub alternatives: Vec<Vec<String>>,
    /// Whether a call without it is still understood.
    pub optional: bool,
}

impl TryFrom<String> for Argument {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let names = text.strip_suffix('?');
        let alternatives: Vec<Vec<String>> = names
            .unwrap_or(&text)
            .split('|')
            .map(|name| name.split('.').map(|key| key.trim().to_owned()).collect())
            .collect();
        if alternatives.iter().flatten().any(String::is_empty) {
            return Err(format!("`{text}` has a blank argument name"));
        }
        Ok(Self {
            alternatives,
            optional: names.is_some(),
        })
    }
}

/// The SQL that a database speaks.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    /// PostgreSQL.
    Postgres,
    /// MySQL and MariaDB.
    Mysql,
    /// SQLite.
    Sqlite,
}
