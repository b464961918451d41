"""Between arrays on the host and on the device."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

from . import _runtime
from ._errors import ArgumentError
from ._runtime import DeviceArray

Array = npt.NDArray[Any]

# By DLPack's type code and bits.
_DTYPES: dict[tuple[int, int], np.dtype[Any]] = {
    **{(0, bits): np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{(1, bits): np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{(2, bits): np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    (4, 16): np.dtype(ml_dtypes.bfloat16),
    (6, 8): np.dtype(np.bool_),
}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}


def get_dtype(code: int, bits: int) -> np.dtype[Any]:
    if (code, bits) not in _DTYPES:
        raise TypeError(f"fuse has no elements of DLPack type code {code} with {bits} bits")
    return _DTYPES[code, bits]


@dataclass
class _HostMemory:
    owner: object
    __array_interface__: dict[str, object]


def view_on_host(value: object, label: str) -> Array | None:
    """The memory of a tensor as a numpy array, or None if it is on a device."""
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    if not hasattr(value, "__dlpack__"):
        raise ArgumentError(
            f"{label} must be a numpy array or a DLPack tensor, "
            f"but is of type {type(value).__name__}"
        )
    try:
        if not (view := _runtime.view_on_host(value)):
            return None
        owner, address, is_read_only, shape, strides, code, bits = view
        dtype = get_dtype(code, bits)
    except Exception as error:
        raise ArgumentError(f"{label} cannot be used: {error}") from error
    if 0 in shape:
        return np.empty(shape, dtype)
    # numpy's own from_dlpack knows no bfloat16.
    interface = {
        "version": 3,
        "data": (address, is_read_only),
        "shape": shape,
        "strides": tuple(stride * dtype.itemsize for stride in strides) or None,
        "typestr": f"|V{dtype.itemsize}",
    }
    return np.asarray(_HostMemory(owner, interface)).view(dtype)


def upload(array: Array, label: str) -> DeviceArray:
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    if dtype not in _CODES:
        raise ArgumentError(f"{label} has elements of type {array.dtype}, which fuse lacks")
    dense = np.asarray(array, dtype, order="C")
    if dtype == np.bool_:
        # A view of other bytes may spell True with any of them.
        dense = np.asarray(dense.view(np.uint8) != 0)
    return _runtime.upload(dense.ctypes.data, dense.shape, *_CODES[dtype])


def download(array: DeviceArray) -> Array:
    copy = np.empty(array.shape, array.dtype)
    _runtime.download(array, copy.ctypes.data)
    return copy


def to_device(array: object) -> DeviceArray:
    """Copies a numpy array, or a DLPack tensor on the host, to the device."""
    if (host := view_on_host(array, "the array")) is None:
        raise ArgumentError("the array is not on the host")
    return upload(host, "the array")
