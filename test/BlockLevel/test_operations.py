"""Elementwise ops on every element type, and the ops that move elements."""

import math

import numpy as np
import pytest

from support import DTYPES, ToolError, assert_close, assert_same
from support.block_kernels import draw, memref, pack

FLOATS = ["f64", "f32", "f16", "bf16"]
INTEGERS = ["i8", "i16", "i32", "i64"]
# Past one vector of every type, and no multiple of any.
COUNT = 203


def table(element, ops):
    """A kernel with the inputs %a, %b and %c, and an output for each op and its result type."""
    inputs = ", ".join([memref([COUNT], element)] * 3)
    outputs = ", ".join(memref([COUNT], result) for _, result in ops)
    lines = [f"%{name} = fuse.read #fuse.input<{i}> : {element}" for i, name in enumerate("abc")]
    for i, (op, result) in enumerate(ops):
        lines += [f"%{i} = {op}", f"fuse.write %{i}, #fuse.output<{i}> : {result}"]
    body = "\n".join(lines)
    return f"fuse.kernel @table inputs({inputs}) outputs({outputs}) {{ fuse.block {{\n{body}\n}} }}"


def check_table(compile_kernels, element, inputs, rows, compare=assert_same):
    """Each row is an op, its result type and its expected values."""
    expected = [np.asarray(values).astype(DTYPES[result]) for _, result, values in rows]
    kernels = compile_kernels(table(element, [(op, result) for op, result, _ in rows]))
    for row, got, want in zip(rows, kernels.run(inputs, expected).results, expected, strict=True):
        try:
            compare(got, want)
        except AssertionError as error:
            pytest.fail(f"{row[0]}: {error}")


def unsigned(array):
    return array.view(f"u{array.itemsize}")


@pytest.mark.parametrize("t", FLOATS)
def test_exact_float_ops(compile_kernels, rng, t):
    inputs = [draw(rng, [COUNT], t) for _ in range(3)]
    inputs[1][::7] = inputs[0][::7]
    inputs[0][5], inputs[0][6] = np.nan, -np.inf
    a, b, c = (array.astype(np.float64) for array in inputs)
    with np.errstate(invalid="ignore"):
        binary = {
            "arith.addf": a + b,
            "arith.subf": a - b,
            "arith.mulf": a * b,
            "arith.divf": a / b,
            "arith.remf": np.fmod(a, b),
            "arith.maximumf": np.maximum(a, b),
            "arith.minimumf": np.minimum(a, b),
        }
    unary = {
        "arith.negf": -a,
        "math.absf": np.abs(a),
        "math.floor": np.floor(a),
        "math.ceil": np.ceil(a),
        "math.trunc": np.trunc(a),
        "math.roundeven": np.rint(a),
    }
    orders = {"oeq": a == b, "une": a != b, "olt": a < b, "ole": a <= b, "ogt": a > b}
    rows = [(f"{op} %a, %b : {t}", t, values) for op, values in binary.items()]
    rows += [(f"{op} %a : {t}", t, values) for op, values in unary.items()]
    rows += [(f"arith.cmpf {p}, %a, %b : {t}", "i1", values) for p, values in orders.items()]
    rows += [
        (f"math.isnan %a : {t}", "i1", np.isnan(a)),
        (f"math.isinf %a : {t}", "i1", np.isinf(a)),
        (f"arith.select %{len(rows) - 1}, %b, %c : {t}", t, np.where(a > b, b, c)),
        (f"arith.constant -0.5 : {t}", t, np.full(COUNT, -0.5)),
        (f"arith.constant 1.0 : {t}", t, np.ones(COUNT)),
        (f"math.clampf %c to [%{len(rows) + 3}, %{len(rows) + 4}] : {t}", t, np.clip(c, -0.5, 1)),
    ]
    check_table(compile_kernels, t, inputs, rows)


