"""What random block and tile kernels share: choices that can be shrunk, and a run against numpy."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from .arrays import Array, assert_same
from .campaign import Failure, try_source
from .program import Program

T = TypeVar("T")
Place = tuple[int, ...]


@dataclass(frozen=True)
class Recipe:
    seed: int
    omitted: frozenset[Place] = frozenset()
    largest: int = 2**31
    """No size exceeds this."""


class Choices:
    """Each optional part has random numbers of its own, so the others survive its omission."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.places: list[Place] = []
        self._enter(())

    def _enter(self, place: Place) -> None:
        self._place, self._children = place, itertools.count(1)
        self.rng = np.random.default_rng([self.recipe.seed, *place])

    def parts(self, count: int, repeats: int = 1) -> Iterator[int]:
        """Runs the caller's loop for each part that is not omitted, with the same choices
        `repeats` times."""
        outside = self._place, self._children, self.rng
        for place in [(*self._place, next(self._children)) for _ in range(count)]:
            if place in self.recipe.omitted:
                continue
            self.places.append(place)
            for repeat in range(repeats):
                self._enter(place)
                yield repeat
        self._place, self._children, self.rng = outside

    def maybe(self, probability: float) -> Iterator[int]:
        return self.parts(int(self.chance(probability)))

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def below(self, limit: int) -> int:
        return int(self.rng.integers(limit))

    def pick(self, items: Sequence[T]) -> T:
        return items[self.below(len(items))]

    def shuffle(self, items: Sequence[T]) -> list[T]:
        return [items[i] for i in self.rng.permutation(len(items))]

    def size(self, sizes: Sequence[int]) -> int:
        return min(self.pick(sizes), self.recipe.largest)


@dataclass(frozen=True)
class Case:
    source: str
    """A module with one function."""
    arguments: Sequence[Array | np.generic | int]
    expected: Sequence[Array]
    """What its memrefs hold afterwards."""


Generator = Callable[[Choices], Case]


def try_case(case: Case, chip: str) -> Failure | None:
    def check(program: Program) -> None:
        for got, expected in zip(program.run(*case.arguments).results, case.expected, strict=True):
            assert_same(got, expected)

    return try_source(case.source, chip, check)


def shrink(generate: Generator, recipe: Recipe, fails: Callable[[Case], bool]) -> Case:
    """Omits parts, the outermost first, and then lowers the sizes."""
    choices = Choices(recipe)
    case = generate(choices)
    tried = {case.source}
    while True:
        omissions = sorted(set(choices.places), key=len)
        smaller = [replace(recipe, omitted=recipe.omitted | {place}) for place in omissions]
        smaller += [replace(recipe, largest=n) for n in (2, 4, 16, 64) if n < recipe.largest]
        for other in map(Choices, smaller):
            candidate = generate(other)
            if candidate.source not in tried and fails(candidate):
                recipe, choices, case = other.recipe, other, candidate
                tried.add(case.source)
                break
            tried.add(candidate.source)
        else:
            return case


def attempt(generate: Generator, seed: int, chip: str, path: Path, shrinks: bool) -> Failure | None:
    """Saves a failure's source, and beside it an archive of its arguments and expected results."""
    case = generate(Choices(Recipe(seed)))
    first = try_case(case, chip)
    if not first:
        return None

    def fails_alike(smaller: Case) -> bool:
        found = try_case(smaller, chip)
        return found is not None and found.kind == first.kind

    if shrinks:
        case = shrink(generate, Recipe(seed), fails_alike)
    path.write_text(case.source)
    arrays = {f"argument{i}": array for i, array in enumerate(case.arguments)}
    arrays |= {f"expected{i}": array for i, array in enumerate(case.expected)}
    np.savez(path.with_suffix(".npz"), allow_pickle=False, **arrays)
    return try_case(case, chip) or first
