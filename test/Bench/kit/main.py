"""Check fuse's kernels on this machine's GPU, then time them beside their rivals."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from importlib import metadata
from pathlib import Path
from typing import Any

from . import correctness, runtime
from .manifest import Manifest, load_manifest
from .process import run_until
from .table import FUSE, Record, format_table

# Shares of the time limit by which the plain checks, and then those under the sanitizer, end.
_PLAIN_SHARE, _SANITIZED_SHARE = 0.2, 0.35


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--device", choices=("cuda", "sim"), default="cuda", help="sim rehearses and times nothing")
    add("--only", choices=("correctness", "timing"), help="leave out the other")
    add("--seconds", type=float, default=460, help="the time limit (default: %(default)s)")
    add("--output", type=Path, default=Path("results.json"), help="(default: %(default)s)")
    return parser.parse_args()


def _check(
    title: str, manifest: Manifest, device: str, wrapper: list[str], deadline: float
) -> dict[str, str]:
    outcomes = correctness.run_checks(manifest.checks, device, wrapper, deadline)
    counts = Counter(outcomes.values())
    passed, not_run = counts[correctness.PASSED], counts[correctness.NOT_RUN]
    for label, outcome in outcomes.items():
        if outcome not in (correctness.PASSED, correctness.NOT_RUN):
            print(f"FAIL {label}: {outcome}")
    print(f"{title}: {passed} passed, {len(outcomes) - passed - not_run} failed, {not_run} not run")
    return outcomes


def _time_kernel(kernel: str, sizes: list[str], device: str, deadline: float) -> list[Record]:
    with tempfile.NamedTemporaryFile("r") as output:
        command = [sys.executable, "-m", "kit.timing", device, kernel, output.name, *sizes]
        try:
            status, printed = run_until(deadline, command)
            trouble = f"status {status}: {printed}" if status else None
        except subprocess.TimeoutExpired:
            trouble = "out of time"
        records = [json.loads(line) for line in output if line.endswith("\n")]
    done = {record["size"] for record in records if record["contender"] == FUSE}
    if trouble and done == set(sizes):
        print(f"{kernel}: some rivals are missing: {trouble}")
    missing = {"kernel": kernel, "contender": FUSE, "error": trouble or "not in this kit"}
    return records + [missing | {"size": size} for size in sizes if size not in done]


def _time_all(manifest: Manifest, device: str, is_simulator: bool, deadline: float) -> list[Record]:
    kernels = list(dict.fromkeys(case.kernel for case in manifest.timed))
    sizes = ["tiny"] if is_simulator else ["round", "odd"]
    records = []
    for index, kernel in enumerate(kernels):
        print(f"running {kernel}", file=sys.stderr)
        # The first fills the file cache with PyTorch, so each may take more than an even share.
        share = min(1, 1.5 / (len(kernels) - index)) * (deadline - time.monotonic())
        records += _time_kernel(kernel, sizes, device, time.monotonic() + share)
    for record in records:
        if "error" in record:
            print(f"{record['kernel']}, {record['size']}, {record['contender']}: {record['error']}")
    print("\nA rehearsal: nothing is timed." if is_simulator else "\nMicroseconds for one call.")
    print(format_table(records))
    return records


def _versions() -> dict[str, str]:
    return {d.name: d.version for d in metadata.distributions() if d.name in ("torch", "triton")}


def main() -> int:
    start, options, manifest = time.monotonic(), _parse_options(), load_manifest()
    os.environ["FUSE_SIM_CHIP"] = manifest.chip
    try:
        name, is_simulator = runtime.open_device(options.device)
    except (OSError, RuntimeError) as error:
        sys.exit(f"error: {error}\nWith no GPU, --device=sim rehearses on the simulator.")
    print(f"{name}, with kernels for {manifest.chip}")
    results: dict[str, Any] = {"device": name, "is_simulator": is_simulator, "chip": manifest.chip}
    results["versions"] = _versions()

    def save(key: str, value: object) -> None:
        results[key] = value
        options.output.write_text(json.dumps(results, indent=1) + "\n")

    outcomes = set()
    if options.only != "timing":
        stages: list[tuple[str, list[str], float]] = [("correctness", [], _PLAIN_SHARE)]
        if sanitizer := correctness.find_sanitizer():
            stages.append(("sanitizer", sanitizer, _SANITIZED_SHARE))
        else:
            print("There is no compute-sanitizer.")
        for title, wrapper, share in stages[: 1 if is_simulator else None]:
            deadline = start + options.seconds * (1 if options.only else share)
            save(title, _check(title, manifest, options.device, wrapper, deadline))
            outcomes |= set(results[title].values())
    if options.only != "correctness":
        save("timing", _time_all(manifest, options.device, is_simulator, start + options.seconds))
        outcomes |= {
            r["error"] for r in results["timing"] if r["contender"] == FUSE and "error" in r
        }
    print(f"Saved in {options.output}.")
    return 1 if outcomes - {correctness.PASSED} else 0
