"""Math functions stay within the bounds of docs/numerics.md. `pytest -s` prints the errors."""

import ctypes
import os
import re

import numpy as np
import pytest

from support import DTYPES, EXAMPLES_DIR, assert_same
from support.elementwise import Formula, compile_formulas
from support.floats import (
    FLOAT_TYPES,
    get_spacing,
    measure_ulp,
    random_floats,
    round_once,
    sample_floats,
    sample_tuples,
    to_exact,
)

SAMPLES = int(os.environ.get("FUSE_TEST_SAMPLES", 2**15))


def from_libm(name):
    class LongDouble(ctypes.c_longdouble):
        """ctypes would convert its own type to a Python float."""

    function = ctypes.CFUNCTYPE(LongDouble, ctypes.c_longdouble)((name, ctypes.CDLL("libm.so.6")))
    return lambda x: np.frombuffer(b"".join(bytes(function(float(v))) for v in x), np.longdouble)


UNARY = {
    "acos": np.arccos, "acosh": np.arccosh, "asin": np.arcsin, "asinh": np.arcsinh,
    "atan": np.arctan, "atanh": np.arctanh, "cbrt": np.cbrt, "cos": np.cos, "cosh": np.cosh,
    "erf": from_libm("erfl"), "erfc": from_libm("erfcl"), "exp": np.exp, "exp2": np.exp2,
    "expm1": np.expm1, "log": np.log, "log10": np.log10, "log1p": np.log1p, "log2": np.log2,
    "rsqrt": lambda x: 1 / np.sqrt(x), "sin": np.sin, "sinh": np.sinh, "sqrt": np.sqrt,
    "tan": np.tan, "tanh": np.tanh,
}  # fmt: skip
BINARY = {"atan2": np.arctan2, "powf": np.power}


def read_table(heading):
    """The cells of the table under a heading of the manual, by function and column."""
    section = (EXAMPLES_DIR.parent / "numerics.md").read_text().split(f"# {heading}\n")[1]
    table = re.search(r"(^\|.*\n)+", section, re.M)[0].splitlines()
    columns, _, *rows = ([cell.strip() for cell in row.strip("|").split("|")] for row in table)
    return {
        name: dict(zip(columns, row, strict=True))
        for row in rows
        for name in re.findall(r"`(\w+)`", row[0])
    }


BOUNDS = read_table("Math functions")
FAST_BOUNDS = read_table("Approximate functions")


def check_bounds(errors, bounds, *inputs):
    broken = []
    for name, error in errors.items():
        at = error.argmax()
        line = f"{name}{tuple(float(x[at]) for x in inputs)}: {error[at]:.3f} ulp"
        print(line)
        if not error[at] <= bounds[name]:
            broken.append(f"{line}, but the bound is {bounds[name]}")
    assert not broken, "\n".join(broken)


def check_ulp(results, exact, element, *inputs):
    errors = {name: measure_ulp(got, exact(name), element) for name, got in results.items()}
    bounds = {name: float(BOUNDS[name.split()[0]][element].split()[0]) for name in results}
    check_bounds(errors, bounds, *inputs)


def compile_unary(names, element, folder, *flags, **options):
    formulas = {name: Formula(element, f"math.{name} %x : {element}") for name in names}
    compiled = compile_formulas({"x": element}, formulas, folder, *flags, **options)
    assert ".local" not in compiled.program.ptx
    return compiled


# The two chips differ only in their instructions for bf16.
TARGETS = [*((element, "sm_80") for element in FLOAT_TYPES), ("bf16", "sm_90a")]


@pytest.mark.parametrize(("element", "chip"), TARGETS)
def test_unary(element, chip, tmp_path, rng):
    x = sample_floats(element, SAMPLES, rng)
    results = compile_unary(UNARY, element, tmp_path, chip=chip).evaluate(x)
    check_ulp(results, lambda name: UNARY[name](to_exact(x)), element, x)


@pytest.mark.parametrize("element", FLOAT_TYPES)
def test_binary(element, tmp_path, rng):
    x, y = sample_tuples(element, 2, SAMPLES, rng)
    formulas = {name: Formula(element, f"math.{name} %x, %y : {element}") for name in BINARY}
    compiled = compile_formulas(
        {"x": element, "y": element}, formulas, tmp_path, chip="sm_90a", per_thread=2
    )
    exact = {name: function(to_exact(x), to_exact(y)) for name, function in BINARY.items()}
    check_ulp(compiled.evaluate(x, y), exact.get, element, x, y)


@pytest.mark.parametrize("element", ["f64", "f32"])
def test_angles_near_multiples_of_half_pi(element, tmp_path):
    closest = {"f64": 6381956970095103 * 2.0**797, "f32": 16367173 * 2.0**72}[element]
    counts = np.concatenate([np.arange(45_000), np.round(1.01 ** np.arange(1000, 4000))])
    x = np.append(counts * np.arccos(np.longdouble(0)), closest).astype(DTYPES[element])
    results = compile_unary(["sin", "cos", "tan"], element, tmp_path, chip="sm_90a").evaluate(x)
    check_ulp(results, lambda name: UNARY[name](to_exact(x)), element, x)


