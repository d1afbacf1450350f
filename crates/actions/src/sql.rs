//! The kind of an SQL statement, and every table and function in it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow::{self, Break, Continue};

use portcullis_gate_core::ActionKind;
use portcullis_gate_core::declaration::Dialect;
use serde_json::json;
use sqlparser::ast::{
    AccessExpr, BinaryOperator, Expr, Ident, ObjectName, Query, Select, SetExpr, Statement,
    TableAlias, TableFactor, Visit, Visitor,
};
use sqlparser::dialect::{self, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer, Whitespace};

use crate::effects::Effects;

const MAX_BYTES: usize = 1 << 20;
/// The tree of a statement can take kilobytes for each word or symbol.
const MAX_TOKENS: usize = 100_000;
/// A chain of operators makes a tree as deep as it is long, and dropping that takes stack.
const STACK_PER_TOKEN: usize = 256;

const UNPARSED: &str = "the SQL cannot be parsed in the declared dialect";
const UNSUPPORTED: &str = "the SQL has a statement or clause that is not understood";

/// Columns of built-in functions' results, which no built-in function is named after.
const USUAL_COLUMNS: [&str; 3] = ["key", "value", "ordinality"];

type Visited = ControlFlow<&'static str>;

pub fn apply(effects: &mut Effects<'_>, text: &str, dialect: Option<Dialect>) {
    let parsed = dialect.ok_or(UNPARSED).and_then(|it| analyse(text, it));
    let statements = match parsed {
        Ok(statements) => statements,
        Err(why) => return effects.unknown(ActionKind::Query, why),
    };
    for statement in &statements {
        for kind in &statement.kinds {
            let arguments = json!({
                "kind": kind,
                "tables": statement.tables,
                "functions": statement.functions,
                "statements": statements.len(),
            });
            effects.add(ActionKind::Query, arguments);
        }
    }
}

fn analyse(text: &str, dialect: Dialect) -> Result<Vec<Contents>, &'static str> {
    if text.len() > MAX_BYTES {
        return Err("the SQL is longer than 1 MiB");
    }
    let grammar: &dyn dialect::Dialect = match dialect {
        Dialect::Postgres => &PostgreSqlDialect {},
        Dialect::Mysql => &MySqlDialect {},
        Dialect::Sqlite => &SQLiteDialect {},
    };
    let tokens = Tokenizer::new(grammar, text).tokenize();
    let tokens = tokens.map_err(|_| UNPARSED)?;
    let words = tokens
        .iter()
        .filter(|it| !matches!(it, Token::Whitespace(_)));
    if words.count() > MAX_TOKENS {
        return Err("the SQL has more than 100,000 words and symbols");
    }
    if depends_on_settings(text, &tokens, dialect) {
        return Err("servers differ on where a string or comment in the SQL ends");
    }
    let stack = (64 << 10) + tokens.len() * STACK_PER_TOKEN;
    stacker::maybe_grow(stack, stack, || {
        let mut parser = Parser::new(grammar).with_tokens(tokens);
        let statements = parser.parse_statements().map_err(|_| UNPARSED)?;
        // The parser stops at a stray `END`, which PostgreSQL takes for a column's name.
        if statements.is_empty() || parser.peek_token_ref().token != Token::EOF {
            return Err(UNPARSED);
        }
        let contents = |statement: &Statement| {
            let mut contents = Contents::new(dialect);
            let stopped = statement.visit(&mut contents).break_value();
            contents.add_calls_on_results();
            stopped.map_or(Ok(contents), Err)
        };
        statements.iter().map(contents).collect()
    })
}

/// Whether a server's mode or version could make code of what the parser takes for data.
fn depends_on_settings(text: &str, tokens: &[Token], dialect: Dialect) -> bool {
    let escapes_a_quote = text.contains("\\'") || text.contains("\\\"");
    let has_live_comment = text.contains("/*!") || text.contains("/*M!");
    let has_odd_comment = tokens.iter().any(|token| match token {
        Token::Whitespace(Whitespace::MultiLineComment(comment)) => comment.contains("/*"),
        Token::Whitespace(Whitespace::SingleLineComment { comment, .. }) => {
            comment.trim_end().contains('\r')
        }
        _ => false,
    });
    text.contains('\0')
        || has_odd_comment
        || match dialect {
            Dialect::Postgres => text.contains("\\'") || text.to_lowercase().contains("u&\""),
            Dialect::Mysql => escapes_a_quote || has_live_comment,
            Dialect::Sqlite => false,
        }
}

