//! Generated claims over every argument of the real tools in `../shared/data`, beside Raucle's
//! prover. Without that folder, only the large policy is timed.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use portcullis_gate_core::PolicySource;
use portcullis_judge::proof::{FORMAT_VERSION, Question, Report, Request, Setting, Status};
use portcullis_schema::Catalogue;
use serde_json::{Value, json};
use xshell::cmd;

use crate::Bench;
use crate::report::Bound::{AtLeast, AtMost};

/// What a rule allows, what the claim fears, and the rule's test in Raucle's language if it has one.
type Template = (
    &'static str,
    &'static str,
    Option<(&'static str, &'static str)>,
);

const ON_TEXT: &[Template] = &[
    (
        "none_of = ['x']",
        "equals = 'x'",
        Some(("forbidden_values", r#"["x"]"#)),
    ),
    (
        "one_of = ['a', 'b']",
        "none_of = ['a']",
        Some(("allowed_values", r#"["a", "b"]"#)),
    ),
    (
        "starts_with = '/srv/'",
        "not.under = ['/srv']",
        Some(("starts_with", r#""/srv/""#)),
    ),
    (
        r"matches = '[a-z]+@corp\.example'",
        "not.ends_with = '@corp.example'",
        None,
    ),
    ("max_length = 500", "min_length = 281", None),
    ("under = ['/srv/app']", "glob = ['**/.env']", None),
    (
        "host = ['*.corp.example']",
        "host = ['other.example']",
        None,
    ),
    (
        "email_domain = ['corp.example']",
        "not.email_domain = ['corp.example', 'b.example']",
        None,
    ),
];
const ON_NUMBER: &[Template] = &[
    ("max = 500", "above = 500", Some(("max_value", "500"))),
    ("max = 500", "above = 49.5", Some(("max_value", "500"))),
    ("min = 1", "below = 0", Some(("min_value", "1"))),
];
const ON_FLAG: &[Template] = &[(
    "equals = false",
    "equals = true",
    Some(("forbidden_values", "[true]")),
)];

struct Claim {
    tools: String,
    policy: String,
    for_raucle: Option<Value>,
}

pub fn run(bench: &mut Bench) -> Result<()> {
    for rules in [100, 1000] {
        let (_, time) = prove(bench, None, &payees(rules))?;
        bench
            .report
            .time(&format!("one claim about {rules} rules for one tool"), time);
    }
    let data = bench.sh.current_dir().join("../shared/data");
    if !data.is_dir() {
        bench.report.figure(
            "claims about real tools",
            "skipped: there is no ../shared/data",
        );
        return Ok(());
    }
    let mut files = bench.sh.read_dir(data.join("tools"))?;
    let suites = bench.sh.read_dir(data.join("agentdojo"))?;
    files.extend(
        suites
            .iter()
            .map(|it| it.join("tools.json"))
            .filter(|it| it.is_file()),
    );
    let claims = claims(bench, &files)?;
    let (mut times, mut proven, mut refuted) = (Vec::new(), 0, 0);
    for claim in &claims {
        let (status, time) = prove(bench, Some(&claim.tools), &claim.policy)?;
        proven += usize::from(status == Status::Proven);
        refuted += usize::from(status == Status::Refuted);
        times.push(time);
    }
    times.sort();
    let median = times.get(times.len() / 2).context("there are no tools")?;

    let python = bench.python_peer("raucle")?;
    let questions: Vec<_> = claims
        .iter()
        .filter_map(|it| it.for_raucle.as_ref())
        .collect();
    let raucle = cmd!(bench.sh, "{python} xtask/peers/raucle/prove.py");
    let by_raucle: usize = raucle
        .stdin(serde_json::to_vec(&questions)?)
        .read()?
        .parse()?;

    let share = |part: usize, whole: usize| 100.0 * part as f64 / whole as f64;
    let report = &mut bench.report;
    report.figure(
        "generated claims",
        format!("{}: {proven} proven, {refuted} refuted", claims.len()),
    );
    report.target(
        "decided",
        share(proven + refuted, claims.len()),
        "%",
        AtLeast(98.0),
    );
    report.figure(
        "decided by Raucle",
        format!("{:.1}%", share(by_raucle, claims.len())),
    );
    report.figure(
        &format!(
            "decided by Raucle, of the {} that its language can state",
            questions.len()
        ),
        format!("{:.1}%", share(by_raucle, questions.len())),
    );
    report.target(
        "median claim, with the prover's start",
        median.as_secs_f64() * 1e3,
        " ms",
        AtMost(50.0),
    );
    report.time("slowest claim", times.last().copied().unwrap_or_default());
    Ok(())
}

/// Runs the prover afresh on a policy with one claim.
fn prove(bench: &Bench, tools: Option<&str>, policy: &str) -> Result<(Status, Duration)> {
    let text = format!("version = 1\n{policy}");
    let request = serde_json::to_vec(&Request {
        version: FORMAT_VERSION,
        question: Question::Claims(PolicySource {
            text,
            ..PolicySource::default()
        }),
        tools: tools.map(Into::into),
        setting: Setting::default(),
        timeout_ms: 10_000,
    })?;
    let prover = bench.built.join("portcullis-prove");
    let started = Instant::now();
    let report: Report = serde_json::from_str(&cmd!(bench.sh, "{prover}").stdin(request).read()?)?;
    let finding = report.findings.first().context("there is no finding")?;
    if finding.status == Status::Unknown {
        bench.report.figure("unknown", &finding.summary);
    }
    Ok((finding.status, started.elapsed()))
}

fn payees(rules: usize) -> String {
    let rule = |n| {
        format!(
            "[[rule]]\nid = 'r{n}'\neffect = 'allow'\ntool = 'pay'\n\
             args = {{ to.equals = 'payee-{n}', amount.max = {n}, memo.starts_with = 'invoice {n} ' }}\n"
        )
    };
    let claim = "[[claim]]\nid = 'c'\ntool = 'pay'\nat_least = 'deny'\nargs.memo.not.starts_with = 'invoice '";
    (0..rules).map(rule).chain([claim.to_owned()]).collect()
}

fn claims(bench: &Bench, files: &[PathBuf]) -> Result<Vec<Claim>> {
    let mut claims = Vec::new();
    for file in files {
        for tool in Catalogue::parse(&bench.sh.read_file(file)?)?.tools() {
            let (name, schema) = (tool.name(), tool.schema().map_err(Clone::clone)?);
            for (way, templates) in leaves(schema, schema) {
                // A rule asks it of every item of a list, and a claim fears it of some item.
                let (every, some) = (keys(&way, "every"), keys(&way, "some"));
                for (allowed, feared, in_raucle) in templates {
                    let for_raucle = match (way.as_slice(), in_raucle) {
                        ([Some(argument)], Some((key, operand))) => Some(
                            json!([schema, { *key: { *argument: operand.parse::<Value>()? } }]),
                        ),
                        _ => None,
                    };
                    claims.push(Claim {
                        tools: format!("[{}]", tool.definition()),
                        policy: format!(
                            "rule = [{{ id = 'r', effect = 'allow', tool = '{name}', {every}.{allowed} }}]\n\
                             claim = [{{ id = 'c', at_least = 'deny', tool = '{name}', {some}.{feared} }}]"
                        ),
                        for_raucle,
                    });
                }
            }
        }
    }
    Ok(claims)
}

/// The names that lead to a value, with nothing for the step into a list.
type Way<'a> = Vec<Option<&'a str>>;

/// A way as a policy's dotted key, with `quantifier` for each list.
fn keys(way: &Way<'_>, quantifier: &str) -> String {
    let step = |step: &Option<&str>| match step {
        Some(name) => format!("fields.'{name}'"),
        None => quantifier.to_owned(),
    };
    let steps: Vec<_> = way.iter().map(step).collect();
    steps.join(".").replacen("fields", "args", 1)
}

/// The way to each text, number and flag that a schema describes.
fn leaves<'a>(schema: &'a Value, root: &'a Value) -> Vec<(Way<'a>, &'static [Template])> {
    let mut found = match schema.get("type").and_then(Value::as_str) {
        Some("string") => vec![(Vec::new(), ON_TEXT)],
        Some("number" | "integer") => vec![(Vec::new(), ON_NUMBER)],
        Some("boolean") => vec![(Vec::new(), ON_FLAG)],
        _ => Vec::new(),
    };
    let reference = schema.get("$ref").and_then(Value::as_str);
    let target = reference.and_then(|it| root.pointer(it.strip_prefix('#')?));
    let options = schema
        .get("anyOf")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    found.extend(
        options
            .chain(target)
            .flat_map(|option| leaves(option, root)),
    );
    let members = schema
        .get("properties")
        .and_then(Value::as_object)
        .into_iter()
        .flatten();
    let members = members.map(|(name, member)| (Some(name.as_str()), member));
    for (step, inner) in members.chain(schema.get("items").map(|item| (None, item))) {
        let inside = leaves(inner, root).into_iter();
        found.extend(inside.map(|(way, templates)| ([vec![step], way].concat(), templates)));
    }
    found
}
