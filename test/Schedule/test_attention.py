"""Each spelling of attention is one launch, with the values of the plain ops."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from support import DTYPES, assert_close, run_oracle

# The loops are group, head in the group, query, key and channel.
LOOPS = "affine_map<(g, h, i, j, d) -> ({})>"
SCORES = "affine_map<(g, h, i, j) -> ({})>"


def narrow(wide, element):
    return "tensor.cast" if wide == element else "arith.truncf"


@dataclass(frozen=True)
class Attention:
    element: str = "f16"
    weights: str | None = None
    head: int = 64
    heads_to_a_group: int = 1
    queries: int = 70
    keys: int = 96
    is_dynamic: bool = False
    is_causal: bool = False
    has_mask: bool = False
    has_dropout: bool = False
    divides_last: bool = False
    never_divides: bool = False
    has_softmax_op: bool = False
    zeroes_masked_rows: bool = False
    tests_masks_in_f64: bool = False

    def contract(self, maps, operands, types, init, result):
        listed = ", ".join(LOOPS.format(dims) for dims in maps)
        return f"""linalg.contract indexing_maps = [{listed}]
            ins({operands} : {types}) outs({init} : {result}) -> {result}"""

    @property
    def source(self):
        e, rows = self.element, f"2x{self.heads_to_a_group}x{self.queries}"
        w, never = ("f64", "0xFFF0000000000000") if e == "f64" else ("f32", "0xFF800000")
        p = self.weights or e
        keys, size = ("?", "[%keys]") if self.is_dynamic else (self.keys, "")
        q, kv = f"tensor<{rows}x{self.head}x{e}>", f"tensor<2x{keys}x{self.head}x{e}>"
        mask, kept = f"tensor<{self.queries}x{keys}x{w}>", f"tensor<{rows}x{keys}xi1>"
        scores, weights = f"tensor<{rows}x{keys}x{w}>", f"tensor<{rows}x{keys}x{p}>"
        row, sums = f"tensor<{rows}x{w}>", f"tensor<{rows}x{self.head}x{w}>"
        maps = ", ".join(SCORES.format(dims) for dims in ("i, j", "g, h, i, j"))
        first = ["g, h, i, d", "g, j, d", "g, h, i, j"]
        second = ["g, h, i, j", "g, j, d", "g, h, i, d"]
        score = "%causal" if self.is_causal else "%biased" if self.has_mask else "%scaled"
        weight = "%named" if self.has_softmax_op else "%soft"
        weight = "%exp" if self.divides_last or self.never_divides else weight
        weight = "%safe" if self.zeroes_masked_rows else weight
        flags, wide = f"tensor<{rows}xi1>", f"tensor<{rows}x{keys}xf64>"
        tested, limit, tested_type = (
            ("%wide", "%wide_never", wide) if self.tests_masks_in_f64 else ("%s", "%never", scores)
        )
        return f"""
        func.func @main(%q: {q}, %k: {kv}, %v: {kv}, %mask: {mask}, %kept: {kept}) -> {q} {{
          %c1 = arith.constant 1 : index
          %keys = tensor.dim %k, %c1 : {kv}
          %zero = arith.constant 0.0 : {w}
          %never = arith.constant {never} : {w}
          %scale = arith.constant {self.head**-0.5} : {w}
          %zeros = tensor.splat %zero{size} : {scores}
          %raw = {self.contract(first, "%q, %k", f"{q}, {kv}", "%zeros", scores)}
          %s = linalg.generic {{indexing_maps = [{maps}],
              iterator_types = ["parallel", "parallel", "parallel", "parallel"]}}
              ins(%mask : {mask}) outs(%raw : {scores}) {{
          ^bb0(%bias: {w}, %score: {w}):
            %scaled = arith.mulf %score, %scale : {w}
            %biased = arith.addf %scaled, %bias : {w}
            %i = linalg.index 2 : index
            %j = linalg.index 3 : index
            %is_past = arith.cmpi ule, %j, %i : index
            %causal = arith.select %is_past, %scaled, %never : {w}
            linalg.yield {score} : {w}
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
          %wide_never = arith.constant 0xFFF0000000000000 : f64
          %wide = {"tensor.cast" if w == "f64" else "arith.extf"} %s : {scores} to {wide}
          %nevers = tensor.splat {limit}{size} : {tested_type}
          %visible = arith.cmpf une, {tested}, %nevers : {tested_type}
          %no = arith.constant dense<false> : {flags}
          %any = linalg.reduce {{ arith.ori }} ins(%visible : {kept}) outs(%no : {flags})
              dimensions = [3]
          %anys = linalg.broadcast ins(%any : {flags}) outs(%kept : {kept}) dimensions = [3]
          %safe = arith.select %anys, %soft, %zeros : {kept}, {scores}
          %dropped = arith.select %kept, {weight}, %zeros : {kept}, {scores}
          %p = {narrow(w, p)} {"%dropped" if self.has_dropout else weight} : {scores} to {weights}
          %init = tensor.splat %zero : {sums}
          %o = {self.contract(second, "%p, %v", f"{weights}, {kv}", "%init", sums)}
          %divisors = linalg.broadcast ins(%sum : {row}) outs(%init : {sums}) dimensions = [3]
          %late = arith.divf %o, %divisors : {sums}
          %y = {narrow(w, e)} {"%late" if self.divides_last else "%o"} : {sums} to {q}
          return %y : {q}
        }}"""

    def make_inputs(self, rng, keys):
        rows = (2, self.heads_to_a_group, self.queries)
        shapes = [(*rows, self.head), (2, keys, self.head), (2, keys, self.head)]
        mask = rng.normal(size=(self.queries, keys)).astype("f8" if self.element == "f64" else "f4")
        # One row is wholly masked, and one sees nothing until its last key.
        mask[3:4], mask[min(5, self.queries - 1), :-1] = -np.inf, -np.inf
        factors = [rng.normal(size=shape).astype(DTYPES[self.element]) for shape in shapes]
        return [*factors, mask, rng.random((*rows, keys)) < 0.8]


VARIANTS = {
    "causal": Attention(is_causal=True, queries=150, keys=150),
    "grouped_and_masked": Attention(element="bf16", heads_to_a_group=3, has_mask=True, queries=24),
    "ragged_keys": Attention(is_dynamic=True),
    "late_division_with_head_80": Attention(divides_last=True, head=80, keys=131),
    "dropout_after_softmax_op": Attention(has_dropout=True, has_softmax_op=True),
    "masked_rows_zeroed": Attention(has_mask=True, zeroes_masked_rows=True),
    "as_in_torch_mlir": Attention(has_mask=True, zeroes_masked_rows=True, tests_masks_in_f64=True),
    "head_256": Attention(head=256, queries=20, keys=45),
    "f32_causal": Attention(element="f32", is_causal=True, queries=150, keys=150),
    "f32_head_256": Attention(element="f32", head=256, has_mask=True, zeroes_masked_rows=True),
    "f32_ragged_head_20": Attention(element="f32", head=20, is_dynamic=True, queries=9),
    "f32_weights": Attention(weights="f32", head=128, has_mask=True),
    "f64": Attention(element="f64", head=40, divides_last=True),
    "one_query": Attention(queries=1, head=128, keys=300),
    "one_query_ragged": Attention(element="f32", queries=1, head=80, is_dynamic=True),
    "one_query_masked": Attention(element="bf16", queries=1, has_mask=True, has_softmax_op=True),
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
        assert np.isnan(expected).any() == (is_undefined and attention.queries > 3)
        assert len(run.launches) == 1
        is_narrow = attention.element in ("f16", "bf16")
        assert (run.total("mma_instructions") > 0) == (is_narrow and attention.queries > 1)


def test_f32_takes_tensor_cores_if_allowed(compile_mlir, chip, rng):
    attention = VARIANTS["f32_causal"]
    inputs = attention.make_inputs(rng, attention.keys)
    run = compile_mlir(attention.source, "--allow-tf32", chip=chip).run(*inputs)
    # Each factor keeps 11 bits.
    assert_close(run.result, run_oracle(attention.source, *inputs)[0], atol=4e-3, rtol=0)
    assert len(run.launches) == 1 and run.total("mma_instructions") > 0


@pytest.mark.parametrize(
    "attention",
    [
        Attention(queries=1, is_dynamic=True),
        Attention(queries=6, heads_to_a_group=2, has_mask=True, is_dynamic=True),
        Attention(element="f32", queries=7, is_causal=True, head=24, is_dynamic=True),
        Attention(queries=8, has_mask=True, zeroes_masked_rows=True, is_dynamic=True),
    ],
    ids=["one_query", "masked", "causal", "masked_rows_zeroed"],
)
def test_few_queries_split_many_keys(compile_mlir, rng, attention):
    program = compile_mlir(attention.source)
    for keys, launches in ((4096, 1), (4133, 2)):
        inputs = attention.make_inputs(rng, keys)
        run = program.run(*inputs)
        assert_close(run.result, run_oracle(attention.source, *inputs)[0])
        assert len(run.launches) == launches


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


DROPOUT = Attention(has_dropout=True, has_mask=True, is_dynamic=True)


@pytest.mark.parametrize(
    ("attention", "keys", "launches"),
    [
        (replace(DROPOUT, is_dynamic=False, keys=128), 128, 1),
        (replace(DROPOUT, has_softmax_op=True), 131, 1),
        (replace(DROPOUT, element="f32", queries=9), 70, 1),
        (replace(DROPOUT, zeroes_masked_rows=True), 70, 1),
        (replace(DROPOUT, divides_last=True), 70, 1),
        (replace(DROPOUT, queries=8), 4133, 2),
    ],
    ids=["static", "softmax_op", "f32", "masked_rows_zeroed", "late_division", "split"],
)
def test_a_row_of_nan_is_zero_if_all_its_keys_are_dropped(
    compile_mlir, chip, rng, attention, keys, launches
):
    """As when the mask of the scores is applied to the weights too."""
    *factors, mask, kept = attention.make_inputs(rng, keys)
    mask[:2], mask[2, 7], mask[4, 1], mask[6, 1] = -np.inf, np.nan, np.inf, np.nan
    kept[..., :5, :] = False
    kept[..., 1, -1] = True
    run = compile_mlir(attention.source, chip=chip).run(*factors, mask, kept)
    (expected,) = run_oracle(attention.source, *factors, mask, kept)
    assert_close(run.result, expected)
    assert np.isnan(expected[..., 2:5, :]).any() == attention.divides_last
    assert len(run.launches) == launches


@pytest.mark.parametrize(("queries", "keys", "launches"), [(70, 300, 1), (8, 4133, 2)])
def test_a_dropped_infinity_zeroes_weights_that_have_no_sum(
    compile_mlir, chip, rng, queries, keys, launches
):
    attention = replace(DROPOUT, element="f32", never_divides=True, queries=queries)
    *factors, mask, kept = attention.make_inputs(rng, keys)
    # This keeps the results near 1, as a division would.
    factors[-1] /= keys**0.5
    mask[:2, 1], kept[..., 0, 1], kept[..., 1, 1] = np.inf, False, True
    run = compile_mlir(attention.source, chip=chip).run(*factors, mask, kept)
    assert_close(run.result, run_oracle(attention.source, *factors, mask, kept)[0])
    assert not run.result[..., 0, :].any() and np.isnan(run.result[..., 1, :]).all()
    assert len(run.launches) == launches


def test_a_hidden_key_that_is_kept_spreads_its_rows_nan(compile_mlir, chip, rng):
    attention = Attention(has_dropout=True, is_causal=True, queries=150, keys=300)
    q, k, v, mask, kept = attention.make_inputs(rng, attention.keys)
    q[..., :2, 0], kept[..., :2, :], kept[..., 1, -1] = np.nan, False, True
    result = compile_mlir(attention.source, chip=chip).run(q, k, v, mask, kept).result
    assert_close(result, run_oracle(attention.source, q, k, v, mask, kept)[0])
    assert not result[..., 0, :].any() and np.isnan(result[..., 1, :]).all()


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


@pytest.mark.parametrize(
    "attention",
    [
        Attention(element="f32", head=256, queries=2048, keys=2048),
        Attention(element="f64", head=128, queries=2048, keys=2048),
        Attention(head=256, queries=1, keys=2048),
    ],
    ids=["f32", "f64", "one_query"],
)
def test_other_tiles_fit_the_least_shared_memory(compile_mlir, attention):
    report = compile_mlir(attention.source, "--report", chip="sm_86").stdout
    assert "in 1 kernel(s)" in report and "no spills" in report
