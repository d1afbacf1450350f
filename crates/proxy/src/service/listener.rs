//! Connections: TLS, their number, slow clients and the drain.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use portcullis_remote::http::cryptography;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::config::Tls;
use super::{Config, Level, Service, ServiceError};

/// Room for the largest capability token.
const MAX_HEAD: usize = 128 << 10;
const BACKLOG: u32 = 1024;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const BUSY: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\n\
    content-type: application/json\r\ncontent-length: 45\r\n\r\n\
    {\"error\":\"the gate has too many connections\"}";

pub struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
}

impl Listener {
    pub async fn bind(config: &Config) -> Result<Self, ServiceError> {
        let address = config.address()?;
        let tls = config.tls.as_ref().map(acceptor).transpose()?;
        let socket = listen(address).map_err(|error| ServiceError::Listen(address, error))?;
        raise_file_limit();
        Ok(Self { socket, tls })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Returns once the service has drained, or its time for that is up.
    pub async fn serve(self, service: &Arc<Service>, router: Router) {
        let limits = &service.config.limits;
        let room = Arc::new(Semaphore::new(limits.connections as usize));
        while let Some(mut stream) = self.accept(service).await {
            let Ok(place) = Arc::clone(&room).try_acquire_owned() else {
                let refused = &service.metrics.refused_connections;
                refused.fetch_add(1, Ordering::Relaxed);
                service
                    .log
                    .write(Level::Warn, "too_many_connections", json!({}));
                if self.tls.is_none() {
                    let _ = timeout(ACCEPT_PAUSE, stream.write_all(BUSY)).await;
                }
                continue;
            };
            let connection = open(
                stream,
                self.tls.clone(),
                Arc::clone(service),
                router.clone(),
            );
            let service = Arc::clone(service);
            tokio::spawn(async move {
                service.metrics.connections.fetch_add(1, Ordering::Relaxed);
                connection.await;
                service.metrics.connections.fetch_sub(1, Ordering::Relaxed);
                drop(place);
            });
        }
        drop(self.socket);
        if timeout(limits.drain, room.acquire_many(limits.connections))
            .await
            .is_err()
        {
            service.log.write(Level::Warn, "drain_cut_short", json!({}));
        }
    }

    async fn accept(&self, service: &Service) -> Option<TcpStream> {
        loop {
            let accepted = tokio::select! {
                accepted = self.socket.accept() => accepted,
                () = service.draining() => return None,
            };
            match accepted {
                Ok((stream, _)) => return Some(stream),
                Err(error) => {
                    let fields = json!({ "error": error.to_string() });
                    service.log.write(Level::Warn, "accept_failed", fields);
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// The usual soft limit of 1,024 is below the number of connections. If it cannot be raised,
/// `accept` says so when it is reached.
fn raise_file_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let current = maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
}

fn acceptor(Tls { certificate, key }: &Tls) -> Result<TlsAcceptor, ServiceError> {
    let chain = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .map_err(ServiceError::file(certificate))?;
    let key = PrivateKeyDer::from_pem_file(key).map_err(ServiceError::file(key))?;
    let config = ServerConfig::builder_with_provider(cryptography())
        .with_safe_default_protocol_versions()
        .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key))
        .map_err(ServiceError::file(certificate))?;
    Ok(Arc::new(config).into())
}

async fn open(stream: TcpStream, tls: Option<TlsAcceptor>, service: Arc<Service>, router: Router) {
    let patience = service.config.limits.client_timeout;
    // Without it replies are only slower.
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(patience));
    let stream = Box::pin(stream);
    match tls {
        None => converse(stream, &service, router).await,
        Some(tls) => {
            let handshake = tokio::select! {
                handshake = timeout(patience, tls.accept(stream)) => handshake,
                () = service.draining() => return,
            };
            if let Ok(Ok(stream)) = handshake {
                converse(Box::new(stream), &service, router).await;
            }
        }
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    service: &Service,
    router: Router,
) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(service.config.limits.client_timeout)
        .max_buf_size(MAX_HEAD)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    tokio::pin!(connection);
    // A connection that breaks concerns only its client.
    tokio::select! {
        _ = connection.as_mut() => return,
        () = service.draining() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}
