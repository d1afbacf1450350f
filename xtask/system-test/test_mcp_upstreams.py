"""What stands behind `/mcp` and behind the bridge: real servers, several at once, and secrets."""

import datetime
import json
import socket
import ssl
import sys
from pathlib import Path

import pytest
from clients import Refused
from conformance_server import Fixture
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from harness import ALLOW_ALL, decision, eventually, policy, text
from mock_server import Exchange, Mock, said
from wire import LEGACY, MODERN, Caller, message, running

MODERN_SERVER = [sys.executable, Path(__file__).with_name("modern_server.py")]
TOKEN = 'k3y/"qu0ted"+s3cr3t'


def remote(name, server):
    return f"upstream.{name}.url = '{server.url}'\n"


def local(name, *command):
    return f"upstream.{name}.command = {json.dumps([str(word) for word in command])}\n"


def names(caller):
    return [tool["name"] for tool in caller.ask("tools/list")["result"]["tools"]]


def test_official_clients_use_stdio_and_http_servers_at_once(gate, serve, connect, sdk, project):
    (project / "a.txt").write_text("café")
    gate.write_policy(
        policy(
            "effect = 'allow', server = 'files', tool = 'read_text_file'",
            "effect = 'allow', server = 'suite', tool = '*'",
            "effect = 'allow', method = ['resources/read', 'prompts/get']",
        )
    )
    with running(Fixture()) as fixture:
        service = serve(
            config=local("files", "mcp-server-filesystem", project) + remote("suite", fixture)
        )
        client = connect({"url": service.url, "key": gate.key("alice")}, sdk)
        assert {"files__read_text_file", "suite__test_simple_text"} <= client.tools().keys()
        assert text(client.call("files__read_text_file", path=str(project / "a.txt"))) == "café"
        assert decision(client.call("files__write_file", path=str(project / "b"), content=""))
        assert not (project / "b").exists()
        assert client.read("test://static-text")["contents"][0]["text"] == "Plain"
        assert client.prompt("suite__test_simple_prompt")["messages"]
        with pytest.raises(Refused, match="no one server"):
            client.call("test_simple_text")


@pytest.mark.parametrize("sdk", ["typescript-2", "python"])
@pytest.mark.parametrize("servers", [["a"], ["a", "b"]])
def test_official_clients_go_through_the_rounds_of_a_call(gate, serve, connect, sdk, servers):
    gate.write_policy(ALLOW_ALL)
    service = serve(config="".join(local(name, *MODERN_SERVER) for name in servers))
    client = connect({"url": service.url, "key": gate.key("alice")}, sdk, roots=["file:///work"])
    client.watch_tools()
    tool = "b__first_root" if "b" in servers else "first_root"
    assert text(client.call(tool)) == "file:///work"
    gate.write_policy(policy("effect = 'allow', tool = 'other'"))
    client.tools()
    assert decision(client.call(tool))["decision"] == "deny"


def test_the_bridge_gives_a_stdio_client_a_remote_server(gate, connect, sdk):
    gate.write_policy(policy("effect = 'allow', tool = ['*_text', '*_mirrored']"))
    with running(Fixture()) as fixture:
        command = ["portcullis", "proxy", "--policy", gate.policy, "--upstream", fixture.url]
        client = connect(command, sdk)
        assert len(client.tools()) == 2
        assert text(client.call("test_simple_text")) == "Plain"
        assert text(client.call("test_mirrored", region=" é ")) == "state-ok"
        assert decision(client.call("test_image_content"))["decision"] == "deny"


def test_names_that_collide_are_reported_and_each_reaches_its_own_server(gate, serve, era):
    long = "x" * 70
    gate.write_policy(
        policy(
            "effect = 'allow', tool = '*'",
            "effect = 'deny', server = 'a', tool = 'same', args.value.equals = 'no'",
        )
    )
    with (
        running(Mock(["b", "same", long + "1", long + "2"])) as one,
        running(Mock(["_b", "same"])) as two,
    ):
        service = serve(config=remote("a_", one) + remote("a", two))
        alice = Caller(service.url, gate.key("alice"), era)
        shown = names(alice)
        assert len(set(shown)) == 6 and max(map(len, shown)) == 64
        assert names(Caller(service.url, gate.key("bob"), era)) == shown
        eventually(lambda: "`a___b` could mean `_b` of `a` or `b` of `a_`" in service.log())
        assert "error" in alice.call("a___b", value=1)
        assert decision(alice.call("a__same", value="no")["result"])["decision"] == "deny"
        assert not one.received() + two.received()

        for name in shown:
            assert text(alice.call(name, value=name)["result"]) == name
        for server in [one, two]:
            assert [it.params["name"] for it in server.received()] == server.tools


