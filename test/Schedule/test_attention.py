"""Each spelling of attention is one launch on tensor cores, with the values of the plain ops."""

from dataclasses import dataclass

import numpy as np
import pytest

from support import DTYPES, assert_close, run_oracle

# The loops are group, head in the group, query, key and channel.
LOOPS = "affine_map<(g, h, i, j, d) -> ({})>"
SCORES = "affine_map<(g, h, i, j) -> ({})>"


@dataclass(frozen=True)
class Attention:
    element: str = "f16"
    head: int = 64
    heads_to_a_group: int = 1
    queries: int = 70
    keys: int = 96
    is_dynamic: bool = False
    is_causal: bool = False
    has_mask: bool = False
    has_dropout: bool = False
    divides_last: bool = False
    has_softmax_op: bool = False
    zeroes_masked_rows: bool = False

    def contract(self, maps, operands, types, init, result):
        listed = ", ".join(LOOPS.format(dims) for dims in maps)
        return f"""linalg.contract indexing_maps = [{listed}]
            ins({operands} : {types}) outs({init} : {result}) -> {result}"""

    @property
    def source(self):
        e, rows = self.element, f"2x{self.heads_to_a_group}x{self.queries}"
        keys, size = ("?", "[%keys]") if self.is_dynamic else (self.keys, "")
        q, kv = f"tensor<{rows}x{self.head}x{e}>", f"tensor<2x{keys}x{self.head}x{e}>"
        mask, kept = f"tensor<{self.queries}x{keys}xf32>", f"tensor<{rows}x{keys}xi1>"
        scores, weights = f"tensor<{rows}x{keys}xf32>", f"tensor<{rows}x{keys}x{e}>"
        row, sums = f"tensor<{rows}xf32>", f"tensor<{rows}x{self.head}xf32>"
        maps = ", ".join(SCORES.format(dims) for dims in ("i, j", "g, h, i, j"))
        first = ["g, h, i, d", "g, j, d", "g, h, i, j"]
        second = ["g, h, i, j", "g, j, d", "g, h, i, d"]
        score = "%causal" if self.is_causal else "%biased" if self.has_mask else "%scaled"
        weight = "%exp" if self.divides_last else "%named" if self.has_softmax_op else "%soft"
        weight = "%safe" if self.zeroes_masked_rows else weight
        flags = f"tensor<{rows}xi1>"
        return f"""
        func.func @main(%q: {q}, %k: {kv}, %v: {kv}, %mask: {mask}, %kept: {kept}) -> {q} {{
          %c1 = arith.constant 1 : index
          %keys = tensor.dim %k, %c1 : {kv}
          %zero = arith.constant 0.0 : f32
          %never = arith.constant 0xFF800000 : f32
          %scale = arith.constant {self.head**-0.5} : f32
          %zeros = tensor.splat %zero{size} : {scores}
          %raw = {self.contract(first, "%q, %k", f"{q}, {kv}", "%zeros", scores)}
          %s = linalg.generic {{indexing_maps = [{maps}],
              iterator_types = ["parallel", "parallel", "parallel", "parallel"]}}
              ins(%mask : {mask}) outs(%raw : {scores}) {{
          ^bb0(%bias: f32, %score: f32):
            %scaled = arith.mulf %score, %scale : f32
            %biased = arith.addf %scaled, %bias : f32
            %i = linalg.index 2 : index
            %j = linalg.index 3 : index
            %is_past = arith.cmpi ule, %j, %i : index
            %causal = arith.select %is_past, %scaled, %never : f32
            linalg.yield {score} : f32
          }} -> {scores}
          %lowest = tensor.splat %never : {row}
          %none = tensor.splat %zero : {row}
          %max = linalg.reduce {{ arith.maximumf }} ins(%s : {scores}) outs(%lowest : {row})
              dimensions = [3]
          %maxes = linalg.broadcast ins(%max : {row}) outs(%zeros : {scores}) dimensions = [3]
          %shifted = arith.subf %s, %maxes : {scores}
          %exp = math.exp %shifted : {scores}
          %sum = linalg.reduce {{ arith.addf }} ins(%exp : {scores}) outs(%none : {row})
              dimensions = [3]
          %totals = linalg.broadcast ins(%sum : {row}) outs(%zeros : {scores}) dimensions = [3]
          %soft = arith.divf %exp, %totals : {scores}
          %named = linalg.softmax dimension(3) ins(%s : {scores}) outs(%s : {scores}) -> {scores}
          %nevers = tensor.splat %never{size} : {scores}
          %visible = arith.cmpf une, %s, %nevers : {scores}
          %no = arith.constant dense<false> : {flags}
          %any = linalg.reduce {{ arith.ori }} ins(%visible : {kept}) outs(%no : {flags})
              dimensions = [3]
          %anys = linalg.broadcast ins(%any : {flags}) outs(%kept : {kept}) dimensions = [3]
          %safe = arith.select %anys, %soft, %zeros : {kept}, {scores}
          %dropped = arith.select %kept, {weight}, %zeros : {kept}, {scores}
          %p = arith.truncf {"%dropped" if self.has_dropout else weight} : {scores} to {weights}
          %init = tensor.splat %zero : {sums}
          %o = {self.contract(second, "%p, %v", f"{weights}, {kv}", "%init", sums)}
          %divisors = linalg.broadcast ins(%sum : {row}) outs(%init : {sums}) dimensions = [3]
          %late = arith.divf %o, %divisors : {sums}
          %y = arith.truncf {"%late" if self.divides_last else "%o"} : {sums} to {q}
          return %y : {q}
        }}"""

    def make_inputs(self, rng, keys):
        rows = (2, self.heads_to_a_group, self.queries)
        shapes = [(*rows, self.head), (2, keys, self.head), (2, keys, self.head)]
        mask = rng.normal(size=(self.queries, keys)).astype(np.float32)
        # One row is wholly masked, and one sees nothing until its last key.
        mask[3], mask[5, :-1] = -np.inf, -np.inf
        factors = [rng.normal(size=shape).astype(DTYPES[self.element]) for shape in shapes]
        return [*factors, mask, rng.random((*rows, keys)) < 0.8]


