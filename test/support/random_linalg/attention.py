"""Attention, in the spellings that frontends have for it."""

from .body import PRECISION, SMALL, Body, Scalar
from .builder import Builder
from .products import contract
from .program import Size, Tensor
from .views import make_view, spread

# The loops are heads, queries, keys and channels.
_QUERIES, _SCORES, _ROWS = [0, 1, 3], [0, 1, 2], [0, 1]


def _mask_scores(b: Builder, scores: Tensor) -> Tensor:
    """Scales the scores, and may add a bias and hide some by their positions."""
    dims = b.rng.choice([[2], [1, 2], [0, 1, 2]])
    bias = b.argument(tuple(scores.shape[dim] for dim in dims), "f32", is_finite=True)

    def compute(body: Body, values: list[Scalar]) -> list[Scalar]:
        score = body.binary("divf", values[0], 32)
        if b.chance(0.4):
            score = body.binary("addf", score, values[1])
        for _ in range(b.rng.choice([0, 1, 1, 2])):
            query = body.binary("addi", body.index(1), b.rng.choice([0, 0, 1, 40, -3]))
            predicate = b.rng.choice(["sle", "sle", "slt", "sge", "ule", "ne"])
            seen = body.compare(body.index(2), query, predicate)
            hidden = b.rng.choice(["0xFF800000", "0xFF800000", "-1.0e4"])
            score = body.select(seen, score, body.emit(f"arith.constant {hidden} : f32", "f32"))
        return [score]

    outs = [(b.empty(scores.shape, "f32"), range(3))]
    return b.generic(3, [(scores, range(3)), (bias, dims)], outs, compute)[0]


def _reduce_rows(b: Builder, x: Tensor, kind: str, start: str) -> Tensor:
    init = b.fill(b.emit(f"arith.constant {start} : f32"), x.shape[:2], "f32")
    text = f"linalg.reduce {{ arith.{kind} }} ins({x}) outs({init}) dimensions = [2]"
    return b.define(text, init)


def _combine_rows(b: Builder, x: Tensor, statistic: Tensor, kind: str) -> Tensor:
    def compute(body: Body, values: list[Scalar]) -> list[Scalar]:
        if kind == "divf" and b.chance(0.3):
            inverse = body.binary("divf", body.constant(1, "f32"), values[1])
            return [body.binary("mulf", values[0], inverse)]
        return [body.binary(kind, values[0], values[1])]

    outs = [(b.empty(x.shape, "f32"), range(3))]
    return b.generic(3, [(x, range(3)), (statistic, _ROWS)], outs, compute)[0]


def _weigh(b: Builder, scores: Tensor) -> tuple[Tensor, Tensor | None]:
    """The weights, and the sums that they are yet to be divided by."""
    if b.chance(0.3):
        out = b.empty(scores.shape, "f32")
        return b.define(f"linalg.softmax dimension(2) ins({scores}) outs({out}) -> {{}}", out), None
    kind = b.rng.choice(["maximumf", "maxnumf"])
    maximum = _reduce_rows(b, scores, kind, b.rng.choice(["0xFF800000", "0xFF7FFFFF"]))
    shifted = _combine_rows(b, scores, maximum, "subf")
    powers = b.define(f"math.exp {shifted.name} : {{}}", shifted)
    total = b.restate(_reduce_rows(b, powers, "addf", "0.0"), tolerance="atol=0 rtol=1e-4")
    b.side_results += [statistic for statistic in (maximum, total) if b.chance(0.15)]
    return (powers, total) if b.chance(0.4) else (_combine_rows(b, powers, total, "divf"), None)


def attention(b: Builder, _: Tensor) -> Tensor:
    element = b.rng.choice(["f16", "f16", "f16", "bf16", "f32"])
    b.max_elements = max(b.max_elements, 30_000)
    sizes = [b.new_size(3), b.new_size(131), b.new_size(200)]
    if b.chance(0.12):
        # As in decoding.
        b.max_elements = 150_000
        sizes = [b.new_size(2), b.new_size(8), Size.of(b.rng.randint(4097, 4700))]
    sizes.append(Size.of(b.rng.choice([8, 16, 20, 32, 33, 64, 80, 128])))

    def factor(dims: list[int]) -> Tensor:
        return make_view(b, tuple(sizes[dim] for dim in dims), element)

    def zeros(dims: list[int]) -> Tensor:
        return b.fill(b.scalar(0, "f32"), tuple(sizes[dim] for dim in dims), "f32")

    keys = [2, 3] if b.chance(0.25) else [0, 2, 3]
    operands = [factor(_QUERIES), factor(keys), zeros(_SCORES)]
    s = _mask_scores(b, contract(b, 4, operands, [_QUERIES, keys, _SCORES]))
    inexact = len(b.tensors)
    p, total = _weigh(b, s)
    if b.chance(0.2):
        kept = spread(b, b.argument(s.shape[1:], "i1"), s.shape, [0])
        text = f"arith.select {kept.name}, {p.name}, {zeros(_SCORES).name} : {kept.type}, {{}}"
        p = b.define(text, p)
    if b.chance(0.2):
        sizes[3] = b.new_size(300)
    operands = [b.convert(p, element), factor(keys), zeros(_QUERIES)]
    y = contract(b, 4, operands, [_SCORES, keys, _QUERIES])
    y = _combine_rows(b, y, total, "divf") if total else y
    del b.tensors[inexact:-1]
    # Each weight is rounded, before or after the division.
    atol = max(SMALL * 2.0 ** (1 - PRECISION[element]), 1e-4)
    return b.restate(y, tolerance=f"atol={atol:.1e} rtol=0")
