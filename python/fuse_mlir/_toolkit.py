"""ptxas and libdevice from NVIDIA's wheels, for a machine with no CUDA Toolkit."""

import importlib.metadata
import os
import shutil
from pathlib import Path


def find_wheel_toolkit() -> Path | None:
    """The wheels' folder, unless they are missing or the compiler will find a toolkit."""
    if any(map(os.environ.get, ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"))) or shutil.which("ptxas"):
        return None
    try:
        wheel = importlib.metadata.distribution("nvidia-cuda-nvcc")
    except importlib.metadata.PackageNotFoundError:
        return None
    return Path(str(wheel.locate_file("nvidia/cu13")))
