"""Real faults under a gate in this process: no tool runs while one lasts, and work goes on after.

The store is touched only from other processes, since a process shares its locks on a file.
"""

import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from harness import ALLOWED, HELD
from portcullis import Denied, Held

CONNECT = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1], timeout=60); "
FILES = ["portcullis.db", "portcullis.db-wal", "portcullis.db-shm"]
KILLS = 20

PAY_FOREVER = """
import itertools, os, sys
from portcullis import Gate
gate = Gate.local(sys.argv[1], home=sys.argv[2])
for turn in itertools.count():
    name = f"{sys.argv[3]}-{turn}"
    with gate.for_session(name).require("pay", {"amount": 1}):
        os.write(1, f"{name}\\n".encode())
"""


class Payer:
    def __init__(self, gate):
        self.gate, self.ran = gate, []
        self.pay = gate.guard("pay")(lambda amount: self.ran.append(amount))


def on_store(site, code, **options):
    return subprocess.Popen([sys.executable, "-c", code, site.home / FILES[0]], **options)


def execute(site, sql):
    assert on_store(site, f"{CONNECT}db.executescript({sql!r})").wait() == 0


def verify(site):
    for name, words in [("key", ["key", "show"]), ("export", ["log", "export"])]:
        with (site.folder / name).open("wb") as file:
            subprocess.run([*site.command, *words], stdout=file, check=True)
    site.run("verify", site.folder / "export", "--key", site.folder / "key")


@contextmanager
def failing_write(site):
    fail = "BEGIN SELECT raise(FAIL, 'out of order'); END"
    execute(site, f"CREATE TRIGGER fault BEFORE INSERT ON receipts {fail}")
    yield "out of order"
    execute(site, "DROP TRIGGER fault")


@contextmanager
def locked_store(site):
    hold = f"{CONNECT}db.execute('BEGIN IMMEDIATE'); print(flush=True); sys.stdin.read()"
    with on_store(site, hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as locker:
        locker.stdout.readline()
        yield "locked"


@contextmanager
def full_disk(site):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, usual[1]))
    try:
        yield "I/O error"
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@contextmanager
def missing_store(site):
    for name in FILES:
        (site.home / name).rename(site.folder / name)
    yield "removed or replaced"
    for name in FILES:
        (site.folder / name).rename(site.home / name)


@pytest.mark.parametrize("fault", [failing_write, locked_store, full_disk, missing_store])
def test_nothing_runs_while_the_store_fails(site, fault):
    payer = Payer(site.local())
    payer.pay(1)
    site.outcomes()
    with fault(site) as cause, pytest.raises(Denied, match=cause):
        payer.pay(2)
    payer.pay(3)
    assert payer.ran == [1, 3]
    verify(site)


def test_nothing_runs_on_overwritten_pages(site):
    payer = Payer(site.local())
    payer.pay(1)
    site.outcomes()
    execute(site, "PRAGMA wal_checkpoint(TRUNCATE)")
    overwrite = (
        "import os, sys; file = open(sys.argv[1], 'r+b'); file.seek(4096); "
        "file.write(b'\\xa5' * (os.path.getsize(sys.argv[1]) - 4096)); file.close()"
    )
    assert on_store(site, overwrite).wait() == 0
    with pytest.raises(Denied, match="malformed"):
        payer.pay(2)
    assert payer.ran == [1]


def test_a_clock_that_steps_back_revives_no_approval(site):
    with pytest.raises(Held) as held:
        Payer(site.local()).pay(HELD)
    site.run("holds", "approve", held.value.hold)
    # The gate's time is its last receipt's, which now is a day ahead of the clock.
    last = "seq = (SELECT max(seq) FROM receipts)"
    execute(site, f"UPDATE receipts SET time = time + 86400000 WHERE {last}")
    payer = Payer(site.local())
    with pytest.raises(Held):
        payer.pay(HELD)
    payer.pay(ALLOWED)
    assert payer.ran == [ALLOWED]


def test_nothing_runs_once_a_remote_gate_is_killed(site):
    payer = Payer(site.remote())
    payer.pay(1)
    site.service.kill()
    site.service.wait()
    with pytest.raises(Denied, match="could not clear it"):
        payer.pay(2)
    assert payer.ran == [1]


def test_whatever_ran_before_a_kill_has_its_receipt(site):
    ran = []
    for kill in range(KILLS):
        command = [sys.executable, "-c", PAY_FOREVER, site.policy, site.home, str(kill)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as payer:
            ran.append(payer.stdout.readline().strip())
            time.sleep(kill / 1000)
            payer.kill()
            ran.extend(payer.stdout.read().split())
        assert payer.returncode == -signal.SIGKILL
    allowed = [it["session"] for it in site.receipts("decision") if it["decision"] == "allow"]
    assert set(ran) <= set(allowed)
    verify(site)
