"""Seeds for property tests, of which the quick suite takes the first few."""

import pytest


def seeds(quick: int, total: int) -> list[object]:
    return [n if n < quick else pytest.param(n, marks=pytest.mark.slow) for n in range(total)]
