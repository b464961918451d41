"""Run random linalg programs, and save each failure, shrunk."""

import sys
from pathlib import Path

from ..campaign import Failure, run_campaign
from . import generate, shrink, try_program


def attempt(seed: int, chip: str, path: Path, shrinks: bool) -> Failure | None:
    program = generate(seed)
    failure = try_program(program, chip)
    if failure and shrinks:
        program, failure = shrink(program, chip, failure)
    if failure:
        path.write_text(str(program))
    return failure


if __name__ == "__main__":
    sys.exit(run_campaign("random_linalg", attempt))
