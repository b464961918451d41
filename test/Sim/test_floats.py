"""Floating-point instructions, against rational arithmetic."""

import math
import operator
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from Sim.exact import DTYPES, ROUNDINGS, assert_identical, flush, operands, round_to, widen, wrap
from Sim.ptx import expand, lanewise

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ARITHMETIC = {
    "add": (2, operator.add),
    "sub": (2, operator.sub),
    "mul": (2, operator.mul),
    "div": (2, operator.truediv),
    "rcp": (1, lambda a: 1 / a),
    "fma": (3, lambda a, b, c: a * b + c),
}


def run(gpu, opcode, inputs, target="sm_90a"):
    """Packed types take their inputs in pairs."""
    dtype = inputs[0].dtype
    if not opcode.endswith("x2"):
        return lanewise(gpu, opcode, dtype, *inputs, target=target)
    word = f"u{2 * dtype.itemsize}"
    pairs = [np.tile(array, 2).view(word) for array in inputs]
    return lanewise(gpu, opcode, word, *pairs, target=target).view(dtype)[: len(inputs[0])]


def compute(apply, values, name, rounding):
    """IEEE's result. A long double has room for any product, so it settles the special cases."""
    rough = apply(*map(np.longdouble, values))
    if not all(map(math.isfinite, values)) or not np.isfinite(rough):
        return float(rough)
    if exact := apply(*map(Fraction, values)):
        return round_to(exact, name, rounding)
    if rounding == "rm" and apply in (operator.add, operator.sub):
        return -float(apply(*(-value for value in values)))
    if rounding == "rm" and len(values) == 3:
        return -float(apply(-values[0], values[1], -values[2]))
    return float(rough)


def clamp(values, words):
    if "sat" in words:
        return np.where(values > 0, np.minimum(values, 1), 0)
    return np.where(values <= 0, 0, values) if "relu" in words else values


@pytest.mark.parametrize(
    "opcode",
    expand("(add|sub|mul|div|rcp|fma).(rn|rz|rm|rp).(f32|f64)")
    + expand("(add|mul|fma).rn.(ftz|sat).(f32|f16|f16x2)")
    + expand("(add|sub|mul|fma).rn.(f16|f16x2|bf16|bf16x2|f32x2)")
    + expand("fma.rn.relu.(f16|bf16x2)"),
)
def test_arithmetic(checked, opcode):
    words = opcode.split(".")
    (arity, apply), name = ARITHMETIC[words[0]], words[-1].removesuffix("x2")
    inputs = operands(*[name] * arity)
    prepare = (lambda x: flush(x, name)) if "ftz" in words else (lambda x: x)
    rows = zip(*(prepare(widen(array)).tolist() for array in inputs), strict=True)
    expected = np.array([compute(apply, row, name, words[1]) for row in rows])
    actual = run(checked, opcode, inputs, "sm_100a" if "f32x2" in words else "sm_90a")
    assert_identical(actual, clamp(prepare(expected), words))


def test_half_fma_rounds_once(checked):
    """The product is a tie, and the addend is too small to survive a sum in f32."""
    a, b, c = (np.full(32, x).astype(DTYPES["bf16"]) for x in (1.0625, 1.0625, 2.0**-60))
    assert_identical(run(checked, "fma.rn.bf16", [a, b, c]), [1.1328125] * 32)


@pytest.mark.parametrize("name", ["f32", "f64"])
def test_square_root_brackets_the_true_one(checked, name):
    (x,) = operands(name)
    assert_identical(run(checked, f"sqrt.rn.{name}", [x]), np.sqrt(x))
    x = np.where((x > 0) & np.isfinite(x), x, 2).astype(x.dtype)
    below, above = (run(checked, f"sqrt.{mode}.{name}", [x]) for mode in ("rm", "rp"))
    assert (np.nextafter(below, np.inf) >= above).all()
    for low, value, high in zip(below.tolist(), x.tolist(), above.tolist(), strict=True):
        assert Fraction(low) ** 2 <= value <= Fraction(high) ** 2


@pytest.mark.parametrize(
    "opcode",
    expand("(min|max)(|.NaN|.xorsign.abs).(f32|f16|bf16x2)") + expand("(min|max).(f64|ftz.f32)"),
)
def test_extremum(checked, opcode):
    name, choose = opcode.split(".")[-1].removesuffix("x2"), min if "min" in opcode else max

    def define(a, b):
        numbers = [x for x in (a, b) if not math.isnan(x)]
        if len(numbers) < (2 if "NaN" in opcode else 1):
            return math.nan
        if "xorsign" in opcode:
            return choose(map(abs, numbers)) * math.copysign(1, a) * math.copysign(1, b)
        return choose(numbers, key=lambda x: (x, math.copysign(1, x)))

    inputs = operands(name, name)
    values = [flush(widen(x), name) if "ftz" in opcode else widen(x) for x in inputs]
    assert_identical(run(checked, opcode, inputs), list(map(define, *values)))


