"""Barriers are sufficient, and each is needed: without it the simulator finds a race."""

import dataclasses
import re

import numpy as np
import pytest

from support import ToolError, assert_same
from support.layouts import named_layouts
from support.tile_kernels import Kernel, run_compiled, tile, write_module

# Between these two, every warp sends elements to every other.
ROWS = tile((64, 64), "i32", named_layouts()["wgmma"])
COLUMNS = tile((64, 64), "i32", named_layouts()["mma_acc_1x4"])
FLAT = tile((64, 64), "i32", "#fuse.strided<1>")
SHARED = "memref<64x64xi32, #gpu.address_space<workgroup>>"


def there_and_back(source, result):
    return f"""{result}.0 = fuse.layout_cast {source} : {ROWS} to {COLUMNS}
        {result}.1 = arith.addi {result}.0, {result}.0 : {COLUMNS}
        {result} = fuse.layout_cast {result}.1 : {COLUMNS} to {ROWS}"""


def round_trip(source, result):
    return f"""{result}.0 = fuse.layout_cast {source} : {ROWS} to {COLUMNS}
        {result}.1 = arith.addi {result}.0, {result}.0 : {COLUMNS}
        {result}.2 = fuse.layout_cast {result}.1 : {COLUMNS} to {FLAT}
        {result} = fuse.layout_cast {result}.2 : {FLAT} to {ROWS}"""


def reduce_columns(kind, source, result):
    return f"""{result}.0 = fuse.multi_reduce <{kind}> {source} dims [0]
            : ({ROWS}) -> tensor<64xi32>
        {result}.1 = fuse.reshape {result}.0 : tensor<64xi32> to tensor<1x64xi32>
        {result} = fuse.broadcast {result}.1 : tensor<1x64xi32> to {ROWS}"""


def repeat(body):
    """Takes %t to %next, `n` times, starting from %a."""
    return f"""%r = scf.for %i = %c0 to %n step %c1 iter_args(%t = %a) -> {ROWS} {{
          {body}
          scf.yield %next : {ROWS}
        }}"""


def store_in_loop(rows_apart):
    """The last store to an element has to win."""
    return f"""%apart = arith.constant {rows_apart} : index
        scf.for %i = %c0 to %n step %c1 {{
          %row = arith.muli %i, %apart : index
          fuse.store %a, %scratch[%row, %c0] : {ROWS}, $scratch
        }}
        %r = fuse.load %scratch[%c0, %c0] : $scratch -> {COLUMNS}"""


def scatter_twice(first, second, rows_apart):
    """Two scatters, with these attributes. Where they overlap, the second has to win."""
    places = "tensor<64x64xi32>"
    return f"""%rows = fuse.iota 0 : {places}
        %columns = fuse.iota 1 : {places}
        %width = arith.constant dense<64> : {places}
        %apart = arith.constant dense<{64 * rows_apart}> : {places}
        %starts = arith.muli %rows, %width : {places}
        %here = arith.addi %starts, %columns : {places}
        %there = arith.addi %here, %apart : {places}
        %half = arith.constant dense<32> : {places}
        %is_top = arith.cmpi slt, %rows, %half : {places}
        %top = fuse.layout_cast %is_top : tensor<64x64xi1> to {ROWS.replace("i32", "i1")}
        %one = fuse.layout_cast %here : {places} to {ROWS}
        %two = fuse.layout_cast %there : {places} to {ROWS}
        fuse.scatter %a, %scratch[%one] mask %top {first}
            : {ROWS}, $scratch, {ROWS}, {ROWS.replace("i32", "i1")}
        fuse.scatter %a, %scratch[%two] mask %top {second}
            : {ROWS}, $scratch, {ROWS}, {ROWS.replace("i32", "i1")}
        %r = fuse.load %scratch[%c0, %c0] : $scratch -> {COLUMNS}"""


