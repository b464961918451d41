"""Kernels that run hold each element where Inputs/tables.json says, slot for slot."""

import math

import numpy as np
import pytest

from support import assert_same, run_tool
from support.layouts import named_layouts, recorded_tables
from support.tile_kernels import Kernel, origin, run_kernels, tile, write_module


def spell(entry):
    """The attribute for a reduced layout of the tables."""
    if entry["kind"] == "splat":
        return "#fuse.splat"

    def digits(key):
        return ", ".join(
            str(d) if isinstance(d, int) else f"replicated {d['replicated']}" for d in entry[key]
        )

    return (
        f"#fuse.tiled<tiles = {entry['tiles']}, warp_dims = [{digits('warp_dims')}], "
        f"lane_dims = [{digits('lane_dims')}], vector_dim = {entry['vector_dim']}>"
    )


def dump_registers(source, body, result, table):
    """Runs `body` on a buffer, and has every thread write its slots of %tile to its own row."""
    vector = f"vector<{table.shape[1]}xi32>"
    stores = "\n".join(
        f"""%e{slot} = vector.extract %mine[{slot}] : i32 from {vector}
            %s{slot} = arith.constant {slot} : index
            memref.store %e{slot}, %rows[%thread, %s{slot}] : $out"""
        for slot in range(table.shape[1])
    )
    body += f"""
        fuse.inline(%tile, %out : {result}, $out) {{
        ^bb0(%held: {result}, %rows: $out):
          %thread = gpu.thread_id x
          %mine = fuse.unpack %held : {result} to {vector}
          {stores}
          fuse.yield
        }}"""
    return Kernel(body, {"x": source, "out": np.full(table.shape, -1, np.int32)}), table


def count_up(shape):
    return np.arange(math.prod(shape), dtype=np.int32).reshape(shape)


def loading(layout, case):
    shape = case["shape"]
    loaded = tile(shape, "i32", layout)
    body = f"%tile = fuse.load %x[{origin(shape)}] : $x -> {loaded}"
    return dump_registers(count_up(shape), body, loaded, np.array(case["elements"], np.int32))


def reducing(layout, shape, reduced):
    """The sum along the dimension is the number of the element that it becomes."""
    dim = reduced["dim"]
    rest = shape[:dim] + shape[dim + 1 :]
    source = np.random.default_rng(0).integers(-99, 99, shape, dtype=np.int32)
    np.moveaxis(source, dim, 0)[0] += count_up(rest) - source.sum(dim, np.int32)
    table = reduced["cases"][0]["elements"] if rest else np.zeros((128, 1))
    loaded, result = tile(shape, "i32", layout), tile(rest, "i32", spell(reduced))
    body = f"""%whole = fuse.load %x[{origin(shape)}] : $x -> {loaded}
        %tile = fuse.multi_reduce <add> %whole dims [{dim}] : ({loaded}) -> {result}"""
    return dump_registers(source, body, result, np.array(table, np.int32))


@pytest.mark.parametrize("name", recorded_tables())
def test_table(compile_mlir, name):
    entry, layout = recorded_tables()[name], named_layouts()[name]
    cases = [loading(layout, case) for case in entry["cases"]]
    cases += [reducing(layout, entry["cases"][0]["shape"], r) for r in entry["reduced"]]
    kernels = [kernel for kernel, _ in cases]
    for (_, table), outcome in zip(cases, run_kernels(compile_mlir, kernels), strict=True):
        assert_same(outcome["out"], table)

    # The reductions end in the recorded layouts by themselves, with no cast to help them.
    inferred = run_tool("fuse-opt", "--fuse-infer-layouts", stdin=write_module(kernels)).stdout
    assert "layout_conflict" not in inferred
