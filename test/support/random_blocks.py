"""Random block-level kernels on integers, each with the results that numpy computes.

PYTHONPATH=test build/venv/bin/python -m support.random_blocks --first 1000 --count 5000
"""

import math
import sys
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from .arrays import DTYPES, Array
from .block_kernels import draw, garbage_like, memref, with_launches
from .campaign import run_campaign
from .random_kernels import Case, Choices, attempt
from .tools import ToolError, run_tool

_SIZES = [1, 2, 3, 4, 5, 8, 12, 16, 17, 32, 33, 64, 100, 130, 256]
_MAX_POINTS = 6000
# Too long for registers.
_LONG_ROWS = [4100, 16388, 20001]
_BINARY = {"addi": np.add, "muli": np.multiply, "xori": np.bitwise_xor, "maxsi": np.maximum}
_KINDS = {"add": np.add, "minsi": np.minimum, "xor": np.bitwise_xor}


@dataclass(frozen=True)
class Dim:
    size: int
    position: int | None = None
    """Among the kernel's sizes, if it is dynamic."""

    @property
    def typed(self) -> int | str:
        return self.size if self.position is None else "?"

    @property
    def operand(self) -> str:
        return str(self.size) if self.position is None else f"%n{self.position}"

    @property
    def attribute(self) -> str:
        return str(self.size) if self.position is None else f"#fuse.scalar_shape<{self.position}>"


@dataclass(frozen=True)
class Value:
    arg: str
    dims: list[Dim]
    array: Array
    element: str = "i32"


@dataclass
class Body:
    dims: list[Dim]
    lines: list[str] = field(default_factory=list)
    plain_buffers: list[str] = field(default_factory=list)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(dim.size for dim in self.dims)

    def define(self, op: str) -> str:
        name = f"%{len(self.lines)}"
        self.lines.append(f"{name} = {op}")
        return name

    def at(self, results: list[str], symbols: list[str]) -> str:
        dims = ", ".join(f"d{i}" for i in range(len(self.dims)))
        names = ", ".join(f"s{i}" for i in range(len(symbols)))
        return f"at affine_map<({dims})[{names}] -> ({', '.join(results)})> [{', '.join(symbols)}]"


