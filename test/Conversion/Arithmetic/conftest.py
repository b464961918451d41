"""The references compute with infinities and NaN on purpose, so numpy need not warn."""

from collections.abc import Iterator

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def allow_special_values() -> Iterator[None]:
    with np.errstate(all="ignore"):
        yield
