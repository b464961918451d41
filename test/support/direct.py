"""Call the C functions of a compiled library in this process, on the simulator.

The runtime's driver is test/Runtime/Inputs/SpyDriver.cpp, which records calls and can fail one.
"""

import ctypes
import dataclasses
import functools
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from Bench.kit.dlpack import DL_CPU, DL_CUDA, DLTensor

from . import abi
from .arrays import Array
from .tools import BUILD_DIR

_DL_CODES = {"i": 0, "f": 2, "b": 6}


class CallError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@functools.cache
def _driver() -> ctypes.CDLL:
    path = str(BUILD_DIR / "test" / "Runtime" / "libFuseSpyDriver.so")
    if abi.load_runtime().fuseSelectDriver(path.encode()):
        raise RuntimeError(f"the runtime cannot use {path}")
    driver = ctypes.CDLL(path)
    driver.spyGetCalls.restype = c_char_p
    return driver


def cuda(function: str, *arguments: Any) -> None:
    if status := getattr(_driver(), function)(*arguments):
        raise RuntimeError(f"{function} returned {status}")


def create(function: str, *arguments: Any) -> c_void_p:
    """Calls a function of the driver that makes a handle or an address."""
    handle = c_void_p()
    cuda(function, byref(handle), *arguments)
    return handle


def forget_calls(failing: int = -1) -> None:
    """Starts a new record of driver calls. The one with index `failing` will fail."""
    _driver().spyReset(failing)


def recorded_calls() -> list[tuple[str, int]]:
    """The function and the stream of each call that loads, allocates, copies, enqueues or waits."""
    words = _driver().spyGetCalls().decode().split()
    return list(zip(words[::2], map(int, words[1::2]), strict=True))


@dataclasses.dataclass(frozen=True)
class Tensor:
    """Device memory, which lasts as long as its context."""

    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None = None

    @staticmethod
    def empty(dtype: Any, *shape: int) -> "Tensor":
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        address = create("cuMemAlloc_v2", c_size_t(size)).value if size else None
        return Tensor(address or 0, np.dtype(dtype), shape)

    @staticmethod
    def upload(array: Array) -> "Tensor":
        tensor = Tensor.empty(array.dtype, *array.shape)
        dense = np.ascontiguousarray(array)
        if dense.size:
            source = c_void_p(dense.ctypes.data)
            cuda("cuMemcpyHtoD_v2", c_uint64(tensor.address), source, c_size_t(dense.nbytes))
        return tensor

    def download(self) -> Array:
        array = np.empty(self.shape, self.dtype)
        if array.size:
            target = c_void_p(array.ctypes.data)
            cuda("cuMemcpyDtoH_v2", target, c_uint64(self.address), c_size_t(array.nbytes))
        return array

    def view(self, first: int, *shape: int, strides: tuple[int, ...] | None = None) -> "Tensor":
        return Tensor(self.address + first * self.dtype.itemsize, self.dtype, shape, strides)


Argument = Tensor | Array
"""A 0-d array stands for a scalar, which stays on the host."""


def _describe(value: Argument) -> DLTensor:
    sizes = c_int64 * len(value.shape)
    if isinstance(value, Tensor):
        place = (value.address, DL_CUDA, 0)
        strides = sizes(*value.strides) if value.strides else None
    else:
        place, strides = (value.ctypes.data, DL_CPU, 0), None
    dtype = (_DL_CODES[value.dtype.kind], 8 * value.dtype.itemsize, 1)
    return DLTensor(*place, len(value.shape), *dtype, sizes(*value.shape), strides)


def _describe_all(values: Sequence[Argument]) -> tuple[Any, c_int64]:
    return (DLTensor * len(values))(*map(_describe, values)), c_int64(len(values))


class Function:
    def __init__(self, library: Path, name: str = "main") -> None:
        _driver()
        self._entry = abi.read_entries(library)[name]
        self._library = ctypes.CDLL(str(library))
        self._prefix = library.stem
        self._name = name
        self._last_error = self._library[f"{self._prefix}_last_error"]
        self._last_error.restype = c_char_p

    def call(self, suffix: str, *arguments: Any) -> None:
        if status := self._library[f"{self._prefix}_{suffix}"](*arguments):
            raise CallError(status, self._last_error().decode())

    def allocate(self, *arguments: Argument) -> tuple[list[Tensor], Tensor]:
        """The results and the workspace for these arguments."""
        types = self._entry.results[: self._entry.num_results]
        sizes, workspace = (c_int64 * sum(type.rank for type in types))(), c_int64()
        self.call(f"{self._name}_shapes", *_describe_all(arguments), sizes, byref(workspace))
        kinds, rest = {code: kind for kind, code in _DL_CODES.items()}, iter(sizes)
        results = [
            Tensor.empty(f"{kinds[t.code]}{t.bits // 8}", *(next(rest) for _ in range(t.rank)))
            for t in types
        ]
        return results, Tensor.empty(np.int8, workspace.value)

    def run(
        self,
        arguments: Sequence[Argument],
        results: Sequence[Tensor],
        workspace: Tensor,
        stream: c_void_p | None = None,
    ) -> None:
        memory = (c_void_p(workspace.address), c_int64(workspace.shape[0]))
        tensors = (*_describe_all(arguments), *_describe_all(results))
        self.call(f"{self._name}_run", *tensors, *memory, stream)

    def check(self, workspace: Tensor, stream: c_void_p | None = None) -> None:
        self.call(f"{self._name}_check", c_void_p(workspace.address), stream)

    def __call__(self, *arguments: Argument, stream: c_void_p | None = None) -> list[Array]:
        results, workspace = self.allocate(*arguments)
        self.run(arguments, results, workspace, stream)
        self.check(workspace, stream)
        return [result.download() for result in results]
