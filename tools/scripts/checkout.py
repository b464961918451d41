"""Where things are, for the scripts behind tools/dev."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FUSE_BUILD_DIR", ROOT / "build")).resolve()
CORES = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or len(os.sched_getaffinity(0)))

# Outside the checkout, so that a fresh clone starts warm.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "fuse-mlir")

_SOURCE_FOLDERS = ("docs", "include", "lib", "python", "test", "tools")


def cmake_variable(name: str) -> str:
    lines = (BUILD / "CMakeCache.txt").read_text().splitlines()
    return next(line.partition("=")[2] for line in lines if line.startswith(f"{name}:"))


def find_sources(*suffixes: str) -> list[Path]:
    paths = (path for folder in _SOURCE_FOLDERS for path in (ROOT / folder).rglob("*"))
    return sorted(path for path in paths if path.suffix in suffixes and path.is_file())
