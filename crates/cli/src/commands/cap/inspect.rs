//! `cap inspect`.

use std::path::PathBuf;

use jiff::Timestamp;
use miette::Result;
use portcullis_capability::{Chain, Link, Refusal};
use portcullis_gate_core::text::printable;
use portcullis_gate_core::{Digest, Millis};
use serde_json::json;

use super::{Known, chain_in, read_text};
use crate::options::Global;
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// The capability's file, or a file with its token alone
    capability: PathBuf,
}

struct Standing {
    refusal: Option<Refusal>,
    is_ours: bool,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let chain = match chain_in(&read_text(&self.capability)?) {
            Ok(chain) => chain,
            Err(refusal) if global.json => {
                output::json(&json!({ "valid": false, "reason": refusal.to_string() }))?;
                return Ok(Exit::No);
            }
            Err(refusal) => {
                return output::line(format!("Not valid: {refusal}.")).map(|()| Exit::No);
            }
        };
        let standing = Standing::of(&chain, global)?;
        if global.json {
            output::json(&json!({
                "id": chain.id(),
                "agent": chain.agent(),
                "issuer": chain.issuer(),
                "issued_here": standing.is_ours,
                "valid": standing.refusal.is_none(),
                "reason": standing.refusal.as_ref().map(Refusal::to_string),
                "links": chain.links().iter().map(link_json).collect::<Vec<_>>(),
            }))?;
        } else {
            let links = chain
                .links()
                .iter()
                .zip(1..)
                .flat_map(|(link, number)| link_lines(link, number));
            for line in standing.lines(&chain).into_iter().chain(links) {
                output::line(printable(&line))?;
            }
        }
        Ok(standing.refusal.is_none().into())
    }
}

impl Standing {
    fn of(chain: &Chain, global: &Global) -> Result<Self> {
        let Known {
            now,
            revoked,
            is_ours,
        } = Known::of(chain, global)?;
        let mut audiences = chain
            .links()
            .iter()
            .filter_map(|link| link.terms.audience.as_deref());
        let checked = chain.check(now, audiences.next(), |id| revoked.contains(&id));
        Ok(Self {
            refusal: checked.err(),
            is_ours,
        })
    }

    fn lines(&self, chain: &Chain) -> [String; 4] {
        let issuer = if self.is_ours {
            "this home".into()
        } else {
            format!(
                "{}, which a gate's policy must list in `[issuers]`",
                chain.issuer()
            )
        };
        [
            format!(
                "Capability {} for agent {}",
                chain.id().short(),
                chain.agent()
            ),
            format!("Issued by {issuer}."),
            match &self.refusal {
                None => format!("Valid until {}.", moment(chain.expires_at())),
                Some(refusal) => format!("Not valid: {refusal}."),
            },
            "A call must pass every link, and a link denies what it does not mention.".into(),
        ]
    }
}

fn link_lines(link: &Link, number: usize) -> Vec<String> {
    let terms = &link.terms;
    let schemas: Vec<_> = terms.schemas.iter().map(Digest::short).collect();
    let (from, until) = (moment(terms.not_before), moment(terms.expires_at));
    let conditions = [
        Some(format!("from {from} until {until}")),
        terms
            .audience
            .as_ref()
            .map(|server| format!("only at the server {server}")),
        terms
            .max_depth
            .map(|most| format!("at most {most} further links")),
        (!schemas.is_empty())
            .then(|| format!("only for the tool definitions {}", schemas.join(", "))),
        terms
            .proof
            .map(|proof| format!("rests on the proof {}", proof.short())),
    ];
    let details = conditions
        .into_iter()
        .flatten()
        .chain(link.policy.in_words());
    let heading = format!("Link {number} ({}), for {}", link.id.short(), terms.agent);
    let indented = details.map(|line| format!("  {line}"));
    [String::new(), heading]
        .into_iter()
        .chain(indented)
        .collect()
}

fn link_json(link: &Link) -> serde_json::Value {
    json!({ "id": link.id, "terms": link.terms, "rules": link.policy.source.text, "summary": link.policy.in_words() })
}

pub fn moment(time: Millis) -> String {
    let known = Timestamp::from_millisecond(time);
    known.map_or_else(
        |_| format!("{time} ms after 1970"),
        |time| format!("{time:.0}"),
    )
}
