"""Matrix products, convolutions and attention."""

from collections.abc import Sequence

from .body import PRECISION, SMALL, Body, Scalar
from .builder import Builder, affine_map, require
from .program import Size, Tensor, count
from .views import pad_by, permute, spread

_MAX_TERMS = 3_000_000


def _contract(
    b: Builder, loops: int, operands: Sequence[Tensor], dims: Sequence[Sequence[int]]
) -> Tensor:
    x, y, init = operands
    maps = ", ".join(affine_map(loops, each) for each in dims)
    ins = f"ins({x.name}, {y.name} : {x.type}, {y.type})"
    return b.define(f"linalg.contract indexing_maps = [{maps}] {ins} outs({init}) -> {{}}", init)


def _choose_types(b: Builder, x: Tensor, depth: int) -> tuple[Tensor, str]:
    """The first factor, and a type in which sums of `depth` products are exact."""
    if x.element == "i1" or b.chance(0.4):
        x = b.convert(x, b.rng.choice(["f16", "f16", "bf16", "i8"]))
    if x.element not in PRECISION:
        return x, x.element if x.element == "i64" or b.chance(0.15) else "i32"
    fits = (depth + 1) * SMALL**2 <= 2 ** PRECISION[x.element]
    total = x.element if x.element == "f64" or (fits and b.chance(0.3)) else "f32"
    return b.within(x, 2 ** PRECISION[total] / SMALL / (depth + 1)), total


def _make_sums(b: Builder, shape: Sequence[Size], element: str) -> Tensor:
    """Never minus zero, which the zeros that fill out a tile would turn into plus zero."""
    if b.chance(0.6):
        return b.fill(b.scalar(b.rng.choice([0, 0, 0, 2]), element), tuple(shape), element)
    init = b.within(b.operand(tuple(shape), element), SMALL)
    add = "addf" if element in PRECISION else "addi"
    return b.map(init, element, lambda body, value: body.binary(add, value, 0))


