"""Reductions across memory, on rows that start anywhere, and the choice of who adds a column."""

import functools
import math

import numpy as np
import pytest

from Schedule.odd_sizes import TARGET, compare_odd_with_round
from support import DTYPES, ToolError, assert_same
from support.block_kernels import Kernels, with_launches, write_out

COMBINERS = {
    "f32": ("addf", np.add),
    "f16": ("maximumf", np.maximum),
    "f64": ("minimumf", np.minimum),
    "i32": ("xori", np.bitwise_xor),
    "i8": ("addi", np.add),
    "i1": ("ori", np.logical_or),
}
LOADS = "global_load_requests"


def write_reduction(shape, element, op, axis=0):
    kept = shape[:axis] + shape[axis + 1 :]
    return f"""
    !t = tensor<{"x".join(map(str, shape))}x{element}>
    !r = tensor<{"x".join(map(str, kept))}x{element}>
    func.func @main(%x: !t, %init: !r) -> !r {{
      %y = linalg.reduce {{ arith.{op} }} ins(%x : !t) outs(%init : !r) dimensions = [{axis}]
      return %y : !r
    }}"""


def draw(rng, shape, element):
    """Whole numbers, whose sums are exact, and few enough true values that some column has none."""
    if element == "i1":
        return rng.random(shape) < 0.01
    return rng.integers(-1000, 1000, shape).astype(DTYPES[element])


def check(program, rng, shape, element, combine, axis=0):
    x = draw(rng, shape, element)
    init = draw(rng, np.delete(shape, axis), element)
    run = program.run(x, init)
    assert_same(run.result, functools.reduce(combine, np.moveaxis(x, axis, 0), init))
    return run


def assert_wide(run, counter, rows, row_bytes, lanes):
    """A warp moves 15 new vectors of two rows at once, and their edges an element at a time."""
    strips = math.ceil(row_bytes / (15 * 16))
    for_results = 8 * strips * len(run.launches)
    assert run.total(counter) <= math.ceil(rows / 2) * (strips + 2 * (lanes - 1)) + for_results


