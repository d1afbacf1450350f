//! Shapes to terms.
//!
//! A value is a tree of places. A list has a place for each index that is named, and one more for
//! each item that some statement may need to exist; an object likewise. That is enough for values of
//! any size: take a real value that has the shape, keep the items that make those statements true,
//! and the places that result satisfy the term. So an unsatisfiable term is a proof, not a search
//! up to a bound.
//!
//! The session is free: a label is one flag for the whole value, and each place has a flag for each
//! source. Places that hold the same value need not agree, nor a text with the list of its links.
//! That admits more than any session does, never less.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::{IndexMap, IndexSet};
use portcullis_gate_core::provenance::Mention;

use super::place::{NumberPlace, Place, TextPlace, field, is, is_set, item, size_reaches};
use super::term::{Leaf, Term, Terms, Variable};
use crate::budget::{Cause, Deadline};
use crate::shape::{Feature, Kind, Shape, Shapes};
use crate::text::{TextTest, Texts};

const MAX_VARIABLES: usize = 200_000;

#[derive(Debug, Default)]
pub struct Encoding {
    pub terms: Terms,
    pub texts: Vec<TextPlace>,
    /// Whether the session has each label.
    pub labels: BTreeMap<String, Variable>,
    /// Flags that stand for what is not modelled.
    pub guesses: Vec<(Variable, Cause)>,
    /// What holds of every value.
    givens: Vec<Term>,
    variables: usize,
}

impl Encoding {
    /// Encodes `shape`, following values `depth` levels down and guessing below that.
    pub fn new(
        shapes: &mut Shapes,
        texts: &mut Texts,
        shape: Shape,
        depth: usize,
        deadline: Deadline,
    ) -> Result<(Self, Place, Term), Cause> {
        let mut encoder = Encoder {
            shapes,
            texts,
            deadline,
            out: Self::default(),
        };
        let root = encoder.place(&[shape], depth)?;
        let mut encoding = encoder.out;
        let givens = encoding.givens.iter().copied();
        let term = encoding.terms.all(givens.chain([root.term(shape)]));
        Ok((encoding, root, term))
    }

    fn flag(&mut self) -> Variable {
        self.variables += 1;
        Variable::Flag(self.variables)
    }

    fn whole(&mut self) -> Variable {
        self.variables += 1;
        Variable::Whole(self.variables)
    }

    fn guess(&mut self, cause: Cause) -> Term {
        let flag = self.flag();
        self.guesses.push((flag, cause));
        self.terms.atom(Leaf::Set(flag))
    }
}

struct Encoder<'a> {
    shapes: &'a mut Shapes,
    texts: &'a mut Texts,
    deadline: Deadline,
    out: Encoding,
}

/// Features, each with whether its being true (or else false) can help to satisfy the whole.
type Uses = [(Feature, bool)];

