"""The executables, from the archive and from `cargo install`."""

import os
from pathlib import Path

import anyio
import mcp

CLAIM = """version = 1
rule = [{ id = "pay", effect = "allow", tool = "pay", args.amount.max = %d }]
claim = [{ id = "large", tool = "pay", args.amount.above = 500, at_least = "hold" }]
"""


def test_the_demo_stops_the_injection_and_verifies_its_log(any_user):
    *calls, report = any_user.json("demo")
    assert {call["decision"] for call in calls} == {"allow", "hold", "deny"}
    assert report["status"] == "valid"


def test_a_shipped_policy_gates_a_real_server(any_user):
    project = any_user.project
    (project / "notes.txt").write_text("Buy milk")
    (project / ".env").write_text("KEY=secret")
    gated = mcp.StdioServerParameters(
        command=str(any_user.prefix / "bin/portcullis"),
        args=["proxy", "--policy", "shipped:filesystem", "--project", str(project)]
        + ["--", os.environ["MCP_SERVER"], str(project)],
        env=any_user.env,
        cwd=project,
    )

    async def work():
        async with mcp.Client(gated, cache=None) as client:
            read = await client.call_tool("read_text_file", {"path": f"{project}/notes.txt"})
            overwrite = {"path": f"{project}/.env", "content": "KEY=stolen"}
            return read, await client.call_tool("write_file", overwrite)

    read, written = anyio.run(work)
    assert read.content[0].text == "Buy milk"
    assert written.is_error and (project / ".env").read_text() == "KEY=secret"
    assert any_user.decisions() == {"allowed": 1, "denied": 1}


def test_the_prover_proves_a_true_claim_and_refutes_a_false_one(any_user):
    for most, status, exit_status in [(500, "proven", 0), (501, "refuted", 1)]:
        (any_user.project / "policy.toml").write_text(CLAIM % most)
        [finding] = any_user.json("prove", "--policy", "policy.toml", status=exit_status)
        assert finding["status"] == status


def test_the_archive_loads_its_own_z3_even_through_a_link(user):
    prover = user.prefix / "bin/portcullis-prove"
    [found] = [line for line in user.run("ldd", prover).splitlines() if "libz3" in line]
    assert f"=> {user.prefix}/" in found
    checkout = Path(__file__).resolve().parents[2]
    assert bytes(checkout / "target/tools/z3") not in prover.read_bytes()

    link = user.project / "portcullis"
    link.symlink_to(user.prefix / "bin/portcullis")
    user.env["PATH"] = "/usr/bin:/bin"
    assert "proven" in user.run(link, "prove", "--policy", "shipped:read-only-database")


def test_the_archive_has_every_licence(user):
    documents = user.prefix / "share/doc/portcullis"
    assert "Apache License" in (documents / "LICENSE").read_text()
    assert "Microsoft" in (documents / "LICENSE-z3").read_text()
    assert "ed25519-dalek v" in (documents / "LICENSE-crates").read_text()


def test_bash_completes_a_subcommand(user):
    script = """source "$1"; COMP_WORDS=(portcullis holds appr); COMP_CWORD=2
        _portcullis portcullis appr holds; echo "${COMPREPLY[@]}" """
    completions = user.prefix / "share/bash-completion/completions/portcullis"
    assert user.run("bash", "-c", script, "bash", completions) == "approve\n"


def test_each_command_has_a_man_page(user):
    listing = user.run("portcullis", "--help").split("Commands:\n")[1].split("\n\n")[0]
    commands = {line.split()[0] for line in listing.splitlines() if line[2] != " "} - {"help"}
    pages = user.prefix / "share/man/man1"
    assert "proxy" in commands
    assert [name for name in commands if not (pages / f"portcullis-{name}.1").exists()] == []
    assert r"\-\-hold\-wait" in (pages / "portcullis-proxy.1").read_text()
