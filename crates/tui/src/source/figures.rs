//! Reading totals, limits and changed definitions.

use portcullis_gate::Desk;
use portcullis_gate_core::{Digest, Policy, json};
use portcullis_receipt::event::Decision;
use portcullis_store::{Pin, StoreError};

use super::Result;
use super::fleet::Fleet;
use super::policies::Policies;
use super::shadows::Shadows;
use super::versions::Versions;
use crate::model::{Change, Figures, Meter};

/// What is kept from one reading of the figures to the next.
pub(super) struct Watch {
    pub policies: Policies,
    pub shadows: Shadows,
    pub versions: Versions,
    fleet: Fleet,
}

impl Watch {
    pub fn new(policies: Policies) -> Self {
        Self {
            policies,
            shadows: Shadows::default(),
            versions: Versions::default(),
            fleet: Fleet::default(),
        }
    }

    pub fn figures(&mut self, desk: &Desk) -> Result<Figures> {
        self.policies.discover(desk)?;
        let (tallies, _) = desk.tallies()?;
        let mut figures = Figures {
            policies: self.policies.describe(desk, &tallies)?,
            changes: changes(desk)?,
            shadows: self.shadows.read(desk, self.policies.names())?,
            ..Figures::default()
        };
        for tally in &tallies {
            *figures.totals.entry(tally.effect).or_default() += tally.count;
        }
        for (name, policy) in self.policies.loaded() {
            figures.limits.extend(meters(desk, name, policy)?);
        }
        self.fleet.add_to(&mut figures, desk, &tallies)?;
        Ok(figures)
    }
}

/// The limits of the policy at the path `name`, with their running totals.
pub fn meters(desk: &Desk, name: &str, policy: &Policy) -> Result<Vec<Meter>> {
    let mut meters = Vec::new();
    for limit in &policy.limits {
        meters.push(Meter {
            policy: name.into(),
            id: limit.id.clone(),
            sum: limit.total.sum.as_ref().map(|keys| keys.join(".")),
            max: limit.total.max.clone(),
            per: limit.total.per,
            over: limit.over,
            gauges: desk.gauges(name, limit)?,
        });
    }
    Ok(meters)
}

/// The tools whose definitions wait to be accepted.
pub fn changes(desk: &Desk) -> Result<Vec<Change>> {
    let pins = desk.store().changed_pins()?;
    pins.into_iter().map(|pin| change(desk, pin)).collect()
}

/// The change from a call's pinned definition to the one that it was held under, which need not be
/// the one on offer now.
pub(super) fn change_to(desk: &Desk, call: &Decision, offered: Digest) -> Result<Option<Change>> {
    let server = call.server.as_deref().unwrap_or_default();
    let tool = call.tool.as_deref().unwrap_or_default();
    let pin = desk.store().pin(server, tool)?;
    pin.filter(|pin| pin.pinned != offered)
        .map(|pin| change(desk, Pin { offered, ..pin }))
        .transpose()
}

fn change(desk: &Desk, pin: Pin) -> Result<Change> {
    Ok(Change {
        pinned: definition(desk, pin.pinned)?,
        offered: definition(desk, pin.offered)?,
        pin,
    })
}

fn definition(desk: &Desk, digest: Digest) -> Result<String> {
    let document = desk.store().document(digest)?;
    let bytes = document
        .ok_or_else(|| StoreError::damaged(format!("definition {} is gone", digest.short())))?
        .bytes;
    Ok(match json::parse(&bytes) {
        Ok(value) => format!("{value:#}\n"),
        Err(_) => String::from_utf8_lossy(&bytes).into(),
    })
}
