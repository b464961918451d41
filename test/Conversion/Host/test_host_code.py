"""Constants, loops, memrefs and names in host functions, by running them."""

from pathlib import Path

import numpy as np

from support import DTYPES, assert_same

KERNELS = (Path(__file__).parent / "Inputs" / "kernels.mlir").read_text()


def sample(rng, name: str, count: int):
    return (rng.integers(0, 2, count) if name == "i1" else rng.integers(-99, 99, count)).astype(
        DTYPES[name]
    )


def test_constants_of_every_type_and_spelling(compile_mlir, rng):
    lines, wanted, types = [], [], []
    for name in DTYPES:
        data = sample(rng, name, 11)
        listed = [str(bool(v)).lower() if name == "i1" else str(v) for v in data.tolist()]
        for spelling, value in [
            (f"dense<[{', '.join(listed)}]>", data),
            (f"dense<{listed[0]}>", np.full(11, data[0])),
            (f"dense_resource<{name}_blob>", data),
        ]:
            types.append(f"tensor<11x{name}>")
            lines.append(f"%c{len(lines)} = arith.constant {spelling} : {types[-1]}")
            wanted.append(value)
    blobs = ", ".join(
        f'{name}_blob: "0x08000000{data.tobytes().hex()}"'
        for name, data in zip(DTYPES, wanted[::3], strict=True)
    )
    program = compile_mlir(
        f"func.func @main() -> ({', '.join(types)}, tensor<0xf32>) {{\n" + "\n".join(lines) + "\n"
        "%none = arith.constant dense<> : tensor<0xf32>\n"
        f"return {', '.join(f'%c{i}' for i in range(len(lines)))}, %none "
        f": {', '.join(types)}, tensor<0xf32> }}\n"
        f"{{-# dialect_resources: {{ builtin: {{ {blobs} }} }} #-}}"
    )
    for got, want in zip(program.run().results, [*wanted, np.zeros(0, np.float32)], strict=True):
        assert_same(got, want)


def test_a_loop_may_grow_what_it_carries(compile_mlir):
    program = compile_mlir(
        KERNELS
        + """
        func.func @main(%x: tensor<?xi32>, %trips: i32) -> tensor<?xi32> {
          %c0 = arith.constant 0 : index
          %c100 = arith.constant 100 : index
          %first = arith.constant 5 : i32
          %step = arith.constant 2 : i32
          %r = scf.for %i = %first to %trips step %step
              iter_args(%old = %x) -> tensor<?xi32> : i32 {
            %n = tensor.dim %old, %c0 : tensor<?xi32>
            %longer = arith.addi %n, %c100 : index
            %grid = arith.ceildivui %longer, %c100 : index
            %e = tensor.empty(%longer) : tensor<?xi32>
            %new = fuse.launch @shift grid(%grid) ins(%old : tensor<?xi32>) outs(%e : tensor<?xi32>)
            scf.yield %new : tensor<?xi32>
          }
          return %r : tensor<?xi32>
        }"""
    )
    x = np.arange(50, dtype=np.int32)
    for trips in range(5):
        want = np.concatenate([x[trips:], np.full(101 * trips, 7, np.int32)])
        assert_same(program.run(x, np.int32(5 + 2 * trips)).result, want)


def test_a_function_on_memrefs(compile_mlir, rng):
    program = compile_mlir(
        KERNELS
        + """
        func.func @main(%x: memref<256xi32>, %y: memref<256xi32>) {
          %c2 = arith.constant 2 : index
          %t = memref.alloc() : memref<256xi32>
          fuse.launch @shift grid(%c2) ins(%x : memref<256xi32>) outs(%t : memref<256xi32>)
          fuse.launch @add grid(%c2) ins(%y, %t : memref<256xi32>, memref<256xi32>)
              outs(%y : memref<256xi32>)
          memref.copy %t, %x : memref<256xi32> to memref<256xi32>
          memref.dealloc %t : memref<256xi32>
          return
        }"""
    )
    x, y = rng.integers(-99, 99, (2, 256), dtype=np.int32)
    new_x, new_y = program.run(x, y).results
    assert_same(new_x, np.append(x[1:], np.int32(7)))
    assert_same(new_y, y + new_x)


def test_a_buffer_updated_in_place_is_not_loaded_read_only(compile_mlir, rng):
    add = KERNELS[: KERNELS.index("// out[i]")]
    program = compile_mlir(
        add
        + """
        func.func @main(%x: tensor<256xi32> {fuse.donate = 0}) -> tensor<256xi32> {
          %c2 = arith.constant 2 : index
          %e = tensor.empty() : tensor<256xi32>
          %r = fuse.launch @add grid(%c2) ins(%x, %x : tensor<256xi32>, tensor<256xi32>)
              outs(%e : tensor<256xi32>)
          return %r : tensor<256xi32>
        }"""
    )
    assert "ld.global" in program.ptx and "ld.global.nc" not in program.ptx
    x = rng.integers(-99, 99, 256, dtype=np.int32)
    assert_same(program.run(x).result, 2 * x)


def test_entry_points_and_kernels_may_have_any_name(compile_mlir):
    names = ["main", "a b", "a.b", "a_b", "llvm", "malloc", "fuseGetConstant", "0", "*/ é"]
    shift = KERNELS[KERNELS.index("// out[i]") : KERNELS.index("// out =")]
    kernels = ["WARP_SZ", "add", "__nv_expf", "a-b", "a+b", "llvm.k", "é", "sm_80", "exit"]
    program = compile_mlir(
        "".join(
            shift.replace("@shift", f'@"{kernel}"').replace("constant 7", f"constant {-number}")
            + f"""func.func @"{name}"() -> tensor<2xi32> {{
              %c1 = arith.constant 1 : index
              %x = arith.constant dense<[0, {number}]> : tensor<2xi32>
              %e = tensor.empty() : tensor<2xi32>
              %r = fuse.launch @"{kernel}" grid(%c1) ins(%x : tensor<2xi32>)
                  outs(%e : tensor<2xi32>)
              return %r : tensor<2xi32>
            }}"""
            for number, (name, kernel) in enumerate(zip(names, kernels, strict=True))
        )
    )
    for number, name in enumerate(names):
        assert_same(program.run(entry=name).result, np.int32([number, -number]))
