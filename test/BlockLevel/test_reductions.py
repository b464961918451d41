"""Reductions, with elementwise work around them."""

import numpy as np
import pytest

from support import DTYPES, ToolError, assert_close, assert_same
from support.block_kernels import draw, memref, write_out

SHAPE = (5, 37, 24)
each_dims = pytest.mark.parametrize("dims", [(2,), (1,), (0, 2), (0, 1, 2)], ids=str)


def kept(dims):
    return [1 if dim in dims else size for dim, size in enumerate(SHAPE)]


def check_kinds(compile_kernels, element, x, dims, expected, compare=assert_same):
    outputs = ", ".join([memref(kept(dims), element)] * len(expected))
    steps = "\n".join(
        f"fuse.reduce {kind} #fuse.input<0> dims {list(dims)} -> #fuse.local<{i}>\n"
        + write_out(i, i, element)
        for i, kind in enumerate(expected)
    )
    source = f"fuse.kernel @k inputs({memref(SHAPE, element)}) outputs({outputs}) {{ {steps} }}"
    wanted = [values.astype(x.dtype) for values in expected.values()]
    for got, want in zip(compile_kernels(source).run([x], wanted).results, wanted, strict=True):
        compare(got, want)


@pytest.mark.parametrize(
    ("element", "dims"), [("f64", (1,)), ("f32", (2,)), ("f16", (0, 2)), ("bf16", (0,))]
)
def test_float_kinds(compile_kernels, rng, element, dims):
    x = rng.uniform(0.9, 1.1, SHAPE).astype(DTYPES[element])
    x[1, 2, 3] = np.nan
    functions = {
        "add": np.add,
        "mul": np.multiply,
        "maximumf": np.maximum,
        "minimumf": np.minimum,
        "maxnumf": np.fmax,
        "minnumf": np.fmin,
    }
    wide = x.astype(np.float64)
    expected = {kind: f.reduce(wide, dims, keepdims=True) for kind, f in functions.items()}
    check_kinds(compile_kernels, element, x, dims, expected, assert_close)


@pytest.mark.parametrize(
    ("element", "dims"), [("i8", (2,)), ("i16", (1,)), ("i32", (0, 1, 2)), ("i64", (0, 2))]
)
def test_integer_kinds(compile_kernels, rng, element, dims):
    x = draw(rng, SHAPE, element) | 1
    unsigned = x.view(f"u{x.itemsize}")
    functions = {
        "add": (np.add, x),
        "mul": (np.multiply, x),
        "maxsi": (np.maximum, x),
        "minsi": (np.minimum, x),
        "maxui": (np.maximum, unsigned),
        "minui": (np.minimum, unsigned),
        "xor": (np.bitwise_xor, x),
    }
    expected = {kind: f.reduce(a, dims, keepdims=True) for kind, (f, a) in functions.items()}
    check_kinds(compile_kernels, element, x, dims, expected)


@pytest.mark.parametrize("dims", [(2,), (0,)], ids=str)
def test_any_and_all(compile_kernels, rng, dims):
    x = rng.random(SHAPE) < rng.choice([0.02, 0.98], kept(dims))
    expected = {"or": x.any(dims, keepdims=True), "and": x.all(dims, keepdims=True)}
    assert all(values.any() and not values.all() for values in expected.values())
    check_kinds(compile_kernels, "i1", x, dims, expected)


@each_dims
def test_mean_and_max_abs_are_chained_and_broadcast_back(compile_kernels, rng, dims):
    count = np.prod([SHAPE[dim] for dim in dims])
    source = f"""
    fuse.kernel @normalise inputs({memref(SHAPE, "f16")})
        outputs({memref(SHAPE, "f32")}, {memref(kept(dims), "f32")}) {{
      fuse.block {{
        %half = fuse.read #fuse.input<0> : f16
        %x = arith.extf %half : f16 to f32
        fuse.write %x, #fuse.local<0> : f32
      }}
      fuse.reduce add #fuse.local<0> dims {list(dims)} -> #fuse.local<1>
      fuse.block {{
        %sum = fuse.read #fuse.local<1> : f32
        %count = fuse.read #fuse.literal<{count}.0 : f32> : f32
        %mean = arith.divf %sum, %count : f32
        fuse.write %mean, #fuse.output<1> : f32
      }}
      fuse.block {{
        %x = fuse.read #fuse.local<0> : f32
        %mean = fuse.read #fuse.output<1> : f32
        %centred = arith.subf %x, %mean : f32
        %magnitude = math.absf %centred : f32
        fuse.write %centred, #fuse.local<2> : f32
        fuse.write %magnitude, #fuse.local<3> : f32
      }}
      fuse.reduce maximumf #fuse.local<3> dims {list(dims)} -> #fuse.local<4>
      fuse.block {{
        %centred = fuse.read #fuse.local<2> : f32
        %largest = fuse.read #fuse.local<4> : f32
        %y = arith.divf %centred, %largest : f32
        fuse.write %y, #fuse.output<0> : f32
      }}
    }}"""
    x = draw(rng, SHAPE, "f16")
    mean = x.astype(np.float64).mean(dims, keepdims=True)
    y = (x - mean) / np.abs(x - mean).max(dims, keepdims=True)
    expected = [y.astype(np.float32), mean.astype(np.float32)]
    run = compile_kernels(source).run([x], expected)
    for got, want in zip(run.results, expected, strict=True):
        assert_close(got, want)
    assert len(run.launches) == 1


