//! The actions that a call implies. An argument that is declared as a path or URL is followed into
//! its action. Of shell lines, patches and SQL nothing is assumed: they may imply any action.

use std::collections::HashMap;

use portcullis_actions::UNKNOWN;
use portcullis_gate_core::declaration::{Argument, ToolDeclaration};
use portcullis_gate_core::{Action, ActionKind, Policy, Subject};
use serde_json::Value;

use super::cases::Case;
use super::parsed;
use crate::engine::Engine;
use crate::formula::Node;
use crate::shape::{Feature, Kind, Shape, Shapes};
use crate::text::TextTest;

/// The arguments that an action can have, as far as rules can tell them apart.
pub fn possible(shapes: &mut Shapes, kind: ActionKind) -> Shape {
    let (text, flag) = (shapes.is(Kind::Text), shapes.is_boolean());
    let (list, number) = (shapes.is(Kind::List), shapes.is(Kind::Number));
    let texts = shapes.is_list_of_texts();
    let fields: &[_] = match kind {
        ActionKind::Read => &[
            ("path", text),
            ("recursive", flag),
            ("names_only", flag),
            ("credential", flag),
        ],
        ActionKind::Write => &[
            ("path", text),
            ("recursive", flag),
            ("delete", flag),
            ("bulk", flag),
        ],
        ActionKind::Fetch => &[("url", text)],
        ActionKind::Run => &[
            ("program", text),
            ("command", text),
            ("class", text),
            ("words", list),
            ("force", flag),
        ],
        ActionKind::Query => &[
            ("kind", text),
            ("tables", texts),
            ("functions", texts),
            ("statements", number),
        ],
    };
    let unknown = not_understood(shapes);
    let mut understood: Vec<_> = fields
        .iter()
        .map(|(name, it)| shapes.field(name, *it))
        .collect();
    understood.push(!unknown);
    let mut not_understood = vec![unknown];
    // A run keeps what is known of it. Otherwise only its own kind's fields can be there.
    for name in [
        "path",
        "url",
        "recursive",
        "names_only",
        "credential",
        "delete",
        "bulk",
    ] {
        if kind != ActionKind::Run {
            let absent = !shapes.field(name, Shape::TRUE);
            not_understood.push(absent);
            understood.extend(fields.iter().all(|(own, _)| *own != name).then_some(absent));
        }
    }
    let options = [shapes.all(understood), shapes.all(not_understood)];
    shapes.any(options)
}

/// The actions that the gate never allows, whatever the rules say.
pub fn not_understood(shapes: &mut Shapes) -> Shape {
    let text = shapes.is(Kind::Text);
    shapes.field(UNKNOWN, text)
}

/// How path tests on a declared argument are to be read.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Reading {
    /// As a rule on the call reads the argument. Only an absolute path is sure to be read the same.
    AsArgument,
    /// As the declaration resolves it, and with no other action. A proof can rest on this only to
    /// show that a call is stopped, and only if no rule on the call is asked about paths.
    AsDeclared,
}

pub fn declaration<'p>(policy: &'p Policy, case: &Case) -> Option<&'p ToolDeclaration> {
    let tool = case.call.tool.as_ref().filter(|_| case.action.is_none())?;
    policy.declarations.tools.get(tool)
}

/// Whether calls of the tool can imply an action of this kind.
pub fn can_imply(tool: &ToolDeclaration, kind: ActionKind) -> bool {
    let ToolDeclaration {
        reads,
        lists,
        searches,
        search_globs,
        search_ignored,
        read_globs,
        writes,
        deletes,
        fetches,
        fetches_in,
        shell,
        environment,
        patches,
        sql,
        dialect: _,
        folder,
    } = tool;
    let direct: &[_] = match kind {
        ActionKind::Read => &[
            reads,
            lists,
            searches,
            search_globs,
            search_ignored,
            read_globs,
        ],
        ActionKind::Write => &[writes, deletes],
        ActionKind::Fetch => &[fetches, fetches_in],
        ActionKind::Run | ActionKind::Query => &[],
    };
    let parsed = [shell, environment, patches, sql];
    direct
        .iter()
        .chain(&parsed)
        .any(|arguments| !arguments.is_empty())
        || (kind == ActionKind::Run && folder.is_some())
}

