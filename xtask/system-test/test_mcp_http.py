"""`portcullis serve` at `/mcp`, on the wire, in front of one server."""

import gzip
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier, Event

import pytest
from harness import PATIENCE, decision, eventually, policy, text
from mock_server import said
from wire import LEGACY, META, MODERN, Caller, message

POLICY = policy(
    "effect = 'allow', tool = 'echo'",
    "effect = 'hold', tool = 'pay'",
    "effect = 'allow', method = ['tasks/*', 'subscriptions/listen', 'elicitation/create']",
)
PAY = {"name": "pay", "arguments": {"value": 5}, "_meta": {"progressToken": "p"}}
ECHO = {"name": "echo", "arguments": {"value": "hello"}}


@pytest.fixture
def service(gate, serve, mock):
    gate.write_policy(POLICY)
    return serve("--upstream", mock.url, "--server", "mock")


@pytest.fixture
def caller(gate, service):
    return lambda era, agent="alice": Caller(service.url, gate.key(agent), era)


def test_only_an_allowed_call_reaches_the_server(gate, mock, caller, era):
    alice = caller(era)
    assert [tool["name"] for tool in alice.ask("tools/list")["result"]["tools"]] == ["echo", "pay"]
    assert decision(alice.call("wipe")["result"])["decision"] == "deny"
    assert alice.send(*alice.request("tools/call", ECHO)[:1], {"Authorization": None}).status == 401
    assert not mock.received()

    body, headers = alice.request("tools/call", ECHO, id="é")
    answer = alice.send(json.dumps(body, indent=2) + "\r\n", headers).answer()
    assert (answer["id"], text(answer["result"])) == ("é", "hello")
    assert '"agent":"alice"' in gate.run("log", "export").replace("\\", "")


def test_a_call_that_is_dressed_up_as_another_reaches_nothing(gate, mock, caller, era):
    alice = caller(era)
    body, headers = alice.request("tools/call", ECHO)
    regional = alice.request("tools/call", {"name": "echo", "arguments": {"region": "eu"}})[0]
    anonymous = {key: value for key, value in body.items() if key != "id"}
    cases = [
        ([body], {}, 400, -32600),
        (body, {"Content-Type": "text/plain"}, 415, -32600),
        (anonymous, {}, 400, -32600),
        (json.dumps(body)[:-1], {}, 400, -32700),
        (json.dumps(body).replace("hello", "line\nbreak"), {}, 400, -32600),
        (body, {"Mcp-Name": "harmless"}, 400, -32020),
        (body, {"Mcp-Method": "tools/list"}, 400, -32020),
        (body, {"mcp-name": "echo", "Mcp-Name": "echo"}, 400, -32020),
        (body, {"Mcp-Param-Region": "eu"}, 400 if era == MODERN else 200, -32020),
        (regional, {"Mcp-Param-Region": "us"}, 400 if era == MODERN else 200, -32020),
    ]
    if era == MODERN:
        cases += [(body, {name: None}, 400, -32020) for name in headers]
        cases += [(regional, {}, 400, -32020)]
    for sent, changes, status, code in cases:
        response = alice.send(sent, headers | changes)
        error = response.answer()["error"]
        assert (response.status, error["code"]) == (status, code), (sent, changes)
        assert error["data"]["portcullis/decision"]["receipt"]
    assert not mock.received()


def test_the_server_gets_headers_made_from_the_body_and_none_of_the_callers(mock, caller):
    alice = caller(MODERN)
    body, headers = alice.request("tools/call", {"name": "echo", "arguments": {"region": "é"}})
    extra = {"Mcp-Param-Region": "=?base64?w6k=?=", "Mcp-Param-Other": "x", "Cookie": "a=b"}
    assert "result" in alice.send(body, headers | extra).answer()
    got = mock.received()[0].headers
    assert (got["Mcp-Name"], got["Mcp-Param-Region"]) == ("echo", "=?base64?w6k=?=")
    assert not any(name in got for name in ["Authorization", "Cookie", "Mcp-Param-Other"])


