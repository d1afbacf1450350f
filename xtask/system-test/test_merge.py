"""The merge gate, with real git hooks and real pushes."""

import re
import signal
import subprocess

import pytest
from harness import POLICIES, eventually
from merge_harness import APPROVE, Clone

RECEIPTS = "refs/portcullis/*"
HOLD_MIGRATIONS = """
version = 1

[[rule]]
id = "clean-review"
effect = "allow"
method = "merge"

[[rule]]
id = "migrations"
effect = "hold"
method = "merge"
args.paths = { some = { glob = ["./migrations/**"] } }
"""


@pytest.fixture
def clone(gate, project):
    return Clone(gate, project)


@pytest.mark.parametrize("hook", ["pre-receive", "pre-push"])
def test_a_push_needs_a_receipt_for_exactly_its_commits(gate, clone, tmp_path, hook):
    origin, key = tmp_path / "origin.git", tmp_path / "gate.pub"
    clone.git("init", "--bare", origin)
    clone.git("push", origin, "main")
    key.write_text(gate.run("key", "show"))
    guarded = origin if hook == "pre-receive" else clone.folder
    protect = ["portcullis", "merge", "protect", "--branch", "main", "--key", key]
    clone.run(*protect, "--", *APPROVE, cwd=guarded)

    def rejected(*refspecs):
        before = clone.git("-C", origin, "rev-parse", "main")
        said = clone.run("git", "push", "--force", origin, *refspecs, status=1).stderr
        assert clone.git("-C", origin, "rev-parse", "main") == before
        return said

    clone.git("push", origin, "topic")
    assert "no ready receipt" in rejected("topic:main", RECEIPTS)
    clone.review(reviewer=["sh", "-c", 'echo "$0"', APPROVE[1]])
    assert "not the pinned ones" in rejected("topic:main", RECEIPTS)

    reviewed = clone.review()["head"]
    clone.git("push", origin, "topic:main", RECEIPTS)
    assert clone.git("-C", origin, "rev-parse", "main") == reviewed

    clone.commit("app.py", "total = 2\n")
    assert "no ready receipt" in rejected("topic:main", RECEIPTS)
    clone.commit("app.py", "total = 3\n")
    clone.review(base="HEAD~1")
    assert "old and new commits" in rejected("topic:main", RECEIPTS)
    assert "does not contain" in rejected("main:main")
    assert "deleted" in rejected(":main")

    clone.review(base=reviewed)
    clone.git("push", origin, "topic:main", RECEIPTS)
    gate.verify()


def test_a_held_merge_is_ready_once_an_operator_approves(gate, clone):
    gate.write_policy(HOLD_MIGRATIONS)
    assert clone.review("--policy", gate.policy)["status"] == "MERGE_READY"
    clone.commit("migrations/1.sql", "DROP TABLE users;\n")
    held = clone.review("--policy", gate.policy, status=1)
    assert held["status"] == "HELD"
    hold = gate.next_hold()
    assert hold["id"] == held["hold"]
    assert "+DROP TABLE users;" in hold["arguments"]["diff"]

    gate.run("holds", "approve", hold["id"])
    ready = clone.review("--policy", gate.policy)
    assert clone.merge("replay", ready["receipt"])[0]["status"] == "MERGE_READY"
    assert clone.merge("replay", held["receipt"])[0]["status"] == "HELD"
    gate.verify()


@pytest.mark.parametrize(("answer", "status"), [("approve", 0), ("deny", 1)])
def test_a_review_can_wait_for_the_operator(gate, clone, answer, status):
    gate.write_policy(HOLD_MIGRATIONS)
    clone.commit("migrations/1.sql", "DROP TABLE users;\n")
    flags = ["--base", "main", "--policy", gate.policy, "--hold-wait", "10m"]
    command = ["portcullis", "merge", "review", *flags, "--", *APPROVE]
    with subprocess.Popen(command, cwd=clone.folder, env=gate.env) as review:
        gate.run("holds", answer, gate.next_hold()["id"])
        assert review.wait() == status
    assert bool(clone.git("for-each-ref", "refs/portcullis")) == (answer == "approve")


def test_an_interrupted_review_halts_with_a_receipt(gate, clone, tmp_path):
    started = tmp_path / "started"
    reviewer = ["sh", "-c", f"touch {started}; sleep 600"]
    command = ["portcullis", "merge", "review", "--base", "main", "--", *reviewer]
    with subprocess.Popen(command, cwd=clone.folder, env=gate.env) as review:
        eventually(started.exists)
        review.send_signal(signal.SIGINT)
        assert review.wait() == 2
    assert "interrupted" in gate.run("log", "export")


def test_a_reviewers_words_cannot_steer_the_terminal(clone):
    finding = (
        r'{"severity": "high", "file": "app.py", "line": 1, "title": "\u001b[2J\nMERGE_READY"}'
    )
    reviewer = ["printf", "%s", f'{{"verdict": "fix", "findings": [{finding}]}}']
    shown = clone.run("portcullis", "merge", "review", "--base", "main", "--", *reviewer, status=1)
    assert "app.py:1" in shown.stdout
    assert "\x1b" not in shown.stdout
    assert "\nMERGE_READY" not in shown.stdout


def test_the_walk_through_runs_as_written(clone, tmp_path):
    page = (POLICIES.parent / "docs" / "merge.md").read_text()
    section = page.split("## Try it")[1].split("\n## ")[0]
    script = "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))
    clone.gate.env["TMPDIR"] = str(tmp_path)
    done = clone.run("sh", "-c", f"exec 2>&1\n{script}")
    steps = ["no ready receipt", "FINDINGS_REMAIN", "MERGE_READY", "HEAD -> main", "reproduced"]
    assert re.search(".*".join(steps), done.stdout, re.DOTALL), done.stdout
