"""The service beside outside tools: a fuzzer, a metrics parser, TLS, and other OS users."""

import datetime
import json
import os
import shutil
import ssl
import subprocess
import tempfile
from pathlib import Path

import pytest
from api import POLICY, base, decide, operator_key, request
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from harness import PATIENCE, decision, eventually, policy, text
from mock_server import said
from prometheus_client.parser import text_string_to_metric_families
from terminal import Terminal
from wire import Caller

GATE_USER, AGENT_USER = 61001, 61002
SECRET = "the-upstreams-own-token"
AGENT_ROUTES = "^/v1/(decisions|prompts|sources)"
# Whether a request that fits the schema makes sense depends on state, which the fuzzer cannot know.
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
    "negative_data_rejection",
    "unsupported_method",
]


@pytest.mark.parametrize("holder", ["agent", "administrator"])
def test_schemathesis_finds_no_server_error(gate, serve, holder):
    gate.write_policy(POLICY)
    url = base(serve())
    key = gate.key("payer") if holder == "agent" else operator_key(gate, holder)
    own_routes = "--include-path-regex" if holder == "agent" else "--exclude-path-regex"
    command = ["schemathesis", "run", f"{url}/openapi.json", own_routes, AGENT_ROUTES]
    command += ["--header", f"Authorization: Bearer {key}", "--checks", ",".join(CHECKS)]
    command += ["--max-examples", "25", "--seed", "1", "--suppress-health-check", "all"]
    command += ["--request-timeout", str(PATIENCE), "--max-redirects", "0"]
    done = subprocess.run(command, cwd=gate.folder, env=gate.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    gate.verify()


def test_prometheus_reads_the_metrics(gate, serve):
    gate.write_policy(POLICY)
    url, key = base(serve()), gate.key("payer")
    for amount in (1, 2, 500, "much"):
        decide(url, key, amount)
    page = request(url, "/metrics", operator_key(gate, "viewer"))
    samples = {
        (sample.name.removeprefix("portcullis_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(page)
        for sample in family.samples
    }
    assert [samples["decisions_total", it] for it in ("allow", "hold", "deny")] == [2, 1, 1]
    assert samples["holds_pending",] == samples["policy_loaded",] == samples["store_up",] == 1
    assert samples["http_requests_total", "/v1/decisions", "200"] == 4
    assert samples["http_request_duration_seconds_count", "/v1/decisions"] == 4


def certify(folder, name):
    """Writes a self-signed certificate for `localhost`, and its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
    names = x509.SubjectAlternativeName([x509.DNSName("localhost")])
    certificate = builder.add_extension(names, critical=False).sign(key, hashes.SHA256())
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (folder / f"{name}.key").write_bytes(key.private_bytes(pem, form, serialization.NoEncryption()))
    (folder / f"{name}.pem").write_bytes(certificate.public_bytes(pem))
    return folder / f"{name}.pem"


def test_tls_is_served_and_the_client_checks_the_certificate(gate, serve):
    gate.write_policy(POLICY)
    own, other = certify(gate.folder, "own"), certify(gate.folder, "other")
    service = serve(config="[tls]\ncertificate = 'own.pem'\nkey = 'own.key'")
    url = base(service).replace("127.0.0.1", "localhost")
    assert url.startswith("https://")
    context = ssl.create_default_context(cafile=own)
    hold = decide(url, gate.key("payer"), 500, context=context)["hold"]

    gate.env["PORTCULLIS_API_KEY"] = operator_key(gate, "viewer")
    assert hold in gate.run("holds", "list", "--url", url, "--ca", own)
    gate.run("holds", "list", "--url", url, "--ca", other, status=2)
    gate.run("holds", "list", "--url", url, status=2)
    gate.run("holds", "list", "--url", base(service), "--ca", own, status=2)


def test_a_remote_console_answers_holds_as_far_as_its_role_goes(gate, serve):
    gate.write_policy(POLICY)
    service = serve()
    url, key = base(service), gate.key("payer")
    held = decide(url, key, 4321)

    def console(role):
        env = {"PORTCULLIS_API_KEY": operator_key(gate, role), "PORTCULLIS_HOME": "/dev/null/home"}
        return Terminal(["portcullis", "console", "--url", url], gate.env | env)

    with console("viewer") as screen:
        screen.wait_for("1 held call").press("2").wait_for("Just before").wait_for("4321")
        screen.press("a").wait_for("Approve hold").press("\r").wait_for("the role `approver`")
        assert not decide(url, key, 4321)["attended"]
    with console("approver") as screen:
        screen.wait_for("1 held call").press("2").wait_for("Just before").wait_for("4321")
        eventually(lambda: decide(url, key, 4321)["attended"])
        screen.press("a").wait_for("Approve hold").press("\r").wait_for("Approved")
        reply = request(url, f"/v1/decisions/{held['id']}/wait", key, {"timeout_ms": 50_000})
        assert json.loads(reply)["decision"] == "allow"
        screen.press("1").wait_for("1 allowed").wait_for("link verified")
        screen.press("3").wait_for("small").press("e").wait_for("edited where it runs")
        service.process.terminate()
        screen.wait_for("cannot be reached").press("q").assert_restored()


class User:
    """An OS user with no account, a private folder and a copy of the executable."""

    def __init__(self, root, uid):
        self.folder = root / str(uid)
        self.folder.mkdir(mode=0o700)
        os.chown(self.folder, uid, uid)
        env = {"PATH": f"{root}:/usr/bin:/bin", "HOME": str(self.folder)}
        self.process = {"user": uid, "group": uid, "extra_groups": [], "cwd": root, "env": env}

    def run(self, *command):
        command = [str(word) for word in command]
        return subprocess.run(command, capture_output=True, text=True, **self.process)


@pytest.fixture
def users():
    if os.geteuid() != 0:
        pytest.skip("only root can run processes as other users")
    with tempfile.TemporaryDirectory() as root:
        os.chmod(root, 0o755)
        shutil.copy(shutil.which("portcullis"), root)
        yield Path(root), User(Path(root), GATE_USER), User(Path(root), AGENT_USER)


def test_an_agent_of_another_user_gets_neither_the_secret_nor_its_own_approval(users, mock):
    root, keeper, agent = users
    home = root / "home"
    home.mkdir(mode=0o755)
    os.chown(home, GATE_USER, GATE_USER)
    keeper.process["env"] |= {"PORTCULLIS_HOME": str(home), "TOKEN": SECRET}
    rules = policy("effect = 'allow', tool = 'echo'", "effect = 'hold', tool = 'pay'")
    (root / "policy.toml").write_text(rules)
    mock.on_call = lambda it: it.finish_with(said(it.headers["Authorization"]))

    def issue(*holder):
        return keeper.run("portcullis", "access", "issue", *holder).stdout.strip()

    key, approver = issue("--agent", "payer"), issue("--operator", "ops", "--role", "approver")
    agent.process["env"]["PORTCULLIS_API_KEY"] = key
    (root / "gate.toml").write_text("version = 1\npolicy = 'policy.toml'\nmcp.hold_wait = '10ms'")
    command = ["portcullis", "serve", "--json", "--listen", "127.0.0.1:0", "--config", "gate.toml"]
    command += ["--upstream", mock.url, "--bearer-env", "TOKEN"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **keeper.process) as service:
        try:
            url = json.loads(service.stdout.readline())["url"]
            caller = Caller(url, key)
            assert text(caller.call("echo")["result"]) == "Bearer [redacted]"
            assert mock.received()[0].headers["Authorization"] == f"Bearer {SECRET}"
            environment = f"/proc/{service.pid}/environ"
            assert SECRET in keeper.run("cat", environment).stdout
            for path in (environment, home / "portcullis.db", home / "keys/operators/ops.key"):
                assert "Permission denied" in agent.run("cat", path).stderr
            assert agent.run("touch", "policy.toml").returncode != 0

            hold = decision(caller.call("pay")["result"])["hold"]
            approve = ["portcullis", "holds", "approve", hold]
            assert "operator's key" in agent.run(*approve, "--url", url).stderr
            assert agent.run(*approve, "--home", home).returncode == 2
            assert decision(caller.call("pay")["result"])["decision"] == "hold"
            assert len(mock.received()) == 1

            request(url, f"/v1/holds/{hold}/approve", approver, {})
            assert decision(caller.call("pay")["result"]) is None
            assert len(mock.received()) == 2
        finally:
            service.terminate()
