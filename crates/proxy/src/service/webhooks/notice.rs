//! What a webhook is told. It comes from a receipt, and so holds no argument value.

use portcullis_gate_core::text::{clip, printable};
use portcullis_gate_core::{Digest, Effect, Millis};
use portcullis_receipt::event::HoldStep;
use portcullis_receipt::{Event, Receipt, place};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const FORMAT_VERSION: u32 = 1;
/// The most of one name or reason that goes into a chat message, and of the arguments.
const CHAT_FIELD: usize = 300;
const CHAT_ARGUMENTS: usize = 1500;

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Hold,
    Deny,
    PolicyError,
}

#[derive(Serialize)]
pub struct Notice {
    version: u32,
    #[serde(rename = "type")]
    pub kind: Kind,
    pub receipt: Digest,
    pub seq: u64,
    time: Millis,
    reason: String,
    agent: Option<String>,
    server: Option<String>,
    /// The tool, or else the method.
    tool: Option<String>,
    rule: Option<String>,
    hold: Option<String>,
    expires_at: Option<Millis>,
}

impl Notice {
    /// The notice of a new hold, a denial or a policy that does not load.
    pub fn of(log: u32, receipt: &Receipt) -> Option<Self> {
        let body = receipt.body().ok()?;
        let blank = |kind| Self {
            receipt: receipt.id(),
            seq: place::of(log, body.seq),
            time: body.time,
            ..Self::blank(kind)
        };
        if let Event::Policy(load) = body.event {
            return load.error.map(|reason| Self {
                reason,
                ..blank(Kind::PolicyError)
            });
        }
        let Event::Decision(decision) = body.event else {
            return None;
        };
        let notice = match (decision.decision, decision.hold) {
            (Effect::Hold, Some(HoldStep::Opened(terms))) => Self {
                hold: Some(receipt.id().short()),
                expires_at: Some(terms.expires_at),
                ..blank(Kind::Hold)
            },
            (Effect::Deny, Some(HoldStep::Ended(hold))) => Self {
                hold: Some(hold),
                ..blank(Kind::Deny)
            },
            (Effect::Deny, _) => blank(Kind::Deny),
            (Effect::Allow | Effect::Hold, _) => return None,
        };
        Some(Self {
            reason: decision.reason,
            agent: Some(decision.agent),
            server: decision.server,
            tool: decision.tool.or(Some(decision.method)),
            rule: decision.rule,
            ..notice
        })
    }

    pub fn blank(kind: Kind) -> Self {
        Self {
            version: FORMAT_VERSION,
            kind,
            receipt: Digest::default(),
            seq: 0,
            time: 0,
            reason: String::new(),
            agent: None,
            server: None,
            tool: None,
            rule: None,
            hold: None,
            expires_at: None,
        }
    }

    pub fn as_json(&self, arguments: Option<Value>) -> Value {
        let mut body = json!(self);
        if let (Some(members), Some(arguments)) = (body.as_object_mut(), arguments) {
            members.insert("arguments".into(), arguments);
        }
        body
    }

    /// The body of a Slack incoming webhook.
    pub fn as_slack(&self, arguments: Option<Value>) -> Value {
        let mut text = String::from(match self.kind {
            Kind::Hold => "Portcullis is holding a call for a human.",
            Kind::Deny => "Portcullis denied a call.",
            Kind::PolicyError => "A Portcullis policy does not load. Its gates deny every call.",
        });
        let command = self
            .hold
            .as_ref()
            .map(|id| format!("portcullis holds show {id}"));
        let arguments = arguments.map(|arguments| arguments.to_string());
        for (label, value, length) in [
            ("Agent", self.agent.as_ref(), CHAT_FIELD),
            ("Server", self.server.as_ref(), CHAT_FIELD),
            ("Tool", self.tool.as_ref(), CHAT_FIELD),
            ("Rule", self.rule.as_ref(), CHAT_FIELD),
            ("Reason", Some(&self.reason), CHAT_FIELD),
            ("Arguments", arguments.as_ref(), CHAT_ARGUMENTS),
            ("Review", command.as_ref(), CHAT_FIELD),
        ] {
            if let Some(value) = value.filter(|value| !value.is_empty()) {
                text += &format!("\n{label}: {}", as_code(&clip(value, length)));
            }
        }
        json!({ "text": text, "unfurl_links": false, "unfurl_media": false })
    }
}

/// One line of code, in which nothing is a mention, a link or formatting.
fn as_code(text: &str) -> String {
    let escaped = printable(text)
        .replace('`', "\\u{60}")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    format!("`{escaped}`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agents_text_stays_text_in_a_chat() {
        assert_eq!(
            as_code("x` <!channel> &\nApproved"),
            r"`x\u{60} &lt;!channel&gt; &amp;\nApproved`"
        );
    }
}
