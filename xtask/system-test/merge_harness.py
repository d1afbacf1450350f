"""A git repository with a change to review, and scripted reviewers."""

import json
import subprocess

APPROVE = ["echo", '{"verdict": "approve", "findings": []}']


class Clone:
    """`main` has one commit, and `topic`, which is checked out, one more."""

    def __init__(self, gate, folder):
        self.gate, self.folder = gate, folder
        for role in ("AUTHOR", "COMMITTER"):
            gate.env |= {f"GIT_{role}_NAME": "agent", f"GIT_{role}_EMAIL": "agent@example.com"}
        self.git("init", "-b", "main")
        self.commit("app.py", "total = 0\n")
        self.git("switch", "-c", "topic")
        self.commit("app.py", "total = 1\n")

    def run(self, *command, status=0, cwd=None):
        done = subprocess.run(
            [str(word) for word in command],
            cwd=cwd or self.folder,
            env=self.gate.env,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def git(self, *args):
        return self.run("git", *args).stdout.strip()

    def commit(self, path, text):
        file = self.folder / path
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
        self.git("add", path)
        self.git("commit", "-m", f"Change {path}")

    def merge(self, command, *args, status=0):
        """The objects that a `merge` command prints."""
        done = self.run("portcullis", "merge", command, "--json", *args, status=status)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def review(self, *flags, base="main", reviewer=APPROVE, status=0):
        return self.merge("review", "--base", base, *flags, "--", *reviewer, status=status)[0]
