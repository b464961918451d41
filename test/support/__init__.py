"""Compile a program, run it on the simulator, and compare it with a reference.

    def test_negate(compile_mlir, chip, rng):
        program = compile_mlir(SOURCE, "--fast-math", chip=chip)
        x = rng.normal(size=(5, 64)).astype(np.float32)
        run = program.run(x)
        assert_close(run.result, -x)  # Or against run_oracle(SOURCE, x)[0].
        assert len(run.launches) == 1 and "ld.global.nc.v4" in program.ptx

A tool that refuses its input raises ToolError, and one that crashes raises ToolCrash. The tools
come from the folder FUSE_BUILD_DIR, by default `build` in the checkout.
"""

from .arrays import DTYPES, assert_close, assert_same, bfloat16
from .oracle import run_oracle
from .program import CHIPS, Program, Run, compile_program
from .tools import BUILD_DIR, EXAMPLES_DIR, ToolCrash, ToolError, run_tool
from .workload_check import check_workload

__all__ = [
    "BUILD_DIR",
    "CHIPS",
    "DTYPES",
    "EXAMPLES_DIR",
    "Program",
    "Run",
    "ToolCrash",
    "ToolError",
    "assert_close",
    "assert_same",
    "bfloat16",
    "check_workload",
    "compile_program",
    "run_oracle",
    "run_tool",
]
