"""Scalars, constants, assertions, loops and memrefs in host functions, by running them."""

import math
import re
from pathlib import Path

import numpy as np
import pytest

from support import DTYPES, ToolError, assert_close, assert_same, bfloat16

KERNELS = (Path(__file__).parent / "Inputs" / "kernels.mlir").read_text()


def sample(rng, name: str, count: int):
    return (rng.integers(0, 2, count) if name == "i1" else rng.integers(-99, 99, count)).astype(
        DTYPES[name]
    )


def test_scalars_of_every_type_come_back_from_the_host_and_the_device(compile_mlir, rng):
    types = ", ".join(DTYPES)
    parameters = [f"%s_{name}: {name}" for name in DTYPES]
    parameters += [f"%t_{name}: tensor<{name}>" for name in DTYPES]
    extracts = "".join(
        f"%e_{name} = tensor.extract %t_{name}[] : tensor<{name}>\n" for name in DTYPES
    )
    returned = ", ".join(f"%{kind}_{name}" for kind in "se" for name in DTYPES)
    program = compile_mlir(f"""
        func.func @main({", ".join(parameters)}) -> ({types}, {types}) {{
          {extracts}
          return {returned} : {types}, {types}
        }}""")
    values = [np.array(-3 if name != "i1" else 1).astype(DTYPES[name]) for name in DTYPES] * 2
    run = program.run(*values)
    for got, want in zip(run.results, values, strict=True):
        assert_same(got, want)
    # One kernel moves all the scalars that are on the device.
    assert len(run.launches) == 1


def test_host_arithmetic_rounds_each_op_to_its_type(compile_mlir):
    program = compile_mlir("""
        func.func @main(%x: f64, %n: i64) -> (bf16, f16, bf16, f32, f64, index, f64) {
          %b = arith.truncf %x : f64 to bf16
          %square = arith.mulf %b, %b : bf16
          %sum = arith.addf %square, %b : bf16
          %h = arith.truncf %x : f64 to f16
          %cube = arith.mulf %h, %h : f16
          %whole = arith.sitofp %n : i64 to bf16
          %f = arith.truncf %x : f64 to f32
          %erf = math.erf %f : f32
          %power = math.fpowi %x, %n : f64, i64
          %i = arith.index_cast %n : i64 to index
          %blocks = affine.apply affine_map<()[s] -> (s ceildiv 4)>()[%i]
          %root = math.rsqrt %x : f64
          return %sum, %cube, %whole, %erf, %power, %blocks, %root
              : bf16, f16, bf16, f32, f64, index, f64
        }""")
    x, n = np.float64(1.2345678), np.int64(259)
    total, cube, whole, erf, power, blocks, root = program.run(x, n).results
    b, h = bfloat16(x), np.float16(x)
    assert_same(total, b * b + b)
    assert_same(cube, h * h)
    assert_same(whole, bfloat16(260))
    assert_close(erf, np.float32(math.erf(x)))
    assert_close(power, x**n)
    assert_same(blocks, np.int64(65))
    assert_close(root, x**-0.5)


UNARY = {
    "absf": np.abs, "acos": np.arccos, "asin": np.arcsin, "asinh": np.arcsinh, "atan": np.arctan,
    "atanh": np.arctanh, "cbrt": np.cbrt, "ceil": np.ceil, "cos": np.cos, "cosh": np.cosh,
    "erf": math.erf, "erfc": math.erfc, "exp": np.exp, "exp2": np.exp2, "expm1": np.expm1,
    "floor": np.floor, "log": np.log, "log10": np.log10, "log1p": np.log1p, "log2": np.log2,
    "round": np.round, "roundeven": np.round, "rsqrt": lambda x: x**-0.5, "sin": np.sin,
    "sinh": np.sinh, "sqrt": np.sqrt, "tan": np.tan, "tanh": np.tanh, "trunc": np.trunc,
}  # fmt: skip