/// The arguments with which the call implies an action whose own arguments are `wanted`.
pub fn implies(
    engine: &mut Engine,
    policy: &Policy,
    case: &Case,
    reading: Reading,
    wanted: &mut dyn FnMut(&mut Engine, Subject<'_>) -> Shape,
) -> Shape {
    let Some(tool) = declaration(policy, case) else {
        return Shape::FALSE;
    };
    let contents: &[_] = &[
        ("recursive", None),
        ("names_only", Some(false)),
        ("credential", None),
    ];
    let names: &[_] = &[
        ("recursive", Some(false)),
        ("names_only", Some(true)),
        ("credential", Some(false)),
    ];
    let change = |delete| {
        [
            ("recursive", None),
            ("delete", Some(delete)),
            ("bulk", Some(false)),
        ]
    };
    let roles = [
        (&tool.reads, ActionKind::Read, contents, false),
        (&tool.searches, ActionKind::Read, contents, true),
        (&tool.lists, ActionKind::Read, names, true),
        (&tool.writes, ActionKind::Write, &change(false), false),
        (&tool.deletes, ActionKind::Write, &change(true), false),
        (&tool.fetches, ActionKind::Fetch, &[], false),
    ];
    let what = format!(
        "what else `{}` would do with its declared arguments",
        case.name()
    );
    let mut options = match reading {
        Reading::AsArgument => vec![engine.shapes.opaque(what)],
        Reading::AsDeclared => Vec::new(),
    };
    for (arguments, kind, flags, skips_blanks) in roles {
        if arguments.is_empty() {
            continue;
        }
        let action = Action {
            kind,
            arguments: Value::Null,
        };
        let subject = Subject {
            call: &case.call,
            action: Some(&action),
        };
        let wanted = wanted(engine, subject);
        let shapes = &mut engine.shapes;
        let unknown = bind(shapes, wanted, &[(UNKNOWN, Field::SomeText)]);
        let mut text = by_text(shapes, wanted, kind, flags, unknown, reading);
        let is_text = shapes.is(Kind::Text);
        let ways = arguments
            .iter()
            .flat_map(|it| &it.alternatives)
            .flatten()
            .count();
        let mut item = text;
        if skips_blanks {
            // A blank stands for the working folder, but only if no other path is given.
            let filled = shapes.text(TextTest::LengthAtLeast(1));
            item = shapes.all([text, filled]);
            text = if ways == 1 { text } else { item };
        }
        let mistyped = shapes.all([!is_text, unknown]);
        let item = shapes.any([item, mistyped]);
        let single = [!shapes.is(Kind::List), !shapes.is(Kind::Null), mistyped];
        let value = [text, shapes.all(single), shapes.some_item(0, item)];
        let value = shapes.any(value);
        for argument in arguments {
            options.extend(
                argument
                    .alternatives
                    .iter()
                    .map(|keys| reach(shapes, keys, value)),
            );
            let absent = absent(shapes, argument);
            options.push(shapes.all([absent, unknown]));
        }
    }
    engine.shapes.any(options)
}

/// The texts whose action is `wanted`. `unknown` says whether one that is not understood is.
fn by_text(
    shapes: &mut Shapes,
    wanted: Shape,
    kind: ActionKind,
    flags: &[(&'static str, Option<bool>)],
    unknown: Shape,
    reading: Reading,
) -> Shape {
    let is_text = shapes.is(Kind::Text);
    if kind == ActionKind::Fetch {
        let by_url = bind(shapes, wanted, &[("url", Field::Argument)]);
        return shapes.all([is_text, by_url]);
    }
    let mut fields = vec![("path", Field::Argument)];
    fields.extend(flags.iter().map(|(name, flag)| (*name, Field::Flag(*flag))));
    let by_path = bind(shapes, wanted, &fields);
    // A path that cannot be read gives one of these two actions.
    let readable = parsed::readable_path(shapes);
    let either_way = [is_text, by_path, shapes.any([readable, unknown])];
    let either_way = shapes.all(either_way);
    let tests_spelling = shapes.atoms([by_path]).into_iter().any(|(feature, _)| {
        matches!(feature, Feature::Text(test) if !test.is_on_paths())
            || matches!(feature, Feature::Trusted(_) | Feature::Mentions(..))
    });
    if reading == Reading::AsDeclared && !tests_spelling {
        return either_way;
    }
    let absolute = shapes.text(TextTest::Pattern(r"\A/".to_owned()));
    shapes.all([absolute, either_way])
}

/// Some value at the end of these keys has the shape. Lists on the way are looked through.
fn reach(shapes: &mut Shapes, keys: &[String], shape: Shape) -> Shape {
    let Some((key, rest)) = keys.split_first() else {
        return shape;
    };
    let mut inner = reach(shapes, rest, shape);
    if !rest.is_empty() {
        let in_list = shapes.some_item(0, inner);
        inner = shapes.any([inner, in_list]);
    }
    shapes.field(key, inner)
}

/// The arguments in which one that must be given is not.
fn absent(shapes: &mut Shapes, argument: &Argument) -> Shape {
    let mut parts: Vec<_> = argument
        .alternatives
        .iter()
        .map(|keys| missing(shapes, keys))
        .collect();
    parts.push(Shape::constant(!argument.optional));
    shapes.all(parts)
}

/// These keys lead nowhere, or to null, in the value or in some item of a list on the way.
fn missing(shapes: &mut Shapes, keys: &[String]) -> Shape {
    let Some((key, rest)) = keys.split_first() else {
        return shapes.is(Kind::Null);
    };
    let mut inner = missing(shapes, rest);
    if !rest.is_empty() {
        let single = [!shapes.is(Kind::List), inner];
        let options = [shapes.all(single), shapes.some_item(0, inner)];
        inner = shapes.any(options);
    }
    !shapes.field(key, !inner)
}

/// What one field of an implied action holds.
#[derive(Clone, Copy)]
enum Field {
    /// The call's argument itself.
    Argument,
    /// A flag, or nothing if it depends on the disk.
    Flag(Option<bool>),
    SomeText,
}

/// From a shape of an action with exactly these fields to a shape of the call's argument.
fn bind(shapes: &mut Shapes, shape: Shape, fields: &[(&str, Field)]) -> Shape {
    rewrite(
        shapes,
        shape,
        &mut HashMap::new(),
        &|shapes, feature| match feature {
            Feature::Is(kind) => Shape::constant(kind == Kind::Object),
            Feature::Field(name, inner) => match fields.iter().find(|(it, _)| *it == name) {
                None => Shape::FALSE,
                Some((_, Field::Argument)) => inner,
                Some((_, Field::SomeText)) => scalar(shapes, inner, Kind::Text),
                Some((_, Field::Flag(Some(true)))) => scalar(shapes, inner, Kind::True),
                Some((_, Field::Flag(Some(false)))) => scalar(shapes, inner, Kind::False),
                Some((_, Field::Flag(None))) => {
                    let is_set = shapes.opaque(format!("whether the disk makes a path `{name}`"));
                    let (set, clear) = (
                        scalar(shapes, inner, Kind::True),
                        scalar(shapes, inner, Kind::False),
                    );
                    let options = [
                        shapes.all([is_set, set]),
                        shapes.all([!is_set, clear]),
                        shapes.all([set, clear]),
                    ];
                    shapes.any(options)
                }
            },
            Feature::Member { .. } | Feature::Size(_) | Feature::Unmodelled { .. } => {
                shapes.opaque("`only_args` on an action".to_owned())
            }
            Feature::Label(_) => shapes.atom(feature),
            Feature::Number(..)
            | Feature::Text(_)
            | Feature::Mentions(..)
            | Feature::Trusted(_)
            | Feature::Length(_)
            | Feature::Item(..)
            | Feature::Items { .. } => Shape::FALSE,
        },
    )
}

/// Whether a flag, or a text of which nothing more is known, has the shape.
fn scalar(shapes: &mut Shapes, shape: Shape, kind: Kind) -> Shape {
    rewrite(
        shapes,
        shape,
        &mut HashMap::new(),
        &|shapes, feature| match feature {
            Feature::Is(asked) => Shape::constant(asked == kind),
            Feature::Label(_) => shapes.atom(feature),
            Feature::Text(_) | Feature::Mentions(..) | Feature::Trusted(_)
                if kind != Kind::Text =>
            {
                Shape::FALSE
            }
            Feature::Text(_)
            | Feature::Mentions(..)
            | Feature::Trusted(_)
            | Feature::Unmodelled { .. } => {
                shapes.opaque("why an action is not understood".to_owned())
            }
            Feature::Number(..)
            | Feature::Length(_)
            | Feature::Item(..)
            | Feature::Items { .. }
            | Feature::Size(_)
            | Feature::Field(..)
            | Feature::Member { .. } => Shape::FALSE,
        },
    )
}

fn rewrite(
    shapes: &mut Shapes,
    shape: Shape,
    done: &mut HashMap<usize, Shape>,
    replace: &dyn Fn(&mut Shapes, Feature) -> Shape,
) -> Shape {
    if let Some(known) = done.get(&shape.index) {
        return known.signed(shape.positive);
    }
    let result = match shapes.node(shape).clone() {
        Node::Atom(feature) => replace(shapes, feature),
        Node::All(parts) => {
            let parts: Vec<_> = parts
                .iter()
                .map(|it| rewrite(shapes, *it, done, replace))
                .collect();
            shapes.all(parts)
        }
    };
    done.insert(shape.index, result);
    result.signed(shape.positive)
}