@pytest.mark.parametrize(
    ("function", "dim", "mark"),
    [(np.argmax, 1, "associative"), (np.argmin, 0, "associative"), (np.argmax, 1, "")],
)
def test_the_first_extreme_is_found(compile_kernels, rng, function, dim, mark):
    order, worst = ("ogt", "0xFF800000") if function is np.argmax else ("olt", "0x7F800000")
    source = f"""
    fuse.kernel @find inputs(memref<?x?xf32>)
        outputs({memref([1 if d == dim else "?" for d in (0, 1)], "index")}) {{
      fuse.block ref_layout #fuse.virtual<#fuse.input<0>> {{
        %i = fuse.index {dim}
        fuse.write %i, #fuse.local<0> : index
      }}
      fuse.reduce {mark} #fuse.input<0>, #fuse.local<0>
          init #fuse.literal<{worst} : f32>, #fuse.literal<0 : index> dims [{dim}]
          -> #fuse.local<1>, #fuse.local<2> {{
      ^bb0(%best: f32, %place: index, %x: f32, %i: index):
        %wins = arith.cmpf {order}, %x, %best : f32
        %new_best = arith.select %wins, %x, %best : f32
        %new_place = arith.select %wins, %i, %place : index
        fuse.yield %new_best, %new_place : f32, index
      }}
      {write_out(2, 0, "index")}
    }}"""
    kernels = compile_kernels(source)
    for shape in ((7, 5), (70, 300), (2, 2052) if dim else (2052, 2)):
        # Few values, so that ties are the rule.
        x = rng.integers(0, 40, shape).astype(np.float32)
        expected = function(x, dim, keepdims=True)
        assert_same(kernels.run([x], [expected]).result, expected)


def test_a_combiner_sees_the_elements_in_order(compile_kernels, rng):
    source = f"""
    fuse.kernel @hash inputs(memref<3x4x9xi8, strided<[1, 27, 3]>>, memref<1x4x1xi32>)
        outputs(memref<1x4x1xi32>) {{
      fuse.reduce #fuse.input<0> init #fuse.input<1> dims [0, 2] -> #fuse.local<0> {{
      ^bb0(%hash: i32, %byte: i8):
        %c31 = arith.constant 31 : i32
        %word = arith.extsi %byte : i8 to i32
        %0 = arith.muli %hash, %c31 : i32
        %1 = arith.addi %0, %word : i32
        fuse.yield %1 : i32
      }}
      {write_out(0, 0, "i32")}
    }}"""
    x, seeds = draw(rng, [3, 4, 9], "i8"), draw(rng, [1, 4, 1], "i32")
    expected = seeds
    for i, k in np.ndindex(3, 9):
        expected = expected * 31 + x[i : i + 1, :, k : k + 1]
    assert_same(compile_kernels(source).run([x, seeds], [seeds]).result, expected)


def test_an_initial_value_counts_once_at_any_length(compile_kernels, chip, rng):
    source = f"""
    fuse.kernel @sums inputs(memref<?x?xi32>) outputs(memref<?x1xi32>) scalars(i32) {{
      fuse.reduce add #fuse.input<0> init #fuse.scalar<0> dims [1] -> #fuse.local<0>
      {write_out(0, 0, "i32")}
    }}"""
    kernels = compile_kernels(source, chip=chip)
    for shape in ((3, 0), (9, 1), (5, 257), (1, 70001)):
        x = draw(rng, shape, "i32")
        expected = x.sum(1, np.int32, keepdims=True) + 1000
        assert_same(kernels.run([x], [expected], np.int32(1000)).result, expected)


