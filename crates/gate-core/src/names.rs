//! The names of tools, methods, servers or agents that a rule covers.

use wildmatch::WildMatch;

/// A list of names, in which `*` stands for any text and `?` for one character.
#[derive(Clone, Debug)]
pub struct Names {
    exact: Vec<String>,
    globs: Vec<WildMatch>,
}

impl Names {
    /// The set of these names and globs. An empty list matches nothing.
    pub fn new<S: Into<String>>(patterns: impl IntoIterator<Item = S>) -> Self {
        let (globs, mut exact): (Vec<String>, _) = patterns
            .into_iter()
            .map(Into::into)
            .partition(|pattern| pattern.contains(['*', '?']));
        exact.sort();
        exact.dedup();
        Self {
            exact,
            globs: globs.iter().map(|glob| WildMatch::new(glob)).collect(),
        }
    }

    /// Whether `name` is covered. Letter case counts.
    pub fn matches(&self, name: &str) -> bool {
        self.exact
            .binary_search_by(|it| it.as_str().cmp(name))
            .is_ok()
            || self.globs.iter().any(|glob| glob.matches(name))
    }

    /// The plain names.
    pub fn exact(&self) -> &[String] {
        &self.exact
    }

    /// The names with a wildcard.
    pub fn globs(&self) -> impl Iterator<Item = String> {
        self.globs.iter().map(WildMatch::pattern)
    }
}