/// What one statement has in it.
struct Contents {
    dialect: Dialect,
    kinds: BTreeSet<&'static str>,
    tables: BTreeSet<String>,
    functions: BTreeSet<String>,
    /// One for each query that is being visited.
    scopes: Vec<Scope>,
    /// The next relation is the target of a write, which a `WITH` name cannot stand for.
    expects_target: bool,
    /// The next relation is the name of a function in `FROM`.
    expects_function: bool,
    /// The name of each function's result in `FROM`, with the columns that it is known to have.
    results: BTreeMap<String, BTreeSet<String>>,
    /// Each `a.b` in an expression.
    members: BTreeSet<(String, String)>,
}

/// The `WITH` names of a query. Each is visible only after its own definition, unless recursive.
struct Scope {
    names: Vec<String>,
    visible: usize,
}

impl Contents {
    fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            kinds: BTreeSet::new(),
            tables: BTreeSet::new(),
            functions: BTreeSet::new(),
            scopes: Vec::new(),
            expects_target: false,
            expects_function: false,
            results: BTreeMap::new(),
            members: BTreeSet::new(),
        }
    }

    /// One part of a table's name, as the server compares it.
    fn fold(&self, part: &Ident) -> String {
        let keeps_case = match self.dialect {
            Dialect::Postgres => part.quote_style.is_some(),
            Dialect::Mysql => true,
            Dialect::Sqlite => false,
        };
        if part.value.contains('.') {
            format!("\"{}\"", part.value)
        } else if keeps_case {
            part.value.clone()
        } else {
            part.value.to_ascii_lowercase()
        }
    }

    fn dotted<'a>(&self, parts: impl Iterator<Item = &'a Ident>) -> String {
        let parts: Vec<_> = parts.map(|part| self.fold(part)).collect();
        parts.join(".")
    }

    fn name(&self, name: &ObjectName) -> String {
        self.dotted(name.0.iter().filter_map(|part| part.as_ident()))
    }

    fn add_function(&mut self, name: &ObjectName) {
        let mut name = self.name(name);
        if self.dialect == Dialect::Mysql {
            name.make_ascii_lowercase();
        }
        self.functions.insert(name);
    }

    fn add_table(&mut self, name: String) {
        let is_target = std::mem::take(&mut self.expects_target);
        let defines = |scope: &Scope| scope.names.iter().take(scope.visible).any(|it| *it == name);
        if is_target || !self.scopes.iter().any(defines) {
            self.tables.insert(name);
        }
    }

    fn add_result(&mut self, function: &str, alias: Option<&TableAlias>) {
        let name = alias.map_or_else(|| function.into(), |it| self.fold(&it.name));
        let columns = alias.iter().flat_map(|it| &it.columns);
        let columns: BTreeSet<_> = columns.map(|it| self.fold(&it.name)).collect();
        let known = self.results.entry(name).or_insert_with(|| columns.clone());
        known.retain(|column| columns.contains(column));
    }

    /// To PostgreSQL, `(value).name` is `name(value)` unless the value has such a field.
    fn add_accesses(&mut self, root: &Expr, chain: &[AccessExpr]) {
        let mut qualifier = match root {
            Expr::Identifier(name) => Some(self.fold(name)),
            _ => None,
        };
        for access in chain {
            let AccessExpr::Dot(Expr::Identifier(name)) = access else {
                qualifier = None;
                continue;
            };
            let name = self.fold(name);
            match qualifier.as_mut() {
                Some(before) => {
                    _ = self
                        .members
                        .insert((std::mem::replace(before, name.clone()), name))
                }
                None => _ = self.functions.insert(name),
            }
        }
    }

    /// So is `result.name`, where a function in `FROM` gives a plain value.
    fn add_calls_on_results(&mut self) {
        for (qualifier, name) in &self.members {
            let is_column = qualifier == name || USUAL_COLUMNS.contains(&name.as_str());
            if !is_column
                && self
                    .results
                    .get(qualifier)
                    .is_some_and(|it| !it.contains(name))
            {
                self.functions.insert(name.clone());
            }
        }
    }

    /// `TABLE name`, which the parser does not count as a relation.
    fn add_bare_tables(&mut self, body: &SetExpr) {
        let mut pending = vec![body];
        while let Some(body) = pending.pop() {
            if let SetExpr::SetOperation { left, right, .. } = body {
                pending.extend([&**left, &**right]);
            } else if let SetExpr::Table(table) = body {
                let name = self.dotted(table.schema_name.iter().chain(&table.table_name));
                self.tables.insert(name);
            }
        }
    }
}

