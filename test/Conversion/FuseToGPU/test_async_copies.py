"""Asynchronous copies and swizzled buffers, against numpy."""

import re

import numpy as np
import pytest

from support import DTYPES, ToolError, assert_same
from support.layouts import random_tiled
from support.tile_kernels import (
    Kernel,
    random_bits,
    run_compiled,
    run_kernels,
    shared,
    tile,
    write_module,
)


def window(x, row, column, shape):
    """With zeros outside `x`."""
    margin = 256
    row, column = row + margin, column + margin
    return np.pad(x, margin)[row : row + shape[0], column : column + shape[1]]


def run(compile_mlir, kernels):
    program = compile_mlir(write_module(kernels), chip="sm_80")
    sizes = re.findall(r"cp\.async\.c[ag]\S+\s+\[.*?\], \[.*?\], (\d+)", program.ptx)
    return run_compiled(program, kernels), set(map(int, sizes))


def copy_window(x, element, shape, row, column, swizzle=0, clauses="", warps=4):
    """The column is a constant, and the row known only when the kernel runs."""
    ring, whole = shared((2, *shape), element), tile(shape, element)
    body = f"""%column = arith.constant {column} : index
        %s = fuse.shared_alloc swizzle {swizzle} : {ring}
        fuse.async_copy %x[%row, %column] to %s[%c1, %c0, %c0] shape {list(shape)} {clauses}
            : $x to {ring}
        fuse.async_wait
        %t = fuse.load %s[%c1, %c0, %c0] : {ring} -> {whole}
        fuse.store %t, %y[%c0, %c0] : {whole}, $y"""
    arguments = {"x": x, "y": np.ones(shape, x.dtype), "row": np.int64(row)}
    return Kernel(body, arguments, warps, types={"row": "index"})


@pytest.mark.parametrize(
    ("element", "columns", "column", "sizes"),
    [
        ("f16", 40, 16, {16}),
        ("f16", 40, -8, {16}),
        ("f16", 36, 16, {8}),
        ("i8", 44, 20, {4}),
        ("f64", 41, -3, {8}),
        ("f16", 41, 16, set()),
        ("i8", 40, -1, set()),
    ],
)
def test_copies_are_clipped_and_as_wide_as_alignment_allows(
    compile_mlir, rng, element, columns, column, sizes
):
    x = random_bits(rng, (20, columns), element)
    places = [((32, 32), -5, 32, 4), ((8, 32), 15, 0, 3), ((5, 48), 3, 0, 1)]
    kernels = [copy_window(x, element, s, r, column, z, warps=w) for s, r, z, w in places]
    outcomes, used = run(compile_mlir, kernels)
    for outcome, (shape, row, _, _) in zip(outcomes, places, strict=True):
        assert_same(outcome["y"], window(x, row, column, shape))
    assert used == sizes


def test_a_row_may_end_within_a_copy(compile_mlir, rng):
    x = random_bits(rng, (1, 21), "f16")
    (outcome,), used = run(compile_mlir, [copy_window(x, "f16", (1, 64), 0, 8, 0, "align 16")])
    assert_same(outcome["y"], window(x, 0, 8, (1, 64)))
    assert used == {16}


