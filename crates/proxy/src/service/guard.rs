//! What every request passes first: the checks of `Host` and `Origin`, and the log.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::{Config, Level, Rejection, Service};

/// Routes that are asked all day long, and are logged only when they fail.
const POLLED: [&str; 3] = ["/console/", "/healthz", "/metrics"];

/// On a response: the credentials of its request, by an id that is no secret.
#[derive(Clone)]
pub struct Sender(pub String);

pub async fn guard(State(service): State<Arc<Service>>, request: Request, next: Next) -> Response {
    let started = Instant::now();
    // The path and the method are the caller's text, and may hold anything.
    let route = request.extensions().get::<MatchedPath>().cloned();
    let route = route.as_ref().map_or("other", MatchedPath::as_str);
    let mut response = match check(&service.config, request.headers()) {
        Ok(()) => next.run(request).await,
        Err(rejection) => rejection.into_response(),
    };
    let headers = response.headers_mut();
    let cache = headers.entry(header::CACHE_CONTROL);
    cache.or_insert(HeaderValue::from_static("no-store"));

    let status = response.status();
    let metrics = &service.metrics;
    metrics.count_request(route, status.as_u16(), started.elapsed());
    if status.is_success() && POLLED.iter().any(|polled| route.starts_with(polled)) {
        return response;
    }
    let level = match status.as_u16() {
        401 | 403 | 500.. => Level::Warn,
        _ => Level::Info,
    };
    let fields = json!({
        "route": route,
        "status": status.as_u16(),
        "caller": response.extensions().get().map(|Sender(id)| id),
        "micros": started.elapsed().as_micros(),
    });
    service.log.write(level, "request", fields);
    response
}

/// A web page can point a name of its own at this machine, but not `localhost` or an address.
fn check(config: &Config, headers: &HeaderMap) -> Result<(), Rejection> {
    let host = only(headers, &header::HOST)?.unwrap_or_default();
    let is_known = host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host();
        let mut known = config.hosts.iter().map(String::as_str).chain(["localhost"]);
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || known.any(|known| known.eq_ignore_ascii_case(name))
    });
    if !is_known || host.contains('@') {
        return Err(Rejection::Forbidden(
            "the request's `Host` is not among the gate's `hosts`".into(),
        ));
    }
    let Some(origin) = only(headers, &header::ORIGIN)? else {
        return Ok(());
    };
    let own = ["http", "https"].map(|scheme| format!("{scheme}://{host}"));
    let mut known = own.iter().chain(&config.origins);
    if known.any(|known| known.eq_ignore_ascii_case(origin)) {
        return Ok(());
    }
    Err(Rejection::Forbidden(
        "the request's `Origin` is not among the gate's `origins`".into(),
    ))
}

/// A header that may be given once.
pub fn only<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Result<Option<&'a str>, Rejection> {
    let mut values = headers.get_all(name).iter();
    match (values.next().map(HeaderValue::to_str), values.next()) {
        (None, _) => Ok(None),
        (Some(Ok(value)), None) => Ok(Some(value)),
        (Some(_), _) => Err(Rejection::Malformed(format!(
            "the `{name}` header must be given once, in ASCII"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_only_known_hosts_and_origins() {
        let mut config = Config::default();
        config.hosts.push("gate.example".into());
        config.origins.push("https://app.example".into());
        for (host, origin, passes) in [
            ("127.0.0.1:8787", None, true),
            ("[::1]:8787", None, true),
            ("LOCALHOST", None, true),
            ("gate.example:443", Some("https://app.example"), true),
            ("localhost:1", Some("http://localhost:1"), true),
            ("localhost:1", Some("http://localhost:2"), false),
            ("localhost", Some("null"), false),
            ("localhost", Some("https://app.example.test"), false),
            ("other.example", Some("http://other.example"), false),
            ("localhost.other.example", None, false),
            ("other.example@localhost", None, false),
            ("", None, false),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert(header::HOST, HeaderValue::from_static(host));
            headers.extend(origin.map(|it| (header::ORIGIN, HeaderValue::from_static(it))));
            assert_eq!(
                check(&config, &headers).is_ok(),
                passes,
                "{host} {origin:?}"
            );
        }
    }
}
