"""fuse.dot against numpy: on tensor cores and off them, with operands from anywhere."""

import re

import numpy as np
import pytest

from support import DTYPES, EXAMPLES_DIR, assert_close, assert_same
from support.layouts import named_layouts, random_tiled
from support.seeds import seeds
from support.tile_kernels import (
    Kernel,
    run_compiled,
    run_kernels,
    shared,
    tile,
    write_module,
)


def whole_numbers(rng, shape, element):
    """Their products and sums are exact, so a result has to match in every bit."""
    if element.startswith("i"):
        limits = np.iinfo(DTYPES[element])
        return rng.integers(limits.min, limits.max, shape, DTYPES[element], endpoint=True)
    return rng.integers(-30, 31, shape).astype(DTYPES[element])


def operand(name, shape, element, swizzle, transposed, layout):
    """Defines %name.t. A swizzle, even of 0, sends it through shared memory."""
    stored = shape[::-1] if transposed else shape
    text, source, kind = "", f"%{name}", f"${name}"
    if swizzle is not None:
        source, kind = f"%{name}.s", shared(stored, element)
        text = f"""{source} = fuse.shared_alloc swizzle {swizzle} : {kind}
            fuse.async_copy %{name}[%c0, %c0] to {source}[%c0, %c0] shape {list(stored)}
                : ${name} to {kind}
            fuse.async_wait\n"""
    load = f"fuse.load {source}[%c0, %c0] : {kind} ->"
    if not transposed:
        return f"{text}%{name}.t = {load} {tile(shape, element, layout)}"
    return f"""{text}%{name}.l = {load} {tile(stored, element)}
        %{name}.t = fuse.transpose %{name}.l [1, 0]
            : {tile(stored, element)} to {tile(shape, element, layout)}"""


def product(
    rng,
    sizes,
    element="f16",
    total="f32",
    *,
    warps=4,
    flags="",
    swizzles=(None, None),
    transposed=(False, False),
    layouts=(None,) * 4,
):
    """A kernel that adds a * b to c, and what c then is."""
    m, n, k = sizes
    a, b = whole_numbers(rng, (m, k), element), whole_numbers(rng, (k, n), element)
    c = whole_numbers(rng, (m, n), total)
    lhs, rhs = tile((m, k), element, layouts[0]), tile((k, n), element, layouts[1])
    acc, result = tile((m, n), total, layouts[2]), tile((m, n), total, layouts[3])
    body = f"""{operand("a", (m, k), element, swizzles[0], transposed[0], layouts[0])}
        {operand("b", (k, n), element, swizzles[1], transposed[1], layouts[1])}
        %acc = fuse.load %c[%c0, %c0] : $c -> {acc}
        %d = fuse.dot %a.t, %b.t into %acc {flags} : {lhs}, {rhs}, {acc} -> {result}
        fuse.store %d, %out[%c0, %c0] : {result}, $out"""
    stored = [
        np.ascontiguousarray(x.T if t else x) for x, t in zip((a, b), transposed, strict=True)
    ]
    wide = [
        (x.view(f"u{x.itemsize}") if f"unsigned_{side}" in flags else x).astype(c.dtype)
        for x, side in ((a, "lhs"), (b, "rhs"))
    ]
    arguments = {"a": stored[0], "b": stored[1], "c": c, "out": np.zeros_like(c)}
    return Kernel(body, arguments, warps), c + wide[0] @ wide[1]


def check(compile_mlir, cases, chip="sm_80"):
    kernels = [kernel for kernel, _ in cases]
    program = compile_mlir(write_module(kernels), chip=chip)
    outcomes = run_compiled(program, kernels)
    for outcome, (_, expected) in zip(outcomes, cases, strict=True):
        assert_same(outcome["out"], expected)
    return program, outcomes


