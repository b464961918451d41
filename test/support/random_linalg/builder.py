"""The state of a program while it is generated, and what every kind of step needs."""

import itertools
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import replace

from .body import ELEMENTS, PRECISION, SMALL, Body, Scalar, literal
from .program import CASES, Argument, Shape, Size, Statement, Tensor, count, tensor_type

Access = tuple[Tensor, Sequence[int | str]]
"""An operand, and for each of its dimensions a loop or an affine expression."""
Compute = Callable[[Body, list[Scalar]], list[Scalar]]

_SIZES = [1, 1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 8, 12, 13, 16, 16, 17, 24, 31, 32, 32, 33, 48, 61, 64]
_SIZES += [64, 65, 96, 127, 128, 129, 131, 200, 256, 257, 512, 521, 1024, 1027, 2052, 4096, 4099]
_SIZES += [9001, 16384, 20011, 33000, 70001]
_ALIGNED_SIZES = [1, 2, 3, 16, 24, 32, 64, 64, 72, 80, 96, 128, 128, 136, 192, 264, 520, 2048, 4112]
"""Rows of whole vectors, which the widest copies need."""


class Inapplicable(Exception):
    """The step cannot take this tensor."""


def require(condition: object) -> None:
    if not condition:
        raise Inapplicable


def affine_map(loops: int, results: Sequence[int | str]) -> str:
    spelled = (f"d{result}" if isinstance(result, int) else result for result in results)
    return f"affine_map<({', '.join(f'd{i}' for i in range(loops))}) -> ({', '.join(spelled)})>"


