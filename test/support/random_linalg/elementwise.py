"""Steps that compute each element on its own."""

from dataclasses import replace

from .body import ELEMENTS, FLOAT_OPS, INTEGER_OPS, PRECISION, Body, Scalar, bound_of
from .builder import Access, Builder, require
from .program import Size, Tensor, count


def _repeat_along(b: Builder, size: Size, dim: int) -> tuple[Size, str]:
    """A dimension whose elements serve groups of a loop's iterations, or take turns."""
    by, offset = b.rng.choice([2, 3, 4, 4, 8, 16]), b.rng.choice([0, 0, 1, 3])
    if b.chance(0.4):
        return Size.of(by), f"(d{dim} + {offset}) mod {by}"
    return b.derive(size, offset + by - 1, by), f"(d{dim} + {offset}) floordiv {by}"


def side_input(b: Builder, x: Tensor) -> Access:
    """An operand for a loop nest over `x`, which may be broadcast, repeated or transposed."""
    dims = [dim for dim in range(x.rank) if b.chance(0.7)]
    if b.chance(0.2):
        dims = b.shuffled(dims)
    element = x.element if b.chance(0.6) else ""
    if b.chance(0.1):
        shape = tuple(size if dim in dims else Size.of(1) for dim, size in enumerate(x.shape))
        return b.operand(shape, element), [dim if dim in dims else "0" for dim in range(x.rank)]
    if dims and b.chance(0.15) and all(min(size.values) > 0 for size in x.shape):
        pairs = [
            _repeat_along(b, x.shape[dim], dim) if b.chance(0.6) else (x.shape[dim], f"d{dim}")
            for dim in dims
        ]
        return b.operand(tuple(size for size, _ in pairs), element), [at for _, at in pairs]
    return b.operand(tuple(x.shape[dim] for dim in dims), element), dims


def mix_all(b: Builder, body: Body, values: list[Scalar], loops: int) -> Scalar:
    total = values[0]
    for value in values[1:]:
        total = body.mix(total, value)
    if loops and b.chance(0.15):
        total = body.mix(total, body.index(b.rng.randrange(loops)))
    if loops > 1 and b.chance(0.1):
        i, j = map(body.index, b.rng.sample(range(loops), 2))
        total = body.select(body.compare(i, j), total, body.constant(0, total.element))
    return total


def generic(b: Builder, x: Tensor) -> Tensor:
    ins = [(x, range(x.rank)), *(side_input(b, x) for _ in range(b.rng.randrange(3)))]
    order = b.shuffled(range(x.rank)) if b.chance(0.15) else list(range(x.rank))
    shape = tuple(x.shape[dim] for dim in order)
    elements = [x.element if b.chance(0.7) else b.rng.choice(ELEMENTS)]
    elements += [b.rng.choice(ELEMENTS)] * b.chance(0.15)
    reads_out = b.chance(0.15)
    outs = [((b.operand if reads_out else b.empty)(shape, element), order) for element in elements]

    def compute(body: Body, values: list[Scalar]) -> list[Scalar]:
        values = values if reads_out else values[: len(ins)]
        return [body.convert(mix_all(b, body, values, x.rank), element) for element in elements]

    return b.generic(x.rank, ins, outs, compute)[0]


def arith_on_tensors(b: Builder, x: Tensor) -> Tensor:
    y = b.operand(x.shape, x.element)
    op = b.rng.choice(FLOAT_OPS if x.element in PRECISION else INTEGER_OPS)
    like = replace(x, bound=bound_of(op, x.bound, y.bound))
    return b.define(f"arith.{op} {x.name}, {y.name} : {{}}", like)


def extract(b: Builder, x: Tensor) -> str:
    require(all(min(size.values) > 0 for size in x.shape))
    at = ", ".join(b.index(b.derive(size, -1, b.rng.randint(1, 3))) for size in x.shape)
    return b.emit(f"tensor.extract {x.name}[{at}] : {x.type}")


def scalar_from_tensor(b: Builder, x: Tensor) -> Tensor:
    scalar = extract(b, x)
    y = b.rng.choice([t for t in b.tensors if t.tolerance == "exact"])
    if y.element == x.element and all(min(size.values) > 0 for size in y.shape) and b.chance(0.5):
        at = ", ".join(b.index(b.derive(size, -1, 2)) for size in y.shape)
        like = replace(y, bound=max(x.bound, y.bound))
        return b.define(f"tensor.insert {scalar} into {y.name}[{at}] : {{}}", like)
    captured = Scalar(scalar, x.element, x.bound)
    return b.map(y, y.element, lambda body, value: body.mix(value, captured))


def gather(b: Builder, x: Tensor) -> Tensor:
    """Along one axis: by a tensor of indices, reversed, or rotated."""
    require(x.rank)
    axis = b.rng.randrange(x.rank)
    require(min(x.shape[axis].values) > 0)
    length = Scalar(b.index(x.shape[axis]), "index")
    shape = list(x.shape)
    ins: list[Access] = []
    if b.chance(0.6):
        shape[axis] = b.new_size(b.max_elements * max(x.shape[axis].values) // count(x.shape))
        dims = [dim for dim in range(x.rank) if dim == axis or b.chance(0.25)]
        ins = [(b.operand(tuple(shape[dim] for dim in dims), b.rng.choice(["i32", "i64"])), dims)]

    def compute(body: Body, values: list[Scalar]) -> list[Scalar]:
        at = [body.index(dim) for dim in range(x.rank)]
        if ins:
            at[axis] = body.binary("remui", body.convert(values[0], "index"), length)
        elif b.chance(0.5):
            at[axis] = body.binary("subi", body.binary("subi", length, 1), at[axis])
        else:
            moved = body.binary("muli", at[axis], b.rng.randint(1, 3))
            at[axis] = body.binary("remsi", body.binary("addi", moved, b.rng.randrange(9)), length)
        if b.chance(0.3):
            is_inside = body.compare(at[axis], length, "ult")
            body.lines.append(f'cf.assert {is_inside.name}, "out of range"')
        text = f"tensor.extract {x.name}[{', '.join(index.name for index in at)}] : {x.type}"
        return [body.emit(text, x.element, x.bound)]

    return b.generic(x.rank, ins, [(b.empty(tuple(shape), x.element), range(x.rank))], compute)[0]
