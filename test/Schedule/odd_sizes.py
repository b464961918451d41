"""The instructions for each element at 4095 and 702 columns, over those at 4096 and 704.

This is `tools/dev bench odd-sizes`. It fails if a ratio is over 1.5.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from support import DTYPES, Program, compile_program

TARGET = 1.5

# Each makes %y from %x and %other, whose type is !other.
SUM = "%y = linalg.reduce {{ arith.addf }} ins(%x : !x) outs(%other : !y) dimensions = [{}]"
SOFTMAX = "%y = linalg.softmax dimension({}) ins(%x : !x) outs(%other : !y) -> !y"
TRANSPOSE = "%y = linalg.transpose ins(%x : !x) outs(%other : !y) permutation = [1, 0]"
ADD_BIAS = """
    %biases = linalg.broadcast ins(%other : !other) outs(%x : !x) dimensions = [0]
    %y = arith.addf %x, %biases : !y"""
ADD_TRANSPOSE = """
    %turned = linalg.transpose ins(%other : !other) outs(%x : !x) permutation = [1, 0]
    %y = arith.addf %x, %turned : !y"""
CENTRE = """
    %sums = linalg.reduce { arith.addf } ins(%x : !x) outs(%other : !other) dimensions = [0]
    %all = linalg.broadcast ins(%sums : !other) outs(%x : !x) dimensions = [0]
    %y = arith.subf %x, %all : !y"""


@dataclass(frozen=True)
class Kernel:
    name: str
    body: str
    rows: tuple[int, ...]
    """The sizes of %x before its columns."""
    other: tuple[int, ...]
    """The dimensions of %x that %other has."""
    result: tuple[int, ...] | None = None
    """Those that %y has, if they differ."""


KERNELS = [
    Kernel("bias", ADD_BIAS, (1024,), (1,), (0, 1)),
    Kernel("row softmax", SOFTMAX.format(1), (1024,), (0, 1)),
    Kernel("row sum", SUM.format(1), (1024,), (0,)),
    Kernel("column sum", SUM.format(0), (1024,), (1,)),
    Kernel("column sum", SUM.format(0), (32,), (1,)),
    Kernel("column sum", SUM.format(0), (8,), (1,)),
    Kernel("column softmax", SOFTMAX.format(0), (1024,), (0, 1)),
    Kernel("column centring", CENTRE, (1024,), (1,), (0, 1)),
    Kernel("column centring", CENTRE, (64,), (1,), (0, 1)),
    Kernel("middle sum", SUM.format(1), (2, 512), (0, 2)),
    Kernel("middle sum", SUM.format(1), (64, 64), (0, 2)),
    Kernel("middle sum", SUM.format(1), (64, 4), (0, 2)),
    Kernel("sum of two axes", SUM.format("0, 2"), (16, 64), (1,)),
    Kernel("full sum", SUM.format("0, 1"), (1024,), ()),
    Kernel("transpose", TRANSPOSE, (1024,), (1, 0)),
    Kernel("transpose and add", ADD_TRANSPOSE, (1024,), (1, 0), (0, 1)),
]


def compare_odd_with_round(count: Callable[[int], int]) -> float:
    """The worse ratio for each element, given the instructions for a number of columns."""
    pairs = ((4095, 4096), (702, 704))
    return max(count(odd) / odd / (count(even) / even) for odd, even in pairs)


def write_program(kernel: Kernel, shape: tuple[int | str, ...], element: str) -> str:
    def write_type(dims: Iterable[int]) -> str:
        return f"tensor<{''.join(f'{shape[dim]}x' for dim in dims)}{element}>"

    return f"""
    !x = {write_type(range(len(shape)))}
    !other = {write_type(kernel.other)}
    !y = {write_type(kernel.result or kernel.other)}
    func.func @main(%x: !x, %other: !other) -> !y {{
      {kernel.body}
      return %y : !y
    }}"""


def find_worst_ratio(kernel: Kernel, element: str, is_dynamic: bool, folder: Path) -> float:
    programs: dict[str, Program] = {}

    def measure(columns: int) -> int:
        x = np.ones((*kernel.rows, columns), DTYPES[element])
        source = write_program(kernel, ("?",) * x.ndim if is_dynamic else x.shape, element)
        if source not in programs:
            programs[source] = compile_program(source, folder / str(columns))
        other = np.zeros([x.shape[dim] for dim in kernel.other], x.dtype)
        run = programs[source].run(x, other, env={"FUSE_SIM_CHECK": "0"})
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
