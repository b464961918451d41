"""Reductions that threads share and that depend on the order of their elements."""

import numpy as np
import pytest

from support import DTYPES, assert_same, run_oracle
from support.block_kernels import memref, write_out


def write_composition(shape, dim):
    """Composes the maps `y -> a * y + b`. An element that is lost, repeated or moved shows."""
    full = memref(shape, "i32")
    kept = memref([1 if d == dim else size for d, size in enumerate(shape)], "i32")
    return f"""
    fuse.kernel @compose inputs({full}, {kept}) outputs({kept}, {kept}) {{
      fuse.block {{
        %b = fuse.read #fuse.input<0> : i32
        %one = arith.constant 1 : i32
        %a = arith.ori %b, %one : i32
        fuse.write %a, #fuse.local<0> : i32
      }}
      fuse.reduce associative #fuse.local<0>, #fuse.input<0>
          init #fuse.literal<1 : i32>, #fuse.input<1> dims [{dim}]
          -> #fuse.local<1>, #fuse.local<2> {{
      ^bb0(%a: i32, %b: i32, %c: i32, %d: i32):
        %ac = arith.muli %a, %c : i32
        %bc = arith.muli %b, %c : i32
        %sum = arith.addi %bc, %d : i32
        fuse.yield %ac, %sum : i32, i32
      }}
      fuse.reduce add #fuse.input<0> dims [{dim}] -> #fuse.local<3>
      {write_out(2, 0, "i32")}
      {write_out(3, 1, "i32")}
    }}"""


def check_composition(kernels, rng, shape, dim):
    x = rng.integers(-(2**31), 2**31, shape, dtype="i4")
    total = x.sum(dim, dtype="i4", keepdims=True)
    start = rng.integers(-99, 99, total.shape, dtype="i4")
    composed = start
    for index in range(shape[dim]):
        term = x.take([index], dim)
        composed = composed * (term | 1) + term
    run = kernels.run([x, start], [composed, total])
    assert_same(run.results[0], composed)
    assert_same(run.results[1], total)
    return len(run.launches)


# With the launches that each takes.
ROWS = {(9, 1): 1, (5, 700): 1, (3, 4099): 1, (2, 16383): 1, (1, 16388): 2, (3, 20481): 2}
COLUMNS = {(65, 40): 1, (150, 131): 1, (511, 64): 1, (512, 64): 2, (1301, 37): 2, (6001, 3): 2}


@pytest.mark.parametrize(
    ("shape", "dim"), [(shape, 1) for shape in ROWS] + [(shape, 0) for shape in COLUMNS], ids=str
)
def test_static_sizes(compile_kernels, rng, shape, dim):
    kernels = compile_kernels(write_composition(shape, dim))
    assert check_composition(kernels, rng, shape, dim) == (ROWS if dim else COLUMNS)[shape]


@pytest.mark.parametrize("dim", [0, 1])
def test_dynamic_sizes(compile_kernels, rng, dim):
    kernels = compile_kernels(write_composition("??", dim))
    for shape, launches in (ROWS if dim else COLUMNS).items():
        assert check_composition(kernels, rng, shape, dim) == launches
    check_composition(kernels, rng, (4, 0) if dim else (0, 4), dim)


@pytest.mark.parametrize("shape", ["??", (1250, 2112)], ids=["dynamic", "static"])
def test_chunks_that_get_nothing(compile_kernels, rng, shape):
    """Each chunk takes as many tiles as the first, which leaves none for the last few."""
    kernels = compile_kernels(write_composition(shape, 0))
    assert check_composition(kernels, rng, (1250, 2112), 0) == 2


@pytest.mark.parametrize("rows", [1, 2, 17])
def test_a_short_sum_beside_a_long_column(compile_kernels, rng, rows):
    kept = memref((1, 8), "i32")
    kernels = compile_kernels(f"""
    fuse.kernel @both inputs({memref((70, 8), "i32")}, {memref((rows, 8), "i32")})
        outputs({kept}, {kept}) {{
      fuse.reduce associative #fuse.input<0> init #fuse.literal<0 : i32> dims [0]
          -> #fuse.local<0> {{
      ^bb0(%earlier: i32, %later: i32):
        fuse.yield %later : i32
      }}
      fuse.reduce add #fuse.input<1> dims [0] -> #fuse.local<1>
      {write_out(0, 0, "i32")}
      {write_out(1, 1, "i32")}
    }}""")
    long, short = (rng.integers(1, 99, (count, 8), dtype="i4") for count in (70, rows))
    expected = [long[-1:], short.sum(0, dtype="i4", keepdims=True)]
    for got, want in zip(kernels.run([long, short], expected).results, expected, strict=True):
        assert_same(got, want)


