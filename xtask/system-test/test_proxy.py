"""The official clients against the reference servers, through `portcullis proxy`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from clients import Refused
from harness import ALLOW_ALL, PATIENCE, decision, eventually, policy, text

CHANGED = "notifications/tools/list_changed"
MODERN_SERVER = [sys.executable, Path(__file__).with_name("modern_server.py")]


@pytest.fixture
def repository(project):
    subprocess.run(["git", "init", "--quiet", project], check=True)
    (project / "notes.txt").write_text("café \U0001f3f0\n")
    return project


def test_allowed_calls_give_the_same_results_as_a_direct_run(gate, connect, sdk, repository):
    gate.write_policy(ALLOW_ALL)
    notes, root = str(repository / "notes.txt"), str(repository)

    def filesystem(client):
        yield client.call("read_text_file", path=notes)
        yield client.call("read_text_file", path=notes + ".missing")
        yield client.call("list_directory", path=root)

    def everything(client):
        yield client.call("get-sum", a=0.1, b=9007199254740991)
        yield client.call("get-tiny-image")
        yield client.call("get-structured-content", location="Chicago")
        yield client.call("trigger-long-running-operation", duration=0.2, steps=2)
        yield eventually(lambda: client.progress)[0]
        yield client.read("demo://resource/static/document/architecture.md")
        yield client.prompt("simple-prompt")

    def git(client):
        yield client.call("git_status", repo_path=root)
        yield client.call("git_show", repo_path=root, revision="missing")

    for server, session in [
        (["mcp-server-filesystem", root], filesystem),
        (["mcp-server-everything", "stdio"], everything),
        (["mcp-server-git", "--repository", root], git),
    ]:
        direct, gated = connect(server, sdk), connect(gate.proxy(server), sdk)
        assert list(session(gated)) == list(session(direct))
        assert gated.tools() == direct.tools()
    gate.verify()


def test_a_write_reaches_the_disk_only_if_allowed_or_approved(gate, connect, sdk, project):
    write = "tool = 'write_file', args.path.under"
    gate.write_policy(
        policy(
            f"effect = 'allow', {write} = ['{project}/drafts']",
            f"effect = 'hold', {write} = ['{project}/final']",
        )
    )
    draft, final, outside = project / "drafts/a", project / "final/a", project / "a"
    for path in draft, final:
        path.parent.mkdir()
    client = connect(gate.proxy(["mcp-server-filesystem", project]), sdk)
    assert list(client.tools()) == ["write_file"]

    denied = client.call("write_file", path=f"{draft.parent}/../a", content="no")
    assert denied["isError"] and "did not run" in text(denied)
    assert decision(denied)["decision"] == "deny"
    assert not outside.exists()

    held = client.start_call("write_file", path=str(final), content="approved")
    hold = gate.next_hold()
    assert hold["arguments"] == {"path": str(final), "content": "approved"}
    client.call("write_file", path=str(draft), content="allowed")
    assert draft.read_text() == "allowed"
    eventually(lambda: client.progress)
    assert not held.done() and not final.exists()

    gate.run("holds", "approve", hold["id"])
    assert decision(held.result(PATIENCE)) is None
    assert final.read_text() == "approved"
    gate.verify()


def test_a_policy_edit_takes_effect_live(gate, connect, sdk, repository):
    status = "effect = 'allow', tool = 'git_status'"
    gate.write_policy(policy(status))
    client = connect(gate.proxy(["mcp-server-git", "--repository", repository]), sdk)
    client.watch_tools()

    def add():
        return client.call("git_add", repo_path=str(repository), files=["notes.txt"])

    assert list(client.tools()) == ["git_status"]
    assert decision(add())["decision"] == "deny"
    assert not (repository / ".git/index").exists()

    gate.write_policy(policy(status, "effect = 'allow', tool = 'git_add'"))
    eventually(lambda: CHANGED in client.notifications)
    assert list(client.tools()) == ["git_status", "git_add"]
    assert decision(add()) is None
    assert (repository / ".git/index").exists()

    gate.write_policy("version = ")
    assert "policy" in text(client.call("git_status", repo_path=str(repository)))
    gate.verify()


def test_denied_roots_leave_the_server_working_in_its_own_folders(gate, connect, sdk, project):
    gate.write_policy(policy("effect = 'allow', tool = 'list_allowed_directories'"))
    wider = [project.parent.as_uri()]
    client = connect(gate.proxy(["mcp-server-filesystem", project]), sdk, roots=wider)
    eventually(lambda: "roots/list" in gate.run("log", "list"))
    assert text(client.call("list_allowed_directories")).endswith(str(project))
    with pytest.raises(Refused, match="did not run"):
        client.read(project.as_uri())


@pytest.mark.parametrize("sdk", ["typescript-2", "python"])
def test_one_approval_carries_a_call_through_its_rounds(gate, connect, sdk, project):
    tool = "effect = 'hold', tool = 'first_root'"
    gate.write_policy(policy(tool, "effect = 'allow', method = 'roots/list'"))
    proxy = gate.proxy(MODERN_SERVER, "--hold-wait", "0s")
    client = connect(proxy, sdk, roots=[project.as_uri()])

    def approved_call():
        gate.run("holds", "approve", decision(client.call("first_root"))["hold"])
        return client.call("first_root")

    assert text(approved_call()) == project.as_uri()
    gate.write_policy(policy(tool))
    assert "`roots/list` request was not passed on" in text(approved_call())
    gate.verify()


def test_a_capability_narrows_the_policy_until_it_is_revoked(gate, connect, repository):
    gate.write_policy(ALLOW_ALL)
    rules, capability = gate.folder / "rules.toml", gate.folder / "reader.cap"
    rules.write_text(policy("effect = 'allow', tool = 'git_status'"))
    mint = ["cap", "mint", "--policy", rules, "--agent", "reader", "--ttl", "1h"]
    gate.run(*mint, "--out", capability)
    server = ["mcp-server-git", "--repository", repository]
    client = connect(gate.proxy(server, "--capability", capability))

    assert list(client.tools()) == ["git_status"]
    assert decision(client.call("git_status", repo_path=str(repository))) is None
    assert decision(client.call("git_add", repo_path=str(repository), files=["notes.txt"]))
    assert not (repository / ".git/index").exists()
    gate.run("cap", "revoke", capability)
    assert "revoked" in text(client.call("git_status", repo_path=str(repository)))


def test_the_tools_command_prints_what_a_client_is_shown(gate, connect, repository):
    for server in ["mcp-server-filesystem", repository], ["mcp-server-git", "-r", repository]:
        saved = json.loads(gate.run("tools", "--", *server))["tools"]
        assert {tool["name"]: tool for tool in saved} == connect(server).tools()
