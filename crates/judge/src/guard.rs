//! The built-in rules with which the gate protects itself. No priority overrides them.

use portcullis_gate_core::hold::{Ground, GroundKind};
use portcullis_gate_core::paths::normalize;
use portcullis_gate_core::text::fold;
use portcullis_gate_core::{Digest, Effect, Review, Risk};
use serde::{Deserialize, Serialize};

use crate::Verdict;
use crate::mentions::Mentions;

const HOME_RULE: &str = "builtin:gate-home";
const SETTINGS_RULE: &str = "builtin:gate-settings";

/// What the built-in rules protect, as absolute paths, both as written and as resolved.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Guarded {
    /// The gate's home, which no call may read or change.
    pub home: Vec<String>,
    /// Its policies, which no call may change.
    pub settings: Vec<String>,
}

impl Guarded {
    /// For judging with no gate around.
    pub const NOTHING: &'static Self = &Self {
        home: Vec::new(),
        settings: Vec::new(),
    };

    /// What the built-in rules say of a call of which only the arguments are known.
    pub(crate) fn objection(&self, mentions: &Mentions<'_>) -> Option<Verdict> {
        let places = || {
            mentions
                .placed
                .iter()
                .flat_map(|path| path.resolved.iter().chain(&path.written))
        };
        if places().any(|path| self.home.iter().any(|home| is_within(path, home))) {
            return Some(Verdict::by_rule(
                Effect::Deny,
                HOME_RULE,
                "the gate's home is closed to agents",
            ));
        }
        if places().any(|path| self.settings.iter().any(|file| is_within(path, file))) {
            let reason = "the call names one of the gate's own settings, and might change it";
            return Some(Verdict::by_rule(Effect::Deny, SETTINGS_RULE, reason));
        }
        let suspect = mentions.unplaced.iter().any(|text| self.might_name(text));
        suspect.then(|| {
            hold(
                SETTINGS_RULE,
                "a relative path in the call may be one of the gate's own files",
            )
        })
    }

    /// Whether a relative path, from some folder, would lead to a setting or into the home.
    fn might_name(&self, text: &str) -> bool {
        if !text.contains(['.', '/']) {
            return false;
        }
        let path = normalize(&fold(text));
        let into_home = |home: &String| {
            let home = fold(home);
            let inside = path
                .rmatch_indices('/')
                .filter_map(|(end, _)| path.split_at_checked(end));
            inside
                .filter(|(_, rest)| {
                    rest.starts_with("/keys/") || rest.starts_with("/portcullis.db")
                })
                .any(|(start, _)| home.ends_with(start))
        };
        path != "/"
            && (self.settings.iter().any(|file| fold(file).ends_with(&path))
                || self.home.iter().any(into_home))
    }
}

/// Letter case is ignored, since the disk may ignore it.
fn is_within(path: &str, root: &str) -> bool {
    fold(path)
        .strip_prefix(&*fold(root))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn hold(id: &str, reason: &str) -> Verdict {
    Verdict::hold(Ground {
        kind: GroundKind::Rule,
        link: None,
        id: id.into(),
        fingerprint: Digest::of(reason),
        reason: reason.into(),
        review: Review {
            risk: Risk::High,
            ..Review::default()
        },
    })
}
