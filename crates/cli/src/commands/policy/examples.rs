//! The calls that a draft learns from, and those that it should not let through.

use std::fs::File;
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, WrapErr, ensure, miette};
use portcullis_gate::{Definition, Desk, HistoryFilter, PolicyFile, Site};
use portcullis_gate_core::hold::HoldState;
use portcullis_gate_core::text::printable;
use portcullis_gate_core::{Call, Effect};
use portcullis_judge::Facts;
use portcullis_judge::replay::Record;
use portcullis_receipt::event::HoldStep;
use serde::Deserialize;
use serde::de::value::StrDeserializer;

use super::replay::hold_state;
use crate::commands::check::input::Calls;

/// A call, its facts, and whether it was let through or refused.
pub struct Example {
    pub call: Call,
    pub facts: Facts,
    pub is_good: bool,
}

/// Where calls come from. They can be gone through more than once.
#[derive(Default)]
pub struct Examples {
    pub history: Option<(Desk, HistoryFilter)>,
    pub file: Option<PathBuf>,
}

/// What a line may say of its call's fate, as those of `holds list` do.
#[derive(Deserialize)]
struct Marks {
    decision: Option<String>,
    state: Option<String>,
    before: Option<String>,
}

type Visit<'a> = dyn FnMut(Example) -> Result<()> + 'a;

impl Examples {
    pub fn each(&self, visit: &mut Visit<'_>) -> Result<()> {
        if let Some((desk, filter)) = &self.history {
            let mut history = desk.history(filter.clone()).into_diagnostic()?;
            while let Some(record) = history.next(desk).into_diagnostic()? {
                if let (Some(is_good), Ok((call, facts))) = (worth(&record, desk)?, record.values) {
                    visit(Example {
                        call,
                        facts,
                        is_good,
                    })?;
                }
            }
        }
        self.file
            .as_deref()
            .map_or(Ok(()), |path| each_line(path, visit))
    }
}

/// Nothing if nobody has judged the call itself: it is pending, was handed to a host's own prompt,
/// or was denied by a limit or a stop.
fn worth(record: &Record, desk: &Desk) -> Result<Option<bool>> {
    let Ok((_, facts)) = &record.values else {
        return Ok(None);
    };
    let decision = &record.decision;
    Ok(match (&decision.hold, decision.decision) {
        (Some(HoldStep::Opened(_)), _) => match hold_state(record, desk)? {
            // One that was used is learned from its release.
            Some(HoldState::Used) | None => None,
            Some(state) => worth_of_hold(state),
        },
        (_, Effect::Allow) => decision.continues.is_none().then_some(true),
        (None, Effect::Deny) => {
            (facts.standing.used.is_empty() && !facts.standing.stopped).then_some(false)
        }
        (_, Effect::Hold | Effect::Deny) => None,
    })
}

fn worth_of_hold(state: HoldState) -> Option<bool> {
    match state {
        HoldState::Approved | HoldState::Used => Some(true),
        HoldState::Denied => Some(false),
        HoldState::Pending | HoldState::Expired | HoldState::Cancelled | HoldState::Delegated => {
            None
        }
    }
}

fn each_line(path: &Path, visit: &mut Visit<'_>) -> Result<()> {
    let context = || format!("cannot use the calls in {}", path.display());
    let is_file = path
        .metadata()
        .into_diagnostic()
        .wrap_err_with(context)?
        .is_file();
    ensure!(
        is_file,
        "{}: it is read more than once, so it must be a regular file",
        context()
    );
    let file = File::open(path).into_diagnostic().wrap_err_with(context)?;
    let mut calls = Calls::new(Box::new(file), Call::LOCAL_AGENT.into(), None);
    // Judging a call under any policy looks up the paths in it.
    let (anything, site) = (
        PolicyFile::fixed("", None, "version = 1").current(),
        Site::new(None, None),
    );
    while let Some(line) = calls.next().into_diagnostic().wrap_err_with(context)? {
        let (call, _) = line
            .map_err(|cause| miette!("{}", printable(&cause)))
            .wrap_err_with(context)?;
        let marks = serde_json::from_slice::<Marks>(calls.last_line());
        if let Some(is_good) = marks.into_diagnostic().wrap_err_with(context)?.worth() {
            let (_, facts) = anything.assess(&call, &Definition::Unchecked, &site);
            visit(Example {
                call,
                facts,
                is_good,
            })?;
        }
    }
    Ok(())
}

impl Marks {
    /// A line with no mark is one that its author vouches for.
    fn worth(self) -> Option<bool> {
        if let Some(state) = &self.state {
            let state = HoldState::deserialize(StrDeserializer::<serde_json::Error>::new(state));
            return worth_of_hold(state.ok()?);
        }
        match self.decision.or(self.before).as_deref() {
            None | Some("allow") => Some(true),
            Some("deny") => Some(false),
            Some(_) => None,
        }
    }
}