impl Visitor for Contents {
    type Break = &'static str;

    fn pre_visit_statement(&mut self, statement: &Statement) -> Visited {
        let kind = match statement {
            Statement::Query(_) => "select",
            Statement::Insert(_) => "insert",
            Statement::Update(_) => "update",
            Statement::Delete(_) => "delete",
            Statement::Merge(_) => "merge",
            Statement::Truncate(_) => "truncate",
            Statement::CreateTable(_) | Statement::CreateIndex(_) => "create",
            Statement::AlterTable(_) => "alter",
            Statement::Explain { .. } | Statement::ExplainTable { .. } => "explain",
            Statement::ShowTables { .. } | Statement::ShowColumns { .. } => "show",
            // The parser skips whatever is not a word here, and only PostgreSQL takes nothing else.
            Statement::ShowVariable { .. } if self.dialect == Dialect::Postgres => "show",
            Statement::Drop { names, .. } => {
                let names: Vec<_> = names.iter().map(|name| self.name(name)).collect();
                self.tables.extend(names);
                "drop"
            }
            _ => return Break(UNSUPPORTED),
        };
        self.expects_target = matches!(kind, "insert" | "update" | "delete" | "merge");
        self.kinds.insert(kind);
        Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> Visited {
        if !query.locks.is_empty() {
            self.kinds.insert("lock");
        }
        self.add_bare_tables(&query.body);
        let defined = query.with.iter().flat_map(|with| &with.cte_tables);
        let names: Vec<_> = defined.map(|cte| self.fold(&cte.alias.name)).collect();
        let is_recursive = query.with.as_ref().is_some_and(|with| with.recursive);
        // MySQL lets a recursive definition see itself, but not the later ones.
        let visible = match (is_recursive, self.dialect) {
            (false, _) => 0,
            (true, Dialect::Mysql) => 1,
            (true, Dialect::Postgres | Dialect::Sqlite) => names.len(),
        };
        self.scopes.push(Scope { names, visible });
        Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> Visited {
        self.scopes.pop();
        // A query's definitions are the first queries to be visited inside it.
        if let Some(outer) = self.scopes.last_mut() {
            outer.visible += 1;
        }
        Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> Visited {
        if select.into.is_some() {
            self.kinds.insert("select_into");
        }
        Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> Visited {
        match factor {
            TableFactor::Table { args: None, .. } => {}
            TableFactor::Table { name, alias, .. } | TableFactor::Function { name, alias, .. } => {
                self.expects_function = matches!(factor, TableFactor::Table { .. });
                self.add_function(name);
                let function = self.dotted(name.0.last().and_then(|it| it.as_ident()).into_iter());
                self.add_result(&function, alias.as_ref());
            }
            TableFactor::UNNEST { alias, .. } => self.add_result("unnest", alias.as_ref()),
            TableFactor::Derived { .. } | TableFactor::NestedJoin { .. } => {}
            TableFactor::JsonTable { .. } => {}
            _ => return Break(UNSUPPORTED),
        }
        Continue(())
    }

    fn pre_visit_relation(&mut self, relation: &ObjectName) -> Visited {
        if !std::mem::take(&mut self.expects_function) {
            self.add_table(self.name(relation));
        }
        Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> Visited {
        let is_postgres = self.dialect == Dialect::Postgres;
        match expr {
            Expr::CompoundFieldAccess { root, access_chain } if is_postgres => {
                self.add_accesses(root, access_chain)
            }
            Expr::CompoundIdentifier(parts) if is_postgres => {
                if let [qualifier, name] = parts.as_slice() {
                    self.members.insert((self.fold(qualifier), self.fold(name)));
                }
            }
            Expr::Function(function) => self.add_function(&function.name),
            Expr::BinaryOp { op, .. } if is_opaque(op) => return Break(UNSUPPORTED),
            _ => {}
        }
        Continue(())
    }
}

/// An operator that sets a variable, or calls a function which it does not name.
fn is_opaque(operator: &BinaryOperator) -> bool {
    matches!(
        operator,
        BinaryOperator::Assignment | BinaryOperator::PGCustomBinaryOperator(_)
    )
}
