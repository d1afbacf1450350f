"""`prove` and `diff` on real servers' schemas, and a gate that requires a proof."""

import json
import re
import subprocess

import pytest
from harness import POLICIES, decision

NOTES = """
version = 1
{settings}

[[rule]]
id = "notes"
effect = "allow"
tool = "write_file"
args.path = {{ {test} }}

[[claim]]
id = "writes-stay-in-notes"
tool = "write_file"
args.path = {{ not = {{ under = ["{folder}"] }} }}
at_least = "deny"
"""


def notes_policy(folder, settings="", leaky=False):
    test = f'starts_with = "{folder}/"' if leaky else f'under = ["{folder}"]'
    return NOTES.format(folder=folder, settings=settings, test=test)


@pytest.fixture
def server(project):
    return ["mcp-server-filesystem", project]


@pytest.fixture
def tools(gate, server):
    path = gate.folder / "tools.json"
    path.write_text(gate.run("tools", "--", *server))
    return path


def findings(gate, *args, status):
    return [json.loads(line) for line in gate.run(*args, "--json", status=status).splitlines()]


def signed(gate, *args):
    """Proves and signs the policy, and gives the proof's digest and the key."""
    command = ["portcullis", "prove", "--policy", gate.policy, "--sign", *args]
    done = subprocess.run(command, env=gate.env, capture_output=True, text=True, check=True)
    return re.search(r"Proof (\w+)\nsigned by (\S+)", done.stderr).groups()


@pytest.mark.parametrize("name", sorted(path.stem for path in POLICIES.glob("*.toml")))
def test_every_shipped_policy_has_claims_and_they_are_proven(gate, project, name):
    # A debug build on a busy machine must not run out of time.
    flags = ["--project", project, "--timeout", "10m"]
    proven = gate.json("prove", "--policy", f"shipped:{name}", *flags)
    assert {finding["status"] for finding in proven} == {"proven"}


def test_check_confirms_a_counterexample_and_the_mended_policy_is_proven(gate, project, tools):
    gate.write_policy(notes_policy(project, leaky=True))
    inputs = ["--policy", gate.policy, "--tools", tools]
    [finding] = findings(gate, "prove", *inputs, status=1)
    call = json.dumps(finding["counterexample"])
    assert f"{project}/../" in call
    assert json.loads(gate.run("check", *inputs, "--json", stdin=call))["decision"] == "allow"

    gate.write_policy(notes_policy(project))
    assert gate.json("prove", *inputs)[0]["status"] == "proven"
    checked = gate.run("check", *inputs, "--json", stdin=call, status=1)
    assert json.loads(checked)["decision"] == "deny"


def test_no_call_runs_without_a_proof_of_this_policy_and_schema_by_a_pinned_key(
    gate, connect, project, server, tools
):
    policy = notes_policy(project, "require.proof = true")
    gate.write_policy(policy)
    client, note = connect(gate.proxy(server)), project / "note"
    proof = gate.policy.with_name("policy.toml.proof")

    def refusal():
        result = client.call("write_file", path=str(note), content="x")
        assert decision(result)["decision"] == "deny"
        assert not note.exists()
        return result["content"][0]["text"]

    assert "there is none" in refusal()

    _, stranger = signed(gate, "--tools", tools, "--home", gate.folder / "elsewhere")
    assert "not pinned" in refusal()

    other_tools = gate.folder / "other.json"
    other_tools.write_text(tools.read_text().replace('"content"', '"text"'))
    signed(gate, "--tools", other_tools)
    assert "as it is now defined" in refusal()

    signed(gate, "--tools", tools, "--agent", "someone")
    assert "another agent" in refusal()
    proof.write_text(proof.read_text().replace("someone", "local"))
    assert "signature" in refusal()

    signed(gate, "--tools", tools)
    gate.write_policy(f'{policy}\n[provers]\nci = "{stranger}"\n')
    assert "another policy" in refusal()

    digest, _ = signed(gate, "--tools", tools, "--home", gate.folder / "elsewhere")
    assert decision(client.call("write_file", path=str(note), content="x")) is None
    assert note.read_text() == "x"
    assert digest in gate.run("log", "export")
    gate.verify()


def test_a_third_party_proves_an_export_again(gate, project, tools):
    gate.write_policy(notes_policy(project))
    export = gate.folder / "export.json"
    _, key = signed(gate, "--tools", tools, "--export", export)
    _, other_key = signed(gate, "--home", gate.folder / "elsewhere")
    gate.policy.unlink()

    [finding] = gate.json("prove", "--check", export, "--key", key)
    assert finding["status"] == "proven"
    gate.run("prove", "--check", export, "--key", other_key, status=1)
    original = export.read_text()
    for before, after in [("under", "glob"), ("(assert", "(assert false) (assert")]:
        export.write_text(original.replace(before, after, 1))
        gate.run("prove", "--check", export, "--key", key, status=1)


def test_a_capability_cites_the_proof_of_its_own_rules_only(gate, project):
    gate.write_policy(notes_policy(project))
    digest, _ = signed(gate)
    capability, proof = (
        gate.folder / "bot.cap",
        gate.policy.with_name("policy.toml.proof"),
    )
    mint = ["cap", "mint", "--policy", gate.policy, "--proof", proof, "--agent", "bot"]
    gate.run(*mint, "--ttl", "1h", "--out", capability)
    assert digest in gate.run("cap", "inspect", capability, "--json")

    gate.write_policy(notes_policy(project, leaky=True))
    gate.run(*mint, "--ttl", "1h", "--out", gate.folder / "other.cap", status=2)


def test_a_capability_is_compared_with_its_parent(gate):
    def rules(name, most):
        path = gate.folder / f"{name}.toml"
        rule = f"id = 'pay', effect = 'allow', tool = 'pay', args.amount = {{ max = {most} }}"
        path.write_text(f"version = 1\nrule = [{{ {rule} }}]\n")
        return path

    parent, child = gate.folder / "parent.cap", gate.folder / "child.cap"
    terms = ["--agent", "bot", "--ttl", "1h", "--out", parent]
    gate.run("cap", "mint", "--policy", rules("wide", 500), *terms)
    gate.run("cap", "attenuate", parent, "--policy", rules("narrow", 50), "--out", child)

    assert gate.json("diff", parent, child)[0]["relation"] == "stricter"
    [finding] = findings(gate, "diff", parent, rules("greedy", 900), status=1)
    assert finding["counterexample"] == {"tool": "pay", "arguments": {"amount": 501}}