def compile_scalars(compile_mlir, parameters: str, ops: list[tuple[str, str]]):
    """A function that returns the result of each op, which is given with that result's type."""
    types = ", ".join(result for _, result in ops)
    body = "".join(f"%r{i} = {op}\n" for i, (op, _) in enumerate(ops))
    names = ", ".join(f"%r{i}" for i in range(len(ops)))
    return compile_mlir(
        f"func.func @main({parameters}) -> ({types}) {{\n{body} return {names} : {types} }}"
    )


@pytest.mark.parametrize("t", ["f16", "bf16", "f32", "f64"])
def test_math_on_the_host(compile_mlir, t):
    x, y = 0.625, -1.0
    cases = {f"math.{name} %x : {t}": function(x) for name, function in UNARY.items()}
    cases[f"math.atan2 %x, %y : {t}"] = math.atan2(x, y)
    cases[f"math.powf %x, %y : {t}"] = x**y
    cases[f"arith.remf %y, %x : {t}"] = math.fmod(y, x)
    cases[f"math.clampf %y to [%x, %x] : {t}"] = x
    cases[f"math.fpowi %x, %small : {t}, i8"] = x**-3
    cases[f"math.fpowi %y, %huge : {t}, i64"] = -1
    tests = {"isinf %z": True, "isinf %x": False, "isnormal %x": True, "isnormal %z": False}
    program = compile_scalars(
        compile_mlir,
        f"%x: {t}, %y: {t}, %z: {t}, %small: i8, %huge: i64",
        [(op, t) for op in cases] + [(f"math.{test} : {t}", "i1") for test in tests],
    )
    floats = np.array([x, y, -np.inf], DTYPES[t])
    results = program.run(*floats, np.int8(-3), np.int64(2**60 + 1)).results
    assert_close(np.array(results[: len(cases)]), np.array([*cases.values()], DTYPES[t]))
    assert results[len(cases) :] == [*tests.values()]


def test_integer_powers_on_the_host(compile_mlir):
    ops = [("math.ipowi %x, %n : i32", "i32")]
    program = compile_scalars(compile_mlir, "%x: i32, %n: i32", ops)
    for x, n, power in [(3, 5, 243), (-2, 31, -(2**31)), (0, 0, 1), (3, -1, 0), (-1, -3, -1)]:
        assert program.run(np.int32(x), np.int32(n)).result == power


def test_powers_and_carries_of_indices_on_the_host(compile_mlir):
    program = compile_mlir("""
    func.func @main(%x: f32, %i: index, %n: index) -> (f32, index, index, i1) {
      %real = math.fpowi %x, %n : f32, index
      %whole = math.ipowi %i, %n : index
      %sum, %carry = arith.addui_extended %i, %n : index, i1
      return %real, %whole, %sum, %carry : f32, index, index, i1
    }""")
    assert program.run(np.float32(-2), np.int64(5), np.int64(3)).results == [-8, 125, 8, False]
    assert program.run(np.float32(3), np.int64(-1), np.int64(2)).results == [9, 1, 1, True]


@pytest.mark.parametrize(
    ("wide", "narrow", "step"),
    [("f32", "f16", 2**-10), ("f32", "bf16", 2**-7), ("f64", "f32", 2**-23)],
)
def test_rounding_modes_on_the_host(compile_mlir, wide, narrow, step):
    modes = ["to_nearest_even", "to_nearest_away", "upward", "downward", "toward_zero"]
    ops = [(f"arith.truncf %x {mode} : {wide} to {narrow}", narrow) for mode in modes]
    program = compile_scalars(compile_mlir, f"%x: {wide}", ops)
    for sign, steps in [(1, [0, 1, 1, 0, 0]), (-1, [0, 1, 0, 1, 0])]:
        results = program.run(np.array(sign * (1 + step / 2), DTYPES[wide])).results
        assert [float(result) for result in results] == [sign * (1 + n * step) for n in steps]


