"""Write a folder that checks and times fuse's kernels on a machine with a GPU and no LLVM."""

import argparse
import dataclasses
import json
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from support import BUILD_DIR, ToolError, bfloat16, run_oracle, run_tool
from support.arrays import Array, is_float, usual_tolerance
from support.signature import Value
from support.tools import CHECKOUT
from support.workload import Workload, load_workload
from support.workload_inputs import make_inputs

from .kernels import KERNELS, SIZES, Kernel
from .kit.manifest import Check, Expected, Manifest, Operand, Timed, Tolerance

WORKLOADS = CHECKOUT / "test" / "Workloads"
MAX_BYTES = 30_000_000
_PROGRAMS = ("bin/fuse-run", "lib/libfuse_runtime.so", "lib/libfuse_sim.so")
_SCRIPT = """#!/usr/bin/env python3
import sys

from kit.main import main

sys.stdout.reconfigure(line_buffering=True)
sys.exit(main())
"""


def _tolerance(workload: Workload, index: int) -> Tolerance:
    dtype, stated = workload.results[index].dtype, workload.tolerances.get(index)
    if stated == "exact" or not is_float(dtype):
        return None
    return list(stated or usual_tolerance(dtype))


def _operand(value: Value, recipe: str = "") -> Operand:
    return Operand(list(map(int, value.dims)), value.dtype.name, recipe)


class _Writer:
    def __init__(self, folder: Path, chip: str) -> None:
        self.folder, self.manifest = folder, Manifest(chip, [], [])
        self._files = 0

    def _compile(self, workload: Workload, name: str, *flags: str) -> str:
        """Beside the runtime, where a library looks first."""
        print(f"compiling {name}", file=sys.stderr, flush=True)
        library = f"lib/{re.sub(r'[^a-z0-9]', '_', name)}.so"
        chip = f"--chip={self.manifest.chip}"
        run_tool("fuse-compile", workload.path, chip, *flags, "-o", self.folder / library)
        return library

    def _save(self, array: Array) -> str:
        self._files += 1
        file = f"data/{self._files}.npy"
        np.save(self.folder / file, array.view(np.uint16) if array.dtype == bfloat16 else array)
        return file

    def _add_checks(self, workload: Workload, name: str, library: str) -> None:
        for case in workload.cases:
            inputs = make_inputs(workload, case, seed=0)
            if case.is_invalid:
                expected = [Expected("", "", None) for _ in workload.results]
            else:
                expected = [
                    Expected(self._save(array), array.dtype.name, _tolerance(workload, index))
                    for index, array in enumerate(run_oracle(workload.path, *inputs))
                ]
            label, files = f"{name} {case.label}".strip(), [*map(self._save, inputs)]
            self.manifest.checks.append(Check(label, library, files, expected, case.is_invalid))

    def add_workload(self, path: Path) -> None:
        workload, name = load_workload(path), f"{path.parent.name}/{path.stem}"
        self._add_checks(workload, name, self._compile(workload, name))

    def add_kernel(self, kernel: Kernel, size: str) -> None:
        workload = kernel.write(size, self.folder / "sources")
        library = self._compile(workload, workload.path.stem, "--fast-math")
        if size == "tiny":
            self._add_checks(workload, workload.path.stem, library)
        inputs = [_operand(given.value, given.recipe) for given in workload.inputs]
        results, tolerance = [*map(_operand, workload.results)], _tolerance(workload, 0)
        self.manifest.timed.append(
            Timed(kernel.name, size, kernel.sizes(size), library, inputs, results, tolerance)
        )


def _copy_programs(folder: Path) -> None:
    for name in ("bin", "lib", "data", "sources"):
        (folder / name).mkdir(parents=True)
    for program in _PROGRAMS:
        shutil.copy(BUILD_DIR / program, folder / program)
    junk = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(__file__).parent / "kit", folder / "kit", ignore=junk)
    (folder / "run.py").write_text(_SCRIPT)
    (folder / "run.py").chmod(0o755)


def write_kit(
    target: Path,
    chip: str,
    workloads: Sequence[Path],
    kernels: Sequence[Kernel],
    sizes: Sequence[str] = SIZES,
) -> int:
    """Makes the folder `target`, whole or not at all, and returns its bytes."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        writer = _Writer(Path(scratch, "kit"), chip)
        _copy_programs(writer.folder)
        for path in workloads:
            writer.add_workload(path)
        for kernel in kernels:
            for size in sizes:
                writer.add_kernel(kernel, size)
        manifest = json.dumps(dataclasses.asdict(writer.manifest), indent=1)
        (writer.folder / "manifest.json").write_text(manifest + "\n")
        total = sum(path.stat().st_size for path in writer.folder.rglob("*") if path.is_file())
        if total >= MAX_BYTES:
            raise ValueError(f"the kit would have {total:,} bytes; the limit is {MAX_BYTES:,}")
        writer.folder.rename(target)
    return total


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bench --kit", description=__doc__)
    parser.add_argument("folder", type=Path, help="which must not exist yet")
    parser.add_argument("--chip", default="sm_90a", help="(default: %(default)s)")
    options = parser.parse_args()
    if options.folder.exists():
        parser.error(f"{options.folder} exists")
    workloads, kernels = sorted(WORKLOADS.rglob("*.mlir")), list(KERNELS.values())
    try:
        total = write_kit(options.folder.resolve(), options.chip, workloads, kernels)
    except (OSError, ToolError, ValueError) as error:
        sys.exit(f"error: {error}")
    print(f"Wrote {total / 1e6:.1f} MB. On the GPU's machine: python3 {options.folder}/run.py")


if __name__ == "__main__":
    main()
