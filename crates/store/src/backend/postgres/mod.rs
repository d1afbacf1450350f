//! The store on a PostgreSQL server. Gates write side by side, under advisory locks.

mod address;
mod dialect;
mod link;
mod news;
mod session;

use std::cell::{Cell, RefCell};
use std::error::Error;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use portcullis_gate_core::{Digest, Millis};
use tokio_postgres::types::ToSql;

use self::session::Session;
use super::{Backend, Purpose, Visit};
use crate::value::{Column, Value};
use crate::{FORMAT_VERSION, MAX_CLOCK_SKEW, Result, StoreError, Topic};

/// The most rows, and about the most bytes, that wait to be sent together.
const BATCH_ROWS: usize = 1024;
const BATCH_BYTES: usize = 8 << 20;

/// Each lock is named after a table, so that stores in one database do not share it.
const COMMON_LOCK: &str = "'holds'::regclass::integer, 0";
const CONSOLE_LOCK: &str = "'holds'::regclass::integer, 1";

#[derive(Debug)]
pub(crate) struct Postgres {
    session: Session,
    unsent: RefCell<Vec<Batch>>,
    announced_at: Cell<Option<Instant>>,
}

/// Rows for one table.
#[derive(Debug)]
struct Batch {
    table: String,
    on_conflict: String,
    rows: Vec<Vec<Value<'static>>>,
    bytes: usize,
}

impl Postgres {
    pub fn connect(url: &str) -> Result<Self> {
        let backend = Self {
            session: Session::new(url)?,
            unsent: RefCell::default(),
            announced_at: Cell::default(),
        };
        if backend.scalar::<String>("SELECT current_setting('fsync')")? != "on" {
            return Err(StoreError::Refused(
                "a server with `fsync = off`, which could lose a receipt",
            ));
        }
        Ok(backend)
    }

    fn scalar<T: Column + Default>(&self, sql: &str) -> Result<T> {
        let mut value = T::default();
        self.session
            .query(sql, &[], &mut |row| row.get(0).map(|cell| value = cell))?;
        Ok(value)
    }

    /// Sends the waiting rows of the tables that `is_needed` picks.
    fn send(&self, is_needed: impl Fn(&Batch) -> bool) -> Result<()> {
        let batches: Vec<_> = self
            .unsent
            .borrow_mut()
            .extract_if(.., |batch| is_needed(batch))
            .collect();
        for Batch {
            table,
            on_conflict,
            rows,
            ..
        } in batches
        {
            let kinds = self
                .session
                .column_types(&format!("SELECT * FROM {table}"))?;
            let arrays: Vec<_> = kinds.iter().map(|kind| format!("?::{kind}[]")).collect();
            let columns: Vec<Vec<_>> = (0..kinds.len())
                .map(|column| rows.iter().map(|row| row.get(column)).collect())
                .collect();
            let sql = format!(
                "INSERT INTO {table} SELECT * FROM unnest({}) {on_conflict}",
                arrays.join(", ")
            );
            self.session
                .query(&sql, &borrowed(&columns), &mut |_| Ok(()))?;
        }
        Ok(())
    }

    fn query(&self, sql: &str, params: &[&(dyn ToSql + Sync)], visit: Visit<'_>) -> Result<usize> {
        self.send(|batch| sql.contains(&batch.table))?;
        self.session.query(sql, params, visit)
    }
}