@pytest.mark.parametrize("t", FLOATS)
def test_transcendentals(compile_kernels, rng, t):
    inputs = [rng.uniform(low, 4, COUNT).astype(DTYPES[t]) for low in (-4, 0.1, -4)]
    a, b, c = (array.astype(np.float64) for array in inputs)
    functions = {
        "exp %a": np.exp(a),
        "log %b": np.log(b),
        "log1p %b": np.log1p(b),
        "sqrt %b": np.sqrt(b),
        "sin %a": np.sin(a),
        "cos %a": np.cos(a),
        "tanh %a": np.tanh(a),
        "erf %a": np.vectorize(math.erf)(a),
        "powf %b, %c": b**c,
    }
    rows = [(f"math.{call} : {t}", t, values) for call, values in functions.items()]
    check_table(compile_kernels, t, inputs, rows, assert_close)


@pytest.mark.parametrize("t", INTEGERS)
def test_integer_ops(compile_kernels, rng, t):
    a, b = draw(rng, [COUNT], t), draw(rng, [COUNT], t)
    b[::7] = a[::7]
    b[(b == 0) | (b == -1)] = 3
    c = rng.integers(0, 8 * a.itemsize, COUNT).astype(a.dtype)
    ua, ub, uc = map(unsigned, (a, b, c))
    remainder = np.fmod(a, b)
    binary = {
        "addi %a, %b": a + b,
        "subi %a, %b": a - b,
        "muli %a, %b": a * b,
        "divsi %a, %b": (a - remainder) // b,
        "floordivsi %a, %b": a // b,
        "remsi %a, %b": remainder,
        "divui %a, %b": ua // ub,
        "remui %a, %b": ua % ub,
        "maxsi %a, %b": np.maximum(a, b),
        "minsi %a, %b": np.minimum(a, b),
        "maxui %a, %b": np.maximum(ua, ub),
        "minui %a, %b": np.minimum(ua, ub),
        "andi %a, %b": a & b,
        "ori %a, %b": a | b,
        "xori %a, %b": a ^ b,
        "shli %a, %c": ua << uc,
        "shrsi %a, %c": a >> c,
        "shrui %a, %c": ua >> uc,
    }
    orders = {"eq": a == b, "slt": a < b, "sge": a >= b, "ult": ua < ub, "uge": ua >= ub}
    rows = [(f"arith.{op} : {t}", t, values) for op, values in binary.items()]
    rows += [(f"arith.cmpi {p}, %a, %b : {t}", "i1", values) for p, values in orders.items()]
    rows += [
        (f"arith.select %{len(rows) - 1}, %b, %c : {t}", t, np.where(ua >= ub, b, c)),
        (f"math.absi %a : {t}", t, np.abs(a)),
        (f"math.ipowi %a, %c : {t}", t, a**c),
    ]
    check_table(compile_kernels, t, [a, b, c], rows)


def test_the_carry_of_an_index(compile_kernels, rng):
    a, b = draw(rng, [2, COUNT], "index")
    source = table("index", [("arith.addui_extended %a, %b : index, i1", "i1")])
    carry = unsigned(a + b) < unsigned(a)
    run = compile_kernels(source.replace("%0 =", "%sum, %0 =")).run([a, b, b], [carry])
    assert_same(run.result, carry)


def test_bool_ops(compile_kernels, rng):
    a, b, c = (draw(rng, [COUNT], "i1") for _ in range(3))
    rows = [
        ("arith.andi %a, %b : i1", "i1", a & b),
        ("arith.ori %a, %b : i1", "i1", a | b),
        ("arith.xori %a, %b : i1", "i1", a ^ b),
        ("arith.cmpi eq, %a, %b : i1", "i1", a == b),
        ("arith.select %a, %b, %c : i1", "i1", np.where(a, b, c)),
    ]
    rows += [(f"arith.extui %a : i1 to {t}", t, a) for t in INTEGERS]
    rows += [(f"arith.uitofp %a : i1 to {t}", t, a) for t in FLOATS]
    check_table(compile_kernels, "i1", [a, b, c], rows)


