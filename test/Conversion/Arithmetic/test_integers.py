"""Every integer op at every width, against Python's integers."""

import itertools
import operator
import re

import numpy as np
import pytest

from support import DTYPES, assert_same
from support.elementwise import Formula, compile_formulas

WIDTHS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "index": 64}


def divide_toward_zero(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def list_references(width):
    """Each op's function, and whether that takes its operands as signed."""

    def power(a, n):
        return pow(a, n, 2**width) if n >= 0 else a ** (-n % 2) if abs(a) == 1 else 0

    signed = {
        "arith.addi %x, %y": operator.add,
        "arith.subi %x, %y": operator.sub,
        "arith.muli %x, %y": operator.mul,
        "arith.andi %x, %y": operator.and_,
        "arith.ori %x, %y": operator.or_,
        "arith.xori %x, %y": operator.xor,
        "arith.maxsi %x, %y": max,
        "arith.minsi %x, %y": min,
        "arith.divsi %x, %divisor": divide_toward_zero,
        "arith.remsi %x, %divisor": lambda a, b: a - b * divide_toward_zero(a, b),
        "arith.floordivsi %x, %divisor": operator.floordiv,
        "arith.ceildivsi %x, %divisor": lambda a, b: -(-a // b),
        "arith.shrsi %x, %shift": operator.rshift,
        "math.ipowi %divisor, %y": power,
        "math.absi %x": abs,
        "%low, %high = arith.mulsi_extended %x, %y : T; arith.ori %high, %high": (
            lambda a, b: a * b >> width
        ),
    }
    unsigned = {
        "arith.maxui %x, %y": max,
        "arith.minui %x, %y": min,
        "arith.divui %x, %divisor": operator.floordiv,
        "arith.remui %x, %divisor": operator.mod,
        "arith.ceildivui %x, %divisor": lambda a, b: -(-a // b),
        "arith.shli %x, %shift": operator.lshift,
        "arith.shrui %x, %shift": operator.rshift,
        "math.ctlz %x": lambda a: width - a.bit_length(),
        "math.cttz %x": lambda a: (a & -a).bit_length() - 1 if a else width,
        "math.ctpop %x": int.bit_count,
        "%low, %high = arith.mului_extended %x, %y : T; arith.ori %high, %high": (
            lambda a, b: a * b >> width
        ),
    }
    for name in ("lt", "le", "gt", "ge"):
        signed[f"arith.cmpi s{name}, %x, %y"] = getattr(operator, name)
        unsigned[f"arith.cmpi u{name}, %x, %y"] = getattr(operator, name)
    for name in ("eq", "ne"):
        signed[f"arith.cmpi {name}, %x, %y"] = getattr(operator, name)
    return [(*item, True) for item in signed.items()] + [
        (*item, False) for item in unsigned.items()
    ]


def sample_operands(width, rng):
    """Unsigned operands. The divisor and the shift stay where the ops are defined."""
    top, count = 2 ** (width - 1), 2**width
    edges = [n % count for n in (*range(-3, 8), top - 1, top, top + 1, 2**31, 2**32)]
    anything = [int(n) >> int(rng.integers(width)) for n in rng.integers(0, count, 600, np.uint64)]
    anything += [-n % count for n in anything]
    shuffled = [anything[at] for at in rng.permutation(len(anything))]
    pairs = [*itertools.product(edges, edges), *zip(anything, shuffled, strict=True)]
    return {
        "x": [a for a, _ in pairs],
        "y": [b for _, b in pairs],
        "divisor": [b if b and (a, b) != (top, count - 1) else 1 for a, b in pairs],
        "shift": [b % width for _, b in pairs],
    }


def to_array(numbers, element):
    bits = np.array([n % 2 ** WIDTHS[element] for n in numbers], np.uint64)
    return bits.astype(DTYPES[element])


@pytest.mark.parametrize("element", WIDTHS)
def test_integer_ops(element, chip, tmp_path, rng):
    width = WIDTHS[element]
    unsigned = sample_operands(width, rng)
    signed = {
        name: [n - (n >> (width - 1) << width) for n in numbers]
        for name, numbers in unsigned.items()
    }
    formulas, expected = {}, {}
    for ops, function, is_signed in list_references(width):
        # The only divisor of one bit is -1, and -1 / -1 overflows.
        if width == 1 and is_signed and "%divisor" in ops and "ipowi" not in ops:
            continue
        names = [word.strip("%,") for word in ops.split() if word.strip("%,") in unsigned]
        operands = [(signed if is_signed else unsigned)[name] for name in names]
        result_type = "i1" if "cmpi" in ops else element
        formulas[ops] = Formula(result_type, f"{ops} : T".replace("T", element))
        expected[ops] = to_array(map(function, *operands), result_type)

    compiled = compile_formulas(dict.fromkeys(unsigned, element), formulas, tmp_path, chip=chip)
    assert ".local" not in compiled.program.ptx
    results = compiled.evaluate(*(to_array(numbers, element) for numbers in unsigned.values()))
    for ops, result in results.items():
        print(ops)
        assert_same(result, expected[ops])


def test_casts_and_odd_widths(chip, tmp_path, rng):
    operands = sample_operands(64, rng)
    pairs = list(zip(operands["x"], operands["y"], strict=True))

    def signed(n, width):
        return (n + 2 ** (width - 1)) % 2**width - 2 ** (width - 1)

    cases = {
        "%s, %carry = arith.addui_extended %x, %y : i64, i1; arith.extui %carry : i1 to i64": [
            a + b >> 64 for a, b in pairs
        ],
        """%a = arith.extui %x : i64 to i128; %b = arith.extui %y : i64 to i128;
        %one = arith.constant 1 : i128; %d = arith.addi %b, %one : i128;
        %p = arith.muli %a, %a : i128; %r = arith.remui %p, %d : i128;
        arith.trunci %r : i128 to i64""": [a * a % (b + 1) for a, b in pairs],
    }
    for width in (1, 2, 4, 8, 16, 24, 32, 48):
        narrow = f"i{width}"
        start = f"%a = arith.trunci %x : i64 to {narrow}; %b = arith.trunci %y : i64 to {narrow};"
        for op, read in (("cast", signed), ("castui", lambda n, width: n % 2**width)):
            ops = (
                f"%i = arith.index_{op} %a : {narrow} to index; arith.index_cast %i : index to i64"
            )
            cases[start + ops] = [read(a, width) for a, _ in pairs]
        cases[f"{start} %p = arith.muli %a, %b : {narrow}; arith.extsi %p : {narrow} to i64"] = [
            signed(a * b, width) for a, b in pairs
        ]
        cases[f"{start} %m = arith.minsi %a, %b : {narrow}; arith.extui %m : {narrow} to i64"] = [
            min(signed(a, width), signed(b, width)) % 2**width for a, b in pairs
        ]

    not_in_tiles = re.compile(r"\bi(2|4|24|48|128)\b")
    formulas = {ops: Formula("i64", ops, in_map=bool(not_in_tiles.search(ops))) for ops in cases}
    compiled = compile_formulas({"x": "i64", "y": "i64"}, formulas, tmp_path, chip=chip)
    results = compiled.evaluate(*(to_array(operands[name], "i64") for name in "xy"))
    for ops, result in results.items():
        print(ops)
        assert_same(result, to_array(cases[ops], "i64"))
