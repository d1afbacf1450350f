//! The few Python and JavaScript one-liners that are understood: those that import modules and
//! print a version or part of a JSON file. Every name in one has to be listed here.

pub struct Language {
    /// Names, with their dots. A member of any value starts with its dot.
    names: &'static str,
    /// Members that may be taken from any module.
    members: &'static [&'static str],
    punctuation: &'static str,
    /// The function that reads the file named by its one argument, and how that name must end.
    opener: (&'static str, &'static str),
}

pub const PYTHON: Language = Language {
    names: "print len list sorted type for in indent d data f k v x json.load json.loads json.dumps \
        tomllib.loads yaml.safe_load ast.parse sys.stdin sys.version sys.version_info \
        sys.executable sys.prefix sys.platform platform.python_version platform.machine os.getcwd \
        .read .keys .items .values .get",
    members: &[".__version__", ".__file__", ".__name__", ".VERSION"],
    punctuation: "()[],=:+-*/",
    opener: ("open", ""),
};

/// Brackets are left out, since they would reach any member by its name.
pub const JAVASCRIPT: Language = Language {
    names: "console.log JSON.stringify Object.keys null process.version process.versions process.arch \
        process.platform .node .version .name .scripts .dependencies .devDependencies .engines .length",
    members: &[],
    punctuation: "(),+",
    opener: ("require", ".json"),
};

impl Language {
    /// The files that the code reads; nothing if it might do more than that.
    pub fn files_read<'c>(&self, code: &'c str) -> Option<Vec<&'c str>> {
        let tokens = self.tokens(code)?;
        let mut files = Vec::new();
        for mut statement in tokens.split(|token| matches!(*token, ";" | "\n")) {
            if let ["import" | "from", ..] = statement {
                self.is_plain_import(statement).then_some(())?;
                continue;
            }
            while let [token, rest @ ..] = statement {
                statement = match rest {
                    ["(", file, ")", rest @ ..] if *token == self.opener.0 => {
                        let file = file.strip_prefix(['\'', '"'])?.strip_suffix(['\'', '"'])?;
                        files.push(file.ends_with(self.opener.1).then_some(file)?);
                        rest
                    }
                    // A name joined to a string changes how the string is read.
                    [next, ..] if token.starts_with(is_name) && next.starts_with(['\'', '"']) => {
                        return None;
                    }
                    _ => self.is_listed(token).then_some(rest)?,
                };
            }
        }
        Some(files)
    }

    fn is_listed(&self, token: &str) -> bool {
        let is_named = |name: &str| self.names.split_whitespace().any(|it| it == name);
        let is_member_of_listed =
            |(value, member): (&str, &str)| is_named(value) && is_named(&format!(".{member}"));
        !token.starts_with(is_name)
            || token.bytes().all(|c| c.is_ascii_digit())
            || is_named(token)
            || token.rsplit_once('.').is_some_and(is_member_of_listed)
            || self.members.iter().any(|member| token.ends_with(member))
    }

    /// An import must not give a listed name another meaning, or start a module's main program.
    fn is_plain_import(&self, statement: &[&str]) -> bool {
        let roots = || {
            self.names
                .split_whitespace()
                .filter_map(|it| it.split('.').next())
        };
        let is_taken = |name: &&str| *name == self.opener.0 || roots().any(|root| root == *name);
        let is_from = statement.first() == Some(&"from");
        let imported = statement.iter().skip_while(|it| **it != "import");
        let renamed = statement
            .windows(2)
            .filter(|pair| pair.first() == Some(&"as"));
        let mut bound = imported.filter(|_| is_from).chain(renamed.flatten());
        let is_word =
            |it: &&str| *it == "," || (it.starts_with(is_name) && !it.contains("__main__"));
        !self.members.is_empty() && statement.iter().all(is_word) && !bound.any(is_taken)
    }

    fn tokens<'c>(&self, mut code: &'c str) -> Option<Vec<&'c str>> {
        if code.contains(['\\', '\r']) || code.contains("'''") || code.contains("\"\"\"") {
            return None;
        }
        let mut tokens = Vec::new();
        while let Some(first) = code.chars().next() {
            let length = match first {
                '\'' | '"' => 2 + code.get(1..)?.find(first)?,
                _ if is_name(first) => code.find(|c| !is_name(c)).unwrap_or(code.len()),
                _ if " ;\n".contains(first) || self.punctuation.contains(first) => 1,
                _ => return None,
            };
            let (token, rest) = code.split_at_checked(length)?;
            tokens.extend(Some(token).filter(|it| *it != " "));
            code = rest;
        }
        Some(tokens)
    }
}

fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '.'
}
