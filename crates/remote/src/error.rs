//! Why a remote gate gave no answer.

/// A request that did not get its answer. No message holds a credential.
#[derive(Debug, thiserror::Error)]
pub enum RemoteError {
    /// The URL, the credentials or the certificates cannot be used.
    #[error("{0}")]
    Setup(String),
    /// The connection failed or timed out.
    #[error("the gate cannot be reached: {0}")]
    Unreachable(String),
    /// The gate turned the request down.
    #[error("{message}")]
    Refused {
        /// The HTTP status.
        status: u16,
        /// What the gate said.
        message: String,
    },
    /// The reply is not one that the API gives.
    #[error("the gate's reply makes no sense: {0}")]
    Malformed(String),
}
