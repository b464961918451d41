"""Scalar arithmetic in host functions, by running it."""

import math

import numpy as np
import pytest

from support import DTYPES, assert_close, assert_same, bfloat16


def test_scalars_of_every_type_come_back_from_the_host_and_the_device(compile_mlir):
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
          %half = arith.mulf %h, %h : f16
          %whole = arith.sitofp %n : i64 to bf16
          %f = arith.truncf %x : f64 to f32
          %erf = math.erf %f : f32
          %power = math.fpowi %x, %n : f64, i64
          %i = arith.index_cast %n : i64 to index
          %blocks = affine.apply affine_map<()[s] -> (s ceildiv 4)>()[%i]
          %root = math.rsqrt %x : f64
          return %sum, %half, %whole, %erf, %power, %blocks, %root
              : bf16, f16, bf16, f32, f64, index, f64
        }""")
    x, n = np.float64(1.2345678), np.int64(259)
    total, half, whole, erf, power, blocks, root = program.run(x, n).results
    b, h = bfloat16(x), np.float16(x)
    assert_same(total, b * b + b)
    assert_same(half, h * h)
    assert_same(whole, bfloat16(260))
    assert_close(erf, np.float32(math.erf(x)))
    assert_close(power, x**n)
    assert_same(blocks, np.int64(65))
    assert_close(root, x**-0.5)


UNARY = {
    "acos": np.arccos, "asin": np.arcsin, "asinh": np.arcsinh, "atan": np.arctan,
    "atanh": np.arctanh, "cbrt": np.cbrt, "cos": np.cos, "cosh": np.cosh, "erf": math.erf,
    "erfc": math.erfc, "exp": np.exp, "exp2": np.exp2, "expm1": np.expm1, "log": np.log,
    "log10": np.log10, "log1p": np.log1p, "log2": np.log2, "rsqrt": lambda x: x**-0.5,
    "sin": np.sin, "sinh": np.sinh, "sqrt": np.sqrt, "tan": np.tan, "tanh": np.tanh,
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


@pytest.mark.parametrize("t", ["f16", "bf16", "f32", "f64"])
def test_whole_numbers_and_bounds_on_the_host(compile_mlir, t):
    points = (-3.5, -2.5, 0.625, 2.5)
    cases = {
        "absf %x": [3.5, 2.5, 0.625, 2.5],
        "ceil %x": [-3, -2, 1, 3],
        "floor %x": [-4, -3, 0, 2],
        "trunc %x": [-3, -2, 0, 2],
        "round %x": [-4, -3, 1, 3],
        "roundeven %x": [-4, -2, 1, 2],
        "clampf %x to [%low, %high]": [-3, -2.5, 0.625, 1],
    }
    ops = [(f"math.{op} : {t}", t) for op in cases]
    program = compile_scalars(compile_mlir, f"%x: {t}, %low: {t}, %high: {t}", ops)
    results = [program.run(*np.array([x, -3, 1], DTYPES[t])).results for x in points]
    assert_same(np.array(results).T, np.array([*cases.values()], DTYPES[t]))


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
