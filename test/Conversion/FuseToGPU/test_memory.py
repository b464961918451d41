"""Windows, gathers and scatters. The simulator faults on any access outside a buffer."""

import re

import numpy as np
import pytest

from support import assert_same
from support.layouts import Strided, by_rows, named_layouts, random_tiled
from support.tile_kernels import (
    Kernel,
    random_bits,
    run_compiled,
    run_kernels,
    shaped,
    tile,
    write_module,
)

ELEMENTS = ["i1", "i8", "f16", "f32", "i64"]


def overlap(buffer_shape, offsets, shape):
    """The slices of the buffer and of the tile that a window has in common."""
    spans = [
        (max(at, 0), max(min(at + size, limit), at, 0), at)
        for limit, at, size in zip(buffer_shape, offsets, shape, strict=True)
    ]
    return tuple(slice(a, b) for a, b, _ in spans), tuple(
        slice(a - at, b - at) for a, b, at in spans
    )


def window_kernel(x, offsets, shape, element, layout, promise="", dynamic=True):
    """Loads a window of x into `seen`, and stores it to the same window of y."""
    held = tile(shape, element, layout)
    body = f"""
        %t = fuse.load %x[%i, %j] fill(%fill : {element}) {promise} : $x -> {held}
        fuse.store %t, %seen[%c0, %c0] : {held}, $seen
        fuse.store %t, %y[%i, %j] {promise} : {held}, $y"""
    i, j = map(np.int64, offsets)
    arguments = {"x": x, "y": np.zeros_like(x), "seen": np.zeros(shape, x.dtype)}
    arguments |= {"i": i, "j": j, "fill": x.dtype.type(7)}
    buffer = shaped("memref", ("?", "?") if dynamic else x.shape, element)
    return Kernel(body, arguments, types={"x": buffer, "y": buffer, "i": "index", "j": "index"})


def check_window(kernel, outcome):
    x, seen = kernel.arguments["x"], np.full_like(outcome["seen"], 7)
    offsets = int(kernel.arguments["i"]), int(kernel.arguments["j"])
    in_buffer, in_tile = overlap(x.shape, offsets, seen.shape)
    y = np.zeros_like(x)
    y[in_buffer] = seen[in_tile] = x[in_buffer]
    assert_same(outcome["seen"], seen)
    assert_same(outcome["y"], y)


@pytest.mark.parametrize("element", ELEMENTS)
def test_windows_are_clipped_on_both_sides(compile_mlir, rng, element):
    x = random_bits(rng, (37, 29), element)
    places = [(0, 0), (-5, -3), (30, 17), (-3, 20), (2**40, 0), (4, -(2**63)), (-64, 29)]
    layouts = [None, Strided(4), Strided(3), named_layouts()["wgmma"]]
    layouts += [random_tiled(rng, (64, 24), 4) for _ in range(3)]
    kernels = [
        window_kernel(x, at, (64, 24), element, layout, dynamic=bool(rng.integers(2)))
        for at, layout in zip(places, rng.permutation(layouts), strict=True)
    ]
    for kernel, outcome in zip(kernels, run_kernels(compile_mlir, kernels), strict=True):
        check_window(kernel, outcome)


@pytest.mark.parametrize("element", ELEMENTS)
def test_odd_rows_keep_wide_accesses(compile_mlir, rng, element):
    """One row of odd length: all runs are aligned, and only the last is cut."""
    x = random_bits(rng, (1, 2043), element)
    run = 16 // x.itemsize
    kernels = [
        window_kernel(x, (0, at), (1, 2048), element, Strided(run), "align 16") for at in (0, -16)
    ]
    outcomes = run_kernels(compile_mlir, kernels, "sm_80")
    for kernel, outcome in zip(kernels, outcomes, strict=True):
        check_window(kernel, outcome)
    # Whole runs take one request a warp; the cut one takes one for each element.
    assert outcomes[0].report["global_load_requests"] == 2048 // (32 * run) + 2043 % run


def test_alignment_follows_from_types_and_offsets(compile_mlir, rng):
    held = tile((16, 64), "f16", Strided(8))
    body = f"""
        %block = gpu.block_id x
        %c16 = arith.constant 16 : index
        %row = arith.muli %block, %c16 : index
        %t = fuse.load %x[%c1, %row, %c16] : $x -> {held}
        fuse.store %t, %y[%row, %c0] : {held}, $y"""
    x = random_bits(rng, (2, 40, 80), "f16")
    types = {"x": "memref<?x?x80xf16>", "y": "memref<?x64xf16>"}
    kernels = [Kernel(body, {"x": x, "y": np.zeros((40, 64), x.dtype)}, blocks=3, types=types)]
    program = compile_mlir(write_module(kernels))
    assert_same(run_compiled(program, kernels)[0]["y"], x[1, :, 16:])
    assert re.findall(r"(?:ld|st)\.global\S*", program.ptx) == [
        "ld.global.nc.v4.b32",
        "st.global.v4.b32",
    ]
    assert " bra" not in program.ptx


