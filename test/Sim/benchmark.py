"""Measure how fast the simulator runs whole kernels, and how much memory it adds.

Rates are per second of CPU time, summed over the host's threads. So they are per core, and other
load on the machine hardly moves them. Each is the best of three launches.
"""

import argparse
import ctypes
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import kernels
from .driver import MAX_DYNAMIC_SHARED_SIZE_BYTES, Gpu, call

INSTRUCTION_TARGET, FLOP_TARGET = 10e6, 20e9

# The argument scales the number of blocks.
JOBS: dict[str, Callable[[int], kernels.Job]] = {
    "gelu": lambda size: kernels.gelu(1024 * size),
    "softmax": lambda size: kernels.softmax(1024 * size),
    "mma.sync": lambda size: kernels.matmul_by_mma(128 * size, 256, 4096),
    "wgmma": lambda size: kernels.matmul_by_wgmma(128 * size, 256, 4096),
}


@dataclass
class Sample:
    cpu: float
    wall: float
    added_megabytes: float


def read_megabytes(field: str) -> float:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def measure(name: str, size: int, repeats: int, **settings: object) -> Sample:
    with Gpu(**settings) as gpu:
        job = JOBS[name](size)
        function = gpu.load(job.ptx)
        call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED_SIZE_BYTES, job.shared)
        # Free memory goes back to the system, and the peak starts again from what is left.
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before, times = read_megabytes("VmRSS"), []
        for _ in range(repeats):
            cpu, wall = time.process_time(), time.perf_counter()
            gpu.launch(function, *job.arguments, grid=job.grid, block=job.block, shared=job.shared)
            times.append((time.process_time() - cpu, time.perf_counter() - wall))
        cpus, walls = zip(*times, strict=True)
        return Sample(min(cpus), min(walls), read_megabytes("VmHWM") - before)


def report(name: str, size: int) -> bool:
    """Prints a row, and returns whether it meets its target."""
    with tempfile.NamedTemporaryFile("r") as file:
        counted = measure(name, size, 1, threads=1, report=file.name)
        counts = json.load(file)
    single, spread = measure(name, size, 3, threads=1), measure(name, size, 3)
    checked = measure(name, 1, 1, threads=1, check=1)
    instructions = counts["warp_instructions"] / single.cpu
    flops = counts["mma_flops"] / single.cpu
    is_met = flops >= FLOP_TARGET if flops else instructions >= INSTRUCTION_TARGET
    print(
        f"{name:10}{instructions / 1e6:12.1f}{flops / 1e9:10.1f}"
        f"{single.wall / spread.wall:10.2f}{spread.added_megabytes:10.1f}"
        f"{counted.cpu / single.cpu:10.1f}{checked.cpu * size / single.cpu:10.1f}"
        f"  {'met' if is_met else 'MISSED'}",
        flush=True,
    )
    return bool(is_met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of: {', '.join(JOBS)} (default: all)")
    parser.add_argument("--size", type=int, default=16, help="scales the grids (default: 16)")
    options = parser.parse_args()
    if options.size < 1 or set(options.names) - set(JOBS):
        parser.error(f"give a positive size, and some of {', '.join(JOBS)}")

    cores = f"{len(os.sched_getaffinity(0))} cores"
    print(f"{'':10}{'M warp':>12}{'':10}{'speed-up':>10}{'MB':>10}{'cost of':>10}{'cost of':>10}")
    print(
        f"{'kernel':10}{'instr./s':>12}{'GFLOP/s':>10}{cores:>10}{'added':>10}"
        f"{'report':>10}{'checks':>10}  target"
    )
    verdicts = [report(name, options.size) for name in options.names or JOBS]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
