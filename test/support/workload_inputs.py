"""Make the seeded inputs of one case of a workload.

Recipes: `normal(mean, std)` (the default for floats), `uniform(low, high)`, `positive`,
`range(low, high)` (for integers, by default from -100 to 100), `bernoulli(p)` (for i1),
`const(value)` and `bits`. `special(...)` plants each of its values at three places.
"""

import math
import re
import zlib
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

from .arrays import Array, is_float
from .workload import Case, Input, Workload, split_list

_FLOAT_SPECIALS = ["nan", "inf", "-inf", "-0", "0"]
_INTEGER_SPECIALS = ["min", "max", "0", "-1"]


def _evaluate(text: str, case: Case) -> float:
    """A product of numbers and of names that the case defines."""

    def factor(word: str) -> float:
        if word in case.sizes:
            return case.sizes[word]
        if not re.match(r"[-+.\d]", word):
            raise ValueError(f"'{word}' has no value: name it in INPUT and set it in each CASE")
        return int(word) if re.fullmatch(r"[-+]?\d+", word) else float(word)

    return math.prod(factor(word.strip()) for word in text.split("*"))


def _draw(given: Input, case: Case, rng: np.random.Generator) -> Array:
    shape = tuple(int(_evaluate(dim, case)) for dim in given.dims)
    dtype = given.value.dtype
    recipes: dict[str, Callable[..., npt.ArrayLike]] = {
        "normal": lambda mean=0, std=1: rng.normal(mean, std, shape),
        "uniform": lambda low, high: rng.uniform(low, high, shape),
        "positive": lambda: rng.uniform(0.25, 4, shape),
        "range": lambda low=-100, high=100: rng.integers(low, max(high, low + 1), shape),
        "bernoulli": lambda p=0.5: rng.random(shape) < p,
        "const": lambda value: np.full(shape, value),
        "bits": lambda: np.frombuffer(rng.bytes(math.prod(shape) * dtype.itemsize), dtype),
    }
    usual = "normal" if is_float(dtype) else "bernoulli" if dtype == np.bool_ else "range"
    name, _, rest = (given.recipe or usual).partition("(")
    parameters = [_evaluate(word, case) for word in split_list(rest.rstrip(")"))]
    return np.array(recipes[name](*parameters)).astype(dtype).reshape(shape)


def _special_value(word: str, dtype: np.dtype[Any]) -> Any:
    if word in ("min", "max"):
        limits: Callable[..., object] = ml_dtypes.finfo if is_float(dtype) else np.iinfo
        return getattr(limits(dtype), word)
    return float(word) if is_float(dtype) else int(word)


def _plant(array: Array, specials: list[str], rng: np.random.Generator) -> None:
    usual = _FLOAT_SPECIALS if is_float(array.dtype) else _INTEGER_SPECIALS
    words = ((specials or usual) * 3)[: array.size // 2]
    for place, word in zip(rng.choice(array.size, len(words), replace=False), words, strict=True):
        array.flat[place] = _special_value(word, array.dtype)


def make_inputs(workload: Workload, case: Case, seed: int) -> list[Array]:
    arrays = []
    for given in workload.inputs:
        key = f"{workload.path.name} {case.label} {given.value.name}"
        rng = np.random.default_rng([seed, zlib.crc32(key.encode())])
        arrays.append(_draw(given, case, rng))
        if given.specials is not None:
            _plant(arrays[-1], given.specials, rng)
    return arrays