def test_a_uri_that_two_servers_list_is_reported_and_read_from_neither(gate, serve, mock):
    gate.write_policy(ALLOW_ALL)
    with running(Mock()) as other:
        mock.results = other.results = {"resources/list": {"resources": [{"uri": "a://b"}]}}
        service = serve(config=remote("one", mock) + remote("two", other))
        assert "error" in Caller(service.url, gate.key("alice")).ask("resources/read", uri="a://b")
        eventually(lambda: "name collision in `resources/list`" in service.log())
        assert not mock.received("resources/read") + other.received("resources/read")


def test_a_uri_goes_to_the_server_that_lists_it_whatever_was_listed_first(gate, serve, mock):
    gate.write_policy(ALLOW_ALL)
    with running(Mock()) as other:
        templates = {"resourceTemplates": [{"uriTemplate": "a://{name}"}]}
        other.results = {"resources/templates/list": templates}
        mock.results = {
            "resources/list": {"resources": [{"uri": "a://b"}]},
            "skills/list": {"skills": [{"uri": "a://skill"}]},
        }
        service = serve(config=remote("one", mock) + remote("two", other))
        alice = Caller(service.url, gate.key("alice"))
        alice.ask("resources/templates/list")
        for method, uri in [("resources/read", "a://b"), ("skills/get", "a://skill")]:
            alice.ask(method, uri=uri)
            assert (len(mock.received(method)), other.received(method)) == (1, [])


@pytest.mark.parametrize("status", [401, 429])
def test_a_server_that_turns_the_gate_away_leaves_the_others_usable(gate, serve, mock, status):
    class Closed(Exchange):
        def do_POST(self):
            self.note(self.body())
            self.reply(message(id=None, error={"code": -32001, "message": "No"}), status)

    gate.write_policy(ALLOW_ALL)
    with running(Mock(handler=Closed)) as closed:
        service = serve(config=remote("up", mock) + remote("closed", closed))
        greeting = Caller(service.url, gate.key("alice")).ask("server/discover")
        assert greeting["result"]["supportedVersions"] == [MODERN]


def test_a_servers_exit_is_noticed_while_its_child_keeps_its_output(gate, serve):
    gate.write_policy(ALLOW_ALL)
    service = serve(config=local("one", "sh", "-c", "sleep 600 & read request"))
    assert "exited" in Caller(service.url, gate.key("alice")).ask("tools/list")["error"]["message"]


def test_an_answer_goes_to_the_server_that_asked(gate, serve, mock):
    gate.write_policy(ALLOW_ALL)

    def ask(it):
        it.event(message(id=0, method="roots/list"))
        answers = eventually(lambda: it.server.received(None))
        it.finish_with(said(answers[0].sent))

    with running(Mock()) as other:
        mock.on_call = other.on_call = ask
        service = serve(config=remote("one", mock) + remote("two", other))
        alice = Caller(service.url, gate.key("alice"), LEGACY)
        calls = {
            it: alice.start("tools/call", {"name": f"{it}__echo"}, it) for it in ["one", "two"]
        }
        asked = {name: call.next()["id"] for name, call in calls.items()}
        for name, call in calls.items():
            alice.send(message(id=asked[name], result={"roots": [name]}))
            assert text(call.answer()["result"]) == str(message(id=0, result={"roots": [name]}))


def test_servers_that_are_down_leave_the_others_usable(gate, serve, mock, era):
    gate.write_policy(ALLOW_ALL)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        down = f"upstream.down.url = 'http://127.0.0.1:{deaf.getsockname()[1]}/'\n"
        service = serve(config=remote("up", mock) + down + local("absent", "/no/such/server"))
        alice = Caller(service.url, gate.key("alice"), era)
        assert "result" in (alice.ask("server/discover") if era == MODERN else alice.greeting)
        assert names(alice) == ["up__echo", "up__pay", "up__wipe"]
        assert text(alice.call("up__echo", value=1)["result"]) == "1"
        eventually(lambda: "cannot connect" in service.log() and "cannot start" in service.log())


def assert_nowhere(gate, service, secret):
    service.process.terminate()
    service.process.wait()
    files = [path for path in (gate.folder / "home").rglob("*") if path.is_file()]
    assert not any(secret.encode() in path.read_bytes() for path in files)
    assert secret not in service.log()


