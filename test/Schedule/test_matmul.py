"""Products of small whole numbers, which are exact in any order, against numpy."""

import itertools
import random
import re

import numpy as np
import pytest

from support import CHIPS, DTYPES, assert_close, assert_same
from support.block_kernels import pack
from support.seeds import seeds

SUMS = {"f16": "f32", "bf16": "f32", "i8": "i32", "f32": "f32", "f64": "f64", "i16": "i32"}
TENSOR_CORE_TYPES = ("f16", "bf16", "i8")
EDGES = [edge + step for edge in (8, 16, 32, 64, 128, 256) for step in (-1, 0, 1)]
ORDERS = list(itertools.product(("mk", "km"), ("kn", "nk"), ("mn", "nm")))


def write_matmul(element, orders, sizes):
    a, b, c = (
        f"tensor<{sizes[rows]}x{sizes[columns]}x{of}>"
        for (rows, columns), of in zip(orders, (element, element, SUMS[element]), strict=True)
    )
    maps = ", ".join(f"affine_map<(m, n, k) -> ({', '.join(order)})>" for order in orders)
    return f"""
    func.func @main(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %y = linalg.contract indexing_maps = [{maps}] ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %y : {c}
    }}"""


def check(program, element, orders, sizes, rng):
    a, b, c = (rng.integers(-8, 9, [sizes[dim] for dim in order]) for order in orders)
    factor, total = DTYPES[element], DTYPES[SUMS[element]]
    run = program.run(a.astype(factor), b.astype(factor), c.astype(total))
    assert_same(run.result, (c + np.einsum("{},{}->{}".format(*orders), a, b)).astype(total))
    return run


