//! The policy, definition and capability that a receipt cites, each parsed once.

use std::collections::BTreeMap;
use std::sync::Arc;

use portcullis_capability::{Chain, Token};
use portcullis_gate_core::{Digest, Policy};
use portcullis_receipt::event::Decision;
use portcullis_schema::Tool;

use crate::Definition;

/// How many documents of each kind stay parsed.
const POLICIES: usize = 32;
const OTHERS: usize = 1024;

/// Gives the stored document that has a digest, if there is one.
pub type Fetch<'a, E> = dyn Fn(Digest) -> Result<Option<Vec<u8>>, E> + 'a;

pub(super) struct Cited {
    pub policy: Arc<Policy>,
    pub definition: Definition,
    pub chain: Option<Arc<Chain>>,
}

/// `None` stands for a document that is gone, or is not the one cited.
type Shelf<T> = BTreeMap<Digest, Option<Arc<T>>>;

#[derive(Default)]
pub(super) struct Library {
    policies: Shelf<Policy>,
    tools: Shelf<Tool>,
    chains: Shelf<Chain>,
}

impl Library {
    /// Nothing if one of them cannot be had.
    pub fn cited<E>(
        &mut self,
        decision: &Decision,
        fetch: &Fetch<'_, E>,
    ) -> Result<Option<Cited>, E> {
        let policy = take(
            &mut self.policies,
            POLICIES,
            decision.policy,
            fetch,
            |text| {
                let policy = Policy::from_source(&serde_json::from_str(text).ok()?).ok()?;
                Some((policy.source.digest(), policy))
            },
        )?;
        let tool = take(&mut self.tools, OTHERS, decision.schema, fetch, |text| {
            Tool::parse(text).ok().map(|tool| (tool.digest(), tool))
        })?;
        let last_link = decision.chain.last().copied();
        let chain = take(&mut self.chains, OTHERS, last_link, fetch, |text| {
            // The receipt vouches for the links by their ids, so the issuer is not in question.
            let chain = Token::parse(text).ok()?.verify(|_| true).ok()?;
            Some((chain.id(), chain))
        })?;
        let is_whole =
            tool.is_some() == decision.schema.is_some() && chain.is_some() == last_link.is_some();
        Ok(policy.filter(|_| is_whole).map(|policy| Cited {
            policy,
            definition: tool.map_or(Definition::Unchecked, Definition::Known),
            chain,
        }))
    }
}

fn take<T, E>(
    shelf: &mut Shelf<T>,
    room: usize,
    digest: Option<Digest>,
    fetch: &Fetch<'_, E>,
    parse: impl FnOnce(&str) -> Option<(Digest, T)>,
) -> Result<Option<Arc<T>>, E> {
    let Some(digest) = digest else {
        return Ok(None);
    };
    if let Some(known) = shelf.get(&digest) {
        return Ok(known.clone());
    }
    let parsed = fetch(digest)?.and_then(|bytes| parse(str::from_utf8(&bytes).ok()?));
    let genuine = parsed.filter(|(actual, _)| *actual == digest);
    let document = genuine.map(|(_, document)| Arc::new(document));
    if shelf.len() == room {
        shelf.pop_first();
    }
    shelf.insert(digest, document.clone());
    Ok(document)
}
