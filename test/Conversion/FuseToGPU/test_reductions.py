"""Reductions in random tiled layouts, checked in every thread that holds a result."""

from dataclasses import dataclass

import numpy as np
import pytest

from support import DTYPES, assert_same
from support.layouts import Tiled, named_layouts, random_tiled
from support.tile_kernels import Kernel, Registers, origin, random_bits, run_kernels, tile

SIZES = [((32, 8), 1), ((64, 24), 4), ((6, 32, 4), 3), ((512,), 2), ((16, 128), 16), ((1024,), 32)]

INTEGER_KINDS = {
    "add": np.add,
    "mul": np.multiply,
    "minsi": np.minimum,
    "maxsi": np.maximum,
    "minui": np.minimum,
    "maxui": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
FLOAT_KINDS = {
    "add": np.add,
    "mul": np.multiply,
    "minnumf": np.fmin,
    "maxnumf": np.fmax,
    "minimumf": np.minimum,
    "maximumf": np.maximum,
}
# True is -1 when signed, and a sum of bits wraps.
BIT_KINDS = INTEGER_KINDS | {"add": np.bitwise_xor, "minsi": np.maximum, "maxsi": np.minimum}


@dataclass
class Reduction:
    """Each result is broadcast back over the source, which shows it in all its threads."""

    shape: tuple[int, ...]
    dim: int
    layout: Tiled
    warps: int

    @property
    def reduced(self):
        return self.shape[: self.dim] + self.shape[self.dim + 1 :]

    def registers(self, element):
        return Registers(self.shape, element, self.layout, self.warps)

    def expect(self, element, result):
        spread = np.broadcast_to(np.expand_dims(result, self.dim), self.shape)
        return self.registers(element).of(spread)

    def kernel(self, elements, sources, accumulators, kind="", combiner=""):
        kept = tuple(1 if d == self.dim else size for d, size in enumerate(self.shape))
        before, after, buffers = [], [], {}
        for i, element in enumerate(elements):
            held, result = self.registers(element), tile(self.reduced, element)
            buffers |= {f"x{i}": held.of(sources[i]), f"y{i}": np.zeros_like(held.of(sources[i]))}
            before.append(held.read(f"s{i}", f"x{i}"))
            if accumulators:
                buffers[f"z{i}"] = np.asarray(accumulators[i])
                before.append(
                    f"%a{i} = fuse.load %z{i}[{origin(self.reduced)}] : $z{i} -> {result}"
                )
            whole = tile(self.shape, element)
            after.append(f"""%k{i} = fuse.reshape %r#{i} : {result} to {tile(kept, element)}
                %b{i} = fuse.broadcast %k{i} : {tile(kept, element)} to {whole}
                {held.write(f"b{i}", f"y{i}", whole)}""")

        def listed(prefix):
            return ", ".join(f"%{prefix}{i}" for i in range(len(elements)))

        results = [tile(self.reduced, element) for element in elements]
        operands = [self.registers(e).type for e in elements] + (results if accumulators else [])
        reduce = f"""%r:{len(elements)} = fuse.multi_reduce {kind} {listed("s")}
            {f"into {listed('a')}" if accumulators else ""} dims [{self.dim}]
            : ({", ".join(operands)}) -> ({", ".join(results)}) {combiner}"""
        return Kernel("\n".join([*before, reduce, *after]), buffers, self.warps)

    def spans_warps(self):
        """Whether some warp holds only a part of the reduced dimension."""
        coordinates = np.unravel_index(self.layout.table(self.shape, self.warps), self.shape)
        return len(np.unique(coordinates[self.dim][:32])) < self.shape[self.dim]


def random_reduction(rng):
    shape, warps = SIZES[rng.integers(len(SIZES))]
    return Reduction(shape, int(rng.integers(len(shape))), random_tiled(rng, shape, warps), warps)


def whole_warps(warps):
    """Rows that all 32 lanes share, as the row schedules have them."""
    layout = Tiled(((1, 64 * warps), (64,), (2,)), (-3,), (-2,), -1)
    return Reduction((4, 128 * warps), 1, layout, warps)


def draw(rng, shape, element, kind):
    """Values whose reduction is exact in any order, and that keep it from being trivial."""
    dtype = DTYPES[element]
    if element[0] in "fb":
        if kind in ("add", "mul"):
            usual, rare = (0, [-1, 1, 2]) if kind == "add" else (1, [-1, 2, 0.5])
            return np.where(rng.random(shape) < 0.04, rng.choice(rare, shape), usual).astype(dtype)
        special = rng.choice([np.nan, -np.nan, np.inf, -np.inf], shape)
        return np.where(rng.random(shape) < 0.004, special, rng.normal(size=shape)).astype(dtype)
    bits = random_bits(rng, shape, element)
    if element == "i1" and kind not in ("add", "xor"):
        return np.asarray((rng.random(shape) < 0.02) ^ (kind in ("and", "mul", "minui", "maxsi")))
    if kind in ("and", "or"):
        sparse = np.where(rng.random(shape) < 0.03, bits & random_bits(rng, shape, element), 0)
        return np.asarray(~sparse if kind == "and" else sparse).astype(dtype)
    return np.asarray(bits | 1 if kind == "mul" else bits)


def check_kinds(compile_mlir, rng, element, kinds, pick, chip="sm_90a"):
    kernels, cases = [], []
    for kind, function in kinds.items():
        reduction = pick()
        source = draw(rng, reduction.shape, element, kind)
        accumulators = [draw(rng, reduction.reduced, element, kind)] * (rng.random() < 0.7)
        kernels.append(reduction.kernel([element], [source], accumulators, f"<{kind}>"))
        parts = [np.expand_dims(a, reduction.dim) for a in accumulators]
        values = np.concatenate([*parts, source], reduction.dim)
        if kind.endswith("ui") and element != "i1":
            values = values.view(f"u{values.itemsize}")
        with np.errstate(all="ignore"):
            result = function.reduce(values, reduction.dim, dtype=values.dtype)
        cases.append((kind, reduction, np.asarray(result).view(source.dtype)))
    outcomes = run_kernels(compile_mlir, kernels, chip)
    for (kind, reduction, result), outcome in zip(cases, outcomes, strict=True):
        print(kind, reduction)
        assert_same(outcome["y0"], reduction.expect(element, result))
        assert outcome.barriers == reduction.spans_warps()
    return outcomes


def kinds_of(element):
    return FLOAT_KINDS if element[0] in "fb" else BIT_KINDS if element == "i1" else INTEGER_KINDS


ELEMENTS = ["i1", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64"]


@pytest.mark.parametrize("element", ELEMENTS)
def test_every_kind_in_random_layouts(compile_mlir, element):
    rng = np.random.default_rng(list(element.encode()))
    chip = "sm_80" if element in ("i8", "bf16", "f64") else "sm_90a"
    check_kinds(compile_mlir, rng, element, kinds_of(element), lambda: random_reduction(rng), chip)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("element", ELEMENTS)
def test_every_kind_in_more_layouts(compile_mlir, element, chip, seed):
    rng = np.random.default_rng([seed, *f"{element}{chip}".encode()])
    check_kinds(compile_mlir, rng, element, kinds_of(element), lambda: random_reduction(rng), chip)


@pytest.mark.parametrize("element", ["i1", "i8", "i32", "bf16", "f32"])
def test_whole_warps_need_no_shuffles(compile_mlir, rng, element):
    without = ["mul", "add"] if element[0] in "fb" else ["mul"]
    kinds = {kind: f for kind, f in kinds_of(element).items() if kind not in without}
    outcomes = check_kinds(compile_mlir, rng, element, kinds, lambda: whole_warps(2))
    assert not any(outcome.report["shuffles"] for outcome in outcomes)


@pytest.mark.parametrize("dim", [0, 1])
def test_accumulator_layout_needs_no_cast(compile_mlir, rng, dim):
    reduction = Reduction((64, 24), dim, named_layouts()["wgmma"], 4)
    (outcome,) = check_kinds(compile_mlir, rng, "f32", {"add": np.add}, lambda: reduction)
    # Two rows by four lanes, or six columns by eight lanes, in each of four warps.
    assert outcome.report["shuffles"] == 4 * (2 * 2 if dim else 6 * 3)


@pytest.mark.parametrize(("kind", "winner"), [("maximumf", 0.0), ("minimumf", -0.0)])
def test_signed_zeros_are_ordered(compile_mlir, kind, winner):
    reductions = [whole_warps(2), Reduction((64, 24), 0, named_layouts()["wgmma"], 4)]
    kernels = []
    for reduction in reductions:
        source = np.full(reduction.shape, -winner, np.float32)
        np.moveaxis(source, reduction.dim, 0)[37] = winner
        kernels.append(reduction.kernel(["f32"], [source], [], f"<{kind}>"))
    for outcome in run_kernels(compile_mlir, kernels):
        assert_same(outcome["y0"], np.full_like(outcome["y0"], winner))


COMPOSE = """{
    ^bb0(%a: i64, %b: i16, %c: i64, %d: i16):
      %scale = arith.muli %a, %c : i64
      %short = arith.trunci %c : i64 to i16
      %moved = arith.muli %b, %short : i16
      %shift = arith.addi %moved, %d : i16
      fuse.yield %scale, %shift : i64, i16
    }"""


@pytest.mark.parametrize("seed", range(2))
def test_combiner_keeps_the_order(compile_mlir, seed):
    """Composing the maps x -> scale * x + shift is associative, but not commutative."""
    rng = np.random.default_rng(seed)
    reductions = [random_reduction(rng) for _ in range(6)] + [whole_warps(2 + 6 * seed)]
    kernels, results = [], []
    for index, reduction in enumerate(reductions):
        sources, accumulators = (
            [random_bits(rng, shape, "i64") | 1, random_bits(rng, shape, "i16")]
            for shape in (reduction.shape, reduction.reduced)
        )
        scale, shift = accumulators if index % 3 else (np.int64(1), np.int16(0))
        for c, d in zip(*(np.moveaxis(s, reduction.dim, 0) for s in sources), strict=True):
            with np.errstate(over="ignore"):
                scale, shift = scale * c, shift * c.astype(np.int16) + d
        results.append((scale, shift))
        given = accumulators if index % 3 else []
        kernels.append(reduction.kernel(["i64", "i16"], sources, given, combiner=COMPOSE))
    outcomes = run_kernels(compile_mlir, kernels)
    for reduction, (scale, shift), outcome in zip(reductions, results, outcomes, strict=True):
        assert_same(outcome["y0"], reduction.expect("i64", scale))
        assert_same(outcome["y1"], reduction.expect("i16", shift))
        assert outcome.barriers == reduction.spans_warps()
