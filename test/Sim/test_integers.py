"""Integer and bit instructions, against the ISA's definitions in Python's unbounded integers."""

import operator

import numpy as np
import pytest

from Sim.exact import DTYPES, operands, wrap
from Sim.ptx import expand, lanewise

ALL = "(s|u)(16|32|64)"
BITS = "b(16|32|64)"


def clamp(value, name="s32"):
    info = np.iinfo(DTYPES[name])
    return min(max(value, info.min), info.max)


def field(value, start, width, signed=False):
    value = value >> start & (1 << width) - 1
    return value - (1 << width) if signed and width and value >> width - 1 else value


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def count(t, amount):
    return min(amount, 32) if "clamp" in t.words else amount % 32


def extract(t, a, start, width):
    start, width = start % 256, width % 256
    return field(a, start, width, t.signed)


def insert(t, a, b, start, width):
    mask = (1 << width % 256) - 1 << start % 256
    return b & ~mask | a << start % 256 & mask


def find_highest(t, a):
    position = (~a if a < 0 else a).bit_length() - 1
    return t.bits - 1 - position if position >= 0 and "shiftamt" in t.words else position


def permute(t, a, b, c):
    named = {
        "f4e": lambda i, s: s + i,
        "b4e": lambda i, s: (s - i) % 8,
        "rc8": lambda i, s: s,
        "ecl": lambda i, s: max(i, s),
        "ecr": lambda i, s: min(i, s),
        "rc16": lambda i, s: s % 2 * 2 + i % 2,
    }
    result = 0
    for i in range(4):
        selector = named[t.words[-1]](i, c % 4) if t.words[-1] in named else field(c, 4 * i, 4)
        byte = field(b << 32 | a, selector % 8 * 8, 8)
        result |= (byte // 128 * 255 if selector >= 8 else byte) << 8 * i
    return result


def dot(t, a, b, c):
    terms, first = (4, 0) if t.words[0] == "dp4a" else (2, 2 * ("hi" in t.words))
    width, left_is_signed = 32 // terms, t.words[-2] == "s32"
    return c + sum(
        field(a, i * width, width, left_is_signed) * field(b, 8 * (first + i), 8, t.signed)
        for i in range(terms)
    )


def product24(t, a, b):
    return field(a, 0, 24, t.signed) * field(b, 0, 24, t.signed) >> 16 * ("hi" in t.words)


# The opcodes; the types of the result and the inputs, where T is the opcode's last type and W is
# twice as wide; and the definition.
DEFINITIONS = [
    (f"add.{ALL}", "T T T", lambda t, a, b: a + b),
    (f"sub.{ALL}", "T T T", lambda t, a, b: a - b),
    ("add.sat.s32", "T T T", lambda t, a, b: clamp(a + b)),
    ("sub.sat.s32", "T T T", lambda t, a, b: clamp(a - b)),
    (f"mul.lo.{ALL}", "T T T", lambda t, a, b: a * b),
    (f"mul.hi.{ALL}", "T T T", lambda t, a, b: a * b >> t.bits),
    ("mul.wide.(s|u)(16|32)", "W T T", lambda t, a, b: a * b),
    (f"mad.lo.{ALL}", "T T T T", lambda t, a, b, c: a * b + c),
    (f"mad.hi.{ALL}", "T T T T", lambda t, a, b, c: (a * b >> t.bits) + c),
    ("mad.hi.sat.s32", "T T T T", lambda t, a, b, c: clamp((a * b >> 32) + c)),
    ("mad.wide.(s|u)(16|32)", "W T T W", lambda t, a, b, c: a * b + c),
    ("mul24.(lo|hi).(s|u)32", "T T T", product24),
    ("mad24.(lo|hi).(s|u)32", "T T T T", lambda t, a, b, c: product24(t, a, b) + c),
    (f"sad.{ALL}", "T T T T", lambda t, a, b, c: abs(a - b) + c),
    (f"div.{ALL}", "T T T", lambda t, a, b: quotient(a, b) if b else -1),
    (f"rem.{ALL}", "T T T", lambda t, a, b: a - b * quotient(a, b) if b else -1),
    ("abs.s(16|32|64)", "T T", lambda t, a: abs(a)),
    ("neg.s(16|32|64)", "T T", lambda t, a: -a),
    (f"min.{ALL}", "T T T", lambda t, a, b: min(a, b)),
    (f"max.{ALL}", "T T T", lambda t, a, b: max(a, b)),
    ("min.relu.s32", "T T T", lambda t, a, b: max(min(a, b), 0)),
    ("(dp4a|dp2a.lo|dp2a.hi).(s|u)32.(s|u)32", "T T T T", dot),
    ("and.(pred|b16|b32|b64)", "T T T", lambda t, a, b: a & b),
    ("or.(pred|b16|b32|b64)", "T T T", lambda t, a, b: a | b),
    ("xor.(pred|b16|b32|b64)", "T T T", lambda t, a, b: a ^ b),
    (f"not.{BITS}", "T T", lambda t, a: ~a),
    ("(not.pred|cnot.b16|cnot.b32|cnot.b64)", "T T", lambda t, a: not a),
    (f"shl.{BITS}", "T T u32", lambda t, a, n: a << min(n, 64)),
    ("shr.(b|u|s)(16|32|64)", "T T u32", lambda t, a, n: a >> n),
    ("shf.l.(clamp|wrap).b32", "T T T T", lambda t, a, b, n: (b << 32 | a) << count(t, n) >> 32),
    ("shf.r.(clamp|wrap).b32", "T T T T", lambda t, a, b, n: (b << 32 | a) >> count(t, n)),
    ("bmsk.(clamp|wrap).b32", "T T T", lambda t, a, b: (1 << count(t, b)) - 1 << count(t, a)),
    ("szext.(clamp|wrap).(s|u)32", "T T u32", lambda t, a, n: field(a, 0, count(t, n), t.signed)),
    ("popc.b(32|64)", "u32 T", lambda t, a: a.bit_count()),
    ("clz.b(32|64)", "u32 T", lambda t, a: t.bits - a.bit_length()),
    ("bfind(|.shiftamt).(s|u)(32|64)", "u32 T", find_highest),
    ("brev.b(32|64)", "T T", lambda t, a: int(f"{a:0{t.bits}b}"[::-1], 2)),
    ("bfe.(s|u)(32|64)", "T T u32 u32", extract),
    ("bfi.b(32|64)", "T T T u32 u32", insert),
    ("prmt.b32(|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16)", "T T T T", permute),
    (f"selp.{ALL}", "T T T pred", lambda t, a, b, c: a if c else b),
    ("slct.(u32|s64|b16).s32", "F F F T", lambda t, a, b, c: a if c >= 0 else b),
]


class Opcode:
    def __init__(self, text):
        self.words = text.split(".")
        first, *_, last = 2 * [word for word in self.words if word in DTYPES]
        self.signed, self.bits = last[0] == "s", 8 * DTYPES[last].itemsize
        self.types = {"T": last, "F": first, "W": f"{last[0]}{2 * self.bits}"}


def check(gpu, code, types, define):
    result, *names = types
    inputs = operands(*names)
    expected = wrap(map(define, *(array.tolist() for array in inputs)), result)
    np.testing.assert_array_equal(lanewise(gpu, code, DTYPES[result], *inputs), expected, code)


@pytest.mark.parametrize(
    ("pattern", "types", "define"), DEFINITIONS, ids=[d[0] for d in DEFINITIONS]
)
def test_definition(checked, pattern, types, define):
    for text in expand(pattern):
        t = Opcode(text)
        names = [t.types.get(name, name) for name in types.split()]
        check(checked, text, names, lambda *values, t=t: define(t, *values))


@pytest.mark.parametrize("relation", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_comparison(checked, relation):
    holds = getattr(operator, relation)
    for name in expand(ALL):
        check(checked, f"setp.{relation}.{name}", ["pred", name, name], holds)
        check(checked, f"set.{relation}.u32.{name}", ["u32", name, name], lambda *x: -holds(*x))
    second = f"setp.{relation}.xor.s32 %p0|$0, $1, $2, !$3;"
    check(checked, second, ["pred", "s32", "s32", "pred"], lambda a, b, c: holds(a, b) ^ c)


@pytest.mark.parametrize("source", expand("(s|u)(8|16|32|64)"))
def test_conversion(checked, source):
    for to in expand("(s|u)(8|16|32|64)"):
        check(checked, f"cvt.{to}.{source}", [to, source], int)
        if not np.can_cast(DTYPES[source], DTYPES[to]):
            check(checked, f"cvt.sat.{to}.{source}", [to, source], lambda a, to=to: clamp(a, to))


def test_conversion_extends_into_a_wider_register(checked):
    check(checked, "cvt.s8.u32", ["s32", "u32"], lambda a: field(a, 0, 8, signed=True))


def test_saturating_pack(checked):
    check(
        checked,
        "cvt.pack.sat.s8.s32.b32",
        ["b32", "s32", "s32", "b32"],
        lambda a, b, c: c << 16 | clamp(a, "s8") % 256 << 8 | clamp(b, "s8") % 256,
    )


@pytest.mark.parametrize(("name", "apply"), [("add", operator.add), ("min", min), ("max", max)])
def test_pairs(checked, name, apply):
    for half in ("s16", "u16"):
        a, b = (np.tile(array, 2) for array in operands(half, half))
        result = lanewise(checked, f"{name}.{half}x2", np.uint32, a.view("u4"), b.view("u4"))
        expected = wrap(map(apply, a.tolist(), b.tolist()), half)
        np.testing.assert_array_equal(result.view(a.dtype), expected)


@pytest.mark.parametrize(
    ("steps", "define"),
    [
        ("add.cc.u32 %r4, %r0, %r2; addc.u32 %r5, %r1, %r3;", operator.add),
        ("sub.cc.u32 %r4, %r0, %r2; subc.u32 %r5, %r1, %r3;", operator.sub),
        (
            "mad.lo.cc.u32 %r4, %r0, %r1, %r2; madc.hi.u32 %r5, %r0, %r1, %r3;",
            lambda a, b: a % 2**32 * (a >> 32) + b,
        ),
    ],
    ids=["add", "sub", "mad"],
)
def test_carry_joins_two_words(checked, steps, define):
    code = f"mov.b64 {{%r0, %r1}}, $1; mov.b64 {{%r2, %r3}}, $2; {steps} mov.b64 $0, {{%r4, %r5}};"
    check(checked, code, ["u64"] * 3, define)


def test_truth_table(checked):
    def function(a, b, c):
        return a & ~b | b ^ c

    code = f"lop3.b32 $0, $1, $2, $3, {function(0xF0, 0xCC, 0xAA)};"
    check(checked, code, ["b32"] * 4, function)


@pytest.mark.parametrize(
    ("base", "offset", "position"), [(3, 1, 3), (3, -1, 3), (2, 1, 3), (2, -1, 1), (2, 0, -1)]
)
def test_find_nth_set_bit(checked, base, offset, position):
    masks = np.full(32, 0xAAAAAAAA, np.uint32)
    assert lanewise(checked, f"fns.b32 $0, $1, {base}, {offset};", np.int32, masks)[0] == position
