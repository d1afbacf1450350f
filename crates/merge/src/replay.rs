//! Reaching a review's status again from what was stored, with no repository or reviewer.

use portcullis_gate::{Desk, Home};
use portcullis_receipt::merge::Review;
use portcullis_receipt::{Event, Receipt, place};

use crate::assess::Assessment;
use crate::error::{MergeError, Result};
use crate::ledger;
use crate::material::{Documents, Material, VERSION};
use crate::review::Report;

/// The result of a replay.
#[derive(Clone, Debug)]
pub struct Replay {
    /// What the stored material gives now.
    pub report: Report,
    /// Whether that is the status, with the grounds, that the receipt states.
    pub reproduced: bool,
}

/// Replays the review whose receipt's id starts with these digits, or else the latest.
pub fn replay(home: &Home, id: Option<&str>) -> Result<Replay> {
    let desk = Desk::open(home.clone())?;
    let (seq, receipt, review) = find(&desk, id)?;
    let keys = desk
        .store()
        .log_keys(place::log(seq))
        .map_err(MergeError::store)?;
    let key = keys.iter().rfind(|(since, _)| *since < seq);
    if !key.is_some_and(|(_, key)| receipt.is_signed_by(&key.receipt)) {
        return Err(MergeError::store("the receipt's signature is wrong"));
    }
    let kept = desk.store().kept(seq, desk.now()?);
    let kept = kept.map_err(MergeError::store)?.ok_or_else(|| {
        MergeError::store("the review's material has expired; `keep_values_for` keeps it longer")
    })?;
    let documents = Documents::unpack(&kept);
    let material: Material =
        serde_json::from_slice(documents.get(review.material)?).map_err(MergeError::store)?;
    if material.version != VERSION {
        return Err(MergeError::store("the material is of another version"));
    }
    let passes = review.passes.iter().flat_map(|it| [it.prompt, it.output]);
    for cited in passes.chain(review.diff).chain(review.reviewer) {
        documents.get(cited)?;
    }
    let decision = review.decision.map(|seq| ledger::decision(home, seq, None));
    let assessment = Assessment::of(&material, &documents);
    let (status, reasons) = assessment.conclude(decision.transpose()?.as_ref());
    Ok(Replay {
        reproduced: status == review.status && reasons == review.grounds,
        report: Report {
            status,
            reasons,
            base: review.base,
            head: review.head,
            findings: assessment.findings,
            threads: material.into_threads(),
            hold: None,
            detail: None,
            receipt: receipt.id(),
        },
    })
}

fn find(desk: &Desk, id: Option<&str>) -> Result<(u64, Receipt, Review)> {
    let store = desk.store();
    let candidates = match id {
        Some(id) => store.find_receipt(id).map(|seq| seq.map(|seq| seq..=seq)),
        None => store
            .head(desk.log())
            .map(|head| head.map(|head| place::of(desk.log(), 0)..=head.seq)),
    };
    let candidates = candidates.map_err(MergeError::store)?;
    for seq in candidates.into_iter().flatten().rev() {
        if let Some(receipt) = store.receipt(seq).map_err(MergeError::store)?
            && let Event::MergeReview(review) = ledger::event(&receipt)?
        {
            return Ok((seq, receipt, *review));
        }
    }
    Err(MergeError::store("this home has no such merge review"))
}
