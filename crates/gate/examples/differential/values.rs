//! Generates values, mostly well typed, and tests of them in the policy syntax.

use serde_json::{Map, Value, json};

use crate::dice::Dice;
use crate::memories::{self, LABELS, SOURCES};
use crate::words;

/// What an argument usually holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Flag,
    Number,
    Text,
    Path,
    Url,
    Mail,
    Address,
    Prose,
    List(&'static Sort),
    Object(Fields),
}

pub type Fields = &'static [(&'static str, Sort)];

const ORDER: Sort = Sort::Object(&[("amount", Sort::Number), ("sizes", NUMBERS)]);
const NUMBERS: Sort = Sort::List(&Sort::Number);

pub const ARGUMENTS: Fields = &[
    ("amount", Sort::Number),
    ("note", Sort::Text),
    ("path", Sort::Path),
    ("url", Sort::Url),
    ("to", Sort::Mail),
    ("ip", Sort::Address),
    ("body", Sort::Prose),
    ("urgent", Sort::Flag),
    ("tags", Sort::List(&Sort::Text)),
    ("order", ORDER),
];

impl Sort {
    /// The keys of the tests that suit it.
    pub fn tests(self) -> Vec<&'static str> {
        let own: &[&str] = match self {
            Self::Flag => &["equals"],
            Self::Number => &[
                "equals", "one_of", "none_of", "min", "max", "above", "below", "from",
            ],
            Self::Text => &[
                "equals",
                "one_of",
                "none_of",
                "starts_with",
                "ends_with",
                "contains",
                "matches",
                "min_length",
                "max_length",
                "from",
            ],
            Self::Path => &["under", "glob"],
            Self::Url => &["host", "host", "from"],
            Self::Mail => &["email_domain", "email_domain", "from"],
            Self::Address => &["cidr"],
            Self::Prose => &["every_link", "every_address"],
            Self::List(_) => &["every", "some", "one_of"],
            Self::Object(_) => &["fields", "only_fields", "none_of"],
        };
        own.to_vec()
    }
}

/// The keys that suit every sort.
pub const GENERAL_TESTS: &[&str] = &["present", "if_absent", "not", "any_of", "all_of"];

/// A value as an agent might send it: sometimes null, or of another sort.
pub fn value(dice: &Dice, sort: Sort) -> Value {
    match dice.between(1, 100) {
        1..=5 => Value::Null,
        6..=10 => proper(dice, dice.pick(ARGUMENTS).1, value),
        _ => proper(dice, sort, value),
    }
}

/// A value of that sort, whose parts come from `part`.
pub fn proper(dice: &Dice, sort: Sort, part: fn(&Dice, Sort) -> Value) -> Value {
    match sort {
        Sort::Flag => dice.percent(50).into(),
        Sort::Number => dice.pick(words::NUMBERS).parse().unwrap_or_default(),
        Sort::Text => dice.pick(words::TEXTS).into(),
        Sort::Path => dice.pick(words::PATHS).into(),
        Sort::Url => dice.pick(words::URLS).into(),
        Sort::Mail if dice.percent(25) => proper(dice, Sort::List(&Sort::Mail), part),
        Sort::Mail => dice.pick(words::MAILBOXES).into(),
        Sort::Address => dice.pick(words::ADDRESSES).into(),
        Sort::Prose => dice.pick(words::PROSE).into(),
        Sort::List(item) => dice.several(0, 2, || part(dice, *item)).into(),
        Sort::Object(fields) => {
            let mut members = Map::new();
            for (name, sort) in dice.subset(fields, 90) {
                members.insert(name.into(), part(dice, sort));
            }
            if dice.percent(4) {
                members.insert(dice.pick(words::LOOKALIKES).into(), 5.into());
            }
            members.into()
        }
    }
}

/// A value that a policy can name: it has no null and no blank.
fn literal(dice: &Dice, sort: Sort) -> Value {
    match proper(dice, sort, literal) {
        Value::String(text) if text.is_empty() => "a".into(),
        other => other,
    }
}

