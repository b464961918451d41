"""Fixtures for every pytest file. The helpers behind them are in test/support."""

import itertools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

from support import CHIPS, Program, compile_program
from support.block_kernels import Kernels


@pytest.fixture(params=CHIPS)
def chip(request: pytest.FixtureRequest) -> str:
    """Runs the test once for each chip."""
    return str(request.param)


@pytest.fixture
def rng() -> np.random.Generator:
    """Random numbers that are the same on every run."""
    return np.random.default_rng(0)


@pytest.fixture
def compile_mlir(tmp_path: Path) -> Callable[..., Program]:
    """`compile_mlir(text_or_path, *flags, chip=...)` compiles into a temporary folder."""
    numbers = itertools.count()

    def compile_next(source: str | Path, *flags: str, chip: str = CHIPS[-1]) -> Program:
        return compile_program(source, tmp_path / f"program{next(numbers)}", *flags, chip=chip)

    return compile_next


@pytest.fixture
def compile_kernels(tmp_path: Path) -> Callable[..., Kernels]:
    """`compile_kernels(text, chip=...)` needs no host code in the text."""
    numbers = itertools.count()

    def compile_next(source: str, **options: str) -> Kernels:
        return Kernels.compile(source, tmp_path / f"kernels{next(numbers)}", **options)

    return compile_next
