"""Whatever verifies must compile and give the right values."""

import pytest

from support import CHIPS
from support.random_blocks import generate
from support.random_kernels import Choices, Recipe, shrink, try_case
from support.seeds import seeds

QUICK = 16
SEEDS = seeds(quick=QUICK, total=1000)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_kernel(seed):
    assert try_case(generate(Choices(Recipe(seed))), CHIPS[seed % len(CHIPS)]) is None


def test_shrinking_keeps_the_fault_and_little_else():
    def has_fault(case):
        return "arith.xori" in case.source

    cases = {recipe: generate(Choices(recipe)) for recipe in map(Recipe, range(QUICK))}
    recipe = max(filter(lambda r: has_fault(cases[r]), cases), key=lambda r: len(cases[r].source))
    small = shrink(generate, recipe, has_fault)
    assert has_fault(small) and len(small.source) < len(cases[recipe].source) / 2
    assert try_case(small, CHIPS[0]) is None
