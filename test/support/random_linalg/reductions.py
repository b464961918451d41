"""Steps that reduce."""

import math

from .body import INTEGER_OPS, PRECISION, SMALL, Body, Scalar
from .builder import Builder, require
from .elementwise import generic, mix_all, side_input
from .program import Shape, Size, Tensor, count
from .views import make_view, spread


def _choose_kept(b: Builder, x: Tensor) -> list[int]:
    require(x.rank)
    reduced = {x.rank - 1} if b.chance(0.35) else {b.rng.randrange(x.rank)}
    reduced |= {dim for dim in range(x.rank) if b.chance(0.2)}
    return [dim for dim in range(x.rank) if dim not in reduced]


def _make_init(b: Builder, shape: Shape, element: str) -> Tensor:
    if b.chance(0.3):
        return b.within(b.operand(shape, element), SMALL)
    return b.fill(b.scalar(b.rng.choice([0, 0, 1, -3]), element), shape, element, SMALL)


def _get_sign(body: Body, value: Scalar) -> Scalar:
    one, minus_one = (body.constant(n, value.element) for n in (1, -1))
    return body.select(body.compare(value, one), one, minus_one)


def _choose_kind(b: Builder, x: Tensor, terms: int) -> tuple[str, Tensor, float]:
    """A combiner, an operand for which it is exact in any order, and the bound of the result."""
    if x.element not in PRECISION:
        return b.rng.choice(["addi", "addi", *INTEGER_OPS]), x, math.inf
    if b.chance(0.3):
        return b.rng.choice(["maximumf", "minimumf"]), x, max(x.bound, SMALL)
    if b.chance(0.1):
        # The CPU may return either zero from these.
        x = b.map(x, x.element, lambda body, value: body.binary("addf", value, 0))
        return b.rng.choice(["maxnumf", "minnumf"]), x, max(x.bound, SMALL)
    if b.chance(0.05):
        return "mulf", b.map(x, x.element, _get_sign), SMALL
    if (terms + 1) * SMALL > 2 ** PRECISION[x.element]:
        x = b.convert(x, "f32")
    x = b.within(x, 2 ** PRECISION[x.element] / (terms + 1))
    return b.rng.choice(["addf"] * 5 + ["subf"]), x, x.bound * terms + SMALL


def _make_init_for(b: Builder, kind: str, shape: Shape, element: str) -> Tensor:
    if kind.endswith("numf"):
        return b.fill(b.scalar(b.rng.choice([0, 2, -3]), element), shape, element, SMALL)
    return _make_init(b, shape, element)


def _reduce_to(b: Builder, x: Tensor, kept: list[int]) -> Tensor:
    terms = count(size for dim, size in enumerate(x.shape) if dim not in kept)
    kind, x, bound = _choose_kind(b, x, terms)
    init = _make_init_for(b, kind, tuple(x.shape[dim] for dim in kept), x.element)
    (y,) = b.generic(
        x.rank,
        [(x, range(x.rank))],
        [(init, kept)],
        lambda body, values: [body.binary(kind, values[1], values[0])],
    )
    return b.restate(y, bound)


def reduce(b: Builder, x: Tensor) -> Tensor:
    kept = _choose_kept(b, x)
    return _reduce_to(b, x, b.shuffled(kept) if b.chance(0.15) else kept)


