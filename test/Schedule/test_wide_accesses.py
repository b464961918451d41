"""Kernels that memory bounds move 16 bytes at a time, and keep everything in registers."""

import re

import pytest

from support import DTYPES

BODIES = {
    "elementwise": "%y = arith.mulf %x, %x : !t",
    "rows": "%y = linalg.softmax dimension(1) ins(%x : !t) outs(%x : !t) -> !t",
}
WARP_BYTES = 32 * 16


def write_program(kind, shape, element):
    return f"""
    !t = tensor<{shape}x{element}>
    func.func @main(%x: !t) -> !t {{
      {BODIES[kind]}
      return %y : !t
    }}"""


def find_access_bits(ptx, opcode):
    found = re.findall(rf"\b{opcode}\.global[.\w:]*?(?:\.v(\d))?\.[bfsu](\d+)\s", ptx)
    return {int(lanes or 1) * int(bits) for lanes, bits in found}


@pytest.mark.parametrize("element", ["f32", "bf16"])
@pytest.mark.parametrize("kind", BODIES)
def test_aligned_rows_have_only_wide_accesses(compile_mlir, chip, kind, element):
    ptx = compile_mlir(write_program(kind, "512x1024", element), chip=chip).ptx
    assert find_access_bits(ptx, "ld") == find_access_bits(ptx, "st") == {128}
    assert ptx.count("ld.global") == ptx.count("ld.global.nc")
    assert ".local" not in ptx


@pytest.mark.parametrize("shape", ["64x4095", "?x?"])
@pytest.mark.parametrize("kind", BODIES)
def test_odd_rows_have_mostly_wide_accesses(compile_mlir, rng, kind, shape):
    program = compile_mlir(write_program(kind, shape, "f32"))
    x = rng.normal(size=(64, 4095)).astype(DTYPES["f32"])
    run = program.run(x)
    for counter in ("global_load_requests", "global_store_requests"):
        assert run.total(counter) < 1.3 * x.nbytes / WARP_BYTES
    assert ".local" not in program.ptx
