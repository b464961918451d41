"""Formulas under --fast-math: still right, NaN and infinities included, and short."""

import math
import re

import numpy as np
import pytest

from support import assert_close, assert_same
from support.elementwise import Formula, compile_formulas
from support.floats import measure_ulp, sample_tuples, to_exact

NUMBERS = {"one": 1.0, "half": 0.5, "k": 0.044715, "c": 0.797884583, "root": 1.41421354}
CONSTANTS = "".join(f"%{name} = arith.constant {value} : f32;" for name, value in NUMBERS.items())
TANH_GELU = """%square = arith.mulf %x, %x; %cube = arith.mulf %square, %x;
    %a = arith.mulf %cube, %k; %b = arith.addf %x, %a; %u = arith.mulf %b, %c;
    %t = math.tanh %u; %s = arith.addf %t, %one;"""
SIGMOID = """%n = arith.negf %x; %e = math.exp %n; %d = arith.addf %e, %one;
    %s = arith.divf %one, %d;"""


def tanh_gelu(x):
    return 0.5 * x * (1 + np.tanh(0.797884583 * (x + 0.044715 * x**3)))


def erf_gelu(x):
    return 0.5 * x * (1 + np.vectorize(math.erf)(x / 1.41421354))


# The ops, a reference, and how many floating-point instructions they may take.
ACTIVATIONS = {
    "tanh_gelu": (TANH_GELU + "%h = arith.mulf %x, %half; arith.mulf %h, %s", tanh_gelu, 6),
    "tanh_gelu_halved_last": (
        TANH_GELU + "%p = arith.mulf %s, %x; arith.mulf %half, %p", tanh_gelu, 6,
    ),
    "erf_gelu": (
        """%u = arith.divf %x, %root; %e = math.erf %u; %s = arith.addf %e, %one;
        %h = arith.mulf %s, %half; arith.mulf %x, %h""", erf_gelu, 13,
    ),
    "silu": (SIGMOID + "arith.mulf %x, %s", lambda x: x / (1 + np.exp(-x)), 4),
}  # fmt: skip


def in_f32(ops):
    return Formula("f32", CONSTANTS + ops.replace(";", " : f32;") + " : f32")


def compile_fast(ops, folder, inputs="x"):
    formulas = {text: in_f32(text) for text in ops}
    return compile_formulas(
        dict.fromkeys(inputs, "f32"), formulas, folder, "--fast-math", chip="sm_90a"
    )


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation(name, tmp_path, rng):
    ops, reference, budget = ACTIVATIONS[name]
    compiled = compile_fast([ops], tmp_path)
    (x,) = sample_tuples("f32", 1, 4096, rng)
    assert_close(
        compiled.evaluate(x)[ops], reference(x.astype(np.float64)).astype(np.float32), atol=4e-6
    )
    instructions = re.findall(r"^\s*(?!mov|ld|st)\w+\S*\.f32\s", compiled.program.ptx, re.M)
    assert len(instructions) <= budget, instructions


def test_division_keeps_its_range(tmp_path, rng):
    ops = "arith.divf %x, %y"
    x, y = sample_tuples("f32", 2, 4096, rng)
    x, y = (np.where(np.abs(v) == np.finfo(np.float32).max, v * 0.75, v) for v in (x, y))
    result = compile_fast([ops], tmp_path, "xy").evaluate(x, y)[ops]
    assert_close(result, x / y, atol=2**-147, rtol=2**-21)


@pytest.mark.parametrize("element", ["f64", "f16", "bf16"])
def test_division_of_other_types(element, tmp_path, rng):
    formulas = {"quotient": Formula(element, f"arith.divf %x, %y : {element}")}
    compiled = compile_formulas(
        {"x": element, "y": element}, formulas, tmp_path, "--fast-math", chip="sm_80", per_thread=2
    )
    x, y = sample_tuples(element, 2, 4096, rng)
    errors = measure_ulp(compiled.evaluate(x, y)["quotient"], to_exact(x) / to_exact(y), element)
    assert errors.max() <= 0.51


def test_divisions_share_a_reciprocal(tmp_path, rng):
    ops = ["arith.divf %x, %z", "arith.divf %y, %z", "arith.divf %z, %z"]
    compiled = compile_fast(ops, tmp_path, "xyz")
    x, y, z = rng.normal(size=(3, 256)).astype(np.float32)
    z[:4] = [0, np.inf, -np.inf, np.nan]
    for result, dividend in zip(compiled.evaluate(x, y, z).values(), (x, y, z), strict=True):
        assert_close(result, dividend / z, atol=0, rtol=2**-21)
    assert len(re.findall(r"\b(?:div|rcp)\.", compiled.program.ptx)) == 1


def test_sums_are_not_reordered(tmp_path):
    ops = "%s = arith.addf %x, %y; arith.subf %s, %y"
    x, y = np.float32([0.25, 1.75]), np.full(2, 1.5 * 2**23, np.float32)
    assert_same(compile_fast([ops], tmp_path, "xy").evaluate(x, y)[ops], np.rint(x))


def test_only_a_product_with_one_use_is_contracted(tmp_path):
    alone = "%p = arith.mulf %x, %x; arith.subf %y, %p"
    shared = "%p = arith.mulf %x, %z; %m = arith.maximumf %p, %y; arith.subf %p, %m"
    x, y = np.float32([1 + 2**-23]), np.float32([1 + 2**-22])
    results = compile_fast([alone, shared], tmp_path, "xyz").evaluate(x, y, x)
    assert results[alone] == -(2.0**-46) and results[shared] == 0