@pytest.mark.parametrize("t", INTEGERS)
def test_casts_from_integers(compile_kernels, rng, t):
    a = draw(rng, [COUNT], t)
    # Small enough that numpy's way to bf16, through f32, rounds once.
    b = rng.integers(-128, 128, COUNT).astype(a.dtype)
    rows = [(f"arith.index_cast %a : {t} to index", "index", a)]
    for other in INTEGERS:
        if DTYPES[other].itemsize < a.itemsize:
            rows.append((f"arith.trunci %a : {t} to {other}", other, a))
        elif other != t:
            rows.append((f"arith.extsi %a : {t} to {other}", other, a))
            rows.append((f"arith.extui %a : {t} to {other}", other, unsigned(a)))
    rows += [(f"arith.sitofp %b : {t} to {other}", other, b) for other in FLOATS]
    rows += [(f"arith.uitofp %a : {t} to {other}", other, unsigned(a)) for other in FLOATS[:2]]
    check_table(compile_kernels, t, [a, b, b], rows)


@pytest.mark.parametrize("t", FLOATS)
def test_casts_from_floats(compile_kernels, rng, t):
    a = rng.uniform(-127, 127, COUNT).astype(np.float32).astype(DTYPES[t])
    b = rng.uniform(0, 254, COUNT).astype(DTYPES[t])
    rows = []
    for other in FLOATS:
        if DTYPES[other].itemsize != a.itemsize:
            op = "extf" if DTYPES[other].itemsize > a.itemsize else "truncf"
            rows.append((f"arith.{op} %a : {t} to {other}", other, a))
    for other in INTEGERS:
        rows.append((f"arith.fptosi %a : {t} to {other}", other, a.astype(np.int64)))
        rows.append((f"arith.fptoui %b : {t} to {other}", other, b.astype(np.int64)))
    check_table(compile_kernels, t, [a, b, b], rows)


GATHERS = """
fuse.kernel @gather inputs(memref<?x?xf16>, memref<?x?xi32>) outputs(memref<?x?xf16>)
    sizes(%columns) {
  fuse.block {
    %narrow = fuse.read #fuse.input<1> : i32
    %j = arith.index_cast %narrow : i32 to index
    %exists = arith.cmpi ult, %j, %columns : index
    cf.assert %exists, "no such column"
    %x = fuse.read #fuse.input<0> at affine_map<(i, k)[j] -> (i, j)> [%j] : f16
    fuse.write %x, #fuse.output<0> : f16
  }
}
fuse.kernel @select inputs(memref<?x24xf16>, memref<?x1xindex>) outputs(memref<?x24xf16>) {
  fuse.block {
    %row = fuse.read #fuse.input<1> : index
    %x = fuse.read #fuse.input<0> at affine_map<(k, j)[i] -> (i, j)> [%row] : f16
    fuse.write %x, #fuse.output<0> : f16
  }
}"""


def test_gather_and_select(compile_kernels, rng):
    kernels = compile_kernels(GATHERS)
    x = draw(rng, [37, 24], "f16")
    columns = rng.integers(0, 24, (37, 9), np.int32)
    expected = np.take_along_axis(x, columns, axis=1)
    assert_same(kernels.run([x, columns], [expected], 24, kernel="gather").result, expected)

    rows = rng.integers(0, 37, (50, 1))
    assert_same(kernels.run([x, rows], [x[rows[:, 0]]], kernel="select").result, x[rows[:, 0]])

    columns[30, 2] = -(2**30)
    with pytest.raises(ToolError, match="no such column"):
        kernels.run([x, columns], [expected], 24, kernel="gather")


