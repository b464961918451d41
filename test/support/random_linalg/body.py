"""The scalar ops of a region, each with one right result for any operands."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace

PRECISION = {"f64": 53, "f32": 24, "f16": 11, "bf16": 8}
INTEGER_BITS = {"i64": 64, "i32": 32, "i16": 16, "i8": 8, "i1": 1}
ELEMENTS = ["f32"] * 5 + ["f16", "i32"] * 2 + [*PRECISION, *INTEGER_BITS]

SMALL = 4
"""The bound of arguments, and of what has been made fit for a sum."""

_FLOAT_PREDICATES = ["oeq", "ogt", "oge", "olt", "ole", "one", "une", "ugt", "ule", "uno"]
_INTEGER_PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
INTEGER_OPS = ["addi", "subi", "muli", "andi", "ori", "xori", "maxsi", "minsi", "maxui", "minui"]
FLOAT_OPS = ["addf", "addf", "subf", "mulf", "mulf", "divf", "maximumf", "minimumf"]


@dataclass(frozen=True)
class Scalar:
    name: str
    element: str
    bound: float = math.inf


def literal(value: int, element: str) -> str:
    if element == "i1":
        return "true" if value % 2 else "false"
    return f"{value}.0" if element in PRECISION else str(value)


def bound_of(op: str, a: float, b: float) -> float:
    """Leaves room for rounding up."""
    if math.inf in (a, b) or op == "divf":
        return math.inf
    return 1.01 * {"addf": a + b, "subf": a + b, "mulf": a * b}.get(op, max(a, b))


class Body:
    def __init__(self, rng: random.Random, names: Iterator[str]) -> None:
        self.rng = rng
        self.names = names
        self.lines: list[str] = []

    def emit(self, text: str, element: str, bound: float = math.inf) -> Scalar:
        name = next(self.names)
        self.lines.append(f"{name} = {text}")
        return Scalar(name, element, bound)

    def constant(self, value: int, element: str) -> Scalar:
        suffix = "" if element == "i1" else f" : {element}"
        return self.emit(f"arith.constant {literal(value, element)}{suffix}", element, abs(value))

    def index(self, loop: int) -> Scalar:
        return self.emit(f"linalg.index {loop} : index", "index")

    def binary(self, op: str, a: Scalar, b: Scalar | int) -> Scalar:
        b = self.constant(b, a.element) if isinstance(b, int) else b
        bound = bound_of(op, a.bound, b.bound) if a.element in PRECISION else math.inf
        return self.emit(f"arith.{op} {a.name}, {b.name} : {a.element}", a.element, bound)

    def compare(self, a: Scalar, b: Scalar, predicate: str = "") -> Scalar:
        is_float = a.element in PRECISION
        predicate = predicate or self.rng.choice(
            _FLOAT_PREDICATES if is_float else _INTEGER_PREDICATES
        )
        op = "arith.cmpf" if is_float else "arith.cmpi"
        return self.emit(f"{op} {predicate}, {a.name}, {b.name} : {a.element}", "i1")

    def select(self, condition: Scalar, a: Scalar, b: Scalar) -> Scalar:
        text = f"arith.select {condition.name}, {a.name}, {b.name} : {a.element}"
        return self.emit(text, a.element, max(a.bound, b.bound))

    def cast(self, op: str, a: Scalar, element: str, bound: float = math.inf) -> Scalar:
        return self.emit(f"arith.{op} {a.name} : {a.element} to {element}", element, bound)

    def make_small(self, a: Scalar) -> Scalar:
        whole = self.emit(f"math.floor {a.name} : {a.element}", a.element)
        clamped = self.binary("maximumf", self.binary("minimumf", whole, SMALL), -SMALL)
        return replace(clamped, bound=SMALL)

    def convert(self, a: Scalar, element: str) -> Scalar:
        if a.element == element:
            return a
        if "index" in (a.element, element) and {a.element, element} <= {"index", "i64", "i32"}:
            return self.cast("index_cast", a, element)
        if "index" in (a.element, element):
            return self.convert(self.convert(a, self.rng.choice(["i64", "i32"])), element)
        if element == "i1":
            return self.compare(a, self.constant(1, a.element))
        if a.element in PRECISION:
            return self._convert_float(a, element)
        if element in PRECISION:
            if a.element == "i1":
                return self.cast("uitofp", a, element, 1)
            return self.cast("sitofp", self.binary("remsi", a, SMALL + 1), element, SMALL)
        widens = INTEGER_BITS[element] > INTEGER_BITS[a.element]
        return self.cast(self.rng.choice(["extsi", "extui"]) if widens else "trunci", a, element)

    def _convert_float(self, a: Scalar, element: str) -> Scalar:
        if element not in PRECISION:
            size = self.emit(f"math.absf {a.name} : {a.element}", a.element)
            fits = self.compare(size, self.constant(100, a.element), "olt")
            return self.cast("fptosi", self.select(fits, a, self.constant(7, a.element)), element)
        # The CPU has no direct conversion between the others.
        if "f32" not in (a.element, element):
            return self.convert(self.convert(a, "f32"), element)
        if PRECISION[element] > PRECISION[a.element]:
            return self.cast("extf", a, element, a.bound)
        return self.cast("truncf", a, element, a.bound * 1.01)

    def mix(self, a: Scalar, b: Scalar) -> Scalar:
        """Some function of both, of the first one's type."""
        b = self.convert(b, a.element)
        roll = self.rng.random()
        if roll < 0.15:
            return self.select(self.compare(a, b), a, b)
        if roll < 0.2 and a.element in ("i16", "i32", "i64"):
            return self._divide_if_positive(a, b)
        if roll < 0.27 and a.element in ("i16", "i32", "i64"):
            return self._mix_in_few_bits(a, b)
        return self.binary(
            self.rng.choice(FLOAT_OPS if a.element in PRECISION else INTEGER_OPS), a, b
        )

    def _mix_in_few_bits(self, a: Scalar, b: Scalar) -> Scalar:
        narrow = f"i{self.rng.choice([2, 4, 7, 12])}"
        mixed = self.mix(self.cast("trunci", a, narrow), self.cast("trunci", b, narrow))
        return self.cast(self.rng.choice(["extsi", "extui"]), mixed, a.element)

    def _divide_if_positive(self, a: Scalar, b: Scalar) -> Scalar:
        op = self.rng.choice(["divsi", "remsi", "floordivsi", "divui"])
        is_positive = self.compare(b, self.constant(0, b.element), "sgt")
        name, of = next(self.names), a.element
        return self.emit(
            f"scf.if {is_positive.name} -> {of} {{ {name} = arith.{op} {a.name}, {b.name} : {of} "
            f"scf.yield {name} : {of} }} else {{ scf.yield {a.name} : {of} }}",
            of,
        )

    def region(self, arguments: list[Scalar], terminator: str, results: list[Scalar]) -> str:
        header = ", ".join(f"{argument.name}: {argument.element}" for argument in arguments)
        names = ", ".join(result.name for result in results)
        last = f"{terminator} {names} : {', '.join(result.element for result in results)}"
        return "\n  ".join([f"{{\n^bb0({header}):", *self.lines, last]) + "\n}"
