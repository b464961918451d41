"""Evaluate `arith` and `math` ops on arrays, in one tile kernel."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .arrays import Array
from .program import Program, compile_program


@dataclass(frozen=True)
class Formula:
    """Ops on the inputs, separated by semicolons, of which the last gives the result.

    They are written as for scalars, such as `%t = arith.negf %x : f32; math.exp %t : f32`.
    """

    result_type: str
    ops: str
    in_map: bool = False
    """Whether they run in a `fuse.map`, where scalars may have types that tiles cannot."""


def _write_kernel(inputs: Mapping[str, str], formulas: Sequence[Formula], size: int) -> str:
    def tile(element: str) -> str:
        return f"tensor<{size}x{element}, #fuse.strided<{size // 32}>>"

    buffers = [f"%{name}_in: memref<?x{element}>" for name, element in inputs.items()]
    buffers += [f"%out{i}: memref<?x{f.result_type}>" for i, f in enumerate(formulas)]
    lines = [
        f"fuse.tile_kernel @formulas({', '.join(buffers)}) warps 1 {{",
        "%block = gpu.block_id x",
        f"%size = arith.constant {size} : index",
        "%at = arith.muli %block, %size : index",
    ]
    for name, element in inputs.items():
        lines.append(
            f"%{name} = fuse.load %{name}_in[%at] : memref<?x{element}> -> {tile(element)}"
        )
    for i, formula in enumerate(formulas):
        result_type = tile(formula.result_type)
        ops = re.sub(rf"%(?!(?:{'|'.join(inputs)})\b)", f"%f{i}_", formula.ops)
        if formula.in_map:
            operands = ", ".join(f"%{name}" for name in inputs)
            types = ", ".join(map(tile, inputs.values()))
            arguments = ", ".join(f"%scalar_{name}: {element}" for name, element in inputs.items())
            *steps, last = ops.replace("%", "%scalar_").split(";")
            lines += [f"%r{i} = fuse.map({operands} : {types}) -> {result_type} {{"]
            lines += [f"^bb0({arguments}):", *steps, f"%last = {last}"]
            lines += [f"fuse.yield %last : {formula.result_type}", "}"]
        else:
            ops = re.sub(r"arith\.constant (\S+)", r"arith.constant dense<\1>", ops)
            ops = re.sub(r"(?<![%.\w])(b?f\d+|i\d+|index)\b", lambda match: tile(match[0]), ops)
            *steps, last = ops.split(";")
            lines += [*steps, f"%r{i} = {last}"]
        buffer = f"memref<?x{formula.result_type}>"
        lines.append(f"fuse.store %r{i}, %out{i}[%at] : {result_type}, {buffer}")
    return "\n".join([*lines, "}"])


def _write_caller(inputs: Mapping[str, str], formulas: Sequence[Formula], size: int) -> str:
    in_types = [f"tensor<?x{element}>" for element in inputs.values()]
    out_types = [f"tensor<?x{formula.result_type}>" for formula in formulas]
    ins, outs = ", ".join(in_types), ", ".join(out_types)

    def listed(pattern: str, types: list[str], separator: str = ", ") -> str:
        return separator.join(pattern.format(i=i, type=name) for i, name in enumerate(types))

    return f"""
func.func @main({listed("%in{i}: {type}", in_types)}) -> ({outs}) {{
  %zero = arith.constant 0 : index
  %size = arith.constant {size} : index
  %length = tensor.dim %in0, %zero : {in_types[0]}
  %blocks = arith.ceildivui %length, %size : index
  {listed("%out{i} = tensor.empty(%length) : {type}", out_types, " ")}
  %r:{len(formulas)} = fuse.launch @formulas grid(%blocks)
      ins({listed("%in{i}", in_types)} : {ins}) outs({listed("%out{i}", out_types)} : {outs})
  return {listed("%r#{i}", out_types)} : {outs}
}}
"""


@dataclass(frozen=True)
class Formulas:
    names: list[str]
    program: Program

    def evaluate(self, *arrays: Array) -> dict[str, Array]:
        # Whole tiles of real samples, so that no lane computes on what nothing has loaded.
        length = len(arrays[0])
        results = self.program.run(*(np.resize(a, length + -length % 64) for a in arrays)).results
        return {name: result[:length] for name, result in zip(self.names, results, strict=True)}


def compile_formulas(
    inputs: Mapping[str, str],
    formulas: Mapping[str, Formula],
    folder: Path,
    *flags: str,
    chip: str,
    per_thread: int = 1,
) -> Formulas:
    """`inputs` maps names to element types. Two 16-bit floats per thread are computed as a pair."""
    parts = (inputs, list(formulas.values()), 32 * per_thread)
    source = _write_kernel(*parts) + _write_caller(*parts)
    return Formulas(list(formulas), compile_program(source, folder, *flags, chip=chip))
