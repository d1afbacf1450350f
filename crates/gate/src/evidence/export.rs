//! Choosing what to export.

use std::io::Write;
use std::ops::Range;

use portcullis_receipt::{Disclosure, Mark, Reveal, place};

use super::assembly::Contents;
use super::support::{Chosen, Sought};
use super::view::View;
use crate::error::Result;
use crate::{Desk, GateError};

/// What to export. The default is every log, whole, with no argument value.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The places of the receipts, if not all. The keys, members, holds, answers and releases that
    /// they rest on are added, so that the export can be audited alone.
    pub receipts: Option<Range<u64>>,
    /// One of those receipts, and which of its call's values to reveal.
    pub disclose: Option<(u64, Reveal)>,
    /// The checkpoints that the verifier holds, and will want to compare.
    pub marks: Vec<Mark>,
}

impl Desk {
    /// Writes an export of every gate's log, as they were at one moment. A damaged log is written
    /// as it is, so that `verify` can say where the damage starts, and then reported as an error.
    pub fn export(&self, selection: &Selection, out: impl Write) -> Result<()> {
        let (store, (view, keys, ())) = (self.store(), self.signed_view(|_| Ok(()))?);
        let range = selection.receipts.clone().unwrap_or(0..u64::MAX);
        self.require_receipts(&view, &range)?;
        let disclose = selection.disclose.as_ref();
        let disclosure = disclose.map(|(seq, reveal)| self.disclosure(*seq, reveal, &range));
        // A last receipt can only be compared if it is there, and so needs its support.
        let heads = selection.marks.iter().filter_map(|mark| match mark {
            Mark::Head(at, _) => Some(*at),
            Mark::Note(..) => None,
        });
        let sought = Sought {
            places: heads.collect(),
            ..Sought::default()
        };
        let contents = Contents {
            store,
            view: &view,
            disclosure: disclosure.transpose()?,
            chosen: &Chosen::new(store, &view, vec![range], sought)?,
            marks: &selection.marks,
        };
        contents.write(self.log(), &keys, out)
    }

    fn require_receipts(&self, view: &View, range: &Range<u64>) -> Result<()> {
        for log in &view.logs {
            if log
                .cursor(self.store(), range.clone(), 1)
                .next_receipt()?
                .is_some()
            {
                return Ok(());
            }
        }
        let cause = match view.log(place::log(range.start)) {
            Some(log) if log.is_archived(place::seq(range.start)) => "they are archived".into(),
            Some(log) => {
                let Range { start, end } = log.places();
                format!("the log has {start} to {}", end.saturating_sub(1))
            }
            None => "no gate has that log".into(),
        };
        Err(GateError::Invalid(format!(
            "no receipt is in that range: {cause}"
        )))
    }

    fn disclosure(
        &self,
        seq: u64,
        reveal: &Reveal,
        chosen: &Range<u64>,
    ) -> Result<(u64, Disclosure)> {
        let invalid = |problem: &str| GateError::Invalid(format!("receipt {seq} {problem}"));
        if !chosen.contains(&seq) {
            return Err(invalid(
                "is not in the export, so nothing of it can be disclosed",
            ));
        }
        let private = self.private(seq)?.ok_or_else(|| {
            invalid("has no values to disclose: it is not a decision, or they have expired")
        })?;
        if let Reveal::Arguments(names) = reveal
            && let Some(name) = names
                .iter()
                .find(|name| private.arguments.get(name).is_none())
        {
            return Err(invalid(&format!("has no argument `{name}`")));
        }
        Ok((seq, private.opening().disclose(reveal)))
    }
}