@pytest.mark.parametrize("seed", seeds(quick=12, total=480))
def test_static_sizes(compile_mlir, rng, seed):
    choose = random.Random(seed).choice
    element, orders = list(SUMS)[seed // 2 % len(SUMS)], choose(ORDERS)
    sizes = {dim: choose(EDGES) for dim in "mnk"}
    program = compile_mlir(write_matmul(element, orders, sizes), chip=CHIPS[seed % 2])
    run = check(program, element, orders, sizes, rng)
    assert len(run.launches) == 1
    if min(sizes.values()) >= 8:
        assert (run.total("mma_instructions") > 0) == (element in TENSOR_CORE_TYPES)


def test_every_edge_of_dynamic_sizes(compile_mlir, chip, rng):
    orders = ("mk", "nk", "mn")
    program = compile_mlir(write_matmul("f16", orders, dict.fromkeys("mnk", "?")), chip=chip)
    columns = [rng.permutation([0, 1, *EDGES]) for _ in "mnk"]
    for sizes in [*zip(*columns, strict=True), (136, 264, 72), (3, 64, 128)]:
        check(program, "f16", orders, dict(zip("mnk", sizes, strict=True)), rng)


def test_f32_takes_tensor_cores_only_if_allowed(compile_mlir, chip, rng):
    source = write_matmul("f32", ("mk", "kn", "mn"), {"m": 40, "n": 56, "k": 36})
    a, b = rng.uniform(1, 2, (40, 36)).astype("f4"), rng.uniform(1, 2, (36, 56)).astype("f4")
    c = np.zeros((40, 56), "f4")

    def multiply(a, b):
        return (a.astype("f8") @ b.astype("f8")).astype("f4")

    def round_to_tf32(x):
        return ((x.view("u4") + 0x1000) & 0xFFFFE000).view("f4")

    exact = compile_mlir(source, chip=chip).run(a, b, c)
    assert_close(exact.result, multiply(a, b), atol=0, rtol=1e-6)
    assert exact.total("mma_instructions") == 0
    fast = compile_mlir(source, "--allow-tf32", chip=chip).run(a, b, c)
    assert_close(fast.result, multiply(round_to_tf32(a), round_to_tf32(b)), atol=0, rtol=2e-6)
    assert fast.total("mma_instructions") > 0


@pytest.mark.parametrize(
    ("element", "m", "k"), [("f16", 24, 16400), ("f32", 17, 4099), ("i8", "?", 32768)]
)
def test_long_depth_with_few_tiles_is_split(compile_mlir, chip, rng, element, m, k):
    orders, sizes = ("mk", "nk", "mn"), {"m": m, "n": 40, "k": k}
    program = compile_mlir(write_matmul(element, orders, sizes), chip=chip)
    run = check(program, element, orders, sizes | {"m": 5 if m == "?" else m}, rng)
    assert len(run.launches) == 2


def test_split_depends_on_a_dynamic_depth(compile_mlir, rng):
    orders, sizes = ("km", "kn", "mn"), {"m": 20, "n": 24}
    program = compile_mlir(write_matmul("f32", orders, sizes | {"k": "?"}))
    for k, launches in ((0, 1), (100, 1), (2051, 2)):
        assert len(check(program, "f32", orders, sizes | {"k": k}, rng).launches) == launches


@pytest.mark.parametrize("orders", ORDERS[::3], ids="-".join)
def test_persistent_blocks_take_several_tiles(compile_mlir, rng, orders):
    sizes = {"m": 1544, "n": 2952, "k": 72}
    program = compile_mlir(write_matmul("bf16", orders, sizes), chip="sm_90a")
    assert "wgmma" in program.ptx and "cp.async.bulk.tensor" in program.ptx
    (launch,) = check(program, "bf16", orders, sizes, rng).launches
    assert launch["grid"] == [132, 1, 1]


def test_a_tile_of_results_waits_until_the_last_has_left(compile_mlir, rng):
    """With no operand to load into it, the buffer of results is reused in the epilogue."""
    source = """
    !c = tensor<1544x2952xf32>
    func.func @main(%a: tensor<1544x8xf16>, %b: tensor<8x2952xf16>) -> !c {
      %zeros = arith.constant dense<0.0> : !c
      %c = linalg.matmul ins(%a, %b : tensor<1544x8xf16>, tensor<8x2952xf16>)
          outs(%zeros : !c) -> !c
      return %c : !c
    }"""
    a, b = (rng.integers(-8, 9, shape).astype("f4") for shape in ((1544, 8), (8, 2952)))
    run = compile_mlir(source, chip="sm_90a").run(a.astype("f2"), b.astype("f2"))
    assert_close(run.result, a @ b, atol=0, rtol=0)
    assert run.launches[0]["grid"] == [132, 1, 1]


def test_warpgroups_with_an_empty_depth(compile_mlir, rng):
    orders, sizes = ("km", "kn", "mn"), {"m": 256, "n": 2048}
    program = compile_mlir(write_matmul("f16", orders, sizes | {"k": "?"}), chip="sm_90a")
    for k in (0, 1, 65):
        check(program, "f16", orders, sizes | {"k": k}, rng)


@pytest.mark.parametrize("chip", ["sm_86", "sm_89", "sm_100a", "sm_120"])
def test_largest_tiles_fit_every_chip(compile_mlir, chip):
    source = write_matmul("bf16", ORDERS[0], dict.fromkeys("mnk", 4096))
    assert "mma.sync" in compile_mlir(source, chip=chip).ptx


@pytest.mark.parametrize(
    ("real", "word", "bits", "is_signed"),
    [
        ("f16", 8, 4, False),
        ("bf16", 32, 4, True),
        ("bf16", 8, 2, False),
        ("f16", 8, 8, True),
        ("f16", 32, 8, False),
    ],
)
def test_packed_weights_need_no_conversion(compile_mlir, rng, real, word, bits, is_signed):
    m, n, k, count, integer = 9, 40, 512, word // bits, f"i{word}"
    zero_point = 0 if is_signed else 2 ** (bits - 1)
    x_type, y_type = f"tensor<{m}x{k}x{real}>", f"tensor<{m}x{n}xf32>"
    packed_type, weights_type = f"tensor<{n}x{k // count}x{integer}>", f"tensor<{n}x{k}x{real}>"
    source = f"""
    func.func @main(%x: {x_type}, %packed: {packed_type}) -> {y_type} {{
      %weights = tensor.generate {{
      ^bb0(%n: index, %k: index):
        %at = affine.apply affine_map<(k) -> (k floordiv {count})>(%k)
        %above = affine.apply affine_map<(k) -> ({word - bits} - k mod {count} * {bits})>(%k)
        %word = tensor.extract %packed[%n, %at] : {packed_type}
        %up = arith.index_cast %above : index to {integer}
        %down = arith.constant {word - bits} : {integer}
        %top = arith.shli %word, %up : {integer}
        %field = arith.{"shrsi" if is_signed else "shrui"} %top, %down : {integer}
        %zero_point = arith.constant {zero_point} : {integer}
        %centred = arith.subi %field, %zero_point : {integer}
        %weight = arith.sitofp %centred : {integer} to {real}
        tensor.yield %weight : {real}
      }} : {weights_type}
      %zeros = arith.constant dense<0.0> : {y_type}
      %y = linalg.contract indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
          affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
          ins(%x, %weights : {x_type}, {weights_type}) outs(%zeros : {y_type}) -> {y_type}
      return %y : {y_type}
    }}"""
    x = rng.integers(-8, 9, (m, k))
    weights = rng.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), (n, k))
    packed = pack(weights + zero_point, bits, 1, bits * count)
    program = compile_mlir(source)
    run = program.run(x.astype(DTYPES[real]), packed)
    assert_same(run.result, (x @ weights.T).astype(np.float32))
    assert len(run.launches) == 1 and run.total("mma_instructions") > 0
    assert f"cvt.rn.{real}." not in program.ptx


