//! From a solver's model to a small JSON value.

use std::collections::BTreeSet;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, Zero};
use num_integer::Integer;
use portcullis_gate_core::provenance::{Mention, comparable};
use serde_json::{Map, Value};

use super::Sample;
use super::place::{NumberPlace, Place, TextPlace};
use super::session::{self, Session};
use super::term::{Leaf, Needs};
use crate::budget::{Cause, Deadline};
use crate::shape::Kind;
use crate::text::{Found, Need, TextTest, Texts, escape, reading, whole};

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
    pub session: Session,
    pub built: usize,
}

impl Witness<'_> {
    pub fn sample(mut self, root: &Place) -> Result<Sample, Stuck> {
        Ok(Sample {
            value: self.value(root, &[])?,
            memory: self.session.memory,
        })
    }

    /// A text, or each text of a list, takes the first of `styles` that will do, if there are any.
    fn value(&mut self, place: &Place, styles: &[&str]) -> Result<Value, Stuck> {
        self.built += 1;
        if self.built > MAX_VALUES {
            return Err(Stuck::GaveUp(Cause::TooLarge));
        }
        let trust = session::needed(&place.sources, self.needs);
        let unfit = self.session.unfit(&trust);
        let kind = Kind::ALL.get(self.needs.least(place.kind));
        let value = match kind.unwrap_or(&Kind::Null) {
            Kind::Null => Value::Null,
            Kind::True => true.into(),
            Kind::False => false.into(),
            Kind::Number => number(&place.number, self.needs, &unfit),
            Kind::Text => self.text(place, unfit, styles)?.into(),
            Kind::List => self.list(place, styles)?.into(),
            Kind::Object => self.object(place)?.into(),
        };
        if let Some(comparable) = comparable(&value) {
            self.session.settle(&trust, &comparable);
        }
        Ok(value)
    }

    /// Items beyond the last place are copies of it.
    fn list(&mut self, place: &Place, styles: &[&str]) -> Result<Vec<Value>, Stuck> {
        let length = self.needs.least(place.length);
        if length > MAX_VALUES {
            return Err(Stuck::GaveUp(Cause::TooLarge));
        }
        let item = |index: usize| match place.items.get(index).or(place.items.last()) {
            Some(item) => self.value(item, styles),
            None => Ok(index.into()),
        };
        (0..length).map(item).collect()
    }

    fn object(&mut self, place: &Place) -> Result<Map<String, Value>, Stuck> {
        let mut members = Map::new();
        for (name, (present, member)) in &place.fields {
            if self.needs.flag(*present) == Some(true) {
                members.insert(name.clone(), self.value(member, &[])?);
            }
        }
        for index in 0..self.needs.least(place.other_count) {
            if let Some((name, member)) = place.others.get(index).or(place.others.last()) {
                let name = self.text(name, members.keys().cloned().collect(), &[])?;
                members.insert(name, self.value(member, &[])?);
            }
        }
        Ok(members)
    }

    fn text(
        &mut self,
        Place { text, mentions, .. }: &Place,
        mut taken: BTreeSet<String>,
        styles: &[&str],
    ) -> Result<String, Stuck> {
        let place = self.places.get(*text).ok_or(Stuck::NoText(Vec::new()))?;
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
        for (kind, list) in mentions {
            needs.extend(self.mentioning(*kind, list)?);
        }
        let found = self.styled(needs, styles);
        found.map_err(Stuck::GaveUp)?.map_err(|core| {
            let core = core.iter().filter_map(|position| leaves.get(*position));
            let choice = self.needs.leaves(place.choice);
            Stuck::NoText(core.chain(choice).cloned().collect())
        })
    }

    /// What a text needs in order to have these links or addresses: each as a word of its own.
    fn mentioning(&mut self, kind: Mention, list: &Place) -> Result<Vec<Need>, Stuck> {
        let found = self.list(list, reading::mention_styles(kind))?;
        let as_word = |word| TextTest::Pattern(format!(r"(?:\A| ){}(?: |\z)", escape(word)));
        let words = found.iter().filter_map(Value::as_str);
        Ok(words.map(|word| (as_word(word), true)).collect())
    }

    fn styled(&mut self, needs: Vec<Need>, styles: &[&str]) -> Result<Found, Cause> {
        let mut found = self.texts.example(&needs, self.deadline)?;
        if found.is_err() {
            return Ok(found);
        }
        for style in styles {
            let style = (TextTest::Pattern(whole(style)), true);
            let needs = [needs.as_slice(), &[style]].concat();
            found = self.texts.example(&needs, self.deadline)?;
            if found.is_ok() {
                break;
            }
        }
        Ok(found)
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
fn number(place: &NumberPlace, needs: &Needs, unfit: &BTreeSet<String>) -> Value {
    let spell = |units: BigInt| {
        let number = BigDecimal::new(units, place.scale);
        number.normalized().to_plain_string()
    };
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
    let candidates = steps.map(|digit| digit.lcm(&multiple)).flat_map(|step| {
        let near = |anchor: &BigInt| [0, 1, -1, 2, -2].map(|by| (anchor / &step + by) * &step);
        let mut near: Vec<BigInt> = anchors.iter().flat_map(near).collect();
        near.sort_by_key(|units| (units - &one).into_parts().1);
        near
    });
    let mut fitting = candidates.filter(fits).map(spell);
    let text = fitting.find(|text| !unfit.contains(text));
    let text = text.unwrap_or_else(|| spell(needs.value(place.units)));
    text.parse().map_or(Value::Null, Value::Number)
}
