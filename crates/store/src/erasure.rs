//! Forgetting argument values and nonces once they have expired.

use std::ops::Range;

use portcullis_gate_core::Millis;
use portcullis_receipt::place;

use crate::{MAX_CLOCK_SKEW, Result, Tx};

/// A gate that has signed no checkpoint for this long may be gone.
const IDLE: Millis = 60 * 60 * 1000;

/// How many old nonces go for each new one.
const NONCE_TURNOVER: usize = 8;

impl Tx<'_> {
    /// Has the values kept beside these receipts erased when they expire.
    pub fn schedule_erasure(&self, range: Range<u64>) -> Result<()> {
        self.lock_common()?;
        self.execute(
            "INSERT INTO expiries
             SELECT kept_until, seq FROM receipts WHERE seq >= ? AND seq < ? AND kept_until IS NOT NULL
             ON CONFLICT DO NOTHING",
            [range.start, range.end],
        )
    }

    /// A gate schedules its erasures when it signs a checkpoint, which one that has been shut down
    /// never does. This does it for one such gate, picked by the time.
    pub fn schedule_erasure_for_idle_gates(&self, now: Millis) -> Result<()> {
        let logs: Option<Millis> =
            self.one("SELECT max(number) + 1 FROM logs", (), |row| row.get(0))?;
        let log = logs
            .and_then(|logs| now.checked_rem(logs)?.try_into().ok())
            .unwrap_or_default();
        let places = place::all(log);
        let (covered, signed_at) = self.checkpointed(log)?.unwrap_or((places.start, 0));
        if now.saturating_sub(signed_at) > IDLE {
            self.schedule_erasure(covered..places.end)?;
        }
        Ok(())
    }

    /// Carries out at most `batch` erasures that are due, in any log, and says how many. It leaves
    /// them for later rather than wait for another gate.
    pub fn erase_expired(&self, now: Millis, batch: usize) -> Result<usize> {
        if !self.exists("SELECT 1 FROM expiries WHERE until <= ? LIMIT 1", [now])?
            || !self.take_common_lock(false)?
        {
            return Ok(0);
        }
        // With a bare parameter for its limit, SQLite would compile the statement anew each time.
        let due: Vec<u64> = self.all(
            "DELETE FROM expiries WHERE (until, seq) IN
               (SELECT until, seq FROM expiries WHERE until <= ?1 ORDER BY until LIMIT ?2 + 0)
             RETURNING seq",
            (now, batch),
            |row| row.get(0),
        )?;
        // An approval may have put the date back since.
        let sql = "UPDATE receipts SET kept = NULL, kept_until = NULL WHERE seq = ?1 AND kept_until <= ?2";
        self.for_keys(sql, &due, [now], |_| Ok(()))?;
        Ok(due.len())
    }

    /// Forgets some stale nonces for each one that this transaction claimed.
    pub fn forget_nonces(&self, now: Millis) -> Result<()> {
        let most = self.memo().claimed_nonces * NONCE_TURNOVER;
        if most == 0 || !self.take_common_lock(false)? {
            return Ok(());
        }
        // A gate whose clock is behind still accepts them for a while.
        self.execute(
            "DELETE FROM nonces WHERE nonce IN (SELECT nonce FROM nonces WHERE until < ?1 LIMIT ?2 + 0)",
            (now.saturating_sub(2 * MAX_CLOCK_SKEW), most),
        )
    }
}
