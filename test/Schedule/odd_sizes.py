"""The instructions for each element at 4095 and 702 columns, over those at 4096 and 704.

This is `tools/dev bench odd-sizes`. It fails if a ratio is over 1.5.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from support import DTYPES, Program, compile_program

TARGET = 1.5
SUM = "linalg.reduce {{ arith.addf }} ins(%x : !x) outs(%init : !y) dimensions = [{}]"
SOFTMAX = "linalg.softmax dimension({}) ins(%x : !x) outs(%init : !y) -> !y"
TRANSPOSE = "linalg.transpose ins(%x : !x) outs(%init : !y) permutation = [1, 0]"


@dataclass(frozen=True)
class Kernel:
    name: str
    op: str
    rows: tuple[int, ...]
    """The sizes before the columns."""
    kept: tuple[int, ...]
    """The operand's dimensions that the result has."""


KERNELS = [
    Kernel("row softmax", SOFTMAX.format(1), (1024,), (0, 1)),
    Kernel("row sum", SUM.format(1), (1024,), (0,)),
    Kernel("column sum", SUM.format(0), (1024,), (1,)),
    Kernel("column softmax", SOFTMAX.format(0), (1024,), (0, 1)),
    Kernel("middle sum", SUM.format(1), (2, 512), (0, 2)),
    Kernel("middle sum", SUM.format(1), (64, 64), (0, 2)),
    Kernel("middle sum", SUM.format(1), (64, 4), (0, 2)),
    Kernel("transpose", TRANSPOSE, (1024,), (1, 0)),
]


def compare_odd_with_round(count: Callable[[int], int]) -> float:
    """The worse ratio for each element, given the instructions for a number of columns."""
    pairs = ((4095, 4096), (702, 704))
    return max(count(odd) / odd / (count(even) / even) for odd, even in pairs)


def write_program(kernel: Kernel, shape: tuple[int | str, ...], element: str) -> str:
    return f"""
    !x = tensor<{"".join(f"{size}x" for size in shape)}{element}>
    !y = tensor<{"".join(f"{shape[dim]}x" for dim in kernel.kept)}{element}>
    func.func @main(%x: !x, %init: !y) -> !y {{
      %y = {kernel.op}
      return %y : !y
    }}"""


def find_worst_ratio(kernel: Kernel, element: str, is_dynamic: bool, folder: Path) -> float:
    programs: dict[str, Program] = {}

    def measure(columns: int) -> int:
        x = np.ones((*kernel.rows, columns), DTYPES[element])
        source = write_program(kernel, ("?",) * x.ndim if is_dynamic else x.shape, element)
        if source not in programs:
            programs[source] = compile_program(source, folder / str(columns))
        init = np.zeros([x.shape[dim] for dim in kernel.kept], x.dtype)
        run = programs[source].run(x, init, env={"FUSE_SIM_CHECK": "0"})
        return run.total("warp_instructions")

    return compare_odd_with_round(measure)


def main() -> int:
    argparse.ArgumentParser(prog="tools/dev bench odd-sizes", description=__doc__).parse_args()
    print("| Kernel | Shape | f32 | f32, dynamic | f16 | f16, dynamic |")
    print("|---|---|--:|--:|--:|--:|")
    worst = 0.0
    for kernel in KERNELS:
        cells = [kernel.name, "x".join(map(str, (*kernel.rows, "N")))]
        for element in ("f32", "f16"):
            for is_dynamic in (False, True):
                with tempfile.TemporaryDirectory(prefix="fuse-odd-") as folder:
                    ratio = find_worst_ratio(kernel, element, is_dynamic, Path(folder))
                cells.append(f"{ratio:.2f}")
                worst = max(worst, ratio)
        print(f"| {' | '.join(cells)} |", flush=True)
    return 1 if worst > TARGET else 0


if __name__ == "__main__":
    sys.exit(main())
