//! The fleet's other gates, and their policies as the store has them.

use std::collections::{BTreeMap, BTreeSet};

use portcullis_gate::{Desk, GateStatus};
use portcullis_gate_core::{Digest, Policy};
use portcullis_store::{LoadRecord, Tally};

use super::Result;
use super::figures::meters;
use super::policies::hits;
use super::versions::recorded;
use crate::model::{Figures, Member, Meter, Mistake, Standing, Watched};

/// The policies that other gates enforce now, each loaded once.
#[derive(Default)]
pub(super) struct Fleet(BTreeMap<Digest, Policy>);

impl Fleet {
    pub fn add_to(&mut self, figures: &mut Figures, desk: &Desk, tallies: &[Tally]) -> Result<()> {
        if !desk.store().is_fleet() {
            return Ok(());
        }
        let gates = desk.gates()?;
        let mut known = std::mem::take(&mut self.0);
        for (record, elsewhere) in versions_elsewhere(&gates, desk.log()) {
            let mut watched = described(record, elsewhere);
            if let Some(digest) = record.load.policy {
                let load = || Policy::from_source(&recorded(desk, digest)?).ok();
                let policy = self.0.remove(&digest).or_else(|| known.remove(&digest));
                self.0.extend(policy.or_else(load).map(|it| (digest, it)));
                match self.0.get(&digest) {
                    Some(policy) => {
                        watched.source = policy.source.clone();
                        watched.rules = hits(policy, &[digest].into(), tallies);
                        add_meters(&mut figures.limits, meters(desk, &watched.label(), policy)?);
                    }
                    None => watched.mistakes.push(mistake(
                        "its stored text is missing, changed or of a newer release",
                    )),
                }
            }
            figures.policies.push(watched);
        }
        if gates.len() > 1 {
            figures.gates = compared(gates);
        }
        Ok(())
    }
}

/// Adds to `own` the limits that only the fleet's other gates have.
pub fn meters_elsewhere(desk: &Desk, own: Vec<Meter>) -> Result<Vec<Meter>> {
    let mut figures = Figures {
        limits: own,
        ..Figures::default()
    };
    Fleet::default().add_to(&mut figures, desk, &[])?;
    Ok(figures.limits)
}

/// Each version of each path, with the gates that have it.
fn versions_elsewhere(gates: &[GateStatus], own: u32) -> Vec<(&LoadRecord, Vec<String>)> {
    let mut versions = BTreeMap::new();
    for gate in gates.iter().filter(|gate| gate.log != own) {
        for record in &gate.policies {
            let version = (&record.load.path, record.load.policy, &record.load.error);
            let (_, names) = versions.entry(version).or_insert((record, Vec::new()));
            names.push(gate.name.clone());
        }
    }
    versions.into_values().collect()
}

fn described(record: &LoadRecord, elsewhere: Vec<String>) -> Watched {
    Watched {
        name: record.load.path.clone(),
        elsewhere,
        digest: record.load.policy,
        digests: record.load.policy.into_iter().collect(),
        mistakes: record
            .load
            .error
            .as_deref()
            .map(mistake)
            .into_iter()
            .collect(),
        loads: vec![record.clone()],
        ..Watched::default()
    }
}

fn mistake(message: &str) -> Mistake {
    Mistake {
        message: message.into(),
        at: None,
    }
}

/// A fleet's limits share their totals by id, so the same terms need only one gauge.
fn add_meters(known: &mut Vec<Meter>, more: Vec<Meter>) {
    for meter in more {
        let terms = |it: &Meter| (it.id.clone(), it.max.clone(), it.per, it.over);
        if known.iter().all(|other| terms(other) != terms(&meter)) {
            known.push(meter);
        }
    }
}

fn compared(gates: Vec<GateStatus>) -> Vec<Member> {
    let digests = |gate: &GateStatus| -> Option<BTreeSet<Digest>> {
        gate.policies.iter().map(|it| it.load.policy).collect()
    };
    let mut counts = BTreeMap::<_, usize>::new();
    for set in gates.iter().filter_map(digests).filter(|it| !it.is_empty()) {
        *counts.entry(set).or_default() += 1;
    }
    let most = counts.values().copied().max();
    counts.retain(|_, count| Some(*count) == most);
    let member = |status| Member {
        standing: match digests(&status) {
            None => Standing::Broken,
            Some(set) if set.is_empty() => Standing::Idle,
            Some(set) if counts.len() == 1 && counts.contains_key(&set) => Standing::Agrees,
            Some(_) => Standing::Differs,
        },
        status,
    };
    gates.into_iter().map(member).collect()
}