def test_strided_buffers(compile_mlir, rng):
    """A column-major view with an offset, and one that runs backwards."""
    views = [
        "memref<32x16xf32, strided<[1, 40], offset: 4>>",
        "memref<?x16xf32, strided<[?, ?], offset: ?>>",
    ]
    source = f"""
    fuse.tile_kernel @add(%a: {views[0]}, %b: {views[1]}, %y: memref<32x16xf32>) warps 2 {{
      %c0 = arith.constant 0 : index
      %s = fuse.load %a[%c0, %c0] : {views[0]} -> tensor<32x16xf32>
      %t = fuse.load %b[%c0, %c0] : {views[1]} -> tensor<32x16xf32>
      %sum = arith.addf %s, %t : tensor<32x16xf32>
      fuse.store %sum, %y[%c0, %c0] : tensor<32x16xf32>, memref<32x16xf32>
    }}
    func.func @run(%x: memref<1024xf32>, %y: memref<32x16xf32>, %rows: index, %step: index) {{
      %one = arith.constant 1 : index
      %last = arith.constant 1000 : index
      %a = memref.reinterpret_cast %x to offset: [4], sizes: [32, 16], strides: [1, 40]
          : memref<1024xf32> to {views[0]}
      %b = memref.reinterpret_cast %x to offset: [%last], sizes: [%rows, 16], strides: [%step, %one]
          : memref<1024xf32> to {views[1]}
      fuse.launch @add grid(%one) ins(%a, %b : {views[0]}, {views[1]}) outs(%y : memref<32x16xf32>)
      return
    }}"""
    x = rng.normal(size=1024).astype(np.float32)
    run = compile_mlir(source).run(x, np.zeros((32, 16), np.float32), np.int64(32), np.int64(-20))
    rows, columns = np.indices((32, 16))
    assert_same(run.results[1], x[4 + rows + 40 * columns] + x[1000 - 20 * rows + columns])


@pytest.mark.parametrize("element", ELEMENTS)
@pytest.mark.parametrize("masked", ["runs", "elements"])
def test_masked_gather_and_scatter(compile_mlir, rng, element, masked):
    x = random_bits(rng, (96 * 16,), element)
    kernels = []
    for index, layout in [("i32", None), ("i64", None), ("i32", random_tiled(rng, (96, 16), 4))]:
        mask = rng.random((96, 1 if masked == "runs" else 16)) < 0.9
        mask[::7] = False
        starts = np.where(mask.any(1), 16 * rng.permutation(96), -(2**30))[:, None]
        held, on, at = tile((96, 16), element, layout), tile(mask.shape, "i1"), tile((96, 1), index)
        access = "[%starts] mask %mask run 1 align 16 order [1, 0]"
        body = f"""
            %starts = fuse.load %at[%c0, %c0] : $at -> {at}
            %mask = fuse.load %on[%c0, %c0] : $on -> {on}
            %t = fuse.gather %x{access} : $x, {at}, {on} -> {held}
            fuse.scatter %t, %y{access} : {held}, $y, {at}, {on}
            %all = fuse.broadcast %mask : {on} to {tile((96, 16), "i1", layout)}
            %blank = fuse.load %seen[%c0, %c0] : $seen -> {held}
            %kept = arith.select %all, %t, %blank : {tile((96, 16), "i1", layout)}, {held}
            fuse.store %kept, %seen[%c0, %c0] : {held}, $seen"""
        buffers = {"x": x, "y": np.zeros_like(x), "seen": np.zeros((96, 16), x.dtype)}
        kernels.append(Kernel(body, buffers | {"at": starts.astype(f"int{index[1:]}"), "on": mask}))
    for outcome in run_kernels(compile_mlir, kernels):
        on = np.broadcast_to(outcome["on"], (96, 16))
        touched = (outcome["at"] + np.arange(16))[on]
        assert_same(outcome["seen"][on], x[touched])
        assert_same(outcome["y"], np.where(np.isin(np.arange(x.size), touched), x, x.dtype.type(0)))


@pytest.mark.parametrize("index", ["i32", "i64"])
def test_constant_parts_of_offsets_join_the_instructions(compile_mlir, rng, index):
    """Reads backwards, and writes forwards, from one address each."""
    at, on = tile((512, 1), index), tile((512, 1), "i1")
    body = f"""
        %run = fuse.iota 0 : {at}
        %four = arith.constant dense<4> : {at}
        %forwards = arith.muli %run, %four overflow<nsw> : {at}
        %end = fuse.splat %last : {at}
        %backwards = arith.subi %end, %forwards overflow<nsw> : {at}
        %inside = arith.cmpi sle, %forwards, %end : {at}
        %t = fuse.gather %x[%backwards] mask %inside run 1 align 16 order [1, 0]
            : $x, {at}, {on} -> tensor<512x4xf32>
        fuse.scatter %t, %y[%forwards] mask %inside run 1 align 16 order [1, 0]
            : tensor<512x4xf32>, $y, {at}, {on}"""
    x = random_bits(rng, (300, 4), "f32")
    last = np.dtype(f"int{index[1:]}").type(x.size - 4)
    kernels = [Kernel(body, {"x": x, "y": np.zeros_like(x), "last": last})]
    program = compile_mlir(write_module(kernels))
    assert_same(run_compiled(program, kernels)[0]["y"], x[::-1])
    accesses = re.findall(r"@%p\d+ (ld|st)\.global\S*\.v4.*\[(%rd\d+)\+\d+\]", program.ptx)
    assert [kind for kind, _ in accesses] == ["ld"] * 4 + ["st"] * 4
    assert len(set(accesses)) == 2
    assert " bra" not in program.ptx and ".local" not in program.ptx


