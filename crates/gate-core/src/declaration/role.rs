//! What one word of a command line means to the program that gets it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde::de::value::Error;
use wildmatch::WildMatch;

/// What a program does with an operand, a flag's value, a variable's value or its input.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Something whose effect cannot be told, such as inline code.
    Unknown,
    /// A flag without a value. A long one may have text after `=`.
    Switch,
    /// A short flag whose text, if it has any, is joined to it.
    Attached,
    /// A flag that is followed by two words of data.
    Pair,
    /// Data.
    Text,
    /// Anything: whatever in it looks like a path is read and written, and a URL is fetched.
    Any,
    /// A path of which only names and sizes are shown.
    Name,
    /// A file that is read.
    Read,
    /// A file or folder that is read in full.
    Tree,
    /// A file that is written.
    Write,
    /// A file that is read and written.
    Edit,
    /// A folder in which anything may be written.
    WriteTree,
    /// A file or empty folder that is removed.
    Delete,
    /// A file or folder that is removed in full.
    DeleteTree,
    /// A file or folder that is read and removed in full.
    Move,
    /// What a symbolic link will point at.
    Link,
    /// Where the other operands are copied, moved or linked to.
    Destination,
    /// The folder that the program changes to.
    Folder,
    /// A file that is run as code.
    Code,
    /// Folders of code, separated by colons.
    CodePath,
    /// A URL that is fetched.
    Url,
    /// Data in which `@` or `<` brings in a file, as curl takes it.
    Upload,
    /// The first word of another command.
    Command,
    /// The first word of a command that is downloaded unless the project has installed it.
    Package,
    /// A Python module that is run.
    Module,
    /// A shell line.
    Shell,
    /// A sed script.
    Sed,
    /// An awk program.
    Awk,
    /// A jq filter.
    Filter,
    /// A Perl program, of which only plain substitutions are understood.
    Perl,
    /// A yq filter, or the file that yq reads in its place.
    FilterOrFile,
    /// Python code, of which only imports and a few ways to print are understood.
    Python,
    /// JavaScript code, of which only a few ways to print are understood.
    Javascript,
    /// A patch.
    Patch,
    /// The name of an environment variable that is shown.
    Variable,
    /// A git revision, `revision:path` or path.
    Revision,
    /// A git branch to switch to, or a path whose changes are thrown away.
    Checkout,
    /// What git pushes, and where to.
    Refspec,
    /// A pattern for the names of the only files that `tree` opens.
    Include,
    /// A pattern for the names of files that `tree` leaves closed.
    Exclude,
    /// A pattern for the names of folders that `tree` leaves closed.
    ExcludeFolder,
    /// A pattern for the names of files and folders that `tree` leaves closed.
    ExcludeBoth,
    /// A ripgrep glob for `tree`.
    Glob,
    /// A ripgrep file type for `tree`.
    FileType,
    /// Input whose words are added to `command`.
    Arguments,
    /// The text in `command` that each line of input replaces.
    Placeholder,
}

/// The flags or variables that have each role.
pub type Roles = BTreeMap<Role, Names>;

/// Names or patterns, separated by white space.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(transparent)]
pub struct Names(String);

impl Names {
    /// Each name.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_ascii_whitespace()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    /// Whether `name` is one of them.
    pub fn has(&self, name: &str) -> bool {
        self.iter().any(|own| own == name)
    }

    /// Whether `text` matches one of them, with `*` and `?` as wildcards.
    pub fn matches(&self, text: &str) -> bool {
        self.iter().any(|own| {
            own == text || (own.contains(['*', '?']) && WildMatch::new(own).matches(text))
        })
    }
}

/// The roles of a program's operands, written as in `"text read... write"`. The one with dots
/// takes as many operands as the others leave.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct Operands {
    /// The roles of the first operands.
    pub first: Vec<Role>,
    /// The role of those in between.
    pub repeated: Option<Role>,
    /// The role of the last operand, if there are others before it.
    pub last: Option<Role>,
}

impl Operands {
    /// The role of operand `index` of `count`.
    pub fn role(&self, index: usize, count: usize) -> Role {
        let last = self.last.filter(|_| index > 0 && index + 1 == count);
        let first = self.first.get(index).copied();
        first.or(last).or(self.repeated).unwrap_or(Role::Unknown)
    }
}

impl TryFrom<String> for Operands {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut operands = Self::default();
        for word in text.split_ascii_whitespace() {
            let repeated = word.strip_suffix("...");
            let role = Role::deserialize(repeated.unwrap_or(word).into_deserializer())
                .map_err(|error: Error| error.to_string())?;
            match (repeated, operands.repeated, operands.last) {
                (None, None, _) => operands.first.push(role),
                (Some(_), None, _) => operands.repeated = Some(role),
                (None, Some(_), None) => operands.last = Some(role),
                _ => return Err("one plain role at most may follow the repeated one".to_owned()),
            }
        }
        Ok(operands)
    }
}
