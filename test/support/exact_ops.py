"""The float ops that have one right result, on f64 arrays and before they round to their type."""

from collections.abc import Callable

import numpy as np

from .arrays import Array


def maximum(a: Array, b: Array) -> Array:
    return np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b))


def minimum(a: Array, b: Array) -> Array:
    return -maximum(-a, -b)


def _skip_nan(a: Array, b: Array, otherwise: Array) -> Array:
    return np.where(np.isnan(a), b, np.where(np.isnan(b), a, otherwise))


def round_half_away(a: Array) -> Array:
    return np.where(np.abs(a - np.trunc(a)) == 0.5, a + np.copysign(0.5, a), np.rint(a))


def compare(a: Array, b: Array) -> dict[str, Array]:
    """By the predicate of `arith.cmpf`, all but `ord` and `uno`."""
    unordered = np.isnan(a) | np.isnan(b)
    relations = {"eq": a == b, "gt": a > b, "ge": a >= b, "lt": a < b, "le": a <= b, "ne": a != b}
    return {
        **{f"o{name}": holds & ~unordered for name, holds in relations.items()},
        **{f"u{name}": holds | unordered for name, holds in relations.items()},
    }


BINARY: dict[str, Callable[[Array, Array], Array]] = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.remf": np.fmod,
    "math.copysign": np.copysign,
    "arith.maximumf": maximum,
    "arith.minimumf": minimum,
    "arith.maxnumf": lambda a, b: _skip_nan(a, b, maximum(a, b)),
    "arith.minnumf": lambda a, b: _skip_nan(a, b, minimum(a, b)),
}
UNARY: dict[str, Callable[[Array], Array]] = {
    "arith.negf": np.negative,
    "math.absf": np.abs,
    "math.floor": np.floor,
    "math.ceil": np.ceil,
    "math.trunc": np.trunc,
    "math.roundeven": np.rint,
    "math.round": round_half_away,
    "math.sqrt": np.sqrt,
}
