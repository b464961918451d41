"""fuse.matmul, with plain and with quantised operands."""

import numpy as np
import pytest

from support import DTYPES, assert_same
from support.block_kernels import memref, pack, write_out


def small(rng, shape, element):
    """Values whose sums of products are exact in any order."""
    return rng.integers(-3, 4, shape).astype(DTYPES[element])


@pytest.mark.parametrize(
    ("operand", "result"), [("f32", "f32"), ("f16", "f32"), ("bf16", "bf16"), ("i8", "i32")]
)
def test_matmul_with_broadcast_batches_an_acc_and_an_epilogue(
    compile_kernels, rng, operand, result
):
    source = f"""
    fuse.kernel @product
        inputs(memref<2x1x?x19x{operand}>, memref<3x19x10x{operand}>, memref<10x{result}>)
        outputs(memref<2x3x?x10x{result}>) {{
      fuse.matmul #fuse.input<0>, #fuse.input<1> acc #fuse.input<2> -> #fuse.local<0> : {result}
      fuse.block {{
        %x = fuse.read #fuse.local<0> : {result}
        %y = math.{"absi" if result == "i32" else "absf"} %x : {result}
        fuse.write %y, #fuse.output<0> : {result}
      }}
    }}"""
    a, b = small(rng, (2, 1, 13, 19), operand), small(rng, (3, 19, 10), operand)
    acc = small(rng, 10, result)
    expected = np.abs(a.astype(int) @ b.astype(int) + acc.astype(int)).astype(acc.dtype)
    assert_same(compile_kernels(source).run([a, b, acc], [expected]).result, expected)


@pytest.mark.parametrize(("bits", "dim", "block"), [(8, 0, None), (4, 0, [16, 1]), (2, 1, [5, 8])])
def test_quantised_matmul(compile_kernels, rng, bits, dim, block):
    a = small(rng, (7, 32), "f32")
    values = rng.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), (32, 16))
    rows, columns = block or values.shape
    scales = 2.0 ** small(rng, (-(-32 // rows), 16 // columns), "f32")
    words = pack(values, bits, dim)
    source = f"""
    fuse.kernel @product
        inputs(memref<7x32xf32>, {memref(words.shape, "i32")}, {memref(scales.shape, "f32")})
        outputs(memref<7x16xf32>) {{
      fuse.matmul #fuse.input<0>, #fuse.quantized<#fuse.input<1>, scales = #fuse.input<2>,
          bits = {bits}, packed_dim = {dim}{f", block = {block}" if block else ""}>
          -> #fuse.local<0> : f32
      {write_out(0, 0, "f32")}
    }}"""
    weights = values * scales.repeat(rows, 0).repeat(columns, 1)[:32]
    expected = (a @ weights).astype(np.float32) + 0
    assert_same(compile_kernels(source).run([a, words, scales], [expected]).result, expected)


def test_quantised_halves_are_expanded_on_the_way_to_tensor_cores(compile_kernels, rng):
    source = f"""
    fuse.kernel @product inputs(memref<24x128xf16>, memref<16x32xi32>, memref<4x32xf16>)
        outputs(memref<24x32xf32>) {{
      fuse.matmul #fuse.input<0>, #fuse.quantized<#fuse.input<1>, scales = #fuse.input<2>,
          bits = 4, packed_dim = 0, block = [32, 1]> -> #fuse.local<0> : f32
      {write_out(0, 0, "f32")}
    }}"""
    a, values = small(rng, (24, 128), "f16"), rng.integers(-8, 8, (128, 32))
    scales = 2.0 ** small(rng, (4, 32), "f16")
    expected = (a @ (values * scales.repeat(32, 0))).astype(np.float32) + 0
    run = compile_kernels(source).run([a, pack(values, 4, 0), scales], [expected])
    assert_same(run.result, expected)
    assert len(run.launches) == 1 and run.total("mma_instructions") > 0
    assert run.total("global_store_sectors") * 32 == expected.nbytes
