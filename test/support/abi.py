"""The descriptor of a compiled library, as include/fuse-mlir/Runtime/Abi.h defines it."""

import ctypes
import functools
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_void_p
from pathlib import Path
from typing import Any

from .tools import BUILD_DIR

DL_BFLOAT = 4
VALUE_BUFFER = 2


class ValueType(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("sizes", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("offset", c_int64),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("rank", c_int32),
        ("kind", c_int32),
        ("donor", c_int32),
    )


class Entry(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("shape", c_void_p),
        ("core", c_void_p),
        ("num_arguments", c_int64),
        ("arguments", POINTER(ValueType)),
        ("num_results", c_int64),
        ("results", POINTER(ValueType)),
        ("num_assertions", c_int64),
        ("assertions", POINTER(c_char_p)),
        ("num_assertion_flags", c_int64),
    )


class Library(ctypes.Structure):
    """Only the fields that come first."""

    _fields_ = (
        ("abi_version", c_int64),
        ("chip", c_char_p),
        ("num_entries", c_int64),
        ("entries", POINTER(Entry)),
    )


@functools.cache
def load_runtime() -> ctypes.CDLL:
    return ctypes.CDLL(str(BUILD_DIR / "lib" / "libfuse_runtime.so"))


def read_entries(library: Path) -> dict[str, Any]:
    """Loads the library, for good, and returns each Entry by its name."""
    load_runtime()
    descriptor = Library.in_dll(ctypes.CDLL(str(library)), "fuse_library")
    return {entry.name.decode(): entry for entry in descriptor.entries[: descriptor.num_entries]}
