"""Contexts for the simulator's tests."""

from collections.abc import Iterator

import pytest

from Sim.driver import Gpu

# A kernel that hangs fails its test in seconds.
BUDGET = 2_000_000


@pytest.fixture
def checked() -> Iterator[Gpu]:
    """A context in which any finding fails the test."""
    with Gpu(check=1, threads=1, budget=BUDGET) as context:
        yield context


@pytest.fixture(params=[0, 1], ids=["plain", "checked"])
def gpu(request: pytest.FixtureRequest) -> Iterator[Gpu]:
    """Runs the test with FUSE_SIM_CHECK off and on."""
    with Gpu(check=request.param, threads=1, budget=BUDGET) as context:
        yield context
