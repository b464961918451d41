"""Random chains of every tile op, on tiles of rank 0 to 4 with random pins, run against numpy."""

import math
from dataclasses import dataclass

import numpy as np
import pytest

from support.layouts import LANES, Strided, random_tiled
from support.tile_kernels import Kernel, origin, run_kernels, tile

SIZES = [1, 1, 2, 3, 4, 4, 8, 16, 32]
MAX_ELEMENTS = 768


@dataclass(frozen=True)
class Tile:
    name: str
    data: np.ndarray
    layout: object = None

    @property
    def shape(self):
        return self.data.shape

    @property
    def type(self):
        return tile(self.shape, "i1" if self.data.dtype == bool else "i32", self.layout)


class Chain:
    """Any result may be pinned, and a pin stays on the tile wherever its user allows that."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.warps = self.choose([1, 2, 3, 4, 4, 8])
        self.lines, self.buffers, self.expected = [], {}, {}

    def choose(self, items):
        return items[self.rng.integers(len(items))]

    def numbers(self, shape):
        return np.asarray(self.rng.integers(-1000, 1000, shape, np.int32))

    def buffer(self, data):
        name = f"m{len(self.buffers)}"
        self.buffers[name] = data
        return name

    def pin(self, shape):
        if not shape or self.rng.random() > 0.25:
            return None
        per_thread, rest = divmod(math.prod(shape), LANES * self.warps)
        if rest == 0 and self.rng.random() < 0.6:
            return Strided(math.gcd(per_thread, self.choose([1, 3, 4])))
        return random_tiled(self.rng, shape, self.warps)

    def add(self, text, data, layout=None):
        """`text` has RESULT for the result's type."""
        result = Tile(f"%v{len(self.lines)}", np.asarray(data), layout)
        self.lines.append(f"{result.name} = {text.replace('RESULT', result.type)}")
        return result

    def add_pinned(self, text, data):
        return self.add(text, data, self.pin(np.shape(data)))

    def free(self, a):
        if a.layout is None:
            return a
        return self.add(f"fuse.layout_cast {a.name} : {a.type} to RESULT", a.data)

    def load(self, data):
        name = self.buffer(np.asarray(data))
        return self.add_pinned(f"fuse.load %{name}[{origin(data.shape)}] : ${name} -> RESULT", data)

    def other(self, shape):
        kind = self.choose(["load", "splat", "iota" if shape else "load"])
        if kind == "load":
            return self.load(self.numbers(shape))
        if kind == "iota":
            dim = self.rng.integers(len(shape))
            return self.add_pinned(f"fuse.iota {dim} : RESULT", np.indices(shape, np.int32)[dim])
        layout = self.choose(["#fuse.splat", self.pin(shape)])
        return self.add("fuse.splat %seven : RESULT", np.full(shape, 7, np.int32), layout)

    def elementwise(self, a):
        a, b = self.free(a), self.free(self.other(a.shape))
        return self.add(f"arith.subi {a.name}, {b.name} : RESULT", np.subtract(a.data, b.data))

    def map(self, a):
        b = self.other(a.shape)
        text = f"""fuse.map({a.name}, {b.name} : {a.type}, {b.type}) -> RESULT {{
            ^bb0(%left: i32, %right: i32):
              %both = arith.xori %left, %right : i32
              fuse.yield %both : i32
            }}"""
        return self.add_pinned(text, a.data ^ b.data)

    def transpose(self, a):
        order = self.rng.permutation(len(a.shape)).tolist()
        text = f"fuse.transpose {a.name} {order} : {a.type} to RESULT"
        return self.add_pinned(text, a.data.transpose(order))

    def reshape(self, a):
        shape, rest = [], a.data.size
        for _ in range(self.rng.integers(4)):
            shape.append(math.gcd(rest, self.choose(SIZES)))
            rest //= shape[-1]
        shape = self.rng.permutation([*shape, rest])
        text = f"fuse.reshape {a.name} : {a.type} to RESULT"
        return self.add_pinned(text, a.data.reshape(shape))

    def broadcast(self, a):
        shape = list(a.shape)
        for dim in np.flatnonzero(np.equal(shape, 1)):
            shape[dim] = self.choose([n for n in SIZES if n * math.prod(shape) <= MAX_ELEMENTS])
        text = f"fuse.broadcast {a.name} : {a.type} to RESULT"
        return self.add_pinned(text, np.broadcast_to(a.data, shape))

    def reduce(self, a):
        if not a.shape:
            return self.reshape(a)
        a = self.free(a) if isinstance(a.layout, Strided) else a
        dim = self.rng.integers(len(a.shape))
        if self.rng.random() < 0.3:
            text = f"""fuse.multi_reduce {a.name} dims [{dim}] : ({a.type}) -> RESULT {{
                ^bb0(%left: i32, %right: i32):
                  fuse.yield %right : i32
                }}"""
            return self.add(text, a.data.take(-1, dim))
        sums = a.data.sum(dim, np.int32)
        start = self.other(sums.shape)
        text = f"""fuse.multi_reduce <add> {a.name} into {start.name} dims [{dim}]
            : ({a.type}, {start.type}) -> RESULT"""
        return self.add(text, np.add(sums, start.data))

    def addressing(self, shape):
        """Runs along a random dimension, shuffled: the operands, their types, and the offsets."""
        dim = self.rng.integers(len(shape))
        runs = (*shape[:dim], 1, *shape[dim + 1 :])
        starts = shape[dim] * self.rng.permutation(math.prod(runs)).reshape(runs)
        offsets = self.load(starts.astype(np.int32))
        mask = self.load(self.rng.random(self.choose([runs, shape])) < 0.8)
        order = self.rng.permutation(len(shape))[: self.rng.integers(len(shape) + 1)].tolist()
        operands = f"""[{offsets.name}] mask {mask.name} run {dim}
            align {4 * math.gcd(shape[dim], 4)} {f"order {order}" if order else ""}"""
        return operands, f"{offsets.type}, {mask.type}", starts + np.indices(shape)[dim], mask

    def gather(self, a):
        if not a.shape:
            return self.reshape(a)
        operands, types, offsets, mask = self.addressing(a.shape)
        table = self.numbers(a.data.size)
        name = self.buffer(table)
        text = f"fuse.gather %{name}{operands} : ${name}, {types} -> RESULT"
        a, found = self.free(a), self.free(self.add_pinned(text, table[offsets]))
        text = f"fuse.broadcast {mask.name} : {mask.type} to RESULT"
        on = self.add(text, np.broadcast_to(mask.data, a.shape))
        text = f"arith.select {on.name}, {found.name}, {a.name} : {on.type}, RESULT"
        return self.add(text, np.where(on.data, found.data, a.data))

    def store(self, a):
        if not a.shape or self.rng.random() < 0.5:
            name = self.buffer(np.zeros(a.shape, np.int32))
            self.lines.append(
                f"fuse.store {a.name}, %{name}[{origin(a.shape)}] : {a.type}, ${name}"
            )
            self.expected[name] = a.data
            return a
        operands, types, offsets, mask = self.addressing(a.shape)
        name = self.buffer(np.zeros(a.data.size, np.int32))
        self.lines.append(f"fuse.scatter {a.name}, %{name}{operands} : {a.type}, ${name}, {types}")
        self.expected[name] = np.zeros(a.data.size, np.int32)
        self.expected[name][offsets] = np.where(mask.data, a.data, 0)
        return a

    def finish(self):
        shape = [self.choose(SIZES) for _ in range(self.rng.integers(1, 5))]
        while math.prod(shape) > MAX_ELEMENTS:
            shape.pop()
        steps = [self.elementwise, self.map, self.transpose, self.reshape, self.broadcast]
        steps += [self.reduce, self.gather, self.store]
        a = self.load(self.numbers(shape))
        for _ in range(8):
            a = self.choose(steps)(a)
        self.store(a)
        return Kernel("\n".join(self.lines), self.buffers | {"seven": np.int32(7)}, self.warps)


@pytest.mark.parametrize(
    "batch", [*range(3), *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 100))]
)
def test_random_chains(compile_mlir, batch):
    chains = [Chain([batch, index]) for index in range(6)]
    kernels = [chain.finish() for chain in chains]
    outcomes = run_kernels(compile_mlir, kernels)
    for chain, kernel, outcome in zip(chains, kernels, outcomes, strict=True):
        for name, expected in chain.expected.items():
            assert np.array_equal(outcome[name], expected), kernel.body
