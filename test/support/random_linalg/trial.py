"""Try one program, and shrink it if it fails."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..campaign import TOOL_FAULTS, Failure, OracleError, try_source
from ..oracle import run_oracle
from ..program import Program
from ..workload import load_workload
from ..workload_check import check_values
from ..workload_inputs import make_inputs
from .body import SMALL
from .program import Argument, RandomProgram


def try_program(program: RandomProgram, chip: str) -> Failure | None:
    with tempfile.TemporaryDirectory(prefix="fuse-random-") as folder:
        path = Path(folder, "random.mlir")
        path.write_text(str(program))
        workload = load_workload(path)
        inputs = [make_inputs(workload, case, seed=0) for case in workload.cases]
        try:
            expected = [run_oracle(path, *arrays) for arrays in inputs]
        except TOOL_FAULTS as error:
            raise OracleError(str(error)) from None

    def check(compiled: Program) -> None:
        for arrays, results in zip(inputs, expected, strict=True):
            check_values(workload, compiled.run(*arrays).results, results)

    return try_source(str(program), chip, check)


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
