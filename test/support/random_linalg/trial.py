"""Try one program, and shrink it if it fails."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ..oracle import run_oracle
from ..program import compile_program
from ..tools import ToolCrash, ToolError
from ..workload import load_workload
from ..workload_check import check_values
from ..workload_inputs import make_inputs
from .body import SMALL
from .program import Argument, RandomProgram

_TOOL_FAULTS = (ToolError, ToolCrash, subprocess.TimeoutExpired)


class OracleError(Exception):
    """Upstream cannot run the program, so nothing is known of it."""


@dataclass(frozen=True)
class Failure:
    stage: str
    message: str

    @property
    def kind(self) -> str:
        """What a smaller program must keep, to count as the same failure."""
        found = re.search(r"(?:error:|Assertion) ([^\d\n]*)", self.message)
        return f"{self.stage}: {found[1][:60] if found else ''}"


def try_program(program: RandomProgram, chip: str) -> Failure | None:
    with tempfile.TemporaryDirectory(prefix="fuse-random-") as folder:
        path = Path(folder, "random.mlir")
        path.write_text(str(program))
        workload = load_workload(path)
        inputs = [make_inputs(workload, case, seed=0) for case in workload.cases]
        try:
            expected = [run_oracle(path, *arrays) for arrays in inputs]
        except _TOOL_FAULTS as error:
            raise OracleError(str(error)) from None
        stage = "compiling"
        try:
            compiled = compile_program(path, Path(folder), chip=chip)
            stage = "running"
            for arrays, results in zip(inputs, expected, strict=True):
                check_values(workload, compiled.run(*arrays).results, results)
        except _TOOL_FAULTS as error:
            return Failure(stage, str(error))
        except AssertionError as error:
            return Failure("comparing", str(error))
    return None


def _simplify(program: RandomProgram) -> Iterator[RandomProgram]:
    """With one case, with one early result, or with an argument for a late tensor."""
    if len(program.cases) > 1 and "// CASE" in str(program):
        yield from (replace(program, cases=(case,)) for case in program.cases)
    origins = {name: statement for statement in program.statements for name in statement.names}
    tensors = [t for t in program.tensors if not origins[t.name].text.startswith("linalg.fill")]
    for tensor in tensors:
        if program.results != (tensor,):
            yield replace(program, results=(tensor,))
    for dropped in program.results if len(program.results) > 1 else ():
        yield replace(program, results=tuple(r for r in program.results if r != dropped))
    for tensor in reversed(tensors):
        statement = origins[tensor.name]
        if tensor in program.results or tensor.bound < SMALL:
            continue
        recipe = "bernoulli" if tensor.element == "i1" else f"range({-SMALL}, {SMALL + 1})"
        made = (Argument(t, t.name, recipe) for t in tensors if t.name in statement.names)
        others = tuple(other for other in program.statements if other != statement)
        yield replace(program, arguments=(*program.arguments, *made), statements=others)


def shrink(program: RandomProgram, chip: str, failure: Failure) -> tuple[RandomProgram, Failure]:
    tried = {str(program)}
    while True:
        for smaller in map(RandomProgram.pruned, _simplify(program)):
            if str(smaller) in tried:
                continue
            tried.add(str(smaller))
            try:
                found = try_program(smaller, chip)
            except OracleError:
                continue
            if found and found.kind == failure.kind:
                program, failure = smaller, found
                break
        else:
            return program, failure
