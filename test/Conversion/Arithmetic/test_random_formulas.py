"""Short chains of exact ops and constants, which optimisers rewrite, on the values that tell."""

import random

import numpy as np
import pytest

from support import DTYPES, assert_same
from support.elementwise import Formula, compile_formulas
from support.exact_ops import BINARY, UNARY, compare
from support.floats import FLOAT_TYPES, get_limits, round_once, to_exact

SEEDS = [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 30))]
CONSTANTS = [0.0, 0.0, 0.0, -0.0, -0.0, 1.0, 1.0, -1.0, 2.0, 0.5, np.inf, -np.inf]
# The sign of a NaN is not kept, and `copysign` would show it.
CHAINED = [op for op in BINARY if op != "math.copysign"]


class Chain:
    """Ops that start from one input, and the value of each."""

    def __init__(self, draw, element, inputs):
        self.draw, self.element = draw, element
        self.values = dict(inputs)
        self.ops = []
        self.last = next(iter(inputs))

    def define(self, op, value):
        name = f"%t{len(self.ops)}"
        self.ops.append(f"{name} = {op}")
        self.values[name] = round_once(to_exact(value), self.element).astype("f8")
        return name

    def pick_operand(self):
        if self.draw.random() < 0.4:
            return self.draw.choice(list(self.values))
        value = self.draw.choice(CONSTANTS)
        typed = np.array(value, DTYPES[self.element])
        bits = int(typed.view(f"u{typed.itemsize}"))
        constant = np.full_like(self.values[self.last], value)
        return self.define(f"arith.constant 0x{bits:X} : {self.element}", constant)

    def add_unary(self):
        op = self.draw.choice(list(UNARY))
        return self.define(f"{op} {self.last} : {self.element}", UNARY[op](self.values[self.last]))

    def add_binary(self):
        op = self.draw.choice(CHAINED)
        a, b = self.draw.sample([self.last, self.pick_operand()], 2)
        value = BINARY[op](self.values[a], self.values[b])
        return self.define(f"{op} {a}, {b} : {self.element}", value)

    def add_selection(self):
        a, b = self.draw.sample([self.last, self.pick_operand()], 2)
        predicate, holds = self.draw.choice(list(compare(self.values[a], self.values[b]).items()))
        condition = f"%holds{len(self.ops)}"
        self.ops.append(f"{condition} = arith.cmpf {predicate}, {a}, {b} : {self.element}")
        other = b if self.draw.random() < 0.6 else self.pick_operand()
        first, second = self.draw.sample([a, other], 2)
        value = np.where(holds, self.values[first], self.values[second])
        op = f"arith.select {condition}, {first}, {second} : i1, {self.element}"
        return self.define(op, value)

    def grow(self):
        """The formula, and what it must give."""
        steps = [self.add_unary, self.add_binary, self.add_selection]
        for step in self.draw.choices(steps, [1, 4, 5], k=self.draw.randint(1, 3)):
            self.last = step()
        text = ";".join(self.ops).replace(f"{self.last} = ", "")
        return Formula(self.element, text), self.values[self.last].astype(DTYPES[self.element])


@pytest.mark.parametrize("element", FLOAT_TYPES)
@pytest.mark.parametrize("seed", SEEDS)
def test_zeros_infinities_and_nan_survive_rewriting(seed, element, chip, tmp_path):
    draw = random.Random(f"{seed} {element} {chip}")
    tiny = float(get_limits(element).smallest_subnormal)
    values = [0.0, -0.0, 1.0, -1.0, 0.5, -0.25, 3.0, tiny, -tiny, np.inf, -np.inf, np.nan]
    x, y = (grid.ravel() for grid in np.meshgrid(values, values))
    # What several formulas shared, an optimiser would leave alone.
    names = [f"x{number}" for number in range(50)]
    cases = {name: Chain(draw, element, {f"%{name}": x, "%y": y}).grow() for name in names}
    compiled = compile_formulas(
        dict.fromkeys([*names, "y"], element),
        {name: formula for name, (formula, _) in cases.items()},
        tmp_path,
        chip=chip,
        per_thread=1 + seed % 2,
    )
    results = compiled.evaluate(*np.array([x] * len(names) + [y]).astype(DTYPES[element]))
    for name, (formula, expected) in cases.items():
        print(formula.ops)
        assert_same(results[name], expected)
