"""Kernels whose layouts are left to inference, run against numpy."""

import numpy as np
import pytest

from support import assert_same
from support.layouts import Strided, named_layouts
from support.tile_kernels import Kernel, Registers, run_kernels, tile, write_module

SHAPE = (64, 32)
FREE = tile(SHAPE, "f32")
WGMMA = tile(SHAPE, "f32", "#fuse.tiled<wgmma>")
TRANSPOSED = tile(SHAPE, "f32", "#fuse.tiled<wgmma_transposed>")
STRIDED = tile(SHAPE, "f32", "#fuse.strided<4>")


def small_numbers(rng, shape):
    """Sums of these are exact in any order."""
    return rng.integers(-9, 10, shape).astype(np.float32)


def load_pinned(name, buffer, pinned):
    return f"""%{name}.pinned = fuse.load %{buffer}[%c0, %c0] : ${buffer} -> {pinned}
        %{name} = fuse.layout_cast %{name}.pinned : {pinned} to {FREE}"""


def run(compile_mlir, body, **buffers):
    return run_kernels(compile_mlir, [Kernel(body, buffers)])[0]


# Mosaic GPU answers the programs of this group with "failed to infer".


@pytest.mark.parametrize("other", [TRANSPOSED, STRIDED], ids=["transposed", "strided"])
def test_wgmma_plus_another_layout(compile_mlir, rng, other):
    x, y = small_numbers(rng, (2, *SHAPE))
    body = f"""{load_pinned("a", "x", WGMMA)}
        {load_pinned("b", "y", other)}
        %sum = arith.addf %a, %b : {FREE}
        fuse.store %sum, %out[%c0, %c0] : {FREE}, $out"""
    assert_same(run(compile_mlir, body, x=x, y=y, out=x * 0)["out"], x + y)


def test_one_load_used_in_two_layouts(compile_mlir, rng):
    x = small_numbers(rng, SHAPE)
    named = named_layouts()
    first, second = (Registers(SHAPE, "f32", named[n], 4) for n in ("wgmma", "strided_4"))
    body = f"""%a = fuse.load %x[%c0, %c0] : $x -> {FREE}
        %b = fuse.layout_cast %a : {FREE} to {first.type}
        %c = fuse.layout_cast %a : {FREE} to {second.type}
        {first.write("b", "p")}
        {second.write("c", "q")}"""
    outcome = run(compile_mlir, body, x=x, p=first.of(x) * 0, q=second.of(x) * 0)
    assert_same(outcome["p"], first.of(x))
    assert_same(outcome["q"], second.of(x))


def test_row_sum_plus_column_sum(compile_mlir, rng):
    x = small_numbers(rng, (64, 64))
    square, line = tile(x.shape, "f32", "#fuse.tiled<wgmma>"), tile((64,), "f32")
    body = f"""%a = fuse.load %x[%c0, %c0] : $x -> {square}
        %rows = fuse.multi_reduce <add> %a dims [1] : ({square}) -> {line}
        %columns = fuse.multi_reduce <add> %a dims [0] : ({square}) -> {line}
        %sum = arith.addf %rows, %columns : {line}
        fuse.store %sum, %out[%c0] : {line}, $out"""
    assert_same(run(compile_mlir, body, x=x, out=x[0] * 0)["out"], x.sum(0) + x.sum(1))


def test_row_mean_with_kept_dimensions(compile_mlir, rng):
    x = small_numbers(rng, SHAPE)
    line, kept = tile((64,), "f32"), tile((64, 1), "f32")
    body = f"""{load_pinned("a", "x", WGMMA)}
        %sums = fuse.multi_reduce <add> %a dims [1] : ({FREE}) -> {line}
        %column = fuse.reshape %sums : {line} to {kept}
        %count = arith.constant dense<32.0> : {kept}
        %mean = arith.divf %column, %count : {kept}
        %all = fuse.broadcast %mean : {kept} to {FREE}
        %centred = arith.subf %a, %all : {FREE}
        fuse.store %centred, %out[%c0, %c0] : {FREE}, $out"""
    outcome = run(compile_mlir, body, x=x, out=x * 0)
    assert_same(outcome["out"], x - x.mean(1, keepdims=True))
    assert outcome.barriers == 0


def test_vector_of_100(compile_mlir, rng):
    x = small_numbers(rng, 100)
    body = """%a = fuse.load %x[%c0] : $x -> tensor<100xf32>
        %b = arith.mulf %a, %a : tensor<100xf32>
        fuse.store %b, %out[%c0] : tensor<100xf32>, $out"""
    assert_same(run(compile_mlir, body, x=x, out=x * 0)["out"], x * x)


# The programs of this group get by themselves the cast that a documented error asks for.


@pytest.mark.parametrize("shape", [(64, 32), (64, 24)], ids=["whole rows", "cut rows"])
def test_reduction_of_a_strided_value(compile_mlir, rng, shape):
    x = small_numbers(rng, shape)
    strided, free = tile(shape, "f32", Strided(4)), tile(shape, "f32")
    body = f"""%pinned = fuse.load %x[%c0, %c0] : $x -> {strided}
        %a = fuse.layout_cast %pinned : {strided} to {free}
        %sums = fuse.multi_reduce <add> %a dims [1] : ({free}) -> tensor<64xf32>
        fuse.store %sums, %out[%c0] : tensor<64xf32>, $out"""
    assert_same(run(compile_mlir, body, x=x, out=np.zeros(64, "f4"))["out"], x.sum(1))


def test_accumulator_in_another_layout(compile_mlir, rng):
    x, start = small_numbers(rng, SHAPE), small_numbers(rng, 64)
    other = tile((64,), "f32", "#fuse.tiled<wgmma_col>")
    body = f"""%a = fuse.load %x[%c0, %c0] : $x -> {WGMMA}
        %acc = fuse.load %out[%c0] : $out -> {other}
        %sums = fuse.multi_reduce <add> %a into %acc dims [1]
            : ({WGMMA}, {other}) -> tensor<64xf32>
        fuse.store %sums, %out[%c0] : tensor<64xf32>, $out"""
    assert_same(run(compile_mlir, body, x=x, out=start)["out"], start + x.sum(1))


def test_both_borders_of_an_inline_region(compile_mlir, rng):
    x = small_numbers(rng, SHAPE)
    body = f"""{load_pinned("a", "x", STRIDED)}
        %b = fuse.inline(%a : {FREE}) -> {TRANSPOSED} {{
        ^bb0(%inside: {WGMMA}):
          %negated = arith.negf %inside : {WGMMA}
          %free = fuse.layout_cast %negated : {WGMMA} to {FREE}
          fuse.yield %free : {FREE}
        }}
        fuse.store %b, %out[%c0, %c0] : {TRANSPOSED}, $out"""
    assert_same(run(compile_mlir, body, x=x, out=x * 0)["out"], -x)


def test_report_explains_each_inserted_cast(compile_mlir, rng):
    body = f"""{load_pinned("a", "x", WGMMA)}
        %b = fuse.layout_cast %a : {FREE} to {STRIDED}
        fuse.store %b, %x[%c0, %c0] : {STRIDED}, $x"""
    source = write_module([Kernel(body, {"x": small_numbers(rng, SHAPE)})])
    assert compile_mlir(source, "--report").stderr.count("remark: inserted a cast") == 1
    assert compile_mlir(source).stderr == ""
