//! What MCP peers send: messages, event streams and tool lists.

use portcullis_gate_core::{TOOLS_CALL, json};
use portcullis_schema::Catalogue;
use serde_json::{Value, json};

use crate::events::{Events, Position};
use crate::message::{Envelope, Id, Request, Salvage, edit, embedded_requests, on_one_line};

pub fn check_message(input: &[u8]) {
    let message = on_one_line(input);
    let salvage = Salvage::of(&message);
    let strict = json::parse(&message).ok();
    if let Some(value) = &strict {
        let again = json::parse(json::canonical(value).as_bytes());
        assert_eq!(again.as_ref(), Ok(value), "the hashed form reads otherwise");
    }
    let (Ok(envelope), Ok(text)) = (Envelope::scan(&message), str::from_utf8(&message)) else {
        return;
    };
    let _ = (envelope.error_code(), envelope.result.task_id());
    if let Some(requests) = envelope.result.input_requests {
        let _ = embedded_requests(requests.get());
    }
    let Some(mut whole) = strict else {
        return;
    };

    // Three readers look at a message, and none may see another one than the rest.
    assert_eq!(envelope.method.as_deref(), whole["method"].as_str());
    assert_eq!(envelope.id(), Id::from_value(&whole["id"]));
    assert!(salvage.id.is_none() || salvage.id == envelope.id());
    if let Some(method) = &envelope.method
        && let Ok(request) = Request::parse(method, &message)
        && method == TOOLS_CALL
    {
        let sent = &whole["params"];
        assert_eq!(request.call.tool.as_deref(), sent["name"].as_str());
        assert!(sent["arguments"].is_null() || sent["arguments"] == request.call.arguments);
    }
    if envelope.has_id() {
        let renumbered = edit::replace_id(text.into(), &["id"], &Id::from(7));
        whole["id"] = 7.into();
        assert_eq!(json::parse(renumbered.as_bytes()), Ok(whole));
    }
}

/// A stream gives the same events however the network cuts it.
pub fn check_events(input: &[u8]) {
    let read = |piece_length: usize| {
        let (mut events, mut position) = (Events::default(), Position::default());
        let pieces = input.chunks(piece_length);
        let fed = pieces.map(|piece| events.feed(piece, &mut position, usize::MAX).unwrap());
        (fed.flatten().collect::<Vec<_>>(), position)
    };
    let whole = read(usize::MAX);
    assert_eq!(read(1), whole);
    assert_eq!(read(7), whole);
}

pub fn check_tools(input: &[u8]) {
    let Ok(catalogue) = Catalogue::parse(&String::from_utf8_lossy(input)) else {
        return;
    };
    for tool in catalogue.tools() {
        for value in [json!("text"), json!(-1.5), json!([{ "a": null }])] {
            let names = tool.declared_arguments().into_iter();
            let arguments: Value = names.map(|name| (name, value.clone())).collect();
            let passes = tool.check(&arguments).is_ok();
            assert!(tool.schema().is_ok() || !passes, "no schema, yet it passed");
        }
        let passes = tool.check(&json!({ "\u{0}undeclared": 1 })).is_ok();
        let is_declared = tool.declared_arguments().contains(&"\u{0}undeclared");
        assert!(!passes || !tool.is_closed() || is_declared);
    }
}
