"""Shapes, elementwise ops, control flow, maps and inline regions, run against numpy."""

import re

import numpy as np
import pytest

from support import DTYPES, EXAMPLES_DIR, assert_close, assert_same
from support.layouts import Strided, named_layouts, random_tiled
from support.tile_kernels import (
    Kernel,
    Registers,
    random_bits,
    run_compiled,
    run_kernels,
    tile,
    write_module,
)

WGMMA = named_layouts()["wgmma"]


def run_one(compile_mlir, body, warps=4, **arguments):
    return run_kernels(compile_mlir, [Kernel(body, arguments, warps)])[0]


def test_iota_in_any_layout(compile_mlir, rng):
    shape = (2, 32, 24)
    layouts = [
        Strided(3),
        Strided(4),
        Strided(12),
        *(random_tiled(rng, shape, 4) for _ in range(3)),
    ]
    cases = [(Registers(shape, "i32", layout, 4), dim) for layout in layouts for dim in range(3)]
    wanted = [held.of(np.indices(shape, np.int32)[dim]) for held, dim in cases]
    kernels = [
        Kernel(
            f"%i = fuse.iota {dim} : {held.type}\n{held.write('i', 'y')}", {"y": -np.ones_like(y)}
        )
        for (held, dim), y in zip(cases, wanted, strict=True)
    ]
    for outcome, y in zip(run_kernels(compile_mlir, kernels), wanted, strict=True):
        assert_same(outcome["y"], y)


def test_rearranging_between_any_layouts(compile_mlir, rng):
    x = random_bits(rng, (8, 1, 24), "i16")
    kernels = []
    for _ in range(4):
        source = Registers(x.shape, "i16", random_tiled(rng, x.shape, 4), 4)
        result = tile((96, 8), "i16", random_tiled(rng, (96, 8), 4))
        body = f"""{source.read("a", "x")}
            %b = fuse.broadcast %a : {source.type} to tensor<8x4x24xi16>
            %c = fuse.transpose %b [2, 0, 1] : tensor<8x4x24xi16> to tensor<24x8x4xi16>
            %d = fuse.reshape %c : tensor<24x8x4xi16> to {result}
            fuse.store %d, %y[%c0, %c0] : {result}, $y"""
        kernels.append(Kernel(body, {"x": source.of(x), "y": np.zeros((96, 8), np.int16)}))
    for outcome in run_kernels(compile_mlir, kernels):
        assert_same(outcome["y"], np.broadcast_to(x, (8, 4, 24)).transpose(2, 0, 1).reshape(96, 8))


def test_constant_tiles(compile_mlir, rng):
    kernels, tables = [], []
    for element in ["i1", "i8", "f16", "index"]:
        table = rng.integers(0, 2 if element == "i1" else 100, (6, 32)).astype(DTYPES[element])
        spelled = str(table.tolist()).lower()
        body = f"""%t = arith.constant dense<{spelled}> : {tile(table.shape, element)}
            fuse.store %t, %y[%c0, %c0] : {tile(table.shape, element)}, $y"""
        types = {"y": f"memref<6x32x{element}>"}
        kernels.append(Kernel(body, {"y": np.zeros_like(table)}, 2, types=types))
        tables.append(table)
    for outcome, table in zip(run_kernels(compile_mlir, kernels), tables, strict=True):
        assert_same(outcome["y"], table)


def test_scalars_of_every_type(compile_mlir):
    elements = [element for element in DTYPES if element != "index"]
    kernels = [
        Kernel(
            f"""%t = fuse.splat %s : {tile((100,), element)}
            fuse.store %t, %y[%c0] : {tile((100,), element)}, $y""",
            {"y": np.zeros(100, DTYPES[element]), "s": np.array(-3).astype(DTYPES[element])[()]},
        )
        for element in elements
    ]
    for kernel, outcome in zip(kernels, run_kernels(compile_mlir, kernels), strict=True):
        assert_same(outcome["y"], np.full(100, kernel.arguments["s"]))