class Builder:
    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.names = (f"%v{number}" for number in itertools.count())
        self.arguments: list[Argument] = []
        self.statements: list[Statement] = []
        self.tensors: list[Tensor] = []
        """Those in scope whose elements are defined."""
        self.side_results: list[Tensor] = []
        self.indices: dict[Size, str] = {}
        self.dynamic_share = self.rng.choice([0, 0, 0, 0.3, 0.7])
        self.sizes = self.rng.choice([_SIZES, _SIZES, _ALIGNED_SIZES])
        self.empty_share = self.rng.choice([0, 0, 0, 0, 0, 0.08])
        self.max_elements = self.rng.choice([300, 3000, 3000, 20_000, 20_000, 150_000])

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def shuffled(self, items: Sequence[int]) -> list[int]:
        return self.rng.sample(items, len(items))

    def new_size(self, limit: int) -> Size:
        def draw() -> int:
            fitting = [size for size in self.sizes if size <= max(limit, 1)]
            if self.chance(self.empty_share):
                return 0
            return self.rng.choice(fitting[-5:] if self.chance(0.3) else fitting)

        if self.chance(self.dynamic_share):
            return Size(tuple(draw() for _ in range(CASES)), is_dynamic=True)
        return Size.of(draw())

    def size_between(self, low: int, high: int) -> Size:
        if self.chance(self.dynamic_share):
            return Size(tuple(self.rng.randint(low, high) for _ in range(CASES)), is_dynamic=True)
        return Size.of(self.rng.randint(low, high))

    def new_long_rows(self) -> Shape:
        """Rows of any length, enough of them to have both whole tiles and partial ones."""
        slow = self.rng.choice([[(2, 9)], [(60, 140)], [(2, 9), (2, 9)], [(8, 40), (2, 4)]])
        rows = [self.size_between(low, high) for low, high in slow]
        longest = min(2 * self.max_elements // count(rows), 4500)
        return (*rows, self.size_between(longest // 4, longest))

    def new_shape(self, rank: int) -> Shape:
        sizes: list[Size] = []
        for left in reversed(range(rank)):
            sizes.append(self.new_size(self.max_elements // count(sizes) // 3**left))
        return tuple(self.rng.sample(sizes, rank))

    def emit(self, text: str) -> str:
        name = next(self.names)
        self.statements.append(Statement((name,), text))
        return name

    def define(self, text: str, like: Tensor, shape: Shape | None = None) -> Tensor:
        """A tensor with elements of the same kind as `like`. `{}` in the text is its type."""
        shape = like.shape if shape is None else shape
        require(count(shape) <= 3 * self.max_elements and len(shape) <= 6)
        name = self.emit(text.replace("{}", tensor_type(shape, like.element)))
        self.tensors.append(replace(like, name=name, shape=shape))
        return self.tensors[-1]

    def index(self, size: Size) -> str:
        """A value that holds `size`: computed, read from any tensor that has it, or passed in."""
        if not size.is_dynamic:
            return self.emit(f"arith.constant {size} : index")
        holders = [tensor for tensor in self.tensors if size in tensor.shape]
        if size in self.indices and (not holders or self.chance(0.5)):
            return self.indices[size]
        if holders:
            holder = self.rng.choice(holders)
            axis = self.index(Size.of(holder.shape.index(size)))
            return self.emit(f"tensor.dim {holder.name}, {axis} : {holder.type}")
        self.arguments.append(Argument(size, next(self.names)))
        return self.arguments[-1].name

    def derive(self, size: Size, add: int, divide: int = 1) -> Size:
        """`(size + add) // divide`, which must not be negative."""
        derived = size.map(lambda n: (n + add) // divide)
        require(min(derived.values) >= 0)
        if size.is_dynamic and derived != size:
            total = f"arith.addi {self.index(size)}, {self.index(Size.of(add))} : index"
            quotient = f"arith.divsi {self.emit(total)}, {self.index(Size.of(divide))} : index"
            self.indices[derived] = self.emit(quotient)
        return derived

    def mixed(self, sizes: Sequence[Size]) -> str:
        return f"[{', '.join(self.index(s) if s.is_dynamic else str(s) for s in sizes)}]"

    def dynamic(self, shape: Shape) -> str:
        return ", ".join(self.index(size) for size in shape if size.is_dynamic)

    def empty(self, shape: Shape, element: str) -> Tensor:
        require(count(shape) <= 3 * self.max_elements and len(shape) <= 6)
        text = f"tensor.empty({self.dynamic(shape)}) : {tensor_type(shape, element)}"
        return Tensor(self.emit(text), shape, element)

    def scalar(self, value: int, element: str) -> str:
        suffix = "" if element == "i1" else f" : {element}"
        return self.emit(f"arith.constant {literal(value, element)}{suffix}")

    def fill(self, scalar: str, shape: Shape, element: str, bound: float = math.inf) -> Tensor:
        empty = self.empty(shape, element)
        text = f"linalg.fill ins({scalar} : {element}) outs({empty}) -> {{}}"
        return self.define(text, replace(empty, bound=bound))

    def argument(self, shape: Shape, element: str = "", is_finite: bool = False) -> Tensor:
        require(count(shape) <= 3 * self.max_elements)
        element = element or self.rng.choice(ELEMENTS)
        bound: float = SMALL
        recipe = f"range({-SMALL}, {SMALL + 1})"
        if element == "i1":
            recipe = f"bernoulli({self.rng.choice([0.02, 0.5, 0.5, 0.98])})"
        elif element not in PRECISION:
            recipe = self.rng.choice([recipe, "range(-100, 100) special", "bits"])
        elif not is_finite and self.chance(0.15):
            recipe += " special"
        elif not is_finite and self.chance(0.15):
            recipe, bound = "normal(0, 3)", math.inf
        self.tensors.append(Tensor(next(self.names), shape, element, bound))
        self.arguments.append(Argument(self.tensors[-1], self.tensors[-1].name, recipe))
        return self.tensors[-1]

    def operand(self, shape: Shape, element: str = "") -> Tensor:
        """An exact tensor of this shape: an earlier one, a constant, or a new argument."""
        known = [t for t in self.tensors if t.shape == shape and t.tolerance == "exact"]
        if known and self.chance(0.6):
            chosen = self.rng.choice(known)
            return self.convert(chosen, element or chosen.element)
        is_static = not any(size.is_dynamic for size in shape)
        if is_static and len(shape) == 1 and 0 < shape[0].values[0] < 40 and self.chance(0.3):
            like = Tensor("", shape, element or self.rng.choice(ELEMENTS), SMALL)
            values = (self.rng.randint(-SMALL, SMALL) for _ in range(count(shape)))
            listed = ", ".join(literal(value, like.element) for value in values)
            return self.define(f"arith.constant dense<[{listed}]> : {{}}", like)
        return self.argument(shape, element)

    def body(self) -> Body:
        return Body(self.rng, self.names)

    def generic(
        self, loops: int, ins: Sequence[Access], outs: Sequence[Access], compute: Compute
    ) -> list[Tensor]:
        body = self.body()
        scalars = [Scalar(next(self.names), t.element, t.bound) for t, _ in (*ins, *outs)]
        yielded = compute(body, scalars)
        maps = ", ".join(affine_map(loops, dims) for _, dims in (*ins, *outs))
        kinds = ('"parallel"' if loop in outs[0][1] else '"reduction"' for loop in range(loops))
        text = f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{', '.join(kinds)}]}}"
        for keyword, group in (("ins", ins), ("outs", outs)):
            if group:
                names, types = (", ".join(t.name for t, _ in group), [t.type for t, _ in group])
                text += f"\n    {keyword}({names} : {', '.join(types)})"
        text += f" {body.region(scalars, 'linalg.yield', yielded)} -> ({', '.join(types)})"
        results = [
            Tensor(next(self.names), out.shape, out.element, value.bound)
            for (out, _), value in zip(outs, yielded, strict=True)
        ]
        self.statements.append(Statement(tuple(result.name for result in results), text))
        self.tensors += results
        return results

    def map(self, x: Tensor, element: str, function: Callable[[Body, Scalar], Scalar]) -> Tensor:
        dims = range(x.rank)
        outs = [(self.empty(x.shape, element), dims)]
        return self.generic(x.rank, [(x, dims)], outs, lambda body, v: [function(body, v[0])])[0]

    def convert(self, x: Tensor, element: str) -> Tensor:
        if x.element == element:
            return x
        return self.map(x, element, lambda body, value: body.convert(value, element))

    def within(self, x: Tensor, bound: float) -> Tensor:
        """`x`, or small whole numbers made from it if it may exceed the bound."""
        if x.element not in PRECISION or x.bound <= max(bound, SMALL):
            return x
        return self.map(x, x.element, Body.make_small)

    def restate(self, x: Tensor, bound: float = math.inf, tolerance: str = "exact") -> Tensor:
        place = self.tensors.index(x)
        self.tensors[place] = replace(x, bound=bound, tolerance=tolerance)
        return self.tensors[place]
