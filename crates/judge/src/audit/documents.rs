//! The documents of an export, each checked against the digest that it is cited by.

use std::collections::BTreeMap;

use portcullis_capability::{Chain, Refusal, Token};
use portcullis_gate_core::{Digest, Policy, PolicySource};
use portcullis_receipt::export::{Document, DocumentKind};
use portcullis_schema::Tool;

use super::Finding;

#[derive(Default)]
pub(super) struct Documents {
    texts: BTreeMap<(DocumentKind, Digest), String>,
}

impl Documents {
    pub fn add(&mut self, Document { kind, digest, text }: Document) -> Result<(), Finding> {
        let actual = match kind {
            DocumentKind::Policy => serde_json::from_str(&text)
                .ok()
                .as_ref()
                .map(PolicySource::digest),
            DocumentKind::Schema => Tool::parse(&text).ok().as_ref().map(Tool::digest),
            DocumentKind::Proof => Some(Digest::of(&text)),
            DocumentKind::Capability => Some(verified(&text)?.id()),
        };
        if actual != Some(digest) {
            return Err(Finding::WrongDocument(kind, digest));
        }
        self.texts.insert((kind, digest), text);
        Ok(())
    }

    pub fn text(&self, kind: DocumentKind, digest: Digest) -> Result<&str, Finding> {
        let text = self.texts.get(&(kind, digest)).map(String::as_str);
        text.ok_or(Finding::MissingDocument(kind, digest))
    }

    pub fn policy(&self, digest: Digest) -> Result<Policy, Finding> {
        let text = self.text(DocumentKind::Policy, digest)?;
        let source = serde_json::from_str(text).map_err(Finding::unreplayable)?;
        Policy::from_source(&source).map_err(Finding::unreplayable)
    }

    pub fn chain(&self, id: Digest) -> Result<Chain, Finding> {
        Ok(verified(self.text(DocumentKind::Capability, id)?)?)
    }

    pub fn tool(&self, digest: Digest) -> Result<Tool, Finding> {
        Tool::parse(self.text(DocumentKind::Schema, digest)?).map_err(Finding::unreplayable)
    }
}

/// Which issuers to trust was the gate's choice, and its signature on the receipt vouches for it.
pub(super) fn verified(token: &str) -> Result<Chain, Refusal> {
    Token::parse(token)?.verify(|_| true)
}
