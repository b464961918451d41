"""Random tile kernels give numpy's values, whatever layouts are pinned in them."""

import pytest

from support import CHIPS, assert_same
from support.random_kernels import Choices, Recipe
from support.random_tiles import Chain
from support.seeds import seeds
from support.tile_kernels import run_kernels

BATCHES = seeds(quick=6, total=150)


@pytest.mark.parametrize("batch", BATCHES)
def test_random_chains(compile_mlir, batch):
    chains = [Chain(Choices(Recipe(seed))) for seed in range(6 * batch, 6 * batch + 6)]
    outcomes = run_kernels(compile_mlir, [c.kernel for c in chains], CHIPS[batch % len(CHIPS)])
    for chain, outcome in zip(chains, outcomes, strict=True):
        for got, expected in zip(outcome.buffers.values(), chain.expected, strict=True):
            assert_same(got, expected)
