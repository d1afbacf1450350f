//! A connection that is made anew when it breaks, though never in the middle of a transaction.

use std::cell::{Cell, Ref, RefCell};
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use futures_util::{FutureExt, TryStreamExt};
use tokio_postgres::types::{ToSql, Type};

use super::address::Address;
use super::failed;
use super::link::{Link, wait};
use super::news::{News, channel};
use crate::backend::{Purpose, Visit};
use crate::{DEADLINE, Result, StoreError, Topic};

#[derive(Debug)]
pub(super) struct Session {
    pub news: Arc<News>,
    address: Address,
    link: RefCell<Option<Link>>,
    /// The link missed a deadline, so what it is doing is unknown.
    is_stuck: Cell<bool>,
    transaction: Cell<Option<(Purpose, Instant)>>,
    /// Statements whose effect lasts as long as a connection, and which a new one repeats.
    standing: RefCell<Vec<String>>,
}

impl Session {
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self {
            news: Arc::default(),
            address: Address::parse(url)?,
            link: RefCell::default(),
            is_stuck: Cell::new(false),
            transaction: Cell::default(),
            standing: RefCell::default(),
        })
    }

    /// A write has one deadline for all its statements. Anything else has one for each answer.
    fn deadline(&self) -> Instant {
        match self.transaction.get() {
            Some((Purpose::Write, began)) => began + DEADLINE,
            Some((Purpose::Bulk, _)) => Instant::now() + 120 * DEADLINE,
            Some((Purpose::Snapshot, _)) | None => Instant::now() + DEADLINE,
        }
    }

    fn link(&self) -> Result<Ref<'_, Link>> {
        let usable = || {
            Ref::filter_map(self.link.borrow(), Option::as_ref)
                .ok()
                .filter(|link| !self.is_stuck.get() && !link.client.is_closed())
        };
        if usable().is_none() && self.transaction.get().is_none() {
            self.reconnect()?;
        }
        usable().ok_or_else(|| StoreError::Postgres("the connection was lost".into()))
    }

    fn reconnect(&self) -> Result<()> {
        self.disconnect();
        let deadline = self.deadline();
        let link = Link::open(&self.address, Arc::clone(&self.news), deadline)?;
        for statement in self.standing.borrow().iter() {
            wait(link.client.batch_execute(statement), deadline)?.map_err(failed)?;
        }
        // Whatever was announced in the meantime went unheard.
        self.news.hear();
        if let Ok(mut current) = self.link.try_borrow_mut() {
            *current = Some(link);
            self.is_stuck.set(false);
        }
        Ok(())
    }

    fn disconnect(&self) {
        if let Ok(mut link) = self.link.try_borrow_mut() {
            *link = None;
        }
    }

    fn answer<T>(
        &self,
        request: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        wait(request, self.deadline())
            .inspect_err(|_| self.is_stuck.set(true))?
            .map_err(failed)
    }

    pub fn query(
        &self,
        sql: &str,
        params: &[&(dyn ToSql + Sync)],
        visit: Visit<'_>,
    ) -> Result<usize> {
        let link = self.link()?;
        let statement = self.answer(link.statement(sql))?;
        let mut rows =
            pin!(self.answer(link.client.query_raw(&statement, params.iter().copied()))?);
        while let Some(row) = self.answer(rows.try_next())? {
            visit(&row)?;
        }
        Ok(rows
            .rows_affected()
            .unwrap_or(0)
            .try_into()
            .unwrap_or(usize::MAX))
    }

    pub fn column_types(&self, sql: &str) -> Result<Vec<Type>> {
        let statement = self.answer(self.link()?.statement(sql))?;
        Ok(statement
            .columns()
            .iter()
            .map(|column| column.type_().clone())
            .collect())
    }

    pub fn script(&self, script: &str) -> Result<()> {
        self.answer(self.link()?.client.batch_execute(script))
    }

    /// Has a statement hold on this connection and on every later one.
    pub fn keep(&self, statement: String) -> Result<()> {
        if self.standing.borrow().contains(&statement) {
            return self.link().map(drop);
        }
        self.script(&statement)?;
        self.standing.borrow_mut().push(statement);
        Ok(())
    }

    /// Notifies listeners, and waits for no answer: they look now and then in any case.
    pub fn announce(&self, topic: Topic) {
        if let Some(link) = &*self.link.borrow() {
            link.client
                .batch_execute(&format!("NOTIFY {}", channel(topic)))
                .now_or_never();
        }
    }

    pub fn begin(&self, purpose: Purpose, script: &str) -> Result<()> {
        if self.transaction.get().is_some() {
            return Err(StoreError::Refused("a transaction inside another"));
        }
        let began = Instant::now();
        self.link()?;
        self.transaction.set(Some((purpose, began)));
        self.script(script).inspect_err(|_| self.roll_back())
    }

    pub fn end(&self) {
        self.transaction.set(None);
    }

    pub fn roll_back(&self) {
        // The server rolls back when the connection closes.
        if self.transaction.get().is_some() && self.script("ROLLBACK").is_err() {
            self.is_stuck.set(true);
            self.disconnect();
        }
        self.end();
    }
}
