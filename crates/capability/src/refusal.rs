//! Why a capability gives no authority.

use crate::{MAX_BYTES, MAX_LINKS};

/// A reason to deny, fit for a receipt. Links are numbered from 1, the issuer's.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum Refusal {
    /// The policy requires a capability.
    #[error("the policy requires a capability, and the call has none")]
    Missing,
    /// It is not in the format.
    #[error("the capability is malformed: {0}")]
    Malformed(&'static str),
    /// It is longer than [`MAX_BYTES`].
    #[error("the capability is oversized: it has more than {MAX_BYTES} bytes")]
    Oversized,
    /// It has more than [`MAX_LINKS`] links.
    #[error("the capability is too deep: it has more than {MAX_LINKS} links")]
    TooManyLinks,
    /// More links follow one than its `max_depth` permits.
    #[error("the capability is too deep: link {0} does not permit so many links after it")]
    TooDeep(usize),
    /// Its first link is not from a pinned key.
    #[error("the capability is from an unknown issuer")]
    UnknownIssuer,
    /// A link does not name the one before it as its parent.
    #[error("link {0} of the capability does not descend from the link before it")]
    Unlinked(usize),
    /// A link is not signed by the issuer, or by the holder of the link before it.
    #[error("link {0} of the capability has a bad signature")]
    BadSignature(usize),
    /// A link names a holder key for which anyone could sign.
    #[error("link {0} of the capability has a weak holder key")]
    WeakKey(usize),
    /// A link's rules do not load.
    #[error("link {0} of the capability has invalid rules: {1}")]
    BadRules(usize, String),
    /// A link's window has not begun.
    #[error("link {0} of the capability is not valid yet")]
    NotYetValid(usize),
    /// A link's window has ended.
    #[error("link {0} of the capability has expired")]
    Expired(usize),
    /// A link was revoked.
    #[error("link {0} of the capability has been revoked")]
    Revoked(usize),
    /// A link is for some other server.
    #[error("link {0} of the capability is for another audience")]
    WrongAudience(usize),
    /// A link rests on tool definitions, and the call's is not among them.
    #[error("link {0} of the capability does not rest on this definition of the tool")]
    OtherSchema(usize),
    /// The key beside a token is not that of its last link.
    #[error("the key does not belong to the capability's holder")]
    WrongHolder,
    /// A remote caller sent no proof of possession.
    #[error("the capability comes without a proof of possession")]
    Unproven,
    /// The proof is not the holder's, or is for another call or chain.
    #[error("the proof of possession is not valid for this capability and call")]
    BadPossession,
    /// The proof was made too long before or after now.
    #[error("the proof of possession is stale, or the caller's clock is wrong")]
    StalePossession,
    /// The proof's nonce has been seen.
    #[error("the proof of possession has been used before")]
    ReplayedPossession,
}