def test_narrow_index_arithmetic_wraps(compile_mlir):
    held = tile((256,), "i8", Strided(8))
    body = f"""%i = fuse.iota 0 : {held}
        %a = arith.constant dense<-77> : {held}
        %b = arith.constant dense<3> : {held}
        %scaled = arith.muli %a, %i : {held}
        %shifted = arith.shli %i, %b : {held}
        %difference = arith.subi %scaled, %shifted : {held}
        %sum = arith.addi %difference, %a : {held}
        fuse.store %sum, %y[%c0] : {held}, $y"""
    outcome = run_one(compile_mlir, body, warps=1, y=np.zeros(256, np.int8))
    assert_same(outcome["y"], (np.arange(256) * (-77 - 8) - 77).astype(np.int8))


@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_pairs_stay_packed(compile_mlir, rng, element):
    half, single = (tile((1024,), name, Strided(8)) for name in (element, "f32"))
    body = f"""%a = fuse.load %x[%c0] : $x -> {half}
        %square = arith.mulf %a, %a : {half}
        %wide = arith.extf %square : {half} to {single}
        %third = arith.constant dense<0.333> : {single}
        %part = arith.mulf %wide, %third : {single}
        %b = arith.truncf %part : {single} to {half}
        %chosen = arith.select %flag, %b, %a : {half}
        fuse.store %chosen, %y[%c0] : {half}, $y"""
    x = rng.normal(size=1024).astype(DTYPES[element])
    kernels = [Kernel(body, {"x": x, "y": np.zeros_like(x), "flag": np.True_})]
    program = compile_mlir(write_module(kernels))
    expected = ((x * x).astype(np.float32) * np.float32(0.333)).astype(x.dtype)
    assert_same(run_compiled(program, kernels)[0]["y"], expected)
    assert program.ptx.count(f"mul.rn.{element}x2") == 4
    assert program.ptx.count(f"cvt.rn.{element}x2.f32") == 4
    assert program.ptx.count("selp.b32") == 4


def test_broadcast_elements_are_computed_once(compile_mlir, rng):
    held = tile((64, 64), "f32", WGMMA)
    body = f"""%column = fuse.load %x[%c0, %c0] : $x -> tensor<64x1xf32>
        %all = fuse.broadcast %column : tensor<64x1xf32> to {held}
        %square = arith.mulf %all, %all : {held}
        fuse.store %square, %y[%c0, %c0] : {held}, $y"""
    x = rng.normal(size=(64, 1)).astype(np.float32)
    kernels = [Kernel(body, {"x": x, "y": np.zeros((64, 64), np.float32)})]
    program = compile_mlir(write_module(kernels))
    assert_same(run_compiled(program, kernels)[0]["y"], np.repeat(x * x, 64, 1))
    assert program.ptx.count("mul.rn.f32") == 2


def test_nothing_is_folded_into_one_rounding(compile_mlir):
    """2^24 + 2^16 + 1 rounds down to a tie in f32, which bf16 then rounds down too."""
    body = """%i = fuse.load %x[%c0] : $x -> tensor<1xi32>
        %single = arith.sitofp %i : tensor<1xi32> to tensor<1xf32>
        %half = arith.truncf %single : tensor<1xf32> to tensor<1xbf16>
        fuse.store %half, %y[%c0] : tensor<1xbf16>, $y"""
    x, y = np.array([2**24 + 2**16 + 1], np.int32), np.zeros(1, DTYPES["bf16"])
    assert_same(run_one(compile_mlir, body, x=x, y=y)["y"], np.full_like(y, 2**24))


def test_tiles_through_loops_and_branches(compile_mlir, rng):
    """Halves the even steps' rows, adds the odd ones, and then doubles three times."""
    held = "tensor<32x8xi32>"
    body = f"""%zero = arith.constant dense<0> : {held}
        %one = arith.constant dense<1> : {held}
        %steps = memref.dim %x, %c0 : $x
        %sum = scf.for %step = %c0 to %steps step %c1 iter_args(%acc = %zero) -> {held} {{
          %t = fuse.load %x[%step, %c0, %c0] : $x -> {held}
          %odd = arith.index_cast %step : index to i1
          %term = scf.if %odd -> {held} {{
            scf.yield %t : {held}
          }} else {{
            %half = arith.shrsi %t, %one : {held}
            scf.yield %half : {held}
          }}
          %next = arith.addi %acc, %term : {held}
          scf.yield %next : {held}
        }}
        %count = memref.load %n[] : $n
        %grown, %left = scf.while (%t = %sum, %i = %count) : ({held}, i32) -> ({held}, i32) {{
          %none = arith.constant 0 : i32
          %more = arith.cmpi sgt, %i, %none : i32
          scf.condition(%more) %t, %i : {held}, i32
        }} do {{
        ^bb0(%t: {held}, %i: i32):
          %twice = arith.addi %t, %t : {held}
          %less = arith.constant -1 : i32
          %rest = arith.addi %i, %less : i32
          scf.yield %twice, %rest : {held}, i32
        }}
        fuse.store %grown, %y[%c0, %c0] : {held}, $y"""
    x = rng.integers(-99, 99, (5, 32, 8), np.int32)
    buffers = {"x": x, "n": np.array(3, np.int32), "y": np.zeros((32, 8), np.int32)}
    (outcome,) = run_kernels(
        compile_mlir, [Kernel(body, buffers, types={"x": "memref<?x32x8xi32>"})]
    )
    assert_same(outcome["y"], 8 * ((x[::2] >> 1).sum(0, np.int32) + x[1::2].sum(0, np.int32)))