@pytest.mark.parametrize("orders", [("mk", "kn", "mn"), ("km", "kn", "mn"), ("km", "nk", "mn")])
def test_bytes_are_transposed_by_ldmatrix(compile_mlir, rng, orders):
    sizes = {"m": 1552, "n": 1200, "k": 80}
    program = compile_mlir(write_matmul("i8", orders, sizes), chip="sm_80")
    run = check(program, "i8", orders, sizes, rng)
    assert not re.search(r"ld\.shared\.[bsu]8", program.ptx)
    assert run.total("shared_bank_conflicts") == 0


def test_tf32_with_the_depth_outer_has_no_bank_conflicts(compile_mlir, rng):
    orders, sizes = ("km", "kn", "mn"), {"m": 1552, "n": 1200, "k": 40}
    program = compile_mlir(write_matmul("f32", orders, sizes), "--allow-tf32", chip="sm_80")
    assert check(program, "f32", orders, sizes, rng).total("shared_bank_conflicts") == 0


def test_warpgroups_split_a_long_depth(compile_mlir, rng):
    orders, sizes = ("km", "kn", "mn"), {"m": 136, "n": 72, "k": 16424}
    program = compile_mlir(write_matmul("bf16", orders, sizes), chip="sm_90a")
    assert len(check(program, "bf16", orders, sizes, rng).launches) == 2
    assert "wgmma" in program.ptx


def write_residuals(m, n, k, element, count):
    """`count` results, each the last one plus another whole operand."""
    a, b = f"tensor<{m}x{k}xf16>", f"tensor<{k}x{n}xf16>"
    sums, whole = f"tensor<{m}x{n}xf32>", f"tensor<{m}x{n}x{element}>"
    steps = range(1, count + 1)
    additions = "\n".join(f"%y{i} = arith.addf %y{i - 1}, %r{i} : {whole}" for i in steps)
    results = ", ".join([whole] * count)
    return f"""
    func.func @main(%a: {a}, %b: {b}, {", ".join(f"%r{i}: {whole}" for i in steps)})
        -> ({results}) {{
      %zeros = arith.constant dense<0.0> : {sums}
      %y = linalg.matmul ins(%a, %b : {a}, {b}) outs(%zeros : {sums}) -> {sums}
      %y0 = {"tensor.cast" if element == "f32" else "arith.truncf"} %y : {sums} to {whole}
      {additions}
      return {", ".join(f"%y{i}" for i in steps)} : {results}
    }}"""


@pytest.mark.parametrize(("k", "count"), [(24, 1), (200, 1), (72, 2)])
def test_whole_operands_of_an_epilogue_come_by_tma(compile_mlir, rng, k, count):
    m, n = 1544, 2952
    a, b = rng.integers(-2, 3, (m, k)).astype("f2"), rng.integers(-2, 3, (k, n)).astype("f2")
    residuals = rng.integers(-8, 9, (count, m, n)).astype("f2")
    program = compile_mlir(write_residuals(m, n, k, "f16", count), chip="sm_90a")
    run = program.run(a, b, *residuals)
    expected = a.astype("f4") @ b.astype("f4") + residuals.cumsum(axis=0)
    assert_same(np.stack(run.results), expected.astype("f2"))
    assert "ld.global" not in program.ptx


@pytest.mark.parametrize(("element", "count"), [("f32", 1), ("f16", 1), ("f16", 2), ("f32", 3)])
def test_epilogues_stay_in_registers(compile_mlir, chip, element, count):
    source = write_residuals(4008, 4008, 4096, element, count)
    program = compile_mlir(source, "--report", chip=chip)
    report = program.stdout
    assert "in 1 kernel(s)" in report and "warning" not in program.stderr
    # ptxas gives up a register or two of its own accord, if one more block then fits.
    assert re.search(r"registers +\d+, (no spills|[48] bytes of spills)", report), report
