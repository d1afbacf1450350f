"""The `portcullis` command, as an operator uses it."""

import json
import os
import subprocess
import time
from pathlib import Path

POLICIES = Path(__file__).resolve().parents[2] / "policies"
PATIENCE = 90


def eventually(probe):
    """The first true value of `probe()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value


def text(result):
    """All the text in a tool's result."""
    return "\n".join(block.get("text", "") for block in result["content"])


def decision(result):
    """What the gate said of a call that it did not run, else None."""
    return result.get("_meta", {}).get("portcullis/decision")


class Gate:
    def __init__(self, folder):
        self.folder = folder
        self.policy = folder / "policy" / "policy.toml"
        self.policy.parent.mkdir()
        (folder / "user").mkdir()
        self.env = {
            "PATH": os.environ["PATH"],
            "NODE_PATH": os.environ["NODE_PATH"],
            "HOME": str(folder / "user"),
            "PORTCULLIS_HOME": str(folder / "home"),
        }

    def write_policy(self, policy):
        """Replaces the policy in one step, as editors do."""
        draft = self.policy.with_suffix(".new")
        draft.write_text(policy)
        draft.replace(self.policy)

    def proxy(self, server, *flags):
        """The command line that puts `server` behind the policy."""
        return ["portcullis", "proxy", "--policy", self.policy, *flags, "--", *server]

    def run(self, *args, status=0, stdin=""):
        """Runs a command, checks its exit status and gives its output."""
        command = ["portcullis", *map(str, args)]
        done = subprocess.run(command, env=self.env, input=stdin, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def json(self, *args):
        """The objects that a command prints under `--json`."""
        return [json.loads(line) for line in self.run(*args, "--json").splitlines()]

    def next_hold(self):
        """Waits for a pending hold."""
        return eventually(lambda: self.json("holds", "list"))[0]

    def verify(self):
        """Exports the log and checks it against the public key."""
        export, key = self.folder / "export.jsonl", self.folder / "key.pub"
        export.write_text(self.run("log", "export"))
        key.write_text(self.run("key", "show"))
        return self.run("verify", export, "--key", key)
