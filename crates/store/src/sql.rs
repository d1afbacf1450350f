//! The few shapes of query that the tables need, in SQL that both back ends take.

use portcullis_gate_core::Digest;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::value::{Param, Params, Row, Value};
use crate::{Result, Store, StoreError};

impl Store {
    pub(crate) fn execute(&self, sql: &str, params: impl Params) -> Result<()> {
        self.change(sql, params).map(drop)
    }

    /// Runs a statement and counts the rows that it changed.
    pub(crate) fn change(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.backend.run(sql, &params.values(), &mut |_| Ok(()))
    }

    pub(crate) fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.one(sql, params, |_| Ok(()))?.is_some())
    }

    /// The row of a statement that gives at most one.
    pub(crate) fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, read)?.pop())
    }

    pub(crate) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        mut read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.backend.run(sql, &params.values(), &mut |row| {
            read(row).map(|row| rows.push(row))
        })?;
        Ok(rows)
    }

    /// The rows of a statement for each of many keys, which it tests as `= ?1`. `rest` are its
    /// other parameters. It costs one round trip.
    pub(crate) fn for_keys<T>(
        &self,
        sql: &str,
        keys: &[impl Param],
        rest: impl Params,
        mut read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        if !keys.is_empty() {
            let keys: Vec<_> = keys.iter().map(Param::value).collect();
            self.backend
                .run_for_keys(sql, &keys, &rest.values(), &mut |row| {
                    read(row).map(|row| rows.push(row))
                })?;
        }
        Ok(rows)
    }

    /// Adds a whole row. Rows may travel together, so a failure can show at a later statement.
    /// Within a transaction, an `on_conflict` that updates may meet each key only once.
    pub(crate) fn insert(&self, table: &str, on_conflict: &str, row: impl Params) -> Result<()> {
        self.backend.insert(table, on_conflict, row.values())
    }
}

pub(crate) fn digest(row: &Row<'_>, column: usize) -> Result<Digest> {
    Ok(Digest(row.get(column)?))
}

pub(crate) fn from_json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> Result<T> {
    let Value::Text(text) = row.cell(column)? else {
        return Err(StoreError::damaged("a record is not text"));
    };
    serde_json::from_str(&text).map_err(StoreError::damaged)
}

pub(crate) fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(StoreError::damaged)
}
