"""Random linalg programs against upstream's lowering. See test/support/random_linalg."""

import pytest

from support import CHIPS
from support.random_linalg import Failure, generate, shrink, trial, try_program


@pytest.mark.parametrize("seed", range(24))
def test_random_program(seed):
    program, chip = generate(seed), CHIPS[seed % len(CHIPS)]
    if failure := try_program(program, chip):
        program, failure = shrink(program, chip, failure)
        pytest.fail(f"{failure.message}\n{program}")


def test_shrinking_leaves_the_op_at_fault(monkeypatch):
    failure = Failure("comparing", "")
    monkeypatch.setattr(
        trial, "try_program", lambda program, _: failure if "tensor.pad" in str(program) else None
    )
    programs = (generate(seed) for seed in range(200))
    program = next(p for p in programs if "tensor.pad" in str(p) and len(p.tensors) > 12)
    smaller, _ = shrink(program, CHIPS[0], failure)
    assert len(smaller.tensors) == 1 and "tensor.pad" in str(smaller)
