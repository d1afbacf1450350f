//! Generates calls and actions, and describes them as the model has them.

use portcullis_gate_core::{Action, ActionKind, Call};
use serde_json::{Value, json};

use crate::dice::Dice;
use crate::values::{self, ARGUMENTS, Sort};

pub const AGENTS: &[&str] = &["local", "local", "bot-1"];

pub fn call(dice: &Dice) -> Call {
    let arguments = arguments(dice);
    let call = match dice.between(1, 10) {
        1 => Call::method("resources/read", arguments),
        2 => Call::tool(dice.pick(&["Pay", "payout"]), arguments),
        _ => Call::tool(dice.pick(&["pay", "pay", "post"]), arguments),
    };
    Call {
        agent: dice.pick(AGENTS).into(),
        server: dice
            .pick(&[None, Some("bank"), Some("mail")])
            .map(Into::into),
        session: dice.pick(&[None, Some("local"), Some("s")]).map(Into::into),
        ..call
    }
}

/// It has a call's fields, so that the same rules can speak of either.
pub fn action(dice: &Dice) -> Action {
    Action {
        kind: dice.pick(&ActionKind::ALL),
        arguments: arguments(dice),
    }
}

fn arguments(dice: &Dice) -> Value {
    values::proper(dice, Sort::Object(ARGUMENTS), values::value)
}

pub fn describe(call: &Call) -> Value {
    json!({
        "agent": call.agent,
        "server": call.server,
        "session": call.session,
        "method": call.method,
        "tool": call.tool,
        "arguments": call.arguments,
    })
}

pub fn describe_action(action: &Action) -> Value {
    json!({ "kind": action.kind, "arguments": action.arguments })
}
