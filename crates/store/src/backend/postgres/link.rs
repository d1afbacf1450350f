//! One connection to the server, on which nothing waits past a deadline.
//!
//! A thread of its own drives the socket. So it hears notifications, and the server going away,
//! while nobody is asking, and callers need no async runtime and may be inside one.

use std::cell::RefCell;
use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Instant;

use tokio::sync::oneshot;
use tokio_postgres::{AsyncMessage, Client, Statement};

use super::address::Address;
use super::news::News;
use super::{dialect, failed};
use crate::{DEADLINE, Result, StoreError};

#[derive(Debug)]
pub(super) struct Link {
    pub client: Client,
    statements: RefCell<HashMap<String, Statement>>,
    /// Dropping it closes the socket, even if the server is silent.
    _open: oneshot::Sender<()>,
}

impl Link {
    pub fn open(address: &Address, news: Arc<News>, deadline: Instant) -> Result<Self> {
        let (config, tls) = (address.config.clone(), address.tls()?);
        let (open, closed) = oneshot::channel();
        let (connected, client) = oneshot::channel();
        let drive = async move {
            let mut connection = match config.connect(tls).await {
                Ok((client, connection)) => connected.send(Ok(client)).ok().map(|()| connection)?,
                Err(error) => return connected.send(Err(error)).ok(),
            };
            while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await
            {
                if matches!(message, AsyncMessage::Notification(_)) {
                    news.hear();
                }
            }
            None
        };
        thread::Builder::new()
            .name("postgres".into())
            .spawn(move || {
                let runtime = tokio::runtime::Builder::new_current_thread()
                    .enable_all()
                    .build()
                    .ok()?;
                runtime.block_on(async {
                    tokio::select! { ended = drive => ended, _ = closed => None }
                })
            })?;
        let client = wait(client, deadline)?
            .map_err(|_| StoreError::Postgres("the connection could not be started".into()))?
            .map_err(failed)?;
        let link = Self {
            client,
            statements: RefCell::default(),
            _open: open,
        };
        wait(link.client.batch_execute(&settings()), deadline)?.map_err(failed)?;
        Ok(link)
    }

    pub async fn statement(
        &self,
        sql: &str,
    ) -> std::result::Result<Statement, tokio_postgres::Error> {
        if let Some(statement) = self.statements.borrow().get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.client.prepare(&dialect::statement(sql)).await?;
        self.statements
            .borrow_mut()
            .insert(sql.into(), statement.clone());
        Ok(statement)
    }
}

/// The server frees the locks of a gate that is cut off before the other gates' deadlines pass.
/// Every query has an index, and must not keep a plan that was made for an empty table.
fn settings() -> String {
    let (deadline, idle) = (DEADLINE.as_millis(), DEADLINE.as_millis() * 3 / 5);
    format!(
        "SET lock_timeout = {deadline}; SET tcp_user_timeout = {deadline};
         SET idle_in_transaction_session_timeout = {idle};
         SET enable_seqscan = off; SET jit = off; SET plan_cache_mode = force_generic_plan;
         SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
    )
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Blocks on a future. The deadline depends on no other thread.
pub(super) fn wait<T>(future: impl Future<Output = T>, deadline: Instant) -> Result<T> {
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Ok(value);
        }
        thread::park_timeout(
            deadline
                .checked_duration_since(Instant::now())
                .ok_or(StoreError::Timeout)?,
        );
    }
}
