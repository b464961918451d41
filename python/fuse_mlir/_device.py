"""The driver that runs kernels: NVIDIA's, or the simulator."""

import os
from dataclasses import dataclass

from . import _runtime


@dataclass(frozen=True)
class Device:
    name: str
    ordinal: int
    is_simulator: bool


def select_device(name: str | os.PathLike[str]) -> None:
    """Loads "cuda", "sim", "auto" or the driver at a path. A process can have only one.

    Without this, the first use takes the choice from FUSE_DEVICE, or else "auto".
    """
    _runtime.select_device(os.fsencode(name))


def get_device() -> Device:
    """The device of this thread's CUDA context."""
    return Device(*_runtime.describe_device())
