"""Rows whose length is no power of two are divided evenly among threads."""

import pytest

from Schedule.odd_sizes import check, make_argmax, make_centring, make_sum
from support import DTYPES, assert_same

# From rows that take part of a warp to rows that take several.
LENGTHS = [96, 320, 768, 1280, 2304, 2309, 3584, 7168]
OPS = {"sum": make_sum(2, 1), "centring": make_centring(2, 1), "argmax": make_argmax(1)}


@pytest.mark.parametrize("element", ["f32", "f16"])
@pytest.mark.parametrize("name", OPS)
def test_values(compile_mlir, rng, name, element):
    for length in LENGTHS:
        shape = (11, length)
        check(compile_mlir(OPS[name].write(shape, element)), OPS[name], rng, shape, element)


@pytest.mark.parametrize("short", [1, 7, 600, 700])
def test_a_shorter_row_in_the_same_kernel(compile_mlir, rng, short):
    program = compile_mlir(f"""
    !long = tensor<5x2304xf32>
    !short = tensor<5x{short}xf32>
    !y = tensor<5xf32>
    func.func @main(%long: !long, %short: !short, %start: !y) -> !y {{
      %a = linalg.reduce {{ arith.addf }} ins(%long : !long) outs(%start : !y) dimensions = [1]
      %b = linalg.reduce {{ arith.addf }} ins(%short : !short) outs(%start : !y) dimensions = [1]
      %y = arith.subf %a, %b : !y
      return %y : !y
    }}""")
    x, y, start = (rng.integers(-9, 9, n).astype("f4") for n in ((5, 2304), (5, short), 5))
    assert_same(program.run(x, y, start).result, x.sum(1) - y.sum(1))


@pytest.mark.parametrize("length", [96, 192, 384, 768, 1536, 2304, 3072])
def test_a_scaled_row_costs_no_more_than_a_round_one(compile_mlir, rng, length):
    """A weight and a bias leave a thread fewer registers for the row, as in a layer norm."""

    def measure(columns):
        program = compile_mlir(f"""
        !x = tensor<32x{columns}xf16>
        !row = tensor<{columns}xf16>
        !sums = tensor<32xf16>
        func.func @main(%x: !x, %weight: !row, %bias: !row) -> !x {{
          %zeros = arith.constant dense<0.0> : !sums
          %sums = linalg.reduce {{ arith.addf }} ins(%x : !x) outs(%zeros : !sums) dimensions = [1]
          %totals = linalg.broadcast ins(%sums : !sums) outs(%x : !x) dimensions = [1]
          %weights = linalg.broadcast ins(%weight : !row) outs(%x : !x) dimensions = [0]
          %biases = linalg.broadcast ins(%bias : !row) outs(%x : !x) dimensions = [0]
          %centred = arith.subf %x, %totals : !x
          %scaled = arith.mulf %centred, %weights : !x
          %y = arith.addf %scaled, %biases : !x
          return %y : !x
        }}""")
        x = rng.integers(-2, 3, (32, columns)).astype(DTYPES["f16"])
        run = program.run(x, x[0], x[1])
        assert_same(run.result, (x - x.sum(1, "f4", keepdims=True).astype(x.dtype)) * x[0] + x[1])
        assert program.find_access_bits() == {128}
        return run.total("warp_instructions") / columns

    assert measure(length) <= measure(1 << length.bit_length())
