"""Compile linalg or fuse IR to fused NVIDIA kernels, and call them.

>>> softmax = fuse_mlir.compile(Path("softmax.mlir"), chip="sm_90a")
>>> y = softmax(x)
"""

from ._arrays import to_device
from ._compile import CompiledModel, compile
from ._device import Device, get_device, select_device
from ._diagnostics import Diagnostic, Location
from ._errors import (
    ArgumentError,
    CompileError,
    CompileWarning,
    DriverError,
    Error,
    FailedAssertion,
    LibraryError,
)
from ._layout import Layout
from ._model import Function, Model, load
from ._runtime import DeviceArray

__all__ = [
    "ArgumentError",
    "CompileError",
    "CompileWarning",
    "CompiledModel",
    "Device",
    "DeviceArray",
    "Diagnostic",
    "DriverError",
    "Error",
    "FailedAssertion",
    "Function",
    "Layout",
    "LibraryError",
    "Location",
    "Model",
    "compile",
    "get_device",
    "load",
    "select_device",
    "to_device",
]