@pytest.mark.parametrize(
    ("element", "length", "align", "sizes"),
    [("f16", 8, 16, {16}), ("f32", 8, 16, {16}), ("f32", 1, 0, {4}), ("f16", 4, 0, set())],
)
def test_gather(compile_mlir, rng, element, length, align, sizes):
    runs, shape = (24, 32 // length), (24, 32)
    step = max(align // DTYPES[element].itemsize, 1)
    x = random_bits(rng, (512,), element)
    on = rng.random(runs) < 0.8
    starts = rng.integers(0, 500 // step - 1, runs, np.int32) * step
    expected = np.where(on[..., None], x[starts[..., None] + np.arange(length)], x.dtype.type(0))
    starts[~on] = -(2**30)
    buffer, whole = shared(shape, element), tile(shape, element)
    kernels = []
    for layout in (None, random_tiled(rng, runs, 4)):
        offsets, mask = tile(runs, "i32", layout), tile(runs, "i1")
        body = f"""%o = fuse.load %starts[%c0, %c0] : $starts -> {offsets}
            %m = fuse.load %on[%c0, %c0] : $on -> {mask}
            %s = fuse.shared_alloc swizzle 64 : {buffer}
            fuse.async_gather %x[%o] mask %m length {length} align {align} to %s[%c0, %c0]
                : $x, {offsets}, {mask} to {buffer}
            fuse.async_wait
            %t = fuse.load %s[%c0, %c0] : {buffer} -> {whole}
            fuse.store %t, %y[%c0, %c0] : {whole}, $y"""
        kernels.append(
            Kernel(body, {"x": x, "starts": starts, "on": on, "y": np.ones(shape, x.dtype)})
        )
    outcomes, used = run(compile_mlir, kernels)
    for outcome in outcomes:
        assert_same(outcome["y"], expected.reshape(shape))
    assert used == sizes


@pytest.mark.parametrize("swizzle", [32, 64, 128])
def test_every_access_sees_through_a_swizzle(compile_mlir, rng, swizzle):
    x = random_bits(rng, (16, 128), "i16")
    picks = rng.integers(0, x.size, 128, np.int32)
    buffer = shared(x.shape, "i16")
    whole, part = (tile(s, "i16", random_tiled(rng, s, 4)) for s in (x.shape, (8, 96)))
    body = f"""%s = fuse.shared_alloc swizzle {swizzle} : {buffer}
        %t = fuse.load %x[%c0, %c0] : $x -> {whole}
        fuse.store %t, %s[%c0, %c0] : {whole}, {buffer}
        %zero = arith.constant 0 : i16
        %part = fuse.load %s[%row, %column] fill(%zero : i16) : {buffer} -> {part}
        fuse.store %part, %window[%c0, %c0] : {part}, $window
        %o = fuse.load %picks[%c0] : $picks -> tensor<128xi32>
        %g = fuse.gather %s[%o] : {buffer}, tensor<128xi32> -> tensor<128xi16>
        fuse.store %g, %gathered[%c0] : tensor<128xi16>, $gathered
        %one = memref.load %s[%row, %row] : {buffer}
        memref.store %one, %scalar[%c0] : $scalar
        %raw = fuse.inline(%s : {buffer}) -> tensor<128xi16, #fuse.strided<1>> {{
        ^bb0(%b: {buffer}):
          %start = memref.extract_aligned_pointer_as_index %b : {buffer} -> index
          %base = arith.index_cast %start : index to i32
          %thread = nvvm.read.ptx.sreg.tid.x : i32
          %apart = arith.constant 30 : i32
          %offset = arith.muli %thread, %apart : i32
          %address = arith.addi %base, %offset : i32
          %pointer = llvm.inttoptr %address : i32 to !llvm.ptr<3>
          %mine = llvm.load %pointer : !llvm.ptr<3> -> vector<1xi16>
          %all = fuse.pack %mine : vector<1xi16> to tensor<128xi16, #fuse.strided<1>>
          fuse.yield %all : tensor<128xi16, #fuse.strided<1>>
        }}
        fuse.store %raw, %bytes[%c0] : tensor<128xi16, #fuse.strided<1>>, $bytes"""
    shapes = {"window": (8, 96), "gathered": 128, "scalar": 1, "bytes": 128}
    arguments = {"x": x, "picks": picks} | {n: np.ones(s, np.int16) for n, s in shapes.items()}
    arguments |= {"row": np.int64(11), "column": np.int64(-13)}
    kernel = Kernel(body, arguments, types={"row": "index", "column": "index"})
    (outcome,) = run_kernels(compile_mlir, [kernel])
    assert_same(outcome["window"], window(x, 11, -13, (8, 96)))
    assert_same(outcome["gathered"], x.reshape(-1)[picks])
    assert_same(outcome["scalar"], x[11, 11:12])
    panels = x.reshape(16, -1, swizzle // 2).transpose(1, 0, 2).reshape(-1)
    address = 30 * np.arange(128)
    assert_same(outcome["bytes"], panels[(address ^ (address >> 7) % (swizzle // 16) << 4) // 2])


def test_a_wait_that_keeps_a_group_does_not_cover_it(compile_mlir, rng):
    x = random_bits(rng, (32, 32), "f32")
    kernel = copy_window(x, "f32", x.shape, 0, 0)
    body = kernel.body.replace("fuse.async_wait", "fuse.async_commit\nfuse.async_wait keep 1")
    with pytest.raises(ToolError, match="missing wait"):
        run_kernels(compile_mlir, [Kernel(body, kernel.arguments, types=kernel.types)])


@pytest.mark.parametrize(("wait", "buffers"), [("fuse.async_wait", 1), ("", 2)])
def test_a_copy_in_flight_keeps_its_bytes(compile_mlir, rng, wait, buffers):
    x = random_bits(rng, (64, 64), "i32")
    buffer, whole = shared(x.shape, "i32"), tile(x.shape, "i32")
    body = f"""%unread = fuse.shared_alloc : {buffer}
        fuse.async_copy %x[%c1, %c0] to %unread[%c0, %c0] shape [64, 64] : $x to {buffer}
        {wait}
        %s = fuse.shared_alloc swizzle 128 : {buffer}
        fuse.async_copy %x[%c0, %c0] to %s[%c0, %c0] shape [64, 64] : $x to {buffer}
        fuse.async_wait
        %t = fuse.load %s[%c0, %c0] : {buffer} -> {whole}
        fuse.store %t, %y[%c0, %c0] : {whole}, $y"""
    (outcome,) = run_kernels(compile_mlir, [Kernel(body, {"x": x, "y": np.zeros_like(x)})])
    assert_same(outcome["y"], x)
    assert outcome.report["shared_bytes"] == buffers * x.nbytes
