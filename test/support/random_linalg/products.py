"""Matrix products and convolutions."""

from collections.abc import Sequence

from .body import PRECISION, SMALL, Body, Scalar
from .builder import Access, Builder, affine_map, require
from .program import Shape, Size, Tensor, count
from .views import make_view, pad_by

_MAX_TERMS = 3_000_000


def contract(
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


def _unpack(b: Builder, shape: Shape, element: str) -> Tensor:
    """Small numbers from fields of 32-bit words, each times the scale of its group."""
    bits, axis, scaled = b.rng.choice([2, 4, 8]), *b.rng.choices(range(len(shape)), k=2)
    require(all(min(size.values) > 0 for size in shape))

    def divide(along: int, by: int, element: str) -> Access:
        sizes = (b.derive(n, by - 1, by) if dim == along else n for dim, n in enumerate(shape))
        dims = [f"d{dim} floordiv {by}" if dim == along else dim for dim in range(len(shape))]
        return b.argument(tuple(sizes), element, is_finite=True), dims

    def compute(body: Body, values: list[Scalar]) -> list[Scalar]:
        place = body.convert(body.binary("remui", body.index(axis), 32 // bits), "i32")
        shifted = body.binary("shrui", values[0], body.binary("muli", place, bits))
        field = body.binary("subi", body.binary("andi", shifted, 2**bits - 1), 2 ** (bits - 1))
        bound = 2 ** (bits - 1)
        return [body.binary("mulf", body.cast("sitofp", field, element, bound), values[1])]

    ins = [divide(axis, 32 // bits, "i32"), divide(scaled, b.rng.choice([1, 8, 32, 128]), element)]
    return b.generic(len(shape), ins, [(b.empty(shape, element), range(len(shape)))], compute)[0]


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
    shape = tuple(sizes[dim] for dim in right)
    if x.element in PRECISION and b.chance(0.2):
        y = _unpack(b, shape, x.element)
    else:
        y = make_view(b, shape, x.element) if b.chance(0.4) else b.operand(shape, x.element)
    if total in PRECISION:
        y = b.within(y, 2 ** PRECISION[total] / max(x.bound, 1) / (depth + 1))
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
        z = contract(b, len(sizes), operands, dims)
    return b.restate(z, x.bound * y.bound * depth + SMALL)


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
