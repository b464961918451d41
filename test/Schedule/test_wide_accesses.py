"""Kernels that memory bounds move 16 bytes at a time, and keep everything in registers."""

import math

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


@pytest.mark.parametrize("element", ["f32", "bf16"])
@pytest.mark.parametrize("kind", BODIES)
def test_aligned_rows_have_only_wide_accesses(compile_mlir, chip, kind, element):
    program = compile_mlir(write_program(kind, "512x1024", element), chip=chip)
    assert program.find_access_bits("ld") == program.find_access_bits("st") == {128}
    assert program.ptx.count("ld.global") == program.ptx.count("ld.global.nc")
    assert ".local" not in program.ptx


@pytest.mark.parametrize("is_dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("element", ["f32", "f16"])
@pytest.mark.parametrize("kind", BODIES)
def test_odd_rows_have_wide_accesses_but_for_their_edges(
    compile_mlir, rng, kind, element, is_dynamic
):
    any_size = compile_mlir(write_program(kind, "?x?", element)) if is_dynamic else None
    rows = 16
    for columns in (4095, 702):
        program = any_size or compile_mlir(write_program(kind, f"{rows}x{columns}", element))
        x = rng.normal(size=(rows, columns)).astype(DTYPES[element])
        run = program.run(x)
        # What whole vectors take, and one request for both edges of a row.
        most = rows * (math.ceil(x[0].nbytes / WARP_BYTES) + 1)
        for counter in ("global_load_requests", "global_store_requests"):
            assert run.total(counter) <= most, (columns, counter)
        assert ".local" not in program.ptx


def test_truncated_integers_are_still_loaded_wide(compile_mlir):
    program = compile_mlir("""
    func.func @main(%x: tensor<4096xi32>) -> tensor<4096xf32> {
      %bytes = arith.trunci %x : tensor<4096xi32> to tensor<4096xi8>
      %y = arith.sitofp %bytes : tensor<4096xi8> to tensor<4096xf32>
      return %y : tensor<4096xf32>
    }""")
    assert program.find_access_bits("ld") == {128}
