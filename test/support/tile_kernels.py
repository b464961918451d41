"""Run many small tile kernels, written as text, in one compile.

    double = Kernel("%t = fuse.load %x[%c0] : $x -> tensor<64xf32> ...", {"x": x, "y": x * 0})
    (outcome,) = run_kernels(compile_mlir, [double])
    assert_same(outcome["y"], 2 * x)

A body names its arguments as `%name` and their types as `$name`, and has the indices %c0 and %c1.
"""

import math
import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .arrays import DTYPES, Array
from .layouts import LANES, Layout, Shape, by_rows
from .program import CHIPS, Program

_TYPE_NAMES = {dtype: name for name, dtype in DTYPES.items() if name != "index"}


def shaped(kind: str, shape: Sequence[int | str], element: str, encoding: object = None) -> str:
    sizes = "".join(f"{size}x" for size in shape)
    return f"{kind}<{sizes}{element}{f', {encoding}' if encoding else ''}>"


def shared(shape: Sequence[int], element: str) -> str:
    return shaped("memref", shape, element, "#gpu.address_space<workgroup>")


def tile(shape: Sequence[int], element: str, layout: object = None) -> str:
    return shaped("tensor", shape, element, layout)


def origin(shape: Shape) -> str:
    return ", ".join(["%c0"] * len(shape))


def random_bits(rng: np.random.Generator, shape: Shape, element: str) -> Array:
    """Any values of the type, all equally likely."""
    if element == "i1":
        return np.asarray(rng.random(shape) < 0.5)
    data = rng.bytes(math.prod(shape) * DTYPES[element].itemsize)
    return np.frombuffer(data, DTYPES[element]).reshape(shape)


@dataclass(frozen=True)
class Kernel:
    body: str
    arguments: Mapping[str, Array | np.generic]
    """Arrays become buffers. They come before the numpy scalars."""
    warps: int = 4
    blocks: int = 1
    types: Mapping[str, str] = field(default_factory=dict)
    """For arguments whose type is not simply that of their value."""

    def type_of(self, name: str) -> str:
        value = self.arguments[name]
        element = _TYPE_NAMES[value.dtype]
        plain = shaped("memref", value.shape, element) if self.is_buffer(name) else element
        return self.types.get(name, plain)

    def is_buffer(self, name: str) -> bool:
        return isinstance(self.arguments[name], np.ndarray)

    def define(self, symbol: str) -> str:
        types = {name: self.type_of(name) for name in self.arguments}
        parameters = ", ".join(f"%{name}: {spelled}" for name, spelled in types.items())
        return f"""fuse.tile_kernel @{symbol}({parameters}) warps {self.warps} {{
            %c0 = arith.constant 0 : index
            %c1 = arith.constant 1 : index
            {string.Template(self.body).safe_substitute(types)}
        }}"""

    def launch(self, symbol: str) -> str:
        text = f"%{symbol} = arith.constant {self.blocks} : index\n"
        text += f"fuse.launch @{symbol} grid(%{symbol})"
        for clause, wants_buffers in (("outs", True), ("scalars", False)):
            if names := [n for n in self.arguments if self.is_buffer(n) == wants_buffers]:
                values = ", ".join(f"%{symbol}.{name}" for name in names)
                text += f" {clause}({values} : {', '.join(map(self.type_of, names))})"
        return text


@dataclass(frozen=True)
class Outcome:
    buffers: dict[str, Array]
    report: dict[str, Any]

    def __getitem__(self, name: str) -> Array:
        return self.buffers[name]

    @property
    def barriers(self) -> int:
        """How many each warp passed."""
        warps = math.prod(self.report["grid"]) * math.prod(self.report["block"]) // LANES
        return int(self.report["barriers"] // warps)


def write_module(kernels: Sequence[Kernel]) -> str:
    """The kernels, and a function that takes all their arguments and launches each once."""
    named = {f"k{index}": kernel for index, kernel in enumerate(kernels)}
    parameters = [f"%{s}.{n}: {k.type_of(n)}" for s, k in named.items() for n in k.arguments]
    lines = [kernel.define(symbol) for symbol, kernel in named.items()]
    lines.append(f"func.func @run({', '.join(parameters)}) {{")
    lines += [kernel.launch(symbol) for symbol, kernel in named.items()]
    return "\n".join([*lines, "return", "}"])


def run_compiled(program: Program, kernels: Sequence[Kernel]) -> list[Outcome]:
    run = program.run(*(value for kernel in kernels for value in kernel.arguments.values()))
    results = iter(run.results)
    return [
        Outcome(
            {name: next(results) for name in kernel.arguments if kernel.is_buffer(name)}, report
        )
        for kernel, report in zip(kernels, run.launches, strict=True)
    ]


def run_kernels(
    compile_mlir: Callable[..., Program], kernels: Sequence[Kernel], chip: str = CHIPS[-1]
) -> list[Outcome]:
    return run_compiled(compile_mlir(write_module(kernels), chip=chip), kernels)


@dataclass(frozen=True)
class Registers:
    """Moves a tile slot for slot from or to a buffer of [threads, slots], every copy included."""

    shape: Shape
    element: str
    layout: Layout
    warps: int

    @property
    def type(self) -> str:
        return tile(self.shape, self.element, self.layout)

    def of(self, array: Array) -> Array:
        """What the registers hold if the tile is `array`."""
        held: Array = array.reshape(-1)[self.layout.table(self.shape, self.warps)]
        return np.ascontiguousarray(held)

    def read(self, name: str, buffer: str) -> str:
        rows, vector = self._row_types()
        return f"""%{name}.rows = fuse.load %{buffer}[%c0, %c0] : ${buffer} -> {rows}
            %{name} = {_relabel(f"%{name}.rows", rows, vector, self.type)}"""

    def write(self, name: str, buffer: str, given: str | None = None) -> str:
        """`given` is the value's type, if that leaves the layout to inference."""
        rows, vector = self._row_types()
        return f"""%{name}.rows = {_relabel(f"%{name}", self.type, vector, rows, given)}
            fuse.store %{name}.rows, %{buffer}[%c0, %c0] : {rows}, ${buffer}"""

    def _row_types(self) -> tuple[str, str]:
        threads, slots = self.layout.table(self.shape, self.warps).shape
        rows = tile((threads, slots), self.element, by_rows(self.warps, slots))
        return rows, shaped("vector", (slots,), self.element)


def _relabel(value: str, before: str, vector: str, after: str, given: str | None = None) -> str:
    return f"""fuse.inline({value} : {given or before}) -> {after} {{
        ^bb0(%before: {before}):
          %mine = fuse.unpack %before : {before} to {vector}
          %after = fuse.pack %mine : {vector} to {after}
          fuse.yield %after : {after}
        }}"""
