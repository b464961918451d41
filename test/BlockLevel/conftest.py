import itertools
from collections.abc import Callable
from pathlib import Path

import pytest

from support.block_kernels import Kernels


@pytest.fixture
def compile_kernels(tmp_path: Path) -> Callable[..., Kernels]:
    """`compile_kernels(text, chip=...)` needs no host code in the text."""
    numbers = itertools.count()

    def compile_next(source: str, **options: str) -> Kernels:
        return Kernels.compile(source, tmp_path / f"kernels{next(numbers)}", **options)

    return compile_next
