//! Why a message is refused before any policy is consulted.

use portcullis_gate_core::json::JsonError;

use super::reply::{
    HEADER_MISMATCH, INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, PARSE_ERROR,
};

/// A fault in a message. The texts quote none of it, so they may go into a receipt.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Problem {
    #[error("malformed JSON: {0}")]
    Malformed(String),
    #[error(transparent)]
    Strict(#[from] JsonError),
    #[error("{0}")]
    Ambiguous(String),
    #[error("a key differs from `{0}` only in letter case")]
    LookAlike(&'static str),
    #[error("batches are not accepted; send each message on its own")]
    Batch,
    #[error("there is a line break inside the message")]
    LineBreak,
    #[error("the message is over the limit of {0} bytes")]
    TooLong(usize),
    #[error("the message does not have `\"jsonrpc\": \"2.0\"`")]
    NotJsonRpc,
    #[error("the message is not valid JSON-RPC: {0}")]
    Shape(&'static str),
    #[error("the method is unknown, or is not this side's to send")]
    UnknownMethod,
    #[error("{0}")]
    Params(&'static str),
    #[error("the `{0}` header is missing, malformed, repeated or not the same as the body")]
    Header(&'static str),
    #[error("{0}")]
    Transport(&'static str),
    #[error("another request with this id has not been answered yet")]
    IdInUse,
    #[error("{0} requests are already waiting for an answer")]
    Busy(usize),
    #[error("too many bytes of this caller's requests are already waiting for an answer")]
    TooMuchOpen,
    #[error("the server is not reading its requests")]
    ServerBehind,
    #[error("the server has exited")]
    ServerGone,
}

impl Problem {
    pub const NOTIFICATION_WITH_ID: Self = Self::Shape("a notification must not have an `id`");
    pub const REQUEST_WITHOUT_ID: Self =
        Self::Shape("a request needs an `id` that is a string or an integer");
    pub const UNKNOWN_TASK: Self = Self::Params("this caller has started no such task");

    /// The JSON-RPC error code.
    pub fn code(&self) -> i64 {
        match self {
            Self::Malformed(_) | Self::Strict(JsonError::Malformed { .. }) => PARSE_ERROR,
            Self::Strict(_)
            | Self::Ambiguous(_)
            | Self::LookAlike(_)
            | Self::Batch
            | Self::LineBreak
            | Self::TooLong(_)
            | Self::NotJsonRpc
            | Self::Shape(_)
            | Self::Transport(_)
            | Self::IdInUse => INVALID_REQUEST,
            Self::UnknownMethod => METHOD_NOT_FOUND,
            Self::Header(_) => HEADER_MISMATCH,
            Self::Params(_) => INVALID_PARAMS,
            Self::Busy(_) | Self::TooMuchOpen | Self::ServerBehind | Self::ServerGone => {
                INTERNAL_ERROR
            }
        }
    }
}

impl From<serde_json::Error> for Problem {
    fn from(error: serde_json::Error) -> Self {
        let text = error.to_string();
        if !error.is_data() {
            Self::Malformed(text)
        } else if text.starts_with("invalid") {
            // serde would quote the value of the wrong type.
            Self::Shape("it and its `params` or `result` must be objects, and `method` a string")
        } else {
            Self::Ambiguous(text)
        }
    }
}
