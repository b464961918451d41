"""Buffers share bytes exactly when their lives allow it, and the values survive."""

import numpy as np
import pytest

from support import assert_same
from support.tile_kernels import Kernel, run_kernels

HELD = "tensor<1024xi32>"
SHARED = "memref<1024xi32, #gpu.address_space<workgroup>>"
BYTES = 4096


def put(value, buffer):
    return f"fuse.store {value}, {buffer}[%c0] : {HELD}, {SHARED}\n"


def take(value, buffer):
    """Reads one element further on, so that elements change threads."""
    return f"{value} = fuse.load {buffer}[%c1] fill(%zero : i32) : {SHARED} -> {HELD}\n"


def shifted(x, times=1):
    return np.pad(x, (0, times))[times:]


def twice_shifted(result):
    return put("%a", "%p") + take("%b", "%p") + put("%b", "%q") + take(result, "%q")


# Each takes %a to %r through %p and %q: the body, the reference, and how many buffers fit in all.
CASES = {
    "one after the other": (twice_shifted("%r"), lambda x: shifted(x, 2), 1),
    "both at once": (
        f"""{twice_shifted("%c")} {take("%d", "%p")} %r = arith.addi %c, %d : {HELD}""",
        lambda x: shifted(x, 2) + shifted(x),
        2,
    ),
    "the arms of a branch": (
        f"""%often = arith.cmpi sgt, %n, %c1 : index
        %r = scf.if %often -> {HELD} {{
          {put("%a", "%p")} {take("%b", "%p")} scf.yield %b : {HELD}
        }} else {{
          {put("%a", "%q")} {take("%b", "%q")} scf.yield %b : {HELD}
        }}""",
        shifted,
        1,
    ),
    "one that a loop reads again": (
        f"""{put("%a", "%p")}
        %r = scf.for %i = %c0 to %n step %c1 iter_args(%t = %a) -> {HELD} {{
          {take("%b", "%p")} {put("%t", "%q")} {take("%c", "%q")}
          %next = arith.addi %b, %c : {HELD}
          scf.yield %next : {HELD}
        }}""",
        lambda x: shifted(x) + shifted(x, 2) + 2 * shifted(x, 3),
        2,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_lives(compile_mlir, rng, case):
    body, reference, count = CASES[case]
    body = f"""%zero = arith.constant 0 : i32
        %p = fuse.shared_alloc : {SHARED}
        %q = fuse.shared_alloc : {SHARED}
        %a = fuse.load %x[%c0] : $x -> {HELD}
        {body}
        fuse.store %r, %y[%c0] : {HELD}, $y"""
    x = rng.integers(-99, 99, 1024, np.int32)
    kernel = Kernel(body, {"x": x, "y": np.zeros_like(x), "n": np.int64(3)}, types={"n": "index"})
    (outcome,) = run_kernels(compile_mlir, [kernel])
    assert_same(outcome["y"], reference(x))
    assert outcome.report["shared_bytes"] == count * BYTES


def test_a_cast_takes_rounds_in_what_other_buffers_leave(compile_mlir, rng):
    """sm_86 gives a block 99 KB, of which the kernel's own buffer takes 96."""
    own = "memref<24576xf32, #gpu.address_space<workgroup>>"
    rows, columns = (f"tensor<64x32xf32, #fuse.tiled<{name}>>" for name in ("wgmma", "mma_acc_1x4"))
    body = f"""%own = fuse.shared_alloc : {own}
        %first = fuse.load %x[%c0, %c0] : $x -> tensor<32xf32>
        fuse.store %first, %own[%c0] : tensor<32xf32>, {own}
        %a = fuse.load %x[%c0, %c0] : $x -> {rows}
        %b = fuse.layout_cast %a : {rows} to {columns}
        fuse.store %b, %y[%c0, %c0] : {columns}, $y
        %kept = fuse.load %own[%c0] : {own} -> tensor<32xf32>
        fuse.store %kept, %z[%c0] : tensor<32xf32>, $z"""
    x = rng.normal(size=(64, 32)).astype(np.float32)
    kernel = Kernel(body, {"x": x, "y": np.zeros_like(x), "z": np.zeros_like(x[0])})
    (outcome,) = run_kernels(compile_mlir, [kernel], "sm_86")
    assert_same(outcome["y"], x)
    assert_same(outcome["z"], x[0])
    assert outcome.report["shared_bytes"] == 98 * 1024
