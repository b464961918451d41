"""Random nests of branches and loops, on the host's scalars and the device's, against the CPU.

Each division, slice and assertion is valid only under the test that stands round it.
"""

import random

import numpy as np
import pytest

from support import assert_same, run_oracle
from support.workload_check import noting

COLUMNS = 12
PRELUDE = """
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%zero = arith.constant 0 : i32
%one = arith.constant 1 : i32
%three = arith.constant 3 : i32
%rows = tensor.dim %x, %c0 : !t
%height = arith.index_cast %rows : index to i32
%nothing = arith.constant dense<0> : tensor<i32>
%empty = tensor.empty(%rows) : !t
"""


class Generator:
    """Every scope has `tensors`, all of one shape, and `scalars` of i32."""

    def __init__(self, seed: int):
        self.random = random.Random(seed)
        self.type = f"tensor<{'?' if seed % 2 else 5}x{COLUMNS}xi32>"
        self.lines: list[str] = []
        self.count = 0

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def emit(self, text):
        self.lines.append(f"{(name := self.name())} = {text}")
        return name

    def pick(self, values):
        return self.random.choice(values[-2:] if self.random.random() < 0.6 else values)

    def splat(self, scalar):
        return self.emit(f"linalg.fill ins({scalar} : i32) outs(%empty : !t) -> !t")

    def compare(self, predicate, a, b):
        return self.emit(f"arith.cmpi {predicate}, {a}, {b} : i32")

    def small(self, scalar):
        return self.emit(f"arith.andi {scalar}, %three : i32")

    def body(self, tensors, scalars, depth):
        """Returns the tensor and the scalar that the region hands on."""
        tensors, scalars = list(tensors), list(scalars)
        plain = [self.elementwise] * 3 + [self.read] * self.random.choice([0, 1, 2])
        nested = [self.branch, self.for_loop, self.while_loop] * (depth < 2)
        for _ in range(self.random.randint(1, 3) + (depth == 0)):
            kinds = nested if depth == 0 and self.random.random() < 0.6 else plain + nested
            tensor, scalar = self.random.choice(kinds)(tensors, scalars, depth)
            tensors.append(tensor)
            scalars.append(scalar)
        return self.pick(tensors), self.pick(scalars)

    def elementwise(self, tensors, scalars, _):
        op = self.random.choice(["addi", "subi", "xori", "muli"])
        # The oracle folds `x - x` of a dynamic shape to an invalid constant.
        other = self.splat(self.pick(scalars)) if op in ("subi", "xori") else self.pick(tensors)
        return (
            self.emit(f"arith.{op} {self.pick(tensors)}, {other} : !t"),
            self.emit(f"arith.{op} {self.pick(scalars)}, {self.pick(scalars)} : i32"),
        )

    def read(self, tensors, *_):
        x = self.pick(tensors)
        total = self.emit(
            f"linalg.reduce {{ arith.addi }} ins({x} : !t) outs(%nothing : tensor<i32>) "
            "dimensions = [0, 1]"
        )
        return x, self.emit(f"tensor.extract {total}[] : tensor<i32>")

    def divide(self, x, divisor):
        return self.emit(f"arith.remui {x}, {self.splat(divisor)} : !t")

    def move_row(self, x, into, place):
        row = self.emit(f"arith.index_cast {place} : i32 to index")
        part, where = f"tensor<{COLUMNS}xi32>", f"[{row}, 0] [1, {COLUMNS}] [1, 1]"
        taken = self.emit(f"tensor.extract_slice {x}{where} : !t to {part}")
        return self.emit(f"tensor.insert_slice {taken} into {into}{where} : {part} into !t")

    def branch(self, tensors, scalars, depth):
        x, key = self.pick(tensors), self.pick(scalars)
        kind = self.random.choice(["divide", "slice", "assert"])
        if self.random.random() < 0.7:
            key = self.emit(f"arith.subi {self.small(key)}, %one : i32")
        holds = self.compare(
            *(("ult", key, "%height") if kind == "slice" else ("ne", key, "%zero"))
        )
        name = self.name()
        self.lines.append(f"{name}:2 = scf.if {holds} -> (!t, i32) {{")
        if kind == "assert":
            self.lines.append(f'cf.assert {self.compare("ugt", key, "%zero")}, "not here"')
        else:
            x = self.divide(x, key) if kind == "divide" else self.move_row(x, "%y", key)
        for ending in ("} else {", "}"):
            ends = self.body([*tensors, x] if ending != "}" else tensors, scalars, depth + 1)
            self.lines += [f"scf.yield {', '.join(ends)} : !t, i32", ending]
        return f"{name}#0", f"{name}#1"

    def for_loop(self, tensors, scalars, depth):
        end = self.small(self.pick(scalars))
        name, i, x, s = (self.name() for _ in range(4))
        self.lines.append(
            f"{name}:2 = scf.for {i} = %zero to {end} step %one iter_args("
            f"{x} = {self.pick(tensors)}, {s} = {self.pick(scalars)}) -> (!t, i32) : i32 {{"
        )
        if self.random.random() < 0.5:
            x = self.divide(x, self.emit(f"arith.subi {end}, {i} : i32"))
        ends = self.body([*tensors, x], [*scalars, i, s], depth + 1)
        self.lines += [f"scf.yield {', '.join(ends)} : !t, i32", "}"]
        return f"{name}#0", f"{name}#1"

    def while_loop(self, tensors, scalars, depth):
        name, i, x, s = (self.name() for _ in range(4))
        types = "!t, i32, i32"
        self.lines.append(
            f"{name}:3 = scf.while ({x} = {self.pick(tensors)}, {s} = {self.pick(scalars)}, "
            f"{i} = %zero) : ({types}) -> ({types}) {{"
        )
        key = self.read([x])[1] if self.random.random() < 0.4 else s
        tests = self.compare("slt", i, "%three"), self.compare("ne", self.small(key), "%zero")
        goes_on = self.emit(f"arith.andi {', '.join(tests)} : i1")
        self.lines += [
            f"scf.condition({goes_on}) {x}, {s}, {i} : {types}",
            f"}} do {{ ^bb0({x}: !t, {s}: i32, {i}: i32):",
        ]
        ends = self.body([*tensors, x], [*scalars, i, s], depth + 1)
        later = self.emit(f"arith.addi {i}, %one : i32")
        self.lines += [f"scf.yield {', '.join(ends)}, {later} : {types}", "}"]
        return f"{name}#0", f"{name}#{self.random.choice([1, 2])}"

    def program(self):
        t = self.type
        prelude = PRELUDE if "?" in t else PRELUDE.replace("empty(%rows)", "empty()")
        self.lines += [
            f"!t = {t}",
            f"func.func @main(%x: {t}, %y: {t}, %n: i32, %boxed: tensor<i32>) -> ({t}, i32) {{",
            prelude + "%m = tensor.extract %boxed[] : tensor<i32>",
        ]
        ends = self.body(["%x", "%y"], ["%n", "%m"], 0)
        return "\n".join([*self.lines, f"return {', '.join(ends)} : !t, i32", "}"])


def check(compile_mlir, rng, seed):
    source = Generator(seed).program()
    with noting(source):
        program = compile_mlir(source)
        for _ in range(4):
            arguments = [
                *rng.integers(-99, 99, (2, 5, COLUMNS), np.int32),
                *rng.integers(-2, 9, 2, np.int32),
            ]
            results = program.run(*arguments).results
            for got, want in zip(results, run_oracle(source, *arguments), strict=True):
                assert_same(got, want)


@pytest.mark.parametrize("seed", range(12))
def test_random_control(compile_mlir, rng, seed):
    check(compile_mlir, rng, seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12, 400))
def test_more_random_control(compile_mlir, rng, seed):
    check(compile_mlir, rng, seed)