def test_one_copy_stores(compile_mlir, rng):
    held = tile((24,), "f32", named_layouts()["wgmma_col"])
    body = f"""%t = fuse.load %x[%c0] : $x -> {held}
        fuse.store %t, %y[%c0] : {held}, $y"""
    x = random_bits(rng, (24,), "f32")
    (outcome,) = run_kernels(compile_mlir, [Kernel(body, {"x": x, "y": np.zeros_like(x)})])
    assert_same(outcome["y"], x)
    assert outcome.report["global_store_requests"] == 3


def test_buffer_that_is_written_is_not_read_through_the_cache(compile_mlir, rng):
    held = tile((128, 4), "i32", by_rows(4, 4))
    body = f"""%t = fuse.load %x[%c0, %c0] : $x -> {held}
        %twice = arith.addi %t, %t : {held}
        fuse.store %twice, %x[%c0, %c0] : {held}, $x"""
    x = random_bits(rng, (128, 4), "i32")
    kernels = [Kernel(body, {"x": x})]
    program = compile_mlir(write_module(kernels))
    (outcome,) = run_compiled(program, kernels)
    assert_same(outcome["x"], x + x)
    assert ".nc" not in program.ptx and outcome.barriers == 0


def test_offsets_keep_their_alignment_in_a_loop_that_carries_tiles(compile_mlir, rng):
    x = rng.integers(-99, 99, 2048 + 512, np.int32)
    body = """%zero = arith.constant dense<0> : tensor<512xi32>
        %step = arith.constant 512 : index
        %end = arith.constant 2048 : index
        %sum = scf.for %i = %c0 to %end step %step iter_args(%acc = %zero) -> tensor<512xi32> {
          %at = arith.addi %i, %step : index
          %t = fuse.load %x[%at] : $x -> tensor<512xi32>
          %next = arith.addi %acc, %t : tensor<512xi32>
          scf.yield %next : tensor<512xi32>
        }
        fuse.store %sum, %y[%c0] : tensor<512xi32>, $y"""
    kernels = [Kernel(body, {"x": x, "y": x[:512]})]
    program = compile_mlir(write_module(kernels))
    assert_same(run_compiled(program, kernels)[0]["y"], x.reshape(5, 512)[1:].sum(0, np.int32))
    assert set(re.findall(r"ld\.global(?:\.nc)?(\S*)", program.ptx)) == {".v4.b32"}


def copy_rows(compile_mlir, x, flags, first, stride):
    """Gathers 32 elements from each of 16 rows, which start at `(first + 4 * row) * stride`."""
    rows, whole = tile((16, 1), "i32"), tile((16, 32), "i32")
    body = f"""
        %row = fuse.iota 0 : {rows}
        %four = arith.constant dense<4> : {rows}
        %spread = arith.muli %row, %four {flags} : {rows}
        %firsts = fuse.splat %first : {rows}
        %place = arith.addi %firsts, %spread {flags} : {rows}
        %strides = fuse.splat %stride : {rows}
        %start = arith.muli %strides, %place {flags} : {rows}
        %starts = fuse.broadcast %start : {rows} to {whole}
        %column = fuse.iota 1 : {whole}
        %at = arith.addi %starts, %column {flags} : {whole}
        %t = fuse.gather %x[%at] order [1] : $x, {whole} -> {whole}
        fuse.store %t, %y[%c0, %c0] : {whole}, $y"""
    scalars = {"first": np.int32(first), "stride": np.int32(stride)}
    kernel = Kernel(body, {"x": x, "y": np.zeros((16, 32), x.dtype)} | scalars, warps=1)
    return run_kernels(compile_mlir, [kernel])[0]


def test_rows_a_dynamic_stride_apart_are_stepped_to_only_if_nothing_wraps(compile_mlir, rng):
    x = random_bits(rng, (16, 4 * 33), "i32")
    stepped = copy_rows(compile_mlir, x, "overflow<nsw>", 0, 33)
    backwards = copy_rows(compile_mlir, x, "overflow<nsw>", -60, -33)
    wrapped = copy_rows(compile_mlir, x, "", 0, 2**30 + 33)
    assert_same(stepped["y"], x[:, :32])
    assert_same(backwards["y"], x[::-1, :32])
    assert_same(wrapped["y"], x[:, :32])
    assert stepped.report["warp_instructions"] < wrapped.report["warp_instructions"]
