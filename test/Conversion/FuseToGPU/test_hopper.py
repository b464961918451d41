"""wgmma, TMA, mbarriers and warp scopes, against numpy."""

import re

import numpy as np
import pytest

from support import DTYPES, EXAMPLES_DIR, ToolError, assert_close, assert_same
from support.tile_kernels import (
    Kernel,
    random_bits,
    run_compiled,
    run_kernels,
    shaped,
    shared,
    tile,
    write_module,
)


def product(rng, sizes, element, swizzle, flags="", warps=4, in_registers=False):
    """Adds a * b to c in two halves of K, from the second stage of two rings."""
    m, n, k = sizes
    total = "i32" if element == "i8" else "f32"
    a, b, c = (rng.integers(-99, 99, shape) for shape in ((m, k), (k, n), (m, n)))
    flips = "transpose_lhs" in flags, "transpose_rhs" in flags
    stored = [x.T if flip else x for x, flip in zip((a, b), flips, strict=True)]
    rings = [shared((2, *x.shape), element) for x in stored]
    sums, half = tile((m, n), total), tile((m, k // 2), element)
    body = f"%half = arith.constant {k // 2} : index\n"
    for name, x, ring in zip("ab", stored, rings, strict=True):
        body += f"""%{name}s = fuse.shared_alloc swizzle {swizzle} : {ring}
            fuse.async_copy %{name}[%c0, %c0] to %{name}s[%c1, %c0, %c0] shape {list(x.shape)}
                : ${name} to {ring}\n"""
    body += f"""fuse.async_wait
        %t = fuse.load %c[%c0, %c0] : $c -> {sums}
        %acc0 = fuse.wgmma_init %t : {sums}\n"""
    for step, start in enumerate(("%c0", "%half")):
        along, down = f"[%c1, %c0, {start}]", f"[%c1, {start}, %c0]"
        lhs, kind = f"%as{down if flips[0] else along}", rings[0]
        if in_registers:
            body += f"%lhs{step} = fuse.load {lhs} : {kind} -> {half}\n"
            lhs, kind = f"%lhs{step}", half
        body += f"""%acc{step + 1} = fuse.wgmma {lhs}, %bs{along if flips[1] else down}
            into %acc{step} depth {k // 2} {flags} : {kind}, {rings[1]},
            !fuse.accumulator<{sums}>\n"""
    body += f"""%r = fuse.wgmma_result %acc2 : {sums}
        fuse.store %r, %c[%c0, %c0] : {sums}, $c"""
    arguments = {
        n: np.ascontiguousarray(x, DTYPES[element]) for n, x in zip("ab", stored, strict=True)
    }
    expected = c + ((a % 256) @ (b % 256) if "unsigned" in flags else a @ b)
    arguments["c"] = c.astype(DTYPES[total])
    return Kernel(body, arguments, warps), expected.astype(DTYPES[total])


def check_products(compile_mlir, cases):
    kernels = [kernel for kernel, _ in cases]
    program = compile_mlir(write_module(kernels), chip="sm_90a")
    for outcome, (_, expected) in zip(run_compiled(program, kernels), cases, strict=True):
        assert_same(outcome["c"], expected)
    assert program.stderr == ""


@pytest.mark.parametrize("swizzle", [32, 64, 128])
def test_wgmma_with_operands_either_way_round(compile_mlir, rng, swizzle):
    flags = ["", "transpose_lhs transpose_rhs"]
    check_products(
        compile_mlir,
        [
            product(rng, (128, 128, 64), "f16", swizzle, flags[0], warps=8),
            product(rng, (256, 24, 128), "bf16", swizzle, flags[1], warps=8),
        ],
    )


def test_wgmma_of_other_types(compile_mlir, rng):
    check_products(
        compile_mlir,
        [
            product(rng, (64, 8, 32), "f32", 128, "transpose_rhs"),
            product(rng, (64, 48, 64), "i8", 64, "transpose_rhs"),
            product(rng, (64, 24, 64), "i8", 32, "transpose_rhs unsigned_lhs unsigned_rhs"),
        ],
    )


def test_wgmma_with_its_left_operand_in_registers(compile_mlir, rng):
    check_products(
        compile_mlir,
        [
            product(rng, (128, 32, 64), "f16", 64, in_registers=True),
            product(rng, (128, 16, 16), "f32", 64, "transpose_rhs", warps=8, in_registers=True),
            product(rng, (64, 16, 128), "i8", 128, "transpose_rhs", in_registers=True),
        ],
    )


def through_tma(x, element, shape, swizzle, source=None):
    """Copies the window at (1, -3, 16) of x to (5, 0) of y, in a kernel of one warp."""
    buffer, mbarriers = shared(shape, element), shared((1,), "i64")
    body = f"""%s = fuse.shared_alloc swizzle {swizzle} : {buffer}
        %m = fuse.shared_alloc : {mbarriers}
        %up = arith.constant -3 : index
        %c5 = arith.constant 5 : index
        %c16 = arith.constant 16 : index
        fuse.mbarrier_init %m arrivals 1 : {mbarriers}
        fuse.tma_load %x[%c1, %up, %c16] to %s[%c0, %c0] shape {list(shape)} arrive %m[%c0]
            : $x to {buffer}, {mbarriers}
        fuse.mbarrier_wait %m[%c0] phase %c0 : {mbarriers}
        %t = fuse.load %s[%c0, %c0] : {buffer} -> {tile(shape, element)}
        fuse.store %t, %seen[%c0, %c0] : {tile(shape, element)}, $seen
        fuse.tma_store %s[%c0, %c0] to %y[%c5, %c0] shape {list(shape)} : {buffer} to $y"""
    arguments = {"x": x, "seen": np.ones(shape, x.dtype), "y": np.ones((16, 48), x.dtype)}
    return Kernel(body, arguments, warps=1, types={"x": source} if source else {})


@pytest.mark.parametrize(
    ("element", "swizzle"), [("i8", 32), ("f16", 128), ("f32", 64), ("i64", 128)]
)
def test_tma_clips_on_all_sides(compile_mlir, rng, element, swizzle):
    x = random_bits(rng, (2, 10, 64), element)
    kernel = through_tma(x, element, (16, 64), swizzle, shaped("memref", "???", element))
    (outcome,) = run_kernels(compile_mlir, [kernel])
    window = np.pad(x[1, :, 16:], ((3, 3), (0, 16)))
    assert_same(outcome["seen"], window)
    assert_same(outcome["y"], np.concatenate([np.ones((5, 48), x.dtype), window[:11, :48]]))


def test_a_launch_refuses_strides_that_tma_cannot_take(compile_mlir):
    kernel = through_tma(
        np.zeros((2, 10, 63), np.float16), "f16", (16, 64), 128, "memref<?x?x?xf16>"
    )
    with pytest.raises(ToolError, match="dimension 1 has a stride of 126 bytes"):
        run_kernels(compile_mlir, [kernel])


def test_scopes_have_their_own_layouts_barriers_and_scratch(compile_mlir, rng):
    """One type means other slots in each scope, and both transpose through shared memory."""
    x = random_bits(rng, (2, 96, 32), "i32")
    rows, columns = (tile(s, "i32", "#fuse.strided<4>") for s in ((96, 32), (32, 96)))
    scopes = [
        f"""fuse.warp_scope warps {warps} {{
            %t = fuse.load %x[{index}, %c0, %c0] : $x -> {rows}
            %u = fuse.transpose %t [1, 0] : {rows} to {columns}
            fuse.store %u, %y[{index}, %c0, %c0] : {columns}, $y
        }}"""
        for index, warps in (("%c0", 2), ("%c1", 3))
    ]
    body = f"fuse.warp_specialize {{ {' '.join(scopes)} }}"
    kernel = Kernel(body, {"x": x, "y": np.zeros((2, 32, 96), np.int32)}, warps=5)
    (outcome,) = run_kernels(compile_mlir, [kernel], "sm_80")
    assert_same(outcome["y"], x.transpose(0, 2, 1))
    assert outcome.report["shared_bytes"] == x.nbytes


def hand_over(x):
    """Three warps pass tiles to two through one buffer, and those add them up."""
    buffer, mbarriers, whole = shared((24, 32), "i32"), shared((2,), "i64"), "tensor<24x32xi32>"
    body = f"""%s = fuse.shared_alloc : {buffer}
        %m = fuse.shared_alloc : {mbarriers}
        %n = memref.dim %x, %c0 : $x
        fuse.mbarrier_init %m arrivals 1 : {mbarriers}
        fuse.warp_specialize {{
          fuse.warp_scope warps 3 {{
            scf.for %i = %c0 to %n step %c1 {{
              %t = fuse.load %x[%i, %c0, %c0] : $x -> {whole}
              %before = arith.subi %i, %c1 : index
              fuse.mbarrier_wait %m[%c1] phase %before : {mbarriers}
              fuse.store %t, %s[%c0, %c0] : {whole}, {buffer}
              fuse.mbarrier_arrive %m[%c0] : {mbarriers}
            }}
          }}
          fuse.warp_scope warps 2 {{
            %zero = arith.constant dense<0> : {whole}
            %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> {whole} {{
              fuse.mbarrier_wait %m[%c0] phase %i : {mbarriers}
              %t = fuse.load %s[%c0, %c0] : {buffer} -> {whole}
              fuse.mbarrier_arrive %m[%c1] : {mbarriers}
              %next = arith.addi %acc, %t : {whole}
              scf.yield %next : {whole}
            }}
            fuse.store %sum, %y[%c0, %c0] : {whole}, $y
          }}
        }}"""
    return Kernel(body, {"x": x, "y": np.zeros_like(x[0])}, warps=5)


def test_an_arrival_counts_once_whatever_the_warps(compile_mlir, rng):
    x = random_bits(rng, (5, 24, 32), "i32")
    (outcome,) = run_kernels(compile_mlir, [hand_over(x)])
    assert_same(outcome["y"], x.sum(0, np.int32))


def test_example_of_a_specialised_matmul(compile_mlir, rng):
    program = compile_mlir(EXAMPLES_DIR / "matmul-hopper.mlir", "--report", chip="sm_90a")
    a = rng.normal(size=(130, 256)).astype(np.float16)
    b = rng.normal(size=(256, 512)).astype(np.float16)
    run = program.run(a, b, np.int64(3))
    assert_close(run.result, (a.astype(np.float64) @ b.astype(np.float64)).astype(np.float16))
    assert run.total("shared_bank_conflicts") == 0
    said = program.stdout + program.stderr
    assert "no spills" in said and "warning" not in said and "cast" not in said
    assert "stmatrix" in program.ptx and not re.search(r"(ld|st)\.(shared|global)", program.ptx)


@pytest.mark.parametrize("chip", ["sm_80", "sm_100a"])
def test_wgmma_needs_its_chip(compile_mlir, rng, chip):
    kernel, _ = product(rng, (64, 16, 32), "f16", 32)
    with pytest.raises(
        ToolError, match=rf"program.mlir:\d+:\d+: error: .fuse.wgmma.* not available on {chip}"
    ):
        compile_mlir(write_module([kernel]), chip=chip)
