//! Reads or changes one member of a message, and leaves every other byte as it came.

use std::collections::HashMap;

use serde_json::Value;
use serde_json::value::RawValue;

use super::Id;

/// The JSON text at `path`, a list of keys.
pub fn get<'a>(json: &'a str, path: &[&str]) -> Option<&'a str> {
    path.iter().try_fold(json, |object, key| {
        let members: HashMap<String, &RawValue> = serde_json::from_str(object).ok()?;
        members.get(*key).map(|value| value.get())
    })
}

/// The value at `path`.
pub fn value(json: &str, path: &[&str]) -> Option<Value> {
    serde_json::from_str(get(json, path)?).ok()
}

/// The string at `path`.
pub fn text(json: &str, path: &[&str]) -> Option<String> {
    serde_json::from_str(get(json, path)?).ok()
}

/// The id or progress token at `path`.
pub fn id(json: &str, path: &[&str]) -> Option<Id> {
    Id::from_json(get(json, path)?.as_bytes())
}

/// The JSON text of each item of the list at `path`.
pub fn items<'a>(json: &'a str, path: &[&str]) -> Option<Vec<&'a str>> {
    let items: Vec<&RawValue> = serde_json::from_str(get(json, path)?).ok()?;
    Some(items.into_iter().map(RawValue::get).collect())
}

/// `json` with the member at `path` set to the JSON text `value`. The parent must exist.
pub fn set(json: &str, path: &[&str], value: &str) -> Option<String> {
    let (key, parent) = path.split_last()?;
    let object = get(json, parent)?;
    if let Some(old) = get(object, &[key]) {
        return splice(json, old, value);
    }
    let members = object.strip_prefix('{')?;
    let is_empty = members.trim_start().starts_with('}');
    let comma = if is_empty { "" } else { "," };
    let extended = format!("{{{}:{value}{comma}{members}", Value::from(*key));
    splice(json, object, &extended)
}

/// `json` with the id at `path` replaced. It is unchanged if it has no member there.
pub fn replace_id(json: String, path: &[&str], id: &Id) -> String {
    let replaced = get(&json, path).and_then(|old| splice(&json, old, &id.to_string()));
    replaced.unwrap_or(json)
}

/// `whole` with `part`, which is a slice of it, replaced.
fn splice(whole: &str, part: &str, replacement: &str) -> Option<String> {
    let start = part.as_ptr().addr().checked_sub(whole.as_ptr().addr())?;
    let (before, after) = (whole.get(..start)?, whole.get(start + part.len()..)?);
    Some([before, replacement, after].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_one_member_and_nothing_else() {
        let json = r#"{"z": 1.50, "a": {"b": false, "c": { }}, "t": "\ud83d"}"#;
        let set = |path: &[&str]| set(json, path, "true");
        assert_eq!(set(&["a", "b"]), Some(json.replace("false", "true")));
        assert_eq!(
            set(&["a", "c", "d"]),
            Some(json.replace("{ }", r#"{"d":true }"#))
        );
        assert_eq!(
            set(&["a", "d"]),
            Some(json.replace(r#"{"b""#, r#"{"d":true,"b""#))
        );
        assert_eq!(set(&["missing", "d"]), None);
        assert_eq!(set(&["z", "d"]), None);
    }
}
