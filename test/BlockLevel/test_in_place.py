"""Outputs that reuse inputs' buffers. The simulator reports any race."""

import numpy as np
import pytest

from support import assert_close, assert_same
from support.block_kernels import draw


def test_an_optimiser_step(compile_mlir, chip, rng):
    source = """
    !m = memref<?x?xf32>
    fuse.kernel @step inputs(!m, !m, !m) outputs(!m, !m) {
      fuse.block {
        %weight = fuse.read #fuse.input<0> : f32
        %momentum = fuse.read #fuse.input<1> : f32
        %gradient = fuse.read #fuse.swap_dims<#fuse.input<2>, 0, 1> : f32
        %new_momentum = arith.addf %momentum, %gradient : f32
        %new_weight = arith.subf %weight, %new_momentum : f32
        fuse.write %new_weight, #fuse.output<0> : f32
        fuse.write %new_momentum, #fuse.output<1> : f32
      }
    }
    func.func @main(%w: !m, %m: !m, %g: !m) {
      fuse.launch @step ins(%w, %m, %g : !m, !m, !m) outs(%w, %m : !m, !m)
      return
    }"""
    program = compile_mlir(source, chip=chip)
    for rows, columns in ((1, 1), (3, 70), (64, 128), (67, 45)):
        w, m, g = (draw(rng, s, "f32") for s in ([rows, columns], [rows, columns], [columns, rows]))
        run = program.run(w, m, g)
        assert_same(run.results[0], w - (m + g.T))
        assert_same(run.results[1], m + g.T)


def softmax(shape, dim):
    return f"""
    !m = memref<{shape}xf32>
    fuse.kernel @softmax inputs(!m) outputs(!m) {{
      fuse.reduce maximumf #fuse.input<0> dims [{dim}] -> #fuse.local<0>
      fuse.block {{
        %x = fuse.read #fuse.input<0> : f32
        %max = fuse.read #fuse.local<0> : f32
        %shifted = arith.subf %x, %max : f32
        %e = math.exp %shifted : f32
        fuse.write %e, #fuse.local<1> : f32
      }}
      fuse.reduce add #fuse.local<1> dims [{dim}] -> #fuse.local<2>
      fuse.block {{
        %e = fuse.read #fuse.local<1> : f32
        %sum = fuse.read #fuse.local<2> : f32
        %y = arith.divf %e, %sum : f32
        fuse.write %y, #fuse.output<0> : f32
      }}
    }}
    func.func @main(%x: !m) {{
      fuse.launch @softmax ins(%x : !m) outs(%x : !m)
      return
    }}"""


@pytest.mark.parametrize(
    ("declared", "dim", "shapes"),
    [
        ("?x?", 1, [(9, 1), (70, 12), (5, 1001), (3, 2048), (2, 20001)]),
        ("?x?", 0, [(3, 70), (700, 36)]),
        ("64x64", 1, [(64, 64)]),
    ],
)
def test_a_softmax(compile_mlir, rng, declared, dim, shapes):
    program = compile_mlir(softmax(declared, dim))
    for shape in shapes:
        x = draw(rng, shape, "f32")
        e = np.exp(x.astype(np.float64))
        run = program.run(x)
        assert_close(run.result, (e / e.sum(dim, keepdims=True)).astype(np.float32))
        assert len(run.launches) == 1


def test_a_residual_is_stored_after_its_row_is_reduced(compile_mlir, rng):
    """The sum is ready at once, but a long row is loaded again for the last step."""
    source = """
    !m = memref<?x?xi32>
    fuse.kernel @add_and_centre inputs(!m, !m) outputs(!m, !m) {
      fuse.block {
        %x = fuse.read #fuse.input<0> : i32
        %residual = fuse.read #fuse.input<1> : i32
        %sum = arith.addi %x, %residual : i32
        fuse.write %sum, #fuse.output<1> : i32
      }
      fuse.reduce add #fuse.output<1> dims [1] -> #fuse.local<0>
      fuse.block {
        %sum = fuse.read #fuse.output<1> : i32
        %total = fuse.read #fuse.local<0> : i32
        %y = arith.subi %sum, %total : i32
        fuse.write %y, #fuse.output<0> : i32
      }
    }
    func.func @main(%x: !m, %r: !m) {
      fuse.launch @add_and_centre ins(%x, %r : !m, !m) outs(%x, %r : !m, !m)
      return
    }"""
    program = compile_mlir(source)
    for shape in ((33, 20), (4, 3000), (2, 70001)):
        x, r = draw(rng, shape, "i32"), draw(rng, shape, "i32")
        run = program.run(x, r)
        assert_same(run.results[0], x + r - (x + r).sum(1, np.int32, keepdims=True))
        assert_same(run.results[1], x + r)


