//! The files that a patch touches.

use portcullis_gate_core::ActionKind;

use crate::effects::{Change, Effects, Reading};
use crate::path;

const UNREADABLE: &str = "a patch names no file, or has a header that is not understood";

#[derive(Clone, Copy, Eq, PartialEq)]
enum Touch {
    Create,
    Edit,
    Delete,
}

/// Each header, and what it does to its file; nothing for a header that cannot be read.
type Touched<'a> = Vec<Option<(Touch, &'a str)>>;

pub fn apply(effects: &mut Effects<'_>, text: &str, folder: Option<&str>) {
    let is_envelope = lines(text).any(|it| it.trim() == "*** Begin Patch");
    // A text can be both, and each reader skips what belongs to the other.
    let is_unified = lines(text)
        .map(str::trim_start)
        .any(|it| it.starts_with("@@ -") || it.starts_with("diff --git "));
    let mut touched = Vec::new();
    if is_envelope {
        touched.extend(envelope(text));
    }
    if is_unified || !is_envelope {
        touched.extend(unified(text));
    }
    // Some hosts drop the `@` with which a prompt mentions a file.
    let unmarked = touched
        .iter()
        .flatten()
        .filter_map(|(touch, name)| Some((*touch, name.strip_prefix('@')?)));
    let unmarked: Vec<_> = unmarked.map(Some).collect();
    touched.extend(unmarked);
    if touched.is_empty() || touched.contains(&None) {
        effects.unknown(ActionKind::Write, UNREADABLE);
    }
    for (touch, name) in touched.into_iter().flatten() {
        let is_plain = !name.is_empty() && !name.starts_with(['~', '"']);
        let Some(file) = path::absolute(folder, name).filter(|_| is_plain) else {
            effects.unknown(
                ActionKind::Write,
                "a patch names a file that cannot be placed",
            );
            continue;
        };
        if touch == Touch::Edit {
            effects.read(&file, Reading::Contents);
        }
        let change = Change {
            delete: touch == Touch::Delete,
            ..Change::default()
        };
        effects.write(&file, change);
    }
}

/// Some readers end a line at a lone carriage return.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '\r'])
}

/// The `apply_patch` format. Its readers trim a line before they look for a header, so an indented
/// one counts too.
fn envelope(text: &str) -> Touched<'_> {
    let mut touched = Vec::new();
    for line in lines(text) {
        let Some(header) = line.trim().strip_prefix("*** ") else {
            continue;
        };
        match header.split_once(':').unwrap_or((header, "")) {
            ("Add File" | "Move to", name) => touched.push(Some((Touch::Create, name.trim()))),
            ("Update File", name) => touched.push(Some((Touch::Edit, name.trim()))),
            ("Delete File", name) => touched.push(Some((Touch::Delete, name.trim()))),
            ("Begin Patch" | "End Patch" | "End of File", "") => {}
            _ if line.starts_with(' ') => {}
            _ => touched.push(None),
        }
    }
    touched
}

/// A unified diff, with git's extended headers. For `patch`, either file header is enough alone.
fn unified<'t>(text: &'t str) -> Touched<'t> {
    const NAMING: [&str; 7] = [
        "--- ",
        "+++ ",
        "rename from ",
        "rename to ",
        "copy from ",
        "copy to ",
        "Index: ",
    ];
    let mut names = Vec::new();
    let mut touched = Vec::new();
    for line in lines(text).map(str::trim) {
        if let Some(pair) = line.strip_prefix("diff --git ") {
            names.extend(pair.split(' '));
        } else if line.starts_with("***************") || line.ends_with("mode 120000") {
            // A context diff, or a symbolic link.
            touched.push(None);
        } else {
            names.extend(NAMING.iter().find_map(|start| line.strip_prefix(start)));
        }
    }
    // A date follows the name after a tab, or else after a space.
    let before = |name: &'t str, end| name.trim().split(end).next().unwrap_or(name).trim();
    for name in names
        .into_iter()
        .flat_map(|name| [before(name, '\t'), before(before(name, '\t'), ' ')])
    {
        if name.split(' ').next() != Some("/dev/null") {
            // Whether the first component is dropped depends on a flag.
            let stripped = name.split_once('/').map(|(_, rest)| rest);
            let readings = [name].into_iter().chain(stripped);
            touched.extend(readings.map(|name| Some((Touch::Edit, name))));
        }
    }
    touched
}
