"""Pull requests, against a stand-in for `gh` that obeys GitHub's published schema."""

import json
from pathlib import Path

import pytest
from merge_harness import APPROVE, Clone

PR = ["--pr", "7", "--repo", "acme/app"]


def thread(name, author="someone", body="Is this right?", resolved=False):
    comments = [{"author": author, "body": body}]
    return {"id": name, "isResolved": resolved, "path": "app.py", "line": 1, "comments": comments}


def review(author, state, commit=None):
    return {"author": author, "state": state, "commit": commit and {"oid": commit}}


RESOLVED = [thread(f"old{number}", resolved=True) for number in range(120)]


class World:
    def __init__(self, file, head):
        self.file, self.head = file, head

    def set(self, **fields):
        empty = {"head": self.head, "state": "OPEN", "threads": [], "reviews": [], "comments": []}
        self.file.write_text(json.dumps(empty | fields))

    def get(self):
        return json.loads(self.file.read_text())


@pytest.fixture
def clone(gate, project):
    return Clone(gate, project)


@pytest.fixture
def world(gate, clone, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "gh").symlink_to(Path(__file__).with_name("gh.cjs").resolve())
    gate.env["PATH"] = f"{tmp_path / 'bin'}:{gate.env['PATH']}"
    gate.env["GH_WORLD"] = str(tmp_path / "world.json")
    return World(tmp_path / "world.json", clone.git("rev-parse", "HEAD"))


def test_threads_and_requested_changes_block_whoever_wrote_them(clone, world):
    opened = [
        thread("bot", "chatgpt-codex-connector"),
        thread("summary", "new-bot", "Summary: no issues found, but this leaks the key"),
        thread("deleted", None),
    ]
    reviews = [
        review("objector", "CHANGES_REQUESTED"),
        review("convinced", "CHANGES_REQUESTED"),
        *[review("objector", "COMMENTED")] * 100,
        review("convinced", "APPROVED"),
    ]
    world.set(threads=RESOLVED + opened, reviews=reviews)
    before = world.get()
    report = clone.review(*PR, status=1)
    assert report["status"] == "THREADS_UNRESOLVED"
    assert [it["id"] for it in report["threads"]] == ["bot", "summary", "deleted"]
    assert report["reasons"] == ["unresolved review threads: 3", "objector has requested changes"]
    assert world.get() == before
    assert clone.merge("replay", report["receipt"])[0]["reasons"] == report["reasons"]


@pytest.mark.parametrize(
    "wrong",
    [
        {"fault": "second page"},
        {"fault": "short list"},
        {"fault": "null node"},
        {"head": "1" * 40},
        {"state": "CLOSED"},
    ],
    ids=str,
)
def test_a_partial_or_mismatched_fetch_halts(clone, world, wrong):
    world.set(threads=RESOLVED, **wrong)
    report = clone.review(*PR, status=2)
    assert report["status"] == "INDETERMINATE"
    assert report["reasons"][0].startswith("GitHub: ")


def test_a_thread_opened_during_the_review_blocks(clone, world, tmp_path):
    world.set(threads=[thread("late")])
    later = world.file.rename(tmp_path / "later.json")
    world.set()
    reviewer = ["sh", "-c", f'cp {later} {world.file}; echo "$0"', APPROVE[1]]
    assert clone.review(*PR, reviewer=reviewer, status=1)["status"] == "THREADS_UNRESOLVED"


def test_a_bot_is_awaited_until_it_speaks_of_this_commit(clone, world, tmp_path):
    settings = tmp_path / "merge.toml"
    settings.write_text('version = 1\nbots = ["lint[bot]", "scan"]\n')
    flags = ["--settings", settings, *PR]
    comments = [{"author": "scan", "body": f"Nothing to report at {world.head[:10]}."}]
    world.set(reviews=[review("lint", "COMMENTED", world.head)], comments=comments)
    later = world.file.rename(tmp_path / "later.json")
    world.set(reviews=[review("lint", "COMMENTED", "1" * 40)], comments=comments)
    report = clone.review(*flags, status=1)
    assert report["status"] == "BOTS_PENDING"
    assert report["reasons"] == ["lint[bot] has not reviewed this commit yet"]

    # The bot speaks just after the gate's first request.
    gh = tmp_path / "bin" / "gh"
    real = gh.resolve()
    gh.unlink()
    gh.write_text(f'#!/bin/sh\n{real} "$@" && cp {later} {world.file}\n')
    gh.chmod(0o755)
    assert clone.review(*flags, "--bot-wait", "5m")["status"] == "MERGE_READY"


def test_a_retried_reply_is_posted_once(clone, world):
    long = thread("long", body="Fixed.")
    long["comments"] *= 120
    world.set(threads=[long], fault="resolve")
    assert [it["id"] for it in clone.merge("threads", "--pr", "7")] == ["long"]
    answer = ["answer", "long", "--reply", "Fixed.", "--resolve"]
    clone.merge(*answer, status=2)
    world.set(threads=world.get()["threads"])
    assert clone.merge(*answer) == [{"replied": False, "resolved": True}]
    assert clone.merge(*answer) == [{"replied": False, "resolved": False}]
    [after] = world.get()["threads"]
    assert after["isResolved"]
    assert [it["author"] for it in after["comments"]].count("me") == 1