def pipeline():
    """Adds up three windows of x, through a ring of two stages."""
    ring = SHARED.replace("64x64", "2x64x64")
    copy = f"""fuse.async_copy %x[%ahead, %c0] to %s[%free, %c0, %c0] shape [64, 64] : $x to {ring}
        fuse.async_commit"""
    read = f"%u = fuse.load %s[%full, %c0, %c0] : {ring} -> {COLUMNS}"
    return f"""%s = fuse.shared_alloc swizzle 128 : {ring}
        %c2 = arith.constant 2 : index
        {copy.replace("%ahead", "%c0").replace("%free", "%c0")}
        %zero = arith.constant dense<0> : {COLUMNS}
        %r = scf.for %i = %c0 to %n step %c1 iter_args(%t = %zero) -> {COLUMNS} {{
          %ahead = arith.addi %i, %c1 : index
          %free = arith.remui %ahead, %c2 : index
          %full = arith.remui %i, %c2 : index
          fuse.async_wait
          {copy}
          {read}
          %next = arith.addi %t, %u : {COLUMNS}
          scf.yield %next : {COLUMNS}
        }}"""


def subtract_maximum_then_sum(source, result):
    return f"""{reduce_columns("maxsi", source, "%top")}
        %low = arith.subi {source}, %top : {ROWS}
        {reduce_columns("add", "%low", "%sum")}
        {result} = arith.addi %low, %sum : {ROWS}"""


def normalise(x):
    low = x - x.max(0)
    return low + low.sum(0, np.int32)


# Each takes %a to %r, with n = 3: the body, the reference, and how many barriers it has.
CASES = {
    "one cast": (
        f"""%b = fuse.layout_cast %a : {ROWS} to {COLUMNS}
        %r = arith.addi %b, %b : {COLUMNS}""",
        lambda x: 2 * x,
        1,
    ),
    "casts that share their bytes": (round_trip("%a", "%r"), lambda x: 2 * x, 5),
    "casts in a loop": (repeat(round_trip("%t", "%next")), lambda x: 8 * x, 6),
    "a thread overwrites what it read itself": (there_and_back("%a", "%r"), lambda x: 2 * x, 2),
    "and does so in a loop": (repeat(there_and_back("%t", "%next")), lambda x: 8 * x, 2),
    "one barrier for each reduction": (subtract_maximum_then_sum("%a", "%r"), normalise, 2),
    "two reductions in a loop guard each other": (
        repeat(subtract_maximum_then_sum("%t", "%next")),
        lambda x: normalise(normalise(normalise(x))),
        2,
    ),
    "one reduction in a loop": (
        repeat(f"{reduce_columns('xor', '%t', '%all')}\n%next = arith.addi %t, %all : {ROWS}"),
        lambda x: [x := x + np.bitwise_xor.reduce(x, 0) for _ in range(3)][-1],
        2,
    ),
    "independent reductions share one": (
        f"""%s = fuse.multi_reduce <add> %a dims [0] : ({ROWS}) -> tensor<64xi32>
        %m = fuse.multi_reduce <minsi> %a dims [0] : ({ROWS}) -> tensor<64xi32>
        %d = arith.subi %s, %m : tensor<64xi32>
        %row = fuse.reshape %d : tensor<64xi32> to tensor<1x64xi32>
        %r = fuse.broadcast %row : tensor<1x64xi32> to {ROWS}""",
        lambda x: np.broadcast_to(x.sum(0, np.int32) - x.min(0), x.shape),
        1,
    ),
    "a barrier stays outside a loop that only reads": (
        f"""%s = fuse.shared_alloc : {SHARED}
        fuse.store %a, %s[%c0, %c0] : {ROWS}, {SHARED}
        %zero = arith.constant 0 : i32
        {
            repeat(f'''%u = fuse.load %s[%i, %c0] fill(%zero : i32) : {SHARED} -> {ROWS}
            %next = arith.addi %t, %u : {ROWS}''')
        }""",
        lambda x: x + sum(np.pad(x, ((0, 2), (0, 0)))[i : i + 64] for i in range(3)),
        1,
    ),
    "a branch that writes": (
        f"""%s = fuse.shared_alloc : {SHARED}
        fuse.store %a, %s[%c0, %c0] : {ROWS}, {SHARED}
        %before = fuse.load %s[%c0, %c0] : {SHARED} -> {COLUMNS}
        %often = arith.cmpi sgt, %n, %c1 : index
        scf.if %often {{
          %twice = arith.addi %a, %a : {ROWS}
          fuse.store %twice, %s[%c0, %c0] : {ROWS}, {SHARED}
        }}
        %after = fuse.load %s[%c0, %c0] : {SHARED} -> {COLUMNS}
        %r = arith.addi %before, %after : {COLUMNS}""",
        lambda x: 3 * x,
        3,
    ),
    "casts in both regions of a while loop": (
        f"""%r, %count = scf.while (%t = %a, %i = %c0) : ({ROWS}, index) -> ({COLUMNS}, index) {{
          %u = fuse.layout_cast %t : {ROWS} to {COLUMNS}
          %more = arith.cmpi slt, %i, %n : index
          scf.condition(%more) %u, %i : {COLUMNS}, index
        }} do {{
        ^bb0(%u: {COLUMNS}, %i: index):
          %twice = arith.addi %u, %u : {COLUMNS}
          %t = fuse.layout_cast %twice : {COLUMNS} to {ROWS}
          %next = arith.addi %i, %c1 : index
          scf.yield %t, %next : {ROWS}, index
        }}""",
        lambda x: 8 * x,
        2,
    ),
    "a loop that stores to overlapping windows": (
        store_in_loop(rows_apart=20),
        lambda x: np.concatenate([x[:20], x[:20], x[:24]]),
        2,
    ),
    "a loop that stores to windows of their own": (store_in_loop(rows_apart=64), lambda x: x, 1),
    "scatters of which one keeps its order": (
        scatter_twice("{fuse.unordered}", "", rows_apart=16),
        lambda x: np.concatenate([x[:16], x[:32], 0 * x[:16]]),
        2,
    ),
    "unordered scatters": (
        scatter_twice("{fuse.unordered}", "{fuse.unordered}", rows_apart=32),
        lambda x: np.concatenate([x[:32], x[:32]]),
        1,
    ),
    "one barrier for each stage of a pipeline": (
        pipeline(),
        lambda x: sum(np.pad(x, ((0, 2), (0, 0)))[i : i + 64] for i in range(3)),
        1,
    ),
    "a copy of what the block wrote": (
        f"""fuse.store %a, %scratch[%c0, %c0] : {ROWS}, $scratch
        %s = fuse.shared_alloc : {SHARED}
        fuse.async_copy %scratch[%c0, %c0] to %s[%c0, %c0] shape [64, 64] : $scratch to {SHARED}
        fuse.async_wait
        %r = fuse.load %s[%c0, %c0] : {SHARED} -> {COLUMNS}""",
        lambda x: x,
        2,
    ),
    "global memory that the block reads back": (
        f"""fuse.store %a, %scratch[%c0, %c0] : {ROWS}, $scratch
        %r = fuse.load %scratch[%c0, %c0] : $scratch -> {COLUMNS}""",
        lambda x: x,
        1,
    ),
}

