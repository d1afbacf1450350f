//! A policy's load errors, drawn under the lines at fault.

use std::path::Path;

use miette::{Diagnostic, NamedSource, Report, Result, SourceSpan, miette};
use portcullis_gate::{PolicyError, Snapshot};
use portcullis_gate_core::text::printable;
use portcullis_gate_core::{LoadError, Policy, Problem};

const MOST_SHOWN: usize = 20;
const LONGEST_LINE_SHOWN: usize = 400;

#[derive(Debug, Diagnostic, thiserror::Error)]
#[error("{summary}")]
struct Problems {
    summary: String,
    #[related]
    shown: Vec<Shown>,
}

#[derive(Debug, Diagnostic, thiserror::Error)]
#[error("{message}")]
struct Shown {
    message: String,
    #[source_code]
    text: NamedSource<String>,
    #[label]
    span: Option<SourceSpan>,
    #[help]
    suggestion: Option<String>,
}

/// A snapshot's policy, or a report of all that is wrong with it.
pub fn loaded(snapshot: &Snapshot) -> Result<&Policy> {
    snapshot.policy.as_ref().map_err(|error| match error {
        PolicyError::Unreadable(_) => miette!("the policy {} {error}", snapshot.name),
        PolicyError::Invalid(error) => report(Path::new(&snapshot.name), error),
    })
}

/// The problems of the policy at `path`.
pub fn report(path: &Path, error: &LoadError) -> Report {
    let here = std::env::current_dir().unwrap_or_default();
    let path = path.strip_prefix(here).unwrap_or(path);
    let count = match error.problems.len() {
        1 => "1 problem".into(),
        count if count > MOST_SHOWN => format!("{count} problems, of which these come first"),
        count => format!("{count} problems"),
    };
    let problems = error.problems.iter().take(MOST_SHOWN);
    Report::new(Problems {
        summary: format!("{} has {count}", path.display()),
        shown: problems
            .map(|it| shown(path, it, error.text_of(it)))
            .collect(),
    })
}

fn shown(policy: &Path, problem: &Problem, text: &str) -> Shown {
    let file = problem
        .include
        .as_ref()
        .map_or_else(|| policy.into(), |name| policy.with_file_name(name));
    // Agents may run `check`, which must not read out a key or `.env` that is given as a policy.
    let real = file.canonicalize();
    let is_toml = real.is_ok_and(|real| {
        real.extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("toml"))
    });
    let file = printable(&file.to_string_lossy()).into_owned();
    let Problem { line, column, .. } = problem;
    let is_drawable = |line: &str| {
        line.len() <= LONGEST_LINE_SHOWN && !line.contains(|c: char| c.is_control() && c != '\t')
    };
    let spanned = text
        .get(problem.span.clone())
        .map_or(0, |part| part.lines().count());
    let mut around = text.lines().skip(line.saturating_sub(2)).take(spanned + 3);
    Shown {
        message: format!("{file}:{line}:{column}: {}", printable(&problem.message)),
        span: (is_toml && around.all(is_drawable)).then(|| problem.span.clone().into()),
        text: NamedSource::new(file, text.into()),
        suggestion: problem.suggestion.as_deref().map(|it| printable(it).into()),
    }
}
