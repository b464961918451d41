"""Chain random steps into a program."""

import re
from collections.abc import Callable

from . import attention, elementwise, products, reductions, views
from .builder import Builder, Inapplicable
from .program import CASES, RandomProgram, Size, Tensor

Step = Callable[[Builder, Tensor], Tensor]

_MOVES: dict[Step, float] = {
    views.transpose: 2,
    views.broadcast: 1.5,
    views.collapse: 2,
    views.expand: 2,
    views.reshape: 0.7,
    views.forget_size: 0.15,
    views.extract_slice: 2,
    views.pad: 1.5,
}
"""These keep a tolerance, and so may follow a softmax."""


def _make_region(b: Builder, x: Tensor) -> str:
    """A region of a few steps, which yields a tensor of the type of `x`."""
    first, tensors, indices = len(b.statements), list(b.tensors), dict(b.indices)
    b.tensors.append(x)
    y = x
    for _ in range(b.rng.randint(0, 2)):
        y = _take_step(b, y, _SHAPE_KEEPERS)
    y = b.convert(y, x.element) if y.shape == x.shape else x
    lines = [*map(str, b.statements[first:]), f"scf.yield {y}"]
    del b.statements[first:]
    b.tensors, b.indices = tensors, indices
    return "{\n  " + "\n".join(lines).replace("\n", "\n  ") + "\n}"


def _make_selector(b: Builder, x: Tensor, choices: int) -> str:
    """An index below `choices`, which the host knows or which comes from an element of `x`."""
    if b.chance(0.4):
        return b.index(Size(tuple(b.rng.randrange(choices) for _ in range(CASES)), is_dynamic=True))
    numbers = b.convert(x if b.chance(0.7) else b.argument(()), "i32")
    index = b.emit(f"arith.index_cast {elementwise.extract(b, numbers)} : i32 to index")
    return b.emit(f"arith.remui {index}, {b.index(Size.of(choices))} : index")


def _branch(b: Builder, x: Tensor) -> Tensor:
    condition = b.emit(f"arith.index_cast {_make_selector(b, x, 2)} : index to i1")
    text = f"scf.if {condition} -> {{}} {_make_region(b, x)} else {_make_region(b, x)}"
    return b.define(text, Tensor("", x.shape, x.element))


def _switch(b: Builder, x: Tensor) -> Tensor:
    text = f"scf.index_switch {_make_selector(b, x, 3)} -> {{}}"
    for label in ("case 2", "case 0", "default"):
        text += f" {label} {_make_region(b, x)}"
    chosen = b.define(text, Tensor("", x.shape, x.element))
    # Upstream's bufferization misses that the result may be a tensor that is read later, and would
    # let the next op overwrite it.
    copy = f"bufferization.alloc_tensor() copy({chosen.name}) : {{}}"
    b.tensors[:] = [tensor for tensor in b.tensors if tensor is not chosen]
    return b.define(copy, Tensor("", x.shape, x.element))


def _loop(b: Builder, x: Tensor) -> Tensor:
    zero, one, steps = b.index(Size.of(0)), b.index(Size.of(1)), _make_selector(b, x, 4)
    now = Tensor(next(b.names), x.shape, x.element)
    text = f"scf.for {next(b.names)} = {zero} to {steps} step {one}"
    text += f" iter_args({now.name} = {x.name}) -> {{}} {_make_region(b, now)}"
    return b.define(text, now)


_SHAPE_KEEPERS: dict[Step, float] = {
    elementwise.generic: 5,
    elementwise.arith_on_tensors: 2,
    reductions.normalise: 2,
    views.insert_slice: 1.2,
}
_STEPS: dict[Step, float] = {
    **_MOVES,
    **_SHAPE_KEEPERS,
    elementwise.gather: 1.5,
    elementwise.scalar_from_tensor: 0.5,
    views.concat: 1.5,
    views.broadcast_at_run_time: 1,
    reductions.reduce: 3,
    reductions.reduce_tall_columns: 1,
    reductions.treat_short_columns: 1,
    reductions.reduce_few_long_lines: 1,
    reductions.reduce_with_body: 0.7,
    reductions.argmax: 1,
    reductions.pool: 0.7,
    reductions.softmax: 0.5,
    products.matmul: 3,
    products.convolution: 0.7,
    attention.attention: 0.8,
    _branch: 0.4,
    _switch: 0.15,
    _loop: 0.4,
}


def _take_step(b: Builder, x: Tensor, steps: dict[Step, float]) -> Tensor:
    for step in b.rng.choices(list(steps), list(steps.values()), k=8):
        before = list(b.statements), list(b.tensors), dict(b.indices), list(b.side_results)
        try:
            return step(b, x)
        except Inapplicable:
            b.statements, b.tensors, b.indices, b.side_results = before
    return x


def generate(seed: int) -> RandomProgram:
    b = Builder(seed)
    rank = b.rng.choice([1, 2, 2, 2, 3, 3, 3, 4, 4, 5])
    is_long = b.max_elements >= 20_000 and b.chance(0.3)
    x = b.argument(b.new_long_rows() if is_long else b.new_shape(rank))
    made = [x]
    for _ in range(b.rng.randint(2, 9)):
        x = b.rng.choice(made) if b.chance(0.25) else x
        x = _take_step(b, x, _STEPS if x.tolerance == "exact" else _MOVES)
        made.append(x)

    used = {name for statement in b.statements for name in re.findall(r"%\w+", statement.text)}
    results = [t for t in dict.fromkeys(made) if t.name not in used or t == x or b.chance(0.1)]
    results += b.side_results
    cases = tuple(range(CASES))
    parts = (tuple(b.arguments), tuple(b.statements), tuple(b.tensors), tuple(results))
    return RandomProgram(*parts, cases, donates=b.chance(0.4)).pruned()
