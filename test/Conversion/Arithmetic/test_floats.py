"""The float ops that have one right result, bit for bit."""

import itertools

import numpy as np
import pytest

from support import DTYPES, assert_same
from support.elementwise import Formula, compile_formulas
from support.exact_ops import BINARY, UNARY, compare, maximum, minimum, round_half_away
from support.floats import (
    FLOAT_TYPES,
    get_limits,
    get_spacing,
    round_once,
    sample_floats,
    sample_tuples,
    to_exact,
)

INTEGER_TYPES = ("i1", "i8", "i16", "i32", "i64")

# 16-bit floats take other instructions when a thread has two of them.
each_type = pytest.mark.parametrize(
    ("element", "per_thread"),
    [("f64", 1), ("f32", 1), ("f16", 1), ("f16", 2), ("bf16", 1), ("bf16", 2)],
)


def check(cases, inputs, arrays, folder, chip, per_thread):
    """Each case is a result type, the ops, and the expected result."""
    formulas = {ops: Formula(result_type, ops) for result_type, ops, _ in cases}
    compiled = compile_formulas(inputs, formulas, folder, chip=chip, per_thread=per_thread)
    assert ".local" not in compiled.program.ptx
    results = compiled.evaluate(*arrays)
    for _, ops, expected in cases:
        print(ops)
        assert_same(results[ops], expected)


@each_type
def test_arithmetic(element, per_thread, chip, tmp_path, rng):
    x, y = sample_tuples(element, 2, 8192, rng)
    # numpy's own f64 is right, and f64 is wide enough to round twice for the others.
    a, b = x.astype(np.float64), y.astype(np.float64)
    product = round_once(to_exact(a * b), element).astype(np.float64)
    values = {
        **{f"{op} %x, %y": compute(a, b) for op, compute in BINARY.items()},
        **{f"{op} %x": compute(a) for op, compute in UNARY.items()},
        f"%p = arith.mulf %x, %y : {element}; arith.addf %p, %x": product + a,
        f"%c = arith.constant -1.0 : {element}; %m = math.absf %y : {element};"
        "math.clampf %x to [%c, %m]": maximum(minimum(a, np.abs(b)), np.full_like(a, -1)),
    }
    cases = [
        (element, f"{ops} : {element}", round_once(to_exact(value), element))
        for ops, value in values.items()
    ]
    check(cases, {"x": element, "y": element}, [x, y], tmp_path, chip, per_thread)


@each_type
def test_predicates_and_fma(element, per_thread, chip, tmp_path, rng):
    x, y = sample_tuples(element, 2, 1024, rng)
    a, b = to_exact(x), to_exact(y)
    unordered = np.isnan(a) | np.isnan(b)
    truths = {
        **{f"arith.cmpf {predicate}, %x, %y": holds for predicate, holds in compare(a, b).items()},
        "arith.cmpf ord, %x, %y": ~unordered,
        "arith.cmpf uno, %x, %y": unordered,
        "math.isnan %x": np.isnan(a),
        "math.isinf %x": np.isinf(a),
        "math.isfinite %x": np.isfinite(a),
        "math.isnormal %x": np.isfinite(a)
        & (np.abs(a) >= float(get_limits(element).smallest_normal)),
    }
    cases = [("i1", f"{ops} : {element}", truth) for ops, truth in truths.items()]

    # (1 + e)^2 - (1 + 2e) is e^2 only if the product is not rounded.
    epsilon = float(get_limits(element).eps)
    u, v = (np.full(x.size, value, x.dtype) for value in (1 + epsilon, -1 - 2 * epsilon))
    cases.append((element, f"math.fma %u, %u, %v : {element}", np.full_like(x, epsilon**2)))
    check(cases, dict.fromkeys("xyuv", element), [x, y, u, v], tmp_path, chip, per_thread)


