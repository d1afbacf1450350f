//! The HTTP client for one server. It uses no proxy, follows no redirect and asks for no compression.

use std::io;
use std::time::Duration;

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue, USER_AGENT};
use hyper::{Method, Request, Response, Uri};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::{Client, Error};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use portcullis_remote::http::cryptography;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TCP_KEEPALIVE: Duration = Duration::from_secs(60);
/// Node.js and uvicorn close an idle connection after five seconds. A call that met that close
/// would fail, since none is ever sent twice.
const POOL_IDLE: Duration = Duration::from_secs(3);

/// A server's address and credentials, with a pool of connections that its sessions share.
pub struct Remote {
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    uri: Uri,
    headers: HeaderMap,
}

impl Remote {
    pub fn new(uri: Uri, mut headers: HeaderMap, is_tls: bool) -> io::Result<Self> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(TCP_KEEPALIVE));
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let tls = if is_tls {
            HttpsConnectorBuilder::new().with_provider_and_native_roots(cryptography())?
        } else {
            // Plain HTTP must work on a machine that has no certificates.
            let config = ClientConfig::builder_with_provider(cryptography())
                .with_safe_default_protocol_versions()
                .map_err(io::Error::other)?
                .with_root_certificates(RootCertStore::empty());
            HttpsConnectorBuilder::new().with_tls_config(config.with_no_client_auth())
        };
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(POOL_IDLE)
            .build(tls.https_or_http().enable_http1().wrap_connector(tcp));

        for (name, value) in [
            (ACCEPT, "application/json, text/event-stream"),
            (ACCEPT_ENCODING, "identity"),
            (CONTENT_TYPE, "application/json"),
            (
                USER_AGENT,
                concat!("portcullis/", env!("CARGO_PKG_VERSION")),
            ),
        ] {
            headers
                .entry(name)
                .or_insert(HeaderValue::from_static(value));
        }
        Ok(Self {
            client,
            uri,
            headers,
        })
    }

    /// `headers` are the protocol's own. None of a client's ever gets here.
    pub async fn send(
        &self,
        method: Method,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response<Incoming>, Error> {
        headers.extend(self.headers.clone());
        let mut request = Request::new(Full::new(body));
        *request.method_mut() = method;
        *request.uri_mut() = self.uri.clone();
        *request.headers_mut() = headers;
        self.client.request(request).await
    }
}