impl Backend for Postgres {
    fn run(&self, sql: &str, params: &[Value<'_>], visit: Visit<'_>) -> Result<usize> {
        self.query(sql, &borrowed(params), visit)
    }

    fn run_for_keys(
        &self,
        sql: &str,
        keys: &[Value<'_>],
        rest: &[Value<'_>],
        visit: Visit<'_>,
    ) -> Result<()> {
        let mut params = borrowed(rest);
        params.insert(0, &keys);
        self.query(&sql.replace("= ?1", "= ANY(?1)"), &params, visit)
            .map(drop)
    }

    fn insert(&self, table: &str, on_conflict: &str, row: Vec<Value<'_>>) -> Result<()> {
        let length = |value: &Value<'_>| {
            if let Value::Bytes(bytes) = value {
                bytes.len()
            } else {
                0
            }
        };
        let bytes = row.iter().map(length).sum();
        let row = row.into_iter().map(Value::into_owned).collect();
        self.send(|batch| {
            batch.table == table
                && (batch.on_conflict != on_conflict
                    || batch.rows.len() >= BATCH_ROWS
                    || batch.bytes >= BATCH_BYTES)
        })?;
        let mut unsent = self.unsent.borrow_mut();
        match unsent.iter_mut().find(|batch| batch.table == table) {
            Some(batch) => {
                batch.rows.push(row);
                batch.bytes += bytes;
            }
            None => unsent.push(Batch {
                table: table.into(),
                on_conflict: on_conflict.into(),
                rows: vec![row],
                bytes,
            }),
        }
        Ok(())
    }

    fn begin(&self, purpose: Purpose) -> Result<()> {
        // What is read after a lock is taken must include its last holder's commit.
        let script = match purpose {
            Purpose::Write => "BEGIN ISOLATION LEVEL READ COMMITTED",
            Purpose::Snapshot => {
                "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0"
            }
            Purpose::Bulk => {
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '1min';
                 SELECT pg_advisory_xact_lock(hashtext('portcullis'), hashtext(current_schema()))"
            }
        };
        self.session.begin(purpose, script)
    }

    fn commit(&self, news: Topic) -> Result<()> {
        self.send(|_| true)?;
        // After a failed statement, a bare COMMIT would roll back and report no error.
        self.session.script("SELECT; COMMIT")?;
        self.session.end();
        if news == Topic::Answers {
            self.session.announce(Topic::Answers);
        }
        if self
            .announced_at
            .get()
            .is_none_or(|at| at.elapsed() >= news::QUIET)
        {
            self.session.announce(Topic::Anything);
            self.announced_at.set(Some(Instant::now()));
        }
        Ok(())
    }

    fn roll_back(&self) {
        self.unsent.take();
        self.session.roll_back();
    }

    fn lock(&self, log: u32, keys: &[Digest]) -> Result<()> {
        // Everyone locks in one order, so nobody deadlocks. Logs have the negative numbers.
        let number = |Digest([a, b, c, d, ..]): &Digest| {
            i64::from(u32::from_be_bytes([*a, *b, *c, *d]) >> 1)
        };
        let mut locks: Vec<_> = keys
            .iter()
            .map(number)
            .chain([-1 - i64::from(log)])
            .collect();
        locks.sort_unstable();
        let sql = "SELECT (SELECT count(pg_advisory_xact_lock('receipts'::regclass::integer, key::integer))
                           FROM unnest(?::bigint[]) AS key),
                          version, (extract(epoch FROM statement_timestamp()) * 1000)::bigint
                   FROM portcullis_format";
        let (sent, mut answer) = (system_time(), None);
        self.session.query(sql, &[&locks], &mut |row| {
            answer = Some((row.get::<usize>(1)?, row.get::<Millis>(2)?));
            Ok(())
        })?;
        let (version, server_time) =
            answer.ok_or_else(|| StoreError::damaged("its format has no version"))?;
        if version != FORMAT_VERSION {
            return Err(StoreError::Newer(version));
        }
        if !(sent - MAX_CLOCK_SKEW..=system_time() + MAX_CLOCK_SKEW).contains(&server_time) {
            return Err(StoreError::Clock((server_time - sent).abs() / 1000));
        }
        Ok(())
    }

    fn lock_common(&self, wait: bool) -> Result<bool> {
        let sql = match wait {
            true => format!("SELECT count(pg_advisory_xact_lock({COMMON_LOCK}))"),
            false => format!("SELECT pg_try_advisory_xact_lock({COMMON_LOCK})::integer"),
        };
        Ok(self.scalar::<i64>(&sql)? == 1)
    }

    fn version(&self) -> Result<usize> {
        let tables = "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'portcullis_format'";
        match self.scalar::<i64>(tables)? {
            0 => Ok(0),
            _ => self.scalar("SELECT version FROM portcullis_format"),
        }
    }

    fn set_version(&self, version: usize) -> Result<()> {
        self.session.script(&format!(
            "CREATE TABLE IF NOT EXISTS portcullis_format (version BIGINT NOT NULL);
             DELETE FROM portcullis_format; INSERT INTO portcullis_format VALUES ({version})"
        ))
    }

    fn define(&self, script: &str) -> Result<()> {
        self.session.script(&dialect::script(script))
    }

    fn generation(&self, topic: Topic) -> Result<i64> {
        self.session
            .keep(format!("LISTEN {}", news::channel(topic)))?;
        Ok(self.session.news.generation())
    }

    fn is_fleet(&self) -> bool {
        true
    }

    fn attend(&self) -> Result<()> {
        self.session
            .keep(format!("SELECT pg_advisory_lock_shared({CONSOLE_LOCK})"))
    }

    fn is_attended(&self) -> Result<bool> {
        // A console's lock is shared; another gate that is only asking holds an exclusive one.
        let sql = format!(
            "SELECT CASE WHEN pg_try_advisory_xact_lock({CONSOLE_LOCK}) THEN 0
                         ELSE pg_try_advisory_xact_lock_shared({CONSOLE_LOCK})::integer END"
        );
        Ok(self.scalar::<i64>(&sql)? == 1)
    }
}

fn borrowed<T: ToSql + Sync>(values: &[T]) -> Vec<&(dyn ToSql + Sync)> {
    values.iter().map(|value| value as _).collect()
}

fn system_time() -> Millis {
    let span = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    span.as_millis().try_into().unwrap_or_default()
}

/// A server's `DETAIL` is left out, as it may quote a row with argument values.
fn explain(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

fn failed(error: tokio_postgres::Error) -> StoreError {
    StoreError::Postgres(explain(&error))
}