@pytest.mark.parametrize("per_thread", [1, 2])
@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_a_product_of_halves_is_fused_only_if_it_is_exact(element, per_thread, chip, tmp_path, rng):
    x, y, z = sample_tuples(element, 3, 8192, rng)
    a, b, c = (each.astype(np.float32) for each in (x, y, z))
    widen = "".join(f"%{v}32 = arith.extf %{v} : {element} to f32;" for v in "xyz")
    product = f"{widen} %p = arith.mulf %x32, %y32 : f32;"
    sums = {"addf %p, %z32": a * b + c, "subf %p, %z32": a * b - c, "subf %z32, %p": c - a * b}
    for index, (ops, expected) in enumerate(sums.items()):
        formulas = {"sum": Formula("f32", f"{product} arith.{ops} : f32")}
        inputs, folder = dict.fromkeys("xyz", element), tmp_path / str(index)
        compiled = compile_formulas(inputs, formulas, folder, chip=chip, per_thread=per_thread)
        assert_same(compiled.evaluate(x, y, z)["sum"], expected)
        assert ("fma.rn.f32" in compiled.program.ptx) == (element == "f16")


@each_type
@pytest.mark.parametrize("bound", ["0.0", "-0.0", "any"])
def test_a_selection_picks_its_own_zero(element, per_thread, bound, chip, tmp_path):
    """Most of these look like a minimum, a maximum or a magnitude, and are not."""
    values = np.array([-1.0, -0.0, 0.0, 1.0, np.nan])
    a, b = (grid.ravel() for grid in np.meshgrid(values, values))
    define = f"arith.negf %y : {element}"
    if bound != "any":
        define, b = f"arith.constant {bound} : {element}", np.full_like(a, float(bound))
    operands = {"%x": a, "%b": b, "%minus_x": -a, "%minus_b": -b}
    arms = [("%x", other) for other in ("%b", "%minus_b", "%minus_x")]
    arms += [pair[::-1] for pair in arms]
    cases = []
    for (predicate, holds), (first, second) in itertools.product(compare(a, b).items(), arms):
        ops = f"""%b = {define}; %minus_b = arith.negf %b : {element};
        %minus_x = arith.negf %x : {element}; %holds = arith.cmpf {predicate}, %x, %b : {element};
        arith.select %holds, {first}, {second} : i1, {element}"""
        expected = np.where(holds, operands[first], operands[second]).astype(DTYPES[element])
        # A comparison that several selections shared would hide them from LLVM.
        cases.append((element, ops.replace("%x", f"%x{len(cases)}"), expected))
    inputs = dict.fromkeys([*(f"x{number}" for number in range(len(cases))), "y"], element)
    arrays = np.array([a] * len(cases) + [-b]).astype(DTYPES[element])
    check(cases, inputs, arrays, tmp_path, chip, per_thread)


def sample_near_ties(element, rng):
    """Values on and beside the midpoints of each narrower type, where rounding twice shows."""
    samples = [sample_floats(element, 1024, rng)]
    for narrow in FLOAT_TYPES:
        if DTYPES[narrow].itemsize < DTYPES[element].itemsize:
            exact = to_exact(sample_tuples(narrow, 1, 512, rng)[0])
            ties = (exact + get_spacing(exact, narrow) / 2).astype(DTYPES[element])
            samples += [ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)]
    return np.concatenate(samples)


def round_directed(exact, element, mode):
    rounded = round_once(exact, element, ROUNDINGS[mode])
    keeps_finite = {"toward_zero": True, "upward": exact < 0, "downward": exact > 0}.get(
        mode, False
    )
    largest = np.copysign(float(get_limits(element).max), exact).astype(np.float64)
    overflows = np.isinf(rounded) & np.isfinite(exact) & keeps_finite
    return np.where(overflows, largest.astype(rounded.dtype), rounded)


ROUNDINGS = {
    "": np.rint, "to_nearest_even": np.rint, "to_nearest_away": round_half_away,
    "upward": np.ceil, "downward": np.floor, "toward_zero": np.trunc,
}  # fmt: skip


@each_type
def test_casts_between_floats(element, per_thread, chip, tmp_path, rng):
    x = sample_near_ties(element, rng)
    cases = []
    for to in FLOAT_TYPES:
        if DTYPES[to].itemsize > x.itemsize:
            cases.append((to, f"arith.extf %x : {element} to {to}", round_once(to_exact(x), to)))
        elif DTYPES[to].itemsize < x.itemsize:
            cases += [
                (
                    to,
                    f"arith.truncf %x {mode} : {element} to {to}",
                    round_directed(to_exact(x), to, mode),
                )
                for mode in ROUNDINGS
            ]
    check(cases, {"x": element}, [x], tmp_path, chip, 2 if x.itemsize > 2 else per_thread)


