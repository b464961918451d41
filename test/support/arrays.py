"""numpy arrays of MLIR's element types, and how two of them are compared."""

from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]

bfloat16 = ml_dtypes.bfloat16

DTYPES: dict[str, np.dtype[Any]] = {
    "f64": np.dtype(np.float64),
    "f32": np.dtype(np.float32),
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(bfloat16),
    "index": np.dtype(np.int64),
    "i64": np.dtype(np.int64),
    "i32": np.dtype(np.int32),
    "i16": np.dtype(np.int16),
    "i8": np.dtype(np.int8),
    "i1": np.dtype(np.bool_),
}

# (atol, rtol) that admit any order of summation and math functions within a few ulp.
_TOLERANCES = {
    DTYPES["f64"]: (1e-13, 1e-12),
    DTYPES["f32"]: (1e-6, 1e-5),
    DTYPES["f16"]: (1e-3, 2e-3),
    DTYPES["bf16"]: (8e-3, 1.6e-2),
}


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype in _TOLERANCES


def usual_tolerance(dtype: np.dtype[Any]) -> tuple[float, float]:
    return _TOLERANCES[dtype]


def _require(got: Array, want: Array, agrees: Array) -> None:
    wrong = np.argwhere(~agrees)
    if len(wrong):
        places = (tuple(place.tolist()) for place in wrong[:5])
        lines = (f"  at {list(at)}: got {got[at]!r}, expected {want[at]!r}" for at in places)
        raise AssertionError("\n".join([f"{len(wrong)} of {want.size} elements differ", *lines]))


def _require_same_type(got: Array, want: Array) -> None:
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        raise AssertionError(f"got {got.dtype}{got.shape}, expected {want.dtype}{want.shape}")


def assert_same(got: Array, expected: npt.ArrayLike) -> None:
    """Same type, shape and bits, except that any NaN equals any NaN."""
    want = np.asarray(expected)
    _require_same_type(got, want)
    bits = f"u{want.itemsize}"
    agrees = got.view(bits) == want.view(bits)
    if is_float(want.dtype):
        with np.errstate(invalid="ignore"):
            agrees |= np.isnan(got) & np.isnan(want)
    _require(got, want, agrees)


def assert_close(
    got: Array, expected: npt.ArrayLike, atol: float | None = None, rtol: float | None = None
) -> None:
    """Floats within `atol + rtol * abs(expected)`, by default a bound that suits their type.

    Types, shapes, integers, and the places of NaN and of each infinity must be the same.
    """
    want = np.asarray(expected)
    if not is_float(want.dtype):
        return assert_same(got, want)
    _require_same_type(got, want)
    usual_atol, usual_rtol = _TOLERANCES[want.dtype]
    atol = usual_atol if atol is None else atol
    rtol = usual_rtol if rtol is None else rtol
    with np.errstate(all="ignore"):
        a, b = got.astype(np.float64), want.astype(np.float64)
        near = np.abs(a - b) <= atol + rtol * np.abs(b)
    _require(got, want, np.where(np.isfinite(b), near, a == b) | (np.isnan(a) & np.isnan(b)))
