//! Which of several servers offers what, and under which name the client sees it.
//!
//! A tool or prompt is always shown as `server__name`, so no server can take another's name by
//! offering the same. Policies and receipts still see the server and its own name for the tool.

use std::collections::{BTreeSet, HashMap};

use portcullis_gate_core::Digest;

pub const SEPARATOR: &str = "__";
/// The longest name that the model providers' APIs take.
const MAX_NAME: usize = 64;
const DIGEST_DIGITS: usize = 12;

/// One kind of listing.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub struct Shelf {
    pub method: &'static str,
    /// The member of the result that has the list.
    pub member: &'static str,
    /// The member that identifies an item.
    pub key: &'static str,
}

impl Shelf {
    pub const TOOLS: Self = Self::new("tools/list", "tools", "name");
    pub const PROMPTS: Self = Self::new("prompts/list", "prompts", "name");
    pub const RESOURCES: Self = Self::new("resources/list", "resources", "uri");
    pub const TEMPLATES: Self = Self::new(
        "resources/templates/list",
        "resourceTemplates",
        "uriTemplate",
    );
    pub const SKILLS: Self = Self::new("skills/list", "skills", "uri");
    pub const TASKS: Self = Self::new("tasks/list", "tasks", "taskId");

    const fn new(method: &'static str, member: &'static str, key: &'static str) -> Self {
        Self {
            method,
            member,
            key,
        }
    }

    pub fn listed_by(method: &str) -> Option<Self> {
        let all = [
            Self::TOOLS,
            Self::PROMPTS,
            Self::RESOURCES,
            Self::TEMPLATES,
            Self::SKILLS,
            Self::TASKS,
        ];
        all.into_iter().find(|shelf| shelf.method == method)
    }

    /// URIs and task ids also turn up inside results, which are not rewritten.
    pub fn is_renamed(self) -> bool {
        self.key == "name"
    }
}

/// One server's item, under the server's own name for it.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Offer {
    pub lane: usize,
    pub server: String,
    pub name: String,
}

/// The offers behind each name that the client has been shown. More than one is a collision.
#[derive(Default)]
pub struct Directory(HashMap<Shelf, HashMap<String, BTreeSet<Offer>>>);

impl Directory {
    /// Replaces a shelf. Gives the name to show for each offer, and a line for each collision.
    pub fn stock(&mut self, shelf: Shelf, offers: &[Offer]) -> (Vec<String>, Vec<String>) {
        let plain = |offer: &Offer| match shelf.is_renamed() {
            true => [&offer.server, SEPARATOR, &offer.name].concat(),
            false => offer.name.clone(),
        };
        let wanted = group(offers.iter().map(plain), offers);
        let show = |offer| {
            let name = plain(offer);
            let is_taken = wanted.get(&name).is_some_and(|all| all.len() > 1);
            if shelf.is_renamed() && (is_taken || name.len() > MAX_NAME) {
                shorten(&name, offer)
            } else {
                name
            }
        };
        let shown: Vec<String> = offers.iter().map(show).collect();
        let stocked = group(shown.iter().cloned(), offers);

        let collisions = wanted
            .iter()
            .chain(&stocked)
            .filter(|(_, all)| all.len() > 1);
        let reports: BTreeSet<String> = collisions
            .map(|(name, all)| report(shelf, name, all))
            .collect();
        self.0.insert(shelf, stocked);
        (shown, reports.into_iter().collect())
    }

    pub fn is_stocked(&self, shelf: Shelf) -> bool {
        self.0.contains_key(&shelf)
    }

    /// The one offer that a name stands for.
    pub fn named(&self, shelf: Shelf, name: &str) -> Option<Offer> {
        only(self.0.get(&shelf)?.get(name)?).cloned()
    }

    /// The lanes that list a URI, else those with a template that starts like it.
    pub fn serving(&self, uri: &str) -> BTreeSet<usize> {
        let lanes = |all: &BTreeSet<Offer>| all.iter().map(|offer| offer.lane).collect::<Vec<_>>();
        let shelves = [Shelf::RESOURCES, Shelf::TEMPLATES, Shelf::SKILLS];
        let listed = shelves
            .iter()
            .filter_map(|shelf| self.0.get(shelf)?.get(uri));
        let listed: BTreeSet<usize> = listed.flat_map(lanes).collect();
        if !listed.is_empty() {
            return listed;
        }
        let templates = self.0.get(&Shelf::TEMPLATES).into_iter().flatten();
        let fits = |template: &str| {
            template
                .split('{')
                .next()
                .is_some_and(|start| uri.starts_with(start))
        };
        templates
            .filter(|(template, _)| fits(template))
            .flat_map(|(_, all)| lanes(all))
            .collect()
    }
}

/// The item, if there is exactly one.
pub fn only<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
}

fn group(
    names: impl Iterator<Item = String>,
    offers: &[Offer],
) -> HashMap<String, BTreeSet<Offer>> {
    let mut groups: HashMap<String, BTreeSet<Offer>> = HashMap::new();
    for (name, offer) in names.zip(offers) {
        groups.entry(name).or_default().insert(offer.clone());
    }
    groups
}

/// Ends the name with a digest of the pair, so that it is the same in every session.
fn shorten(name: &str, offer: &Offer) -> String {
    let digest = Digest::of(format!("{}/{}", offer.server, offer.name)).to_string();
    let digits = digest
        .get(digest.len() - DIGEST_DIGITS..)
        .unwrap_or_default();
    let start = name.get(..name.floor_char_boundary(MAX_NAME - DIGEST_DIGITS - 1));
    format!("{}_{digits}", start.unwrap_or_default())
}

fn report(shelf: Shelf, name: &str, offers: &BTreeSet<Offer>) -> String {
    let each: Vec<String> = offers
        .iter()
        .map(|it| format!("`{}` of `{}`", it.name, it.server))
        .collect();
    format!(
        "name collision in `{}`: `{name}` could mean {}",
        shelf.method,
        each.join(" or ")
    )
}
