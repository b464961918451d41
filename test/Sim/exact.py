"""Operands that reach the corners of a type, and rounding by rational arithmetic."""

import itertools
import math
from fractions import Fraction
from typing import Any

import ml_dtypes
import numpy as np

from .driver import Array

DTYPES: dict[str, np.dtype[Any]] = {
    **{
        f"{letter}{bits}": np.dtype(f"{kind}{bits // 8}")
        for letter, kind in ("bu", "uu", "si")
        for bits in (8, 16, 32, 64)
    },
    "pred": np.dtype(bool),
    "f16": np.dtype(np.float16),
    "f32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "e4m3": np.dtype(ml_dtypes.float8_e4m3fn),
    "e5m2": np.dtype(ml_dtypes.float8_e5m2),
}
ROUNDINGS = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}


def is_float(name: str) -> bool:
    return "f" in name or name.startswith("e")


def limits(name: str) -> Any:
    return ml_dtypes.finfo(DTYPES[name])  # type: ignore[no-untyped-call]


def wrap(values: Any, name: str) -> Array:
    """The low bits of Python's integers."""
    dtype = DTYPES[name]
    kept = [int(value) % 256**dtype.itemsize for value in values]
    return np.array(kept, f"u{dtype.itemsize}").view(dtype)


def _corners(name: str) -> Array:
    if name == "pred":
        return np.array([False, True])
    if not is_float(name):
        bits = 8 * DTYPES[name].itemsize
        return wrap([0, 1, 2, -1, bits - 1, bits, 2 ** (bits - 1), 2 ** (bits - 1) - 1], name)
    info = limits(name)
    values = [0.0, -0.0, 1, -2.5, math.inf, -math.inf, math.nan, float(info.max)]
    values += [float(info.smallest_normal), -float(info.smallest_subnormal)]
    return np.array(values).astype(DTYPES[name])


def operands(*names: str) -> list[Array]:
    """Corner values in combination, then random bits, then moderate numbers."""
    rng = np.random.default_rng(0)
    corners = [_corners(name) for name in names]
    choices = list(itertools.product(*(range(len(values)) for values in corners)))
    picks = rng.permutation(choices)[:256].T
    arrays = []
    for name, values, pick in zip(names, corners, picks, strict=True):
        count = 96 + -len(pick) % 32
        bits = np.frombuffer(rng.bytes(count * values.itemsize), values.dtype)
        moderate = rng.normal(0, 3, 96) if is_float(name) else rng.integers(0, 40, 96)
        if name == "pred":
            bits, moderate = bits.view(np.uint8) > 127, moderate % 2
        arrays.append(np.concatenate([values[pick], bits, moderate.astype(values.dtype)]))
    return arrays


def round_to(value: Fraction, name: str, rounding: str) -> float:
    """A value of the float type `name`, or an infinity. `value` must not be zero."""
    info = limits(name)
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    exponent -= abs(value) < Fraction(2) ** exponent
    ulp = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    magnitude = abs(ROUNDINGS[rounding](value / ulp) * ulp)  # type: ignore[operator]
    if magnitude > float(info.max):
        overflows = rounding in ("rn", "rp" if value > 0 else "rm")
        magnitude = math.inf if overflows else float(info.max)
    return float(magnitude) if value > 0 else -float(magnitude)


def widen(array: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return array.astype(np.float64)


def flush(values: Array, name: str) -> Array:
    least = float(limits(name).smallest_normal)
    return np.where(np.abs(values) < least, np.copysign(0, values), values)


def assert_identical(actual: Array, expected: Any) -> None:
    """Zeros must agree in sign. Any NaN matches any other."""
    actual, expected = widen(actual), widen(np.asarray(expected))
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(
        np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0])
    )
