"""Write linalg as a framework would, with one op for each step, so that fusing is left to fuse.

Each axis of a tensor is a letter, and operands are broadcast and transposed by their letters.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

_COMBINERS = {"sum": ("arith.addf", "0.0"), "max": ("arith.maximumf", "0xFF800000")}


@dataclass(frozen=True)
class Tensor:
    function: "Function"
    name: str
    axes: str
    element: str

    @property
    def shape(self) -> list[int]:
        return [self.function.sizes[axis] for axis in self.axes]

    @property
    def type(self) -> str:
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{self.element}>"

    def _combine(self, op: str, other: "Tensor | float") -> "Tensor":
        body, inputs = [f"%r = {op} %a, %b : {self.element}"], [self]
        if isinstance(other, Tensor):
            inputs.append(other)
        else:
            body.insert(0, f"%b = arith.constant {other:.9e} : {self.element}")
        return self.function.generic(self.axes, self.element, inputs, body)

    def __add__(self, other: "Tensor | float") -> "Tensor":
        return self._combine("arith.addf", other)

    def __sub__(self, other: "Tensor | float") -> "Tensor":
        return self._combine("arith.subf", other)

    def __mul__(self, other: "Tensor | float") -> "Tensor":
        return self._combine("arith.mulf", other)

    def __truediv__(self, other: "Tensor | float") -> "Tensor":
        return self._combine("arith.divf", other)

    def apply(self, op: str) -> "Tensor":
        body = [f"%r = {op} %a : {self.element}"]
        return self.function.generic(self.axes, self.element, [self], body)

    def to(self, element: str) -> "Tensor":
        """Converts to or from f32."""
        op = "arith.extf" if element == "f32" else "arith.truncf"
        body = [f"%r = {op} %a : {self.element} to {element}"]
        return self.function.generic(self.axes, element, [self], body)

    def reduce(self, kind: str, axis: str) -> "Tensor":
        op, start = _COMBINERS[kind]
        body = [f"%r = {op} %a, %old : f32"]
        return self.function.generic(self.axes.replace(axis, ""), "f32", [self], body, start)

    def dot(self, other: "Tensor", axes: str) -> "Tensor":
        """Sums products in f32, over the axes that are not in `axes`."""
        body = [
            f"%left = arith.extf %a : {self.element} to f32",
            f"%right = arith.extf %b : {other.element} to f32",
            "%product = arith.mulf %left, %right : f32",
            "%r = arith.addf %old, %product : f32",
        ]
        return self.function.generic(axes, "f32", [self, other], body, "0.0")

    def reshape(self, axes: str) -> "Tensor":
        """Splits the second of two axes, or joins the last two of three."""
        result = self.function.new(axes, self.element)
        op, shape = "collapse", ""
        if len(axes) > len(self.axes):
            op, shape = "expand", f" output_shape {result.shape}"
        self.function.lines.append(
            f"{result.name} = tensor.{op}_shape {self.name} [[0], [1, 2]]{shape}"
            f" : {self.type} into {result.type}"
        )
        return result


class Function:
    def __init__(self, sizes: Mapping[str, int]) -> None:
        self.sizes = dict(sizes)
        self.lines: list[str] = []
        self._arguments: list[Tensor] = []
        self._header: list[str] = []

    def argument(self, name: str, axes: str, element: str, recipe: str = "normal(0, 1)") -> Tensor:
        self._arguments.append(Tensor(self, f"%in_{name}", axes, element))
        self._header.append(f"// INPUT: %in_{name} {recipe}")
        return self._arguments[-1]

    def new(self, axes: str, element: str) -> Tensor:
        return Tensor(self, f"%t{len(self.lines)}", axes, element)

    def _start(self, axes: str, element: str, value: str | None) -> Tensor:
        empty = self.new(axes, element)
        self.lines.append(f"{empty.name} = tensor.empty() : {empty.type}")
        if value is None:
            return empty
        filled = self.new(axes, element)
        self.lines += [
            f"{filled.name}_value = arith.constant {value} : {element}",
            f"{filled.name} = linalg.fill ins({filled.name}_value : {element})"
            f" outs({empty.name} : {empty.type}) -> {empty.type}",
        ]
        return filled

    def generic(
        self,
        axes: str,
        element: str,
        inputs: Sequence[Tensor],
        body: Sequence[str],
        start: str | None = None,
    ) -> Tensor:
        """The body makes %r of %a, %b and %old. Axes that only the inputs have are reduced."""
        out = self._start(axes, element, start)
        loops = list(dict.fromkeys(axes + "".join(tensor.axes for tensor in inputs)))
        maps = [
            f"affine_map<({', '.join(loops)}) -> ({', '.join(t.axes)})>" for t in [*inputs, out]
        ]
        kinds = ['"parallel"' if loop in axes else '"reduction"' for loop in loops]
        scalars = [f"%{name}: {t.element}" for name, t in zip("ab", inputs, strict=False)]
        result = self.new(axes, element)
        self.lines += [
            f"{result.name} = linalg.generic {{indexing_maps = [{', '.join(maps)}],"
            f" iterator_types = [{', '.join(kinds)}]}}",
            f"    ins({_list(inputs)}) outs({_list([out])}) {{",
            f"^bb0({', '.join(scalars)}, %old: {element}):",
            *(f"  {line}" for line in body),
            f"  linalg.yield %r : {element}",
            f"}} -> {result.type}",
        ]
        return result

    def finish(self, results: Sequence[Tensor], tolerance: str) -> str:
        """The text of a workload: see support/workload.py."""
        arguments = ", ".join(f"{tensor.name}: {tensor.type}" for tensor in self._arguments)
        types = ", ".join(tensor.type for tensor in results)
        body = (f"  {line}" for line in [*self.lines, f"return {_list(results)}"])
        signature = f"func.func @main({arguments}) -> ({types}) {{"
        return "\n".join([*self._header, f"// TOLERANCE: {tolerance}", signature, *body, "}\n"])


def _list(tensors: Sequence[Tensor]) -> str:
    return f"{', '.join(t.name for t in tensors)} : {', '.join(t.type for t in tensors)}"
