"""A new user's machine: an empty HOME, no checkout and only the system's programs.

`cargo xtask dist` names what it built in DIST, and what `cargo install` gave in FROM_GIT.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

DIST = Path(os.environ["DIST"])
PATIENCE = 600


class User:
    def __init__(self, folder, prefix):
        self.prefix = prefix
        self.project = folder / "project"
        self.project.mkdir()
        (folder / "home").mkdir()
        node = Path(shutil.which("node")).parent
        self.env = {"HOME": str(folder / "home"), "PATH": f"{prefix}/bin:{node}:/usr/bin:/bin"}

    def run(self, *command, status=0):
        """Runs a command in the project, checks its exit status and gives its output."""
        done = subprocess.run(
            command,
            cwd=self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def json(self, *args, status=0):
        """The objects that a command of the gate prints under `--json`."""
        output = self.run("portcullis", "--json", *args, status=status)
        return [json.loads(line) for line in output.splitlines()]

    def decisions(self):
        """What the log says was decided, once an export of it has been verified."""
        (self.project / "log.jsonl").write_text(self.run("portcullis", "log", "export"))
        (self.project / "key.pub").write_text(self.run("portcullis", "key", "show"))
        [report] = self.json("verify", "log.jsonl", "--key", "key.pub")
        return {"allowed": report["allowed"], "denied": report["denied"]}


@pytest.fixture(scope="session")
def built():
    """`built(pattern)` gives the one file of that name that is to be shipped."""

    def built(pattern):
        [file] = DIST.glob(pattern)
        return file

    return built


@pytest.fixture(scope="session")
def unpacked(built, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("archive") / "any folder"
    prefix.mkdir()
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=DIST, check=True)
    unpack = ["tar", "-xzf", built("*.tar.gz"), "-C", prefix, "--strip-components=1"]
    subprocess.run(unpack, check=True)
    return prefix


@pytest.fixture
def user(unpacked, tmp_path):
    """One who has unpacked the archive."""
    return User(tmp_path.resolve(), unpacked)


@pytest.fixture(params=["archive", "git"] if "FROM_GIT" in os.environ else ["archive"])
def any_user(request, unpacked, tmp_path):
    """Runs the test once for each way to install the executables."""
    prefix = unpacked if request.param == "archive" else Path(os.environ["FROM_GIT"])
    return User(tmp_path.resolve(), prefix)
