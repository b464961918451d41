"""Samples of floating-point types, exact rounding to them, and errors in ulp.

Exact values are numpy's long doubles, which have at least 64 bits of precision.
"""

import itertools
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from .arrays import DTYPES, Array

FLOAT_TYPES = ("f64", "f32", "f16", "bf16")


def get_limits(element: str) -> Any:
    finfo: Callable[..., object] = ml_dtypes.finfo
    return finfo(DTYPES[element])


def to_exact(array: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return array.astype(np.float64).astype(np.longdouble)


def special_floats(element: str) -> Array:
    limits = get_limits(element)
    extremes = [limits.smallest_subnormal, limits.smallest_normal, limits.max]
    positive = np.array([0, 0.5, 1, 1.5, 2, 2.5, 3, np.inf, *map(float, extremes)])
    return np.concatenate([positive, -positive, [np.nan]]).astype(DTYPES[element])


def random_floats(element: str, count: int, rng: np.random.Generator) -> Array:
    """Equal parts of any bits, and of ranges in which functions do something."""
    dtype, part = DTYPES[element], count // 8
    signs = rng.choice([-1, 1], part)
    ranges = [
        *(rng.uniform(-limit, limit, part) for limit in (1, 4, 12, 110, 800)),
        signs * 2 ** rng.uniform(-40, min(40, get_limits(element).maxexp - 1), part),
        1 + signs * 2 ** rng.uniform(-30, 0, part),
    ]
    bits = np.frombuffer(rng.bytes(part * dtype.itemsize), dtype)
    return rng.permutation(np.concatenate([bits, *(values.astype(dtype) for values in ranges)]))


def sample_floats(element: str, count: int, rng: np.random.Generator) -> Array:
    """Every value of a 16-bit type; of a wider one, the special values and random ones."""
    if DTYPES[element].itemsize == 2:
        return np.arange(2**16, dtype=np.uint16).view(DTYPES[element])
    return np.concatenate([special_floats(element), random_floats(element, count, rng)])


def sample_tuples(element: str, arity: int, count: int, rng: np.random.Generator) -> list[Array]:
    """One array per operand, with every combination of special values and random ones."""
    specials = special_floats(element)
    places = np.array(list(itertools.product(range(len(specials)), repeat=arity)))
    return [np.concatenate([specials[at], random_floats(element, count, rng)]) for at in places.T]


def get_spacing(exact: Array, element: str) -> Array:
    """The distance between the two values of the type around each exact value."""
    limits = get_limits(element)
    exponents = np.where(exact == 0, limits.minexp, np.frexp(exact)[1] - 1)
    spacing: Array = np.ldexp(np.longdouble(1), np.maximum(exponents, limits.minexp) - limits.nmant)
    return spacing


def round_once(
    exact: Array, element: str, round_whole: Callable[[Array], Array] = np.rint
) -> Array:
    """Rounds as `round_whole` does to integers. numpy's own casts may round twice."""
    with np.errstate(all="ignore"):
        spacing = get_spacing(exact, element)
        rounded: Array = round_whole(exact / spacing) * spacing
        return rounded.astype(np.float64).astype(DTYPES[element])


def measure_ulp(got: Array, exact: Array, element: str) -> Array:
    """Each error in ulp. A wrong NaN, or a wrong sign of an exact zero, is infinitely wrong."""
    # An infinity is the value after the largest, and so are all beyond.
    beyond = np.ldexp(np.longdouble(1), get_limits(element).maxexp)
    with np.errstate(all="ignore"):
        have, want = (np.clip(values, -beyond, beyond) for values in (to_exact(got), exact))
        errors = np.abs(have - want) / get_spacing(np.nextafter(want, 0), element)
    errors[np.isnan(errors) | ((want == 0) & (np.signbit(have) != np.signbit(want)))] = np.inf
    errors[np.isinf(exact) & np.isfinite(to_exact(got))] = np.inf
    errors[np.isnan(have) & np.isnan(want)] = 0
    return np.asarray(errors, np.float64)