def test_a_long_sum_with_dynamic_strides_is_split(compile_kernels, rng):
    source = f"""
    fuse.kernel @sums inputs(memref<?x?xi32, strided<[?, ?], offset: ?>>)
        outputs(memref<?x1xi32>) {{
      fuse.reduce add #fuse.input<0> dims [1] -> #fuse.local<0>
      {write_out(0, 0, "i32")}
    }}"""
    kernels, x = compile_kernels(source), draw(rng, [3, 70000], "i32")
    expected = x.sum(1, np.int32, keepdims=True)
    for order in "CF":
        run = kernels.run([x.copy(order)], [expected])
        assert_same(run.result, expected)
        assert len(run.launches) == 2


@pytest.mark.parametrize("length", [70000, "?"])
@pytest.mark.parametrize("dim", [0, 1])
def test_a_long_sum_of_copies_of_a_total(compile_mlir, rng, length, dim):
    """The terms do not vary along the axis, but no chunk of a split has them."""
    order = slice(None, None, 1 if dim else -1)
    source = f"""
    !x = tensor<{"x".join(map(str, (2, length)[order]))}xi32>
    !y = tensor<2xi32>
    func.func @main(%x: !x, %start: !y) -> !y {{
      %sums = linalg.reduce {{ arith.addi }} ins(%x : !x) outs(%start : !y) dimensions = [{dim}]
      %copies = linalg.broadcast ins(%sums : !y) outs(%x : !x) dimensions = [{dim}]
      %y = linalg.reduce {{ arith.addi }} ins(%copies : !x) outs(%start : !y) dimensions = [{dim}]
      return %y : !y
    }}"""
    x, start = draw(rng, (2, 70000)[order], "i32"), draw(rng, [2], "i32")
    expected = (x.sum(dim, np.int32) + start) * 70000 + start
    assert_same(compile_mlir(source).run(x, start).result, expected)


def test_a_split_stores_nothing_for_a_result_that_is_replaced(compile_mlir, rng):
    """The scale is not loaded for that column, so the simulator would find its sum undefined."""
    source = """
    !x = tensor<40000x2xf32>
    !y = tensor<2xf32>
    func.func @main(%x: !x, %scale: tensor<f32>, %start: !y, %first: tensor<1xf32>) -> !y {
      %all = linalg.broadcast ins(%scale : tensor<f32>) outs(%x : !x) dimensions = [0, 1]
      %terms = arith.mulf %x, %all : !x
      %sums = linalg.reduce { arith.addf } ins(%terms : !x) outs(%start : !y) dimensions = [0]
      %y = tensor.insert_slice %first into %sums[0] [1] [2] : tensor<1xf32> into !y
      return %y : !y
    }"""
    shapes = [(40000, 2), (), (2,), (1,)]
    x, scale, start, first = (np.array(rng.integers(1, 5, shape), "f4") for shape in shapes)
    run = compile_mlir(source).run(x, scale, start, first)
    assert_same(run.result, np.append(first, ((x * scale).sum(0) + start)[1]))
    assert len(run.launches) == 2


CENTRE_TWICE = """
fuse.kernel @centre inputs(memref<?x?xi32>) outputs(memref<?x?xi32>) {
  fuse.reduce add #fuse.input<0> dims [1] -> #fuse.local<0>
  fuse.reduce maxsi #fuse.input<0> dims [0] -> #fuse.local<1>
  fuse.reduce minsi #fuse.local<0> dims [0] -> #fuse.local<2>
  fuse.block {
    %x = fuse.read #fuse.input<0> : i32
    %row = fuse.read #fuse.local<0> : i32
    %column = fuse.read #fuse.local<1> : i32
    %all = fuse.read #fuse.local<2> : i32
    %0 = arith.subi %x, %row : i32
    %1 = arith.subi %0, %column : i32
    %2 = arith.addi %1, %all : i32
    fuse.write %2, #fuse.output<0> : i32
  }
}"""


def test_reductions_across_each_other_run_once_each(compile_kernels, rng):
    kernels = compile_kernels(CENTRE_TWICE)
    for shape in ((1, 1), (33, 7), (192, 256)):
        x = draw(rng, shape, "i32")
        rows = x.sum(1, np.int32, keepdims=True)
        run = kernels.run([x], [x])
        assert_same(run.result, x - rows - x.max(0) + rows.min())
    assert run.total("global_load_sectors") * 32 < 6 * x.nbytes
    with pytest.raises(ToolError, match=r"needs input0.shape\[0\] to equal|needs output0.shape"):
        kernels.run([x], [x[1:]])


