"""FuseArgs, hints, ref layouts, widths, strides and index widths."""

import itertools

import numpy as np
import pytest

from support import ToolError, assert_close, assert_same
from support.block_kernels import draw, memref

SECTOR_BYTES = 32


def sector_ratio(run, *arrays):
    least = sum(array.nbytes for array in arrays) / SECTOR_BYTES
    return run.total("global_load_sectors", "global_store_sectors") / least


def test_every_kind_of_argument(compile_kernels, chip, rng):
    source = """
    fuse.kernel @all inputs(memref<?x8xi32>, memref<?xi32>, memref<8x?xi32>, memref<8xi32>)
        outputs(memref<?x8xi32>, memref<?x8xi32>) scalars(i32) sizes(%n) {
      fuse.block [%n, 8] {
        %x = fuse.read #fuse.input<0> : i32
        %flat = fuse.read #fuse.reshaped<#fuse.input<1>, [#fuse.scalar_shape<0>, 8]> : i32
        %swapped = fuse.read #fuse.swap_dims<#fuse.input<2>, 0, 1> : i32
        %0 = arith.muli %x, %flat : i32
        %1 = arith.subi %0, %swapped : i32
        fuse.write %1, #fuse.local<0> : i32
      }
      fuse.block {
        %local = fuse.read #fuse.local<0> : i32
        %row = fuse.read #fuse.input<3> : i32
        %scalar = fuse.read #fuse.scalar<0> : i32
        %0 = arith.xori %local, %row : i32
        %1 = arith.muli %0, %scalar : i32
        fuse.write %1, #fuse.output<0> : i32
      }
      fuse.block {
        %output = fuse.read #fuse.output<0> : i32
        %literal = fuse.read #fuse.literal<-3 : i32> : i32
        %size = fuse.read #fuse.scalar_shape<0> : index
        %rows = arith.index_cast %size : index to i32
        %0 = arith.muli %output, %literal : i32
        %1 = arith.addi %0, %rows : i32
        fuse.write %1, #fuse.output<1> : i32
      }
    }"""
    kernels = compile_kernels(source, chip=chip)
    for n in (0, 1, 133):
        x, flat, swapped, row = (draw(rng, s, "i32") for s in ([n, 8], [8 * n], [8, n], [8]))
        first = ((x * flat.reshape(n, 8) - swapped.T) ^ row) * 5
        run = kernels.run([x, flat, swapped, row], [x, x], np.int32(5), n)
        assert_same(run.results[0], first)
        assert_same(run.results[1], first * -3 + n)
        assert len(run.launches) == min(n, 1)


@pytest.mark.parametrize(
    ("layout", "hints"),
    [
        ("", ("unknown", "unknown")),
        ("#fuse.concrete<#fuse.input<0>>", ("is_ref", "same_as_ref")),
        ("#fuse.concrete<#fuse.output<0>>", ("same_as_ref", "is_ref")),
        ("#fuse.concrete<#fuse.input<3>>", ("unknown", "unknown")),
        ("#fuse.virtual<#fuse.input<0>>", ("unknown", "unknown")),
        ("#fuse.virtual<#fuse.reshaped<#fuse.input<1>, [12, 20]>>", ("unknown", "unknown")),
        ("#fuse.virtual<#fuse.swap_dims<#fuse.input<2>, 0, 1>>", ("unknown", "unknown")),
        ("#fuse.virtual<[#fuse.scalar_shape<0>, 20]>", ("unknown", "unknown")),
    ],
)
def test_a_ref_layout_changes_no_result(compile_kernels, rng, layout, hints):
    source = f"""
    fuse.kernel @sum
        inputs(memref<12x20xi32>, memref<240xi32>, memref<20x12xi32>,
               memref<12x20xi32, strided<[1, 12]>>) outputs(memref<12x20xi32>) sizes(%n) {{
      fuse.block {layout and "ref_layout " + layout} {{
        %a = fuse.read #fuse.input<0, {hints[0]}> : i32
        %b = fuse.read #fuse.reshaped<#fuse.input<1>, [12, 20]> : i32
        %c = fuse.read #fuse.swap_dims<#fuse.input<2>, 0, 1> : i32
        %d = fuse.read #fuse.input<3> : i32
        %0 = arith.addi %a, %b : i32
        %1 = arith.muli %0, %c : i32
        %2 = arith.subi %1, %d : i32
        fuse.write %2, #fuse.output<0, {hints[1]}> : i32
      }}
    }}"""
    a, b, c, d = (draw(rng, shape, "i32") for shape in ([12, 20], [240], [20, 12], [12, 20]))
    run = compile_kernels(source).run([a, b, c, d], [a], 12)
    assert_same(run.result, (a + b.reshape(12, 20)) * c.T - d)