def reduce_tall_columns(b: Builder, x: Tensor) -> Tensor:
    """Many long rows of any length, which the usual sizes seldom give."""
    require(b.max_elements >= 20_000)
    draw = b.size_between
    rows = [draw(60, 140)] if b.chance(0.8) else [draw(7, 12), draw(8, 11)]
    longest = min(3 * b.max_elements // count(rows), 1300)
    row = [draw(250, longest)] if b.chance(0.8) else [draw(3, 5), draw(80, longest // 5)]
    batch = [draw(2, 3)] if b.chance(0.3) else []
    shape = (*batch, *rows, *row)
    x = make_view(b, shape, x.element) if b.chance(0.4) else b.argument(shape, x.element)
    if b.chance(0.5):
        x = generic(b, x)
        require(x.shape == shape)
        b.side_results += [x] * b.chance(0.4)
    return _reduce_to(b, x, [*range(len(batch)), *range(len(batch + rows), x.rank)])


def _normalise_to(b: Builder, x: Tensor, kept: list[int]) -> Tensor:
    """Each element meets a statistic of its row, once or twice over."""
    for _ in range(b.rng.randint(1, 2)):
        statistic = _reduce_to(b, x, kept)
        dims = range(x.rank)
        if b.chance(0.5):
            added = [dim for dim in dims if dim not in kept]
            ins = [(x, list(dims)), (spread(b, statistic, x.shape, added), list(dims))]
        else:
            ins = [(x, list(dims)), (statistic, kept)]
        outs = [(b.empty(x.shape, x.element), dims)]
        (x,) = b.generic(x.rank, ins, outs, lambda body, v: [body.mix(v[0], v[1])])
    return x


def normalise(b: Builder, x: Tensor) -> Tensor:
    return _normalise_to(b, x, _choose_kept(b, x))


def treat_short_columns(b: Builder, x: Tensor) -> Tensor:
    """A few long rows of any length, often in batches, reduced or normalised."""
    require(b.max_elements >= 20_000)
    batch = [b.size_between(1, 4) for _ in range(b.rng.choice([0, 1, 1, 2]))]
    rows = b.size_between(1, 8) if b.chance(0.7) else b.size_between(9, 40)
    longest = min(3 * b.max_elements // count([*batch, rows]), 1300)
    shape = (*batch, rows, b.size_between(longest // 5, longest))
    x = make_view(b, shape, x.element) if b.chance(0.3) else b.argument(shape, x.element)
    if b.chance(0.4):
        x = generic(b, x)
        require(x.shape == shape)
    treat = _normalise_to if b.chance(0.6) else _reduce_to
    return treat(b, x, [*range(len(batch)), x.rank - 1])


def reduce_with_body(b: Builder, x: Tensor) -> Tensor:
    """Two integer reductions in one op, of which the first may depend on the order."""
    kept = _choose_kept(b, x)
    ins = [(x, range(x.rank)), side_input(b, x)]
    shape = tuple(x.shape[dim] for dim in kept)
    outs = [(_make_init(b, shape, element), kept) for element in ("i32", "i64")]

    def compute(body: Body, values: list[Scalar]) -> list[Scalar]:
        value = mix_all(b, body, values[:2], x.rank)
        first = body.binary("muli", values[2], 3) if b.chance(0.4) else values[2]
        return [
            body.binary(b.rng.choice(INTEGER_OPS), total, body.convert(value, total.element))
            for total in (first, values[3])
        ]

    return b.rng.choice(b.generic(x.rank, ins, outs, compute))


def _argmax_to(b: Builder, x: Tensor, kept: list[int]) -> Tensor:
    axis = b.rng.choice([dim for dim in range(x.rank) if dim not in kept])
    shape = tuple(x.shape[dim] for dim in kept)
    inits = [_make_init(b, shape, element) for element in (x.element, b.rng.choice(["i32", "i64"]))]
    is_float = x.element in PRECISION
    predicate = b.rng.choice(["ogt", "oge", "olt", "ugt"] if is_float else ["sgt", "sle", "ugt"])

    def compute(body: Body, values: list[Scalar]) -> list[Scalar]:
        value, best, place = values
        here = body.convert(body.index(axis), place.element)
        wins = body.compare(value, best, predicate)
        if b.chance(0.3):
            ties = body.compare(value, best, "oeq" if is_float else "eq")
            is_first = body.binary("andi", ties, body.compare(here, place, "slt"))
            wins = body.binary("ori", wins, is_first)
        if is_float and b.chance(0.4):
            return [body.binary("maximumf", value, best), body.select(wins, here, place)]
        return [body.select(wins, value, best), body.select(wins, here, place)]

    outs = [(init, kept) for init in inits]
    return b.generic(x.rank, [(x, range(x.rank))], outs, compute)[b.chance(0.8)]


def argmax(b: Builder, x: Tensor) -> Tensor:
    return _argmax_to(b, x, _choose_kept(b, x))


def reduce_few_long_lines(b: Builder, x: Tensor) -> Tensor:
    """Long enough to be split, and perhaps reduced again as copies of the result."""
    require(b.max_elements >= 20_000)
    draw = b.size_between
    along_rows = b.chance(0.5)
    shape = (draw(1, 2), draw(60_000, 70_000)) if along_rows else (draw(1900, 2500), draw(28, 44))
    kept, added = ([0], [1]) if along_rows else ([1], [0])
    x = b.argument(shape, x.element)
    if b.chance(0.4):
        x = generic(b, x)
        require(x.shape == shape)
        b.side_results += [x] * b.chance(0.4)
    y = b.rng.choice([_argmax_to, _reduce_to])(b, x, kept)
    if b.chance(0.5):
        b.side_results.append(y)
        x = spread(b, y, shape, added) if b.chance(0.5) else x
        y = b.rng.choice([_argmax_to, _reduce_to])(b, x, kept)
    return y


def pool(b: Builder, x: Tensor) -> Tensor:
    require(x.rank)
    shape: list[Size] = list(x.shape)
    dims: list[int | str] = list(range(x.rank))
    window: list[Size] = []
    for axis in sorted(b.rng.sample(range(x.rank), min(x.rank, b.rng.randint(1, 2)))):
        length, stride, dilation = b.rng.randint(1, 4), b.rng.randint(1, 3), b.rng.randint(1, 2)
        shape[axis] = b.derive(shape[axis], stride - 1 - (length - 1) * dilation, stride)
        require(min(shape[axis].values) > 0)
        dims[axis] = f"d{axis} * {stride} + d{x.rank + len(window)} * {dilation}"
        window.append(Size.of(length))
    kind, x, bound = _choose_kind(b, x, count(window))
    loops = x.rank + len(window)
    (y,) = b.generic(
        loops,
        [(x, dims), (b.empty(tuple(window), "f32"), range(x.rank, loops))],
        [(_make_init_for(b, kind, tuple(shape), x.element), range(x.rank))],
        lambda body, values: [body.binary(kind, values[2], values[0])],
    )
    return b.restate(y, bound)


def softmax(b: Builder, x: Tensor) -> Tensor:
    require(x.rank)
    x = b.convert(x, "f32")
    axis = x.rank - 1 if b.chance(0.6) else b.rng.randrange(x.rank)
    out = b.empty(x.shape, "f32")
    y = b.define(f"linalg.softmax dimension({axis}) ins({x}) outs({out}) -> {{}}", x)
    # The CPU adds in order, and may lose half an ulp at each term.
    return b.restate(y, tolerance=f"atol=1e-30 rtol={1e-5 + count([x.shape[axis]]) * 2**-24:.1e}")
