"""Run the built tools and LLVM's, telling a refusal from a crash."""

import functools
import os
import re
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
EXAMPLES_DIR = CHECKOUT / "docs" / "examples"
BUILD_DIR = Path(os.environ.get("FUSE_BUILD_DIR", CHECKOUT / "build")).resolve()

_CRASH_MARKS = ("PLEASE submit a bug report", "Stack dump", "LLVM ERROR", "Sanitizer")
_HANG_SECONDS = 900


class ToolError(Exception):
    """A tool refused its input. The message is what it printed on stderr."""


class ToolCrash(Exception):
    """A tool died, or failed without a message. No test should expect this."""


@functools.cache
def cmake_variable(name: str) -> str:
    cache = (BUILD_DIR / "CMakeCache.txt").read_text()
    match = re.search(rf"^{name}:\w+=(.*)$", cache, re.M)
    if not match:
        raise LookupError(f"the build in {BUILD_DIR} has no {name}")
    return match[1]


def cuda_home() -> Path:
    """The CUDA Toolkit, or its stand-in, that the build was configured with."""
    return Path(cmake_variable("FUSE_CUDA_HOME"))


def llvm_prefix() -> Path:
    """The installation of LLVM that the build uses."""
    return Path(cmake_variable("MLIR_DIR")).resolve().parents[2]


def run_tool(
    tool: str | Path,
    *arguments: str | Path,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    prepare: Callable[[], None] | None = None,
) -> subprocess.CompletedProcess[str]:
    """Runs a program of the build, given its name, or any other, given its absolute path.

    `prepare` runs in the new process first.
    """
    inherited = dict(os.environ)
    if not Path(tool).is_absolute():
        # Ours link the sanitizer that Python preloads, and ptxas needs none.
        inherited.pop("LD_PRELOAD", None)
    done = subprocess.run(
        [BUILD_DIR / "bin" / tool, *arguments],
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=_HANG_SECONDS,
        preexec_fn=prepare,
        env={**inherited, "CUDA_HOME": str(cuda_home()), **(env or {})},
    )
    if done.returncode == 0:
        return done
    has_crash_mark = any(mark in done.stderr for mark in _CRASH_MARKS)
    if has_crash_mark or not done.stderr.strip() or not 0 < done.returncode < 128:
        printed = done.stderr or done.stdout[-5000:]
        raise ToolCrash(f"{tool} ended with status {done.returncode}\n{printed}")
    raise ToolError(done.stderr)
