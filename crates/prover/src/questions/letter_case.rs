//! The gate refuses a member whose name differs from a tested one only in letter case. Shapes leave
//! that out, so a comparison must notice when the new side stops testing a name.

use portcullis_gate_core::text::looks_like;
use portcullis_gate_core::{Condition, Policy, Truth};

use crate::model::cases::Case;

/// The names that lead to a member, with nothing for the step into a list.
type Way<'a> = Vec<Option<&'a str>>;

/// A name whose other spellings `old` refuses in this case, and neither `new` nor the schema does.
pub fn no_longer_guarded<'a>(old: &'a [Policy], new: &[Policy], case: &Case) -> Option<&'a str> {
    let still_tested = tested(new, case);
    let mut dropped = tested(old, case).into_iter();
    let way = dropped.find(|way| !still_tested.contains(way) && !schema_guards(way, case))?;
    *way.last()?
}

fn tested<'a>(policies: &'a [Policy], case: &Case) -> Vec<Way<'a>> {
    let mut ways = Vec::new();
    for policy in policies {
        let rules = policy
            .rules
            .all()
            .iter()
            .map(|it| (&it.scope, &it.condition));
        let limits = policy.limits.iter().map(|it| (&it.scope, &it.condition));
        for (scope, condition) in rules.chain(limits) {
            if scope.covers(case.subject()) != Truth::False {
                collect(condition, Vec::new(), &mut ways);
            }
        }
    }
    ways
}

fn collect<'a>(condition: &'a Condition, mut way: Way<'a>, ways: &mut Vec<Way<'a>>) {
    if let Condition::Field(name, _) = condition {
        way.push(Some(name));
        ways.push(way.clone());
    } else if matches!(condition, Condition::Every(_) | Condition::Some(_)) {
        way.push(None);
    }
    for part in condition.parts() {
        collect(part, way.clone(), ways);
    }
}

fn schema_guards(way: &Way<'_>, case: &Case) -> bool {
    let tool = case.definition.tool();
    let (Some(shape), Some((Some(name), parents))) =
        (tool.and_then(|it| it.shape()), way.split_last())
    else {
        return false;
    };
    let view = parents
        .iter()
        .fold(shape.top().clone(), |view, step| match step {
            Some(parent) => shape.member(&view, parent),
            None => shape.item(&view),
        });
    let declared = shape.names(&view);
    let is_closed = parents.is_empty() && tool.is_some_and(|it| it.is_closed());
    (is_closed || declared.contains(name)) && !declared.iter().any(|it| looks_like(it, name))
}
