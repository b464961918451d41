"""Columns of so few rows that threads should not share them, or only a few threads should."""

import math

import numpy as np
import pytest

from Schedule.odd_sizes import check, make_centring, make_softmax, make_sum
from support import DTYPES, assert_same

ODD_SHAPES = [(3, 5, 1027), (2, 16, 511), (5, 1, 257), (1, 3, 2051), (4, 2, 63)]
OTHER_SHAPES = [(3, 5, 1024), (3, 7, 702), (2, 17, 259), (2, 0, 513), (0, 3, 513), (2, 3, 0)]


def write_scaled_centring(shape, element):
    """In place, with an operand for each batch and one for each row, and two kinds of result."""
    batches, rows, columns = shape
    return f"""
    !x = tensor<{batches}x{rows}x{columns}x{element}>
    !sums = tensor<{batches}x{columns}x{element}>
    !batch = tensor<{batches}x{element}>
    !row = tensor<{rows}x{element}>
    func.func @main(%x: !x {{fuse.donate = 0}}, %init: !sums, %scale: !batch, %bias: !row)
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
    y, sums = program.run(x, init, scale, bias).results
    expected = init + (x * scale[:, None, None]).sum(axis=1)
    assert_same(sums, expected)
    assert_same(y, x + bias[:, None] - expected[:, None])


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
