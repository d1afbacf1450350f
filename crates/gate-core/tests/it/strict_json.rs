use portcullis_gate_core::json::{self, JsonError, MAX_DEPTH, MAX_VALUES};

fn canonical(text: &str) -> Result<String, JsonError> {
    json::parse(text.as_bytes()).map(|value| json::canonical(&value))
}

#[test]
fn duplicate_keys_are_refused_at_any_depth_after_unescaping() {
    for text in [
        r#"{"path": "a", "path": "b"}"#,
        r#"[{"x": {"path": 1, "p\u0061th": 1}}]"#,
    ] {
        assert!(matches!(
            canonical(text),
            Err(JsonError::DuplicateKey { .. })
        ));
    }
    assert!(canonical(r#"{"a": {"a": 1}, "A": 1}"#).is_ok());
}

#[test]
fn digits_stay_as_they_were_sent() {
    let numbers =
        "[9007199254740993,3000000007,25.0,0.10000000000000000001,123456789012345678901234567890]";
    assert_eq!(canonical(numbers).unwrap(), numbers);
    assert_eq!(
        canonical(r#"{ "b": 1E3, "a": "\u00e9\/" }"#).unwrap(),
        r#"{"a":"é/","b":1e+3}"#
    );
}

#[test]
fn a_text_of_many_short_values_is_refused_before_it_takes_gigabytes() {
    let list = |items: usize| json::parse(format!("[{}0]", "\"\",".repeat(items - 1)).as_bytes());
    assert!(list(MAX_VALUES - 1).is_ok());
    assert_eq!(list(MAX_VALUES).err(), Some(JsonError::TooManyValues));
}

#[test]
fn an_object_cannot_pose_as_a_number() {
    let value = json::parse(br#"{"$serde_json::private::Number": "1"}"#).unwrap();
    assert!(value.is_object());
}

#[test]
fn what_is_not_plain_json_is_refused_without_being_quoted() {
    for text in [
        "",
        "{",
        "[1,]",
        "{} {}",
        "NaN",
        "-Infinity",
        "01",
        "1e9999",
        "'hunter2'",
        r#""hunter2\ud83d""#,
        "\"hunter2\n\"",
    ] {
        assert!(
            !canonical(text).unwrap_err().to_string().contains("hunter2"),
            "{text}"
        );
    }
    assert!(json::parse(b"\"\xff\"").is_err());
}

#[test]
fn nesting_stops_at_the_stated_depth() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(canonical(&nested(MAX_DEPTH)).is_ok());
    assert_eq!(canonical(&nested(MAX_DEPTH + 1)), Err(JsonError::TooDeep));
    assert_eq!(canonical(&nested(1_000_000)), Err(JsonError::TooDeep));
}

#[test]
fn a_number_that_is_accepted_also_reads_back() {
    let number = |digits| format!("{}e1", "9".repeat(digits));
    let longest = canonical(&number(4093)).unwrap();
    assert_eq!(canonical(&longest).unwrap(), longest);
    assert!(canonical(&number(4094)).is_err());
}