@pytest.mark.parametrize("name", ["f32", "f64", "f16", "bf16"])
def test_signs(checked, name):
    a, b = operands(name, name)
    assert_identical(run(checked, f"abs.{name}", [a]), abs(widen(a)))
    assert_identical(run(checked, f"neg.{name}", [a]), -widen(a))
    if a.itemsize > 2:
        assert_identical(run(checked, f"copysign.{name}", [a, b]), np.copysign(b, a))


@pytest.mark.parametrize("name", ["f32", "f64", "f16", "bf16"])
def test_comparison(checked, name):
    inputs = operands(name, name)
    a, b = map(widen, inputs)
    unordered = np.isnan(a) | np.isnan(b)
    answers = {"nan": unordered, "num": ~unordered}
    for relation in ("eq", "ne", "lt", "le", "gt", "ge"):
        holds = getattr(operator, relation)(a, b)
        answers |= {relation: holds & ~unordered, f"{relation}u": holds | unordered}
    for relation, expected in answers.items():
        actual = lanewise(checked, f"setp.{relation}.{name}", bool, *inputs)
        np.testing.assert_array_equal(actual, expected, relation)


def test_packed_comparison(checked):
    a, b = operands("f16", "f16")
    assert_identical(run(checked, "set.lt.f16x2.f16x2", [a, b]), a < b)


def test_classification(checked):
    (x,) = operands("f32")
    subnormal = flush(x, "f32") != np.nan_to_num(x, posinf=np.inf, neginf=-np.inf)
    answers = {"finite": np.isfinite(x), "infinite": np.isinf(x), "notanumber": np.isnan(x)}
    for name, expected in (answers | {"subnormal": subnormal & ~np.isnan(x)}).items():
        np.testing.assert_array_equal(lanewise(checked, f"testp.{name}.f32", bool, x), expected)


def convert(values, name, rounding):
    return np.array(
        [round_to(Fraction(x), name, rounding) if x and math.isfinite(x) else x for x in values],
        np.float64,
    )


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("to", ["f16", "bf16", "f32", "f64"])
def test_conversion_to_float(checked, to, rounding):
    wider = [name for name in ("f32", "f64") if DTYPES[name].itemsize > DTYPES[to].itemsize]
    for source in ["s8", "u16", "s32", "u32", "s64", "u64", *wider]:
        (x,) = operands(source)
        actual = lanewise(checked, f"cvt.{rounding}.{to}.{source}", DTYPES[to], x)
        assert_identical(actual, convert(x.tolist(), to, rounding))


@pytest.mark.parametrize("name", ["f16", "bf16"])
def test_every_half_widens_and_every_tie_rounds_to_even(checked, name):
    halves = np.arange(1 << 16, dtype=np.uint16).view(DTYPES[name])
    wide = lanewise(checked, f"cvt.f32.{name}", np.float32, halves)
    assert_identical(wide, halves)
    ties = ((widen(halves) + widen(np.roll(halves, 1))) / 2).astype(np.float32)
    above = np.nextafter(ties, np.inf)
    pairs = lanewise(checked, f"cvt.rn.{name}x2.f32", np.uint32, above, ties)
    assert_identical(pairs.view(halves.dtype), np.stack([ties, above], 1).astype(halves.dtype).flat)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("source", ["f16", "f32", "f64"])
def test_conversion_to_integer(checked, source, rounding):
    (x,) = operands(source)
    whole = [ROUNDINGS[rounding](value) if math.isfinite(value) else value for value in x.tolist()]
    actual = lanewise(checked, f"cvt.{rounding}i.{source}.{source}", x.dtype, x)
    assert_identical(actual, np.copysign(np.array(whole, np.float64), x))
    for to in ("s8", "u16", "s32", "u32", "s64", "u64"):
        info = np.iinfo(DTYPES[to])
        of_nan = 1 << info.bits - 1 if source == "f64" or info.bits == 64 else 0
        expected = [of_nan if v != v else min(max(v, info.min), info.max) for v in whole]
        actual = lanewise(checked, f"cvt.{rounding}i.{to}.{source}", DTYPES[to], x)
        np.testing.assert_array_equal(actual, wrap(expected, to))


