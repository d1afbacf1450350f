//! From a solver's model to a small JSON value.

use std::collections::BTreeSet;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, Zero};
use num_integer::Integer;
use serde_json::{Map, Value};

use super::encode::{NumberPlace, Place, TextPlace};
use super::term::{Leaf, Needs};
use crate::budget::{Cause, Deadline};
use crate::shape::Kind;
use crate::text::{Need, TextTest, Texts};

/// The most values in a counterexample.
const MAX_VALUES: usize = 100_000;

/// Why a model gave no value.
pub enum Stuck {
    /// No plain text was found that makes these leaves so.
    NoText(Vec<(Leaf, bool)>),
    GaveUp(Cause),
}

pub struct Witness<'a> {
    pub needs: &'a Needs,
    pub places: &'a [TextPlace],
    pub texts: &'a mut Texts,
    pub deadline: Deadline,
    pub built: usize,
}

impl Witness<'_> {
    pub fn value(&mut self, place: &Place) -> Result<Value, Stuck> {
        self.built += 1;
        if self.built > MAX_VALUES {
            return Err(Stuck::GaveUp(Cause::TooLarge));
        }
        let kind = Kind::ALL.get(self.needs.least(place.kind));
        Ok(match kind.unwrap_or(&Kind::Null) {
            Kind::Null => Value::Null,
            Kind::True => true.into(),
            Kind::False => false.into(),
            Kind::Number => number(&place.number, self.needs),
            Kind::Text => self.text(place.text, BTreeSet::new())?.into(),
            Kind::List => self.list(place)?.into(),
            Kind::Object => self.object(place)?.into(),
        })
    }

    /// Items beyond the last place are copies of it.
    fn list(&mut self, place: &Place) -> Result<Vec<Value>, Stuck> {
        let length = self.needs.least(place.length);
        if length > MAX_VALUES {
            return Err(Stuck::GaveUp(Cause::TooLarge));
        }
        let item = |index: usize| match place.items.get(index).or(place.items.last()) {
            Some(item) => self.value(item),
            None => Ok(index.into()),
        };
        (0..length).map(item).collect()
    }

    fn object(&mut self, place: &Place) -> Result<Map<String, Value>, Stuck> {
        let mut members = Map::new();
        for (name, (present, member)) in &place.fields {
            if self.needs.flag(*present) == Some(true) {
                members.insert(name.clone(), self.value(member)?);
            }
        }
        for index in 0..self.needs.least(place.other_count) {
            if let Some((name, member)) = place.others.get(index).or(place.others.last()) {
                let name = self.text(name.text, members.keys().cloned().collect())?;
                members.insert(name, self.value(member)?);
            }
        }
        Ok(members)
    }

    fn text(&mut self, place: usize, mut taken: BTreeSet<String>) -> Result<String, Stuck> {
        let place = self.places.get(place).ok_or(Stuck::NoText(Vec::new()))?;
        let (leaves, mut needs): (Vec<_>, Vec<_>) = place.needs(self.needs).into_iter().unzip();
        let group = self.needs.least(place.choice).checked_sub(1);
        if let Some(group) = group.and_then(|index| place.groups.get(index)) {
            // The choice of a named text settles every test but those of paths.
            needs.retain(|(test, _)| test.is_on_paths());
            let fits = |text: &&String| !taken.contains(*text) && self.texts.meets(&needs, text);
            let obstacle = || Stuck::NoText([self.needs.leaves(place.choice), &leaves].concat());
            return group.iter().find(fits).cloned().ok_or_else(obstacle);
        }
        taken.extend(place.named.iter().cloned());
        needs.push((TextTest::OneOf(taken), false));
        let found = self.texts.example(&needs, self.deadline);
        found.map_err(Stuck::GaveUp)?.map_err(|core| {
            let core = core.iter().filter_map(|position| leaves.get(*position));
            let choice = self.needs.leaves(place.choice);
            Stuck::NoText(core.chain(choice).cloned().collect())
        })
    }
}

impl TextPlace {
    /// The flags that matter, each as a leaf and as what it asks of the text.
    pub fn needs(&self, needs: &Needs) -> Vec<((Leaf, bool), Need)> {
        let needed = self.flags.iter().filter_map(|(test, flag)| {
            let wanted = needs.flag(*flag)?;
            Some(((Leaf::Set(*flag), wanted), (test.clone(), wanted)))
        });
        needed.collect()
    }
}

/// The number with the fewest decimals, and then the nearest to 1, that will do.
fn number(place: &NumberPlace, needs: &Needs) -> Value {
    let leaves = needs.leaves(place.units);
    let fits = |units: &BigInt| leaves.iter().all(|(leaf, is)| leaf.holds(units) == *is);
    let one = BigInt::from(10).pow(place.scale.try_into().unwrap_or(0));
    let (mut anchors, mut multiple) = (vec![one.clone()], BigInt::from(1));
    for (leaf, wanted) in leaves {
        match leaf {
            Leaf::AtLeast(_, bound) => anchors.push(bound.clone()),
            Leaf::MultipleOf(_, step) if *wanted => multiple = multiple.lcm(step),
            Leaf::MultipleOf(..) | Leaf::Set(_) => {}
        }
    }
    let digits = std::iter::successors(Some(one.clone()), |digit| Some(digit / 10));
    let steps = digits.take_while(|digit: &BigInt| !digit.is_zero());
    let mut candidates = steps.map(|digit| digit.lcm(&multiple)).flat_map(|step| {
        let near = |anchor: &BigInt| [0, 1, -1, 2, -2].map(|by| (anchor / &step + by) * &step);
        let mut near: Vec<BigInt> = anchors.iter().flat_map(near).collect();
        near.sort_by_key(|units| (units - &one).into_parts().1);
        near
    });
    let units = candidates.find(fits).unwrap_or(needs.value(place.units));
    let text = BigDecimal::new(units, place.scale)
        .normalized()
        .to_plain_string();
    text.parse().map_or(Value::Null, Value::Number)
}

/// Drops members and items one at a time, for as long as `still_holds`.
pub fn shrink(mut value: Value, still_holds: &mut dyn FnMut(&Value) -> bool) -> Value {
    const MAX_TRIES: usize = 200;
    let mut skipped = 0;
    for _ in 0..MAX_TRIES {
        let mut smaller = value.clone();
        if !drop_part(&mut smaller, &mut skipped.clone()) {
            break;
        }
        if still_holds(&smaller) {
            value = smaller;
        } else {
            skipped += 1;
        }
    }
    value
}

/// Drops the member or item that comes after `skip` others, outer ones first.
fn drop_part(value: &mut Value, skip: &mut usize) -> bool {
    match value {
        Value::Array(items) if *skip < items.len() => {
            items.remove(*skip);
            true
        }
        Value::Array(items) => {
            *skip -= items.len();
            items.iter_mut().any(|item| drop_part(item, skip))
        }
        Value::Object(members) => match members.keys().nth(*skip).cloned() {
            Some(name) => members.remove(&name).is_some(),
            None => {
                *skip -= members.len();
                members.values_mut().any(|member| drop_part(member, skip))
            }
        },
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => false,
    }
}
