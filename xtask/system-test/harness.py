"""The `portcullis` command, as an operator uses it."""

import json
import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

POLICIES = Path(__file__).resolve().parents[2] / "policies"
PATIENCE = 90


def policy(*rules):
    numbered = [f"{{ id = 'rule-{n}', {rule} }}" for n, rule in enumerate(rules)]
    return f"version = 1\nrule = [{', '.join(numbered)}]\n"


ALLOW_ALL = policy("effect = 'allow', method = '*'", "effect = 'allow', tool = '*'")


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

    def key(self, agent):
        """A new API key."""
        return self.json("access", "issue", "--agent", agent)[0]["key"]

    @contextmanager
    def serve(self, *flags, config=None):
        """Runs the service on a free port. `config` is the text of its `[mcp]` section."""
        command = ["portcullis", "serve", "--json", "--listen", "127.0.0.1:0", *flags]
        if config:
            (self.folder / "gate.toml").write_text(f"version = 1\n[mcp]\n{config}")
            command += ["--config", self.folder / "gate.toml"]
        log = self.folder / "serve.log"
        with log.open("w") as stderr:
            pipes = {"stdout": subprocess.PIPE, "stderr": stderr}
            process = subprocess.Popen([*command, "--policy", self.policy], env=self.env, **pipes)
        with process:
            try:
                url = json.loads(process.stdout.readline() or "{}").get("url")
                assert url, log.read_text()
                yield SimpleNamespace(url=url + "/mcp", process=process, log=log.read_text)
            finally:
                process.terminate()
        assert process.returncode == 0 and "panicked" not in log.read_text(), log.read_text()

    def next_hold(self):
        """Waits for a pending hold."""
        return eventually(lambda: self.json("holds", "list"))[0]

    def verify(self):
        """Exports the log and checks it against the public key."""
        export, key = self.folder / "export.jsonl", self.folder / "key.pub"
        export.write_text(self.run("log", "export"))
        key.write_text(self.run("key", "show"))
        return self.run("verify", export, "--key", key)
