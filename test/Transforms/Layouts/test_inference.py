"""Kernels whose layouts are left to inference, run against numpy."""

import math

import numpy as np
import pytest

from support import assert_same
from support.layouts import Strided, Tiled, named_layouts, random_tiled
from support.tile_kernels import Kernel, Registers, run_kernels, tile, write_module

SHAPE = (64, 32)
FREE = tile(SHAPE, "f32")
WGMMA = tile(SHAPE, "f32", "#fuse.tiled<wgmma>")
TRANSPOSED = tile(SHAPE, "f32", "#fuse.tiled<wgmma_transposed>")
STRIDED = tile(SHAPE, "f32", "#fuse.strided<4>")


def small_numbers(rng, shape):
    """Sums of these are exact in any order."""
    return rng.integers(-9, 10, shape).astype(np.float32)


def load_pinned(name, buffer, pinned):
    return f"""%{name}.pinned = fuse.load %{buffer}[%c0, %c0] : ${buffer} -> {pinned}
        %{name} = fuse.layout_cast %{name}.pinned : {pinned} to {FREE}"""


def run(compile_mlir, body, **buffers):
    return run_kernels(compile_mlir, [Kernel(body, buffers)])[0]


# Mosaic GPU answers each of the next six with "failed to infer".


@pytest.mark.parametrize("other", [TRANSPOSED, STRIDED], ids=["transposed", "strided"])
def test_wgmma_plus_another_layout(compile_mlir, rng, other):
    x, y = small_numbers(rng, (2, *SHAPE))
    body = f"""{load_pinned("a", "x", WGMMA)}
        {load_pinned("b", "y", other)}
        %sum = arith.addf %a, %b : {FREE}
        fuse.store %sum, %out[%c0, %c0] : {FREE}, $out"""
    assert_same(run(compile_mlir, body, x=x, y=y, out=x * 0)["out"], x + y)


def test_one_load_used_in_two_layouts(compile_mlir, rng):
    x = small_numbers(rng, SHAPE)
    named = named_layouts()
    first, second = (Registers(SHAPE, "f32", named[n], 4) for n in ("wgmma", "strided_4"))
    body = f"""%a = fuse.load %x[%c0, %c0] : $x -> {FREE}
        %b = fuse.layout_cast %a : {FREE} to {first.type}
        %c = fuse.layout_cast %a : {FREE} to {second.type}
        {first.write("b", "p")}
        {second.write("c", "q")}"""
    outcome = run(compile_mlir, body, x=x, p=first.of(x) * 0, q=second.of(x) * 0)
    assert_same(outcome["p"], first.of(x))
    assert_same(outcome["q"], second.of(x))


def test_row_sum_plus_column_sum(compile_mlir, rng):
    x = small_numbers(rng, (64, 64))
    square, line = tile(x.shape, "f32", "#fuse.tiled<wgmma>"), tile((64,), "f32")
    body = f"""%a = fuse.load %x[%c0, %c0] : $x -> {square}
        %rows = fuse.multi_reduce <add> %a dims [1] : ({square}) -> {line}
        %columns = fuse.multi_reduce <add> %a dims [0] : ({square}) -> {line}
        %sum = arith.addf %rows, %columns : {line}
        fuse.store %sum, %out[%c0] : {line}, $out"""
    assert_same(run(compile_mlir, body, x=x, out=x[0] * 0)["out"], x.sum(0) + x.sum(1))


def test_row_mean_with_kept_dimensions(compile_mlir, rng):
    x = small_numbers(rng, SHAPE)
    line, kept = tile((64,), "f32"), tile((64, 1), "f32")
    body = f"""{load_pinned("a", "x", WGMMA)}
        %sums = fuse.multi_reduce <add> %a dims [1] : ({FREE}) -> {line}
        %column = fuse.reshape %sums : {line} to {kept}
        %count = arith.constant dense<32.0> : {kept}
        %mean = arith.divf %column, %count : {kept}
        %all = fuse.broadcast %mean : {kept} to {FREE}
        %centred = arith.subf %a, %all : {FREE}
        fuse.store %centred, %out[%c0, %c0] : {FREE}, $out"""
    outcome = run(compile_mlir, body, x=x, out=x * 0)
    assert_same(outcome["out"], x - x.mean(1, keepdims=True))
    assert outcome.barriers == 0


def test_vector_of_100(compile_mlir, rng):
    x = small_numbers(rng, 100)
    body = """%a = fuse.load %x[%c0] : $x -> tensor<100xf32>
        %b = arith.mulf %a, %a : tensor<100xf32>
        fuse.store %b, %out[%c0] : tensor<100xf32>, $out"""
    assert_same(run(compile_mlir, body, x=x, out=x * 0)["out"], x * x)


