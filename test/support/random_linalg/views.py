"""Steps that only move elements."""

import itertools
from dataclasses import replace

from .body import Body, Scalar
from .builder import Builder, require
from .program import CASES, Shape, Size, Tensor, count, product


def permute(b: Builder, x: Tensor, order: list[int]) -> Tensor:
    if order == sorted(order):
        return x
    out = b.empty(tuple(x.shape[dim] for dim in order), x.element)
    return b.define(f"linalg.transpose ins({x}) outs({out}) permutation = {order}", x, out.shape)


def transpose(b: Builder, x: Tensor) -> Tensor:
    order = b.shuffled(range(x.rank))
    require(order != sorted(order))
    return permute(b, x, order)


def spread(b: Builder, x: Tensor, shape: Shape, added: list[int]) -> Tensor:
    out = b.empty(shape, x.element)
    return b.define(f"linalg.broadcast ins({x}) outs({out}) dimensions = {added}", x, shape)


def broadcast(b: Builder, x: Tensor) -> Tensor:
    axis = b.rng.randint(0, x.rank)
    size = b.new_size(2 * b.max_elements // count(x.shape))
    return spread(b, x, (*x.shape[:axis], size, *x.shape[axis:]), [axis])


def broadcast_at_run_time(b: Builder, x: Tensor) -> Tensor:
    """As torch-mlir writes it: a size of 1 is found by a test in the body."""
    require(any(size.is_dynamic for size in x.shape))
    shape = tuple(
        size.map(lambda n: b.rng.randint(1, 9) if n == 1 else n) if size.is_dynamic else size
        for size in x.shape
    )
    zero, one = b.index(Size.of(0)), b.index(Size.of(1))
    # A size may be the very one that the result has, or only equal to it.
    sizes = [b.index(size) for size in x.shape]

    def find_place(body: Body, dim: int) -> str:
        place = body.emit(f"linalg.index {dim} : index", "index").name
        is_one = body.emit(f"arith.cmpi eq, {sizes[dim]}, {one} : index", "i1").name
        return body.emit(f"arith.select {is_one}, {zero}, {place} : index", "index").name

    def read(body: Body, _: list[Scalar]) -> list[Scalar]:
        places = ", ".join(find_place(body, dim) for dim in range(x.rank))
        return [body.emit(f"tensor.extract {x.name}[{places}] : {x.type}", x.element, x.bound)]

    return b.generic(x.rank, [], [(b.empty(shape, x.element), range(x.rank))], read)[0]


def collapse(b: Builder, x: Tensor) -> Tensor:
    require(x.rank > 1)
    require(Size.of(0) not in x.shape or not any(size.is_dynamic for size in x.shape))
    cuts = [0, *sorted(b.rng.sample(range(1, x.rank), b.rng.randrange(x.rank - 1))), x.rank]
    groups = [list(range(begin, end)) for begin, end in itertools.pairwise(cuts)]
    shape = tuple(product(x.shape[dim] for dim in group) for group in groups)
    return b.define(f"tensor.collapse_shape {x.name} {groups} : {x.type} into {{}}", x, shape)


def _split(b: Builder, size: Size) -> list[Size]:
    factor = b.rng.choice([f for f in range(1, 70) if all(n % f == 0 for n in size.values)])
    return b.rng.sample([Size.of(factor), b.derive(size, 0, factor)], 2)


def expand(b: Builder, x: Tensor) -> Tensor:
    require(x.rank)
    axis = b.rng.randrange(x.rank)
    shape = (*x.shape[:axis], *_split(b, x.shape[axis]), *x.shape[axis + 1 :])
    groups = [[dim, dim + 1] if dim == axis else [dim + (dim > axis)] for dim in range(x.rank)]
    text = f"tensor.expand_shape {x.name} {groups} output_shape {b.mixed(shape)}"
    return b.define(f"{text} : {x.type} into {{}}", x, shape)


def reshape(b: Builder, x: Tensor) -> Tensor:
    require(x.rank)
    shape = tuple(x.shape[dim] for dim in b.shuffled(range(x.rank)))
    if b.chance(0.5):
        shape = (*shape[:-2], *_split(b, product(shape[-2:])))
    listed = f"tensor<{len(shape)}xindex>"
    sizes = b.emit(f"tensor.from_elements {', '.join(map(b.index, shape))} : {listed}")
    return b.define(f"tensor.reshape {x.name}({sizes}) : ({x.type}, {listed}) -> {{}}", x, shape)


def forget_size(b: Builder, x: Tensor) -> Tensor:
    shape = tuple(
        replace(size, is_dynamic=not size.is_dynamic)
        if len(set(size.values)) == 1 and b.chance(0.5)
        else size
        for size in x.shape
    )
    require(shape != x.shape)
    return b.define(f"tensor.cast {x.name} : {x.type} to {{}}", x, shape)


def _choose_window(b: Builder, x: Tensor) -> tuple[str, Shape]:
    """Offsets, sizes and strides within `x`, and the shape that they select."""
    require(x.rank and Size.of(0) not in x.shape)
    offsets, sizes, strides = [], [], []
    for size in x.shape:
        least = min(size.values)
        offset, length, stride = Size.of(0), size, 1
        if least > 0 and b.chance(0.6):
            first = b.rng.choice([0, 1, 4, 8, least // 2, b.rng.randrange(least)]) % least
            offset, stride = Size.of(first), b.rng.choice([1, 1, 1, 2, 3])
            if b.chance(0.1 + b.dynamic_share / 2):
                offset = Size(tuple(b.rng.randint(0, first) for _ in range(CASES)), True)
            spare = b.rng.choice([0, 0, b.rng.randrange(least - first)])
            length = b.derive(size, stride - 1 - first - spare, stride)
            length = Size.of(1) if b.chance(0.15) else length
        offsets.append(offset)
        sizes.append(length)
        strides.append(stride)
    drops = b.chance(0.5)
    shape = tuple(size for size in sizes if not (drops and size == Size.of(1)))
    return f"{b.mixed(offsets)} {b.mixed(sizes)} {strides}", shape


def extract_slice(b: Builder, x: Tensor) -> Tensor:
    window, shape = _choose_window(b, x)
    return b.define(f"tensor.extract_slice {x.name}{window} : {x.type} to {{}}", x, shape)


def insert_slice(b: Builder, x: Tensor) -> Tensor:
    window, shape = _choose_window(b, x)
    piece = b.operand(shape, x.element)
    text = f"tensor.insert_slice {piece.name} into {x.name}{window} : {piece.type} into {{}}"
    return b.define(text, replace(x, bound=max(x.bound, piece.bound)))


def pad_by(b: Builder, x: Tensor, lows: list[Size], highs: list[Size], value: int) -> Tensor:
    shape = tuple(
        size.map(lambda *parts: sum(parts), low, high)
        for size, low, high in zip(x.shape, lows, highs, strict=True)
    )
    # Upstream cannot take a view of a buffer that is statically empty.
    require(Size.of(0) not in x.shape)
    at = [Scalar(next(b.names), "index") for _ in shape]
    region = b.body().region(at, "tensor.yield", [Scalar(b.scalar(value, x.element), x.element)])
    text = f"tensor.pad {x.name} low{b.mixed(lows)} high{b.mixed(highs)} {region}"
    return b.define(f"{text} : {x.type} to {{}}", replace(x, bound=max(x.bound, value)), shape)


def pad(b: Builder, x: Tensor) -> Tensor:
    require(x.rank)
    lows, highs = ([b.new_size(8) if b.chance(0.4) else Size.of(0) for _ in x.shape] for _ in "lh")
    return pad_by(b, x, lows, highs, b.rng.choice([0, 0, 3]))


def concat(b: Builder, x: Tensor) -> Tensor:
    require(x.rank)
    axis = b.rng.randrange(x.rank)
    pieces = [x]
    for _ in range(b.rng.choice([1, 1, 2, 4])):
        size = x.shape[axis] if b.chance(0.5) else b.new_size(max(x.shape[axis].values))
        pieces.append(b.operand((*x.shape[:axis], size, *x.shape[axis + 1 :]), x.element))
    # Upstream's lowering refuses to insert into a dimension that is known to be empty.
    require(Size.of(0) not in (size for dim, size in enumerate(x.shape) if dim != axis))
    b.rng.shuffle(pieces)
    total = Size.of(0).map(lambda *parts: sum(parts), *(piece.shape[axis] for piece in pieces))
    names, types = ", ".join(p.name for p in pieces), ", ".join(p.type for p in pieces)
    return b.define(
        f"tensor.concat dim({axis}) {names} : ({types}) -> {{}}",
        replace(x, bound=max(piece.bound for piece in pieces)),
        (*x.shape[:axis], total, *x.shape[axis + 1 :]),
    )


def make_view(b: Builder, shape: Shape, element: str) -> Tensor:
    """Finite numbers in this shape, from new arguments that are laid out in some other way."""

    def argument(size: Size) -> Tensor:
        return b.argument((*shape[:axis], size, *shape[axis + 1 :]), element, is_finite=True)

    axis = b.rng.randrange(len(shape))
    size, step = shape[axis], b.rng.choice([1, 3, 8, 16])
    way = b.rng.choice(["plain", "transposed", "transposed", "sliced", "joined", "padded"])
    if way == "transposed":
        stored = b.shuffled(range(len(shape)))
        x = b.argument(tuple(shape[dim] for dim in stored), element, is_finite=True)
        return permute(b, x, [stored.index(dim) for dim in range(len(shape))])
    if way == "sliced" and min(product(shape).values) > 0:
        x = argument(size.map(lambda n: n + 2 * step))
        offsets = [step * (dim == axis) for dim in range(len(shape))]
        text = f"tensor.extract_slice {x.name}{offsets} {b.mixed(shape)} {[1] * len(shape)}"
        return b.define(f"{text} : {x.type} to {{}}", x, shape)
    # Upstream can neither pad nor join what is statically empty.
    if way == "plain" or min(size.values) <= step or Size.of(0) in shape:
        return argument(size)
    x = argument(size.map(lambda n: n - step))
    if way == "padded":
        border = [Size.of(step * (dim == axis)) for dim in range(len(shape))]
        lows, highs = b.rng.sample([border, [Size.of(0)] * len(shape)], 2)
        return pad_by(b, x, lows, highs, b.rng.choice([0, 0, 1]))
    y = argument(Size.of(step))
    text = f"tensor.concat dim({axis}) {x.name}, {y.name} : ({x.type}, {y.type}) -> {{}}"
    return b.define(text, x, shape)
