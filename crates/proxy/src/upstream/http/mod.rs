//! One session's link to a Streamable HTTP server, in either protocol era. While nothing is asked,
//! it holds no thread and no connection.

mod answers;

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hyper::Method;
use hyper::body::Bytes;
use hyper::header::HeaderMap;
use tokio::runtime::Handle;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::{AbortHandle, JoinSet, block_in_place};
use tokio::time::timeout;

use super::{Inlet, Link, Remote};
use crate::Peer;
use crate::message::mirror::{self, SESSION_ID};
use crate::message::{Envelope, Id, edit, methods};
use crate::session::Ties;
use crate::stdio::GRACE;
use crate::sync::lock;

/// How long a server has to accept a message that has no answer.
const ACCEPTANCE: Duration = Duration::from_secs(30);
/// How many bytes may wait to be sent before the client is made to wait too.
const BACKLOG: usize = 4 << 20;

pub struct HttpLink {
    remote: Arc<Remote>,
    runtime: Handle,
    orders: UnboundedSender<Order>,
    unstarted: Mutex<Option<UnboundedReceiver<Order>>>,
    /// The task that sends the orders, and a channel that closes when it ends.
    dispatcher: Mutex<Option<(AbortHandle, Receiver<()>)>>,
    backlog: AtomicUsize,
}

enum Order {
    Post(Post),
    Listen,
    Close,
}

/// A message on its way out.
struct Post {
    body: Bytes,
    kind: Kind,
    /// The mirrored headers of a modern request.
    modern: Option<HeaderMap>,
}

enum Kind {
    Request {
        id: Id,
        is_greeting: bool,
    },
    Cancellation(Id),
    /// An answer, or any other notification.
    Other,
}

/// What the tasks of one link share.
struct Connection {
    remote: Arc<Remote>,
    inlet: Inlet,
    /// The id and version that a legacy server gave this session. The client never sees this id.
    legacy: Mutex<HeaderMap>,
}

impl HttpLink {
    pub fn new(remote: Arc<Remote>, runtime: Handle) -> Self {
        let (orders, unstarted) = mpsc::unbounded_channel();
        Self {
            remote,
            runtime,
            orders,
            unstarted: Mutex::new(Some(unstarted)),
            dispatcher: Mutex::default(),
            backlog: AtomicUsize::new(0),
        }
    }

    fn order(&self, order: Order) {
        // This fails once the link is closed, and its session has then failed every request.
        let _ = self.orders.send(order);
    }

    /// Requests run side by side. Anything else is accepted before the next message leaves, so
    /// that no request overtakes `notifications/initialized`.
    async fn dispatch(&self, connection: Arc<Connection>, mut orders: UnboundedReceiver<Order>) {
        let mut tasks = JoinSet::new();
        let mut open: HashMap<Id, (AbortHandle, bool)> = HashMap::new();
        let mut listener: Option<AbortHandle> = None;
        while let Some(order) = orders.recv().await {
            while let Some(finished) = tasks.try_join_next_with_id() {
                if let Ok((task, Some(id))) = finished
                    && open.get(&id).is_some_and(|(known, _)| known.id() == task)
                {
                    open.remove(&id);
                }
            }
            let connection = Arc::clone(&connection);
            let Post { body, kind, modern } = match order {
                Order::Post(post) => post,
                Order::Close => break,
                Order::Listen => {
                    if listener.as_ref().is_none_or(AbortHandle::is_finished) {
                        listener = Some(tasks.spawn(async move {
                            Box::pin(connection.listen()).await;
                            None
                        }));
                    }
                    continue;
                }
            };
            self.backlog.fetch_sub(body.len(), Ordering::Relaxed);
            match kind {
                Kind::Request { id, is_greeting } => {
                    let (asked, is_modern) = (id.clone(), modern.is_some());
                    let task = tasks.spawn(async move {
                        connection.ask(&asked, body, modern, is_greeting).await;
                        Some(asked)
                    });
                    open.insert(id, (task, is_modern));
                }
                Kind::Cancellation(id) => {
                    let Some((task, is_modern)) = open.remove(&id) else {
                        continue;
                    };
                    // In the modern protocol, hanging up is the cancellation.
                    if !is_modern {
                        Box::pin(connection.tell(body, modern)).await;
                    }
                    task.abort();
                }
                Kind::Other => Box::pin(connection.tell(body, modern)).await,
            }
        }
        tasks.shutdown().await;
        Box::pin(connection.end_session()).await;
    }
}

impl Link for HttpLink {
    fn start(self: Arc<Self>, inlet: Inlet) {
        let Some(orders) = lock(&self.unstarted).take() else {
            return;
        };
        let connection = Arc::new(Connection {
            remote: Arc::clone(&self.remote),
            inlet,
            legacy: Mutex::default(),
        });
        let link = Arc::clone(&self);
        let (running, ended) = channel();
        let task = self.runtime.spawn(async move {
            link.dispatch(connection, orders).await;
            drop(running);
        });
        *lock(&self.dispatcher) = Some((task.abort_handle(), ended));
    }

    fn listen(&self) {
        self.order(Order::Listen);
    }

    fn is_full(&self) -> bool {
        self.backlog.load(Ordering::Relaxed) > BACKLOG
    }

    fn close(&self) {
        self.order(Order::Close);
        let dispatcher = lock(&self.dispatcher).take();
        if let Some((task, ended)) = dispatcher {
            let _ = ended.recv_timeout(GRACE);
            task.abort();
        }
    }
}

impl Peer for HttpLink {
    fn send(&self, message: &[u8]) {
        self.send_tied(message, Ties::default());
    }

    fn send_tied(&self, message: &[u8], ties: Ties) {
        let envelope = Envelope::scan(message).unwrap_or_default();
        let json = str::from_utf8(message).unwrap_or_default();
        let method = envelope.method.as_deref();
        let kind = match (method, envelope.id()) {
            (Some(method), Some(id)) => Kind::Request {
                id,
                is_greeting: method == methods::INITIALIZE,
            },
            (Some(methods::CANCELLED), None) => {
                edit::id(json, &["params", "requestId"]).map_or(Kind::Other, Kind::Cancellation)
            }
            _ => Kind::Other,
        };
        let modern = method.and_then(|method| {
            Some(mirror::headers_for(
                method,
                json,
                &mirror::version_of(json)?,
                ties.tool,
            ))
        });
        self.backlog.fetch_add(message.len(), Ordering::Relaxed);
        self.order(Order::Post(Post {
            body: Bytes::copy_from_slice(message),
            kind,
            modern,
        }));
    }
}

impl Connection {
    fn session_headers(&self) -> HeaderMap {
        lock(&self.legacy).clone()
    }

    /// Sends a message that has no answer.
    async fn tell(&self, body: Bytes, modern: Option<HeaderMap>) {
        let headers = modern.unwrap_or_else(|| self.session_headers());
        let sent = timeout(ACCEPTANCE, self.remote.send(Method::POST, headers, body)).await;
        if !matches!(sent, Ok(Ok(response)) if response.status().is_success()) {
            block_in_place(|| {
                self.inlet
                    .remark(b"a notification or answer was not accepted")
            });
        }
    }

    async fn end_session(&self) {
        let headers = self.session_headers();
        if headers.contains_key(SESSION_ID) {
            // A server that does not hear this forgets the session in its own time.
            let _ = self
                .remote
                .send(Method::DELETE, headers, Bytes::new())
                .await;
        }
    }
}
