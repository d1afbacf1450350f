//! Where definitions come from, and what the client is shown of them.

use serde_json::{Value, json};

use super::rig::*;
use crate::sandbox::Sandbox;

const CHANGED: &str = "notifications/tools/list_changed";
const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

/// Has the client list the tools, and gives the names that it sees.
fn shown(rig: &Rig, list: &Value, tools: &[Value]) -> Vec<String> {
    rig.passes_up(list);
    rig.server
        .send(result(list["id"].clone(), json!({ "tools": tools })));
    let listing = rig.client.next();
    let tools = listing["result"]["tools"].as_array().unwrap().iter();
    tools
        .map(|tool| tool["name"].as_str().unwrap().into())
        .collect()
}

fn list() -> Value {
    request("list", "tools/list", json!({}))
}

#[test]
fn every_page_is_fetched_once_though_the_client_never_lists() {
    let rig = Rig::new();
    rig.list_with(|params| match params["cursor"].as_str() {
        None => json!({ "result": { "tools": [tools()[0]], "nextCursor": "" } }),
        Some("") => json!({ "result": { "tools": [], "nextCursor": "last" } }),
        Some(_) => listing(&tools()[1..]),
    });
    rig.runs(&call(1, "echo", json!({})));
    rig.runs(&call(2, "read", json!({ "path": "ok.txt" })));
    assert_denied(&rig.ask(call(3, "echo", json!({ "count": "20" }))), "count");
    rig.assert_quiet();
    assert_eq!(rig.own_requests.lock().unwrap().len(), 3);
}

#[test]
fn paging_is_bounded() {
    let rig = Rig::new();
    let mut page = 0;
    rig.list_with(move |_| {
        page += 1;
        json!({ "result": { "tools": [], "nextCursor": page.to_string() } })
    });
    assert_denied(&rig.ask(call(1, "echo", json!({}))), "pages without end");
    rig.list_with(|_| json!({ "result": { "tools": tools(), "nextCursor": "stuck" } }));
    rig.runs(&call(2, "echo", json!({})));
}

#[test]
fn a_call_is_denied_while_its_tool_has_no_definition() {
    let rig = Rig::new();
    rig.list_with(|_| json!({ "error": { "code": -32600, "message": "not initialized" } }));
    assert_denied(&rig.ask(call(1, "echo", json!({}))), "not initialized");
    rig.list_with(|_| listing(&tools()));
    assert_denied(&rig.ask(call(2, "new", json!({}))), "did not run");
    rig.list_with(|_| listing(&[tool("new", json!({}))]));
    rig.runs(&call(3, "new", json!({})));
}

#[test]
fn a_client_learns_which_versions_the_server_supports() {
    let rig = Rig::new();
    let error = json!({ "code": -32022, "message": "no", "data": { "supported": ["2099-01-01"] } });
    let answer = json!({ "error": error });
    rig.list_with(move |_| answer.clone());
    assert_eq!(rig.ask(modern(call(1, "echo", json!({}))))["error"], error);
    rig.assert_quiet();
}

