//! Copying a whole store into an empty one, of either kind.

use std::collections::BTreeMap;

use portcullis_gate_core::{Decimal, Digest, Millis};

use crate::sql::digest;
use crate::{Result, Store, StoreError, Tx};

impl Store {
    /// Copies every table, as it is at one moment, into a store that has no receipt. One of the two
    /// must be a SQLite file. Nothing shows there until the transaction is committed.
    pub fn copy_into<'a>(&self, target: &'a mut Store) -> Result<Tx<'a>> {
        let file = if self.is_fleet() { &*target } else { self };
        let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'";
        let tables: Vec<String> = file.all(sql, (), |row| row.get(0))?;
        let tx = target.begin_bulk()?;
        if tx.exists("SELECT 1 FROM receipts LIMIT 1", ())? {
            return Err(StoreError::Refused(
                "to be filled, as it has receipts already",
            ));
        }
        self.snapshot(|source| {
            for table in &tables {
                tx.execute(&format!("DELETE FROM {table}"), ())?;
                source
                    .backend
                    .run(&format!("SELECT * FROM {table}"), &[], &mut |row| {
                        let cells = (0..row.width()).map(|column| row.cell(column));
                        tx.backend.insert(table, "", cells.collect::<Result<_>>()?)
                    })?;
            }
            Ok::<_, StoreError>(())
        })?;
        Ok(tx)
    }

    /// Makes a SQLite file refuse every new receipt, also from gates that have it open, or accept
    /// them again.
    pub fn set_retired(&mut self, retired: bool) -> Result<()> {
        let tx = self.begin_bulk()?;
        tx.backend.define(match retired {
            true => {
                "CREATE TRIGGER IF NOT EXISTS retired BEFORE INSERT ON receipts BEGIN
                 SELECT raise(FAIL, 'it is moving to PostgreSQL; restart the gate once `portcullis store move` has finished'); END"
            }
            false => "DROP TRIGGER IF EXISTS retired",
        })?;
        tx.commit()
    }
}

impl Tx<'_> {
    /// Adds the totals of the limit `from` to those of `into`, moment by moment.
    pub fn merge_totals(&self, from: Digest, into: Digest) -> Result<()> {
        let sql =
            "DELETE FROM charges WHERE counter IN (?, ?) RETURNING part, time, counter, total, seq";
        let mut rows = self.all(sql, [from.0, into.0], |row| {
            let total: Decimal = row.get::<String>(3)?.parse().map_err(StoreError::damaged)?;
            Ok((
                digest(row, 0)?,
                row.get::<Millis>(1)?,
                digest(row, 2)?,
                total,
                row.get::<u64>(4)?,
            ))
        })?;
        rows.sort();
        let (mut latest, mut merged) = (BTreeMap::<Digest, [Decimal; 2]>::new(), BTreeMap::new());
        for (part, time, limit, total, seq) in rows {
            let [first, second] = latest.entry(part).or_default();
            *(if limit == from {
                &mut *first
            } else {
                &mut *second
            }) = total;
            merged.insert((part, time), (&*first + &*second, seq));
        }
        merged
            .into_iter()
            .try_for_each(|((part, time), (total, seq))| {
                self.insert(
                    "charges",
                    "",
                    (into.0, part.0, time, total.to_string(), seq),
                )
            })
    }

    /// Forgets the holds that could still be released.
    pub fn drop_open_holds(&self) -> Result<()> {
        self.execute(
            "DELETE FROM holds WHERE state IN ('pending', 'approved')",
            (),
        )
    }
}