def test_a_session_is_its_callers_alone_and_each_leg_has_its_own_id(mock, caller):
    alice, bob = caller(LEGACY), caller(LEGACY, "bob")
    stolen = {"Mcp-Session-Id": alice.headers["Mcp-Session-Id"]}
    assert stolen["Mcp-Session-Id"] not in mock.sessions
    assert bob.send(bob.request("tools/call", ECHO)[0], stolen).status == 404
    assert [bob.send(None, stolen, verb).status for verb in ["GET", "DELETE"]] == [404, 404]
    assert not mock.received()

    assert text(alice.call("echo", value=1)["result"]) == "1"
    assert alice.send(verb="DELETE").status == 200
    ended = eventually(lambda: mock.received("DELETE"))[0]
    assert ended.headers["Mcp-Session-Id"] == mock.received()[0].headers["Mcp-Session-Id"]
    assert alice.start("ping").status == 404


def test_calls_with_the_same_id_and_token_each_get_their_own_messages(mock, caller):
    together = Barrier(8)

    def on_call(it):
        together.wait(PATIENCE)
        value, token = it.params["arguments"]["value"], it.params["_meta"]["progressToken"]
        progress = {"progressToken": token, "progress": value}
        it.event(message(method="notifications/progress", params=progress))
        it.event(message(method="notifications/message", params={"level": "info", "data": value}))
        it.finish_with(said(value))

    def run(number):
        params = {"name": "echo", "arguments": {"value": number}, "_meta": {"progressToken": 1}}
        progress, log, answer = callers[number].start("tools/call", params, id=1).messages()
        assert progress["params"] == {"progressToken": 1, "progress": number}
        assert log["params"]["data"] == number
        assert answer == message(id=1, result=said(number))

    mock.on_call = on_call
    callers = [caller(MODERN), caller(MODERN, "bob")] * 3 + [caller(LEGACY), caller(LEGACY, "bob")]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run, range(8)))


def test_a_task_is_only_its_callers_whatever_the_policy_allows(mock, caller, era):
    alice, bob = caller(era), caller(era, "bob")
    mock.on_call = lambda it: it.finish_with({"task": {"taskId": "t"}})
    mock.results = {"tasks/get": {"status": "working"}, "tasks/list": {"tasks": [{"taskId": "t"}]}}
    alice.call("echo")
    assert "no such task" in bob.ask("tasks/get", taskId="t")["error"]["message"]
    watch = bob.ask("subscriptions/listen", notifications={"taskIds": ["t"]})
    assert "no such task" in watch["error"]["message"]
    assert bob.ask("tasks/list")["result"]["tasks"] == []
    assert not mock.received("tasks/get")
    assert alice.ask("tasks/get", taskId="t")["result"] == {"status": "working"}
    assert alice.ask("tasks/list")["result"]["tasks"] == [{"taskId": "t"}]


def test_a_round_is_only_its_callers_and_one_approval_covers_all(gate, mock, caller):
    alice, bob = caller(MODERN), caller(MODERN, "bob")
    paused = {"resultType": "input_required", "requestState": "s"}
    mock.on_call = lambda it: it.finish_with(
        said("paid") if "requestState" in it.params else paused
    )
    response = alice.start("tools/call", PAY)
    gate.run("holds", "approve", gate.next_hold()["id"])
    assert response.answer()["result"] == paused
    assert (
        "start the call again" in bob.ask("tools/call", **PAY, requestState="s")["error"]["message"]
    )
    assert text(alice.ask("tools/call", **PAY, requestState="s")["result"]) == "paid"
    assert len(mock.received()) == 2


