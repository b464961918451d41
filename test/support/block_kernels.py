"""Launch hand-written block-level kernels on numpy arrays."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from .arrays import DTYPES, Array
from .program import CHIPS, Program, Run, compile_program
from .tile_kernels import shaped

_KERNEL = re.compile(r"fuse\.kernel @(\w+)([^{]*)")
_CLAUSES = {"inputs": "ins", "outputs": "outs", "scalars": "scalars", "sizes": "sizes"}


def _split(text: str) -> list[str]:
    """At the commas outside a memref type."""
    return re.findall(r"memref<[^<>]*(?:<[^<>]*>)?>|[%\w]+", text)


def _read_signature(text: str) -> dict[str, list[str]]:
    return {name: _split(items) for name, items in re.findall(r"(\w+)\((.*?)\)", text, re.S)}


def with_launches(source: str, reuses: Mapping[int, int] | None = None) -> str:
    """Adds, for each kernel @k, a function @launch_k that passes its arguments on. An output that
    `reuses` an input is no argument of its own."""
    for name, text in _KERNEL.findall(source):
        arguments, clauses = [], []
        for group, items in _read_signature(text).items():
            values = [f"%{group}{index}" for index in range(len(items))]
            types = ["index"] * len(items) if group == "sizes" else items
            arguments += [f"{value}: {type_}" for value, type_ in zip(values, types, strict=True)]
            for output, input_ in sorted((reuses or {}).items()) if group == "outputs" else ():
                arguments.remove(f"{values[output]}: {types[output]}")
                values[output] = f"%inputs{input_}"
            typed = "" if group == "sizes" else f" : {', '.join(types)}"
            clauses.append(f"{_CLAUSES[group]}({', '.join(values)}{typed})")
        source += (
            f"\nfunc.func @launch_{name}({', '.join(arguments)}) {{\n"
            f"  fuse.launch @{name} {' '.join(clauses)}\n  return\n}}\n"
        )
    return source


def memref(shape: Sequence[int | str], element: str) -> str:
    return shaped("memref", shape, element)


def write_out(local: int, output: int, element: str) -> str:
    return f"""fuse.block {{
      %x = fuse.read #fuse.local<{local}> : {element}
      fuse.write %x, #fuse.output<{output}> : {element}
    }}"""


def draw(rng: np.random.Generator, shape: Sequence[int], element: str) -> Array:
    """Integers over their whole range, and floats from a normal distribution."""
    dtype = DTYPES[element]
    if element == "i1":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind == "i":
        limits = np.iinfo(dtype)
        return np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))
    return np.asarray(rng.normal(size=shape)).astype(dtype)


def pack(values: Array, bits: int, dim: int, word: int = 32) -> Array:
    """Values of `bits` bits in words, the first of each in the low bits."""
    last = np.moveaxis(values, dim, -1)
    fields = last.reshape(*last.shape[:-1], -1, word // bits) & (2**bits - 1)
    words = (fields << np.arange(0, word, bits)).sum(axis=-1).astype(DTYPES[f"i{word}"])
    return np.ascontiguousarray(np.moveaxis(words, -1, dim))


def garbage_like(array: Array) -> Array:
    """So that an element that is never written does not pass as a zero."""
    return np.logical_not(array) if array.dtype == np.bool_ else np.full_like(array, 77)


@dataclass(frozen=True)
class Kernels:
    program: Program

    @staticmethod
    def compile(source: str, folder: Path, chip: str = CHIPS[-1]) -> "Kernels":
        return Kernels(compile_program(with_launches(source), folder, chip=chip))

    def run(
        self,
        inputs: Sequence[npt.ArrayLike],
        like: Sequence[npt.ArrayLike],
        *scalars_and_sizes: Any,
        kernel: str | None = None,
    ) -> Run:
        """The results are the outputs, which have the shapes and types of `like`."""
        outputs = [garbage_like(np.asarray(array)) for array in like]
        entry = kernel and f"launch_{kernel}"
        run = self.program.run(*inputs, *outputs, *scalars_and_sizes, entry=entry)
        return Run(run.results[len(inputs) :], run.launches)
