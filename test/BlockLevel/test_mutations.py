"""No input crashes a tool: valid kernels are damaged at random, and passes run out of order."""

import random
import re
from contextlib import suppress

import pytest

from support import EXAMPLES_DIR, ToolCrash, ToolError, run_tool
from support.mutations import Mutator
from support.random_blocks import generate
from support.random_kernels import Choices, Recipe
from support.seeds import seeds
from support.tools import CHECKOUT

FILES = [
    *sorted((CHECKOUT / "test" / "Dialect" / "Inputs" / "Stored").glob("*.mlir")),
    *sorted(EXAMPLES_DIR.glob("block-*.mlir")),
    *(EXAMPLES_DIR / name for name in ("inline-dp4a.mlir", "transpose.mlir", "two-layouts.mlir")),
]
PIPELINE = "--fuse-to-cubin=chip=sm_80"
MUTANTS = 40
SEEDS = seeds(quick=4, total=200)


def check_no_crash(texts, *flags):
    """Each text may be refused. They share a process, unless one has to be blamed."""
    try:
        with suppress(ToolError):
            run_tool("fuse-opt", "--split-input-file", *flags, stdin="\n// -----\n".join(texts))
    except ToolCrash as crash:
        if len(texts) == 1:
            pytest.fail(f"fuse-opt {' '.join(flags)} on\n{texts[0]}\n{crash}")
        for text in texts:
            check_no_crash([text], *flags)
        raise


def make_mutants(seed):
    choices, mutator = random.Random(seed), Mutator(seed)
    originals = [path.read_text() for path in FILES]
    originals += [generate(Choices(Recipe(choices.randrange(10**6)))).source for _ in range(6)]
    return [mutator.mutate(choices.choice(originals)) for _ in range(MUTANTS)]


@pytest.mark.parametrize("seed", SEEDS)
def test_mutants_compile_or_are_refused(seed):
    check_no_crash(make_mutants(seed), PIPELINE)


def test_some_mutants_reach_the_end_of_the_pipeline():
    def compiles(text):
        with suppress(ToolError):
            return "gpu.binary" in run_tool("fuse-opt", PIPELINE, stdin=text).stdout

    mutants = make_mutants(0)
    assert any(map(compiles, mutants)) and not all(map(compiles, mutants))


def list_passes():
    text = run_tool("fuse-opt", "--help").stdout
    return sorted(set(re.findall(r"^ +(--(?:convert-)?fuse-[\w-]+)", text, re.M)))


def print_stages(source):
    """The module before the pipeline, and after each of its passes."""
    flags = ["--mlir-print-ir-after-all", "--mlir-print-ir-after-change"]
    flags += ["--mlir-print-ir-module-scope", "--mlir-disable-threading"]
    log = run_tool("fuse-opt", "--fuse-to-cubin", *flags, stdin=source).stderr
    return [source, *re.split(r"// -----// IR Dump .*\n", log)[1:]]


def test_every_pass_takes_or_refuses_the_ir_of_every_stage():
    stages = print_stages((EXAMPLES_DIR / "block-gather-norm.mlir").read_text())
    passes = list_passes()
    assert len(stages) > 10 and "--fuse-schedule" in passes
    for name in passes:
        check_no_crash(stages, name)


def test_passes_in_random_order():
    choices, passes = random.Random(0), list_passes()
    texts = [path.read_text() for path in FILES]
    for _ in range(12):
        check_no_crash(texts, *choices.sample(passes, 4))
