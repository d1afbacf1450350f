//! The description of a program: its flags, its operands and the kind of thing it does.

use serde::{Deserialize, Serialize};

use super::{Names, Operands, Role, Roles};

/// What a command does with its words.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Program {
    /// Another command, whose description and name this one takes.
    pub same_as: Option<String>,
    /// The kind of thing it does.
    pub class: Class,
    /// How its flags are written.
    pub style: FlagStyle,
    /// Its flags, by the role of their value. `-NUM` stands for flags such as `-20`.
    pub flags: Roles,
    /// Patterns of `FLAG=VALUE` that are mere text, whatever the flag's role.
    pub harmless: Names,
    /// What a flag that is not listed counts as.
    pub other_flags: OtherFlags,
    /// Whether the first operand may name a command that has its own description.
    pub subcommands: bool,
    /// The role of an operand that comes before `operands`, such as grep's pattern.
    pub leading: Option<Role>,
    /// Flags that take the place of the `leading` operand.
    pub leading_flags: Names,
    /// The roles of its operands.
    pub operands: Operands,
    /// The operand it assumes when it has none.
    pub default: Option<String>,
    /// The role of its input. Code and patches are taken from there only if no word gives them.
    pub input: Option<Role>,
    /// The files that a `tree` operand leaves closed.
    pub skips: Vec<Skip>,
    /// What its output is, for a command that uses it.
    pub prints: Prints,
    /// The only flags with which `prints` still holds.
    pub prints_with: Names,
    /// Exceptions. Every one that applies is used, and a later one overrides an earlier one.
    pub modes: Vec<Mode>,
}

/// How a command behaves when all of the stated tests hold.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Mode {
    /// Test: one of these flags is given. Any that `flags` does not list is a switch.
    pub with: Names,
    /// Test: one of these flags is given too.
    pub and: Names,
    /// Test: none of these flags is given.
    pub without: Names,
    /// Test: the first operand matches one of these patterns.
    pub first: Names,
    /// Test: some operand matches one of these patterns.
    pub naming: Names,
    /// Test: there are no more operands than this.
    pub max_operands: Option<usize>,
    /// Replaces the program's class.
    pub class: Option<Class>,
    /// Replaces the roles of these flags' values.
    pub flags: Roles,
    /// Replaces the roles of the operands.
    pub operands: Option<Operands>,
    /// Replaces the assumed operand.
    pub default: Option<String>,
    /// Replaces the role of the input.
    pub input: Option<Role>,
    /// Replaces what the output is.
    pub prints: Option<Prints>,
    /// Files that are no longer skipped.
    pub opens: Vec<Skip>,
    /// Marks the run as forced.
    pub force: bool,
}

/// The kind of thing that a command does, besides the reads and writes that its words show.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    /// Nothing.
    Inspect,
    /// Changes the files or the repository in its folder, in a way that can be undone.
    Edit,
    /// Runs the code in its folder.
    Build,
    /// Downloads packages, and may run their code.
    Install,
    /// Talks to another machine.
    Network,
    /// Sends commits to another repository.
    Push,
    /// Throws away work or history.
    Destructive,
    /// Changes the machine, its processes or the user's settings.
    System,
    /// Shows environment variables or stored credentials.
    Credentials,
    /// Cannot be told.
    #[default]
    Unknown,
}

/// How a program's flags are written.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum FlagStyle {
    /// `-abc` is three flags, and `--name` is one.
    #[default]
    Grouped,
    /// `-name` is one flag.
    Words,
    /// As `grouped`, and the first word is a group even without a dash.
    Tar,
    /// The expressions of `find`.
    Find,
    /// Every word is an operand.
    None,
}

/// What a flag that is not listed counts as.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum OtherFlags {
    /// The command is not understood.
    #[default]
    Unknown,
    /// A switch.
    Switch,
    /// A switch, and any text joined to it has the role `any`.
    Any,
}

/// Files that a program leaves closed when it reads a folder.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    /// Those whose name, or whose folder's name, starts with a dot.
    Hidden,
    /// Those that git ignores, and git's own folder.
    GitIgnored,
    /// Those listed in `.ignore` and `.rgignore` files.
    SearchIgnored,
    /// Those behind symbolic links.
    Links,
}

/// What a program's output is.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Prints {
    /// Anything.
    #[default]
    Unknown,
    /// Its input, when it has no operands.
    Input,
    /// Some lines of its input, when it has no operands.
    Lines,
    /// Its operands.
    Words,
    /// Its operands, where none is a folder.
    Operands,
    /// The names of some files in and under its operands.
    Files,
    /// The names of some files in the repository, from its top folder.
    Changes,
    /// A number or a hash.
    Token,
    /// The time, in its operand's format.
    Date,
    /// The working folder.
    Folder,
    /// The top folder of the git repository.
    Repository,
    /// The current git branch.
    Branch,
    /// Its operand's folder.
    Dirname,
    /// Its operand's last component.
    Basename,
}

/// What is known about environment variables. Names are patterns.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Variables {
    /// The role of a value that is assigned to each. An exact name comes before a pattern.
    pub roles: Roles,
    /// Patterns of `NAME=VALUE` that are mere text, whatever the variable's role.
    pub harmless: Names,
    /// Those that may be shown. Any other with a capital letter in its name may hold a credential.
    pub public: Names,
    /// Those that hold credentials even if they are `public`, in capitals.
    pub secret: Names,
}
