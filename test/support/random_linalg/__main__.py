"""Run random linalg programs, and save each failure, shrunk."""

import argparse
import sys
from collections import Counter
from pathlib import Path

from .. import BUILD_DIR, CHIPS
from . import OracleError, generate, shrink, try_program


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m support.random_linalg", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="how many programs")
    parser.add_argument("--chip", choices=CHIPS, help="by default, each in turn")
    parser.add_argument("--keep", type=Path, default=BUILD_DIR / "random-linalg", help="a folder")
    parser.add_argument("--no-shrink", action="store_true", help="save failures as they are")
    options = parser.parse_args()

    tally: Counter[str] = Counter()
    for seed in range(options.first, options.first + options.count):
        program, chip = generate(seed), options.chip or CHIPS[seed % len(CHIPS)]
        try:
            failure = try_program(program, chip)
        except OracleError as error:
            tally["skipped"] += 1
            print(f"{seed}: skipped, for upstream fails: {str(error).splitlines()[0]}", flush=True)
            continue
        tally["failed" if failure else "passed"] += 1
        if not failure:
            print(f"{seed}: passed on {chip}", flush=True)
            continue
        if not options.no_shrink:
            program, failure = shrink(program, chip, failure)
        options.keep.mkdir(parents=True, exist_ok=True)
        path = options.keep / f"{seed}.mlir"
        path.write_text(str(program))
        path.with_suffix(".txt").write_text(failure.message)
        print(f"{seed}: FAILED on {chip} in {failure.kind}; see {path}", flush=True)
    print(", ".join(f"{tally[outcome]} {outcome}" for outcome in ("passed", "failed", "skipped")))
    return 1 if tally["failed"] or not tally["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