def test_many_alternating_reductions_take_linear_work(compile_kernels, rng):
    count, steps = 18, ""
    x = expected = draw(rng, [64, 64], "i32")
    for i in range(count):
        source = f"#fuse.local<{2 * i - 1}>" if i else "#fuse.input<0>"
        steps += f"""
        fuse.reduce maxsi {source} dims [{i % 2}] -> #fuse.local<{2 * i}>
        fuse.block {{
          %x = fuse.read {source} : i32
          %max = fuse.read #fuse.local<{2 * i}> : i32
          %y = arith.xori %x, %max : i32
          fuse.write %y, #fuse.local<{2 * i + 1}> : i32
        }}"""
        expected = expected ^ expected.max(i % 2, keepdims=True)
    signature = "inputs(memref<64x64xi32>) outputs(memref<64x64xi32>)"
    source = f"fuse.kernel @k {signature} {{ {steps} {write_out(2 * count - 1, 0, 'i32')} }}"
    run = compile_kernels(source).run([x], [x])
    assert_same(run.result, expected)
    assert len(run.launches) <= count


def test_a_reduction_is_not_repeated_for_each_reader(compile_kernels, rng):
    source = """
    fuse.kernel @outer inputs(memref<?x?xi32>) outputs(memref<?x?xi32>) {
      fuse.reduce add #fuse.input<0> dims [1] -> #fuse.local<0>
      fuse.reduce add #fuse.input<0> dims [0] -> #fuse.local<1>
      fuse.block {
        %row = fuse.read #fuse.local<0> : i32
        %column = fuse.read #fuse.local<1> : i32
        %both = arith.muli %row, %column : i32
        fuse.write %both, #fuse.output<0> : i32
      }
    }"""
    x = draw(rng, [128, 96], "i32")
    run = compile_kernels(source).run([x], [x])
    assert_same(run.result, np.outer(x.sum(1, np.int32), x.sum(0, np.int32)))
    assert run.total("global_load_sectors") * 32 < 4 * x.nbytes


def test_a_matmul_that_is_reduced_keeps_its_tensor_cores(compile_mlir, chip, rng):
    source = """
    fuse.kernel @best inputs(memref<?x128xi8>, memref<128x256xi8>) outputs(memref<?x1xi32>) {
      fuse.matmul #fuse.input<0>, #fuse.input<1> -> #fuse.local<0> : i32
      fuse.reduce maxsi #fuse.local<0> dims [1] -> #fuse.local<1>
      OUT
    }
    func.func @main(%a: tensor<?x128xi8>, %b: tensor<128x256xi8>) -> tensor<?x1xi32> {
      %c0 = arith.constant 0 : index
      %rows = tensor.dim %a, %c0 : tensor<?x128xi8>
      %empty = tensor.empty(%rows) : tensor<?x1xi32>
      %y = fuse.launch @best ins(%a, %b : tensor<?x128xi8>, tensor<128x256xi8>)
          outs(%empty : tensor<?x1xi32>)
      return %y : tensor<?x1xi32>
    }""".replace("OUT", write_out(1, 0, "i32"))
    a, b = draw(rng, [70, 128], "i8"), draw(rng, [128, 256], "i8")
    program = compile_mlir(source, chip=chip)
    run = program.run(a, b)
    assert_same(run.result, (a.astype(np.int32) @ b).max(1, keepdims=True))
    assert len(run.launches) == 2 and "mma" in program.ptx


def test_a_reduction_that_is_read_in_a_branch_runs_once(compile_kernels, rng):
    source = """
    fuse.kernel @fill inputs(memref<8x512xi32>) outputs(memref<8x512xi32>) {
      fuse.reduce maxsi #fuse.input<0> dims [1] -> #fuse.local<0>
      fuse.block {
        %x = fuse.read #fuse.input<0> : i32
        %zero = arith.constant 0 : i32
        %is_missing = arith.cmpi slt, %x, %zero : i32
        %y = scf.if %is_missing -> i32 {
          %max = fuse.read #fuse.local<0> : i32
          scf.yield %max : i32
        } else {
          scf.yield %x : i32
        }
        fuse.write %y, #fuse.output<0> : i32
      }
    }"""
    x = draw(rng, [8, 512], "i32")
    run = compile_kernels(source).run([x], [x])
    assert_same(run.result, np.where(x < 0, x.max(1, keepdims=True), x))
    assert run.total("global_load_sectors") * 32 == x.nbytes