@pytest.mark.parametrize(
    "opcode",
    expand("cvt.rn(|.relu).satfinite.(f16x2|bf16x2|e4m3x2|e5m2x2).f32"),
)
def test_conversion_that_stays_finite(checked, opcode):
    name = opcode.split(".")[-2].removesuffix("x2")
    high, low = operands("f32", "f32")
    most = float(ml_dtypes.finfo(DTYPES[name]).max)
    expected = np.clip(convert(np.stack([low, high], 1).ravel().tolist(), name, "rn"), -most, most)
    pairs = lanewise(checked, opcode, f"u{2 * DTYPES[name].itemsize}", high, low)
    assert_identical(pairs.view(DTYPES[name]), clamp(expected, opcode.split(".")))


@pytest.mark.parametrize("name", ["e4m3", "e5m2"])
def test_every_byte_float_widens(checked, name):
    codes = np.arange(256, dtype=np.uint8)
    pairs = lanewise(checked, f"cvt.rn.f16x2.{name}x2", np.uint32, codes.view(np.uint16))
    assert_identical(pairs.view(np.float16), codes.view(DTYPES[name]))


@pytest.mark.parametrize(("rounding", "steps"), [("rna", [1, 2]), ("rn", [0, 2]), ("rz", [0, 1])])
def test_tf32_ties(checked, rounding, steps):
    ties = np.float32(-1 - np.tile([1, 3], 16) * 2.0**-11)
    actual = lanewise(checked, f"cvt.{rounding}.tf32.f32", np.float32, ties)
    assert_identical(actual, -1 - np.tile(steps, 16) * 2.0**-10)


def in_ulps(actual, exact):
    return abs(actual - exact) / np.spacing(abs(exact).astype(np.float32))


def relative(actual, exact):
    return abs(actual / exact - 1)


def absolute(actual, exact):
    return abs(actual - exact)


@pytest.mark.parametrize(
    ("opcode", "function", "span", "measure", "bound"),
    [
        ("ex2.approx.f32", np.exp2, (-30, 30), in_ulps, 2),
        ("rcp.approx.f32", np.reciprocal, (0.1, 99), in_ulps, 1),
        ("rsqrt.approx.f32", lambda x: x**-0.5, (0.1, 99), relative, 2**-22.9),
        ("sqrt.approx.f32", np.sqrt, (0.1, 99), relative, 2**-23),
        ("tanh.approx.f32", np.tanh, (-4, 4), relative, 2**-11),
        ("lg2.approx.f32", np.log2, (0.5, 2), absolute, 2**-22),
        ("sin.approx.f32", np.sin, (-6, 6), absolute, 2**-20.5),
        ("cos.approx.f32", np.cos, (-6, 6), absolute, 2**-20.5),
        ("div.full.f32 $0, 3.0, $1;", lambda x: 3 / x, (0.1, 99), in_ulps, 2),
        ("div.approx.f32 $0, 3.0, $1;", lambda x: 3 / x, (0.1, 99), in_ulps, 2),
        ("ex2.approx.f16", np.exp2, (-9, 9), relative, 2**-9.9),
        ("ex2.approx.ftz.bf16", np.exp2, (-9, 9), relative, 2**-7),
        ("tanh.approx.f16", np.tanh, (-4, 4), absolute, 2**-10.987),
        ("tanh.approx.bf16", np.tanh, (-4, 4), absolute, 2**-8),
    ],
)
def test_approximation_is_as_bad_as_the_isa_allows(
    checked, rng, opcode, function, span, measure, bound
):
    x = rng.uniform(*span, 8192).astype(DTYPES[opcode.split()[0].split(".")[-1]])
    worst = measure(widen(lanewise(checked, opcode, x.dtype, x)), function(widen(x))).max()
    assert 0.75 * bound < worst <= bound


@pytest.mark.parametrize(
    ("opcode", "expected"),
    [
        ("ex2", [1, 1, np.inf, 0, np.nan]),
        ("rcp", [np.inf, -np.inf, 0, -0.0, np.nan]),
        ("rsqrt", [np.inf, -np.inf, 0, np.nan, np.nan]),
        ("lg2", [-np.inf, -np.inf, np.inf, np.nan, np.nan]),
        ("tanh", [0, -0.0, 1, -1, np.nan]),
        ("cos", [1, 1, np.nan, np.nan, np.nan]),
    ],
)
def test_approximation_of_special_values(checked, opcode, expected):
    x = np.resize(np.float32([0, -0.0, np.inf, -np.inf, np.nan]), 32)
    assert_identical(lanewise(checked, f"{opcode}.approx.f32", np.float32, x)[:5], expected)
