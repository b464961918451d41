"""The kit's copy of fuse's runtime, and a compiled library, through ctypes."""

import ctypes
import functools
from collections.abc import Sequence
from ctypes import byref, c_int32, c_int64, c_void_p
from typing import Any

from .dlpack import DL_CUDA, DLTensor
from .manifest import ROOT, Operand, Timed

_DL_TYPES = {"int8": (0, 8), "float16": (2, 16), "float32": (2, 32), "bfloat16": (4, 16)}


class _DeviceInfo(ctypes.Structure):
    _fields_ = (("device", c_int32 * 2), ("is_simulator", c_int32), ("name", ctypes.c_char * 128))


@functools.cache
def _runtime() -> ctypes.CDLL:
    runtime = ctypes.CDLL(str(ROOT / "lib" / "libfuse_runtime.so"))
    runtime.fuseLastError.restype = ctypes.c_char_p
    return runtime


def _require(status: int) -> None:
    if status:
        raise RuntimeError(_runtime().fuseLastError().decode())


def open_device(choice: str) -> tuple[str, bool]:
    """Returns the device's name, and whether it is the simulator, under whatever file name."""
    info = _DeviceInfo()
    _require(_runtime().fuseSelectDriver(choice.encode()))
    _require(_runtime().fuseGetDeviceInfo(byref(info)))
    return info.name.decode(), bool(info.is_simulator) or b"simulator" in info.name


def upload(host: int, size: int) -> int:
    device = c_void_p()
    _require(_runtime().fuseAllocate(byref(device), c_int64(size)))
    _require(_runtime().fuseCopyToDevice(device, c_void_p(host), c_int64(size)))
    return device.value or 0


def download(host: int, device: int, size: int) -> None:
    _require(_runtime().fuseCopyToHost(c_void_p(host), c_void_p(device), c_int64(size)))


def _describe(operands: Sequence[Operand], addresses: Sequence[int]) -> tuple[Any, c_int64]:
    tensors = []
    for operand, address in zip(operands, addresses, strict=True):
        rank, dtype = len(operand.shape), (*_DL_TYPES[operand.dtype], 1)
        shape = (c_int64 * rank)(*operand.shape)
        tensors.append(DLTensor(address, DL_CUDA, 0, rank, *dtype, shape))
    return (DLTensor * len(tensors))(*tensors), c_int64(len(tensors))


class Model:
    def __init__(self, case: Timed) -> None:
        self._case, path = case, ROOT / case.library
        self._library, self._prefix = ctypes.CDLL(str(path)), path.stem
        self._call("init")

    def _call(self, suffix: str, *arguments: Any) -> None:
        _require(self._library[f"{self._prefix}_{suffix}"](*arguments))

    def workspace_bytes(self, inputs: Sequence[int]) -> int:
        sizes, workspace = (c_int64 * sum(len(r.shape) for r in self._case.results))(), c_int64()
        self._call("main_shapes", *_describe(self._case.inputs, inputs), sizes, byref(workspace))
        return workspace.value

    def run(
        self, inputs: Sequence[int], results: Sequence[int], workspace: int, size: int, stream: int
    ) -> None:
        tensors = (*_describe(self._case.inputs, inputs), *_describe(self._case.results, results))
        self._call("main_run", *tensors, c_void_p(workspace), c_int64(size), c_void_p(stream))
