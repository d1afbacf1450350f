//! Why a service cannot start, and why a request is turned down.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use portcullis_gate::GateError;
use portcullis_remote::wire::Failure;

use super::routes::json;

/// Why the service cannot start, or a key cannot be managed.
#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    /// A file cannot be used.
    #[error("{}: {cause}", path.display())]
    File {
        /// Which.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The settings do not make sense.
    #[error("{0}")]
    Invalid(String),
    /// The address cannot be listened on.
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    /// The gate failed.
    #[error(transparent)]
    Gate(#[from] GateError),
    /// The system gave no thread, signal handler or random bytes.
    #[error(transparent)]
    System(#[from] io::Error),
}

impl ServiceError {
    /// Ties an error to the file that it is about.
    pub fn file<E: ToString>(path: &Path) -> impl FnOnce(E) -> Self {
        move |cause| Self::File {
            path: path.into(),
            cause: cause.to_string(),
        }
    }
}

/// A request that was not carried out.
#[derive(Debug, thiserror::Error)]
pub enum Rejection {
    /// It makes no sense.
    #[error("{0}")]
    Malformed(String),
    /// It does not prove who sent it.
    #[error("{0}")]
    Unauthenticated(String),
    /// Its sender may not do this.
    #[error("{0}")]
    Forbidden(String),
    /// What it names is not there, or is another caller's.
    #[error("{0}")]
    NotFound(String),
    /// The route takes another method.
    #[error("this route does not take that method")]
    WrongMethod,
    /// Its body did not arrive in time.
    #[error("the request's body did not arrive in time")]
    TooSlow,
    /// What it names is not in a state to take it.
    #[error("{0}")]
    Conflict(String),
    /// Its body is over the limit.
    #[error("the request's body is larger than {0} bytes")]
    TooLarge(usize),
    /// The gate cannot do it now.
    #[error("{0}")]
    Unavailable(String),
}

impl From<GateError> for Rejection {
    fn from(error: GateError) -> Self {
        let message = error.to_string();
        if matches!(error, GateError::NoSuchHold(_)) {
            Self::NotFound(message)
        } else if matches!(error, GateError::Hold(_) | GateError::Invalid(_)) {
            Self::Conflict(message)
        } else {
            Self::Unavailable(message)
        }
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Malformed(_) => StatusCode::BAD_REQUEST,
            Self::Unauthenticated(_) => StatusCode::UNAUTHORIZED,
            Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::WrongMethod => StatusCode::METHOD_NOT_ALLOWED,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::Conflict(_) => StatusCode::CONFLICT,
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        let error = self.to_string();
        let mut response = (status, json(&Failure { error })).into_response();
        if status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static("Bearer realm=\"portcullis\"");
            let headers = response.headers_mut();
            headers.insert(header::WWW_AUTHENTICATE, challenge);
        }
        response
    }
}
