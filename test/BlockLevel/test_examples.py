"""The block-level examples under docs/, and the code on the page that describes them."""

import re

import numpy as np

from support import EXAMPLES_DIR, assert_close, assert_same
from support.block_kernels import draw

PAGE = (EXAMPLES_DIR.parent / "block-level.md").read_text()


def test_gather_norm(compile_mlir, chip, rng):
    table, tokens = draw(rng, [1000, 256], "f16"), rng.integers(0, 1000, (37, 1), np.int32)
    x = table[tokens[:, 0]].astype(np.float64)
    expected = x / np.sqrt((x * x).mean(axis=1, keepdims=True) + 0.25)
    program = compile_mlir(EXAMPLES_DIR / "block-gather-norm.mlir", chip=chip)
    run = program.run(table, tokens, np.float32(0.25))
    assert_close(run.result, expected.astype(np.float16))
    assert len(run.launches) == 1


def test_nhwc_bias(compile_mlir, chip, rng):
    images, bias = draw(rng, [8, 14, 14, 64], "f32"), draw(rng, [64, 1, 1], "f32")
    run = compile_mlir(EXAMPLES_DIR / "block-nhwc-bias.mlir", chip=chip).run(images, bias)
    assert_same(run.results[0], np.maximum(images + bias.ravel(), 0))
    assert run.total("global_store_sectors") * 32 == images.nbytes


def test_the_pages_first_program(compile_mlir, rng):
    x = draw(rng, [5, 512], "f32")
    program = compile_mlir(re.search(r"```mlir\n(.*?)```", PAGE, re.S)[1])
    assert_same(program.run(x).result, x - x.max(axis=1, keepdims=True))
