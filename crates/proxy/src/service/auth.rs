//! Who sent a request. There is no way past this without a key or a capability.

use std::sync::Arc;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderName, header};
use axum::middleware::Next;
use axum::response::Response;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use portcullis_capability::Refusal;
use portcullis_gate::{Presented, system_clock};
use portcullis_remote::wire::{POSSESSION_HEADER, signed_call};
use tokio::time::timeout;

use super::access::{Grant, Role};
use super::guard::{Sender, only};
use super::{Rejection, Service, blocking, decisions, metrics};

/// An authenticated agent.
#[derive(Clone, Debug)]
pub struct Caller {
    /// Names its key or capability. What one caller started, no other may touch.
    pub id: String,
    /// Its name in policies and receipts.
    pub agent: String,
    /// What each of its calls must also pass.
    pub capability: Option<Presented>,
    /// Whether it is the application that runs the agent, and not the agent itself.
    pub is_application: bool,
    /// The session that an application names for its MCP requests.
    pub session: Option<String>,
}

impl Service {
    /// Whether a caller's key has been revoked or has expired since its request came. The gate
    /// itself looks at a capability again in each decision.
    pub fn has_lapsed(&self, caller: &Caller) -> Result<bool, Rejection> {
        Ok(caller.capability.is_none() && !self.keys.stands(&caller.id, system_clock()())?)
    }
}

enum Claim<'a> {
    Key(&'a str),
    Capability(&'a str),
}

/// Lets agents through, each with its [`Caller`] and its whole body.
pub async fn agents(
    State(service): State<Arc<Service>>,
    request: Request,
    next: Next,
) -> Result<Response, Rejection> {
    let (mut head, body) = request.into_parts();
    let (caller, body) = match claim(&head)? {
        Claim::Key(key) => {
            let Grant {
                id,
                name,
                role,
                application,
                ..
            } = recognise(&service, key, false).await?;
            if role != Role::Agent {
                return Err(Rejection::Forbidden(
                    "an operator's key cannot propose calls".into(),
                ));
            }
            let caller = Caller {
                id,
                agent: name,
                capability: None,
                is_application: application,
                session: None,
            };
            (caller, read(&service, body).await?)
        }
        Claim::Capability(token) => holder(&service, token, &head, body).await?,
    };
    let sender = Sender(caller.id.clone());
    head.extensions.insert(caller);
    Ok(proceed(head, body, sender, next).await)
}

/// Lets through the operators who have at least this role, each with their [`Grant`].
pub async fn operators(
    State((service, least)): State<(Arc<Service>, Role)>,
    request: Request,
    next: Next,
) -> Result<Response, Rejection> {
    let (mut head, body) = request.into_parts();
    let grant = match claim(&head)? {
        // The metrics must be able to say that the store is down.
        Claim::Key(key) => Some(recognise(&service, key, head.uri.path() == metrics::ROUTE).await?),
        Claim::Capability(_) => None,
    };
    let grant = grant.filter(|grant| grant.role >= least).ok_or_else(|| {
        let role = least.name();
        Rejection::Forbidden(format!(
            "this takes an operator's key with the role `{role}`"
        ))
    })?;
    let sender = Sender(grant.id.clone());
    head.extensions.insert(grant);
    Ok(proceed(head, read(&service, body).await?, sender, next).await)
}

async fn proceed(head: Parts, body: Bytes, sender: Sender, next: Next) -> Response {
    let mut response = next.run(Request::from_parts(head, body.into())).await;
    response.extensions_mut().insert(sender);
    response
}

fn claim(head: &Parts) -> Result<Claim<'_>, Rejection> {
    let value = only(&head.headers, &header::AUTHORIZATION)?;
    match value.and_then(|value| value.split_once(' ')) {
        Some((scheme, key)) if scheme.eq_ignore_ascii_case("bearer") => Ok(Claim::Key(key.trim())),
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("capability") => {
            Ok(Claim::Capability(token.trim()))
        }
        Some(_) | None => Err(Rejection::Unauthenticated(
            "send `Authorization: Bearer KEY`, with a key from `portcullis access issue`".into(),
        )),
    }
}

async fn recognise(service: &Arc<Service>, key: &str, if_stale: bool) -> Result<Grant, Rejection> {
    let (service, key) = (Arc::clone(service), key.to_owned());
    let grant =
        blocking(move || service.keys.recognise(&key, system_clock()(), if_stale)).await??;
    grant.ok_or_else(|| Rejection::Unauthenticated("the key is unknown, revoked or expired".into()))
}

async fn holder(
    service: &Service,
    token: &str,
    head: &Parts,
    body: Body,
) -> Result<(Caller, Bytes), Rejection> {
    let refused = |refusal: &Refusal| Rejection::Unauthenticated(refusal.to_string());
    let (gate, token) = (Arc::clone(&service.gate), token.to_owned());
    // A stranger must not make the service hold a body.
    let (gate, token) = blocking(move || gate.verified(&token).map(|_| (gate, token)))
        .await?
        .map_err(|refusal| refused(&refusal))?;
    let body = read(service, body).await?;

    let proof = only(&head.headers, &HeaderName::from_static(POSSESSION_HEADER))?;
    let proof = proof.map(str::to_owned);
    let target = head.uri.path_and_query().map_or("", |it| it.as_str());
    let request = signed_call(head.method.as_str(), target, &body);
    // A decision uses up the proof in its own transaction, and leaves a receipt of any refusal.
    let is_decision = head.uri.path() == decisions::ROUTE;
    let caller = blocking(move || {
        let mut presented = gate.present(&token, proof.as_deref(), &request);
        let chain = Arc::clone(presented.proven().map_err(refused)?);
        if !is_decision {
            let admitted = gate.admit(&mut presented)?;
            admitted.map_err(|refusal| refused(&refusal))?;
        }
        Ok::<_, Rejection>(Caller {
            id: chain.id().to_string(),
            agent: chain.agent().into(),
            capability: Some(presented),
            is_application: false,
            session: None,
        })
    });
    Ok((caller.await??, body))
}

async fn read(service: &Service, body: Body) -> Result<Bytes, Rejection> {
    let limits = &service.config.limits;
    if body.size_hint().lower() > limits.body as u64 {
        return Err(Rejection::TooLarge(limits.body));
    }
    let whole = Limited::new(body, limits.body).collect();
    match timeout(limits.client_timeout, whole).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(Rejection::TooLarge(limits.body)),
        Ok(Err(_)) => Err(Rejection::Malformed("the request's body broke off".into())),
        Err(_) => Err(Rejection::TooSlow),
    }
}