class RandomKernel:
    def __init__(self, choices: Choices) -> None:
        self._choices = choices
        self.inputs: list[Array] = []
        self.expected: list[Array] = []
        self.sizes: list[int] = []
        self.reuses: dict[int, int] = {}
        """The outputs that have the type of an input, and may be safe in its place."""
        self._types: dict[str, list[str]] = {"inputs": [], "outputs": []}
        self._steps: list[str] = []
        self._locals: list[Value] = []
        self._buffers: list[Value] = []
        self._dims = self._choose_dims()
        # Kernels that can work in place are too rare by chance alone.
        self._row = self._choose_axes(self._dims) if choices.chance(0.35) else None

        for _ in choices.maybe(0.15 if self._is_small else 0):
            self._add_matmul()
        reductions = 0
        for _ in choices.parts(choices.below(5)):
            if reductions < 2 and choices.chance(0.45):
                self._add_reduction()
                reductions += 1
            else:
                self._add_block(is_last=False)
        self._add_block(is_last=True)

    @property
    def source(self) -> str:
        groups = {**self._types, "sizes": [f"%n{i}" for i in range(len(self.sizes))]}
        signature = " ".join(f"{key}({', '.join(items)})" for key, items in groups.items() if items)
        return f"fuse.kernel @random {signature} {{\n" + "\n".join(self._steps) + "\n}"

    @property
    def _is_small(self) -> bool:
        return all(dim.size < min(_LONG_ROWS) for dim in self._dims)

    def _strays(self, probability: float) -> bool:
        """Whether to do something that keeps a kernel from working in place."""
        return self._choices.chance(probability if self._row is None else probability / 10)

    def _choose_dims(self) -> list[Dim]:
        choices = self._choices
        sizes = [_MAX_POINTS + 1]
        while math.prod(sizes) > _MAX_POINTS:
            sizes = [choices.pick(_SIZES) for _ in range(1 + choices.below(4))]
        if choices.chance(0.08):
            sizes = choices.shuffle([choices.pick(_SIZES[:3]), choices.pick(_LONG_ROWS)])
        dims = []
        for size in sizes:
            position = None
            for _ in choices.maybe(0.25):
                position = len(self.sizes)
            dims.append(Dim(min(size, choices.recipe.largest), position))
            self.sizes += [] if position is None else [dims[-1].size]
        return dims

    def _choose_axes(self, dims: list[Dim]) -> list[int]:
        return [i for i in range(len(dims)) if self._choices.chance(0.5)]

    def _choose_shape(self) -> list[Dim]:
        if not self._strays(0.4):
            return self._dims
        return self._choices.shuffle(self._dims)[: self._choices.below(len(self._dims) + 1)]

    def _choose_type(self, dims: list[Dim], element: str) -> str:
        """A memref, whose strides may be permuted, padded or dynamic."""
        choices, layout = self._choices, ""
        is_static = all(dim.position is None for dim in dims)
        for _ in choices.maybe(0 if not dims else 0.45 if is_static else 0.2):
            layout = f", strided<[{', '.join('?' * len(dims))}], offset: ?>"
            if is_static and choices.chance(0.75):
                strides, stride = [0] * len(dims), choices.pick([1, 1, 1, 2])
                for i in choices.shuffle(range(len(dims))):
                    strides[i] = stride
                    stride *= dims[i].size + choices.pick([0, 0, 1, 4])
                layout = f", strided<{strides}, offset: {choices.pick([0, 0, 1, 4])}>"
        return memref([dim.typed for dim in dims], element + layout)

    def _declare(self, group: str, type_: str) -> str:
        self._types[group].append(type_)
        return f"#fuse.{group[:-1]}<{len(self._types[group]) - 1}>"

    def _add_input(self, dims: list[Dim], element: str = "i32") -> Value:
        array = draw(self._choices.rng, [dim.size for dim in dims], element)
        self.inputs.append(array.copy(order="C" if self._choices.chance(0.6) else "F"))
        arg = self._declare("inputs", self._choose_type(dims, element))
        for _ in self._choices.maybe(0.5):
            self._steps.insert(0, f"fuse.bind_shape {arg} [{', '.join(d.operand for d in dims)}]")
        self._buffers.append(Value(arg, dims, array, element))
        return self._buffers[-1]

    def _add_view(self, dims: list[Dim], element: str = "i32") -> Value:
        """An input, or a view of one, with these dimensions."""
        if len(dims) < 2 or not self._strays(0.3):
            return self._add_input(dims, element)
        a, b = self._choices.shuffle(range(len(dims)))[:2]
        swapped = list(dims)
        swapped[a], swapped[b] = dims[b], dims[a]
        source = self._add_input(swapped, element)
        if self._choices.chance(0.5):
            arg, array = f"#fuse.swap_dims<{source.arg}, {a}, {b}>", source.array.swapaxes(a, b)
        else:
            arg = f"#fuse.reshaped<{source.arg}, [{', '.join(dim.attribute for dim in dims)}]>"
            array = source.array.reshape([dim.size for dim in dims])
        return Value(arg, dims, array, element)

    def _add_local(self, dims: list[Dim], array: Array) -> str:
        self._locals.append(Value(f"#fuse.local<{len(self._locals)}>", dims, array))
        return self._locals[-1].arg

    def _choose_coordinate(
        self, body: Body, dim: Dim, symbols: list[str], may_gather: bool
    ) -> tuple[str, Array]:
        """An affine expression that stays inside `dim`, and its values."""
        grids = np.indices(body.shape)
        symbol = f"s{len(symbols)}"
        if dim in body.dims and self._choices.chance(0.85):
            i = body.dims.index(dim)
            if self._choices.chance(0.85):
                return f"d{i}", grids[i]
            symbols += [] if dim.position is None else [dim.operand]
            return (
                f"{dim.size if dim.position is None else symbol} - 1 - d{i}",
                dim.size - 1 - grids[i],
            )
        if dim.position is not None or not body.dims or dim.size == 1:
            return "0", np.zeros(body.shape, int)
        if may_gather and self._choices.chance(0.3):
            name, array = self._read(body, self._add_input(self._choose_part(body.dims)))
            size = body.define(f"arith.constant {dim.size} : i32")
            inside = body.define(f"arith.remui {name}, {size} : i32")
            symbols.append(body.define(f"arith.index_cast {inside} : i32 to index"))
            return symbol, array.view(np.uint32) % dim.size
        i = self._choices.below(len(body.dims))
        scale, shift, divisor = (self._choices.pick([1, 1, 2, 3, 4]) for _ in range(3))
        text = f"((d{i} * {scale} + {shift - 1}) floordiv {divisor}) mod {dim.size}"
        return text, (grids[i] * scale + shift - 1) // divisor % dim.size

    def _choose_part(self, dims: list[Dim]) -> list[Dim]:
        """A shape that broadcasts to `dims`."""
        if self._choices.chance(0.6):
            return dims
        return [d if self._choices.chance(0.6) else Dim(1) for d in dims[self._choices.below(2) :]]

    def _read(self, body: Body, value: Value, may_map: bool = False) -> tuple[str, Array]:
        broadcasts = len(value.dims) <= len(body.dims) and all(
            own in (Dim(1), extent)
            for own, extent in zip(reversed(value.dims), reversed(body.dims), strict=False)
        )
        is_input = "local" not in value.arg
        if broadcasts and not (may_map and self._strays(0.2)):
            clause, array = "", value.array
            if value.dims == body.dims and value.arg.startswith("#fuse.input"):
                body.plain_buffers.append(value.arg)
        else:
            symbols: list[str] = []
            chosen = [self._choose_coordinate(body, d, symbols, is_input) for d in value.dims]
            clause = body.at([text for text, _ in chosen], symbols)
            array = value.array[tuple(indices for _, indices in chosen)]
        name = body.define(f"fuse.read {value.arg} {clause} : {value.element}")
        if value.element != "i32":
            cast = "trunci" if value.element == "i64" else "extsi"
            name = body.define(f"arith.{cast} {name} : {value.element} to i32")
        return name, np.broadcast_to(array, body.shape).astype(np.int32)

    def _add_operand(self, body: Body) -> tuple[str, Array]:
        if self._locals and self._choices.chance(0.4):
            return self._read(body, self._choices.pick(self._locals), may_map=True)
        if self._buffers and self._choices.chance(0.2):
            return self._read(body, self._choices.pick(self._buffers), may_map=True)
        if body.dims and self._choices.chance(0.15):
            i = self._choices.below(len(body.dims))
            name = body.define(f"arith.index_cast {body.define(f'fuse.index {i}')} : index to i32")
            return name, np.indices(body.shape, np.int32)[i]
        dims = self._choose_part(body.dims) if self._choices.chance(0.7) else self._choose_shape()
        element = self._choices.pick(["i32", "i32", "i8", "i16", "i64"])
        return self._read(body, self._add_view(dims, element), may_map=True)

    def _add_branch(self, body: Body, name: str, array: Array) -> tuple[str, Array]:
        """Replaces the negative elements by ones that are read only there."""
        zero = body.define("arith.constant 0 : i32")
        negative = body.define(f"arith.cmpi slt, {name}, {zero} : i32")
        result = body.define(f"scf.if {negative} -> i32 {{")
        other, others = self._add_operand(body)
        body.lines.append(f"scf.yield {other} : i32 }} else {{ scf.yield {name} : i32 }}")
        return result, np.where(array < 0, others, array)

    def _add_output(self, body: Body, name: str, array: Array) -> None:
        choices = self._choices
        is_mapped = self._strays(0.2)
        order = choices.shuffle(range(len(body.dims))) if is_mapped else list(range(len(body.dims)))
        dims = [body.dims[i] for i in order]
        element = choices.pick(["i32", "i32", "i8"])
        type_ = self._choose_type(dims, element)
        for _ in choices.maybe(0.3 if self._row is None else 0.9):
            alike = [
                position
                for position, value in enumerate(self._buffers)
                if value.dims == dims and position not in self.reuses.values()
            ]
            if alike:
                position = self.reuses[len(self.expected)] = choices.pick(alike)
                element, type_ = self._buffers[position].element, self._types["inputs"][position]
        if element != "i32":
            cast = "extsi" if element == "i64" else "trunci"
            name = body.define(f"arith.{cast} {name} : i32 to {element}")
        arg = self._declare("outputs", type_)
        clause = body.at([f"d{i}" for i in order], []) if is_mapped else ""
        body.lines.append(f"fuse.write {name}, {arg} {clause} : {element}")
        body.plain_buffers += [] if is_mapped else [arg]
        self.expected.append(array.transpose(order).astype(DTYPES[element], order="C"))

    def _choose_header(self, body: Body) -> str:
        choices = self._choices
        header = f"fuse.block [{', '.join(dim.operand for dim in body.dims)}]"
        for _ in choices.maybe(0.33):
            if body.plain_buffers and choices.chance(0.75):
                header += f" ref_layout #fuse.concrete<{choices.pick(body.plain_buffers)}>"
            else:
                sizes = ", ".join(dim.attribute for dim in body.dims)
                header += f" ref_layout #fuse.virtual<[{sizes}]>"
        for _ in choices.maybe(0.3 if body.dims else 0):
            axis, width = choices.below(len(body.dims)), choices.pick([1, 2, 4, 8, 16])
            if body.dims[axis].position is not None or body.dims[axis].size % width == 0:
                header += f" width {width}"
            header += f" axis {axis}" if choices.chance(0.5) else ""
        return header

    def _add_block(self, is_last: bool) -> None:
        choices = self._choices
        follows = self._locals and choices.chance(0.4 if self._row is None else 0.2)
        body = Body(self._locals[-1].dims if follows else self._choose_shape())
        name, array = (
            self._read(body, self._locals[-1]) if self._locals else self._add_operand(body)
        )
        for _ in choices.parts(choices.below(4)):
            if choices.chance(0.15):
                name, array = self._add_branch(body, name, array)
                continue
            op = choices.pick(list(_BINARY))
            other, others = self._add_operand(body)
            name = body.define(f"arith.{op} {name}, {other} : i32")
            array = np.asarray(_BINARY[op](array, others))
        if is_last:
            self._add_output(body, name, array)
        for _ in choices.maybe(0 if is_last else 0.35):
            self._add_output(body, name, array)
        body.lines.append(f"fuse.write {name}, {self._add_local(body.dims, array)} : i32")
        self._steps.append("\n  ".join([self._choose_header(body) + " {", *body.lines]) + "\n}")

    def _add_reduction(self) -> None:
        reuses = self._locals and self._choices.chance(0.7)
        source = self._choices.pick(self._locals) if reuses else self._add_view(self._dims)
        axes = self._choose_axes(source.dims)
        if self._row is not None and len(source.dims) == len(self._dims):
            axes = self._row
        dims = [Dim(1) if i in axes else dim for i, dim in enumerate(source.dims)]
        if self._choices.chance(0.75) or not self._is_small:
            kind = self._choices.pick(list(_KINDS))
            array = _KINDS[kind].reduce(source.array, tuple(axes), np.int32, keepdims=True)
            local = self._add_local(dims, np.asarray(array))
            self._steps.append(f"fuse.reduce {kind} {source.arg} dims {axes} -> {local}")
            return

        # The last negative element: associative, but not commutative.
        init = self._add_input(self._choose_part(dims))
        array = np.broadcast_to(init.array, [dim.size for dim in dims])
        for point in np.ndindex(*(source.dims[i].size for i in axes)):
            places = dict(zip(axes, point, strict=True))
            window = [
                slice(places[i], places[i] + 1) if i in axes else slice(None)
                for i in range(len(dims))
            ]
            element = source.array[tuple(window)]
            array = np.where(element < 0, element, array)
        self._steps.append(
            f"""fuse.reduce {self._choices.pick(["", "associative"])} {source.arg}
                init {init.arg} dims {axes} -> {self._add_local(dims, array)} {{
            ^bb0(%kept: i32, %element: i32):
              %zero = arith.constant 0 : i32
              %is_negative = arith.cmpi slt, %element, %zero : i32
              %next = arith.select %is_negative, %element, %kept : i32
              fuse.yield %next : i32
            }}"""
        )

    def _add_matmul(self) -> None:
        *batch, m, n = [Dim(1), Dim(1), *self._dims][-max(len(self._dims), 2) :]
        k = Dim(self._choices.size(_SIZES[:12]))
        lhs = self._add_input([*batch, m, k], "i8")
        rhs = self._add_input([*self._choose_part(batch), k, n], "i16")
        local = self._add_local([*batch, m, n], lhs.array.astype(np.int32) @ rhs.array)
        self._steps.append(f"fuse.matmul {lhs.arg}, {rhs.arg} -> {local} : i32")


def _is_safe(source: str) -> bool:
    try:
        run_tool("fuse-opt", stdin=source)
    except ToolError as error:
        return "which would race" not in str(error)
    return True


def generate(choices: Choices) -> Case:
    """Works in place wherever the verifier allows it."""
    kernel = RandomKernel(choices)
    reuses: dict[int, int] = {}
    for output, input_ in kernel.reuses.items():
        if _is_safe(with_launches(kernel.source, reuses | {output: input_})):
            reuses[output] = input_
    after = list(kernel.inputs)
    for output, input_ in reuses.items():
        after[input_] = kernel.expected[output]
    outputs = [array for i, array in enumerate(kernel.expected) if i not in reuses]
    return Case(
        with_launches(kernel.source, reuses),
        [*kernel.inputs, *map(garbage_like, outputs), *kernel.sizes],
        [*after, *outputs],
    )


if __name__ == "__main__":
    sys.exit(run_campaign("random_blocks", partial(attempt, generate)))
