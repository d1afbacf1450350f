//! Moving old receipts to a file.
//!
//! The file is written, synced and audited first. One transaction then signs the archive receipt and
//! stores the hashes that stand for the receipts; from then on they count as archived. Their rows
//! are deleted afterwards, a few at a time. A crash before that transaction leaves the store as it
//! was, and one after it leaves rows that the next archive deletes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufReader, BufWriter};
use std::ops::Range;
use std::path::Path;

use portcullis_gate_core::Millis;
use portcullis_judge::audit::{History, MAX_SKEW};
use portcullis_receipt::event::Status;
use portcullis_receipt::tree::Gap;
use portcullis_receipt::{Archive, Cut, Event, Frontier, LogKeys};
use portcullis_store::{Archived, StoreError};
use serde::Serialize;
use tempfile::NamedTempFile;

use super::STRIDE;
use super::assembly::Contents;
use super::support::{Chosen, Sought};
use super::view::{LogView, Piece, View};
use crate::error::Result;
use crate::{Desk, GateError};

/// How long after its release a call may still have an outcome or another round.
const LONGEST_CALL: Millis = 24 * 60 * 60 * 1000;

/// What an archive did.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Serialize)]
pub struct Archival {
    /// How many receipts were pruned. If none could be, no file was written.
    pub archived: u64,
    /// How many of the older receipts stay in the store as well, as others may rest on them.
    pub kept: u64,
}

impl Desk {
    /// Writes the receipts dated before `before` to a new file, and prunes them from the store.
    pub fn archive(&self, before: Millis, file: &Path) -> Result<Archival> {
        if file.symlink_metadata().is_ok() {
            let problem = format!("{} exists, and an archive replaces no file", file.display());
            return Err(GateError::Invalid(problem));
        }
        let (store, now) = (self.store(), self.now()?);
        let (view, keys, in_play) =
            self.signed_view(|store| Ok(store.holds_in_play(now.saturating_sub(MAX_SKEW))?))?;
        let (mut old, mut recent) = (Vec::new(), Vec::new());
        for log in &view.logs {
            // A gate goes on from its last checkpoint, which only it can sign.
            let last_vouched = log.place(log.vouched().saturating_sub(1));
            let split = store.place_at(log.places(), before)?.min(last_vouched);
            old.push(log.place(0)..split);
            recent.push(split..log.places().end);
        }
        let sought = Sought {
            places: self.unfinished(&view, &old, now)?,
            holds: in_play.into_iter().map(|record| record.id).collect(),
            // A used hold must not look open in what remains.
            steps_of_opened: true,
        };
        let staying = Chosen::new(store, &view, recent, sought)?;

        let (mut archival, mut gaps, mut cuts) = (Archival::default(), BTreeMap::new(), Vec::new());
        for (log, old) in view.logs.iter().zip(&old) {
            let (its_gaps, cut) = self.cut(log, old.end, &staying, &mut archival)?;
            if cut.receipts > 0 {
                gaps.insert(log.number, its_gaps);
                cuts.push(cut);
            }
        }
        if archival.archived > 0 {
            let number = view.archives.saturating_add(1);
            let archive = Archive {
                number,
                before,
                cuts,
            };
            self.write_archive(&view, old, &keys, &archive, file)?;
            self.commit_archive(archive, Archived { number, gaps })?;
        }
        self.prune(before.min(now), now)?;
        Ok(archival)
    }

    /// The old receipts that released a call which may still be running.
    fn unfinished(&self, view: &View, old: &[Range<u64>], now: Millis) -> Result<BTreeSet<u64>> {
        let since = now.saturating_sub(LONGEST_CALL);
        // An outcome that is read before its call, in another log, waits in `ended`.
        let (mut running, mut ended) = (BTreeSet::new(), BTreeSet::new());
        for (log, old) in view.logs.iter().zip(old) {
            let lately = self.store().place_at(log.places(), since)?..old.end;
            view.scan(self.store(), &lately, |stored| {
                match stored.receipt.body().map(|body| body.event) {
                    Ok(Event::Decision(call)) if call.releases() && !ended.remove(&stored.seq) => {
                        running.insert(stored.seq);
                    }
                    Ok(Event::Outcome(outcome))
                        if outcome.status != Status::InputRequired
                            && !running.remove(&outcome.of) =>
                    {
                        ended.insert(outcome.of);
                    }
                    Ok(_) | Err(_) => {}
                }
            })?;
        }
        Ok(running)
    }

