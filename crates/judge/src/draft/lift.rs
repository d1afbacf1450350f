//! The narrowest rules that would have allowed a held call.

use portcullis_gate_core::hold::{Ground, GroundKind};
use portcullis_gate_core::{Effect, Policy, Subject, Truth, World};

use super::shape::Reading;
use super::traffic::{can_be_named, target_key};
use super::writing::{DraftedRule, fresh_id, quoted};
use crate::Brief;

/// A call that is held for more actions than this needs a rule written by hand.
const MAX_RULES: usize = 8;

/// Why no rule can be proposed.
#[derive(Debug, Eq, PartialEq, thiserror::Error)]
pub enum Unliftable {
    /// A running total holds it.
    #[error("it is held by the limit `{0}`, which no rule overrides. Raise the limit instead")]
    Limit(String),
    /// A pin holds it.
    #[error("it is held because its tool's definition has changed. Accept that in the Tools tab")]
    Pin,
    /// Its capability holds it.
    #[error("it is held by its capability, which the policy cannot widen. Mint another")]
    Link,
    /// The gate itself holds it.
    #[error("it is held by the built-in rule `{0}`, which no rule overrides")]
    BuiltIn(String),
    /// One operator must not do away with the others.
    #[error("rule `{0}` asks for certain approvers, or for several")]
    Quorum(String),
    /// The policy's author has said that such calls need a human.
    #[error("the claim `{0}` says that such a call is never allowed")]
    Claim(String),
    /// The gate would deny everything until the policy was proved again.
    #[error(
        "the policy requires a proof, so any change would deny every call until it is proved again"
    )]
    Proof,
    /// There is nothing to lift, or only a deny.
    #[error("the policy as it is now would {} this call", .0.name())]
    NotHeld(Effect),
    /// Leaving it untested would allow quite another call.
    #[error("the argument `{0}` is too long for a rule to name, or may have a secret in it")]
    Argument(String),
    /// A glob would cover others.
    #[error("a rule cannot name its tool, server or agent and no other")]
    Name,
    /// Each action needs a rule.
    #[error("it would take more than {MAX_RULES} rules")]
    TooMany,
}

/// One rule for the call if `policy` holds it, and one for each of its actions that it holds.
/// `grounds` are all that hold the call under that policy.
///
/// A rule outranks the rules that hold, and so any deny beneath those. Whether it lifts one for
/// some other call is a question for the prover.
pub fn lift(
    brief: &Brief<'_>,
    policy: &Policy,
    grounds: &[Ground],
) -> Result<Vec<DraftedRule>, Unliftable> {
    grounds.iter().try_for_each(check_ground)?;
    if policy.require.proof {
        return Err(Unliftable::Proof);
    }
    let (call, actions) = (brief.call, brief.actions());
    if !can_be_named(call) {
        return Err(Unliftable::Name);
    }
    let world = World {
        paths: brief.paths,
        memory: Some(brief.memory),
    };
    let mut rules = Vec::<DraftedRule>::new();
    for action in [None].into_iter().chain(actions.iter().map(Some)) {
        let subject = Subject { call, action };
        let mut claims = policy.claims.iter().filter(|claim| claim.total.is_none());
        if let Some(claim) =
            claims.find(|it| it.scope.eval(&it.condition, subject, world) != Truth::False)
        {
            return Err(Unliftable::Claim(claim.id.clone()));
        }
        let ruling = policy.decide(subject, world);
        let Some(priority) = ruling.holding().map(|(rule, _)| rule.priority).max() else {
            continue;
        };
        let is_taken = |id: &str| {
            let own = policy.rules.all().iter().map(|rule| &rule.id);
            let limits = policy.limits.iter().map(|limit| &limit.id);
            own.chain(limits)
                .chain(rules.iter().map(|rule| &rule.id))
                .any(|it| it == id)
        };
        let rule = narrowest(brief, subject, priority.saturating_add(1), is_taken)?;
        if rules.iter().all(|known| known.entries != rule.entries) {
            rules.push(rule);
        }
        if rules.len() > MAX_RULES {
            return Err(Unliftable::TooMany);
        }
    }
    Ok(rules)
}

fn check_ground(ground: &Ground) -> Result<(), Unliftable> {
    let id = ground.id.clone();
    match ground.kind {
        _ if ground.link.is_some() => Err(Unliftable::Link),
        GroundKind::Limit => Err(Unliftable::Limit(id)),
        GroundKind::Pin => Err(Unliftable::Pin),
        GroundKind::Rule if id.starts_with("builtin:") => Err(Unliftable::BuiltIn(id)),
        GroundKind::Rule if ground.review.quorum != Default::default() => {
            Err(Unliftable::Quorum(id))
        }
        GroundKind::Rule => Ok(()),
    }
}

fn narrowest(
    brief: &Brief<'_>,
    subject: Subject<'_>,
    priority: i64,
    is_taken: impl Fn(&str) -> bool,
) -> Result<DraftedRule, Unliftable> {
    let call = subject.call;
    let reading = Reading {
        is_exact: true,
        paths: brief.paths,
    };
    let arguments = reading
        .arguments(subject.arguments())
        .map_err(Unliftable::Argument)?;
    let (key, name) = match subject.action {
        Some(action) => ("action", action.kind.name()),
        None => (target_key(call), call.name()),
    };
    let mut entries = vec![
        ("priority".into(), priority.to_string()),
        (key.into(), quoted(name)),
    ];
    entries.extend(
        call.server
            .iter()
            .map(|server| ("server".into(), quoted(server))),
    );
    entries.push(("agent".into(), quoted(&call.agent)));
    entries.extend(arguments.entries("args"));
    Ok(DraftedRule {
        id: fresh_id(name, is_taken),
        loose: arguments.loose(),
        entries,
    })
}