@pytest.mark.parametrize("element", COMBINERS)
def test_each_misalignment_and_each_last_strip(compile_mlir, chip, rng, element):
    op, combine = COMBINERS[element]
    program = compile_mlir(write_reduction(("?", "?"), element, op), chip=chip)
    lanes = 16 // np.dtype(DTYPES[element]).itemsize
    strips = 5 * 15 * lanes
    for extra in sorted({-1, 0, 1, 2, lanes // 2, lanes - 1, lanes + 1}):
        check(program, rng, (64 + extra % 5, strips + extra), element, combine)
    for shape in ((63, strips + 1), (64, 64 * lanes - 1), (1, strips + 1), (0, 5), (70, 0)):
        check(program, rng, shape, element, combine)


@pytest.mark.parametrize("is_dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("element", ["f32", "f16"])
def test_odd_columns_are_wide_and_cheap(compile_mlir, rng, element, is_dynamic):
    op, combine = COMBINERS[element]
    any_size = compile_mlir(write_reduction(("?", "?"), element, op)) if is_dynamic else None

    def measure(columns):
        shape = (256, columns)
        program = any_size or compile_mlir(write_reduction(shape, element, op))
        run = check(program, rng, shape, element, combine)
        size = run.result.itemsize
        assert_wide(run, LOADS, shape[0], columns * size, 16 // size)
        return run.total("warp_instructions")

    assert compare_odd_with_round(measure) <= TARGET


@pytest.mark.parametrize("is_dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize(
    ("shape", "axis", "launches"),
    [((3, 131, 1027), 1, 1), ((130, 5, 207), 0, 1), ((2051, 1027), 0, 2)],
)
def test_batches_joined_rows_and_splits(compile_mlir, rng, shape, axis, launches, is_dynamic):
    declared = ("?",) * len(shape) if is_dynamic else shape
    program = compile_mlir(write_reduction(declared, "f32", "addf", axis))
    run = check(program, rng, shape, "f32", np.add, axis)
    assert len(run.launches) == launches
    assert_wide(run, LOADS, math.prod(shape[: axis + 1]), 4 * math.prod(shape[axis + 1 :]), 4)


@pytest.mark.parametrize("shape", ["131x1027", "?x?"])
def test_other_operands_and_a_stored_term(compile_mlir, chip, rng, shape):
    """Neighbouring strips overlap, and the checks would report an element that both store."""
    rows, columns = shape.split("x")
    program = compile_mlir(
        f"""
        !t = tensor<{shape}xf32>
        !row = tensor<{columns}xf32>
        !column = tensor<{rows}xf32>
        func.func @main(%x: !t, %bias: !row, %weight: !column) -> (!t, !row) {{
          %biases = linalg.broadcast ins(%bias : !row) outs(%x : !t) dimensions = [0]
          %weights = linalg.broadcast ins(%weight : !column) outs(%x : !t) dimensions = [1]
          %biased = arith.addf %x, %biases : !t
          %terms = arith.mulf %biased, %weights : !t
          %sums = linalg.reduce {{ arith.addf }} ins(%terms : !t) outs(%bias : !row)
              dimensions = [0]
          %y = arith.subf %bias, %sums : !row
          return %terms, %y : !t, !row
        }}""",
        chip=chip,
    )
    x, bias, weight = (rng.integers(1, 9, size).astype("f4") for size in ((131, 1027), 1027, 131))
    run = program.run(x, bias, weight)
    terms = (x + bias) * weight[:, None]
    assert_same(run.results[0], terms)
    assert_same(run.results[1], -terms.sum(axis=0))
    assert len(run.launches) == 1
    assert_wide(run, "global_store_requests", len(x), x[0].nbytes, 4)


@pytest.mark.parametrize(
    ("shape", "axis", "is_shared"),
    [
        ((8, 4096), 0, False),
        ((512, 4096), 0, True),
        ((64, 4, 512), 1, False),
        ((2, 512, 64), 1, True),
    ],
)
def test_the_launch_decides_whether_threads_share_a_column(
    compile_mlir, rng, shape, axis, is_shared
):
    program = compile_mlir(write_reduction(("?",) * len(shape), "f32", "addf", axis))
    run = check(program, rng, shape, "f32", np.add, axis)
    assert (run.total("barriers") > 0) == is_shared


def test_what_a_whole_vector_shares_is_not_read_past_the_row(compile_mlir, rng):
    """The slice shifts every row alike, so all lanes of a vector have the same scale."""
    program = compile_mlir("""
    !x = tensor<131x1028xf32>
    !groups = tensor<131x257x4xf32>
    !y = tensor<1027xf32>
    func.func @main(%x: !x, %scale: tensor<131x257xf32>, %init: !y) -> !y {
      %empty = tensor.empty() : !groups
      %groups = linalg.broadcast ins(%scale : tensor<131x257xf32>) outs(%empty : !groups)
          dimensions = [2]
      %scales = tensor.collapse_shape %groups [[0], [1, 2]] : !groups into !x
      %scaled = arith.mulf %x, %scales : !x
      %terms = tensor.extract_slice %scaled[0, 1] [131, 1027] [1, 1] : !x to tensor<131x1027xf32>
      %y = linalg.reduce { arith.addf } ins(%terms : tensor<131x1027xf32>) outs(%init : !y)
          dimensions = [0]
      return %y : !y
    }""")
    x, scale = (rng.integers(1, 9, (131, columns)).astype("f4") for columns in (1028, 257))
    run = program.run(x, scale, x[0, 1:])
    assert_same(run.result, x[0, 1:] + (x * np.repeat(scale, 4, 1))[:, 1:].sum(axis=0))


def test_a_split_keeps_a_check_that_depends_only_on_a_rows_misalignment(compile_mlir, rng):
    source = """
    fuse.kernel @weigh inputs(memref<2200x259xf32>, memref<4xindex>, memref<8xf32>)
        outputs(memref<1x259xf32>) {
      fuse.block [2200, 259] {
        %x = fuse.read #fuse.input<0> : f32
        %pick = fuse.read #fuse.input<1> at affine_map<(i, j) -> (i mod 4)> : index
        %weight = fuse.read #fuse.input<2> at affine_map<(i, j)[k] -> (k)>[%pick] : f32
        %term = arith.mulf %x, %weight : f32
        fuse.write %term, #fuse.local<0> : f32
      }
      fuse.reduce add #fuse.local<0> dims [0] -> #fuse.local<1>
    """
    source += write_out(1, 0, "f32") + "}"
    kernels = Kernels(compile_mlir(with_launches(source)))
    x, weights, picks = draw(rng, (2200, 259), "f32"), np.arange(8, dtype="f4"), [0, 1, 2, 7]
    sums = (x * np.tile(weights[picks], 550)[:, None]).sum(axis=0, keepdims=True)
    run = kernels.run([x, picks, weights], [sums])
    assert_same(run.result, sums)
    assert len(run.launches) == 2
    with pytest.raises(ToolError, match=r"reads outside #fuse\.input<2>"):
        kernels.run([x, [0, 1, 2, 8], weights], [sums])
