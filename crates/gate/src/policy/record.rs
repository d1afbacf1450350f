//! Noting in the store which policy is in force, and who enforces it.

use portcullis_receipt::Event;
use portcullis_store::{Enforcer, StoreError};
use rustix::process::{Pid, test_kill_process};

use super::Snapshot;
use crate::error::Result;
use crate::ledger::Ledger;

impl Ledger<'_> {
    /// Records a load, unless the policy's last load had the same result.
    pub fn record_load(&mut self, snapshot: &Snapshot, name: &str, pid: u32) -> Result<()> {
        self.tx.lock_common()?;
        snapshot
            .settings
            .iter()
            .try_for_each(|path| self.tx.add_policy_file(path))?;
        let mut enforcers = self.tx.enforcers()?;
        enforcers.retain(|enforcer| enforcer.log == self.log);
        for ended in enforcers.iter().filter(|enforcer| !is_alive(enforcer)) {
            self.tx.remove_enforcer(ended)?;
        }
        if pid != 0
            || !enforcers.iter().any(|enforcer| {
                enforcer.path == snapshot.name && enforcer.pid == std::process::id()
            })
        {
            self.tx.add_enforcer(&Enforcer {
                log: self.log,
                path: snapshot.name.clone(),
                name: name.into(),
                pid,
            })?;
        }
        if self
            .tx
            .latest_load(self.log, &snapshot.name)?
            .is_some_and(|last| last.load == snapshot.load)
        {
            return Ok(());
        }
        if let (Ok(policy), Some(digest)) = (&snapshot.policy, snapshot.digest()) {
            self.tx.add_document(
                digest,
                "policy",
                &serde_json::to_vec(&policy.source).map_err(StoreError::damaged)?,
            )?;
        }
        let appended = self.append(Event::Policy(snapshot.load.clone()), None)?;
        Ok(self
            .tx
            .add_policy_load(appended.seq, self.now, &snapshot.load)?)
    }
}

/// One that starts afresh for each call has no process to end.
pub(crate) fn is_alive(enforcer: &Enforcer) -> bool {
    let pid = enforcer.pid.try_into().ok().and_then(Pid::from_raw);
    pid.is_none_or(|pid| test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}