BARRIER = re.compile(rb"bar\.sync\s+0;")


@pytest.mark.parametrize("case", CASES)
def test_barriers(compile_mlir, rng, tmp_path, case):
    body, reference, count = CASES[case]
    definition = re.search(r"^\s*%r[ ,].*", body, re.M)
    result = max((ROWS, COLUMNS), key=definition[0].rfind)
    body = f"""%a = fuse.load %x[%c0, %c0] : $x -> {ROWS}
        {body}
        fuse.store %r, %y[%c0, %c0] : {result}, $y"""
    x = rng.integers(-99, 99, (64, 64), np.int32)
    arguments = {"x": x, "y": np.zeros_like(x), "scratch": np.zeros_like(x), "n": np.int64(3)}
    kernels = [Kernel(body, arguments, types={"n": "index"})]
    program = compile_mlir(write_module(kernels))
    assert_same(run_compiled(program, kernels)[0]["y"], reference(x))

    # The simulator runs the PTX in the library, so a barrier can be blanked out there.
    library = program.library.read_bytes()
    barriers = list(BARRIER.finditer(library))
    assert len(barriers) == count
    for barrier in barriers:
        without = dataclasses.replace(program, library=tmp_path / f"without{barrier.start()}.so")
        blank = b" " * len(barrier[0])
        without.library.write_bytes(library[: barrier.start()] + blank + library[barrier.end() :])
        with pytest.raises(ToolError, match=r"race|uninitialised|conflicting global|or barrier"):
            run_compiled(without, kernels)