@pytest.mark.parametrize(
    ("element", "total", "flags", "instruction"),
    [
        ("f16", "f32", "", "m16n8k16.row.col.f32.f16.f16.f32"),
        ("bf16", "f32", "", "m16n8k16.row.col.f32.bf16.bf16.f32"),
        ("f32", "f32", "tf32", "m16n8k8.row.col.f32.tf32.tf32.f32"),
        ("i8", "i32", "", "m16n8k32.row.col.s32.s8.s8.s32"),
        ("i8", "i32", "unsigned_lhs", "m16n8k32.row.col.s32.u8.s8.s32"),
        ("i8", "i32", "unsigned_rhs", "m16n8k32.row.col.s32.s8.u8.s32"),
    ],
)
def test_tensor_cores_fed_by_ldmatrix(compile_mlir, rng, element, total, flags, instruction):
    k = 64 // DTYPES[element].itemsize
    case = product(
        rng, (32, 32, k), element, total, flags=flags, swizzles=(64, 64), transposed=(False, True)
    )
    program, (outcome,) = check(compile_mlir, [case])
    assert set(re.findall(r"mma\.sync\.aligned\.(\S+)", program.ptx)) == {instruction}
    assert outcome.report["mma_instructions"] == 2 * 4 * 2
    assert outcome.report["shared_bank_conflicts"] == 0
    assert "ld.shared" not in program.ptx and "ldmatrix" in program.ptx


def through_shared(rng, side, swizzle, transposed):
    """Pins keep inference from casting the accumulator, or from going round the conflicts."""
    names = "mma_lhs_16bit_1x1", "mma_rhs_16bit_1x1", "mma_acc_1x1", "mma_acc_1x1"
    layouts = [f"#fuse.tiled<{name}>" for name in names]
    options = {"swizzles": (swizzle,) * 2, "transposed": (transposed,) * 2, "layouts": layouts}
    return product(rng, (side,) * 3, warps=1, **options)


