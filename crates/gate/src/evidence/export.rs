//! Assembling an export from the store.

use std::collections::BTreeSet;
use std::io::Write;
use std::ops::Range;

use portcullis_gate_core::Digest;
use portcullis_receipt::export::{Document, DocumentKind, Writer, citations};
use portcullis_receipt::{Checkpoint, Disclosure, Receipt, Reveal};
use portcullis_store::{Store, StoreError};

use super::STRIDE;
use super::support::supporting;
use crate::error::Result;
use crate::{Desk, GateError};

/// What to export. The default is the whole log, with no argument value.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The receipts, if not all. The key changes, holds, answers and releases that they rest on
    /// are added, so that the export can be audited alone.
    pub receipts: Option<Range<u64>>,
    /// One of those receipts, and which of its call's values to reveal.
    pub disclose: Option<(u64, Reveal)>,
    /// The size of a checkpoint that the verifier holds, and will want to compare.
    pub kept_checkpoint: Option<u64>,
}

impl Desk {
    /// Writes an export. A damaged log is written as it is, so that `verify` can say where the
    /// damage starts, and then reported as an error.
    pub fn export(&self, selection: &Selection, out: impl Write) -> Result<()> {
        let (head, keys) = self.checkpoint_with_keys()?;
        let checkpoint = Checkpoint::unverified(&head.note).map_err(StoreError::damaged)?;
        let size = checkpoint.size;
        let chosen = selection.receipts.clone().unwrap_or(0..size);
        let chosen = chosen.start..chosen.end.min(size);
        if chosen.is_empty() {
            return Err(GateError::Invalid(format!(
                "no receipt is in that range: the log has 0 to {}",
                size - 1
            )));
        }
        let disclose = selection.disclose.as_ref();
        let mut assembly = Assembly {
            store: self.store(),
            disclosure: disclose
                .map(|(seq, reveal)| self.disclosure(*seq, reveal, &chosen))
                .transpose()?,
            support: supporting(self.store(), &chosen)?,
            chosen,
            kept_checkpoint: selection.kept_checkpoint,
            cited: BTreeSet::new(),
            intact: true,
            writer: Writer::new(out, &checkpoint.origin).map_err(GateError::Output)?,
        };
        assembly.write_log(size)?;

        let Assembly {
            mut writer, intact, ..
        } = assembly;
        let intact = intact && checkpoint.describes(writer.tree());
        writer
            .checkpoint(head.note)
            .and_then(|()| writer.seal(&keys))
            .map_err(GateError::Output)?;
        let damage = "its receipts are not those that were signed; `verify` on this export names the first bad one";
        intact
            .then_some(())
            .ok_or_else(|| StoreError::damaged(damage).into())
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

struct Assembly<'a, W> {
    store: &'a Store,
    writer: Writer<W>,
    chosen: Range<u64>,
    support: BTreeSet<u64>,
    disclosure: Option<(u64, Disclosure)>,
    kept_checkpoint: Option<u64>,
    cited: BTreeSet<(DocumentKind, Digest)>,
    intact: bool,
}

impl<W: Write> Assembly<'_, W> {
    /// Writes everything but the last checkpoint. The earlier ones let a verifier forget receipts
    /// as it goes.
    fn write_log(&mut self, size: u64) -> Result<()> {
        let mut start = 0;
        while start < size {
            let furthest = size.min(start + STRIDE);
            let stored = self
                .store
                .checkpoint_within(furthest)?
                .filter(|stored| stored.frontier.size() > start);
            let end = stored
                .as_ref()
                .map_or(furthest, |stored| stored.frontier.size());
            for (seq, receipt) in (start..).zip(self.store.receipts(start..end)?) {
                self.add(seq, &receipt)?;
            }
            if let Some(stored) = stored.filter(|_| end < size && self.chosen.contains(&(end - 1)))
            {
                self.writer
                    .checkpoint(stored.note)
                    .map_err(GateError::Output)?;
            }
            start = end;
        }
        Ok(())
    }

    fn add(&mut self, seq: u64, receipt: &Receipt) -> Result<()> {
        if self.kept_checkpoint == Some(seq) {
            self.writer.end_gap().map_err(GateError::Output)?;
        }
        if !self.chosen.contains(&seq) && !self.support.contains(&seq) {
            self.writer.omit(receipt);
            return Ok(());
        }
        if let Ok(body) = receipt.body() {
            citations(&body.event).try_for_each(|(kind, digest)| self.cite(kind, digest))?;
        }
        self.writer.receipt(receipt).map_err(GateError::Output)?;
        match self.disclosure.take_if(|(of, _)| *of == seq) {
            Some((_, disclosure)) => self
                .writer
                .disclosure(disclosure)
                .map_err(GateError::Output),
            None => Ok(()),
        }
    }

    fn cite(&mut self, kind: DocumentKind, digest: Digest) -> Result<()> {
        if !self.cited.insert((kind, digest)) {
            return Ok(());
        }
        match self
            .store
            .document(digest)?
            .and_then(|stored| String::from_utf8(stored.bytes).ok())
        {
            Some(text) => self
                .writer
                .document(Document { kind, digest, text })
                .map_err(GateError::Output),
            None => {
                self.intact = false;
                Ok(())
            }
        }
    }
}
