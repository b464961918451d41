"""A generated program: statements that can be cut away, and their text as a workload."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

CASES = 3
"""How many sets of dynamic sizes one compiled program runs with."""


@dataclass(frozen=True)
class Size:
    values: tuple[int, ...]
    """One for each case."""
    is_dynamic: bool = False

    @staticmethod
    def of(value: int) -> "Size":
        return Size((value,) * CASES)

    def map(self, function: Callable[..., int], *others: "Size") -> "Size":
        values = tuple(map(function, self.values, *(other.values for other in others)))
        return Size(values, any(size.is_dynamic for size in (self, *others)))

    def __str__(self) -> str:
        return "?" if self.is_dynamic else str(self.values[0])


Shape = tuple[Size, ...]


def product(sizes: Iterable[Size]) -> Size:
    return Size.of(1).map(lambda *factors: math.prod(factors), *sizes)


def count(sizes: Iterable[Size]) -> int:
    """An upper bound on the elements, which does not rely on any size being zero."""
    return max(product(size.map(lambda n: max(n, 1)) for size in sizes).values)


def tensor_type(shape: Shape, element: str) -> str:
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: Shape
    element: str
    bound: float = math.inf
    """If finite, each finite float is a whole number of at most this magnitude."""
    tolerance: str = "exact"

    @property
    def type(self) -> str:
        return tensor_type(self.shape, self.element)

    @property
    def rank(self) -> int:
        return len(self.shape)

    def __str__(self) -> str:
        return f"{self.name} : {self.type}"


@dataclass(frozen=True)
class Argument:
    value: Tensor | Size
    """A size stands for an `index`."""
    name: str
    recipe: str = ""


@dataclass(frozen=True)
class Statement:
    names: tuple[str, ...]
    text: str

    def __str__(self) -> str:
        return f"{', '.join(self.names)} = {self.text}"


@dataclass(frozen=True)
class RandomProgram:
    arguments: tuple[Argument, ...]
    statements: tuple[Statement, ...]
    tensors: tuple[Tensor, ...]
    """What the statements compute."""
    results: tuple[Tensor, ...]
    cases: tuple[int, ...]
    donates: bool = False
    """Whether each argument is offered to a result of its shape and type."""

    def pruned(self) -> "RandomProgram":
        """Without what no result needs."""
        used = {result.name for result in self.results}
        kept: list[Statement] = []
        for statement in reversed(self.statements):
            if used.intersection(statement.names):
                kept.insert(0, statement)
                used.update(re.findall(r"%\w+", statement.text))
        defined = {name for statement in kept for name in statement.names}
        return replace(
            self,
            arguments=tuple(argument for argument in self.arguments if argument.name in used),
            statements=tuple(kept),
            tensors=tuple(tensor for tensor in self.tensors if tensor.name in defined),
        )

    def __str__(self) -> str:
        symbols: dict[Size, str] = {}

        def spell(size: Size) -> str:
            return symbols.setdefault(size, f"S{len(symbols)}") if size.is_dynamic else str(size)

        takers = {(r.shape, r.element): i for i, r in enumerate(self.results) if self.donates}
        lines, parameters = [], []
        for argument in self.arguments:
            if isinstance(argument.value, Size):
                lines.append(f"// INPUT: {argument.name} const({spell(argument.value)})")
                parameters.append(f"{argument.name}: index")
            else:
                dims = ", ".join(map(spell, argument.value.shape))
                lines.append(f"// INPUT: {argument.name} [{dims}] {argument.recipe}")
                taker = takers.pop((argument.value.shape, argument.value.element), None)
                donation = "" if taker is None else f" {{fuse.donate = {taker}}}"
                parameters.append(f"{argument.name}: {argument.value.type}{donation}")
        for case in self.cases if symbols else ():
            settings = (f"{name}={size.values[case]}" for size, name in symbols.items())
            lines.append(f"// CASE: {' '.join(settings)}")
        lines += (f"// TOLERANCE: result={i} {r.tolerance}" for i, r in enumerate(self.results))
        types = ", ".join(result.type for result in self.results)
        lines.append(f"func.func @main({', '.join(parameters)}) -> ({types}) {{")
        lines += ("  " + str(statement).replace("\n", "\n  ") for statement in self.statements)
        lines.append(f"  return {', '.join(result.name for result in self.results)} : {types}")
        return "\n".join([*lines, "}\n"])
