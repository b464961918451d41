"""Whatever verifies must compile and give the right values."""

import pytest

from support import CHIPS, assert_same
from support.random_blocks import RandomKernel

QUICK = range(12)
SEEDS = [s if s in QUICK else pytest.param(s, marks=pytest.mark.slow) for s in range(1000)]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_kernel(compile_kernels, seed):
    kernel = RandomKernel(seed)
    kernels = compile_kernels(kernel.source, chip=CHIPS[seed % len(CHIPS)])
    run = kernels.run(kernel.inputs, kernel.expected, *kernel.sizes)
    for got, expected in zip(run.results, kernel.expected, strict=True):
        assert_same(got, expected)