def negate(input_type, output_type, kernel="", block=""):
    return f"""
    fuse.kernel @negate inputs({input_type}) outputs({output_type}) {kernel} {{
      fuse.block {block} {{
        %x = fuse.read #fuse.input<0> : f32
        %y = arith.negf %x : f32
        fuse.write %y, #fuse.output<0> : f32
      }}
    }}"""


@pytest.mark.parametrize(("width", "bits"), [("width 1", 32), ("width 2", 64), ("", 128)])
def test_a_width_caps_the_accesses(compile_kernels, rng, width, bits):
    kernels = compile_kernels(negate("memref<4096xf32>", "memref<4096xf32>", block=width))
    x = draw(rng, [4096], "f32")
    assert_same(kernels.run([x], [x]).result, -x)
    assert max(kernels.program.find_access_bits()) == bits


def test_vectors_run_along_the_fastest_axis_of_the_ref_layout(compile_kernels, rng):
    columns = "memref<64x37xf32, strided<[1, 64]>>"
    block = "ref_layout #fuse.concrete<#fuse.input<0>> width 4"
    kernels = compile_kernels(negate(columns, columns, block=block))
    x = draw(rng, [64, 37], "f32")
    run = kernels.run([x], [x])
    assert_same(run.result, -x)
    assert max(kernels.program.find_access_bits()) == 128
    assert sector_ratio(run, x, x) == 1


@pytest.mark.parametrize(("axis", "loads", "stores"), [(0, 32, 128), (1, 128, 32)])
def test_vectors_run_along_a_stated_axis_only(compile_kernels, rng, axis, loads, stores):
    rows, columns = "memref<64x64xf32>", "memref<64x64xf32, strided<[1, 64]>>"
    kernels = compile_kernels(negate(rows, columns, block=f"width 4 axis {axis}"))
    x = draw(rng, [64, 64], "f32")
    assert_same(kernels.run([x], [x]).result, -x)
    assert max(kernels.program.find_access_bits("ld")) == loads
    assert max(kernels.program.find_access_bits("st")) == stores


@pytest.mark.parametrize(("block", "order"), [("", "C"), ("axis 0", "F")])
def test_dynamic_strides_get_vectors_where_they_turn_out_to_be_1(
    compile_kernels, rng, block, order
):
    strided = "memref<?x?xf32, strided<[?, ?], offset: ?>>"
    kernels = compile_kernels(negate(strided, strided, block=block))
    x = np.asarray(draw(rng, [96, 64], "f32"), order=order)
    run = kernels.run([x], [x])
    assert_same(run.result, -x)
    assert sector_ratio(run, x, x) == 1
    assert run.total("global_load_requests") <= x.size / 64
    for other in (x.T, x[:95, :63].copy(order)):
        assert_same(kernels.run([other], [other]).result, -other)


@pytest.mark.parametrize("index_bits", ["", "index_bits 32", "index_bits 64"])
def test_every_tail_is_written(compile_kernels, rng, index_bits):
    kernels = compile_kernels(negate("memref<?xf32>", "memref<?xf32>", index_bits, "width 4"))
    for n in (1, 3, 4, 1023, 4096, 4101):
        x = draw(rng, [n], "f32")
        assert_same(kernels.run([x], [x]).result, -x)