@pytest.mark.parametrize("swizzle", [32, 64, 128])
def test_either_operand_transposed_has_no_bank_conflicts(compile_mlir, rng, swizzle):
    cases = [through_shared(rng, swizzle // 2, swizzle, flip) for flip in (False, True)]
    program, outcomes = check(compile_mlir, cases)
    assert [outcome.report["shared_bank_conflicts"] for outcome in outcomes] == [0, 0]
    loads = set(re.findall(r"ldmatrix\S*?(x\d(?:\.trans)?)|ld\.shared", program.ptx))
    assert loads == {"x4", "x4.trans"}


def test_without_a_swizzle_the_same_loads_conflict(compile_mlir, rng):
    _, (outcome,) = check(compile_mlir, [through_shared(rng, 32, 0, transposed=False)])
    assert outcome.report["shared_bank_conflicts"] > 0


def test_fused_multiply_adds_for_all_other_products(compile_mlir, rng):
    cases = [
        product(rng, (32, 32, 8), "f32", "f32", swizzles=(32, 128)),
        product(rng, (16, 32, 4), "f64", "f64"),
        product(rng, (16, 8, 3), "f32", "f64", warps=1),
        product(rng, (5, 7, 3), "bf16", "f32", warps=3),
        product(rng, (16, 8, 8), "f16", "f32"),
        product(rng, (1, 1, 1), "i64", "i64"),
        product(rng, (8, 16, 5), "i16", "i32", flags="unsigned_rhs"),
        product(rng, (8, 16, 5), "i8", "i64", flags="unsigned_lhs"),
    ]
    program, _ = check(compile_mlir, cases)
    assert "mma" not in program.ptx and "fma.rn.f64" in program.ptx


def test_f32_is_rounded_to_tf32_only_on_request(compile_mlir, rng):
    kernels = [product(rng, (16, 8, 8), "f32", flags=f, warps=1)[0] for f in ("", "tf32")]
    a = rng.normal(size=(16, 8)).astype(np.float32)
    for kernel in kernels:
        kernel.arguments.update(a=a, b=np.eye(8, dtype=np.float32), c=np.zeros_like(a))
    exact, rounded = run_kernels(compile_mlir, kernels)
    assert_same(exact["out"], a)
    assert_same(rounded["out"], ((a.view(np.uint32) + 0x1000) >> 13 << 13).view(np.float32))


def random_product(rng):
    element, total, flags = [
        ("f16", "f32", ""),
        ("bf16", "f32", ""),
        ("f32", "f32", "tf32"),
        ("i8", "i32", ""),
        ("f32", "f32", ""),
    ][rng.integers(5)]
    size = DTYPES[element].itemsize
    warps = int(rng.choice([1, 2, 3, 4, 6, 8]))
    m, n, k = (int(unit * rng.integers(1, 4)) for unit in (16, 8, 32 // size))
    if (element, flags) == ("f32", ""):
        m, k = m // 2, 8
    transposed = tuple(rng.random(2) < 0.5)
    swizzles = []
    for shape, flip in zip(((m, k), (k, n)), transposed, strict=True):
        fits = [s for s in (32, 64, 128) if shape[not flip] * size % s == 0]
        swizzles.append(rng.choice([None, 0, *fits]))
    shapes = (m, k), (k, n), (m, n), (m, n)
    layouts = [random_tiled(rng, s, warps) if rng.random() < 0.25 else None for s in shapes]
    options = {"swizzles": swizzles, "transposed": transposed, "layouts": layouts}
    return product(rng, (m, n, k), element, total, warps=warps, flags=flags, **options)


@pytest.mark.parametrize("seed", seeds(quick=1, total=20))
def test_any_sizes_warps_and_pins(compile_mlir, seed):
    rng = np.random.default_rng(seed)
    check(compile_mlir, [random_product(rng) for _ in range(10)], ("sm_90a", "sm_80")[seed % 2])


def test_named_layouts_need_no_cast(compile_mlir, rng):
    names = "mma_lhs_16bit_2x2", "mma_rhs_16bit_2x2", "mma_acc_2x2", "mma_acc_2x2"
    layouts = [named_layouts()[name] for name in names]
    program, _ = check(compile_mlir, [product(rng, (64, 32, 32), layouts=layouts)])
    assert not re.search(r"shfl|\.shared", program.ptx)


def test_a_product_feeds_the_next_from_registers(compile_mlir, rng):
    """As attention does: the scores are reduced along their rows, and become an operand."""
    body = """%zero = arith.constant dense<0.0> : !f
        %qs = fuse.shared_alloc swizzle 128 : !s
        fuse.async_copy %q[%c0, %c0] to %qs[%c0, %c0] shape [64, 64] : $q to !s
        %ks = fuse.shared_alloc swizzle 128 : !s
        fuse.async_copy %k[%c0, %c0] to %ks[%c0, %c0] shape [64, 64] : $k to !s
        fuse.async_wait
        %qt = fuse.load %qs[%c0, %c0] : !s -> !h
        %v = fuse.load %ks[%c0, %c0] : !s -> !h
        %kl = fuse.load %ks[%c0, %c0] : !s -> !h
        %kt = fuse.transpose %kl [1, 0] : !h to !h
        %s = fuse.dot %qt, %kt into %zero : !h, !h, !f -> !f
        %top = fuse.multi_reduce <maximumf> %s dims [1] : (!f) -> tensor<64xf32>
        %column = fuse.reshape %top : tensor<64xf32> to tensor<64x1xf32>
        %tops = fuse.broadcast %column : tensor<64x1xf32> to !f
        %low = arith.subf %s, %tops : !f
        %p = arith.truncf %low : !f to !h
        %o = fuse.dot %p, %v into %zero : !h, !h, !f -> !o
        fuse.store %o, %out[%c0, %c0] : !o, $out"""
    types = {"h": "tensor<64x64xf16>", "f": "tensor<64x64xf32>"}
    types["o"] = tile((64, 64), "f32", "#fuse.tiled<mma_acc_4x1>")
    types["s"] = shared((64, 64), "f16")
    body = re.sub(r"!(\w)", lambda alias: types[alias[1]], body)
    q, k = rng.integers(-3, 4, (2, 64, 64)).astype(np.float32)
    scores = q @ k.T
    arguments = {"q": q.astype(np.float16), "k": k.astype(np.float16), "out": np.zeros_like(q)}
    case = Kernel(body, arguments), (scores - scores.max(1, keepdims=True)) @ k
    program, (outcome,) = check(compile_mlir, [case])
    assert outcome.barriers == 1 and "st.shared" not in program.ptx


def test_example_of_a_pipelined_matmul(compile_mlir, rng, chip):
    program = compile_mlir(EXAMPLES_DIR / "matmul.mlir", "--report", chip=chip)
    a = rng.normal(size=(130, 256)).astype(np.float16)
    b = rng.normal(size=(256, 384)).astype(np.float16)
    run = program.run(a, b)
    assert_close(run.result, (a.astype(np.float64) @ b.astype(np.float64)).astype(np.float16))
    assert run.total("shared_bank_conflicts") == 0 and "no spills" in program.stdout
    (loop,) = [block for block in program.ptx.split("$L__BB") if "mma.sync" in block]
    wanted = {"mma.sync": 64, "ldmatrix": 16, "cp.async.cg": 8, "bar.sync": 1, "ld.shared": 0}
    assert {name: loop.count(name) for name in wanted} == wanted
