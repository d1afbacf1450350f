"""Run these tests with `cargo xtask adapters`, which provides the frameworks and the gate."""

import pytest

pytest.register_assert_rewrite("contract")

from harness import Site, Stub  # noqa: E402


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    site.close()


@pytest.fixture
def stub():
    stub = Stub()
    yield stub
    stub.close()
