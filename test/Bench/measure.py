"""One kernel's figures for each side: fuse with and without fast-math, and Triton."""

import os
import statistics
from collections.abc import Callable
from pathlib import Path
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage

from support import Run, compile_program, run_tool
from support.workload_check import check_values
from support.workload_inputs import make_inputs

from . import triton_side
from .kernels import Kernel
from .kit.triton_kernels import plan
from .tables import EXACT, FAST, TRITON, Figures
from .triton_side import CHIP

_FLAGS = {FAST: ["--fast-math"], EXACT: []}
_SAMPLES = 3


def _counts(run: Run) -> dict[str, int]:
    return {
        "launches": len(run.launches),
        "warp_instructions": run.total("warp_instructions"),
        "sectors": run.total("global_load_sectors", "global_store_sectors"),
        "bank_conflicts": run.total("shared_bank_conflicts"),
    }


def count(kernel: Kernel, size: str, folder: Path) -> Figures:
    """Runs all sides on the same inputs. Raises AssertionError unless their results agree."""
    workload, launch = kernel.write(size, folder), plan(kernel.name, kernel.sizes(size))
    inputs = make_inputs(workload, workload.cases[0], seed=0)
    compiled, cubin = triton_side.compile_kernel(launch, workload), folder / "triton.cubin"
    cubin.write_bytes(compiled.asm["cubin"])
    theirs = triton_side.simulate(compiled, launch, workload, inputs)
    figures = {TRITON: _counts(theirs) | triton_side.read_resources([cubin])}
    for side, flags in _FLAGS.items():
        program = compile_program(workload.path, folder / side, *flags, chip=CHIP)
        ours = program.run(*inputs, env={"FUSE_SIM_CHECK": "0"})
        check_values(workload, ours.results, theirs.results)
        figures[side] = _counts(ours) | triton_side.read_resources(program.temps("*.cubin"))
    return figures


def _cpu_seconds(*whose: int) -> float:
    return sum(usage.ru_utime + usage.ru_stime for usage in map(getrusage, whose))


def _milliseconds(work: Callable[[], object], *whose: int) -> float:
    before = _cpu_seconds(*whose)
    work()
    return 1e3 * (_cpu_seconds(*whose) - before)


def time_compiles(kernel: Kernel, size: str, folder: Path) -> Figures:
    """The CPU time of a whole fuse-compile process, and of a compile in this warm process."""
    workload, launch = kernel.write(size, folder), plan(kernel.name, kernel.sizes(size))
    command = [os.fspath(workload.path), f"--chip={CHIP}", "-o", os.fspath(folder / "timed.so")]

    def sample(side: str) -> float:
        if side == TRITON:
            return _milliseconds(
                lambda: triton_side.compile_kernel(launch, workload), RUSAGE_SELF, RUSAGE_CHILDREN
            )
        return _milliseconds(
            lambda: run_tool("fuse-compile", *command, *_FLAGS[side]), RUSAGE_CHILDREN
        )

    sample(TRITON)
    rounds = [{side: sample(side) for side in (TRITON, *_FLAGS)} for _ in range(_SAMPLES)]
    return {
        side: {"compile_ms": round(statistics.median(each[side] for each in rounds))}
        for side in rounds[0]
    }