def test_tiles_through_a_switch(compile_mlir, rng):
    held = "tensor<128xi32>"
    body = f"""%block = gpu.block_id x
        %t = fuse.load %x[%c0] : $x -> {held}
        %r = scf.index_switch %block -> {held}
        case 1 {{
          %twice = arith.addi %t, %t : {held}
          scf.yield %twice : {held}
        }}
        default {{
          scf.yield %t : {held}
        }}
        fuse.store %r, %y[%block, %c0] : {held}, $y"""
    x = random_bits(rng, (128,), "i32")
    kernel = Kernel(body, {"x": x, "y": np.zeros((3, 128), np.int32)}, blocks=3)
    assert_same(run_kernels(compile_mlir, [kernel])[0]["y"], np.stack([x, x + x, x]))


def test_map_does_not_run_where_its_mask_is_off(compile_mlir, rng):
    body = """%i = fuse.load %at[%c0] : $at -> tensor<384xi64>
        %limit = arith.constant dense<50> : tensor<384xi64>
        %inside = arith.cmpi ult, %i, %limit : tensor<384xi64>
        %found, %odd = fuse.map(%i : tensor<384xi64>) mask(%inside : tensor<384xi1>)
            -> tensor<384xf32>, tensor<384xi1> {
        ^bb0(%row: i64):
          %index = arith.index_cast %row : i64 to index
          %value = memref.load %table[%index] : $table
          %bit = arith.trunci %row : i64 to i1
          %signed = scf.if %bit -> f32 {
            %negative = arith.negf %value : f32
            scf.yield %negative : f32
          } else {
            scf.yield %value : f32
          }
          fuse.yield %signed, %bit : f32, i1
        }
        fuse.store %found, %y[%c0] : tensor<384xf32>, $y
        fuse.store %odd, %z[%c0] : tensor<384xi1>, $z"""
    at, table = rng.integers(-30, 80, 384), rng.normal(size=50).astype(np.float32)
    y, z = np.zeros(384, np.float32), np.zeros(384, bool)
    outcome = run_one(compile_mlir, body, at=at, table=table, y=y, z=z)
    inside = (at >= 0) & (at < 50)
    rows = at[inside]
    assert_same(outcome["y"][inside], np.where(rows % 2, -table[rows], table[rows]))
    assert_same(outcome["z"][inside], rows % 2 == 1)


def test_map_without_results(compile_mlir, rng):
    body = """%i = fuse.load %at[%c0] : $at -> tensor<256xi64>
        fuse.map(%i : tensor<256xi64>) {
        ^bb0(%place: i64):
          %index = arith.index_cast %place : i64 to index
          memref.store %place, %y[%index] : $y
          fuse.yield
        }"""
    outcome = run_one(compile_mlir, body, at=rng.permutation(256), y=np.zeros(256, np.int64))
    assert_same(outcome["y"], np.arange(256))


