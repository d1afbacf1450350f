//! The memory of a counterexample's session, gathered as its values are chosen.

use std::collections::{BTreeMap, BTreeSet};

use portcullis_gate_core::Memory;

use super::term::{Needs, Variable};

/// Each source that matters to one value, and whether it must have given it.
pub type Trust<'a> = Vec<(&'a str, bool)>;

pub struct Session {
    pub memory: Memory,
    /// The values that each source must not have given.
    withheld: Memory,
}

impl Session {
    /// A session with the labels that are needed, and no values yet.
    pub fn labelled(labels: &BTreeMap<String, Variable>, needs: &Needs) -> Self {
        let wanted = needed(labels, needs).into_iter().filter(|(_, has)| *has);
        Self {
            memory: Memory {
                labels: wanted.map(|(name, _)| name.to_owned()).collect(),
                ..Memory::default()
            },
            withheld: Memory::default(),
        }
    }

    /// The values that earlier choices have settled the other way.
    pub fn unfit(&self, trust: &Trust<'_>) -> BTreeSet<String> {
        let opposite = |(source, given): &(&str, bool)| {
            let settled = if *given { &self.withheld } else { &self.memory };
            settled.values.get(*source)
        };
        let values = trust.iter().filter_map(opposite).flatten();
        values.cloned().collect()
    }

    pub fn settle(&mut self, trust: &Trust<'_>, value: &str) {
        for (source, given) in trust {
            if *given {
                self.memory.add(source, value);
            } else {
                self.withheld.add(source, value);
            }
        }
    }
}

/// The flags that matter, by name, and what each must be.
pub fn needed<'a>(flags: &'a BTreeMap<String, Variable>, needs: &Needs) -> Vec<(&'a str, bool)> {
    let need = |(name, flag): (&'a String, &Variable)| Some((name.as_str(), needs.flag(*flag)?));
    flags.iter().filter_map(need).collect()
}
