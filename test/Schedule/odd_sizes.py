"""The instructions for each element at 4095 and 702 columns, over those at 4096 and 704.

This is `tools/dev bench odd-sizes`. It fails if a ratio is over 1.5.
"""

import argparse
import itertools
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from support import DTYPES, Program, Run, assert_same, compile_program
from support.arrays import Array

TARGET = 1.5
Dims = tuple[int, ...]


@dataclass(frozen=True)
class Op:
    """Makes %y from %x and %other. Their types are !y, !x and !other."""

    text: str
    reference: Callable[[Array, Array], Array]
    rank: int
    other: Dims
    """The dimensions of %x that %other has."""
    result: Dims
    """Those that %y has."""

    def write(self, shape: Sequence[int | str], element: str) -> str:
        def write_type(dims: Iterable[int], of: str = element) -> str:
            return f"tensor<{''.join(f'{shape[dim]}x' for dim in dims)}{of}>"

        return f"""
        !element = {element}
        !x = {write_type(range(self.rank))}
        !other = {write_type(self.other)}
        !y = {write_type(self.result)}
        !places = {write_type(self.result, "i32")}
        func.func @main(%x: !x, %other: !other) -> !y {{
          {self.text}
          return %y : !y
        }}"""


def _leave_out(rank: int, axes: Dims) -> Dims:
    return tuple(dim for dim in range(rank) if dim not in axes)


def _write_sum(name: str, axes: Dims) -> str:
    operands = "ins(%x : !x) outs(%other : !other)"
    return f"{name} = linalg.reduce {{ arith.addf }} {operands} dimensions = {list(axes)}\n"


def _write_subtraction(name: str, axes: Dims) -> str:
    return f"""
    %all = linalg.broadcast ins({name} : !other) outs(%x : !x) dimensions = {list(axes)}
    %y = arith.subf %x, %all : !y"""


def make_sum(rank: int, *axes: int) -> Op:
    kept = _leave_out(rank, axes)
    return Op(_write_sum("%y", axes), lambda x, other: other + x.sum(axes), rank, kept, kept)


def make_bias(rank: int, *axes: int) -> Op:
    return Op(
        _write_subtraction("%other", axes),
        lambda x, other: x - np.expand_dims(other, axes),
        rank,
        _leave_out(rank, axes),
        tuple(range(rank)),
    )


def make_centring(rank: int, *axes: int) -> Op:
    return Op(
        _write_sum("%sums", axes) + _write_subtraction("%sums", axes),
        lambda x, other: x - np.expand_dims(other + x.sum(axes), axes),
        rank,
        _leave_out(rank, axes),
        tuple(range(rank)),
    )


def make_softmax(axis: int) -> Op:
    text = f"%y = linalg.softmax dimension({axis}) ins(%x : !x) outs(%other : !y) -> !y"
    return Op(text, lambda x, _: np.exp(x) / np.exp(x).sum(axis, keepdims=True), 2, (0, 1), (0, 1))


def make_argmax(axis: int) -> Op:
    """Starts from %other, both as the best value and as its place."""
    kinds = ['"reduction"' if dim == axis else '"parallel"' for dim in (0, 1)]
    maps = [f"affine_map<(d0, d1) -> ({dims})>" for dims in ("d0, d1", *[f"d{1 - axis}"] * 2)]
    text = f"""
    %starts = arith.fptosi %other : !y to !places
    %found:2 = linalg.generic {{indexing_maps = [{", ".join(maps)}],
                               iterator_types = [{", ".join(kinds)}]}}
        ins(%x : !x) outs(%other, %starts : !y, !places) {{
    ^bb0(%value: !element, %largest: !element, %place: i32):
      %index = linalg.index {axis} : index
      %here = arith.index_cast %index : index to i32
      %wins = arith.cmpf ogt, %value, %largest : !element
      %next = arith.select %wins, %value, %largest : !element
      %next_place = arith.select %wins, %here, %place : i32
      linalg.yield %next, %next_place : !element, i32
    }} -> (!y, !places)
    %y = arith.sitofp %found#1 : !places to !y"""

    def find(x: Array, other: Array) -> Array:
        return np.where(x.max(axis) > other, x.argmax(axis), other)

    return Op(text, find, 2, (1 - axis,), (1 - axis,))


def make_transpose(*order: int) -> Op:
    text = f"%y = linalg.transpose ins(%x : !x) outs(%other : !y) permutation = {list(order)}"
    return Op(text, lambda x, _: x.transpose(order), len(order), order, order)


