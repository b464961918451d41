"""Run the kit's programs with fuse-run, and compare their results with those from the CPU."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from .manifest import ROOT, Check, Expected
from .process import run_until

PASSED, NOT_RUN = "passed", "not run"
_SANITIZER_STATUS = 86


def find_sanitizer() -> list[str]:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    tool = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit)
    # The runtime's probes, such as for a current context, may fail without being errors.
    flags = [f"--error-exitcode={_SANITIZER_STATUS}", "--report-api-errors=no"]
    return [tool, *flags] if tool else []


def _widen(array: npt.NDArray[Any], dtype: str) -> npt.NDArray[np.float64]:
    if dtype == "bfloat16":
        array = (array.astype(np.uint32) << 16).view(np.float32)
    return array.astype(np.float64)


def _find_difference(path: Path, expected: Expected) -> str | None:
    got, want = np.load(path), np.load(ROOT / expected.file)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"got {got.dtype}{got.shape}, expected {want.dtype}{want.shape}"
    got, want = got.ravel(), want.ravel()
    agrees = got.view(f"u{got.itemsize}") == want.view(f"u{want.itemsize}")
    with np.errstate(all="ignore"):
        a, b = _widen(got, expected.dtype), _widen(want, expected.dtype)
        agrees |= np.isnan(a) & np.isnan(b)
        if expected.tolerance:
            atol, rtol = expected.tolerance
            agrees |= np.isfinite(b) & (np.abs(a - b) <= atol + rtol * np.abs(b))
    if agrees.all():
        return None
    at = agrees.argmin()
    return (
        f"{(~agrees).sum()} of {agrees.size} elements differ; element {at} is {a[at]}, not {b[at]}"
    )


def _run_check(check: Check, device: str, wrapper: Sequence[str], deadline: float) -> str:
    if time.monotonic() >= deadline:
        return NOT_RUN
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, f"{index}.npy") for index in range(len(check.expected))]
        command = [*wrapper, str(ROOT / "bin" / "fuse-run"), str(ROOT / check.library)]
        command += [f"--device={device}", *(f"--input={ROOT / file}" for file in check.inputs)]
        try:
            status, printed = run_until(deadline, command + [f"--output={o}" for o in outputs])
        except subprocess.TimeoutExpired:
            return "still running at the deadline"
        if check.is_invalid:
            is_refused = status == 1 and "assertion failed" in printed
            return PASSED if is_refused else f"no assertion failed; status {status}: {printed}"
        if status:
            return f"status {status}: {printed}"
        differences = map(_find_difference, outputs, check.expected)
        return next(filter(None, differences), PASSED)


def run_checks(
    checks: Sequence[Check], device: str, wrapper: Sequence[str], deadline: float
) -> dict[str, str]:
    """The outcome of each: PASSED, NOT_RUN, or what went wrong."""
    with ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0)))) as pool:
        outcomes = pool.map(lambda check: _run_check(check, device, wrapper, deadline), checks)
        return {check.label: outcome for check, outcome in zip(checks, outcomes, strict=True)}
