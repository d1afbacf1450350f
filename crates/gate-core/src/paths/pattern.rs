//! Folders and globs, as a policy writes them.

use std::str::FromStr;

use wildmatch::WildMatch;

use super::{Folders, Readings};
use crate::{Truth, text};

/// The most globs that braces may expand to.
const MAX_ALTERNATIVES: usize = 1024;

/// A path in a policy that cannot be used.
#[derive(Debug, Eq, PartialEq, thiserror::Error)]
pub enum BadPathPattern {
    /// It starts with a variable that is not ours.
    #[error("a path can start with `/`, `./`, `~/` or `$PROJECT`, but with no other variable")]
    UnknownStart,
    /// `under` takes plain folders.
    #[error("a folder cannot have a wildcard; use `glob` for that")]
    WildcardInFolder,
    /// A bare name could mean one folder or all of them.
    #[error("write `**/{0}` for that name in any folder, or `./{0}` for the policy's own folder")]
    BareName(String),
    /// It uses syntax that globs here do not have.
    #[error("a glob has `*`, `?`, `{{a,b}}` and, as a whole component, `**`; it cannot have {0}")]
    Unsupported(&'static str),
}

/// Where a path in a policy starts.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Anchor {
    /// `/`.
    Absolute,
    /// The policy file's folder.
    Policy,
    /// `$PROJECT`.
    Project,
    /// `~`.
    Home,
}

/// A folder or file named in a policy.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Root {
    /// Where it starts.
    pub anchor: Anchor,
    /// The way from there.
    pub path: String,
}

impl Root {
    /// The absolute path, not yet resolved; nothing if the folder it starts from is not known.
    pub fn absolute(&self, folders: &Folders) -> Option<String> {
        let start = match self.anchor {
            Anchor::Absolute => "",
            Anchor::Policy => folders.policy.as_ref()?,
            Anchor::Project => folders.project.as_ref()?,
            Anchor::Home => folders.home.as_ref()?,
        };
        Some(format!("{start}/{}", self.path))
    }
}

impl FromStr for Root {
    type Err = BadPathPattern;

    fn from_str(text: &str) -> Result<Self, BadPathPattern> {
        if text.contains('*') {
            return Err(BadPathPattern::WildcardInFolder);
        }
        let (anchor, path) = match text.split_once('/').unwrap_or((text, "")) {
            ("", rest) => (Anchor::Absolute, rest),
            ("~", rest) => (Anchor::Home, rest),
            ("$PROJECT", rest) => (Anchor::Project, rest),
            (first, _) if first.starts_with(['$', '~', '%']) => {
                return Err(BadPathPattern::UnknownStart);
            }
            _ => (Anchor::Policy, text),
        };
        Ok(Self {
            anchor,
            path: path.into(),
        })
    }
}

/// One component of a glob.
#[derive(Clone, Debug)]
pub enum Segment {
    /// `**`: any number of components, or none.
    AnyDepth,
    /// One component, in which `*` and `?` also match a leading dot.
    Name(WildMatch),
}

/// One entry of `under` or `glob`: a root, which is resolved, and what may follow it.
#[derive(Clone, Debug)]
pub struct PathPattern {
    /// The part before the first wildcard.
    pub root: Root,
    /// The rest.
    pub segments: Vec<Segment>,
    /// Whether it came from `glob`.
    pub is_glob: bool,
    folded: Vec<Segment>,
}

impl PathPattern {
    /// A folder and everything in it.
    pub fn under(root: Root) -> Self {
        Self {
            root,
            segments: vec![Segment::AnyDepth],
            is_glob: false,
            folded: vec![Segment::AnyDepth],
        }
    }

    /// The patterns of one glob: several if it has braces.
    pub fn glob(text: &str) -> Result<Vec<Self>, BadPathPattern> {
        if !text.contains('/') && text != "**" && !text.starts_with(['~', '$']) {
            return Err(BadPathPattern::BareName(text.into()));
        }
        if text.contains(['[', ']', '\\']) || text.starts_with('!') {
            return Err(BadPathPattern::Unsupported(
                "`[`, `]`, `\\` or a leading `!`",
            ));
        }
        expand_braces(text)?
            .iter()
            .map(|glob| Self::without_braces(glob))
            .collect()
    }

