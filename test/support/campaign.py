"""The command line that all random programs share: try seed after seed, and keep what fails."""

import argparse
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .program import CHIPS, Program, compile_program
from .tools import BUILD_DIR, ToolCrash, ToolError

TOOL_FAULTS = (ToolError, ToolCrash, subprocess.TimeoutExpired)


class OracleError(Exception):
    """The reference cannot run the program, so nothing is known of it."""


@dataclass(frozen=True)
class Failure:
    stage: str
    message: str

    @property
    def kind(self) -> str:
        """What a smaller program must keep, to count as the same failure."""
        found = re.search(r"(?:error:|Assertion) ([^\d\n]*)", self.message)
        return f"{self.stage}: {found[1][:60] if found else ''}"


def try_source(source: str, chip: str, check: Callable[[Program], None]) -> Failure | None:
    """Compiles `source`, has `check` run it, and tells at which stage that fails."""
    with tempfile.TemporaryDirectory(prefix="fuse-random-") as folder:
        stage = "compiling"
        try:
            program = compile_program(source, Path(folder), chip=chip)
            stage = "running"
            check(program)
        except TOOL_FAULTS as error:
            return Failure(stage, str(error))
        except AssertionError as error:
            return Failure("comparing", str(error))
    return None


Attempt = Callable[[int, str, Path, bool], Failure | None]
"""Tries a seed on a chip. On a failure it writes the program to the path, shrunk if asked."""


def run_campaign(name: str, attempt: Attempt) -> int:
    parser = argparse.ArgumentParser(
        prog=f"python -m support.{name}", description="Run random programs, and save each failure."
    )
    folder = BUILD_DIR / name.replace("_", "-")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="how many programs")
    parser.add_argument("--chip", choices=CHIPS, help="by default, each in turn")
    parser.add_argument("--keep", type=Path, default=folder, help="a folder")
    parser.add_argument("--no-shrink", action="store_true", help="save failures as they are")
    options = parser.parse_args()
    options.keep.mkdir(parents=True, exist_ok=True)

    tally: Counter[str] = Counter()
    for seed in range(options.first, options.first + options.count):
        chip, path = options.chip or CHIPS[seed % len(CHIPS)], options.keep / f"{seed}.mlir"
        try:
            failure = attempt(seed, chip, path, not options.no_shrink)
        except OracleError as error:
            tally["skipped"] += 1
            print(f"{seed}: skipped, for upstream fails: {str(error).splitlines()[0]}", flush=True)
            continue
        tally["failed" if failure else "passed"] += 1
        if not failure:
            print(f"{seed}: passed on {chip}", flush=True)
            continue
        path.with_suffix(".txt").write_text(failure.message)
        print(f"{seed}: FAILED on {chip} in {failure.kind}; see {path}", flush=True)
    print(", ".join(f"{tally[outcome]} {outcome}" for outcome in ("passed", "failed", "skipped")))
    return 1 if tally["failed"] or not tally["passed"] else 0
