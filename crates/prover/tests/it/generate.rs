//! Random schemas and policies over a domain that is small enough to try in full.

use fastrand::Rng;
use serde_json::{Value, json};

const NUMBERS: &[&str] = &["-1", "0", "1", "1.5", "2", "6"];
const TEXTS: &[&str] = &[
    "",
    "a",
    "ab",
    "b",
    "aab",
    "é\n",
    "/r",
    "/r/a",
    "/R/a",
    "/r/../e",
    "/r/.env",
    "/e",
    "/rx",
    "https://a.example",
    "ftp://a.example:8/",
    "http://x.a.example:8",
    "https://a.example@b.example",
    "u@a.example",
    "u@a.example, v@b.example",
    "U <u@B.example>",
    "10.0.0.1",
    "::ffff:10.0.0.1",
    "11.0.0.1",
];

/// Arguments with every value for `x`, and a few for `y`.
pub fn domain() -> Vec<Value> {
    let mut scalars = vec![Value::Null, true.into(), false.into()];
    scalars.extend(NUMBERS.iter().map(|it| it.parse::<Value>().unwrap()));
    scalars.extend(TEXTS.iter().map(|it| json!(it)));
    let mut values = vec![json!([]), json!({}), json!([[]]), json!({ "q": 1 })];
    for scalar in &scalars {
        values.extend([scalar.clone(), json!([scalar]), json!({ "k": scalar })]);
        values.extend([
            json!([1, scalar]),
            json!([scalar, "a", "u@a.example"]),
            json!({ "k": scalar, "q": null }),
        ]);
    }
    let mut domain = Vec::new();
    for rest in [
        json!({}),
        json!({ "y": null }),
        json!({ "y": 1 }),
        json!({ "y": "a", "z": 2 }),
    ] {
        for x in &values {
            let mut arguments = rest.clone();
            arguments["x"] = x.clone();
            domain.push(arguments);
        }
        domain.push(rest);
    }
    domain
}

pub fn pick<T: Clone>(random: &mut Rng, options: &[T]) -> T {
    options[random.usize(..options.len())].clone()
}

pub fn schema(random: &mut Rng) -> Value {
    let mut schema = json!({
        "type": "object",
        "properties": { "x": subschema(random, 2), "y": subschema(random, 0) },
        "required": pick(random, &[&[][..], &["x"], &["x", "y"]]),
        "$defs": { "tree": { "type": ["array", "integer"], "items": { "$ref": "#/$defs/tree" } } },
    });
    match random.u8(..6) {
        0 => schema["additionalProperties"] = subschema(random, 0),
        1 => schema["$schema"] = "http://json-schema.org/draft-07/schema#".into(),
        2 => schema["minProperties"] = 2.into(),
        3 => schema["not"] = json!({ "required": ["y"] }),
        _ => {}
    }
    schema
}

fn subschema(random: &mut Rng, depth: u8) -> Value {
    let number: Value = pick(random, NUMBERS).parse().unwrap();
    let size = random.u8(..3);
    if depth == 0 || random.u8(..4) == 0 {
        let options = [
            json!({}),
            json!({ "type": "string" }),
            json!({ "type": ["number", "null"], "maximum": number }),
            json!({ "type": "integer", "exclusiveMinimum": number }),
            json!({ "multipleOf": 1.5 }),
            json!({ "type": "string", "maxLength": size }),
            json!({ "minLength": size, "pattern": "^a+b?$" }),
            json!({ "pattern": "b" }),
            json!({ "enum": ["a", "u@a.example", number, [1], { "k": null }] }),
            json!({ "const": number }),
            json!({ "type": "boolean" }),
            json!({ "$ref": "#/$defs/tree" }),
        ];
        return pick(random, &options);
    }
    let [a, b, c] = [(); 3].map(|()| subschema(random, depth - 1));
    let options = [
        json!({ "anyOf": [a, b] }),
        json!({ "oneOf": [a, b] }),
        json!({ "allOf": [a, b] }),
        json!({ "not": a }),
        json!({ "if": a, "then": b, "else": c }),
        json!({ "type": "array", "items": a, "minItems": size }),
        json!({ "prefixItems": [a], "items": b, "maxItems": size }),
        json!({ "contains": a }),
        json!({ "type": "object", "properties": { "k": a, "q": b } }),
        json!({ "properties": { "k": a }, "required": ["k"], "additionalProperties": false }),
        json!({ "patternProperties": { "^[kq]$": a }, "maxProperties": size }),
    ];
    pick(random, &options)
}