def test_a_swap_and_a_plain_launch_of_the_same_kernel(compile_mlir, rng):
    source = """
    !m = memref<?xi32>
    fuse.kernel @cross inputs(!m, !m) outputs(!m, !m) {
      fuse.block {
        %y = fuse.read #fuse.input<1> : i32
        fuse.write %y, #fuse.output<0> : i32
      }
      fuse.block {
        %x = fuse.read #fuse.input<0> : i32
        fuse.write %x, #fuse.output<1> : i32
      }
    }
    func.func @main(%a: !m, %b: !m, %c: !m, %d: !m) {
      fuse.launch @cross ins(%a, %b : !m, !m) outs(%a, %b : !m, !m)
      fuse.launch @cross ins(%a, %b : !m, !m) outs(%c, %d : !m, !m)
      return
    }"""
    a, b, c, d = draw(rng, [4, 2051], "i32")
    for got, expected in zip(
        compile_mlir(source).run(a, b, c, d).results, (b, a, a, b), strict=True
    ):
        assert_same(got, expected)


def test_running_totals_of_another_input(compile_mlir, rng):
    source = """
    !totals = memref<?x1xi32>
    fuse.kernel @accumulate inputs(!totals, memref<?x?xi32>) outputs(!totals) {
      fuse.reduce add #fuse.input<1> init #fuse.input<0> dims [1] -> #fuse.local<0>
      fuse.block {
        %total = fuse.read #fuse.local<0> : i32
        fuse.write %total, #fuse.output<0> : i32
      }
    }
    func.func @main(%totals: !totals, %x: memref<?x?xi32>) {
      fuse.launch @accumulate ins(%totals, %x : !totals, memref<?x?xi32>) outs(%totals : !totals)
      return
    }"""
    program = compile_mlir(source)
    for rows, columns in ((70, 9), (3, 5000), (1, 70001)):
        totals, x = draw(rng, [rows, 1], "i32"), draw(rng, [rows, columns], "i32")
        assert_same(program.run(totals, x).results[0], totals + x.sum(1, np.int32, keepdims=True))


def test_a_matmul_accumulates_on_tensor_cores(compile_mlir, chip, rng):
    source = """
    !a = memref<136x64xi8>
    !b = memref<64x80xi8>
    !c = memref<136x80xi32>
    fuse.kernel @gemm inputs(!a, !b, !c) outputs(!c) {
      fuse.matmul #fuse.input<0>, #fuse.input<1> acc #fuse.input<2> -> #fuse.local<0> : i32
      fuse.block {
        %sum = fuse.read #fuse.local<0> : i32
        fuse.write %sum, #fuse.output<0> : i32
      }
    }
    func.func @main(%a: !a, %b: !b, %c: !c) {
      fuse.launch @gemm ins(%a, %b, %c : !a, !b, !c) outs(%c : !c)
      return
    }"""
    a, b, c = draw(rng, [136, 64], "i8"), draw(rng, [64, 80], "i8"), draw(rng, [136, 80], "i32")
    program = compile_mlir(source, chip=chip)
    assert_same(program.run(a, b, c).results[2], a.astype(np.int32) @ b + c)
    assert "mma" in program.ptx


def test_a_launch_on_tensors_copies_what_would_race(compile_mlir, rng):
    source = """
    fuse.kernel @transpose inputs(memref<48x48xf32>) outputs(memref<48x48xf32>) {
      fuse.block {
        %x = fuse.read #fuse.swap_dims<#fuse.input<0>, 0, 1> : f32
        fuse.write %x, #fuse.output<0> : f32
      }
    }
    func.func @main(%x: tensor<48x48xf32> {fuse.donate = 0}) -> tensor<48x48xf32> {
      %y = fuse.launch @transpose ins(%x : tensor<48x48xf32>) outs(%x : tensor<48x48xf32>)
      return %y : tensor<48x48xf32>
    }"""
    x = draw(rng, [48, 48], "f32")
    assert_same(compile_mlir(source).run(x).result, x.T)
