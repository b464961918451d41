"""Random host programs against numpy.

They mix all that buffer planning has to get right: shared `tensor.empty`s, kernels that update
their `outs`, reshapes, branches, loops that permute what they carry, results that are arguments or
each other, and donation.
"""

import random
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

from support import assert_same
from support.workload_check import noting

KERNELS = (Path(__file__).parent / "Inputs" / "kernels.mlir").read_text()
T = "tensor<?xi32>"
ARGUMENTS = ["%a", "%b", "%c"]

Step = Callable[[dict], None]


def shift(x):
    return np.append(x[1:], np.int32(7))


def update(x, out, count):
    return np.concatenate([3 * out[:count] + x[:count], out[count:]])


class Generator:
    """Writes a function's text, and steps that do the same to a dictionary of numpy values."""

    def __init__(self, seed: int, size: int | None):
        self.random = random.Random(seed)
        self.size = size
        self.lines: list[str] = []
        self.count = 0

    def name(self) -> str:
        self.count += 1
        return f"%v{self.count}"

    def empty(self) -> str:
        if self.random.random() < 0.5:
            return "%shared"
        name = self.name()
        if self.size:
            static = f"tensor<{self.size}xi32>"
            self.lines.append(f"{name}.s = tensor.empty() : {static}")
            self.lines.append(f"{name} = tensor.cast {name}.s : {static} to {T}")
        else:
            self.lines.append(f"{name} = tensor.empty(%n) : {T}")
        return name

    def launch(self, kernel, grid, ins, out, compute, operands) -> tuple[list[str], Step]:
        name = self.name()
        self.lines.append(
            f"{name} = fuse.launch @{kernel} grid({grid}) "
            f"ins({', '.join(ins)} : {', '.join([T] * len(ins))}) outs({out} : {T})"
        )
        return [name], lambda env: env.update({name: compute(*(env[x] for x in operands))})

    def reshape(self, x) -> tuple[list[str], Step]:
        name, wide = self.name(), "tensor<?x2xi32>"
        self.lines += [
            f"{name}.w = tensor.expand_shape {x} [[0, 1]] output_shape [%half, 2] "
            f": {T} into {wide}",
            f"{name} = tensor.collapse_shape {name}.w [[0, 1]] : {wide} into {T}",
        ]
        return [name], lambda env: env.update({name: env[x]})

    def region(self, values, depth, count, ending="scf.yield {} : {}") -> Callable[[dict], list]:
        values, steps = list(values), []
        for _ in range(self.random.randint(0, 7 if depth == 0 else 3)):
            made, step = self.op(values, depth)
            values += made
            steps.append(step)
        ends = [self.pick(values) for _ in range(count)]
        self.lines.append(ending.format(", ".join(ends), ", ".join([T] * count)))

        def run(env):
            for step in steps:
                step(env)
            return [env[end] for end in ends]

        return run

    def branch(self, values, depth) -> tuple[list[str], Step]:
        names = [self.name() for _ in range(self.random.randint(1, 2))]
        flag = self.random.choice(["%p", "%q"])
        self.lines.append(
            f"{', '.join(names)} = scf.if {flag} -> ({', '.join([T] * len(names))}) {{"
        )
        then = self.region(values, depth + 1, len(names))
        self.lines.append("} else {")
        otherwise = self.region(values, depth + 1, len(names))
        self.lines.append("}")
        return names, lambda env: env.update(
            zip(names, (then if env[flag] else otherwise)(env), strict=True)
        )

    def loop(self, values, depth) -> tuple[list[str], Step]:
        names = [self.name() for _ in range(self.random.randint(1, 3))]
        carried = {self.name(): self.pick(values) for _ in names}
        self.lines.append(
            f"{', '.join(names)} = scf.for {self.name()} = %c0 to %trips step %c1 "
            f"iter_args({', '.join(f'{arg} = {init}' for arg, init in carried.items())}) "
            f"-> ({', '.join([T] * len(names))}) {{"
        )
        body = self.region([*values, *carried], depth + 1, len(names))
        self.lines.append("}")

        def run(env):
            state = [env[init] for init in carried.values()]
            for _ in range(env["%trips"]):
                env.update(zip(carried, state, strict=True))
                state = body(env)
            env.update(zip(names, state, strict=True))

        return names, run

    def while_loop(self, values, depth) -> tuple[list[str], Step]:
        inits = [self.pick(values) for _ in range(self.random.randint(1, 3))]
        names = [self.name() for _ in range(self.random.randint(1, 3))]
        tested, given = [self.name() for _ in inits], [self.name() for _ in names]
        i = self.name()
        starts = ", ".join(f"{arg} = {init}" for arg, init in zip(tested, inits, strict=True))
        self.lines += [
            f"{i}.end, {', '.join(names)} = scf.while ({i} = %c0, {starts}) "
            f": (index{f', {T}' * len(inits)}) -> (index{f', {T}' * len(names)}) {{",
            f"{i}.more = arith.cmpi ult, {i}, %trips : index",
        ]
        ending = f"scf.condition({i}.more) {i}, {{}} : index, {{}}"
        test = self.region([*values, *tested], depth + 1, len(names), ending)
        self.lines += [
            f"}} do {{ ^bb0({i}.now: index, {', '.join(f'{arg}: {T}' for arg in given)}):",
            f"{i}.next = arith.addi {i}.now, %c1 : index",
        ]
        ending = f"scf.yield {i}.next, {{}} : index, {{}}"
        body = self.region([*values, *given], depth + 1, len(inits), ending)
        self.lines.append("}")

        def run(env):
            env.update(zip(tested, [env[init] for init in inits], strict=True))
            for _ in range(env["%trips"]):
                env.update(zip(given, test(env), strict=True))
                env.update(zip(tested, body(env), strict=True))
            env.update(zip(names, test(env), strict=True))

        return names, run

    def pick(self, values) -> str:
        return self.random.choice(values[-3:] if self.random.random() < 0.7 else values)

    def op(self, values, depth) -> tuple[list[str], Step]:
        x, y = self.pick(values), self.pick(values)
        kinds = ["add", "add", "shift", "shift", "overwrite", "update", "part", "reshape"]
        match self.random.choice(kinds + ["if", "for", "while"] * (depth < 2)):
            case "add":
                return self.launch("add", "%grid", [x, y], self.empty(), np.add, [x, y])
            case "shift":
                return self.launch("shift", "%grid", [x], self.empty(), shift, [x])
            case "overwrite":
                return self.launch("shift", "%grid", [x], y, shift, [x])
            case "update":
                return self.launch("update", "%grid", [x], y, lambda x, y: 3 * y + x, [x, y])
            case "part":
                return self.launch("update", "%c1", [x], y, lambda x, y: update(x, y, 128), [x, y])
            case "reshape":
                return self.reshape(x)
            case "if":
                return self.branch(values, depth)
            case "while":
                return self.while_loop(values, depth)
            case _:
                return self.loop(values, depth)

    def function(self, name: str) -> tuple[str, Callable[[dict], list]]:
        count = self.random.randint(1, 3)
        targets = self.random.sample([*range(count), None, None, None], len(ARGUMENTS))
        parameters = [
            f"{argument}: {T}" + ("" if target is None else f" {{fuse.donate = {target}}}")
            for argument, target in zip(ARGUMENTS, targets, strict=True)
        ]
        self.lines += [
            f"func.func @{name}({', '.join(parameters)}, %p: i1, %q: i1, %trips: index) "
            f"-> ({', '.join([T] * count)}) {{",
            *(f"%c{value} = arith.constant {value} : index" for value in (0, 1, 2, 128)),
            f"%n = tensor.dim %a, %c0 : {T}",
            "%half = arith.divui %n, %c2 : index",
            "%grid = arith.ceildivui %n, %c128 : index",
            f"%shared = tensor.empty(%n) : {T}",
        ]
        run = self.region(ARGUMENTS, 0, count, "return {} : {}")
        return "\n".join([*self.lines, "}\n"]), run


def check(compile_mlir, rng, seeds):
    size = 260
    functions = {
        f"f{seed}": Generator(seed, size if seed % 2 else None).function(f"f{seed}")
        for seed in seeds
    }
    program = compile_mlir(KERNELS + "".join(text for text, _ in functions.values()))
    for name, (text, expect) in functions.items():
        for p, q, trips in [(True, False, 3), (False, True, 2), (False, False, 0)]:
            arrays = list(rng.integers(-1000, 1000, (len(ARGUMENTS), size), dtype=np.int32))
            scalars = {"%p": np.bool_(p), "%q": np.bool_(q), "%trips": np.int64(trips)}
            wanted = expect(dict(zip(ARGUMENTS, arrays, strict=True)) | scalars)
            with noting(f"with {scalars} in\n{text}"):
                results = program.run(*arrays, *scalars.values(), entry=name).results
                for got, want in zip(results, wanted, strict=True):
                    assert_same(got, want)


def test_random_programs(compile_mlir, rng):
    check(compile_mlir, rng, range(100))


@pytest.mark.slow
@pytest.mark.parametrize("first", range(100, 2100, 200))
def test_many_random_programs(compile_mlir, rng, first):
    check(compile_mlir, rng, range(first, first + 200))