def test_the_host_rounds_integers_to_bf16_once(compile_mlir):
    ops = [
        ("arith.sitofp %narrow : i32 to bf16", "bf16"),
        ("arith.sitofp %wide : i64 to bf16", "bf16"),
        ("arith.uitofp %wide : i64 to bf16", "bf16"),
    ]
    program = compile_scalars(compile_mlir, "%narrow: i32, %wide: i64", ops)
    # As signed numbers, both are one past a tie.
    results = program.run(np.int32(2**30 + 2**22 + 1), np.int64(-(2**62) - 2**54 - 1)).results
    assert [float(result) for result in results] == [2**30 + 2**23, -(2**62) - 2**55, 3 * 2**62]


def test_the_host_rounds_to_bf16_once(compile_mlir):
    tie, step, nudge = 1 + 2.0**-8, 2.0**-7, 2.0**-40
    cases = {
        tie: 1, tie + nudge: 1 + step, -tie - nudge: -1 - step, tie + step: 1 + 2 * step,
        tie + step - nudge: 1 + step, 1e300: np.inf, -np.inf: -np.inf, -1e-300: -0.0,
        2.0**-134 * (1 + nudge): 2.0**-133, np.nan: np.nan,
    }  # fmt: skip
    program = compile_scalars(
        compile_mlir,
        ", ".join(f"%x{i}: f64" for i in range(len(cases))),
        [(f"arith.truncf %x{i} : f64 to bf16", "bf16") for i in range(len(cases))],
    )
    results = program.run(*np.float64([*cases])).results
    assert_same(np.array(results), np.array([*cases.values()], bfloat16))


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


SHAPE_CHECKS = """
func.func @asserts(%x: tensor<?xi32>, %strict: i1) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %n = tensor.dim %x, %c0 : tensor<?xi32>
  %e = tensor.empty(%n) : tensor<?xi32>
  %y = fuse.launch @shift grid(%n) ins(%x : tensor<?xi32>) outs(%e : tensor<?xi32>)
  scf.if %strict {
    %ok = arith.cmpi eq, %n, %c3 : index
    cf.assert %ok, "three, please"
  }
  return %y : tensor<?xi32>
}
func.func @casts(%x: tensor<?xi32>) -> tensor<3xi32> {
  %y = tensor.cast %x : tensor<?xi32> to tensor<3xi32>
  return %y : tensor<3xi32>
}
func.func @reshapes(%x: tensor<?xi32>, %rows: index) -> tensor<?x2xi32> {
  %y = tensor.expand_shape %x [[0, 1]] output_shape [%rows, 2] : tensor<?xi32> into tensor<?x2xi32>
  return %y : tensor<?x2xi32>
}
func.func @allocates(%n: index) -> tensor<?x?xi32> {
  %e = tensor.empty(%n, %n) : tensor<?x?xi32>
  return %e : tensor<?x?xi32>
}
func.func @donates(%x: tensor<?xi32> {fuse.donate = 0}, %n: index) -> tensor<?xi32> {
  %e = tensor.empty(%n) : tensor<?xi32>
  %y = fuse.launch @add grid(%n) ins(%x, %x : tensor<?xi32>, tensor<?xi32>) outs(%e : tensor<?xi32>)
  return %y : tensor<?xi32>
}
"""


def test_failed_host_assertions_name_their_place(compile_mlir):
    program = compile_mlir(SHAPE_CHECKS + KERNELS)
    x = np.arange(4, dtype=np.int32)
    assert_same(program.run(x, np.False_, entry="asserts").result, np.int32([1, 2, 3, 7]))
    assert_same(program.run(x, np.int64(2), entry="reshapes").result, x.reshape(2, 2))
    for entry, arguments, message in [
        ("asserts", [x, np.True_], "program.mlir:10:5: three, please"),
        ("casts", [x], "program.mlir:15:8: the sizes of 'tensor.cast' do not agree"),
        ("reshapes", [x, np.int64(3)], "the sizes of 'tensor.expand_shape' do not agree"),
        ("allocates", [np.int64(-1)], "a size is negative or too large"),
        ("allocates", [np.int64(2**32)], "a size is negative or too large"),
        ("donates", [x, np.int64(400)], "argument 0 must have the sizes of result 0"),
    ]:
        with pytest.raises(ToolError, match=message):
            program.run(*arguments, entry=entry)