def test_a_legacy_client_resumes_a_held_call_after_hanging_up(gate, mock, caller):
    alice = caller(LEGACY)
    first = alice.start("tools/call", PAY, id=7)
    assert first.next()["params"]["progressToken"] == "p"
    first.hang_up()
    gate.run("holds", "approve", gate.next_hold()["id"])
    answer = alice.send(None, {"Last-Event-ID": first.last_id}, "GET").answer()
    assert (answer["id"], text(answer["result"]), len(mock.received())) == (7, "5", 1)
    assert caller(LEGACY, "bob").send(None, {"Last-Event-ID": first.last_id}, "GET").status == 400


def test_a_cancelled_call_loses_its_hold(gate, mock, caller, era):
    alice = caller(era)
    response = alice.start("tools/call", PAY, id=7)
    gate.next_hold()
    if era == MODERN:
        response.hang_up()
    else:
        alice.send(message(method="notifications/cancelled", params={"requestId": 7}))
        assert all("id" not in it for it in response.messages())
    eventually(lambda: not gate.json("holds", "list"))
    assert not mock.received()


def test_hanging_up_on_a_running_modern_call_hangs_up_on_the_server(mock, caller):
    hung_up = Event()

    def on_call(it):
        it.event(message(method="notifications/message", params={"level": "info", "data": 1}))
        it.await_hangup()
        hung_up.set()

    mock.on_call = on_call
    caller(MODERN).start("tools/call", ECHO).hang_up()
    assert hung_up.wait(PATIENCE)


def test_an_approval_does_not_outlive_the_callers_key(gate, mock, caller, era):
    response = caller(era).start("tools/call", PAY)
    hold = gate.next_hold()
    gate.run("access", "revoke", gate.json("access", "list")[0]["id"])
    gate.run("holds", "approve", hold["id"])
    answer = response.answer()
    assert "error" in answer or answer["result"]["isError"]
    assert not mock.received()


def test_a_reload_is_announced_and_a_stop_answers_every_call(gate, service, mock, caller, era):
    alice = caller(era)
    alice.ask("tools/list")
    if era == MODERN:
        stream = alice.start(
            "subscriptions/listen", {"notifications": {"toolsListChanged": True}}, "s"
        )
        assert stream.next()["params"]["_meta"][META + "subscriptionId"] == "s"
    else:
        stream = alice.send(verb="GET")
    gate.write_policy(policy("effect = 'hold', tool = 'pay'"))
    assert stream.next()["method"] == "notifications/tools/list_changed"

    held = alice.start("tools/call", PAY)
    service.process.terminate()
    assert decision(held.answer()["result"])["hold_state"] == "pending"
    assert not list(stream.messages())
    assert service.process.wait(PATIENCE) == 0 and "drain_cut_short" not in service.log()


def test_a_servers_stream_is_resumed_and_its_empty_events_are_skipped(mock, caller):
    mock.on_call = lambda it: it.event(b": hello\r\n\r\nid: a1\r\nretry: 1\r\ndata:\r\n\r\n")
    mock.on_get = lambda it: it.event(
        message(id=mock.received()[0].sent["id"], result=said("late"))
    )
    assert text(caller(LEGACY).call("echo")["result"]) == "late"
    assert mock.received("GET")[0].headers["Last-Event-ID"] == "a1"
    assert len(mock.received()) == 1


def test_a_broken_answer_fails_its_own_call_once(mock, caller, era):
    alice, working = caller(era), mock.on_call
    zipped = {"Content-Encoding": "gzip"}
    cases = {
        "compressed": lambda it: it.reply(gzip.compress(b"{}"), headers=zipped),
        "ended before": lambda it: it.event(b"data:\n\n"),
        "HTTP 502": lambda it: it.reply(b"<html>", 502),
        "HTTP 401": lambda it: it.reply(status=401),
        "no answer": lambda it: it.reply(message(id="other", result={})),
    }
    for cause, mock.on_call in cases.items():
        assert cause in alice.call("echo")["error"]["message"]
    assert [it.headers["Accept-Encoding"] for it in mock.received()] == ["identity"] * len(cases)
    mock.on_call = working
    assert text(alice.call("echo", value="x" * 8_000_000)["result"]) == "x" * 8_000_000