impl Encoder<'_> {
    /// A place of which these shapes are asked, each signed as it counts towards the whole.
    fn place(&mut self, asked: &[Shape], depth: usize) -> Result<Place, Cause> {
        self.deadline.check()?;
        if self.out.variables > MAX_VARIABLES {
            return Err(Cause::TooLarge);
        }
        let uses = self.shapes.atoms(asked.iter().copied());
        let uses: Vec<_> = uses
            .into_iter()
            .map(|(f, sign)| (f.clone(), sign))
            .collect();
        let (text, tests) = self.text_place(&uses);
        let mut place = Place {
            kind: self.out.whole(),
            number: self.number_place(&uses),
            text,
            length: self.out.whole(),
            items: Vec::new(),
            fields: BTreeMap::new(),
            other_count: self.out.whole(),
            others: Vec::new(),
            mentions: self.mention_places(&uses, depth)?,
            sources: self.session_flags(&uses),
            terms: HashMap::new(),
        };
        let mut members = HashMap::new();
        if let Some(depth) = depth.checked_sub(1) {
            place.items = self.item_places(&uses, depth)?;
            members = self.member_places(&mut place, &uses, depth)?;
        }
        let mut features = HashMap::new();
        for feature in IndexSet::<_>::from_iter(uses.iter().map(|(feature, _)| feature)) {
            let known = tests.get(feature).or(members.get(feature)).copied();
            features.insert(feature, self.feature(&place, feature, known, depth));
        }
        let mut done = HashMap::new();
        let mut replace = |feature: &Feature, _: &mut Terms| {
            features.get(feature).copied().unwrap_or(Term::FALSE)
        };
        for shape in asked {
            let terms = &mut self.out.terms;
            let term = self
                .shapes
                .translate(*shape, terms, &mut done, &mut replace);
            place.terms.extend([(*shape, term), (!*shape, !term)]);
        }
        Ok(place)
    }

    /// `known` is the term for a text test or a `Member`, which are worked out with their places.
    fn feature(
        &mut self,
        place: &Place,
        feature: &Feature,
        known: Option<Term>,
        depth: usize,
    ) -> Term {
        let terms = &mut self.out.terms;
        let (kind, term) = match feature {
            Feature::Unmodelled { what, .. } => {
                return self.out.guess(Cause::Unmodelled(what.clone()));
            }
            Feature::Label(name) => return is_set(terms, self.out.labels.get(name)),
            Feature::Trusted(source) => {
                let comparable = [Kind::Text, Kind::Number].map(|kind| is(terms, place, kind));
                let both = [
                    terms.any(comparable),
                    is_set(terms, place.sources.get(source)),
                ];
                return terms.all(both);
            }
            Feature::Mentions(kind, shape) => {
                let list = place.mentions.get(kind);
                (Kind::Text, list.map_or(Term::FALSE, |it| it.term(*shape)))
            }
            Feature::Is(kind) => (*kind, Term::TRUE),
            Feature::Number(comparison, number) => (
                Kind::Number,
                terms.atom(place.number.leaf(*comparison, number)),
            ),
            Feature::Text(_) => (Kind::Text, known.unwrap_or(Term::FALSE)),
            Feature::Length(length) => (Kind::List, terms.reaches(place.length, *length)),
            Feature::Item(..) | Feature::Items { .. } if depth == 0 => {
                (Kind::List, self.out.guess(Cause::TooDeep))
            }
            Feature::Size(_) | Feature::Field(..) | Feature::Member { .. } if depth == 0 => {
                (Kind::Object, self.out.guess(Cause::TooDeep))
            }
            Feature::Item(index, shape) => (Kind::List, item(terms, place, *index, *shape)),
            Feature::Items { from, count, shape } => {
                let each: Vec<_> = (*from..place.items.len())
                    .map(|index| item(terms, place, index, *shape))
                    .collect();
                (Kind::List, terms.at_least(*count, &each))
            }
            Feature::Size(size) => (Kind::Object, size_reaches(terms, place, *size)),
            Feature::Field(name, shape) => (Kind::Object, field(terms, place, name, *shape)),
            Feature::Member { .. } => (Kind::Object, known.unwrap_or(Term::FALSE)),
        };
        let terms = &mut self.out.terms;
        let is_kind = is(terms, place, kind);
        terms.all([is_kind, term])
    }

    /// Makes a flag for each label that has none yet, and returns the place's flag for each source.
    fn session_flags(&mut self, uses: &Uses) -> BTreeMap<String, Variable> {
        let mut sources = BTreeMap::new();
        for (feature, _) in uses {
            if let Feature::Trusted(source) = feature {
                let flag = sources.entry(source.clone());
                flag.or_insert_with(|| self.out.flag());
            }
            if let Feature::Label(name) = feature
                && !self.out.labels.contains_key(name)
            {
                let flag = self.out.flag();
                self.out.labels.insert(name.clone(), flag);
            }
        }
        sources
    }

    fn mention_places(
        &mut self,
        uses: &Uses,
        depth: usize,
    ) -> Result<IndexMap<Mention, Place>, Cause> {
        let mut asked: IndexMap<Mention, Vec<Shape>> = IndexMap::new();
        for (feature, positive) in uses {
            if let Feature::Mentions(kind, shape) = feature {
                let shapes = asked.entry(*kind).or_default();
                shapes.push(shape.signed(*positive));
            }
        }
        let mut places = IndexMap::new();
        for (kind, mut shapes) in asked {
            let texts = self.shapes.is_list_of_texts();
            shapes.push(texts);
            let list = self.place(&shapes, depth)?;
            self.out.givens.push(list.term(texts));
            places.insert(kind, list);
        }
        Ok(places)
    }

    fn number_place(&mut self, uses: &Uses) -> NumberPlace {
        let digits = uses.iter().filter_map(|(feature, _)| match feature {
            Feature::Number(_, number) => Some(number.fractional_digit_count()),
            _ => None,
        });
        NumberPlace {
            units: self.out.whole(),
            scale: digits.fold(0, i64::max) + 1,
        }
    }

    fn text_place(&mut self, uses: &Uses) -> (usize, HashMap<Feature, Term>) {
        let tests = uses.iter().filter_map(|(feature, _)| match feature {
            Feature::Text(test) => Some(test),
            _ => None,
        });
        let tests: IndexSet<&TextTest> = tests.collect();
        let named: BTreeSet<String> = tests
            .iter()
            .flat_map(|test| test.named())
            .cloned()
            .collect();
        let mut groups: IndexMap<Vec<Option<bool>>, Vec<String>> = IndexMap::new();
        for text in &named {
            let answers = tests.iter().map(|test| self.texts.passes(test, text));
            groups
                .entry(answers.collect())
                .or_default()
                .push(text.clone());
        }
        let choice = self.out.whole();
        let mut flags = IndexMap::new();
        let mut results = HashMap::new();
        for (position, test) in tests.into_iter().enumerate() {
            let mut unnamed = Term::FALSE;
            if !matches!(test, TextTest::OneOf(_)) {
                let flag = self.out.flag();
                flags.insert(test.clone(), flag);
                unnamed = self.out.terms.atom(Leaf::Set(flag));
            }
            let answers = groups
                .keys()
                .map(|answers| answers.get(position).copied().flatten());
            let mut options = Vec::new();
            for (index, answer) in [None].into_iter().chain(answers).enumerate() {
                if answer != Some(false) {
                    let picked = self.out.terms.picks(choice, index, groups.len() + 1);
                    options.push(
                        self.out
                            .terms
                            .all([picked, answer.map_or(unnamed, Term::constant)]),
                    );
                }
            }
            results.insert(Feature::Text(test.clone()), self.out.terms.any(options));
        }
        self.out.texts.push(TextPlace {
            choice,
            groups: groups.into_values().collect(),
            named,
            flags,
        });
        (self.out.texts.len() - 1, results)
    }

    fn item_places(&mut self, uses: &Uses, depth: usize) -> Result<Vec<Place>, Cause> {
        let (mut indexed, mut witnesses, mut quantified) = (0, 0, false);
        for (feature, positive) in uses {
            if let Feature::Item(index, _) = feature {
                indexed = indexed.max(index + 1);
            }
            if let Feature::Items { from, count, .. } = feature {
                indexed = indexed.max(*from);
                witnesses += if *positive { *count } else { 0 };
                quantified = true;
            }
        }
        let mut places = Vec::new();
        for position in 0..indexed + witnesses.max(usize::from(quantified)) {
            let asked = uses.iter().filter_map(|(feature, positive)| match feature {
                Feature::Item(index, shape) if *index == position => Some(shape.signed(*positive)),
                Feature::Items { from, shape, .. } if *from <= position => {
                    Some(shape.signed(*positive))
                }
                _ => None,
            });
            places.push(self.place(&asked.collect::<Vec<_>>(), depth)?);
        }
        Ok(places)
    }

    /// Fills in the object's side of `place`, and returns the term of each `Member`.
    fn member_places(
        &mut self,
        place: &mut Place,
        uses: &Uses,
        depth: usize,
    ) -> Result<HashMap<Feature, Term>, Cause> {
        let mut fields: BTreeMap<String, Vec<Shape>> = BTreeMap::new();
        let mut members = Vec::new();
        for (feature, positive) in uses {
            if let Feature::Field(name, shape) = feature {
                fields
                    .entry(name.clone())
                    .or_default()
                    .push(shape.signed(*positive));
            }
            if let Feature::Member { name, value } = feature {
                members.push((*name, *value, *positive));
            }
        }
        let mut options: IndexMap<(Shape, Shape), Vec<Term>> = IndexMap::new();
        let is_field = self.shapes.text_in(fields.keys().cloned().collect());
        for (text, mut asked) in fields {
            let mut selecting = Vec::new();
            for (name, value, positive) in &members {
                let selects = self.name_has_shape(&text, *name);
                if selects != Term::FALSE {
                    asked.push(value.signed(*positive));
                    selecting.push((*name, *value, selects));
                }
            }
            let entry = (self.out.flag(), self.place(&asked, depth)?);
            place.fields.insert(text.clone(), entry);
            for (name, value, selects) in selecting {
                let holds = field(&mut self.out.terms, place, &text, value);
                let option = self.out.terms.all([selects, holds]);
                options.entry((name, value)).or_default().push(option);
            }
        }
        let is_text = self.shapes.is(Kind::Text);
        let is_other = self.shapes.all([is_text, !is_field]);
        let mut names = vec![is_other, !is_other];
        names.extend(
            members
                .iter()
                .map(|(name, _, positive)| name.signed(*positive)),
        );
        let values: Vec<_> = members
            .iter()
            .map(|(_, value, sign)| value.signed(*sign))
            .collect();
        let witnesses = members.iter().filter(|(_, _, positive)| *positive).count();
        let has_size = uses
            .iter()
            .any(|(feature, _)| matches!(feature, Feature::Size(_)));
        for index in 0..witnesses.max(usize::from(has_size || !members.is_empty())) {
            let (key, member) = (self.place(&names, 0)?, self.place(&values, depth)?);
            let terms = &mut self.out.terms;
            let exists = terms.reaches(place.other_count, index + 1);
            let well_named = terms.implies(exists, key.term(is_other));
            self.out.givens.push(well_named);
            for (name, value, _) in &members {
                let option = self
                    .out
                    .terms
                    .all([exists, key.term(*name), member.term(*value)]);
                options.entry((*name, *value)).or_default().push(option);
            }
            place.others.push((key, member));
        }
        let term = |((name, value), options)| {
            (Feature::Member { name, value }, self.out.terms.any(options))
        };
        Ok(options.into_iter().map(term).collect())
    }

    /// Whether a known member name has a shape.
    fn name_has_shape(&mut self, name: &str, shape: Shape) -> Term {
        let mut undecided = Vec::new();
        let mut replace = |feature: &Feature, terms: &mut Terms| {
            let answer = match feature {
                Feature::Is(kind) => Some(*kind == Kind::Text),
                Feature::Text(test) => self.texts.passes(test, name),
                Feature::Unmodelled { .. }
                | Feature::Mentions(..)
                | Feature::Trusted(_)
                | Feature::Label(_) => None,
                Feature::Number(..)
                | Feature::Length(_)
                | Feature::Item(..)
                | Feature::Items { .. }
                | Feature::Size(_)
                | Feature::Field(..)
                | Feature::Member { .. } => Some(false),
            };
            answer.map(Term::constant).unwrap_or_else(|| {
                self.out.variables += 1;
                let flag = Variable::Flag(self.out.variables);
                undecided.push((
                    flag,
                    Cause::Unmodelled(format!("a test of the name `{name}`")),
                ));
                terms.atom(Leaf::Set(flag))
            })
        };
        let term = self.shapes.translate(
            shape,
            &mut self.out.terms,
            &mut HashMap::new(),
            &mut replace,
        );
        self.out.guesses.extend(undecided);
        term
    }
}