# Follows `hops` links from each start, then divides by where it ends.
CHASE = """
fuse.tile_kernel @chase(%links: memref<?xi64>, %starts: memref<32xi64>, %out: memref<32xi64>,
                        %hops: index) warps 2 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i64
  %big = arith.constant 1000 : i64
  %n = memref.dim %links, %c0 : memref<?xi64>
  %first = fuse.load %starts[%c0] : memref<32xi64> -> tensor<32xi64>
  %last = fuse.map(%first : tensor<32xi64>) -> tensor<32xi64> {
  ^bb0(%start: i64):
    %end = scf.for %hop = %c0 to %hops step %c1 iter_args(%at = %start) -> i64 {
      %stays = arith.cmpi eq, %at, %big : i64
      %next = scf.if %stays -> i64 {
        scf.yield %at : i64
      } else {
        %i = arith.index_cast %at : i64 to index
        %inside = arith.cmpi ult, %i, %n : index
        cf.assert %inside, "a link leads nowhere"
        %link = memref.load %links[%i] : memref<?xi64>
        scf.yield %link : i64
      }
      scf.yield %next : i64
    }
    %nonzero = arith.cmpi ne, %end, %zero : i64
    cf.assert %nonzero, "a chain ends at zero"
    %quotient = arith.divsi %big, %end : i64
    fuse.yield %quotient : i64
  }
  fuse.store %last, %out[%c0] : tensor<32xi64>, memref<32xi64>
}
func.func @main(%links: tensor<?xi64>, %starts: tensor<32xi64>, %hops: index) -> tensor<32xi64> {
  %c1 = arith.constant 1 : index
  %e = tensor.empty() : tensor<32xi64>
  %r = fuse.launch @chase grid(%c1) ins(%links, %starts : tensor<?xi64>, tensor<32xi64>)
      outs(%e : tensor<32xi64>) scalars(%hops : index)
  return %r : tensor<32xi64>
}
"""


def test_a_device_assertion_stops_its_thread_and_is_reported(compile_mlir, chip, rng):
    program = compile_mlir(CHASE, chip=chip)
    assert "trap" not in program.ptx
    links, starts = rng.integers(1, 20, 20), rng.integers(0, 20, 32)
    assert_same(program.run(links, starts, np.int64(2)).result, 1000 // links[links[starts]])

    # A fault would be reported instead, had the guarded load run. With no links, even index 0,
    # which stands for what a stopped thread did not compute, is outside.
    for bad_links in (np.full(20, 10**9), links[:0]):
        with pytest.raises(ToolError, match=r"program\.mlir:19:9: a link leads nowhere"):
            program.run(bad_links, starts, np.int64(3))
    with pytest.raises(ToolError, match="a chain ends at zero"):
        program.run(np.zeros(20, np.int64), starts, np.int64(1))


def test_identical_kernels_are_one_and_name_each_place_of_an_assertion(compile_mlir, rng):
    twin = CHASE.replace("@chase", "@twin").replace("@main", "@other")
    unlike = CHASE.replace("@chase", "@unlike").replace("@main", "@third").replace("1000", "500")
    program = compile_mlir(CHASE + twin + unlike)
    assert re.findall(r"\.entry (\w+)", program.ptx) == ["chase", "unlike"]
    links, starts = rng.integers(1, 20, 20), rng.integers(0, 20, 32)
    for entry, big in [("main", 1000), ("other", 1000), ("third", 500)]:
        result = program.run(links, starts, np.int64(1), entry=entry).result
        assert_same(result, big // links[starts])
    with pytest.raises(ToolError, match=r"mlir:19:9 or .*mlir:57:9: a link leads nowhere"):
        program.run(links[:0], starts, np.int64(1), entry="other")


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
