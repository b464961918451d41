"""What a call from Python costs on top of the driver: `tools/dev bench python-call`."""

import ctypes
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from support import BUILD_DIR

CALLS = 200_000
MAX_MICROSECONDS = 10


def measure(label: str, call: Callable[[], object]) -> bool:
    start = time.process_time()
    for _ in range(CALLS):
        call()
    microseconds = 1e6 * (time.process_time() - start) / CALLS
    print(f"{label:46}{microseconds:6.2f} us")
    return microseconds < MAX_MICROSECONDS


class Foreign:
    """Another library's tensor, at its cheapest."""

    def __init__(self, array: Any) -> None:
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def main() -> int:
    sys.path.insert(0, str(BUILD_DIR / "python"))
    import fuse_mlir

    driver = BUILD_DIR / "test" / "Runtime" / "libFuseFakeDriver.so"
    fuse_mlir.select_device(driver)
    ctypes.CDLL(str(driver)).fakeKeepNoCalls()
    model = fuse_mlir.compile(
        Path(__file__).resolve().with_name("Inputs") / "calls.mlir", cache=False
    )
    x, y, z = (fuse_mlir.to_device(np.zeros((64, 4), np.float32)) for _ in range(3))
    a, b = Foreign(x), Foreign(y)
    print("CPU time of a call with two arguments and one launch, on a driver that does nothing")
    results = [
        measure("DeviceArrays, a new result", lambda: model(x, y)),
        measure("DeviceArrays, the result given", lambda: model(x, y, out=z)),
        measure("tensors through __dlpack__, a new result", lambda: model(a, b)),
    ]
    print(f"  (each under {MAX_MICROSECONDS} us)")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