VARIANTS = {
    "causal": Attention(is_causal=True, queries=150, keys=150),
    "grouped_and_masked": Attention(element="bf16", heads_to_a_group=3, has_mask=True, queries=24),
    "ragged_keys": Attention(is_dynamic=True),
    "late_division_with_head_80": Attention(divides_last=True, head=80, keys=131),
    "dropout_after_softmax_op": Attention(has_dropout=True, has_softmax_op=True),
    "masked_rows_zeroed": Attention(has_mask=True, zeroes_masked_rows=True),
    "head_256": Attention(head=256, queries=20, keys=45),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_attention(compile_mlir, chip, rng, name):
    attention = VARIANTS[name]
    program = compile_mlir(attention.source, chip=chip)
    for keys in (1, 64, 131) if attention.is_dynamic else (attention.keys,):
        inputs = attention.make_inputs(rng, keys)
        run = program.run(*inputs)
        (expected,) = run_oracle(attention.source, *inputs)
        assert_close(run.result, expected)
        is_undefined = attention.has_mask and not attention.zeroes_masked_rows
        assert np.isnan(expected[:, :, 3]).all() == is_undefined
        assert len(run.launches) == 1 and run.total("mma_instructions") > 0


def test_causal_mask_skips_tiles(compile_mlir, rng):
    work = []
    for is_causal in (False, True):
        attention = Attention(is_causal=is_causal, head=16, queries=512, keys=512)
        run = compile_mlir(attention.source).run(*attention.make_inputs(rng, 512))
        work.append(run.total("mma_flops"))
    assert work[1] < 0.65 * work[0]


def test_wider_head_is_three_launches(compile_mlir, rng):
    attention = Attention(head=264, queries=20, keys=24)
    inputs = attention.make_inputs(rng, attention.keys)
    run = compile_mlir(attention.source).run(*inputs)
    assert_close(run.result, run_oracle(attention.source, *inputs)[0])
    assert len(run.launches) == 3


@pytest.mark.parametrize("name", ["causal", "grouped_and_masked"])
def test_fast_math_keeps_masks(compile_mlir, rng, name):
    attention = VARIANTS[name]
    inputs = attention.make_inputs(rng, attention.keys)
    run = compile_mlir(attention.source, "--fast-math").run(*inputs)
    assert_close(run.result, run_oracle(attention.source, *inputs)[0])


def test_no_keys_give_zeros(compile_mlir, chip, rng):
    attention = VARIANTS["ragged_keys"]

    inputs = attention.make_inputs(rng, 0)
    assert not compile_mlir(attention.source, chip=chip).run(*inputs).result.any()


@pytest.mark.parametrize("head", [64, 128, 256])
@pytest.mark.parametrize("chip", ["sm_80", "sm_86", "sm_89", "sm_90a", "sm_100a", "sm_120"])
def test_largest_tiles_fit_every_chip(compile_mlir, chip, head):
    attention = Attention(head=head, heads_to_a_group=8, queries=2048, keys=2048)
    ptx = compile_mlir(attention.source, chip=chip).ptx
    assert ("wgmma" if chip == "sm_90a" else "mma.sync") in ptx