    /// All that will be archived of a log, once the receipts before `end` that need not stay are.
    fn cut(
        &self,
        log: &LogView,
        end: u64,
        staying: &Chosen,
        archival: &mut Archival,
    ) -> Result<(Vec<Gap>, Cut)> {
        let mut cutter = Cutter {
            cut: Cut::of(log.number),
            ..Cutter::default()
        };
        // An earlier archive may have gone further.
        let furthest = log.archived.last().map_or(0, |gap| log.place(gap.to));
        let mut cursor = log.cursor(self.store(), 0..end.max(furthest), STRIDE as usize);
        while let Some(piece) = cursor.next_piece()? {
            match piece {
                Piece::Archived(gap) => cutter.run().extend(gap),
                Piece::Receipt(stored) => {
                    let body = stored.receipt.body().map_err(StoreError::damaged)?;
                    // A call that stays would otherwise read as if its outcome were unknown.
                    let ends_one =
                        matches!(&body.event, Event::Outcome(it) if staying.contains(it.of));
                    if staying.contains(stored.seq) || ends_one || is_lasting(&body.event) {
                        archival.kept += u64::from(stored.seq < end);
                        cutter.end_run()?;
                        cutter.tree.push(stored.receipt.leaf());
                    } else {
                        archival.archived += 1;
                        cutter.run().push(stored.receipt.leaf());
                    }
                }
            }
        }
        cutter.end_run()?;
        Ok((cutter.gaps, cutter.cut))
    }

    /// Returns once `file` is on disk, and known to hold what `archive` will say that it does.
    fn write_archive(
        &self,
        view: &View,
        mut old: Vec<Range<u64>>,
        keys: &LogKeys,
        archive: &Archive,
        file: &Path,
    ) -> Result<()> {
        for (log, old) in view.logs.iter().zip(&mut old) {
            old.end = old
                .end
                .max(log.archived.last().map_or(0, |gap| log.place(gap.to)));
        }
        let folder = std::path::absolute(file).map_err(GateError::file(file))?;
        let folder = folder.parent().unwrap_or(&folder);
        let draft = NamedTempFile::new_in(folder).map_err(GateError::file(folder))?;
        let contents = Contents {
            store: self.store(),
            view,
            chosen: &Chosen::new(self.store(), view, old, Sought::default())?,
            disclosure: None,
            marks: &[],
        };
        contents.write(self.log(), keys, BufWriter::new(draft.as_file()))?;

        let written = draft.as_file().sync_all().and_then(|()| draft.reopen());
        let written = BufReader::new(written.map_err(GateError::file(file))?);
        let audited = History::before(archive, self.key()?).join(written);
        audited.map(drop).map_err(|failure| {
            let cause = portcullis_gate_core::text::printable(&failure.to_string()).into_owned();
            GateError::Invalid(format!(
                "nothing was archived, as the receipts do not verify: {cause}"
            ))
        })?;
        let keep = || -> io::Result<()> {
            draft.persist_noclobber(file)?;
            File::open(folder)?.sync_all()
        };
        keep().map_err(GateError::file(file))
    }

    fn commit_archive(&self, archive: Archive, archived: Archived) -> Result<()> {
        let is_next = self.committer.run(move |ledger| {
            let is_next = ledger.tx.add_archive(&archived)?;
            if is_next {
                ledger.append(Event::Archive(archive), None)?;
                ledger.checkpoint()?;
            }
            Ok(is_next)
        })?;
        let problem = "another archive was made meanwhile, so nothing was pruned for this one; its file can be deleted";
        is_next
            .then_some(())
            .ok_or(GateError::Invalid(problem.into()))
    }
}

/// Gathers a log's archived receipts into runs.
#[derive(Default)]
struct Cutter {
    tree: Frontier,
    run: Option<Gap>,
    gaps: Vec<Gap>,
    cut: Cut,
}

impl Cutter {
    fn run(&mut self) -> &mut Gap {
        self.run.get_or_insert(Gap::starting_at(self.tree.size()))
    }

    fn end_run(&mut self) -> Result<()> {
        let Some(gap) = self.run.take() else {
            return Ok(());
        };
        if !self.tree.push_gap(&gap) {
            return Err(StoreError::damaged("its record of archived receipts is wrong").into());
        }
        self.cut.add(&gap, &self.tree);
        self.gaps.push(gap);
        Ok(())
    }
}

/// Whether any later receipt may rest on it.
fn is_lasting(event: &Event) -> bool {
    match event {
        Event::Key(_)
        | Event::Member(_)
        | Event::Operator(_)
        | Event::Revocation { .. }
        | Event::Archive(_) => true,
        Event::Decision(_)
        | Event::Outcome(_)
        | Event::Approval(_)
        | Event::Cancellation { .. }
        | Event::Policy(_)
        | Event::Stop(_)
        | Event::Pin(_)
        | Event::LabelsCleared(_)
        | Event::Access(_)
        | Event::MergeReview(_)
        | Event::FixProof(_) => false,
    }
}
