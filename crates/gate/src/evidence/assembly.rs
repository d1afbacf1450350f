//! Writing the logs of a view into one export.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use portcullis_gate_core::Digest;
use portcullis_receipt::export::{Document, DocumentKind, Writer, citations};
use portcullis_receipt::{Checkpoint, Disclosure, Event, LogKeys, Mark, place};
use portcullis_store::{Store, StoreError, Stored, StoredCheckpoint};

use super::STRIDE;
use super::omitted::Omissions;
use super::order::{Order, Wait};
use super::support::Chosen;
use super::view::{Cursor, LogView, Piece, View};
use crate::GateError;
use crate::error::Result;

/// What goes into an export.
pub(super) struct Contents<'a> {
    pub store: &'a Store,
    pub view: &'a View,
    pub chosen: &'a Chosen,
    pub disclosure: Option<(u64, Disclosure)>,
    /// What the verifier holds, and will want to compare.
    pub marks: &'a [Mark],
}

impl Contents<'_> {
    /// Writes the export, sealed by the gate of log `own`. A damaged log is written as it is, so
    /// that `verify` can say where the damage starts, and then reported as an error. If the damage is
    /// in what is left out, the export gets no seal.
    pub fn write(self, own: u32, keys: &LogKeys, out: impl Write) -> Result<()> {
        let (store, view) = (self.store, self.view);
        let origin = view.log(0).and_then(|log| log.origin.as_deref());
        let origin = origin.ok_or(StoreError::damaged("log 0 is missing"))?;
        let start = if view.is_alone() {
            Writer::new
        } else {
            Writer::of_fleet
        };
        let mut assembly = Assembly {
            contents: self,
            writer: output(start(out, origin))?,
            lanes: BTreeMap::new(),
            begun: BTreeSet::new(),
            order: Order::default(),
            cited: BTreeSet::new(),
            damage: None,
            hides_damage: false,
        };
        for log in &view.logs {
            assembly.write_from(log)?;
        }
        let Assembly {
            mut writer,
            damage,
            hides_damage,
            ..
        } = assembly;
        if !hides_damage {
            writer.turn_to(own);
            output(writer.seal(keys))?;
        }
        match damage {
            None => Ok(()),
            Some(_) if store.archived()?.number != view.archives => Err(GateError::Invalid(
                "receipts were archived while they were being read; try again".into(),
            )),
            Some(damage) => {
                let advice = "`verify` on a whole export names the first bad receipt";
                Err(StoreError::damaged(format!("{damage}; {advice}")).into())
            }
        }
    }
}

struct Assembly<'a, W> {
    contents: Contents<'a>,
    writer: Writer<W>,
    /// The logs that are under way, each with its next receipt.
    lanes: BTreeMap<u32, (Lane<'a>, Next)>,
    begun: BTreeSet<u32>,
    order: Order,
    cited: BTreeSet<(DocumentKind, Digest)>,
    damage: Option<String>,
    hides_damage: bool,
}

struct Lane<'a> {
    log: &'a LogView,
    cursor: Cursor<'a>,
    marks: Vec<&'a Mark>,
    /// Its latest checkpoint, until that is written.
    last: Option<&'a StoredCheckpoint>,
    /// The next earlier one to write, which lets a verifier forget receipts as it goes.
    upcoming: Option<StoredCheckpoint>,
    /// The size up to which one has been looked for.
    horizon: u64,
    omissions: Omissions,
}

struct Next {
    stored: Stored,
    /// Absent if it cannot be read.
    event: Option<Event>,
    is_included: bool,
}

impl<'a, W: Write> Assembly<'a, W> {
    /// Writes a log that no receipt so far has enrolled, and all that it enrols.
    fn write_from(&mut self, log: &'a LogView) -> Result<()> {
        if self.begun.contains(&log.number) {
            return Ok(());
        }
        if log.number != 0 {
            self.note_damage(&log.name, "is not enrolled by any receipt");
        }
        self.begin(log)?;
        while let Some((mut lane, next)) = self.order.take().and_then(|it| self.lanes.remove(&it)) {
            self.writer.turn_to(lane.log.number);
            self.add(&mut lane, &next)?;
            self.advance(lane)?;
            if let Some(Event::Member(member)) = next.event {
                match self.contents.view.log(member.log) {
                    Some(log) => self.begin(log)?,
                    None => self.note_damage(&member.name, "is missing"),
                }
            }
        }
        Ok(())
    }

    fn begin(&mut self, log: &'a LogView) -> Result<()> {
        if !self.begun.insert(log.number) {
            return Ok(());
        }
        let Contents {
            store, view, marks, ..
        } = self.contents;
        let origin = log.origin.as_deref().unwrap_or_default();
        let marks = marks.iter().filter(|mark| mark.is_of(log.number, origin));
        self.writer.turn_to(log.number);
        if log.checkpoint.is_none() {
            output(self.writer.begin_tail())?;
        }
        self.advance(Lane {
            log,
            cursor: log.cursor(store, log.places(), view.page_size()),
            marks: marks.collect(),
            last: log.checkpoint.as_ref(),
            upcoming: None,
            horizon: 0,
            omissions: Omissions::default(),
        })
    }

