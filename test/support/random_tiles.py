"""Random chains of every tile op, with pinned layouts, loops and branches, run against numpy.

PYTHONPATH=test build/venv/bin/python -m support.random_tiles --first 1000 --count 5000
"""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import numpy.typing as npt

from .arrays import Array
from .campaign import run_campaign
from .layouts import LANES, Layout, Shape, Strided, random_tiled
from .random_kernels import Case, Choices, attempt
from .tile_kernels import Kernel, origin, tile, write_module

_SIZES = [1, 1, 2, 3, 4, 4, 6, 8, 12, 16, 32]
_MAX_ELEMENTS = 768
_MAX_DEPTH = 2


@dataclass(frozen=True)
class Tile:
    name: str
    data: Array
    layout: Layout | str | None = None

    @property
    def shape(self) -> Shape:
        return self.data.shape

    @property
    def type(self) -> str:
        return tile(self.shape, "i1" if self.data.dtype == bool else "i32", self.layout)


class Chain:
    """Any result may be pinned, and a pin stays on the tile wherever its user allows that."""

    def __init__(self, choices: Choices) -> None:
        self._choices = choices
        self._warps = choices.pick([1, 2, 3, 4, 4, 8])
        self._lines = ["%two = arith.index_cast %n : i32 to index"]
        self._buffers: dict[str, Array] = {}
        self._stored: dict[str, Array] = {}
        self._depth = 0

        shape = [choices.size(_SIZES) for _ in range(1 + choices.below(4))]
        while math.prod(shape) > _MAX_ELEMENTS:
            shape.pop()
        self._store(self._add_steps(self._load(self._numbers(shape)), 8))

    @property
    def kernel(self) -> Kernel:
        return Kernel("\n".join(self._lines), {**self._buffers, "n": np.int32(2)}, self._warps)

    @property
    def expected(self) -> list[Array]:
        return list((self._buffers | self._stored).values())

    def _add_steps(self, a: Tile, count: int) -> Tile:
        steps = [self._subtract, self._map, self._transpose, self._reshape, self._broadcast]
        steps += [self._reduce, self._gather, self._store]
        steps += [self._nest] if self._depth < _MAX_DEPTH else []
        for _ in self._choices.parts(count):
            a = self._choices.pick(steps)(a)
        return a

    def _numbers(self, shape: Sequence[int]) -> Array:
        return np.asarray(self._choices.rng.integers(-1000, 1000, shape, np.int32))

    def _add_buffer(self, data: Array) -> str:
        name = f"m{len(self._buffers)}"
        self._buffers[name] = data
        return name

    def _pin(self, shape: Shape) -> Layout | None:
        layout: Layout | None = None
        per_thread, rest = divmod(math.prod(shape), LANES * self._warps)
        for _ in self._choices.maybe(0.25 if shape else 0):
            if rest == 0 and self._choices.chance(0.6):
                layout = Strided(math.gcd(per_thread, self._choices.pick([1, 3, 4])))
            else:
                layout = random_tiled(self._choices.rng, shape, self._warps)
        return layout

    def _add(self, text: str, data: npt.ArrayLike, layout: Layout | str | None = None) -> Tile:
        """`text` has RESULT for the result's type."""
        result = Tile(f"%v{len(self._lines)}", np.asarray(data), layout)
        self._lines.append(f"{result.name} = {text.replace('RESULT', result.type)}")
        return result

    def _add_pinned(self, text: str, data: npt.ArrayLike) -> Tile:
        return self._add(text, data, self._pin(np.shape(data)))

    def _free(self, a: Tile) -> Tile:
        if a.layout is None:
            return a
        return self._add(f"fuse.layout_cast {a.name} : {a.type} to RESULT", a.data)

    def _load(self, data: Array) -> Tile:
        name = self._add_buffer(data)
        return self._add_pinned(
            f"fuse.load %{name}[{origin(data.shape)}] : ${name} -> RESULT", data
        )

    def _make(self, shape: Shape) -> Tile:
        kind = self._choices.pick(["load", "splat", "iota" if shape else "load"])
        if kind == "load":
            return self._load(self._numbers(shape))
        if kind == "iota":
            dim = self._choices.below(len(shape))
            return self._add_pinned(f"fuse.iota {dim} : RESULT", np.indices(shape, np.int32)[dim])
        layouts: list[Layout | str | None] = ["#fuse.splat", self._pin(shape)]
        twos = np.full(shape, 2, np.int32)
        return self._add("fuse.splat %n : RESULT", twos, self._choices.pick(layouts))

    def _subtract(self, a: Tile, b: Tile | None = None) -> Tile:
        a, b = self._free(a), self._free(b or self._make(a.shape))
        return self._add(f"arith.subi {a.name}, {b.name} : RESULT", np.subtract(a.data, b.data))

    def _map(self, a: Tile) -> Tile:
        b = self._make(a.shape)
        text = f"""fuse.map({a.name}, {b.name} : {a.type}, {b.type}) -> RESULT {{
            ^bb0(%left: i32, %right: i32):
              %both = arith.xori %left, %right : i32
              fuse.yield %both : i32
            }}"""
        return self._add_pinned(text, a.data ^ b.data)

    def _transpose(self, a: Tile) -> Tile:
        order = self._choices.shuffle(range(len(a.shape)))
        text = f"fuse.transpose {a.name} {order} : {a.type} to RESULT"
        return self._add_pinned(text, a.data.transpose(order))

    def _reshape_to(self, a: Tile, shape: Sequence[int]) -> Tile:
        return self._add_pinned(
            f"fuse.reshape {a.name} : {a.type} to RESULT", a.data.reshape(shape)
        )

    def _reshape(self, a: Tile) -> Tile:
        shape, rest = [], a.data.size
        for _ in range(self._choices.below(4)):
            shape.append(math.gcd(rest, self._choices.pick(_SIZES)))
            rest //= shape[-1]
        return self._reshape_to(a, self._choices.shuffle([*shape, rest]))

    def _broadcast_to(self, a: Tile, shape: Sequence[int]) -> Tile:
        text = f"fuse.broadcast {a.name} : {a.type} to RESULT"
        return self._add_pinned(text, np.broadcast_to(a.data, shape))

    def _broadcast(self, a: Tile) -> Tile:
        shape = list(a.shape)
        for dim in np.flatnonzero(np.equal(shape, 1)):
            fitting = [n for n in _SIZES if n * math.prod(shape) <= _MAX_ELEMENTS]
            shape[dim] = self._choices.size(fitting)
        return self._broadcast_to(a, shape)

    def _reduce(self, a: Tile) -> Tile:
        if not a.shape:
            return self._reshape(a)
        a = self._free(a) if isinstance(a.layout, Strided) else a
        dim = self._choices.below(len(a.shape))
        if self._choices.chance(0.3):
            text = f"""fuse.multi_reduce {a.name} dims [{dim}] : ({a.type}) -> RESULT {{
                ^bb0(%left: i32, %right: i32):
                  fuse.yield %right : i32
                }}"""
            return self._add(text, a.data.take(-1, dim))
        sums = a.data.sum(dim, np.int32)
        start = self._make(sums.shape)
        text = f"""fuse.multi_reduce <add> {a.name} into {start.name} dims [{dim}]
            : ({a.type}, {start.type}) -> RESULT"""
        return self._add(text, np.add(sums, start.data))

    def _address(self, shape: Shape) -> tuple[str, str, Array, Tile]:
        """Runs along a random dimension, shuffled: the operands, their types, the elements'
        offsets and the mask."""
        choices = self._choices
        dim = choices.below(len(shape))
        runs = (*shape[:dim], 1, *shape[dim + 1 :])
        starts = shape[dim] * choices.rng.permutation(math.prod(runs)).reshape(runs)
        offsets = self._load(starts.astype(np.int32))
        mask = self._load(choices.rng.random(choices.pick([runs, shape])) < 0.8)
        order = choices.shuffle(range(len(shape)))[: choices.below(len(shape) + 1)]
        operands = f"""[{offsets.name}] mask {mask.name} run {dim}
            align {4 * math.gcd(shape[dim], 4)} {f"order {order}" if order else ""}"""
        return operands, f"{offsets.type}, {mask.type}", starts + np.indices(shape)[dim], mask

    def _gather(self, a: Tile) -> Tile:
        if not a.shape:
            return self._reshape(a)
        operands, types, offsets, mask = self._address(a.shape)
        table = self._numbers([a.data.size])
        name = self._add_buffer(table)
        text = f"fuse.gather %{name}{operands} : ${name}, {types} -> RESULT"
        a, found = self._free(a), self._free(self._add_pinned(text, table[offsets]))
        on = self._free(self._broadcast_to(mask, a.shape))
        text = f"arith.select {on.name}, {found.name}, {a.name} : {on.type}, RESULT"
        return self._add(text, np.where(on.data, found.data, a.data))

    def _store(self, a: Tile) -> Tile:
        if not a.shape or self._choices.chance(0.5):
            name = self._add_buffer(np.zeros(a.shape, np.int32))
            self._lines.append(
                f"fuse.store {a.name}, %{name}[{origin(a.shape)}] : {a.type}, ${name}"
            )
            self._stored[name] = a.data
            return a
        operands, types, offsets, mask = self._address(a.shape)
        name = self._add_buffer(np.zeros(a.data.size, np.int32))
        self._lines.append(f"fuse.scatter {a.name}, %{name}{operands} : {a.type}, ${name}, {types}")
        self._stored[name] = np.zeros(a.data.size, np.int32)
        self._stored[name][offsets] = np.where(mask.data, a.data, 0)
        return a

    def _add_body(self, carried: Tile) -> Tile:
        """Steps that end in the shape that they begin with."""
        self._depth += 1
        a = self._add_steps(carried, 3)
        self._depth -= 1
        if a.data.size != carried.data.size:
            a = self._reduce(self._reshape_to(a, [a.data.size]))
            a = self._broadcast_to(self._reshape_to(a, [1] * len(carried.shape)), carried.shape)
        return self._subtract(carried, self._reshape_to(a, carried.shape))

    def _nest(self, a: Tile) -> Tile:
        """A branch that is taken, or a loop of two trips, whose body is written once for each."""
        a = last = self._free(a)
        kind, name = self._choices.pick(["for", "while", "if"]), f"%v{len(self._lines)}"
        start, buffers = len(self._lines), dict(self._buffers)
        opening, closing = (
            text.format(name=name, start=a.name, type=a.type) for text in _REGIONS[kind]
        )
        for _ in self._choices.parts(1, repeats=1 if kind == "if" else 2):
            self._lines[start:], self._buffers = [opening], dict(buffers)
            body = self._add_body(Tile(a.name if kind == "if" else f"{name}.in", last.data))
            self._lines.append(f"scf.yield {body.name}{closing}")
            last = Tile(name, body.data)
        return last


_REGIONS = {
    "for": (
        "{name} = scf.for {name}.i = %c0 to %two step %c1 iter_args({name}.in = {start})"
        " -> {type} {{",
        " : {type} }}",
    ),
    "while": (
        """{name}, {name}.n = scf.while ({name}.in = {start}, {name}.i = %c0)
              : ({type}, index) -> ({type}, index) {{
            {name}.more = arith.cmpi slt, {name}.i, %two : index
            scf.condition({name}.more) {name}.in, {name}.i : {type}, index
          }} do {{ ^bb0({name}.in: {type}, {name}.i: index):
            {name}.next = arith.addi {name}.i, %c1 : index""",
        ", {name}.next : {type}, index }}",
    ),
    "if": (
        "{name}.yes = arith.cmpi sgt, %two, %c0 : index\n{name} = scf.if {name}.yes -> {type} {{",
        " : {type} }} else {{ scf.yield {start} : {type} }}",
    ),
}


def generate(choices: Choices) -> Case:
    chain = Chain(choices)
    return Case(write_module([chain.kernel]), list(chain.kernel.arguments.values()), chain.expected)


if __name__ == "__main__":
    sys.exit(run_campaign("random_tiles", partial(attempt, generate)))