def test_casts_from_integers(chip, tmp_path, rng):
    # One bit, the midpoint of a float's last place below it, and a little more or less.
    ties = [
        sign * (2**top + 2 ** (top - precision) + nudge) % 2**64
        for precision in (8, 11, 24, 53)
        for top in range(precision, 64)
        for nudge in (-1, 0, 1)
        for sign in (-1, 1)
    ]
    bits = np.append(np.array([0, *ties], np.uint64), rng.integers(0, 2**64, 512, np.uint64))
    arrays, cases = [], []
    for integer in INTEGER_TYPES:
        unsigned = bits & 1 if integer == "i1" else bits.astype(f"uint{integer[1:]}")
        signed = -unsigned.astype(np.int8) if integer == "i1" else unsigned.view(DTYPES[integer])
        arrays.append(unsigned.astype(DTYPES[integer]))
        cases += [
            (
                to,
                f"arith.{op} %x{integer} : {integer} to {to}",
                round_once(n.astype(np.longdouble), to),
            )
            for op, n in (("sitofp", signed), ("uitofp", unsigned))
            for to in FLOAT_TYPES
        ]
    check(cases, {f"x{name}": name for name in INTEGER_TYPES}, arrays, tmp_path, chip, 1)


@pytest.mark.parametrize("element", FLOAT_TYPES)
def test_casts_to_integers(element, chip, tmp_path, rng):
    samples = sample_tuples(element, 1, 2048, rng)[0]
    whole = np.trunc(to_exact(samples))
    inputs, arrays, cases = {}, [], []
    for to in INTEGER_TYPES:
        count = np.longdouble(2) ** int(to[1:])
        for op, lowest in (("fptosi", -count / 2), ("fptoui", 0)):
            fits = (whole >= lowest) & (whole < lowest + count)
            inputs[op + to] = element
            arrays.append(np.where(fits, samples, np.zeros_like(samples)))
            expected = np.where(fits, whole, 0).astype(np.int64 if lowest else np.uint64)
            cases.append(
                (to, f"arith.{op} %{op}{to} : {element} to {to}", expected.astype(DTYPES[to]))
            )
    check(cases, inputs, arrays, tmp_path, chip, 1)


@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_extremes_of_extended_pairs(element, chip, tmp_path, rng):
    x, y = sample_tuples(element, 2, 1024, rng)
    a, b = x.astype(np.float32), y.astype(np.float32)
    extend = f"%a = arith.extf %x : {element} to f32; %b = arith.extf %y : {element} to f32;"
    cases = [
        ("f32", f"{extend} arith.maximumf %a, %b : f32", maximum(a, b)),
        ("f32", f"{extend} arith.minimumf %a, %b : f32", minimum(a, b)),
    ]
    check(cases, {"x": element, "y": element}, [x, y], tmp_path, chip, 2)


@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_chains_of_casts_keep_every_rounding(element, chip, tmp_path):
    # Just above a midpoint of the 16-bit type, by less than f32 can hold.
    epsilon = float(get_limits(element).eps)
    n = np.int64([2**30 + int(2**29 * epsilon) + 1])
    x = np.float64([1 + epsilon / 2 + 2**-30])
    narrow = f"arith.truncf %w : f32 to {element}"
    cases = [
        (element, f"%w = arith.truncf %x : f64 to f32; {narrow}", np.ones(1, DTYPES[element])),
        (
            "f64",
            f"%h = arith.truncf %x : f64 to {element}; arith.extf %h : {element} to f64",
            np.float64([1 + epsilon]),
        ),
        (
            element,
            f"%w = arith.sitofp %n : i64 to f32; {narrow}",
            round_once(2.0**30, element)[None],
        ),
    ]
    check(cases, {"x": "f64", "n": "i64"}, [x, n], tmp_path, chip, 1)
