"""Columns of so few rows that threads should not share them, or only a few threads should."""

import math

import numpy as np
import pytest

from Schedule.odd_sizes import check, make_centring, make_softmax, make_sum
from support import DTYPES, assert_same

ODD_SHAPES = [(3, 5, 1027), (2, 16, 511), (5, 1, 257), (1, 3, 2051), (4, 2, 63)]
OTHER_SHAPES = [(3, 5, 1024), (3, 7, 702), (2, 17, 259), (2, 0, 513), (0, 3, 513), (2, 3, 0)]


def write_scaled_centring(shape, element):
    """With an operand for each batch and one for each row, and two kinds of result."""
    batches, rows, columns = shape
    return f"""
    !x = tensor<{batches}x{rows}x{columns}x{element}>
    !sums = tensor<{batches}x{columns}x{element}>
    !batch = tensor<{batches}x{element}>
    !row = tensor<{rows}x{element}>
    func.func @main(%x: !x, %init: !sums, %scale: !batch, %bias: !row)
        -> (!x, !sums) {{
      %scales = linalg.broadcast ins(%scale : !batch) outs(%x : !x) dimensions = [1, 2]
      %biases = linalg.broadcast ins(%bias : !row) outs(%x : !x) dimensions = [0, 2]
      %scaled = arith.mulf %x, %scales : !x
      %sums = linalg.reduce {{ arith.addf }} ins(%scaled : !x) outs(%init : !sums) dimensions = [1]
      %all = linalg.broadcast ins(%sums : !sums) outs(%x : !x) dimensions = [1]
      %biased = arith.addf %x, %biases : !x
      %y = arith.subf %biased, %all : !x
      return %y, %sums : !x, !sums
    }}"""


def check_scaled_centring(program, rng, shape, element):
    batches, rows, columns = shape
    x, init, scale, bias = (
        rng.integers(1, 6, size).astype(DTYPES[element])
        for size in (shape, (batches, columns), batches, rows)
    )
    run = program.run(x, init, scale, bias)
    y, sums = run.results
    expected = init + (x * scale[:, None, None]).sum(axis=1)
    assert_same(sums, expected)
    assert_same(y, x + bias[:, None] - expected[:, None])
    return run


@pytest.mark.parametrize("element", ["f32", "f16"])
def test_batches_of_dynamic_sizes(compile_mlir, chip, rng, element):
    program = compile_mlir(write_scaled_centring("???", element), chip=chip)
    for shape in ODD_SHAPES + OTHER_SHAPES:
        check_scaled_centring(program, rng, shape, element)


@pytest.mark.parametrize("dynamic", [None, 0, 1, 2])
@pytest.mark.parametrize("shape", [(3, 5, 1027), (2, 21, 702), (2, 0, 513)])
def test_batches_with_static_sizes(compile_mlir, rng, shape, dynamic):
    declared = ["?" if dim == dynamic else size for dim, size in enumerate(shape)]
    check_scaled_centring(compile_mlir(write_scaled_centring(declared, "f16")), rng, shape, "f16")


def test_an_operand_along_the_rows_does_not_make_them_shared(compile_mlir, rng):
    shape = (3, 16, 1027)
    program = compile_mlir(write_scaled_centring(shape, "f32"))
    assert check_scaled_centring(program, rng, shape, "f32").total("barriers") == 0


@pytest.mark.parametrize("declared", ["?x?x?", "3x5x1027"])
def test_in_place(compile_mlir, chip, rng, declared):
    source = f"""
    !x = memref<{declared}xf32>
    fuse.kernel @centre inputs(!x) outputs(!x) {{
      fuse.reduce add #fuse.input<0> dims [1] -> #fuse.local<0>
      fuse.block {{
        %x = fuse.read #fuse.input<0> : f32
        %sum = fuse.read #fuse.local<0> : f32
        %y = arith.subf %x, %sum : f32
        fuse.write %y, #fuse.output<0> : f32
      }}
    }}
    func.func @main(%x: !x) {{
      fuse.launch @centre ins(%x : !x) outs(%x : !x)
      return
    }}"""
    x = rng.integers(1, 9, (3, 5, 1027)).astype("f4")
    run = compile_mlir(source, chip=chip).run(x)
    assert_same(run.result, x - x.sum(axis=1, keepdims=True))
    assert [launch["block"] for launch in run.launches] == [[32, 1, 1]]


@pytest.mark.parametrize("rows", [20, 64, 65, 256, 1246])
def test_an_argmax_of_odd_columns_does_not_spill(compile_mlir, rng, rows):
    source = f"""
    !x = tensor<{rows}x259xf32>
    !best = tensor<259xf32>
    !at = tensor<259xi32>
    #column = affine_map<(i, j) -> (j)>
    func.func @main(%x: !x, %best: !best, %at: !at) -> !at {{
      %found:2 = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>, #column, #column],
                                 iterator_types = ["reduction", "parallel"]}}
          ins(%x : !x) outs(%best, %at : !best, !at) {{
      ^bb0(%value: f32, %largest: f32, %place: i32):
        %index = linalg.index 0 : index
        %row = arith.index_cast %index : index to i32
        %wins = arith.cmpf ogt, %value, %largest : f32
        %next = arith.select %wins, %value, %largest : f32
        %next_place = arith.select %wins, %row, %place : i32
        linalg.yield %next, %next_place : f32, i32
      }} -> (!best, !at)
      return %found#1 : !at
    }}"""
    program = compile_mlir(source, "--report")
    x = rng.integers(1, 50, (rows, 259)).astype("f4")
    run = program.run(x, np.zeros(259, "f4"), np.zeros(259, "i4"))
    assert_same(run.result, x.argmax(axis=0).astype("i4"))
    assert "no spills" in program.stdout


@pytest.mark.parametrize("shape", [(1, 259), (5, 1027), (16, 1024)])
def test_a_softmax_of_few_rows(compile_mlir, rng, shape):
    x = rng.normal(size=shape).astype("f4")
    x[0, 3] = -np.inf if len(x) > 1 else 0
    run = compile_mlir(make_softmax(0).write("??", "f32")).run(x, x)
    terms = np.exp(x.astype("f8"))
    np.testing.assert_allclose(run.result, terms / terms.sum(axis=0), rtol=2e-6)
    assert run.total("barriers", "shuffles") == 0


@pytest.mark.parametrize("is_dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("columns", [2047, 2048])
def test_few_rows_cost_no_more_than_many(compile_mlir, rng, columns, is_dynamic):
    op = make_centring(2, 0)

    def measure(rows):
        shape = (rows, columns)
        program = compile_mlir(op.write("??" if is_dynamic else shape, "f32"))
        return check(program, op, rng, shape, "f32").total("warp_instructions") / rows

    assert measure(8) <= measure(256)


@pytest.mark.parametrize("columns", [1023, 1024])
@pytest.mark.parametrize("rows", [20, 32])
def test_a_static_sum_has_no_more_threads_than_hold_it(compile_mlir, rng, rows, columns):
    op, shape = make_sum(2, 0), (rows, columns)
    (launch,) = check(compile_mlir(op.write(shape, "f32")), op, rng, shape, "f32").launches
    assert math.prod(launch["grid"] + launch["block"]) <= 1024


@pytest.mark.parametrize("shape", [(1024, 65), (500, 64), (1000, 66)])
def test_a_static_column_that_fits_is_read_once(compile_mlir, rng, shape):
    op = make_centring(2, 0)
    run = check(compile_mlir(op.write(shape, "f32")), op, rng, shape, "f32")
    # The initial values are a few more.
    assert run.total("global_load_requests") < 1.25 * run.total("global_store_requests")
