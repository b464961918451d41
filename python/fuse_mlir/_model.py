"""A loaded library, and its functions."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from . import _arrays, _runtime
from ._errors import ArgumentError, Error, LibraryError


def _get_stream_handle(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    if type(stream) is not int or not 0 <= stream < 2**64:
        raise ArgumentError(
            f"stream must be the address of a CUstream or have __cuda_stream__, but is {stream!r}"
        )
    return stream


class Function:
    """An entry point of a model."""

    def __init__(self, entry: _runtime.Entry) -> None:
        self._entry = entry
        self._parameters = entry.parameters
        self._takes_tensors = any(not scalar for _, scalar, _ in self._parameters[: entry.arity])

    def __repr__(self) -> str:
        return f"<fuse_mlir.Function {self._entry.signature}>"

    def __call__(
        self, *arguments: Any, out: Any = None, stream: Any = None, check: bool | None = None
    ) -> Any:
        """Runs the function, and returns its only result or a tuple of all.

        A tensor is a numpy array or any DLPack tensor. If all are on the host, the results are
        numpy arrays. Otherwise they are DeviceArrays, which the device may still be computing.

        Args:
            out: Where to put the result, or a tuple with a tensor or None for each.
            stream: By default, the current stream of the first tensor that tells one.
            check: Whether to wait for the device and raise its failures. By default, only if a
                kernel has an assertion or the results go to the host.
        """
        outputs = () if out is None else tuple(out) if isinstance(out, tuple | list) else (out,)
        handle = None if stream is None else _get_stream_handle(stream)
        results = None
        if self._takes_tensors or outputs:
            results = self._entry.call(arguments, outputs, handle, check)
        if results is None:
            results = self._call_through_copies(arguments, outputs, handle, check)
        return results[0] if len(results) == 1 else results

    def _call_through_copies(
        self,
        arguments: tuple[Any, ...],
        outputs: tuple[Any, ...],
        stream: int | None,
        check: bool | None,
    ) -> tuple[Any, ...]:
        count = len(arguments)
        values = [*arguments, *outputs]
        views = {
            slot: _arrays.view_on_host(value, label)
            for slot, (value, (label, is_scalar, _)) in enumerate(
                zip(values, self._parameters, strict=False)
            )
            if not is_scalar and (slot < count or value is not None)
        }
        on_host = {slot: view for slot, view in views.items() if view is not None}
        written = [slot for slot in on_host if self._parameters[slot][2]]
        for slot in written:
            self._check_writable(slot, on_host, count)
        for slot, view in on_host.items():
            values[slot] = _arrays.upload(view, self._parameters[slot][0])

        returns_to_host = len(on_host) == len(views)
        if check is None and (returns_to_host or written):
            check = True
        results = self._entry.call(tuple(values[:count]), tuple(values[count:]), stream, check)
        assert results is not None
        for slot in written:
            on_host[slot][...] = values[slot].numpy()
        if returns_to_host:
            return tuple(
                outputs[i] if count + i in on_host else result.numpy()
                for i, result in enumerate(results)
            )
        return tuple(outputs[i] if count + i in on_host else r for i, r in enumerate(results))

    def _check_writable(self, slot: int, on_host: Mapping[int, _arrays.Array], count: int) -> None:
        """Copies would hide an overlap. It is harmless only between a result and an input."""
        label = self._parameters[slot][0]
        if not on_host[slot].flags.writeable:
            raise ArgumentError(f"{label} is written, but is read-only")
        for other, view in on_host.items():
            other_label, _, is_written = self._parameters[other]
            matters = other != slot and (slot < count or is_written)
            if matters and np.shares_memory(on_host[slot], view):
                raise ArgumentError(f"{label} is written, but overlaps {other_label}")


class Model:
    """A compiled library. Calling it calls its only function, or else `main`."""

    def __init__(self, library: _runtime.Library) -> None:
        self._library = library
        entries = {entry.name: Function(entry) for entry in library.list_entries()}
        self.functions: Mapping[str, Function] = MappingProxyType(entries)
        self._main = next(iter(entries.values())) if len(entries) == 1 else entries.get("main")

    def __repr__(self) -> str:
        return f"<fuse_mlir.Model for {self.chip}: {', '.join(self.functions)}>"

    def __getitem__(self, name: str) -> Function:
        if name not in self.functions:
            raise KeyError(f"there is no function {name!r}; the model has {list(self.functions)}")
        return self.functions[name]

    def __call__(
        self, *arguments: Any, out: Any = None, stream: Any = None, check: bool | None = None
    ) -> Any:
        """See Function.__call__."""
        if self._main is None:
            raise ArgumentError(f"choose one of {list(self.functions)} with model[name]")
        return self._main(*arguments, out=out, stream=stream, check=check)

    def init(self) -> None:
        """Loads kernels and constants into this thread's context, as the first call would."""
        self._library.init()

    @property
    def chip(self) -> str:
        return self._library.chip

    @property
    def ptx(self) -> str:
        """The PTX of all modules, one after the other."""
        return "\n".join(ptx for ptx, _ in self._library.modules)

    @property
    def cubins(self) -> tuple[bytes, ...]:
        """One for each module. A large model has several, which ptxas assembles side by side."""
        return tuple(cubin for _, cubin in self._library.modules)

    @property
    def cubin(self) -> bytes:
        """The cubin of a model that has exactly one."""
        if len(cubins := self.cubins) != 1:
            raise Error(f"this model has {len(cubins)} cubins; use .cubins")
        return cubins[0]


def _is_whole(path: Path) -> bool:
    """The loader would crash on a truncated file. Linkers put the section headers last."""
    with path.open("rb") as file:
        header = file.read(64)
    start, size, count = (
        int.from_bytes(header[a:b], "little") for a, b in [(40, 48), (58, 60), (60, 62)]
    )
    return header.startswith(b"\x7fELF") and 64 <= start + size * count <= path.stat().st_size


def open_library(path: Path) -> _runtime.Library:
    if not _is_whole(path):
        raise LibraryError(f"cannot load {path}: it is not a whole shared library")
    # The loader knows libraries by name, so it would not see that a file has been replaced.
    with tempfile.TemporaryDirectory(prefix="fuse-") as folder:
        link = Path(folder, "model.so")
        link.symlink_to(path.absolute())
        try:
            return _runtime.Library(os.fsencode(link))
        except LibraryError as error:
            reason = str(error).removeprefix(f"{link}: ")
            raise LibraryError(f"cannot load {path}: {reason}") from None


def load(path: str | os.PathLike[str]) -> Model:
    """Loads what `save` or fuse-compile wrote. It is native code, so it must be trusted."""
    return Model(open_library(Path(path)))
