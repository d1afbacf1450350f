"""The shipped policies and a capability, in front of the real servers."""

import subprocess

from harness import PATIENCE, POLICIES, decision, text


def behind(gate, connect, name, project, server, *flags):
    gate.write_policy((POLICIES / f"{name}.toml").read_text())
    return connect(gate.proxy(server, "--project", project, *flags))


def test_the_filesystem_policy_reads_the_project_and_nothing_else(gate, connect, project):
    notes, secret, outside = project / "notes.txt", project / ".env", project.parent / "key.txt"
    for file in (notes, secret, outside):
        file.write_text(f"inside {file.name}")
    (project / "link").symlink_to(secret)
    # The server itself would open all of these.
    server = ["mcp-server-filesystem", project.parent]
    client = behind(gate, connect, "filesystem", project, server)

    assert text(client.call("read_text_file", path=str(notes))) == "inside notes.txt"
    assert "notes.txt" in text(client.call("directory_tree", path=str(project)))
    for path in (secret, outside, project / "link", project / ".." / "key.txt", "key.txt"):
        result = client.call("read_multiple_files", paths=[str(notes), str(path)])
        assert decision(result)["decision"] == "deny"
        assert "inside notes" not in text(result)

    write = client.start_call("write_file", path=str(notes), content="changed")
    hold = gate.next_hold()
    assert notes.read_text() == "inside notes.txt"
    gate.run("holds", "approve", hold["id"])
    assert decision(write.result(PATIENCE)) is None
    assert notes.read_text() == "changed"


def test_the_git_policy_stages_project_files_and_passes_no_options(gate, connect, project):
    subprocess.run(["git", "init", "--quiet", project], check=True)
    for name in ("notes.txt", ".env"):
        (project / name).write_text(name)
    client, repo = behind(gate, connect, "git", project, ["mcp-server-git"]), str(project)

    assert decision(client.call("git_add", repo_path=repo, files=["notes.txt"])) is None
    for tool, arguments in [
        ("git_add", {"repo_path": repo, "files": [".env"]}),
        ("git_diff", {"repo_path": repo, "target": "--output=out.txt"}),
        ("git_status", {"repo_path": str(project.parent)}),
        ("git_status", {"repo_path": "$HOME"}),
    ]:
        assert decision(client.call(tool, **arguments))["decision"] == "deny"
    staged = text(client.call("git_diff_staged", repo_path=repo))
    assert "notes.txt" in staged and ".env" not in staged
    assert not (project / "out.txt").exists()


def test_a_running_proxy_obeys_a_capability_until_its_parent_is_revoked(gate, connect, project):
    def rules(folder):
        rule = f"id = 'in', effect = 'allow', tool = '*', args.path.under = ['{folder}']"
        file = gate.folder / f"{folder.name}.toml"
        file.write_text(f"version = 1\nrule = [{{ {rule} }}]")
        return file

    parent, child, docs = gate.folder / "parent.cap", gate.folder / "child.cap", project / "docs"
    terms = ["--agent", "writer", "--ttl", "1h", "--out", parent]
    gate.run("cap", "mint", "--policy", rules(project), *terms)
    gate.run("cap", "attenuate", parent, "--policy", rules(docs), "--out", child)
    server = ["mcp-server-filesystem", project]
    client = behind(gate, connect, "filesystem", project, server, "--capability", child)

    def makes(folder):
        client.call("create_directory", path=str(folder))
        return folder.exists()

    assert makes(docs)
    assert not makes(project / "src")
    gate.run("cap", "revoke", parent)
    assert not makes(docs / "later")
    gate.verify()
