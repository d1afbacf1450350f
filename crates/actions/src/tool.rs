//! From a tool's declaration and a call's arguments to actions.

use portcullis_gate_core::ActionKind::{self, Fetch, Query, Read, Run, Write};
use portcullis_gate_core::declaration::{Argument, Skip, ToolDeclaration};
use serde_json::Value;

use crate::effects::{Change, Effects, Reading};
use crate::glob::{self, Hidden};
use crate::shell::Shell;
use crate::{Filter, Walk, patch, path, sql};

const ABSENT: &str = "a declared argument is absent";
const MISTYPED: &str = "a declared argument is not text";

pub fn apply(
    effects: &mut Effects<'_>,
    tool: &ToolDeclaration,
    arguments: &Value,
    base: Option<&str>,
) {
    let mut call = Declared {
        effects,
        arguments,
        folder: base.map(Into::into),
    };
    call.change_folder(tool);
    call.reads(tool);
    call.writes(tool);
    call.fetches(tool);
    call.runs(tool);
    for text in call.texts(&tool.sql, Query) {
        sql::apply(call.effects, text, tool.dialect);
    }
}

struct Declared<'c, 'e> {
    effects: &'c mut Effects<'e>,
    arguments: &'c Value,
    folder: Option<String>,
}

impl<'c> Declared<'c, '_> {
    fn change_folder(&mut self, tool: &ToolDeclaration) {
        self.folder = match self.values(tool.folder.as_slice(), Run).as_slice() {
            [] => return,
            [Value::String(text)] if text.is_empty() => return,
            [Value::String(text)] => self.absolute(text).ok(),
            _ => None,
        };
    }

    fn reads(&mut self, tool: &ToolDeclaration) {
        for path in self.paths_or_folder(&tool.lists) {
            self.effects.read(&path, Reading::Names);
        }
        for root in self.paths(&tool.reads, Read) {
            self.read_tree(root);
        }
        for pattern in self.texts(&tool.read_globs, Read) {
            self.read_matches(pattern);
        }
        let search = self.search(tool);
        for root in self.paths_or_folder(&tool.searches) {
            let search = search.clone();
            self.effects.read_tree(Walk { root, ..search });
        }
    }

    fn read_tree(&mut self, root: String) {
        self.effects.read_tree(Walk {
            root,
            ..Walk::default()
        });
    }

    fn read_matches(&mut self, pattern: &str) {
        let Some(literal) = self.place(pattern, Read) else {
            return;
        };
        let folder = self.folder.clone();
        let written = if pattern.starts_with('~') {
            &literal
        } else {
            pattern
        };
        let alternatives = crate::shell::braces(written).filter(|_| !pattern.contains('('));
        let expand =
            |it: &String| glob::expand(self.effects, folder.as_deref(), it, Hidden::Matched);
        let matches: Option<Vec<_>> = alternatives.and_then(|all| all.iter().map(expand).collect());
        let Some(matches) = matches else {
            return self.effects.unknown(Read, "a pattern cannot be followed");
        };
        for found in matches.concat().iter().chain([&literal]) {
            self.read_tree(path::join(folder.as_deref().unwrap_or_default(), found));
        }
    }

    fn search(&mut self, tool: &ToolDeclaration) -> Walk {
        let switches = self.values(&tool.search_ignored, Read);
        let skips = if switches.iter().all(|it| **it == Value::Bool(false)) {
            [Skip::Links, Skip::GitIgnored, Skip::SearchIgnored].into()
        } else {
            [Skip::Links].into()
        };
        // Hosts take several globs in one text, and leave the commas of braces alone.
        let texts = self.texts(&tool.search_globs, Read);
        let words = texts.into_iter().flat_map(str::split_whitespace);
        let globs = words.flat_map(|word| word.split(move |c| c == ',' && !word.contains('{')));
        let globs = globs.filter(|glob| !glob.is_empty());
        Walk {
            base: self.folder.clone(),
            skips,
            filters: globs.map(|glob| Filter::Glob(glob.into())).collect(),
            ..Walk::default()
        }
    }

    fn writes(&mut self, tool: &ToolDeclaration) {
        for (arguments, delete) in [(&tool.writes, false), (&tool.deletes, true)] {
            let paths = self.paths(arguments, Write);
            // A folder that is moved brings its contents to a place that does not exist yet.
            let recursive = paths.iter().any(|path| self.effects.is_folder(path));
            let change = Change {
                recursive,
                delete,
                bulk: false,
            };
            paths.iter().for_each(|it| self.effects.write(it, change));
        }
        for text in self.texts(&tool.patches, Write) {
            patch::apply(self.effects, text, self.folder.as_deref());
        }
    }

    fn fetches(&mut self, tool: &ToolDeclaration) {
        let mut urls = self.texts(&tool.fetches, Fetch);
        let prose = self.texts(&tool.fetches_in, Fetch).into_iter();
        urls.extend(
            prose
                .flat_map(str::split_whitespace)
                .filter(|it| it.contains("://")),
        );
        if urls.is_empty() && !tool.fetches_in.is_empty() {
            self.effects.unknown(Fetch, "the text names no URL");
        }
        urls.into_iter().for_each(|url| self.effects.fetch(url));
    }

    fn runs(&mut self, tool: &ToolDeclaration) {
        let environments = self.values(&tool.environment, Run);
        for command in self.values(&tool.shell, Run) {
            Shell::judge(self.effects, command, self.folder.clone(), &environments);
        }
    }

    /// A listing or search with no path is of the working folder.
    fn paths_or_folder(&mut self, arguments: &[Argument]) -> Vec<String> {
        let mut texts = self.texts(arguments, Read);
        texts.retain(|text| !text.is_empty());
        if texts.is_empty() && !arguments.is_empty() {
            texts.push(".");
        }
        let texts = texts.into_iter();
        texts.filter_map(|text| self.place(text, Read)).collect()
    }

    fn paths(&mut self, arguments: &[Argument], kind: ActionKind) -> Vec<String> {
        let mut texts = self.texts(arguments, kind);
        // Some hosts drop the `@` with which a prompt mentions a file.
        let unmarked: Vec<_> = texts.iter().filter_map(|it| it.strip_prefix('@')).collect();
        texts.extend(unmarked);
        let texts = texts.into_iter();
        texts.filter_map(|text| self.place(text, kind)).collect()
    }

    fn place(&mut self, text: &str, kind: ActionKind) -> Option<String> {
        let path = self.absolute(text);
        path.map_err(|why| self.effects.unknown(kind, why)).ok()
    }

    fn absolute(&self, text: &str) -> Result<String, &'static str> {
        let is_url = text.contains("://") || text.to_ascii_lowercase().starts_with("file:");
        if text.is_empty() || text.trim() != text || (is_url && !text.starts_with('/')) {
            return Err("a path is blank, padded with spaces or a URL");
        }
        if text.starts_with('$') {
            return Err("a path starts with a variable, which a tool may or may not expand");
        }
        if text.starts_with('/') {
            return Ok(text.into());
        }
        let path = match text.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                self.effects.home.map(|home| format!("{home}{rest}"))
            }
            Some(_) => None,
            None => path::absolute(self.folder.as_deref(), text),
        };
        path.ok_or("a path is not absolute, and the folder it starts from is not known")
    }

    fn texts(&mut self, arguments: &[Argument], kind: ActionKind) -> Vec<&'c str> {
        let items = self.values(arguments, kind).into_iter().flat_map(items);
        let texts: Vec<_> = items.map(Value::as_str).collect();
        if texts.contains(&None) {
            self.effects.unknown(kind, MISTYPED);
        }
        texts.into_iter().flatten().collect()
    }

    fn values(&mut self, arguments: &[Argument], kind: ActionKind) -> Vec<&'c Value> {
        let mut values = Vec::new();
        for argument in arguments {
            let mut is_given = argument.optional;
            for keys in &argument.alternatives {
                let found = follow(self.arguments, keys);
                is_given |= !found.contains(&&Value::Null);
                values.extend(found.into_iter().filter(|value| !value.is_null()));
            }
            if !is_given {
                self.effects.unknown(kind, ABSENT);
            }
        }
        values
    }
}

/// The values at the end of a chain of keys, with null for each that is missing.
fn follow<'v>(arguments: &'v Value, keys: &[String]) -> Vec<&'v Value> {
    keys.iter().fold(vec![arguments], |values, key| {
        let objects = values.into_iter().flat_map(items);
        let members = objects.map(|object| object.get(key).unwrap_or(&Value::Null));
        members.collect()
    })
}

fn items(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}
