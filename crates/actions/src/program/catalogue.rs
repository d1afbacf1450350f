//! Finds a command's description. Only the tables that a line uses are ever parsed.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock, OnceLock};

use portcullis_gate_core::declaration::{Declarations, Program};

/// In these files, each table's header is one line that starts with `["`.
const SOURCES: [&str; 8] = [
    include_str!("../../programs/files.toml"),
    include_str!("../../programs/text.toml"),
    include_str!("../../programs/system.toml"),
    include_str!("../../programs/git.toml"),
    include_str!("../../programs/network.toml"),
    include_str!("../../programs/javascript.toml"),
    include_str!("../../programs/python.toml"),
    include_str!("../../programs/build.toml"),
];

static TABLES: LazyLock<Vec<Table>> = LazyLock::new(|| {
    let tables = SOURCES.iter().flat_map(|it| it.split("\n[\"").skip(1));
    tables.filter_map(Table::new).collect()
});

static BY_COMMAND: LazyLock<HashMap<&str, &Table>> = LazyLock::new(|| {
    let named = |table: &'static Table| commands(table.header).map(move |name| (name, table));
    TABLES.iter().flat_map(named).collect()
});

/// A command under its usual name, with its description.
#[derive(Clone)]
pub struct Described {
    pub name: String,
    pub program: Arc<Program>,
}

struct Table {
    header: &'static str,
    body: &'static str,
    parsed: OnceLock<Option<Arc<Program>>>,
}

impl Table {
    fn new(text: &'static str) -> Option<Self> {
        let (header, body) = text.split_once("\"]")?;
        Some(Self {
            header,
            body,
            parsed: OnceLock::new(),
        })
    }

    fn program(&self) -> Option<Arc<Program>> {
        let parse = || toml::from_str(self.body).ok().map(Arc::new);
        self.parsed.get_or_init(parse).clone()
    }
}

pub fn describe(declarations: &Declarations, command: &str) -> Option<Described> {
    let own = &declarations.programs;
    // `python3.12` and `gcc-14` are the programs without the number.
    let unversioned = || command.trim_end_matches(|c: char| c.is_ascii_digit() || "-.".contains(c));
    let is_program = !command.contains(' ');
    let found = named(own, command).or_else(|| named(own, unversioned()).filter(|_| is_program))?;
    match &found.program.same_as {
        Some(other) => named(own, other),
        None => Some(found),
    }
}

fn named(own: &BTreeMap<String, Program>, name: &str) -> Option<Described> {
    let mut own = own.iter();
    let program = match own.find(|(header, _)| commands(header).any(|it| it == name)) {
        Some((_, program)) => Arc::new(program.clone()),
        None => BY_COMMAND.get(name)?.program()?,
    };
    Some(Described {
        name: name.into(),
        program,
    })
}

fn commands(header: &str) -> impl Iterator<Item = &str> {
    header.split(',').map(str::trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_table_is_read_as_toml_reads_it() {
        let mut count = 0;
        for source in SOURCES {
            let whole: BTreeMap<String, Program> = toml::from_str(source).unwrap();
            for (header, program) in &whole {
                for name in commands(header) {
                    let found = named(&BTreeMap::new(), name).expect(name);
                    assert_eq!(*found.program, *program, "{name}");
                    count += 1;
                }
            }
        }
        assert_eq!(count, BY_COMMAND.len(), "a command is described twice");
    }

    #[test]
    fn every_command_can_be_reached() {
        let none = Declarations::default();
        for name in BY_COMMAND.keys() {
            let described = describe(&none, name).expect(name);
            assert!(described.program.same_as.is_none(), "{name}");
            if let Some((parent, _)) = name.rsplit_once(' ').filter(|_| !name.contains(" -m ")) {
                let described = describe(&none, parent).expect(name);
                assert!(described.program.subcommands, "{name}");
                assert_eq!(described.name, parent, "{name}");
            }
        }
    }

    #[test]
    fn no_flag_has_two_roles() {
        for table in TABLES.iter() {
            let program = table.program().unwrap();
            let mut seen = std::collections::HashSet::new();
            for flag in program.flags.values().flat_map(|names| names.iter()) {
                assert!(flag.starts_with('-'), "{}: {flag}", table.header);
                assert!(seen.insert(flag), "{}: {flag}", table.header);
            }
        }
    }
}