# The next three get by themselves the cast that a documented error asks for.


@pytest.mark.parametrize("shape", [(64, 32), (64, 24)], ids=["whole rows", "cut rows"])
def test_reduction_of_a_strided_value(compile_mlir, rng, shape):
    x = small_numbers(rng, shape)
    strided, free = tile(shape, "f32", Strided(4)), tile(shape, "f32")
    body = f"""%pinned = fuse.load %x[%c0, %c0] : $x -> {strided}
        %a = fuse.layout_cast %pinned : {strided} to {free}
        %sums = fuse.multi_reduce <add> %a dims [1] : ({free}) -> tensor<64xf32>
        fuse.store %sums, %out[%c0] : tensor<64xf32>, $out"""
    assert_same(run(compile_mlir, body, x=x, out=np.zeros(64, "f4"))["out"], x.sum(1))


def test_accumulator_in_another_layout(compile_mlir, rng):
    x, start = small_numbers(rng, SHAPE), small_numbers(rng, 64)
    other = tile((64,), "f32", "#fuse.tiled<wgmma_col>")
    body = f"""%a = fuse.load %x[%c0, %c0] : $x -> {WGMMA}
        %acc = fuse.load %out[%c0] : $out -> {other}
        %sums = fuse.multi_reduce <add> %a into %acc dims [1]
            : ({WGMMA}, {other}) -> tensor<64xf32>
        fuse.store %sums, %out[%c0] : tensor<64xf32>, $out"""
    assert_same(run(compile_mlir, body, x=x, out=start)["out"], start + x.sum(1))


def test_both_borders_of_an_inline_region(compile_mlir, rng):
    x = small_numbers(rng, SHAPE)
    body = f"""{load_pinned("a", "x", STRIDED)}
        %b = fuse.inline(%a : {FREE}) -> {TRANSPOSED} {{
        ^bb0(%inside: {WGMMA}):
          %negated = arith.negf %inside : {WGMMA}
          %free = fuse.layout_cast %negated : {WGMMA} to {FREE}
          fuse.yield %free : {FREE}
        }}
        fuse.store %b, %out[%c0, %c0] : {TRANSPOSED}, $out"""
    assert_same(run(compile_mlir, body, x=x, out=x * 0)["out"], -x)


def test_report_explains_each_inserted_cast(compile_mlir, rng):
    body = f"""{load_pinned("a", "x", WGMMA)}
        %b = fuse.layout_cast %a : {FREE} to {STRIDED}
        fuse.store %b, %x[%c0, %c0] : {STRIDED}, $x"""
    source = write_module([Kernel(body, {"x": small_numbers(rng, SHAPE)})])
    assert compile_mlir(source, "--report").stderr.count("remark: inserted a cast") == 1
    assert compile_mlir(source).stderr == ""