def test_a_session_ends_with_the_servers_own(mock, caller):
    alice = caller(LEGACY)
    mock.sessions.clear()
    assert "ended the session" in alice.ask("tools/list")["error"]["message"]
    assert alice.start("ping").status == 404


def test_sessions_end_when_idle_or_to_make_room(gate, serve, mock):
    gate.write_policy(POLICY)
    service = serve("--upstream", mock.url, config="max_sessions = 2\nidle_timeout = '5s'")
    key = gate.key("alice")
    busy = Caller(service.url, key, LEGACY)
    stream = busy.send(verb="GET")
    idle, newest = Caller(service.url, key, LEGACY), Caller(service.url, key, LEGACY)
    assert idle.start("ping").status == 404
    eventually(lambda: len(mock.received("DELETE")) == 2)
    assert [it.start("ping").status for it in [busy, newest]] == [200, 404]
    stream.hang_up()


def test_a_call_keeps_its_session_only_while_somebody_waits_for_it(gate, serve, mock):
    gate.write_policy(POLICY)
    mock.on_call = lambda it: (it.event(b": working\n\n"), it.await_hangup())
    service = serve("--upstream", mock.url, config="idle_timeout = '1s'")
    key = gate.key("alice")
    patient = Caller(service.url, key, LEGACY)
    awaited = patient.start("tools/call", ECHO)
    Caller(service.url, key, LEGACY).start("tools/call", ECHO).hang_up()
    eventually(lambda: mock.received("DELETE"))
    assert patient.start("ping", id=2).status == 200
    assert len(mock.received("DELETE")) == 1
    patient.send(verb="DELETE")
    awaited.hang_up()


def test_a_callers_unanswered_requests_are_bounded_in_bytes(gate, serve, mock):
    gate.write_policy(POLICY)
    service = serve("--upstream", mock.url, config="[limits]\nbody = 10_000")
    key = gate.key("alice")
    sessions = [Caller(service.url, key, LEGACY) for _ in range(2)]
    padded = {"notifications": {"toolsListChanged": True}, "pad": "x" * 9700}
    for number in range(32):
        response = sessions[number % 2].start("subscriptions/listen", padded, number)
        assert "method" in response.next()
        response.hang_up()

    large = "x" * 9700
    assert (
        "too many bytes" in sessions[0].start("ping", {"pad": large}, 99).next()["error"]["message"]
    )
    assert not mock.received("ping")
    assert text(Caller(service.url, gate.key("bob")).call("echo", value=large)["result"]) == large
    sessions[1].send(verb="DELETE")
    for _ in range(40):
        assert text(sessions[0].call("echo", value=large)["result"]) == large


def test_a_servers_own_stream_is_opened_again_after_an_outage(mock, caller):
    def on_get(it):
        turn = len(mock.received("GET"))
        if turn == 1:
            it.event(b"retry: 50\nid: 7\ndata:\n\n")
        elif turn < 7:
            it.reply(status=[503, 429][turn % 2])
        elif it.headers["Last-Event-ID"]:
            it.reply(status=400)
        else:
            it.event(message(method="notifications/message", params={"data": "back"}))
            it.await_hangup()

    mock.on_get = on_get
    assert caller(LEGACY).send(verb="GET").next()["params"] == {"data": "back"}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_thousand_idle_sessions_take_little_memory_and_no_threads(service, caller):
    def status(field):
        lines = Path(f"/proc/{service.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field))

    alice = caller(LEGACY)
    for _ in range(1000):
        alice.initialize()
    print(f"{status('VmRSS')} KiB, {status('Threads')} threads")
    assert status("VmRSS") < 100_000 and status("Threads") < 100