def matmul(b: Builder, x: Tensor) -> Tensor:
    require(x.rank)
    order = b.shuffled(range(x.rank)) if b.chance(0.4) else list(range(x.rank))
    depths = order[-2:] if x.rank > 2 and b.chance(0.2) else order[-1:]
    outer = [dim for dim in order if dim not in depths]
    batch = [dim for dim in outer[:-1] if b.chance(0.5)]
    depth = count(x.shape[dim] for dim in depths)
    room = min(_MAX_TERMS // count(x.shape), 2 * b.max_elements * depth // count(x.shape))
    room = min(room, 2 * b.max_elements // count(x.shape[dim] for dim in batch + depths))
    sizes = [*x.shape, b.new_size(room)]
    right, result = [*batch, *depths, x.rank], [*outer, x.rank]
    right, result = (b.shuffled(dims) if b.chance(0.35) else dims for dims in (right, result))

    x, total = _choose_types(b, x, depth)
    y = b.within(b.operand(tuple(sizes[dim] for dim in right), x.element), SMALL)
    init = _make_sums(b, [sizes[dim] for dim in result], total)
    factors = b.rng.sample([(x, list(range(x.rank))), (y, right)], 2)

    def compute(body: Body, values: list[Scalar]) -> list[Scalar]:
        left, other = (body.convert(value, total) for value in values[:2])
        suffix = "f" if total in PRECISION else "i"
        return [body.binary("add" + suffix, values[2], body.binary("mul" + suffix, left, other))]

    if b.chance(0.4):
        (z,) = b.generic(len(sizes), factors, [(init, result)], compute)
    else:
        operands, dims = zip(*factors, (init, result), strict=True)
        z = _contract(b, len(sizes), operands, dims)
    return b.restate(z, (x.bound * depth + 1) * SMALL)


def convolution(b: Builder, x: Tensor) -> Tensor:
    if x.rank != 4:
        x = b.argument(tuple(b.new_size(limit) for limit in (3, 17, 17, 33)))
    name, image, weights = b.rng.choice(
        [
            ("conv_2d_nhwc_hwcf", "nhwc", "hwcf"),
            ("conv_2d_nhwc_fhwc", "nhwc", "fhwc"),
            ("conv_2d_nchw_fchw", "nchw", "fchw"),
            ("depthwise_conv_2d_nhwc_hwc", "nhwc", "hwc"),
        ]
    )
    if b.chance(0.6):
        border = [Size.of(int(dim in "hw")) for dim in image]
        x = pad_by(b, x, border, border, 0)
    sizes = dict(zip(image, x.shape, strict=True))
    window = {dim: Size.of(b.rng.randint(1, 3)) for dim in "hw"}
    window |= {"c": sizes["c"], "f": b.new_size(min(65, _MAX_TERMS // 9 // count(x.shape)))}
    stride, dilation = b.rng.choice([1, 1, 2]), b.rng.choice([1, 1, 2])
    for dim in "hw":
        reach = (window[dim].values[0] - 1) * dilation
        sizes[dim] = b.derive(sizes[dim], stride - 1 - reach, stride)
        require(min(sizes[dim].values) > 0)
    sizes["c"] = window["f" if "f" in weights else "c"]

    depth = count(window[dim] for dim in "hwc")
    x, total = _choose_types(b, x, depth)
    w = b.within(b.operand(tuple(window[dim] for dim in weights), x.element), SMALL)
    init = _make_sums(b, [sizes[dim] for dim in image], total)
    steps = f"strides = dense<{stride}> : tensor<2xi64>"
    steps += f", dilations = dense<{dilation}> : tensor<2xi64>"
    ins = f"ins({x.name}, {w.name} : {x.type}, {w.type})"
    y = b.define(f"linalg.{name} {{{steps}}} {ins} outs({init}) -> {{}}", init)
    return b.restate(y, (x.bound * depth + 1) * SMALL)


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


def attention(b: Builder, _: Tensor) -> Tensor:
    element = b.rng.choice(["f16", "f16", "bf16", "f32"])
    b.max_elements = max(b.max_elements, 20_000)
    # The loops: heads, queries, keys and channels.
    sizes = [b.new_size(3), b.new_size(131), b.new_size(200)]
    sizes.append(Size.of(b.rng.choice([8, 16, 20, 32, 33, 64, 80, 128])))

    def factor(dims: list[int]) -> Tensor:
        stored = b.shuffled(dims) if b.chance(0.4) else dims
        x = b.argument(tuple(sizes[dim] for dim in stored), element, is_finite=True)
        return permute(b, x, [stored.index(dim) for dim in dims])

    def zeros(dims: list[int]) -> Tensor:
        return b.fill(b.scalar(0, "f32"), tuple(sizes[dim] for dim in dims), "f32")

    queries, scores = [0, 1, 3], [0, 1, 2]
    keys = [2, 3] if b.chance(0.25) else [0, 2, 3]
    operands = [factor(queries), factor(keys), zeros(scores)]
    s = _mask_scores(b, _contract(b, 4, operands, [queries, keys, scores]))
    hidden = len(b.tensors)
    p = b.define(f"linalg.softmax dimension(2) ins({s}) outs({zeros(scores)}) -> {{}}", s)
    if b.chance(0.2):
        kept = spread(b, b.argument(s.shape[1:], "i1"), s.shape, [0])
        text = f"arith.select {kept.name}, {p.name}, {zeros(scores).name} : {kept.type}, {{}}"
        p = b.define(text, p)
    p = b.convert(p, element)
    if b.chance(0.2):
        sizes[3] = b.new_size(300)
    y = _contract(b, 4, [p, factor(keys), zeros(queries)], [scores, keys, queries])
    del b.tensors[hidden:-1]
    # Each weight is rounded, before or after the division.
    atol = max(SMALL * 2.0 ** (1 - PRECISION[element]), 1e-4)
    return b.restate(y, tolerance=f"atol={atol:.1e} rtol=0")
