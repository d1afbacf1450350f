//! Auditing an export, and then the archives before it, newest first.

use std::collections::BTreeSet;
use std::io::BufRead;

use portcullis_receipt::verify::{Checks, Earlier, Failure, Item, Summary, Verifier};
use portcullis_receipt::{Archive, Event, LogKey, place};

use super::{Audit, Finding, Report};

/// What the files audited so far leave for the archive before them to show.
#[derive(Debug)]
#[must_use = "a kept checkpoint may not have been compared until `finish`"]
pub struct History {
    earlier: Earlier,
    /// Archived receipts that must have released a call, since later ones say that it ran.
    releases: BTreeSet<u64>,
}

impl History {
    /// Audits an export against log 0's published key.
    pub fn audit(
        export: impl BufRead,
        key: &LogKey,
        checks: Checks,
    ) -> Result<(Report, Self), Failure<Finding>> {
        let verifier = Verifier::new(export, key, checks).map_err(Failure::convert)?;
        Self::run(verifier, BTreeSet::new())
    }

    /// The history that an archive receipt, not yet signed, would leave for its file to show.
    pub fn before(archive: &Archive, key: LogKey) -> Self {
        Self {
            earlier: Earlier::of(archive, key),
            releases: BTreeSet::new(),
        }
    }

    /// Audits the archive that comes before, and checks that it holds exactly the history that the
    /// later file goes on from.
    pub fn join(self, archive: impl BufRead) -> Result<(Report, Self), Failure<Finding>> {
        let verifier = Verifier::of_archive(archive, self.earlier).map_err(Failure::convert)?;
        Self::run(verifier, self.releases)
    }

    /// How many receipts are in archives that have not been joined.
    pub fn archived(&self) -> u64 {
        self.earlier.archived()
    }

    /// Ends the audit with no further archive.
    pub fn finish(self) -> Result<(), Failure<Finding>> {
        self.earlier.forgo().map_err(Failure::convert)
    }

    fn run(
        mut verifier: Verifier<impl BufRead>,
        mut releases: BTreeSet<u64>,
    ) -> Result<(Report, Self), Failure<Finding>> {
        let mut audit = Audit::default();
        while let Some(item) = verifier.next_item().map_err(Failure::convert)? {
            let mut outcome = Ok(());
            if let Some((at, ran)) = says_ran(&item).filter(|(_, of)| !audit.holds.is_released(*of))
            {
                if verifier.is_archived(ran) {
                    releases.insert(ran);
                } else {
                    outcome = Err((Some(at), Finding::NeverReleased(ran)));
                }
            }
            if let Err((at, finding)) = outcome.and_then(|()| audit.take(item)) {
                return Err(explain(verifier.blame(at, finding), verifier));
            }
        }
        releases.retain(|ran| !audit.holds.is_released(*ran));
        let unreleased = releases.iter().find(|ran| !verifier.is_archived(**ran));
        let unreleased = unreleased.map(|ran| verifier.blame(None, Finding::NeverReleased(*ran)));
        let (log, earlier) = verifier.finish_before_archive().map_err(Failure::convert)?;
        let report = Report {
            log,
            ..audit.report
        };
        unreleased.map_or(Ok((report, Self { earlier, releases })), Err)
    }
}

/// The place of an outcome or a later round, and that of the receipt that released its call.
fn says_ran(item: &Item) -> Option<(u64, u64)> {
    let Item::Receipt(at, _, body) = item else {
        return None;
    };
    let is_of_call = matches!(body.event, Event::Decision(_) | Event::Outcome(_));
    Some((*at, body.event.refers_to().filter(|_| is_of_call)?))
}

/// In a fleet, a receipt that rests on nothing is most often the first sign of another gate's log
/// that is missing or cut. The rest of the export shows which.
fn explain(mut failure: Failure<Finding>, verifier: Verifier<impl BufRead>) -> Failure<Finding> {
    let rests_on_nothing = matches!(
        failure.cause,
        Finding::NeverReleased(_) | Finding::NoSuchHold(_) | Finding::Unapproved(..)
    );
    if !(rests_on_nothing && verifier.is_fleet()) {
        return failure;
    }
    match verifier.finish() {
        Ok(summary) => {
            if let Finding::NeverReleased(ran) = failure.cause {
                failure.cause = cut_beneath(&summary, ran).unwrap_or(failure.cause);
            }
            failure
        }
        Err(later) if later.cause.is_inconclusive() => failure,
        Err(later) => later.convert(),
    }
}

fn cut_beneath(summary: &Summary, at: u64) -> Option<Finding> {
    let mut logs = summary.logs.iter();
    let log = logs.find(|log| log.log == place::log(at) && log.size <= place::seq(at))?;
    let gate = match &log.name {
        Some(name) => format!("gate `{name}`"),
        None => "the first gate".into(),
    };
    Some(Finding::CutBeneath(gate, at))
}
