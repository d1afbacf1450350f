//! What a transport knows of a message beyond its bytes. Over stdio that is nothing.

use portcullis_gate::{Presented, Proposal};
use portcullis_gate_core::Call;
use portcullis_schema::Tool;
use tokio::sync::OwnedSemaphorePermit;

use super::Session;
use crate::message::Id;
use crate::message::mirror::Mirrored;

/// One of a service's callers. The others reach the same server, with the same credentials.
pub trait RemoteCaller: Send + Sync {
    /// What each of its calls must also pass.
    fn capability(&self) -> Option<Presented>;

    /// Whether its credential has been withdrawn since it was checked.
    fn has_lapsed(&self) -> bool;
}

/// How a message came.
#[derive(Default)]
pub struct Context {
    /// The client's request on whose stream the server sent it.
    pub about: Option<Id>,
    /// The headers that must agree with it.
    pub mirrored: Option<Mirrored>,
    /// Its share of what its caller may have open, which is kept until it has ended.
    pub share: Option<OwnedSemaphorePermit>,
}

/// What a message belongs with.
#[derive(Clone, Copy, Default)]
pub struct Ties<'a> {
    /// The client's request that a notification is about.
    pub(crate) about: Option<&'a Id>,
    /// The definition that a tool call was judged by.
    pub(crate) tool: Option<&'a Tool>,
}

impl Session {
    pub(super) fn proposal(&self, call: Call) -> Proposal {
        Proposal {
            capability: self.settings.caller.as_ref().and_then(|it| it.capability()),
            ..Proposal::new(call)
        }
    }
}