def test_inline_region_casts_at_its_borders_and_inside(compile_mlir, rng):
    """Swaps each thread's pairs, which in wgmma are neighbouring columns."""
    pairs, flat = tile((64, 8), "f32", WGMMA), tile((64, 8), "f32", Strided(4))
    body = f"""%pinned = fuse.load %x[%c0, %c0] : $x -> {flat}
        %free = fuse.layout_cast %pinned : {flat} to tensor<64x8xf32>
        %r = fuse.inline(%free : tensor<64x8xf32>) -> {flat} {{
        ^bb0(%t: {pairs}):
          %mine = fuse.unpack %t : {pairs} to vector<4xf32>
          %swapped = vector.shuffle %mine, %mine [1, 0, 3, 2] : vector<4xf32>, vector<4xf32>
          %scales = vector.broadcast %scale : f32 to vector<4xf32>
          %scaled = arith.mulf %swapped, %scales : vector<4xf32>
          %all = fuse.pack %scaled : vector<4xf32> to {pairs}
          %out = fuse.layout_cast %all : {pairs} to {flat}
          fuse.yield %out : {flat}
        }}
        fuse.store %r, %y[%c0, %c0] : {flat}, $y"""
    x = rng.normal(size=(64, 8)).astype(np.float32)
    outcome = run_one(compile_mlir, body, x=x, y=np.zeros_like(x), scale=np.float32(2))
    assert_same(outcome["y"], 2 * x[:, np.arange(8) ^ 1])


def test_inline_region_reaches_buffers(compile_mlir, rng):
    """A histogram by atomics on a raw address, between tile accesses that barriers must order."""
    shared, held = "memref<128xi32, #gpu.address_space<workgroup>>", tile((128,), "i32", Strided(1))
    body = f"""%bins = fuse.shared_alloc : {shared}
        %zero = arith.constant dense<0> : tensor<128xi32>
        fuse.store %zero, %bins[%c0] : tensor<128xi32>, {shared}
        %t = fuse.load %x[%c0] : $x -> tensor<128xi32>
        fuse.inline(%t, %bins : tensor<128xi32>, {shared}) {{
        ^bb0(%values: {held}, %buffer: {shared}):
          %mine = fuse.unpack %values : {held} to vector<1xi32>
          %bin = vector.extract %mine[0] : i32 from vector<1xi32>
          %start = memref.extract_aligned_pointer_as_index %buffer : {shared} -> index
          %bits = arith.index_cast %start : index to i64
          %base = llvm.inttoptr %bits : i64 to !llvm.ptr<3>
          %address = llvm.getelementptr %base[%bin] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
          %one = arith.constant 1 : i32
          %before = llvm.atomicrmw add %address, %one monotonic : !llvm.ptr<3>, i32
          fuse.yield
        }}
        %counts = fuse.load %bins[%c0] : {shared} -> tensor<128xi32>
        fuse.store %counts, %y[%c0] : tensor<128xi32>, $y"""
    x = rng.integers(0, 20, 128, np.int32)
    outcome = run_one(compile_mlir, body, x=x, y=np.zeros_like(x))
    assert_same(outcome["y"], np.bincount(x, minlength=128).astype(np.int32))
    assert outcome.barriers == 2


def test_example_of_two_layouts(compile_mlir, rng, chip):
    program = compile_mlir(EXAMPLES_DIR / "two-layouts.mlir", chip=chip)
    a, b = rng.normal(size=(2, 150, 64)).astype(np.float16)
    run = program.run(a, b)
    assert_close(run.result, (a + b).astype(np.float32).sum(1), atol=1e-4)
    assert run.total("shared_wavefronts") > 0 and run.total("shared_bank_conflicts") == 0
    assert program.run(a[:0], b[:0]).launches == []


def test_example_of_an_inline_instruction(compile_mlir, rng, chip):
    program = compile_mlir(EXAMPLES_DIR / "inline-dp4a.mlir", chip=chip)
    a, b = rng.integers(-128, 128, (2, 21, 256), np.int8)
    assert_same(program.run(a, b).result, (a.astype(np.int32) * b).sum(1, np.int32))
    assert len(re.findall(r"dp4a\.s32\.s32", program.ptx)) == 4


def test_example_of_a_transposition(compile_mlir, rng, chip):
    program = compile_mlir(EXAMPLES_DIR / "transpose.mlir", chip=chip)
    x = rng.normal(size=(512, 256)).astype(np.float16)
    run = program.run(x)
    assert_same(run.result, x.T)
    assert run.total("shared_bank_conflicts") == 0
    assert re.findall(r"(?:ld|st)\.global\S*", program.ptx) == (
        ["ld.global.nc.v4.b32"] * 4 + ["st.global.v4.b32"] * 4
    )