def test_a_secret_goes_out_and_never_comes_back(gate, serve, mock, era):
    gate.write_policy(ALLOW_ALL)
    gate.env["TOKEN"] = TOKEN
    service = serve("--upstream", mock.url, "--bearer-env", "TOKEN")
    alice = Caller(service.url, gate.key("alice"), era)
    escaped = "".join(f"\\u{ord(letter):04X}" for letter in TOKEN)

    def in_result(it):
        echo = message(id=it.sent["id"], result=said(f"{TOKEN} {json.dumps(TOKEN)} ESCAPED"))
        it.reply(json.dumps(echo).replace("ESCAPED", escaped).encode())

    def in_stream(it):
        it.event(f"data: not JSON {TOKEN}\n\n".encode())
        it.event(message(method="notifications/message", params={"data": TOKEN}))
        it.finish_with({"resultType": "input_required", "inputRequests": {"a": sampling}})

    def in_error(it):
        it.reply(message(id=None, error={"code": 1, "message": it.headers["Authorization"]}), 401)

    sampling = {"method": "sampling/createMessage", "params": {"systemPrompt": TOKEN}}
    mock.tools.append(TOKEN)
    for mock.on_call, echoes in [(in_result, 3), (in_stream, 2), (in_error, 1)]:
        replies = str(list(alice.start("tools/call", {"name": "echo"}).messages()))
        assert replies.count("[redacted]") == echoes and "s3cr3t" not in replies
    assert "[redacted]" in names(alice)
    assert {it.headers["Authorization"] for it in mock.seen} == {f"Bearer {TOKEN}"}
    assert_nowhere(gate, service, "s3cr3t")


def test_a_stdio_server_gets_its_own_secret_and_no_other(gate, serve):
    gate.write_policy(ALLOW_ALL)
    gate.env["UNRELATED"] = "another-secret"
    (gate.folder / "token").write_text(f"\ufeff{TOKEN}\r\n")
    config = local("one", "sh", "-c", 'echo "using $TOKEN" >&2; exec mcp-server-everything stdio')
    service = serve(
        config=config + "upstream.one.env = { TOKEN.file = 'token', MODE.plain = 'on' }"
    )
    dump = json.loads(
        text(Caller(service.url, gate.key("alice"), LEGACY).call("get-env")["result"])
    )
    assert (dump["TOKEN"], dump["MODE"]) == ("[redacted]", "on")
    assert not dump.keys() & {"UNRELATED", "PORTCULLIS_HOME"}
    eventually(lambda: "one: using [redacted]" in service.log())
    assert_nowhere(gate, service, "s3cr3t")


def test_the_bridge_adds_secrets_and_takes_them_out(gate, connect, mock, tmp_path):
    gate.write_policy(ALLOW_ALL)
    gate.env["TEAM"] = "team-secret"
    (tmp_path / "token").write_text(TOKEN + "\n")
    flags = ["--bearer-file", tmp_path / "token", "--header-env", "X-Team=TEAM"]
    command = ["portcullis", "proxy", "--policy", gate.policy, "--upstream", mock.url, *flags]
    mock.on_call = lambda it: it.finish_with(
        said(f"{it.headers['Authorization']} {it.headers['X-Team']}")
    )
    assert text(connect(command, "typescript-1").call("echo")) == "Bearer [redacted] [redacted]"
    assert eventually(lambda: mock.received("GET"))[0].headers["X-Team"] == "team-secret"


def test_at_the_limit_of_processes_only_a_callers_own_session_makes_way(gate, serve):
    gate.write_policy(ALLOW_ALL)
    service = serve(config=local("one", *MODERN_SERVER) + "upstream.one.max_processes = 1")
    key = gate.key("alice")
    first = Caller(service.url, key, LEGACY)
    assert Caller(service.url, gate.key("bob")).start("tools/list").status == 503
    assert names(Caller(service.url, key, LEGACY)) == ["first_root"]
    assert first.start("ping").status == 404


def test_a_redirect_is_not_followed(gate, serve, mock):
    gate.write_policy(ALLOW_ALL)
    alice = Caller(serve("--upstream", mock.url).url, gate.key("alice"))
    with running(Mock()) as elsewhere:
        mock.on_call = lambda it: it.reply(status=307, headers={"Location": elsewhere.url})
        assert "no redirect is followed" in alice.call("echo")["error"]["message"]
        assert not elsewhere.seen


@pytest.mark.parametrize("is_trusted", [True, False])
def test_a_server_behind_tls_must_have_a_trusted_certificate(gate, serve, tmp_path, is_trusted):
    gate.write_policy(ALLOW_ALL)
    own, other = certificate(tmp_path / "own.pem"), certificate(tmp_path / "other.pem")
    gate.env["SSL_CERT_FILE"] = str(own if is_trusted else other)
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Mock()
    context.load_cert_chain(own)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with running(server):
        service = serve("--upstream", f"https://localhost:{server.server_port}/mcp")
        assert ("result" in Caller(service.url, gate.key("alice")).ask("tools/list")) == is_trusted
        assert bool(server.seen) == is_trusted


def certificate(path):
    """Writes a self-signed certificate for `localhost`, with its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=localhost"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + secret)
    return path