pub fn rules(random: &mut Rng) -> Vec<String> {
    let rule = |id: usize, random: &mut Rng| {
        let effect = match id {
            0 => "effect = 'allow'",
            _ => pick(
                random,
                &[
                    "effect = 'allow'",
                    "effect = 'hold'",
                    "effect = 'deny'",
                    "effect = 'deny'\nif_unknown = 'hold'",
                ],
            ),
        };
        let (priority, tests) = (random.u8(..2), tests(random));
        format!("[[rule]]\nid = 'r{id}'\n{effect}\npriority = {priority}\ntool = 't'\n{tests}\n")
    };
    (0..random.usize(1..4)).map(|id| rule(id, random)).collect()
}

/// A declaration of `x`, and rules on the actions that it implies.
pub fn action_rules(random: &mut Rng) -> Vec<String> {
    let role = pick(random, &["reads", "lists", "writes", "fetches"]);
    let argument = pick(random, &["x", "x?", "x|y", "x.k"]);
    let mut entries = vec![format!("[tools.t]\n{role} = ['{argument}']\n")];
    for (id, effect) in ["'allow'", "'deny'\nif_unknown = 'hold'", "'deny'"]
        .iter()
        .enumerate()
    {
        if id == 0 || random.bool() {
            let tests = action_tests(random);
            entries.push(format!(
                "[[rule]]\nid = 'a{id}'\neffect = {effect}\naction = '*'\n{tests}\n"
            ));
        }
    }
    entries
}

pub fn action_tests(random: &mut Rng) -> &'static str {
    let options = [
        "",
        "args.path.under = ['/r']",
        "args.path.not.under = ['/r']",
        "args.path.glob = ['**/.env']",
        "args.path.starts_with = '/r'",
        "args.url.host = ['a.example']",
        "args.names_only.equals = true",
    ];
    pick(random, &options)
}

/// The lines of a rule or claim that say what it matches.
pub fn tests(random: &mut Rng) -> String {
    let mut lines = vec![format!("args.x = {}", condition(random, 2))];
    match random.u8(..12) {
        0 => lines.clear(),
        1 | 2 => lines.push(format!("args.y = {}", condition(random, 0))),
        3 => lines.push("only_args = ['x']".into()),
        4 => lines.push("agent = 'bot*'".into()),
        _ => {}
    }
    lines.join("\n")
}

fn condition(random: &mut Rng, depth: u8) -> String {
    format!("{{ {} }}", test(random, depth))
}

fn test(random: &mut Rng, depth: u8) -> String {
    if depth == 0 || random.bool() {
        let bound = format!(
            "{} = {}",
            pick(random, &["min", "max", "above", "below"]),
            pick(random, NUMBERS)
        );
        let options = [
            &bound,
            &bound,
            &bound,
            "present = true",
            "present = false",
            "equals = 'a'",
            "equals = true",
            "equals = [1]",
            "one_of = ['a', 'b', 1]",
            "none_of = ['ab', '/r']",
            "starts_with = 'a'",
            "starts_with = '/r'",
            "ends_with = 'b'",
            "contains = 'a'",
            "matches = 'a*b'",
            "min_length = 2",
            "max_length = 1",
            "under = ['/r']",
            "under = ['/']",
            "glob = ['**/.env', '/r/?']",
            "host = ['a.example']",
            "host = ['*.a.example:8', 'ftp://a.example']",
            "email_domain = ['a.example']",
            "email_domain = ['*.example']",
            "cidr = ['10.0.0.0/8']",
            "only_fields = ['k']",
        ];
        return pick(random, &options).into();
    }
    let [a, b] = [(); 2].map(|()| condition(random, depth - 1));
    let options = [
        format!("not = {a}"),
        format!("any_of = [{a}, {b}]"),
        format!("all_of = [{a}, {b}]"),
        format!("every = {a}"),
        format!("some = {a}"),
        format!("fields.k = {a}"),
        format!("not = {a}, if_absent = {}", random.bool()),
    ];
    pick(random, &options)
}