#[test]
fn an_unusable_schema_disables_only_its_own_tool() {
    let rig = Rig::new();
    let remote = tool(
        "new",
        json!({ "x": { "$ref": "https://schemas.invalid/x.json" } }),
    );
    let mut draft7 = tool("echo", json!({ "x": true, "y": { "pattern": "^(?!no)" } }));
    draft7["inputSchema"]["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    rig.list_with(move |_| listing(&[json!("junk"), remote.clone(), draft7.clone()]));
    assert_denied(&rig.ask(call(1, "new", json!({}))), "schema");
    rig.runs(&call(2, "echo", json!({ "x": 1, "y": "yes" })));
}

#[test]
fn a_changed_definition_holds_its_tool_however_the_change_shows() {
    let changed = [tool("echo", json!({ "command": true }))];
    let announce = |rig: &Rig| rig.passes_down(notification(CHANGED, json!({})));
    let show = |rig: &Rig| drop(shown(rig, &list(), &changed));
    for reveal in [&announce as &dyn Fn(&Rig), &show] {
        let rig = Rig::with(POLICY, &["--hold-wait", "0s"]);
        rig.runs(&call(1, "echo", json!({})));
        let answer = listing(&changed);
        rig.list_with(move |_| answer.clone());
        reveal(&rig);
        assert_eq!(
            verdict(&rig.ask(call(2, "echo", json!({}))))["decision"],
            "hold"
        );
        rig.assert_quiet();
    }
}

#[test]
fn a_modern_server_is_asked_in_its_own_era_and_watched_for_changes() {
    let rig = Rig::new();
    let first = modern(call(1, "echo", json!({})));
    rig.runs(&first);
    let own = rig.own_requests.lock().unwrap().clone();
    assert_eq!(own[0]["method"], "subscriptions/listen");
    assert_eq!(own[1]["params"]["_meta"], first["params"]["_meta"]);

    rig.list_with(|_| listing(&[]));
    let ours = json!({ "_meta": { SUBSCRIPTION: own[0]["id"] } });
    rig.server.send(notification(
        "notifications/subscriptions/acknowledged",
        ours.clone(),
    ));
    rig.server.send(notification(CHANGED, ours));
    rig.assert_quiet();
    assert_denied(&rig.ask(first), "did not run");
}

#[test]
fn a_listing_loses_the_tools_that_can_never_run_and_nothing_else() {
    let rig = Rig::new();
    let kept = r##"{"name":"echo", "inputSchema":{"$ref":"#/definitions/a","definitions":{"a":{}}},"x":1.0}"##;
    let page = |tools: &str, scope: &str| {
        let result = format!(r#"{{"tools":[{tools}], "nextCursor":"n","cacheScope":"{scope}"}}"#);
        format!(r#"{{"result":{result},"jsonrpc":"2.0","id":"list"}}"#)
    };
    let hidden = tools()[3].to_string();
    for (sent, seen) in [(format!("{hidden},{kept}"), kept), (hidden, "")] {
        rig.passes_up(list());
        rig.server.send(page(&sent, "public"));
        assert_eq!(rig.client.next_line(), page(seen, "private"));
    }
    assert_denied(&rig.ask(call(1, "wipe", json!({}))), "did not run");
    rig.assert_quiet();
}

#[test]
fn a_reload_that_changes_the_listing_tells_the_client() {
    let rig = Rig::new();
    rig.passes_up(request(0, "initialize", json!({})));
    rig.server
        .send(result(0, json!({ "capabilities": { "tools": {} } })));
    assert_eq!(
        rig.client.next()["result"]["capabilities"]["tools"]["listChanged"],
        true
    );
    assert_eq!(shown(&rig, &list(), &tools()), ["read", "echo", "pay"]);

    rig.sandbox
        .write("policy.toml", POLICY.replace("\"pay\"", "\"other\""));
    assert_eq!(rig.client.next()["method"], CHANGED);
    assert_eq!(shown(&rig, &list(), &tools()), ["read", "echo"]);

    rig.sandbox.write("policy.toml", "broken");
    assert_eq!(rig.client.next()["method"], CHANGED);
    assert_eq!(shown(&rig, &list(), &tools()).len(), tools().len());
}

#[test]
fn a_modern_client_hears_of_a_reload_whether_or_not_the_server_has_subscriptions() {
    let wanted = json!({ "toolsListChanged": true });
    let acknowledged = json!({ "_meta": { SUBSCRIPTION: 5 }, "notifications": {} });
    for servers_answer in [
        notification("notifications/subscriptions/acknowledged", acknowledged),
        json!({ "jsonrpc": "2.0", "id": 5, "error": { "code": -32601, "message": "no" } }),
    ] {
        let rig = Rig::new();
        shown(&rig, &modern(list()), &tools());
        let listen = request(
            5,
            "subscriptions/listen",
            json!({ "notifications": wanted }),
        );
        rig.passes_up(modern(listen));
        rig.server.send(servers_answer);
        assert_eq!(rig.client.next()["params"]["notifications"], wanted);

        rig.sandbox.write("policy.toml", "broken");
        let told = notification(CHANGED, json!({ "_meta": { SUBSCRIPTION: 5 } }));
        assert_eq!(rig.client.next(), told);
    }
}

#[test]
fn the_tools_command_reads_a_server_that_is_only_modern_and_reports_one_that_exits() {
    let sandbox = Sandbox::new();
    let refusal = json!({ "jsonrpc": "2.0", "id": "1", "error": { "code": -32601 } });
    let first = result("2", json!({ "tools": [tools()[1]], "nextCursor": "more" }));
    let last = result("3", json!({ "tools": [tools()[0]] }));
    let script = format!(
        "read _; echo '{refusal}'; read _; echo '{first}'; read -r r; echo $r >asked; echo '{last}'"
    );
    let listed = sandbox.run(&["tools", "--", "sh", "-c", &script]).ok();
    assert_eq!(
        listed.json_lines(),
        [json!({ "tools": [tools()[1], tools()[0]] })]
    );
    let asked = std::fs::read_to_string(sandbox.path("asked")).unwrap();
    assert!(asked.contains("2026-07-28") && asked.contains(r#""cursor":"more""#));

    let failed = sandbox.run(&["tools", "--", "true"]);
    assert_eq!(failed.code, Some(2));
    assert!(failed.stderr.contains("exited"));
}