    fn without_braces(glob: &str) -> Result<Self, BadPathPattern> {
        let components: Vec<_> = glob.split('/').collect();
        let plain = components
            .iter()
            .take_while(|component| !component.contains(['*', '?']))
            .count();
        let (start, rest) = components.split_at(plain);
        let root = match (start, rest) {
            ([], ["**", ..]) => "/".into(),
            ([], _) => ".".into(),
            _ => start.join("/"),
        };
        let mut pattern = Self {
            root: root.parse()?,
            segments: Vec::new(),
            is_glob: true,
            folded: Vec::new(),
        };
        for (index, component) in rest.iter().enumerate() {
            let (exact, folded) = match *component {
                // A final `/` names a folder, and so all that is in it.
                "" if index + 1 == rest.len() => (Segment::AnyDepth, Segment::AnyDepth),
                "**" => (Segment::AnyDepth, Segment::AnyDepth),
                "" | "." => continue,
                ".." => return Err(BadPathPattern::Unsupported("`..` after a wildcard")),
                name if name.contains("**") => {
                    return Err(BadPathPattern::Unsupported("`**` inside a name"));
                }
                name => (
                    Segment::Name(WildMatch::new(name)),
                    Segment::Name(WildMatch::new(&text::fold(name))),
                ),
            };
            pattern.segments.push(exact);
            pattern.folded.push(folded);
        }
        Ok(if rest.is_empty() && glob.ends_with('/') {
            Self {
                is_glob: true,
                ..Self::under(pattern.root)
            }
        } else {
            pattern
        })
    }

    /// True for a match, and unknown for one that only a case-insensitive disk would make.
    pub(super) fn matches(&self, root: &Readings, path: &str, folded: &str) -> Truth {
        if root
            .resolved
            .iter()
            .any(|root| follows(root, &self.segments, path))
        {
            return Truth::True;
        }
        let close = root
            .resolved
            .iter()
            .any(|root| follows(&text::fold(root), &self.folded, folded));
        if close { Truth::Unknown } else { Truth::False }
    }
}

/// Whether `path` is `root` followed by components that match `segments`.
fn follows(root: &str, segments: &[Segment], path: &str) -> bool {
    let Some(rest) = path
        .strip_prefix(root.trim_end_matches('/'))
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))
    else {
        return false;
    };
    let mut names = rest.split('/').filter(|name| !name.is_empty());
    // Most paths fail on their last name.
    if let (Some(Segment::Name(pattern)), Some(name)) = (segments.last(), names.clone().next_back())
        && !pattern.matches(name)
    {
        return false;
    }
    let mut segments = segments.iter();
    // Only the latest `**` ever needs to take one more component, so this is not exponential.
    let mut retry = None;
    loop {
        let segment = segments.next();
        if let Some(Segment::AnyDepth) = segment {
            retry = Some((segments.clone(), names.clone()));
            continue;
        }
        match (segment, names.next()) {
            (None, None) => return true,
            (Some(Segment::Name(pattern)), Some(name)) if pattern.matches(name) => continue,
            _ => {}
        }
        let Some((after, untaken)) = &mut retry else {
            return false;
        };
        if untaken.next().is_none() {
            return false;
        }
        (segments, names) = (after.clone(), untaken.clone());
    }
}

fn expand_braces(text: &str) -> Result<Vec<String>, BadPathPattern> {
    let unbalanced = BadPathPattern::Unsupported("unbalanced or nested braces");
    let mut pieces = text.split('{');
    let Some(start) = pieces.next().filter(|start| !start.contains('}')) else {
        return Err(unbalanced);
    };
    if start.ends_with('$') {
        return Err(BadPathPattern::UnknownStart);
    }
    let mut globs = vec![start.to_owned()];
    for piece in pieces {
        let Some((choices, after)) = piece
            .split_once('}')
            .filter(|(_, after)| !after.contains('}'))
        else {
            return Err(unbalanced);
        };
        if globs.len().saturating_mul(choices.split(',').count()) > MAX_ALTERNATIVES {
            return Err(BadPathPattern::Unsupported("more than 1,024 alternatives"));
        }
        globs = globs
            .iter()
            .flat_map(|glob| {
                choices
                    .split(',')
                    .map(move |choice| format!("{glob}{choice}{after}"))
            })
            .collect();
    }
    Ok(globs)
}