/// A table of one or two tests, with logic nested at most `depth` deep. Its being true may make
/// the decision stricter, and then it `blocks`.
pub fn table(dice: &Dice, sort: Sort, blocks: bool, depth: u32) -> Value {
    let key = || {
        if depth > 0 && dice.percent(30) {
            dice.pick(GENERAL_TESTS)
        } else {
            dice.pick(&sort.tests())
        }
    };
    let mut tests = test(dice, sort, key(), blocks, depth);
    if dice.percent(15) {
        tests.extend(test(dice, sort, dice.pick(&sort.tests()), blocks, depth));
    }
    tests.into()
}

/// A table that has this key. Where it `blocks`, `from` stands under `not`.
pub fn test(dice: &Dice, sort: Sort, key: &str, blocks: bool, depth: u32) -> Map<String, Value> {
    if key == "from" && blocks {
        return Map::from_iter([("not".into(), test(dice, sort, key, false, depth).into())]);
    }
    let deeper = depth.saturating_sub(1);
    let inner = |sort| table(dice, sort, blocks, deeper);
    let some_of = |choices| json!(dice.several(1, 2, || dice.pick::<&str>(choices)));
    let member = || {
        let stray = dice.percent(10);
        literal(dice, if stray { Sort::Number } else { sort })
    };
    let operand = match (key, sort) {
        ("present" | "if_absent", _) => dice.percent(50).into(),
        ("equals" | "min" | "max" | "above" | "below", _) => literal(dice, sort),
        ("one_of" | "none_of", _) => dice.several(0, 5, member).into(),
        ("starts_with" | "ends_with" | "contains", _) => dice.pick(words::PARTS).into(),
        ("matches", _) => dice.pick(words::REGEXES).into(),
        ("min_length" | "max_length", _) => dice.between(1, 3).into(),
        ("under", _) => dice.pick(words::FOLDERS).into(),
        ("glob", _) => dice.pick(words::GLOBS).into(),
        ("host", _) => some_of(words::HOSTS),
        ("email_domain", _) => some_of(words::DOMAINS),
        ("cidr", _) => some_of(words::NETWORKS),
        ("from", _) => memories::names(dice, SOURCES),
        ("every_link", _) => inner(Sort::Url),
        ("every_address", _) => inner(Sort::Mail),
        ("every" | "some", Sort::List(item)) => inner(*item),
        ("fields", Sort::Object(fields)) => field_tests(dice, fields, blocks, deeper),
        ("only_fields", Sort::Object(fields)) => field_names(dice, fields),
        ("not", _) => table(dice, sort, !blocks, deeper),
        _ => dice.several(1, 3, || inner(sort)).into(),
    };
    let mut tests = Map::from_iter([(key.into(), operand)]);
    if key == "if_absent" {
        tests.extend(test(dice, sort, dice.pick(&sort.tests()), blocks, depth));
    }
    tests
}

/// What `args` and `fields` take.
pub fn field_tests(dice: &Dice, fields: Fields, blocks: bool, depth: u32) -> Value {
    let tests = dice.several(1, 2, || {
        let (name, sort) = dice.pick(fields);
        (name, table(dice, sort, blocks, depth))
    });
    tests.into_iter().collect()
}

/// What `only_args` and `only_fields` take.
pub fn field_names(dice: &Dice, fields: Fields) -> Value {
    let named = dice.subset(fields, 85);
    named.into_iter().map(|(name, _)| name).collect()
}

/// What `when` takes. A negated pair of `args` is a forbidden combination. Labels are tested only
/// where being true `blocks`.
pub fn when(dice: &Dice, fields: Fields, blocks: bool, depth: u32) -> Value {
    let branches = || dice.several(1, 3, || when(dice, fields, blocks, depth - 1));
    match dice.between(0, 3 * depth.min(1)) {
        0 if blocks && dice.percent(30) => json!({ "has_label": memories::names(dice, LABELS) }),
        0 => json!({ "args": field_tests(dice, fields, blocks, 1) }),
        1 => json!({ "not": when(dice, fields, !blocks, depth - 1) }),
        2 => json!({ "any_of": branches() }),
        _ => json!({ "all_of": branches() }),
    }
}
