//! Paths as text. A `..` is kept, since only the disk knows where it leads.

/// `path` as seen from `folder`.
pub fn join(folder: &str, path: &str) -> String {
    let start = if path.starts_with('/') { "" } else { folder };
    let components = start.split('/').chain(path.split('/'));
    let named = components.filter(|name| !matches!(*name, "" | "."));
    let joined: String = named.flat_map(|name| ["/", name]).collect();
    if joined.is_empty() {
        "/".into()
    } else {
        joined
    }
}

/// The absolute path, if `path` is one or `folder` is known.
pub fn absolute(folder: Option<&str>, path: &str) -> Option<String> {
    let folder = if path.starts_with('/') { "" } else { folder? };
    Some(join(folder, path))
}

/// As `dirname` gives it.
pub fn parent(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit_once('/') {
        Some((folder, _)) if !folder.is_empty() => folder,
        _ if path.starts_with('/') => "/",
        _ => ".",
    }
}

/// As `basename` gives it.
pub fn name(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit('/').next() {
        Some("") | None => path,
        Some(name) => name,
    }
}

/// `entry` inside `folder`, written as a program would print it.
pub fn inside(folder: &str, entry: &str) -> String {
    let separator = if folder.ends_with('/') { "" } else { "/" };
    format!("{folder}{separator}{}", entry.trim_end_matches('/'))
}
