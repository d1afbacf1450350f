"""The workbench as its page has it, with a real server and the real prover."""

import re
import subprocess

from harness import POLICIES, decision
from terminal import Terminal

PAGE = POLICIES.parent / "docs" / "workbench.md"

WRITES = """# Kept as it is.
version = 1

[[rule]]
id = "writes"
effect = "hold"
tool = "write_file"
"""
NO_KEYS = """
[[rule]]
id = "no-keys"
effect = "deny"
tool = "write_file"
args.content = { contains = "PRIVATE KEY" }
"""


def test_the_page_leads_from_an_ungated_server_to_a_proven_policy(gate, project):
    blocks = re.findall(r"^```(sh|text)\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL)
    commands = "".join(body for kind, body in blocks if kind == "sh")
    script = f"trap 'echo \"status $? of $BASH_COMMAND\"' ERR\n{commands}"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    output = subprocess.run(["bash", "-c", script], cwd=project, env=gate.env, text=True, **pipes)

    shown = "".join(body for kind, body in blocks if kind == "text")
    pattern = ".*".join(re.escape(part) for part in re.split("…|\n", shown) if part)
    assert re.search(pattern, output.stdout, re.DOTALL), output.stdout
    failures = re.findall(r"^status .*", output.stdout, re.MULTILINE)
    assert failures == ["status 1 of portcullis policy replay --policy policy.shadow.toml"]
    assert (project / "files/notes/monday.txt").read_text() == "Buy milk\n"


def propose(gate):
    screen = Terminal(["portcullis", "console"], gate.env, columns=120, rows=40)
    screen.wait_for("1 held call").press("3").wait_for("Hits for")
    return screen.press("2").wait_for("held by").press("r")


def test_a_rule_from_a_hold_allows_that_call_and_no_other(gate, connect, project):
    gate.write_policy(WRITES + NO_KEYS)
    client = connect(gate.proxy(["mcp-server-filesystem", project], "--hold-wait", "0s"))
    wanted, other = project / "wanted.txt", project / "other.txt"
    assert decision(client.call("write_file", path=str(wanted), content="one"))
    with propose(gate) as screen:
        screen.wait_for("Add this to policy.toml?").wait_for("was held and is now allowed")
        screen.press("\r").wait_for("Added the rule")
    assert gate.policy.read_text().startswith(WRITES + NO_KEYS)
    assert decision(client.call("write_file", path=str(wanted), content="one")) is None
    assert decision(client.call("write_file", path=str(other), content="one"))["decision"] == "hold"
    assert wanted.read_text() == "one" and not other.exists()


def test_a_rule_that_would_lift_a_deny_is_not_offered(gate, connect, project):
    gate.write_policy(WRITES + NO_KEYS)
    client = connect(gate.proxy(["mcp-server-filesystem", project], "--hold-wait", "0s"))
    assert decision(client.call("write_file", path=str(project / "a.txt"), content="one\ntwo " * 4))
    with propose(gate) as screen:
        screen.wait_for("it would lift a deny").press("\r").wait_for("held by")
    assert gate.policy.read_text() == WRITES + NO_KEYS


def test_a_remote_console_shows_the_services_shadow(gate, connect, serve, project):
    gate.write_policy(WRITES)
    gate.policy.with_suffix(".shadow.toml").write_text(WRITES.replace('"hold"', '"allow"'))
    client = connect(gate.proxy(["mcp-server-filesystem", project], "--hold-wait", "0s"))
    assert decision(client.call("write_file", path=str(project / "a.txt"), content="one"))
    url = serve().url.removesuffix("/mcp")
    key = gate.json("access", "issue", "--operator", "ann", "--role", "approver")[0]["key"]
    command = ["portcullis", "console", "--url", url]
    with Terminal(command, gate.env | {"PORTCULLIS_API_KEY": key}, columns=120) as screen:
        screen.wait_for("Shadow (1)").press("6j").wait_for("allow by writes")
        screen.press("2").wait_for("held by").press("r").wait_for("edited where it runs")
    assert not (project / "a.txt").exists()