ADD = Op("%y = arith.addf %x, %other : !y", np.add, 2, (0, 1), (0, 1))
ADD_TRANSPOSE = Op(
    """%turned = linalg.transpose ins(%other : !other) outs(%x : !x) permutation = [1, 0]
    %y = arith.addf %x, %turned : !y""",
    lambda x, other: x + other.T,
    2,
    (1, 0),
    (0, 1),
)
KERNELS: list[tuple[str, Op, Dims]] = [
    ("addition", ADD, (1024,)),
    ("bias of columns", make_bias(2, 0), (1024,)),
    ("bias of columns", make_bias(2, 0), (8,)),
    ("bias of rows", make_bias(2, 1), (1024,)),
    ("transpose", make_transpose(1, 0), (1024,)),
    ("transpose", make_transpose(1, 0), (1023,)),
    ("transpose of the slow axes", make_transpose(1, 0, 2), (16, 64)),
    ("addition of a transpose", ADD_TRANSPOSE, (1024,)),
    ("row sum", make_sum(2, 1), (1024,)),
    ("row centring", make_centring(2, 1), (1024,)),
    ("row softmax", make_softmax(1), (1024,)),
    ("row argmax", make_argmax(1), (1024,)),
    ("column argmax", make_argmax(0), (256,)),
    ("column sum", make_sum(2, 0), (1024,)),
    ("column sum", make_sum(2, 0), (8,)),
    ("column centring", make_centring(2, 0), (1024,)),
    ("column softmax", make_softmax(0), (1024,)),
    ("middle sum", make_sum(3, 1), (2, 512)),
    ("middle sum", make_sum(3, 1), (4, 200)),
    ("middle sum", make_sum(3, 1), (64, 64)),
    ("middle sum", make_sum(3, 1), (64, 4)),
    ("middle centring", make_centring(3, 1), (64, 8)),
    ("sum of the outer axes", make_sum(3, 0, 2), (15, 63)),
    ("centring of the outer axes", make_centring(3, 0, 2), (16, 64)),
    ("centring of the outer axes", make_centring(3, 0, 2), (4, 100)),
    ("full sum", make_sum(2, 0, 1), (1024,)),
]
"""With the sizes before the columns."""


def check(program: Program, op: Op, rng: np.random.Generator, shape: Dims, element: str) -> Run:
    """Compares with the reference on small whole numbers, whose sums are exact in 16 bits."""
    x = rng.integers(-2, 3, shape).astype("f8")
    other = rng.integers(-99, 99, [shape[dim] for dim in op.other]).astype("f8")
    run = program.run(x.astype(DTYPES[element]), other.astype(DTYPES[element]))
    assert_same(run.result, op.reference(x, other).astype(DTYPES[element]))
    return run


def compare_odd_with_round(count: Callable[[int], int]) -> float:
    """The worse ratio for each element, given the instructions for a number of columns."""
    pairs = ((4095, 4096), (702, 704))
    return max(count(odd) / odd / (count(even) / even) for odd, even in pairs)


def find_worst_ratio(op: Op, rows: Dims, element: str, is_dynamic: bool, folder: Path) -> float:
    programs: dict[str, Program] = {}

    def measure(columns: int) -> int:
        x = np.ones((*rows, columns), DTYPES[element])
        source = op.write(("?",) * x.ndim if is_dynamic else x.shape, element)
        if source not in programs:
            programs[source] = compile_program(source, folder / str(columns))
        other = np.zeros([x.shape[dim] for dim in op.other], x.dtype)
        run = programs[source].run(x, other, env={"FUSE_SIM_CHECK": "0"})
        return run.total("warp_instructions")

    return compare_odd_with_round(measure)


def main() -> int:
    argparse.ArgumentParser(prog="tools/dev bench odd-sizes", description=__doc__).parse_args()
    cases = list(itertools.product(("f32", "f16", "bf16"), (False, True)))
    titles = [f"{element}, dynamic" if is_dynamic else element for element, is_dynamic in cases]
    print(f"| Kernel | Shape | {' | '.join(titles)} |")
    print("|---|---|" + "--:|" * len(cases))
    worst = 0.0
    for name, op, rows in KERNELS:
        cells = [name, "x".join(map(str, (*rows, "N")))]
        for element, is_dynamic in cases:
            with tempfile.TemporaryDirectory(prefix="fuse-odd-") as folder:
                ratio = find_worst_ratio(op, rows, element, is_dynamic, Path(folder))
            cells.append(f"{ratio:.2f}" if ratio <= TARGET else f"**{ratio:.2f}**")
            worst = max(worst, ratio)
        print(f"| {' | '.join(cells)} |", flush=True)
    return 1 if worst > TARGET else 0


if __name__ == "__main__":
    sys.exit(main())
