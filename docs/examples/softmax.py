"""Compile softmax.mlir, run it, and compare the result with numpy's. This is `tools/dev demo`.

usage: softmax.py FOLDER_OF_THE_TOOLS FOLDER_FOR_THE_FILES
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np

TOLERANCE = 1e-5


def show_and_run(*command: str | Path) -> str:
    words = [os.path.relpath(word) if isinstance(word, Path) else word for word in command]
    print(f"\n$ {shlex.join(words)}", flush=True)
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(done.returncode)
    return done.stdout


def summarise(report: str) -> str:
    """The report has a paragraph for each variant of a kernel; this has a line."""
    kernels = [
        dict(line.strip().split(maxsplit=1) for line in paragraph.splitlines())
        for paragraph in report.split("\n\n")
        if paragraph.startswith("kernel ")
    ]
    lines = []
    for group in dict.fromkeys(kernel["group"] for kernel in kernels):
        variants = [kernel for kernel in kernels if kernel["group"] == group]
        lines.append(f"Fused into one launch: {variants[0]['ops']} ({variants[0]['source']}).")
        lines.append("Each call takes the first variant that fits its sizes:")
        lines += [f"  {v.get('when', 'any size'):31}{v['schedule']}" for v in variants]
    return "\n".join(lines)


def main(tools: Path, folder: Path) -> None:
    source = Path(__file__).with_suffix(".mlir")
    library, x_file, y_file = (folder / name for name in ("softmax.so", "x.npy", "y.npy"))
    folder.mkdir(parents=True, exist_ok=True)
    x = np.random.default_rng(0).normal(0, 3, (64, 512)).astype(np.float32)
    np.save(x_file, x)

    # sm_80's PTX also runs on every later GPU. Without a GPU, fuse-run takes the simulator.
    report = show_and_run(tools / "fuse-compile", source, "--chip=sm_80", "--report", "-o", library)
    print(summarise(report))
    print(show_and_run(tools / "fuse-run", library, "--input", x_file, "--output", y_file), end="")

    exp = np.exp(x.astype(np.float64) - x.max(axis=1, keepdims=True))
    error = np.abs(np.load(y_file) / (exp / exp.sum(axis=1, keepdims=True)) - 1).max()
    if not error <= TOLERANCE:
        sys.exit(f"\nThe result is wrong: it differs from numpy's by a relative {error:.1e}.")
    print(f"\nThe 64x512 result matches numpy's: the largest relative error is {error:.1e}.")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
