"""Products of small whole numbers, which are exact in any order, against numpy."""

import itertools
import random

import numpy as np
import pytest

from support import CHIPS, DTYPES, assert_close, assert_same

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


@pytest.mark.parametrize(
    "seed", [s if s < 12 else pytest.param(s, marks=pytest.mark.slow) for s in range(480)]
)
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
