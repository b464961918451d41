"""Graphs too wide or too deep for one kernel are cut, so that none spills or is refused."""

import itertools
import re

import numpy as np
import pytest

from support import DTYPES, assert_close, assert_same


class Graph:
    """Writes linalg on matrices, and keeps each value's numpy twin."""

    def __init__(self, element, shape, rng):
        self.element, self.shape, self.rng = element, shape, rng
        self.lines, self.arguments, self.values = [], [], {}
        self.x = self.argument()

    def type(self, name):
        return f"tensor<{'x'.join(map(str, self.values[name].shape))}x{self.element}>"

    def argument(self):
        name = f"%v{len(self.values)}"
        self.values[name] = self.rng.uniform(0.5, 1, self.shape).astype(DTYPES[self.element])
        self.arguments.append(name)
        return name

    def emit(self, text, value):
        name = f"%v{len(self.values)}"
        self.values[name] = value.astype(DTYPES[self.element])
        self.lines.append(f"{name} = {text.format(self.type(name))}")
        return name

    def constant(self, value, shape):
        return self.emit(f"arith.constant dense<{value:.3f}> : {{}}", np.full(shape, value))

    def apply(self, op, a, b):
        function = {"addf": np.add, "mulf": np.multiply, "divf": np.divide}[op]
        return self.emit(f"arith.{op} {a}, {b} : {{}}", function(self.values[a], self.values[b]))

    def shift(self, a, amount):
        return self.apply("addf", a, self.constant(amount, self.shape))

    def sum(self, a, axis):
        total = self.values[a].sum(axis, dtype="f8")
        zeros = self.constant(0, total.shape)
        text = f"linalg.reduce {{{{ arith.addf }}}} ins({a} : !t) outs({zeros} : {{}})"
        return self.emit(f"{text} dimensions = [{axis}]", total)

    def normalise(self, a, by):
        sums = self.sum(by, 1)
        text = f"linalg.broadcast ins({sums} : {self.type(sums)}) outs({a} : !t) dimensions = [1]"
        spread = self.emit(text, np.broadcast_to(self.values[sums][:, None], self.shape))
        return self.apply("divf", a, spread)

    def source(self, results):
        types = ", ".join(map(self.type, results))
        return "\n".join(
            [
                f"!t = {self.type(self.x)}",
                f"func.func @main({', '.join(f'{a}: !t' for a in self.arguments)}) -> ({types}) {{",
                *self.lines,
                f"return {', '.join(results)} : {types} }}",
            ]
        )


def row_sums(graph):
    return [graph.sum(graph.shift(graph.x, i + 1), 1) for i in range(40)]


def column_sums(graph):
    return [graph.sum(graph.shift(graph.x, i + 1), 0) for i in range(40)]


def norms_of_one_input(graph):
    return [graph.normalise(shifted := graph.shift(graph.x, i + 1), shifted) for i in range(12)]


def one_norm_of_many_inputs(graph):
    inputs, total = [graph.argument() for _ in range(30)], graph.x
    for value in inputs:
        total = graph.apply("addf", total, value)
    return [graph.normalise(value, total) for value in inputs]


def values_used_in_reverse(graph):
    chain = [graph.x]
    for _ in range(60):
        chain.append(graph.apply("divf", graph.shift(chain[-1], 1), graph.x))
    total = graph.x
    for value in reversed(chain):
        total = graph.apply("divf", graph.shift(total, 1), value)
    return [total]


@pytest.mark.parametrize(
    "build, element, shape, most_kernels",
    [
        (row_sums, "f64", (2, 16384), 4),
        (column_sums, "f32", (1024, 64), 2),
        (norms_of_one_input, "f32", (4, 8192), 1),
        (one_norm_of_many_inputs, "f64", (4, 2048), 3),
        (values_used_in_reverse, "f32", (8, 128), 3),
        (values_used_in_reverse, "f64", (8, 128), 6),
    ],
)
def test_no_kernel_spills(compile_mlir, rng, build, element, shape, most_kernels):
    graph = Graph(element, shape, rng)
    results = build(graph)
    program = compile_mlir(graph.source(results), "--report")
    registers = re.findall(r"^  registers +(.*)$", program.stdout, re.M)
    assert registers and all(re.search(r", (no|0 bytes of) spills", r) for r in registers), (
        registers
    )
    run = program.run(*(graph.values[name] for name in graph.arguments))
    assert len(run.launches) <= most_kernels
    for got, name in zip(run.results, results, strict=True):
        assert_close(got, graph.values[name])


