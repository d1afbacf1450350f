"""Fixtures for every scenario. A scenario is a `test_*.py` file in this folder.

`cargo xtask system-test` puts `portcullis` and the reference servers on PATH.
"""

from contextlib import ExitStack

import pytest
from clients import CLIENTS
from harness import Gate
from mock_server import Mock
from wire import LEGACY, MODERN, running


@pytest.fixture
def gate(tmp_path):
    """A fresh home and policy file, and the commands that use them."""
    return Gate(tmp_path)


@pytest.fixture
def project(tmp_path):
    """A folder for a server to work in, apart from the gate's own files."""
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def connect(gate):
    """`connect(command, sdk)` gives a connected client, which is closed after the test.

    In place of a command, it takes `{"url": …, "key": …}`.
    """
    with ExitStack() as stack:

        def connect(command, sdk="python", roots=None):
            if not isinstance(command, dict):
                command = [str(word) for word in command]
            return stack.enter_context(CLIENTS[sdk](command, gate.env, roots))

        yield connect


@pytest.fixture
def serve(gate):
    """`serve(*flags, config=…)` gives a running service, which is stopped after the test."""
    with ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(gate.serve(*flags, **options))


@pytest.fixture(params=CLIENTS)
def sdk(request):
    """Runs the test once with each official client."""
    return request.param


@pytest.fixture(params=[LEGACY, MODERN])
def era(request):
    """Runs the test once in each protocol era."""
    return request.param


@pytest.fixture
def mock():
    """An HTTP server that records what reaches it."""
    with running(Mock()) as server:
        yield server
