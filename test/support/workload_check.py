"""Hold a workload to the oracle's values and to the bounds in its header."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .arrays import Array, assert_close, assert_same
from .oracle import run_oracle
from .program import Program, Run, compile_program
from .tools import ToolError
from .workload import Case, Workload, load_workload
from .workload_inputs import make_inputs

_SECTOR_BYTES = 32


@contextmanager
def noting(note: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(note)
        raise


def check_values(workload: Workload, got: list[Array], expected: list[Array]) -> None:
    for index, (result, want) in enumerate(zip(got, expected, strict=True)):
        tolerance = workload.tolerances.get(index, ())
        with noting(f"in result {index}"):
            if tolerance == "exact":
                assert_same(result, want)
            else:
                assert_close(result, want, *tolerance)


def _check_bounds(workload: Workload, case: Case, run: Run, inputs: list[Array]) -> None:
    if workload.max_launches is not None:
        assert len(run.launches) <= workload.max_launches, f"{len(run.launches)} launches"
    if case.is_edge:
        return
    if workload.max_traffic is not None:
        floor = sum(math.ceil(array.nbytes / _SECTOR_BYTES) for array in inputs + run.results)
        ratio = run.total("global_load_sectors", "global_store_sectors") / max(floor, 1)
        assert ratio <= workload.max_traffic, f"the traffic is {ratio:.2f} times the floor"
    if workload.needs_tensor_cores:
        assert run.total("mma_instructions") > 0, "no tensor core was used"


def _check_refusal(program: Program, inputs: list[Array]) -> None:
    try:
        program.run(*inputs)
    except ToolError as error:
        assert "assertion failed" in str(error), f"refused for another reason: {error}"
    else:
        raise AssertionError("invalid inputs were accepted")


def check_workload(path: Path, folder: Path, chip: str, *flags: str) -> Program:
    """Compiles the file into `folder` and checks each of its cases."""
    workload = load_workload(path)
    program = compile_program(path, folder, *flags, chip=chip)
    for case in workload.cases:
        with noting(f"in {path.name}, case [{case.label}], on {chip}"):
            inputs = make_inputs(workload, case, seed=0)
            if case.is_invalid:
                _check_refusal(program, inputs)
                continue
            run = program.run(*inputs)
            check_values(workload, run.results, run_oracle(path, *inputs))
            if workload.max_launches != 0 and all(array.size for array in inputs + run.results):
                assert run.launches, "the results did not come from a kernel"
            _check_bounds(workload, case, run, inputs)
    return program