class RandomKernel:
    """Writes steps on tiles of i32, each of which also gives a function that does it in numpy.

    A value is a name and a shape, and has no layout between steps. Within a step, the result of
    any op may be pinned, whether or not the op can make that layout.
    """

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.warps = self.choose([1, 2, 3, 4, 4, 8])
        self.shape = (self.choose([4, 6, 16, 32]), self.choose([1, 8, 12, 32]))
        self.lines = []
        self.names = 0

    def choose(self, items):
        return items[self.rng.integers(len(items))]

    def name(self):
        self.names += 1
        return f"%v{self.names}"

    def layout(self, shape) -> Tiled | Strided:
        per_thread, rest = divmod(math.prod(shape), 32 * self.warps)
        if rest == 0 and self.rng.random() < 0.4:
            return Strided(math.gcd(per_thread, self.choose([1, 3, 4])))
        return random_tiled(self.rng, shape, self.warps)

    def add(self, text, shape):
        """`text` lacks only the result's type."""
        free, name = tile(shape, "i32"), self.name()
        if math.prod(shape) == 1 or self.rng.random() > 0.25:
            self.lines.append(f"{name} = {text} {free}")
            return name
        pinned = tile(shape, "i32", self.layout(shape))
        self.lines.append(f"{name}.pinned = {text} {pinned}")
        self.lines.append(f"{name} = fuse.layout_cast {name}.pinned : {pinned} to {free}")
        return name

    def convert(self, op, value, before, after):
        return self.add(f"fuse.{op.format(value)} : {tile(before, 'i32')} to", after)

    def combine(self, op, a, b):
        name = self.name()
        self.lines.append(f"{name} = arith.{op} {a}, {b} : {tile(self.shape, 'i32')}")
        return name

    def rearrange(self, a):
        rows, columns = self.shape
        flipped = self.convert("transpose {} [1, 0]", a, self.shape, (columns, rows))
        name = self.convert("reshape {}", flipped, (columns, rows), self.shape)
        return name, lambda values: values[a].T.reshape(self.shape)

    def spread_sums(self, a):
        dim = self.choose([0, 1])
        line = (self.shape[1 - dim],)
        kept = (1, *line) if dim == 0 else (*line, 1)
        source = tile(self.shape, "i32")
        sums = self.add(f"fuse.multi_reduce <add> {a} dims [{dim}] : ({source}) ->", line)
        name = self.convert("reshape {}", sums, line, kept)
        name = self.combine("xori", a, self.convert("broadcast {}", name, kept, self.shape))
        return name, lambda values: values[a] ^ values[a].sum(dim, np.int32, keepdims=True)

    def add_coordinates(self, a):
        rows = (self.shape[0], 1)
        iota = self.convert("broadcast {}", self.add("fuse.iota 0 :", rows), rows, self.shape)
        numbers = np.arange(rows[0], dtype=np.int32).reshape(rows)
        return self.combine("addi", a, iota), lambda values: values[a] + numbers

    def control_flow(self, a, visible, depth):
        free, name, inside = tile(self.shape, "i32"), self.name(), self.name()
        kind, trips = self.choose([("for", 2), ("while", 2), ("if", 1)])
        if kind == "for":
            head = f"scf.for {inside}.i = %c0 to %two step %c1 iter_args({inside} = {a}) -> {free}"
            self.lines.append(f"{name} = {head} {{")
        elif kind == "while":
            self.lines.append(f"""{name}, {name}.i = scf.while ({inside} = {a}, {inside}.i = %c0)
                  : ({free}, index) -> ({free}, index) {{
                {inside}.more = arith.cmpi slt, {inside}.i, %two : index
                scf.condition({inside}.more) {inside}, {inside}.i : {free}, index
              }} do {{ ^bb0({inside}: {free}, {inside}.i: index):
                {inside}.next = arith.addi {inside}.i, %c1 : index""")
        else:
            inside = a
            self.lines.append(f"{name} = scf.if %yes -> {free} {{")
        last, run_body = self.block([*visible, inside], 2, depth + 1)
        counter = (f", {inside}.next", ", index") if kind == "while" else ("", "")
        self.lines.append(f"scf.yield {last}{counter[0]} : {free}{counter[1]} }}")
        if kind == "if":
            self.lines.append(f"else {{ scf.yield {self.choose(visible)} : {free} }}")

        def evaluate(values):
            carried = values[a]
            for _ in range(trips):
                carried = run_body({**values, inside: carried})
            return carried

        return name, evaluate

    def block(self, visible, length, depth):
        """Each step takes the one before it, so that all of them reach the result."""
        steps = []
        for _ in range(length):
            a, b = visible[-1], self.choose(visible)
            kind = self.rng.integers(5 if depth < 2 else 4)
            if kind == 0:
                step = self.combine("addi", a, b), lambda values, a=a, b=b: values[a] + values[b]
            elif kind == 4:
                step = self.control_flow(a, visible, depth)
            else:
                step = [self.rearrange, self.spread_sums, self.add_coordinates][kind - 1](a)
            steps.append(step)
            visible = [*visible, step[0]]

        def evaluate(values):
            for name, compute in steps:
                values = {**values, name: compute(values)}
            return values[visible[-1]]

        return visible[-1], evaluate

    def finish(self):
        """The kernel, and what it must store."""
        x = self.rng.integers(-1000, 1000, self.shape, dtype=np.int32)
        self.lines.append("%two = arith.index_cast %n : i32 to index")
        self.lines.append("%yes = arith.cmpi sgt, %two, %c0 : index")
        first = self.add("fuse.load %x[%c0, %c0] : $x ->", self.shape)
        last, evaluate = self.block([first], 6, 0)
        self.lines.append(f"fuse.store {last}, %out[%c0, %c0] : {tile(self.shape, 'i32')}, $out")
        arguments = {"x": x, "out": x * 0, "n": np.int32(2)}
        return Kernel("\n".join(self.lines), arguments, self.warps), evaluate({first: x})


@pytest.mark.parametrize(
    "batch", [*range(3), *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 50))]
)
def test_random_kernels_with_random_pins(compile_mlir, batch):
    cases = [RandomKernel([batch, index]).finish() for index in range(6)]
    outcomes = run_kernels(compile_mlir, [kernel for kernel, _ in cases])
    for (kernel, expected), outcome in zip(cases, outcomes, strict=True):
        assert np.array_equal(outcome["out"], expected), kernel.body
