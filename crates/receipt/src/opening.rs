//! The salted commitment to a call's values, and the disclosure of some of them.

use std::collections::BTreeSet;

use portcullis_gate_core::{Digest, json};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

const FACTS: &str = "facts";
/// The label of arguments that are not an object.
const ARGUMENTS: &str = "arguments";
/// What precedes an argument's name in its label.
const ARGUMENT: &str = "argument:";

/// What a decision's commitment hides.
#[derive(Clone, Copy, Debug)]
pub struct Opening<'a> {
    /// Random, and new for each call. It is never disclosed: each part has a salt derived from it.
    pub salt: [u8; 32],
    /// The call's arguments.
    pub arguments: &'a Value,
    /// What else the decision rested on.
    pub facts: &'a Value,
}

/// What to disclose of a call.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Reveal {
    /// These top-level arguments.
    Arguments(BTreeSet<String>),
    /// Every argument and the facts, so that the call can be decided again.
    Everything,
}

/// Some parts of a commitment in clear, and the hashes of the others.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Disclosure {
    /// The parts revealed.
    pub shown: Vec<Part>,
    /// The salted hashes of the rest, sorted so that their order says nothing of their names.
    pub hidden: Vec<Digest>,
}

/// One top-level argument, or the facts.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Part {
    /// `argument:NAME`, `facts`, or `arguments` for arguments that are not an object.
    pub label: String,
    /// This part's own salt.
    pub salt: Digest,
    /// Its value as JSON text, exactly as hashed.
    pub json: String,
}

/// The values that a disclosure proves.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
pub struct Disclosed {
    /// The arguments revealed.
    pub arguments: Value,
    /// The facts, if revealed.
    pub facts: Option<Value>,
    /// How many parts stay hidden.
    pub hidden: usize,
}

impl Opening<'_> {
    /// The digest that the receipt holds.
    pub fn commitment(&self) -> Digest {
        ArgumentHashes::new(self.salt, self.arguments).commitment(&json::canonical(self.facts))
    }

    /// Reveals the chosen parts. A name that the call does not have reveals nothing.
    pub fn disclose(&self, reveal: &Reveal) -> Disclosure {
        let (shown, rest): (Vec<_>, Vec<_>) = self.parts().partition(|part| match reveal {
            Reveal::Arguments(names) => part.argument().is_some_and(|name| names.contains(name)),
            Reveal::Everything => true,
        });
        let mut hidden: Vec<_> = rest.iter().map(Part::hash).collect();
        hidden.sort_unstable();
        Disclosure { shown, hidden }
    }

    fn parts(&self) -> impl Iterator<Item = Part> {
        let facts = Part::new(&self.salt, FACTS.into(), json::canonical(self.facts));
        argument_parts(self.salt, self.arguments).chain([facts])
    }
}

/// The arguments' share of a commitment, which can be worked out before the facts are known.
#[derive(Clone, Debug)]
pub struct ArgumentHashes {
    salt: [u8; 32],
    hashes: Vec<Digest>,
}

impl ArgumentHashes {
    /// Hashes each argument.
    pub fn new(salt: [u8; 32], arguments: &Value) -> Self {
        Self {
            salt,
            hashes: argument_parts(salt, arguments)
                .map(|part| part.hash())
                .collect(),
        }
    }

    /// The whole commitment, given the facts as canonical JSON.
    pub fn commitment(&self, facts: &str) -> Digest {
        let facts = Part::new(&self.salt, FACTS.into(), facts.into());
        commit([&self.hashes[..], &[facts.hash()]].concat())
    }
}

fn argument_parts(salt: [u8; 32], arguments: &Value) -> impl Iterator<Item = Part> {
    let members = arguments.as_object();
    let named = members.into_iter().flatten();
    named
        .map(|(name, value)| ([ARGUMENT, name].concat(), value))
        .chain(members.is_none().then(|| (ARGUMENTS.into(), arguments)))
        .map(move |(label, value)| Part::new(&salt, label, json::canonical(value)))
}

impl Disclosure {
    /// The values, if they are the ones that `commitment` was made to.
    pub fn open(&self, commitment: Digest) -> Option<Disclosed> {
        let hashes = self.shown.iter().map(Part::hash);
        if commit(hashes.chain(self.hidden.iter().copied()).collect()) != commitment {
            return None;
        }
        let (mut members, mut whole, mut facts) = (Map::new(), None, None);
        for part in &self.shown {
            let value = json::parse(part.json.as_bytes()).ok()?;
            let earlier = match part.label.as_str() {
                FACTS => facts.replace(value),
                ARGUMENTS => whole.replace(value),
                _ => members.insert(part.argument()?.into(), value),
            };
            if earlier.is_some() {
                return None;
            }
        }
        (whole.is_none() || members.is_empty()).then(|| Disclosed {
            arguments: whole.unwrap_or(members.into()),
            facts,
            hidden: self.hidden.len(),
        })
    }
}

impl Part {
    fn new(salt: &[u8; 32], label: String, json: String) -> Self {
        Self {
            salt: Digest::of_parts(&[salt, label.as_bytes()]),
            json,
            label,
        }
    }

    fn argument(&self) -> Option<&str> {
        self.label.strip_prefix(ARGUMENT)
    }

    fn hash(&self) -> Digest {
        Digest::of_parts(&[&self.salt.0, self.label.as_bytes(), self.json.as_bytes()])
    }
}

fn commit(mut hashes: Vec<Digest>) -> Digest {
    hashes.sort_unstable();
    let joined: Vec<_> = hashes.iter().map(|hash| hash.0).collect();
    Digest::of_parts(&[b"portcullis/commitment/v1", joined.as_flattened()])
}
