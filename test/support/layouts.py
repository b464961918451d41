"""Layouts as tables of who holds what, worked out with numpy and not by the compiler."""

import json
import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from .arrays import Array
from .tools import CHECKOUT

Shape = tuple[int, ...]

LANES = 32


@dataclass(frozen=True)
class Tiled:
    """A `#fuse.tiled`. Among the warp and lane dimensions, a positive number is replication."""

    tiles: tuple[Shape, ...]
    warp_dims: Shape
    lane_dims: Shape
    vector_dim: int

    def __str__(self) -> str:
        def spell(dims: Shape) -> str:
            return ", ".join(str(d) if d < 0 else f"replicated {d}" for d in dims)

        return (
            f"#fuse.tiled<tiles = {[list(tile) for tile in self.tiles]}, "
            f"warp_dims = [{spell(self.warp_dims)}], lane_dims = [{spell(self.lane_dims)}], "
            f"vector_dim = {self.vector_dim}>"
        )

    def table(self, shape: Shape, warps: int) -> Array:
        """The row-major number of the element in each [thread, slot]."""
        digits = np.arange(math.prod(shape)).reshape(shape)
        for tile in self.tiles:
            kept = digits.ndim - len(tile)
            pairs = [n for s, t in zip(digits.shape[kept:], tile, strict=True) for n in (s // t, t)]
            digits = digits.reshape(*digits.shape[:kept], *pairs)
            order = [*range(kept), *range(kept, digits.ndim, 2), *range(kept + 1, digits.ndim, 2)]
            digits = digits.transpose(order)
        thread_dims = (*self.warp_dims, *self.lane_dims)
        owned = [d for d in thread_dims if d < 0]
        others = [d for d in range(-digits.ndim, 0) if d not in (*owned, self.vector_dim)]
        table = digits.transpose(*owned, *others, self.vector_dim)
        table = table.reshape(*table.shape[: len(owned)], -1)
        for axis, dim in enumerate(thread_dims):
            if dim > 0:
                table = np.repeat(np.expand_dims(table, axis), dim, axis)
        return table.reshape(warps * LANES, -1)


@dataclass(frozen=True)
class Strided:
    run: int

    def __str__(self) -> str:
        return f"#fuse.strided<{self.run}>"

    def table(self, shape: Shape, warps: int) -> Array:
        rounds = np.arange(math.prod(shape)).reshape(-1, warps * LANES, self.run)
        return rounds.transpose(1, 0, 2).reshape(warps * LANES, -1)


Layout = Tiled | Strided


def by_rows(warps: int, slots: int) -> Tiled:
    """The layout in which thread t holds row t of a tile of [threads, slots]."""
    return Tiled(((warps * LANES, slots), (LANES, slots)), (-4,), (-2,), -1)


def _prime_factors(number: int) -> list[int]:
    for factor in range(2, number + 1):
        if number % factor == 0:
            return [factor, *_prime_factors(number // factor)]
    return []


def random_tiled(rng: np.random.Generator, shape: Shape, warps: int) -> Tiled:
    """Deals out the prime factors of `shape`."""
    chance_of_copies = 0.15
    factors = [(dim, p) for dim, size in enumerate(shape) for p in _prime_factors(size)]
    factors = [factors[i] for i in rng.permutation(len(factors))]
    tile, tiles, free = list(shape), [shape], []
    for level, (dim, prime) in enumerate(factors):
        tile[dim] //= prime
        tiles.append(tuple(tile))
        free.append((dim - (len(factors) + 1 - level) * len(shape), prime))

    def deal(count: int) -> Shape:
        dims = []
        for prime in rng.permutation(_prime_factors(count)).tolist():
            fitting = [digit for digit in free if digit[1] == prime]
            if fitting and rng.random() >= chance_of_copies:
                digit = fitting[rng.integers(len(fitting))]
                free.remove(digit)
                dims.append(digit[0])
            else:
                dims.append(prime)
        return tuple(dims)

    warp_dims, lane_dims = deal(warps), deal(LANES)
    vector_dim = free[rng.integers(len(free))][0] if free else -1
    return Tiled(tuple(tiles), warp_dims, lane_dims, vector_dim)


def _from_json(entry: dict[str, Any]) -> Layout:
    def dims(name: str) -> Shape:
        return tuple(d if isinstance(d, int) else d["replicated"] for d in entry[name])

    if entry["kind"] == "strided":
        return Strided(entry["vec_size"])
    tiles = tuple(tuple(tile) for tile in entry["tiles"])
    return Tiled(tiles, dims("warp_dims"), dims("lane_dims"), entry["vector_dim"])


@cache
def recorded_tables() -> dict[str, Any]:
    """Mosaic GPU's layouts of four warps, with tables for some shapes."""
    tables: dict[str, Any] = json.loads((CHECKOUT / "test/Layout/Inputs/tables.json").read_text())
    return dict(tables["layouts"])


def named_layouts() -> dict[str, Layout]:
    return {name: _from_json(entry) for name, entry in recorded_tables().items()}
