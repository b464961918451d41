"""Products with packed weights in random formats, whose sums are exact, against numpy."""

import random
from dataclasses import dataclass

import numpy as np
import pytest

from support import CHIPS, DTYPES, assert_same
from support.block_kernels import pack
from support.seeds import seeds


@dataclass(frozen=True)
class Format:
    real: str
    word: int
    bits: int
    order: str
    """Of the weights' dimensions in memory, and so of `packed`, `scales` and `zero_points`."""
    packed_along: str
    group: int
    scale: str
    has_zero_points: bool

    def divide(self, sizes, dim, divisor):
        return [sizes[each] // (divisor if each == dim else 1) for each in self.order]

    def write(self, sizes):
        def tensor(shape, element):
            return f"tensor<{'x'.join(map(str, shape))}x{element}>"

        def place(dim, name):
            return ", ".join(name if each == dim else f"%{each}" for each in self.order)

        count, real, integer = self.word // self.bits, self.real, f"i{self.word}"
        x, y = tensor((sizes["m"], sizes["k"]), real), tensor((sizes["m"], sizes["n"]), "f32")
        packed = tensor(self.divide(sizes, self.packed_along, count), integer)
        groups = self.divide(sizes, "k", self.group)
        scales, points = tensor(groups, self.scale), tensor(groups, "i8")
        weights = tensor((sizes["k"], sizes["n"]), real)
        narrow = "arith.bitcast" if self.scale == real else "arith.truncf"
        return f"""
        func.func @main(%x: {x}, %packed: {packed}, %scales: {scales}, %points: {points}) -> {y} {{
          %weights = tensor.generate {{
          ^bb0(%k: index, %n: index):
            %at = affine.apply affine_map<(i) -> (i floordiv {count})>(%{self.packed_along})
            %up = affine.apply affine_map<(i) -> (i mod {count} * {self.bits})>(
                %{self.packed_along})
            %group = affine.apply affine_map<(k) -> (k floordiv {self.group})>(%k)
            %word = tensor.extract %packed[{place(self.packed_along, "%at")}] : {packed}
            %scale = tensor.extract %scales[{place("k", "%group")}] : {scales}
            %point = tensor.extract %points[{place("k", "%group")}] : {points}
            %shift = arith.index_cast %up : index to {integer}
            %ones = arith.constant {2**self.bits - 1} : {integer}
            %low = arith.shrui %word, %shift : {integer}
            %field = arith.andi %low, %ones : {integer}
            %whole = arith.uitofp %field : {integer} to {self.scale}
            %offset = arith.sitofp %point : i8 to {self.scale}
            %centred = arith.subf %whole, %offset : {self.scale}
            %wide = arith.mulf {"%centred" if self.has_zero_points else "%whole"}, %scale
                : {self.scale}
            %weight = {narrow} %wide : {self.scale} to {real}
            tensor.yield %weight : {real}
          }} : {weights}
          %zeros = arith.constant dense<0.0> : {y}
          %y = linalg.matmul ins(%x, %weights : {x}, {weights}) outs(%zeros : {y}) -> {y}
          return %y : {y}
        }}"""

    def pack(self, fields):
        return self.arrange(pack(fields, self.bits, "kn".index(self.packed_along), self.word))

    def arrange(self, by_depth):
        return np.ascontiguousarray(by_depth if self.order == "kn" else by_depth.T)


@pytest.mark.parametrize("seed", seeds(quick=10, total=400))
def test_random_formats(compile_mlir, rng, seed):
    choose = random.Random(seed).choice
    real = choose(["f16", "bf16"])
    form = Format(
        real,
        word=choose([8, 32, 32]),
        bits=choose([2, 4, 8]),
        order=choose(["kn", "nk"]),
        packed_along=choose("kn"),
        group=choose([16, 32, 128]),
        scale=choose([real, "f32"]),
        has_zero_points=choose([False, True]),
    )
    m, k = choose([3, 16, 70, 140]), choose([128, 384, 1024])
    n = choose([16, 48, 272] if form.packed_along == "n" else [13, 64, 130])
    x, fields = rng.integers(-2, 3, (m, k)), rng.integers(0, 2**form.bits, (k, n))
    scales = 2.0 ** rng.integers(-2, 2, (k // form.group, n))
    points = rng.integers(0, 4, scales.shape) * form.has_zero_points
    weights = (fields - points.repeat(form.group, 0)) * scales.repeat(form.group, 0)

    program = compile_mlir(form.write({"m": m, "n": n, "k": k}), chip=CHIPS[seed % 2])
    run = program.run(
        x.astype(DTYPES[real]),
        form.pack(fields),
        form.arrange(scales).astype(DTYPES[form.scale]),
        form.arrange(points).astype(np.int8),
    )
    assert_same(run.result, (x @ weights).astype(np.float32))
    assert len(run.launches) == 1 and run.total("mma_instructions") > 0