def write_argmax(shape, dim, element="f32"):
    """As torch-mlir spells it: the first maximum, among the elements before any NaN."""
    kinds = ['"parallel"', '"reduction"'][:: 1 if dim else -1]
    x = f"tensor<{shape[0]}x{shape[1]}x{element}>"
    best, at = (f"tensor<{shape[1 - dim]}x{name}>" for name in (element, "i64"))
    return f"""
    #kept = affine_map<(d0, d1) -> (d{1 - dim})>
    func.func @main(%x: {x}, %best: {best}, %at: {at}) -> ({best}, {at}) {{
      %found:2 = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>, #kept, #kept],
                                 iterator_types = [{", ".join(kinds)}]}}
          ins(%x : {x}) outs(%best, %at : {best}, {at}) {{
      ^bb0(%value: {element}, %largest: {element}, %place: i64):
        %index = linalg.index {dim} : index
        %here = arith.index_cast %index : index to i64
        %next = arith.maximumf %value, %largest : {element}
        %wins = arith.cmpf ogt, %value, %largest : {element}
        %next_place = arith.select %wins, %here, %place : i64
        linalg.yield %next, %next_place : {element}, i64
      }} -> ({best}, {at})
      return %found#0, %found#1 : {best}, {at}
    }}"""


def make_arguments(rng, shape, dim, element="f32"):
    x = rng.integers(-shape[dim] // 4, 0, shape).astype(DTYPES[element])
    return x, np.full(shape[1 - dim], -np.inf, x.dtype), np.full(shape[1 - dim], -1)


@pytest.mark.parametrize(
    ("shape", "dim", "element"),
    [((6, 50257), 1, "f16"), ((6, 32000), 1, "f32"), ((3000, 24), 0, "bf16")],
    ids=str,
)
def test_a_split_argmax_keeps_ties_and_nan(compile_mlir, chip, rng, shape, dim, element):
    x, best, at = make_arguments(rng, shape, dim, element)
    lines = x if dim else x.T
    lines[0], lines[1, 0], lines[2, shape[dim] // 2], lines[3, -1] = -np.inf, np.nan, np.nan, 1
    best[4] = 1
    source = write_argmax(shape, dim, element)
    run = compile_mlir(source, chip=chip).run(x, best, at)
    for got, want in zip(run.results, run_oracle(source, x, best, at), strict=True):
        assert_same(got, want)
    assert len(run.launches) == 2


@pytest.mark.parametrize("shape", [(70001, 3), (40000, 10), (9001, 49), (5000, 197)], ids=str)
def test_many_short_rows(compile_mlir, rng, shape):
    x, best, at = make_arguments(rng, shape, 1)
    x[rng.random(shape) < 0.02] = np.nan
    source = write_argmax(shape, 1)
    run = compile_mlir(source).run(x, best, at)
    for got, want in zip(run.results, run_oracle(source, x, best, at), strict=True):
        assert_same(got, want)
    assert 32 * run.total("warp_instructions") <= 30 * x.size


@pytest.mark.parametrize(
    ("shape", "dim"),
    [((1, 128256), 1), ((8, 50257), 1), ((64, 4096), 1), ((150, 1024), 0)],
    ids=str,
)
def test_threads_seldom_meet(compile_mlir, rng, shape, dim):
    """The measure is a thread that has 32 rows to itself, and meets nobody."""

    def measure(shape, dim):
        arguments = make_arguments(rng, shape, dim)
        run = compile_mlir(write_argmax(shape, dim)).run(*arguments)
        assert_same(run.results[1], arguments[0].argmax(dim))
        return run.total("warp_instructions") / arguments[0].size

    assert measure(shape, dim) <= 3 * measure((32, 1024), 0)
