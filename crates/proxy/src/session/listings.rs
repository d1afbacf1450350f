//! Listings without the tools that could never run, and word to the client when that changes.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use portcullis_gate::Snapshot;
use portcullis_gate_core::Call;
use portcullis_schema::Tool;
use serde_json::{Value, json};

use super::Session;
use super::flights::Flight;
use crate::message::reply::{self, SUBSCRIPTION_ID};
use crate::message::{Id, Side, edit, methods};
use crate::sync::lock;

const TOOLS: [&str; 2] = ["result", "tools"];

/// What the client has been shown, and how to tell it that this is out of date.
#[derive(Default)]
pub struct Listings {
    shown: HashMap<String, bool>,
    /// A legacy client is simply told. A modern one hears only through its subscriptions.
    legacy: bool,
    subscriptions: Vec<Weak<Flight>>,
}

impl Session {
    /// Takes note of the policy, at the start and after each reload: warns if it is broken, and
    /// tells the client if it shows or hides other tools than before.
    pub fn policy_changed(&self, snapshot: &Snapshot) {
        if let Some(error) = &snapshot.load.error {
            let name = &snapshot.name;
            self.warn(&format!(
                "every call is denied until the policy {name} is mended: {error}"
            ));
        }
        self.revise_listings();
    }

    /// Tells the client if the policy now shows or hides other tools than before.
    pub(crate) fn revise_listings(&self) {
        let mut listings = lock(&self.listings);
        let mut changed = false;
        for (tool, shown) in &mut listings.shown {
            let shows = self.shows(tool);
            changed |= shows != std::mem::replace(shown, shows);
        }
        if !changed {
            return;
        }
        let tell = |params| {
            self.send(
                Side::Client,
                reply::notification(methods::TOOLS_CHANGED, &params),
            )
        };
        if listings.legacy {
            tell(json!({}));
        }
        for flight in listings.subscriptions.iter().filter_map(Weak::upgrade) {
            if let Some(_open) = &*lock(&flight.stage) {
                tell(json!({ "_meta": { SUBSCRIPTION_ID: flight.id } }));
            }
        }
    }

    pub(super) fn relay_listing(&self, flight: &Flight, message: &[u8]) {
        // The lock is kept while sending, so that word of a reload cannot overtake the listing.
        let mut listings = lock(&self.listings);
        listings.legacy |= flight.introduction.is_none();
        let json = str::from_utf8(message).ok();
        let filtered = json.and_then(|json| self.filter(json, &mut listings));
        self.send(
            Side::Client,
            filtered.as_ref().map_or(message, String::as_bytes),
        );
    }

    fn filter(&self, json: &str, listings: &mut Listings) -> Option<String> {
        let mut kept = edit::items(json, &TOOLS)?;
        let mut seen = Vec::new();
        kept.retain(|definition| {
            let Ok(tool) = Tool::parse(definition) else {
                return true;
            };
            lock(&self.definitions).compare(&tool);
            let shows = self.shows(tool.name());
            listings.shown.insert(tool.name().into(), shows);
            seen.push(Arc::new(tool));
            shows
        });
        self.pin(seen);
        let filtered = edit::set(json, &TOOLS, &format!("[{}]", kept.join(",")))?;
        // The list now depends on who asks, so no shared cache may keep it.
        let scope = ["result", "cacheScope"];
        match edit::get(&filtered, &scope) {
            Some(_) => edit::set(&filtered, &scope, r#""private""#),
            None => Some(filtered),
        }
    }

    fn shows(&self, tool: &str) -> bool {
        self.gate
            .could_admit(&self.attribute(Call::tool(tool, Value::Null)))
    }

    /// Adds changes of the tool list to a server's acknowledgement, if the client asked for them.
    pub(super) fn join_subscription(&self, id: &Id, acknowledgement: &str) -> Option<String> {
        let flight = self.flights.forwarded(Side::Client, id)?;
        if !flight.watches_tools {
            return None;
        }
        self.add_subscription(&flight);
        let path = ["params", "notifications", "toolsListChanged"];
        edit::set(acknowledgement, &path, "true")
    }

    /// Stands in for a server that has no subscriptions, since the proxy said that tools change.
    pub(super) fn serve_subscription(&self, flight: &Arc<Flight>) {
        let params = json!({
            "_meta": { SUBSCRIPTION_ID: flight.id },
            "notifications": { "toolsListChanged": true },
        });
        self.add_subscription(flight);
        self.send(
            Side::Client,
            reply::notification(methods::LISTENING, &params),
        );
    }

    fn add_subscription(&self, flight: &Arc<Flight>) {
        let subscriptions = &mut lock(&self.listings).subscriptions;
        subscriptions.retain(|open| open.strong_count() > 0);
        subscriptions.push(Arc::downgrade(flight));
    }
}

/// Behind the gate any server's list of tools can change, and clients listen only if told so.
pub fn announce_changes(greeting: &str) -> Option<String> {
    let path = ["result", "capabilities", "tools", "listChanged"];
    edit::set(greeting, &path, "true")
}