@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_f32_function_that_is_rounded_at_once(element, tmp_path, rng):
    formulas = {
        name: Formula(element, f"%y = math.{name} %x : f32; arith.truncf %y : f32 to {element}")
        for name in ("erf", "exp", "exp2", "tanh")
    }
    compiled = compile_formulas({"x": "f32"}, formulas, tmp_path, chip="sm_80", per_thread=2)
    x = sample_floats("f32", SAMPLES, rng)
    check_ulp(compiled.evaluate(x), lambda name: UNARY[name](to_exact(x)), element, x)


@pytest.mark.parametrize("element", FLOAT_TYPES)
def test_whole_powers(element, tmp_path, rng):
    x = np.repeat(sample_tuples(element, 1, 2048, rng)[0], 4)
    n = rng.choice([-1, 1], x.size) * (2 ** rng.uniform(-1, 8, x.size)).astype(np.int64)
    n[::4] = rng.integers(-(2**31), 2**31, n[::4].size)
    formulas = {"fpowi": Formula(element, f"math.fpowi %x, %n : {element}, i64")}
    exact = {"fpowi": to_exact(x) ** n}
    for power in [*range(-3, 6), 2**24 + 1]:
        constant = f"%c = arith.constant {power} : i32"
        formulas[f"fpowi {power}"] = Formula(
            element, f"{constant}; math.fpowi %x, %c : {element}, i32"
        )
        exact[f"fpowi {power}"] = to_exact(x) ** np.longdouble(power)
    for power in (-2.0, 0.5, 3.0):
        constant = f"%c = arith.constant {power} : {element}"
        formulas[f"powf {power}"] = Formula(element, f"{constant}; math.powf %x, %c : {element}")
        exact[f"powf {power}"] = np.power(to_exact(x), np.full(x.size, power))
    compiled = compile_formulas({"x": element, "n": "i64"}, formulas, tmp_path, chip="sm_80")
    check_ulp(compiled.evaluate(x, n), exact.get, element, x, n)


@pytest.mark.slow
@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_binary_on_every_value(element, tmp_path, rng):
    """Each operand takes every value, beside each of some values of the other."""
    formulas = {name: Formula(element, f"math.{name} %x, %y : {element}") for name in BINARY}
    compiled = compile_formulas({"x": element, "y": element}, formulas, tmp_path, chip="sm_80")
    every, some = sample_floats(element, 0, rng), sample_tuples(element, 1, 16, rng)[0]
    first, second = (grid.ravel() for grid in np.meshgrid(every, some))
    for x, y in ((first, second), (second, first)):
        exact = {name: function(to_exact(x), to_exact(y)) for name, function in BINARY.items()}
        check_ulp(compiled.evaluate(x, y), exact.get, element, x, y)


def test_sincos_is_sin_and_cos(tmp_path, rng):
    both = "%s, %c = math.sincos %x : f32; arith.subf %s, %c : f32"
    apart = "%s = math.sin %x : f32; %c = math.cos %x : f32; arith.subf %s, %c : f32"
    formulas = {"both": Formula("f32", both), "apart": Formula("f32", apart)}
    compiled = compile_formulas({"x": "f32"}, formulas, tmp_path, chip="sm_80")
    assert_same(*compiled.evaluate(random_floats("f32", 1024, rng)).values())


def parse_power_of_two(cell):
    return 2.0 ** float(cell.removeprefix("2^")) if cell else 0.0


@pytest.mark.parametrize("element", ["f32", "f16", "bf16"])
def test_fast_functions(element, tmp_path, rng):
    x = sample_floats(element, SAMPLES, rng)
    results = compile_unary(FAST_BOUNDS, element, tmp_path, "--fast-math", chip="sm_80").evaluate(x)
    for name, got in results.items():
        exact = UNARY[name](to_exact(x))
        rounded = round_once(exact, element)
        is_finite = np.isfinite(rounded)
        assert_same(got[~is_finite], rounded[~is_finite])
        assert np.isfinite(got[is_finite]).all(), name

        relative, absolute = (
            parse_power_of_two(FAST_BOUNDS[name][c]) for c in ("Relative", "Absolute")
        )
        bound = absolute + relative * np.abs(exact)
        if element != "f32":
            bound += get_spacing(exact, element) / 2
        covered = is_finite & ((np.abs(to_exact(x)) <= 2**16) | (name not in ("sin", "cos")))
        used = (np.abs(to_exact(got) - exact) / bound)[covered]
        print(f"fast {name}: {np.nanmax(used):.2f} of the bound")
        assert not (used > 1).any(), f"{name}({x[covered][np.nanargmax(used)]})"


def test_fast_math_leaves_f64_functions_accurate(tmp_path, rng):
    x = sample_floats("f64", 1024, rng)
    results = compile_unary(FAST_BOUNDS, "f64", tmp_path, "--fast-math", chip="sm_80").evaluate(x)
    check_ulp(results, lambda name: UNARY[name](to_exact(x)), "f64", x)
