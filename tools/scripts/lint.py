"""Check the C++ with clang-format and clang-tidy, and the Python with ruff and mypy."""

import argparse
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import tidy
from checkout import CACHE, ROOT, find_sources

CLANG_FORMAT = "clang-format-22"
RUFF = (sys.executable, "-m", "ruff")
MYPY = (sys.executable, "-m", "mypy", "--strict", f"--cache-dir={CACHE / 'mypy'}")


def run(command: Sequence[str], files: Sequence[Path]) -> bool:
    return not files or subprocess.run([*command, *files], cwd=ROOT).returncode == 0


def needs_types(path: Path) -> bool:
    """Everything but the tests themselves and lit's configuration."""
    return not path.name.startswith("test_") and path.name != "lit.cfg.py"


def plan(files: list[Path], rewrite: bool) -> dict[str, Callable[[], bool]]:
    cxx = [path for path in files if path.suffix in (".c", ".cpp", ".h")]
    python = [path for path in files if path.suffix in (".py", ".pyi")]
    # A C example includes the header of its model, which exists only once it is being tested.
    units = [p for p in cxx if p.suffix != ".h" and not p.match("docs/examples/*/*.c")]
    if rewrite:
        return {
            "clang-format": partial(run, [CLANG_FORMAT, "-i"], cxx),
            "ruff check": partial(run, [*RUFF, "check", "--fix", "--exit-zero"], python),
            "ruff format": partial(run, [*RUFF, "format"], python),
        }
    return {
        "clang-format": partial(run, [CLANG_FORMAT, "--dry-run", "--Werror"], cxx),
        "ruff format": partial(run, [*RUFF, "format", "--diff"], python),
        "ruff check": partial(run, [*RUFF, "check"], python),
        "mypy": partial(run, MYPY, list(filter(needs_types, python))),
        "clang-tidy": partial(tidy.check, units),
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev lint", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders (default: all)")
    parser.add_argument("--format", action="store_true", help="rewrite files instead of checking")
    options = parser.parse_args()

    files = find_sources(".c", ".cpp", ".h", ".py", ".pyi")
    chosen = []
    for path in options.paths or [ROOT]:
        found = [file for file in files if file.is_relative_to(path.resolve())]
        if not found:
            parser.error(f"{path} holds none of the project's C++ or Python")
        chosen += found

    failed = []
    for name, step in plan(sorted(set(chosen)), options.format).items():
        print(f"== {name}", flush=True)
        if not step():
            failed.append(name)
    print(f"lint failed: {', '.join(failed)}" if failed else "lint is clean")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
