"""The simulator's driver API, through ctypes."""

import contextlib
import ctypes
import functools
import os
import subprocess
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from ctypes import byref, c_char_p, c_int, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from numpy.typing import DTypeLike, NDArray

from support import BUILD_DIR
from support.tools import cuda_home

Array = NDArray[Any]
Extents = int | Sequence[int]

LIBRARY = BUILD_DIR / "lib" / "libfuse_sim.so"
MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
TENSOR_MAP_TYPES = {
    "uint8": 0, "uint16": 1, "uint32": 2, "int32": 3, "uint64": 4, "int64": 5,
    "float16": 6, "float32": 7, "float64": 8, "bfloat16": 9,
}  # fmt: skip


class CudaError(Exception):
    """A call failed. The text is the name of its code, and what the simulator printed."""


@functools.cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(str(LIBRARY))


def ptxas() -> Path:
    return cuda_home() / "bin" / "ptxas"


@contextlib.contextmanager
def _capture_stderr(messages: list[str]) -> Iterator[None]:
    original, capture = os.dup(2), os.memfd_create("stderr")
    os.dup2(capture, 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        messages.append(os.pread(capture, 1 << 20, 0).decode(errors="replace"))
        os.close(original)
        os.close(capture)


def _to_c(argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        return c_void_p(argument.ctypes.data)
    if isinstance(argument, str):
        return argument.encode()
    return c_uint64(argument) if isinstance(argument, int) else argument


def call(name: str, *arguments: Any, messages: list[str] | None = None) -> None:
    """Integers pass as 64 bits, which serves every narrower parameter too."""
    messages = [] if messages is None else messages
    with _capture_stderr(messages):
        code = library()[name](*map(_to_c, arguments))
    if code:
        text = c_char_p()
        library().cuGetErrorName(code, byref(text))
        raise CudaError(f"{(text.value or b'?').decode()}\n{''.join(messages)}")


def ask(name: str, *arguments: Any, kind: Any = c_uint64) -> int:
    """Calls a function whose first parameter receives its result."""
    result = kind()
    call(name, byref(result), *arguments)
    return int(result.value)


def _three(extents: Extents) -> list[int]:
    return [*([extents] if isinstance(extents, int) else extents), 1, 1][:3]


def assemble(ptx: str) -> str:
    """What ptxas has to say against a module: nothing, if it is valid."""
    target = ptx.split(".target", 1)[1].split()[0]
    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
        file.write(ptx)
        file.flush()
        command = [str(ptxas()), f"-arch={target}", "-o", os.devnull, file.name]
        done = subprocess.run(command, capture_output=True, text=True)
    return f"ptxas failed\n{done.stderr}" if done.returncode else ""


class Buffer:
    """An allocation, which starts out poisoned."""

    def __init__(self, shape: Extents, dtype: DTypeLike) -> None:
        self.like = np.empty(shape, dtype)
        self.address = ask("cuMemAlloc_v2", self.like.nbytes)

    @staticmethod
    def holding(array: Array) -> "Buffer":
        buffer = Buffer(array.shape, array.dtype)
        call("cuMemcpyHtoD_v2", buffer.address, np.ascontiguousarray(array), array.nbytes)
        return buffer

    def read(self) -> Array:
        array = np.empty_like(self.like)
        call("cuMemcpyDtoH_v2", array, self.address, array.nbytes)
        return array


def tensor_map(
    buffer: Buffer,
    box: Sequence[int],
    swizzle: int = 0,
    steps: Sequence[int] | None = None,
    **overrides: Any,
) -> bytes:
    """A map of the whole buffer. `box` and `steps` are in numpy's order, `swizzle` in bytes."""
    like, rank = buffer.like, buffer.like.ndim
    storage = np.zeros(256, np.uint8)
    encoded = storage[-storage.ctypes.data % 64 :][:128]
    arguments = {
        "encoded": encoded,
        "type": TENSOR_MAP_TYPES[like.dtype.name],
        "rank": rank,
        "address": buffer.address,
        "extents": (c_uint64 * rank)(*like.shape[::-1]),
        "strides": (c_uint64 * rank)(*like.strides[-2::-1]),
        "box": (c_uint32 * rank)(*box[::-1]),
        "steps": (c_uint32 * rank)(*(steps or [1] * rank)[::-1]),
        "interleave": 0,
        "mode": [0, 32, 64, 128].index(swizzle),
        "promotion": 0,
        "fill": 0,
    }
    call("cuTensorMapEncodeTiled", *(arguments | overrides).values())
    return encoded.tobytes()


class Gpu:
    """A context, current until it is closed. `Gpu(check=1)` has FUSE_SIM_CHECK=1, and so on."""

    def __init__(self, **settings: object) -> None:
        others = {key: value for key, value in os.environ.items() if "FUSE_SIM_" not in key}
        ours = {f"FUSE_SIM_{key.upper()}": str(value) for key, value in settings.items()}
        with mock.patch.dict(os.environ, others | ours, clear=True):
            call("cuInit", 0)
            self.context = ask("cuCtxCreate_v2", 0, 0)

    def __enter__(self) -> "Gpu":
        return self

    def __exit__(self, *exception: object) -> None:
        call("cuCtxDestroy_v2", self.context)

    def load(self, ptx: str) -> int:
        """Returns the module's kernel `test`. The fuzzer has copies saved, as its seeds."""
        module = ask("cuModuleLoadData", ptx)
        if folder := os.environ.get("FUSE_TEST_SAVE_PTX"):
            Path(folder, f"{zlib.crc32(ptx.encode()):08x}.ptx").write_text(ptx)
        return ask("cuModuleGetFunction", module, "test")

    def launch(
        self,
        function: int,
        *arguments: Buffer | bytes | int,
        grid: Extents = 1,
        block: Extents = 32,
        shared: int = 0,
    ) -> None:
        values = [each.address if isinstance(each, Buffer) else each for each in arguments]
        packed = [v if isinstance(v, bytes) else v.to_bytes(8, "little") for v in values]
        pointers = (c_char_p * len(packed))(*packed)
        messages: list[str] = []
        sizes = [*_three(grid), *_three(block), shared]
        call("cuLaunchKernel", function, *sizes, None, pointers, None, messages=messages)
        call("cuCtxSynchronize", messages=messages)

    def run(
        self,
        ptx: str,
        *arguments: Array | Buffer | bytes | int,
        grid: Extents = 1,
        block: Extents = 32,
        shared: int = 0,
    ) -> Array:
        """Uploads the arrays, launches, and returns what the last buffer holds afterwards."""
        function = self.load(ptx)
        call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED_SIZE_BYTES, shared)
        placed = [Buffer.holding(a) if isinstance(a, np.ndarray) else a for a in arguments]
        self.launch(function, *placed, grid=grid, block=block, shared=shared)
        return [each for each in placed if isinstance(each, Buffer)][-1].read()


def device_attribute(attribute: int) -> int:
    return ask("cuDeviceGetAttribute", attribute, 0, kind=c_int)