@pytest.mark.parametrize(
    "strides",
    ["[1, 9]", "[24, 1]", "[21, 1], offset: 3", "[48, 2]", "[?, 1]", "[?, ?], offset: ?"],
)
def test_strided_arguments(compile_kernels, rng, strides):
    strided, dense = f"memref<9x20xf32, strided<{strides}>>", "memref<9x20xf32>"
    source = negate(strided, dense) + negate(dense, strided).replace("@negate", "@back")
    kernels = compile_kernels(source)
    x = draw(rng, [9, 20], "f32")
    # fuse-run gives dynamic strides the order of the file.
    for array in (x, np.asfortranarray(x)) if "?, ?" in strides else (x,):
        for kernel in ("negate", "back"):
            assert_same(kernels.run([array], [array], kernel=kernel).result, -x)


NHWC = "memref<2x64x14x14xf32, strided<[12544, 1, 896, 64]>>"


@pytest.mark.parametrize("output", [NHWC, "memref<2x64x14x14xf32>"], ids=["nhwc", "nchw"])
def test_an_nchw_view_of_nhwc_memory_moves_few_sectors(compile_kernels, rng, output):
    x = draw(rng, [2, 64, 14, 14], "f32")
    run = compile_kernels(negate(NHWC, output)).run([x], [x])
    assert_same(run.result, -x)
    assert sector_ratio(run, x, x) <= 1.1


@pytest.mark.parametrize(("channels", "side"), [(3, 32), (20, 30)])
def test_few_channels_are_transposed_in_few_sectors(compile_kernels, rng, channels, side):
    shape, strides = (
        [2, channels, side, side],
        [side * side * channels, 1, side * channels, channels],
    )
    x = draw(rng, shape, "f32")
    source = negate(memref(shape, f"f32, strided<{strides}>"), memref(shape, "f32"))
    run = compile_kernels(source).run([x], [x])
    assert_same(run.result, -x)
    assert sector_ratio(run, x, x) <= 1.1


@pytest.mark.parametrize("strides", ["[?, 1, ?, 64]", "[?, ?, ?, ?], offset: ?"])
def test_dynamic_nhwc_memory_moves_few_sectors(compile_kernels, rng, strides):
    """The kernel learns the order from its types, or else at the launch."""
    declared = f"memref<?x64x?x?xf32, strided<{strides}>>"
    view, nhwc = "memref<?x64x?x?xf32, strided<[?, 1, ?, 64]>>", "memref<?x?x?x64xf32>"
    transpose = f"(n, h, w, c) -> (n, c, h, w) : {nhwc} to {view}"
    source = f"""{negate(declared, declared)}
    func.func @main(%x: {nhwc}, %y: {nhwc}) {{
      %in = memref.transpose %x {transpose}
      %out = memref.transpose %y {transpose}
      fuse.launch @negate ins(%in : {view}) outs(%out : {view})
      return
    }}"""
    x = draw(rng, [2, 14, 14, 64], "f32")
    run = compile_kernels(source).program.run(x, np.zeros_like(x), entry="main")
    assert_same(run.results[1], -x)
    assert sector_ratio(run, x, x) <= 1.1


def test_a_launch_finds_out_that_a_matrix_is_transposed(compile_kernels, rng):
    strided = "memref<?x?xf32, strided<[?, ?], offset: ?>>"
    kernels, x = compile_kernels(negate(strided, strided)), draw(rng, [96, 128], "f32")
    for read, written in ("CC", "FF", "FC"):
        run = kernels.run([x.copy(read)], [x.copy(written)])
        assert_same(run.result, -x)
        assert sector_ratio(run, x, x) <= 1.1


def test_blocks_share_locals_without_memory(compile_kernels, rng):
    source = """
    fuse.kernel @outer inputs(memref<32x1xf32>, memref<64xf32>)
        outputs(memref<32x64xf32>, memref<64x32xf32>) {
      fuse.block {
        %x = fuse.read #fuse.input<0> : f32
        %e = math.exp %x : f32
        fuse.write %e, #fuse.local<0> : f32
      }
      fuse.block {
        %e = fuse.read #fuse.local<0> : f32
        %y = fuse.read #fuse.input<1> : f32
        %p = arith.mulf %e, %y : f32
        fuse.write %p, #fuse.local<1> : f32
        fuse.write %p, #fuse.output<0> : f32
      }
      fuse.block {
        %p = fuse.read #fuse.local<1> at affine_map<(i, j) -> (j, i)> : f32
        fuse.write %p, #fuse.output<1> : f32
      }
    }"""
    x, y = draw(rng, [32, 1], "f32"), draw(rng, [64], "f32")
    product = np.exp(x) * y
    run = compile_kernels(source).run([x, y], [product, product.T])
    assert_close(run.results[0], product)
    assert_same(run.results[1], run.results[0].T)
    assert len(run.launches) == 1
    assert run.total("global_store_sectors") * SECTOR_BYTES == 2 * product.nbytes


