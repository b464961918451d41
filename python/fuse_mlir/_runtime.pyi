"""Loading and calling compiled libraries."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

class DeviceArray:
    """A dense array in device memory, which DLPack can share.

    It is freed on the stream that used it last, which must exist until then.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def address(self) -> int: ...
    @property
    def stream(self) -> int:
        """The CUstream that used it last."""

    def numpy(self) -> npt.NDArray[Any]:
        """Waits for the array, and copies it to the host."""

    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...

def upload(address: int, shape: Sequence[int], code: int, bits: int, /) -> DeviceArray: ...
def download(array: DeviceArray, address: int, /) -> None: ...
def view_on_host(
    tensor: object, /
) -> tuple[object, int, bool, tuple[int, ...], tuple[int, ...], int, int] | None:
    """Owner, address, whether it is read-only, shape, strides (or none), type code and bits."""

class Entry:
    @property
    def name(self) -> str: ...
    @property
    def signature(self) -> str: ...
    @property
    def arity(self) -> int: ...
    @property
    def parameters(self) -> list[tuple[str, bool, bool]]:
        """For each argument and result: a label, is it a scalar argument, and is it written."""

    def call(
        self,
        arguments: tuple[Any, ...],
        outputs: tuple[Any, ...],
        stream: int | None,
        waits: bool | None,
    ) -> tuple[Any, ...] | None:
        """Does nothing and returns None, unless all tensors are on the device."""

class Library:
    def __init__(self, path: bytes, /) -> None: ...
    @property
    def chip(self) -> str: ...
    @property
    def modules(self) -> list[tuple[str, bytes]]:
        """The PTX and the cubin of each."""

    def list_entries(self) -> list[Entry]: ...
    def init(self) -> None: ...

def select_device(name: bytes, /) -> None: ...
def describe_device() -> tuple[str, int, bool]: ...