CONCATENATIONS = """
#rest = affine_map<(i, j)[n] -> (i, j - n)>
#after = affine_map<(i, j)[n] -> (i, j + n)>
#same = affine_map<(i, j) -> (i, j)>
fuse.kernel @by_reads inputs(memref<?x?xi16>, memref<?x?xi16>) outputs(memref<?x?xi16>)
    sizes(%rows, %left, %right) {
  %columns = affine.apply affine_map<()[a, b] -> (a + b)>()[%left, %right]
  fuse.bind_shape #fuse.input<0> [%rows, %left]
  fuse.bind_shape #fuse.input<1> [%rows, %right]
  fuse.block [%rows, %columns] {
    %j = fuse.index 1
    %is_left = arith.cmpi slt, %j, %left : index
    %x = scf.if %is_left -> i16 {
      %a = fuse.read #fuse.input<0> at #same : i16
      scf.yield %a : i16
    } else {
      %b = fuse.read #fuse.input<1> at #rest [%left] : i16
      scf.yield %b : i16
    }
    fuse.write %x, #fuse.output<0> : i16
  }
}
fuse.kernel @by_writes inputs(memref<?x?xi16>, memref<?x?xi16>) outputs(memref<?x?xi16>)
    sizes(%rows, %left, %right) {
  fuse.block [%rows, %left] {
    %a = fuse.read #fuse.input<0> : i16
    fuse.write %a, #fuse.output<0> at #same : i16
  }
  fuse.block [%rows, %right] {
    %b = fuse.read #fuse.input<1> : i16
    fuse.write %b, #fuse.output<0> at #after [%left] : i16
  }
}"""


def test_concatenate(compile_kernels, rng):
    kernels = compile_kernels(CONCATENATIONS)
    for rows, left, right in ((5, 16, 64), (19, 3, 10), (4, 0, 7)):
        a, b = draw(rng, [rows, left], "i16"), draw(rng, [rows, right], "i16")
        both = np.concatenate([a, b], axis=1)
        for kernel in ("by_reads", "by_writes"):
            assert_same(kernels.run([a, b], [both], rows, left, right, kernel=kernel).result, both)


@pytest.mark.parametrize("bits", [8, 4, 2])
def test_dequantise(compile_kernels, rng, bits):
    per_word = 32 // bits
    source = f"""
    fuse.kernel @dequantise inputs(memref<6x{64 // per_word}xi32>, memref<6x2xf32>)
        outputs(memref<6x64xf32>) {{
      fuse.block {{
        %j = fuse.index 1
        %word = fuse.read #fuse.input<0> at affine_map<(i, j) -> (i, j floordiv {per_word})> : i32
        %scale = fuse.read #fuse.input<1> at affine_map<(i, j) -> (i, j floordiv 32)> : f32
        %above = affine.apply affine_map<(j) -> ({32 - bits} - j mod {per_word} * {bits})>(%j)
        %up = arith.index_cast %above : index to i32
        %down = arith.constant {32 - bits} : i32
        %top = arith.shli %word, %up : i32
        %value = arith.shrsi %top, %down : i32
        %real = arith.sitofp %value : i32 to f32
        %y = arith.mulf %real, %scale : f32
        fuse.write %y, #fuse.output<0> : f32
      }}
    }}"""
    values = rng.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), (6, 64))
    scales = draw(rng, [6, 2], "f32")
    expected = values.astype(np.float32) * scales.repeat(32, axis=1)
    run = compile_kernels(source).run([pack(values, bits, 1), scales], [expected])
    assert_same(run.result, expected)


def test_a_loop_reads_at_its_own_indices(compile_kernels, rng):
    source = """
    fuse.kernel @prefix_sums inputs(memref<?xi32>) outputs(memref<?xi32>) {
      fuse.block {
        %i = fuse.index 0
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %own = fuse.read #fuse.input<0> : i32
        %sum = scf.for %k = %c0 to %i step %c1 iter_args(%so_far = %own) -> i32 {
          %x = fuse.read #fuse.input<0> at affine_map<(i)[k] -> (k)> [%k] : i32
          %next = arith.addi %so_far, %x : i32
          scf.yield %next : i32
        }
        fuse.write %sum, #fuse.output<0> : i32
      }
    }"""
    x = draw(rng, [COUNT], "i32")
    assert_same(compile_kernels(source).run([x], [x]).result, np.cumsum(x, dtype=np.int32))