def test_sizes_that_disagree_are_refused_at_the_call(compile_kernels):
    kernels = compile_kernels(negate("memref<?xf32>", "memref<?xf32>"))
    with pytest.raises(ToolError, match=r"@negate needs output0.shape\[0\] to equal input0"):
        kernels.run([np.zeros(8, np.float32)], [np.zeros(9, np.float32)])


def test_signed_and_unsigned_buffers(compile_mlir, rng):
    """Halves the unsigned numbers and the signed ones, on memrefs and on tensors."""
    kernels = functions = ""
    for bits in (8, 16, 32, 64):
        u, s, i = f"?xui{bits}", f"?xsi{bits}", f"i{bits}"
        kernels += f"""
        fuse.kernel @halve{bits} inputs(memref<{u}>, memref<{s}>)
            outputs(memref<{u}>, memref<{s}>) {{
          fuse.block {{
            %u = fuse.read #fuse.input<0> : {i}
            %s = fuse.read #fuse.input<1> : {i}
            %one = arith.constant 1 : {i}
            %half_u = arith.shrui %u, %one : {i}
            %half_s = arith.shrsi %s, %one : {i}
            fuse.write %half_u, #fuse.output<0> : {i}
            fuse.write %half_s, #fuse.output<1> : {i}
          }}
        }}"""
        memrefs, tensors = f"memref<{u}>, memref<{s}>", f"tensor<{u}>, tensor<{s}>"
        functions += f"""
        func.func @in_place{bits}(%u: memref<{u}>, %s: memref<{s}>) {{
          fuse.launch @halve{bits} ins(%u, %s : {memrefs}) outs(%u, %s : {memrefs})
          return
        }}
        func.func @on_tensors{bits}(%u: tensor<{u}>, %s: tensor<{s}>) -> ({tensors}) {{
          %c0 = arith.constant 0 : index
          %n = tensor.dim %u, %c0 : tensor<{u}>
          %empty = tensor.empty(%n) : tensor<{u}>
          %y:2 = fuse.launch @halve{bits} ins(%u, %s : {tensors}) outs(%empty, %s : {tensors})
          return %y#0, %y#1 : {tensors}
        }}"""
    program = compile_mlir(kernels + functions)
    for bits, entry in itertools.product((8, 16, 32, 64), ("in_place", "on_tensors")):
        signed = draw(rng, [203], f"i{bits}")
        unsigned = signed.view(f"u{bits // 8}")
        run = program.run(unsigned, signed, entry=f"{entry}{bits}")
        assert [result.dtype for result in run.results] == [unsigned.dtype, signed.dtype]
        assert_same(run.results[0], unsigned >> 1)
        assert_same(run.results[1], signed >> 1)


def test_a_matmul_takes_the_signs_of_its_buffers(compile_kernels, chip, rng):
    source = """
    fuse.kernel @product inputs(memref<64x64xui8>, memref<64x32xsi8>, memref<32xui16>)
        outputs(memref<64x32xsi32>) {
      fuse.matmul #fuse.input<0>, #fuse.input<1> acc #fuse.input<2> -> #fuse.local<0> : i32
      fuse.block {
        %sum = fuse.read #fuse.local<0> : i32
        fuse.write %sum, #fuse.output<0> : i32
      }
    }"""
    a, b = draw(rng, [64, 64], "i8").view(np.uint8), draw(rng, [64, 32], "i8")
    acc = draw(rng, [32], "i16").view(np.uint16)
    expected = a.astype(np.int32) @ b + acc
    kernels = compile_kernels(source, chip=chip)
    assert_same(kernels.run([a, b, acc], [expected]).result, expected)
    assert ".u8.s8" in kernels.program.ptx
