//! Sequences of events, against `Hold::step`.

use portcullis_gate_core::hold::{
    APPROVAL_LIFETIME, Ground, GroundKind, Hold, HoldEvent, Operator, Quorum, Requester,
};
use portcullis_gate_core::{Digest, Millis, Review};
use serde_json::{Value, json};

use crate::dice::Dice;
use crate::model::Batch;
use crate::policies::{OPERATORS, key_of, name_of};

const EXPIRES_AT: Millis = 100;

pub const OUTCOMES: &[&str] = &[
    "pending",
    "approved",
    "denied",
    "expired",
    "cancelled",
    "used",
    "delegated",
    "refused",
];

pub fn batch(dice: &Dice) -> anyhow::Result<Batch> {
    let requester = Requester {
        agent: dice.pick(&["local", "local", "ops"]).into(),
        keys: dice.subset(&OPERATORS.map(key_of), 10),
    };
    let grounds = dice.several(1, 2, || ground(dice));
    let keys: Vec<_> = requester.keys.iter().map(name_of).collect();
    let mut batch = Batch::new(json!({
        "suite": "hold",
        "requester": { "agent": requester.agent, "keys": keys },
        "grounds": grounds.iter().map(describe).collect::<Vec<_>>(),
        "expiresAt": EXPIRES_AT,
    }));

    let mut hold = Hold::new(requester, grounds, EXPIRES_AT);
    for _ in 0..8 {
        let now = match dice.between(1, 20) {
            1 => hold.expires_at,
            2 => hold.expires_at - 1,
            3 => APPROVAL_LIFETIME,
            _ => dice.between(0, 2).into(),
        };
        // One key may come under several names.
        let operator = Operator {
            name: dice.pick(&OPERATORS).into(),
            key: key_of(dice.pick(&OPERATORS)),
        };
        let (event, described) = match dice.between(1, 25) {
            1 => (HoldEvent::Deny, json!("deny")),
            2 => (HoldEvent::Cancel, json!("cancel")),
            3..=6 => (HoldEvent::Delegate, json!("delegate")),
            7..=11 => (HoldEvent::Release, json!("release")),
            _ => {
                let who = json!({ "name": operator.name, "key": name_of(&operator.key) });
                let described = json!({ "approve": { "operator": who } });
                (HoldEvent::Approve(&operator), described)
            }
        };
        let next = hold.step(event, now).ok();
        let accepted = next.is_some();
        hold = next.unwrap_or(hold);

        let state = hold.state_at(now);
        let mut approved_by: Vec<_> = hold.approved_by.iter().map(name_of).collect();
        approved_by.sort_unstable();
        let answer = json!({ "accepted": accepted, "state": state, "approvedBy": approved_by });
        batch.case(json!([now, described]), answer);
        batch.saw(state.name());
        if !accepted {
            batch.saw("refused");
        }
    }
    Ok(batch)
}

fn ground(dice: &Dice) -> Ground {
    let named = dice.subset(&OPERATORS, dice.pick(&[0, 0, 70]));
    let operator = |name: &str| Operator {
        name: name.into(),
        key: key_of(name),
    };
    let quorum = Quorum {
        approvers: named.into_iter().map(operator).collect(),
        required: dice.pick(&[1, 1, 1, 2, 3]),
    };
    let other = dice.pick(&[GroundKind::Limit, GroundKind::Pin]);
    Ground {
        kind: dice.pick(&[GroundKind::Rule, GroundKind::Rule, GroundKind::Rule, other]),
        link: dice.percent(15).then(Digest::default),
        id: "held".into(),
        fingerprint: Digest::default(),
        reason: String::new(),
        review: Review {
            quorum,
            ..Review::default()
        },
    }
}

/// A ground as the model has it.
pub fn describe(ground: &Ground) -> Value {
    let Quorum {
        approvers,
        required,
    } = &ground.review.quorum;
    let approvers: Vec<_> = approvers.iter().map(|it| name_of(&it.key)).collect();
    json!({
        "kind": ground.kind,
        "link": ground.link,
        "id": ground.id,
        "quorum": { "approvers": approvers, "required": required },
    })
}