def test_more_buffers_than_one_kernel_can_take(compile_mlir, rng):
    count, t = 600, "tensor<2x4xi32>"
    whole = f"tensor<{2 * count}x4xi32>"
    program = compile_mlir(f"""
    func.func @main({", ".join(f"%x{i}: {t}" for i in range(count))}) -> {whole} {{
      %y = tensor.concat dim(0) {", ".join(f"%x{i}" for i in range(count))}
          : ({", ".join([t] * count)}) -> {whole}
      return %y : {whole}
    }}""")
    pieces = rng.integers(-99, 99, (count, 2, 4), np.int32)
    assert_same(program.run(*pieces).result, pieces.reshape(-1, 4))


def test_bytes_take_shorter_vectors_rather_than_a_second_kernel(compile_mlir, rng):
    """The quotients all outlive divisions, so sixteen elements of each would not fit."""
    wide, narrow, count = "tensor<4096xi64>", "tensor<4096xi8>", 5
    lines = [f"%q{i + 1} = arith.divsi %q{i}, %d : {wide}" for i in range(count)]
    lines += [f"%y{i} = arith.trunci %q{i + 1} : {wide} to {narrow}" for i in range(count)]
    lines += [f"%r{i} = arith.remsi %q{i}, %q{count} : {wide}" for i in range(count)]
    results = [f"%{name}{i}" for name in "yr" for i in range(count)]
    types = ", ".join([narrow] * count + [wide] * count)
    program = compile_mlir(f"""
    func.func @main(%q0: {wide}, %d: {wide}) -> ({types}) {{
      {" ".join(lines)}
      return {", ".join(results)} : {types}
    }}""")
    x, d = rng.integers(2**40, 2**60, 4096), rng.integers(2, 9, 4096)
    q = [x // d**i for i in range(count + 1)]
    run = program.run(x, d)
    expected = [each.astype("i1") for each in q[1:]] + [each % q[-1] for each in q[:-1]]
    for got, want in zip(run.results, expected, strict=True):
        assert_same(got, want)
    assert len(run.launches) == 1


def write_stencil(size, steps):
    """Each step adds the four neighbours, around the edges."""
    shape = f"tensor<{size}x{size}xi32>"
    lines = []
    for step in range(steps):
        rolled = []
        for dim, cut in itertools.product((0, 1), (1, size - 1)):
            name, pieces, types = f"%s{step}_{dim}_{cut}", [], []
            for start, length in ((cut, size - cut), (0, cut)):
                offsets, sizes = [0, 0], [size, size]
                offsets[dim], sizes[dim] = start, length
                pieces.append(f"{name}_{start}")
                types.append(f"tensor<{sizes[0]}x{sizes[1]}xi32>")
                lines.append(
                    f"{pieces[-1]} = tensor.extract_slice %x{step}{offsets} {sizes} [1, 1]"
                    f" : {shape} to {types[-1]}"
                )
            signature = f"({', '.join(types)}) -> {shape}"
            lines.append(f"{name} = tensor.concat dim({dim}) {', '.join(pieces)} : {signature}")
            rolled.append(name)
        lines += [
            f"%rows{step} = arith.addi {rolled[0]}, {rolled[1]} : {shape}",
            f"%columns{step} = arith.addi {rolled[2]}, {rolled[3]} : {shape}",
            f"%x{step + 1} = arith.addi %rows{step}, %columns{step} : {shape}",
        ]
    body = "\n".join(lines)
    return f"func.func @main(%x0: {shape}) -> {shape} {{ {body}\n return %x{steps} : {shape} }}"


def test_steps_of_a_stencil_do_not_multiply_their_work(compile_mlir, rng):
    x = rng.integers(-99, 99, (512, 512), dtype=np.int32)
    one, three = (compile_mlir(write_stencil(512, steps)).run(x) for steps in (1, 3))
    for _ in range(3):
        x = sum(np.roll(x, shift, dim) for shift in (1, -1) for dim in (0, 1))
    assert_same(three.result, x)
    assert three.total("warp_instructions") <= 3 * one.total("warp_instructions")
