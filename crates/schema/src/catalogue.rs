//! The tools of one server.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{Nameless, Tool};

/// Tool definitions by name. A fault in one definition affects that tool alone.
#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    tools: BTreeMap<String, Arc<Tool>>,
}

/// Text that is not a list of tools.
#[derive(Debug, thiserror::Error)]
pub enum CatalogueError {
    /// It is not JSON, or `tools` is not a list.
    #[error("the tool list cannot be read: {0}")]
    Malformed(#[from] serde_json::Error),
    /// It is JSON of some other kind.
    #[error("expected a `tools/list` result, which has a list under `tools`")]
    NoTools,
}

#[derive(Deserialize)]
#[serde(expecting = "a `tools/list` result")]
struct Listing<'a> {
    #[serde(borrow)]
    tools: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    result: Option<Box<Listing<'a>>>,
}

impl Catalogue {
    /// Reads a `tools/list` result, the JSON-RPC response around one, or a bare list of tools.
    /// An entry with no name is left out, since no call could refer to it.
    pub fn parse(text: &str) -> Result<Self, CatalogueError> {
        let text = text.trim_start_matches('\u{feff}');
        let definitions = if text.trim_start().starts_with('[') {
            serde_json::from_str(text)?
        } else {
            let Listing { tools, result } = serde_json::from_str(text)?;
            let tools = tools.or_else(|| result?.tools);
            tools.ok_or(CatalogueError::NoTools)?
        };
        let mut catalogue = Self::default();
        for definition in definitions {
            let _ = catalogue.add(RawValue::get(definition));
        }
        Ok(catalogue)
    }

    /// Adds one definition, from any page of a listing, and gives the tool now under its name.
    /// Two different definitions of one name disable that tool.
    pub fn add(&mut self, definition: &str) -> Result<Arc<Tool>, Nameless> {
        let tool = Tool::parse(definition)?;
        let listed = match self.tools.entry(tool.name().into()) {
            Entry::Vacant(slot) => slot.insert(tool.into()),
            Entry::Occupied(slot) => {
                let listed = slot.into_mut();
                if listed.digest() != tool.digest() {
                    *listed = Tool::ambiguous(tool.name()).into();
                }
                listed
            }
        };
        Ok(Arc::clone(listed))
    }

    /// The tool of exactly this name.
    pub fn get(&self, name: &str) -> Option<Arc<Tool>> {
        self.tools.get(name).cloned()
    }

    /// Every tool, in the order of their names.
    pub fn tools(&self) -> impl ExactSizeIterator<Item = &Arc<Tool>> {
        self.tools.values()
    }
}
