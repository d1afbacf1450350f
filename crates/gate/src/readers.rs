//! A gate's connections for reading, apart from the one that commits.

use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use portcullis_store::{DEADLINE, Store};

use crate::Home;
use crate::error::{GateError, Result};

/// At most `N` connections, each made when it is first needed.
pub(crate) struct Readers<const N: usize> {
    home: Home,
    slots: [Mutex<Option<Store>>; N],
    turn: AtomicUsize,
}

impl<const N: usize> Readers<N> {
    pub fn new(home: Home) -> Self {
        Self {
            home,
            slots: std::array::from_fn(|_| Mutex::default()),
            turn: AtomicUsize::default(),
        }
    }

    pub fn read<T>(&self, read: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        let in_turn = || {
            self.slots
                .get(self.turn.fetch_add(1, Ordering::Relaxed) % N)?
                .try_lock_for(DEADLINE)
        };
        let slot = self.slots.iter().find_map(Mutex::try_lock).or_else(in_turn);
        let mut slot = slot.ok_or_else(|| {
            GateError::Uncommitted("no connection to the store came free in time".into())
        })?;
        read(match &mut *slot {
            Some(store) => store,
            unopened => unopened.insert(self.home.connect()?),
        })
    }
}