    /// Moves on to a log's next receipt, or ends it.
    fn advance(&mut self, mut lane: Lane<'a>) -> Result<()> {
        let (
            number,
            Contents {
                store,
                view,
                chosen,
                ..
            },
        ) = (lane.log.number, &self.contents);
        let (store, is_fleet, chosen) = (*store, view.logs.len() > 1, *chosen);
        let stored = loop {
            match lane.cursor.next_piece()? {
                Some(Piece::Receipt(stored)) => break stored,
                Some(Piece::Archived(gap)) if output(self.writer.archived(gap))? => {
                    lane.omissions.skip()
                }
                Some(Piece::Archived(_)) => self.note_damage(&lane.log.name, "has lost receipts"),
                None => return self.end(lane),
            }
        };
        let body = stored.receipt.body().ok();
        let is_included = chosen.contains(stored.seq)
            || matches!(
                body.as_ref().map(|body| &body.event),
                Some(Event::Key(_) | Event::Member(_) | Event::Archive(_))
            );
        let is_loose_end = !is_included && stored.seq + 1 == lane.log.places().end;
        if !lane
            .omissions
            .follow(&stored.receipt, body.as_ref(), !is_included)
            || (is_loose_end && !lane.omissions.is_signed(&stored.receipt))
        {
            self.note_damage(&lane.log.name, "has changed or lost receipts");
            self.hides_damage = true;
        }
        let event = body.map(|body| body.event);
        let wait = match &event {
            Some(event) if is_included && is_fleet => Wait::of(event, store)?,
            Some(_) | None => Wait::default(),
        };
        self.order
            .reach(number, stored.seq, Some((stored.time, wait)));
        let next = Next {
            stored,
            event,
            is_included,
        };
        self.lanes.insert(number, (lane, next));
        Ok(())
    }

    fn add(&mut self, lane: &mut Lane<'a>, next: &Next) -> Result<()> {
        let Stored {
            seq: at, receipt, ..
        } = &next.stored;
        if place::seq(*at) != self.writer.tree().size() {
            self.note_damage(&lane.log.name, "has lost receipts");
        }
        if next.is_included {
            let mut cited = next.event.iter().flat_map(citations);
            cited.try_for_each(|(kind, digest)| self.cite(kind, digest))?;
            output(self.writer.receipt(receipt))?;
        } else {
            self.writer.omit(receipt);
        }
        if let Some((_, disclosure)) = self.contents.disclosure.take_if(|(of, _)| of == at) {
            output(self.writer.disclosure(disclosure))?;
        }
        let size = place::seq(*at) + 1;
        if lane.marks.iter().any(|mark| mark.size() == size) {
            output(self.writer.end_gap())?;
        }
        if let Some(last) = lane.last.take_if(|last| last.frontier.size() <= size) {
            self.checkpoint(lane.log, last)?;
            if size < lane.log.size {
                output(self.writer.begin_tail())?;
            }
        } else if lane.last.is_some() && self.contents.chosen.is_in_range(*at) {
            if size > lane.horizon {
                lane.horizon = (size + STRIDE - 1).min(lane.log.vouched());
                lane.upcoming = self
                    .contents
                    .store
                    .checkpoint_within(lane.log.place(lane.horizon))?;
            }
            if let Some(earlier) = lane.upcoming.take_if(|it| it.frontier.size() == size) {
                self.checkpoint(lane.log, &earlier)?;
            }
        }
        Ok(())
    }

    fn end(&mut self, Lane { log, last, .. }: Lane<'a>) -> Result<()> {
        self.order.reach(log.number, log.places().end, None);
        if log.size == 0 {
            self.note_damage(&log.name, "is missing");
        }
        if let Some(unreached) = last {
            self.checkpoint(log, unreached)?;
        }
        if self.contents.view.is_alone() {
            return Ok(());
        }
        output(self.writer.end_log())
    }

    fn checkpoint(&mut self, log: &LogView, stored: &StoredCheckpoint) -> Result<()> {
        let claim = Checkpoint::unverified(&stored.note);
        if !claim.is_ok_and(|claim| claim.describes(self.writer.tree())) {
            self.note_damage(&log.name, "has other receipts than were signed");
        }
        output(self.writer.checkpoint(stored.note.clone()))
    }

    fn cite(&mut self, kind: DocumentKind, digest: Digest) -> Result<()> {
        if !self.cited.insert((kind, digest)) {
            return Ok(());
        }
        let stored = self.contents.store.document(digest)?;
        let Some(text) = stored.and_then(|stored| String::from_utf8(stored.bytes).ok()) else {
            let damage = format!("the {kind} {digest:.12} is missing");
            self.damage.get_or_insert(damage);
            return Ok(());
        };
        output(self.writer.document(Document { kind, digest, text }))
    }

    fn note_damage(&mut self, gate: &str, problem: &str) {
        let log = match self.contents.view.is_alone() {
            true => "the log".into(),
            false => format!("the log of gate {gate:?}"),
        };
        self.damage.get_or_insert(format!("{log} {problem}"));
    }
}

fn output<T>(written: io::Result<T>) -> Result<T> {
    written.map_err(GateError::Output)
}
