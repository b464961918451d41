"""A row of odd length costs little more for each element than the next round one."""

import numpy as np
import pytest

from Schedule.odd_sizes import TARGET, compare_odd_with_round
from support import DTYPES, assert_close

PRELUDE = """
    %c0 = arith.constant 0 : index
    %zero = arith.constant 0.0 : {element}
    %biases = linalg.broadcast ins(%bias : !row) outs(%x : !t) dimensions = [0]
"""
BODIES = {
    "bias": """
    %biased = arith.addf %x, %biases : !t
    %y = math.tanh %biased : !t""",
    "softmax": "%y = linalg.softmax dimension(1) ins(%x : !t) outs(%x : !t) -> !t",
    "norm": """
    %rows = tensor.dim %x, %c0 : !t
    %zeros = tensor.splat %zero[%rows] : tensor<?x{element}>
    %squares = arith.mulf %x, %x : !t
    %sums = linalg.reduce {{ arith.addf }} ins(%squares : !t)
        outs(%zeros : tensor<?x{element}>) dimensions = [1]
    %scales = math.rsqrt %sums : tensor<?x{element}>
    %all = linalg.broadcast ins(%scales : tensor<?x{element}>) outs(%x : !t) dimensions = [1]
    %unit = arith.mulf %x, %all : !t
    %y = arith.mulf %unit, %biases : !t""",
}
REFERENCES = {
    "bias": lambda x: np.tanh(x + x[0]),
    "softmax": lambda x: np.exp(x) / np.exp(x).sum(axis=1, keepdims=True),
    "norm": lambda x: x / np.sqrt((x * x).sum(axis=1, keepdims=True)) * x[0],
}
ROWS = 32


def write_program(kind, columns, element):
    return f"""
    !t = tensor<?x{columns}x{element}>
    !row = tensor<{columns}x{element}>
    func.func @main(%x: !t, %bias: !row) -> !t {{
      {(PRELUDE + BODIES[kind]).format(element=element)}
      return %y : !t
    }}"""


@pytest.mark.parametrize("is_dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("element", ["f32", "f16"])
@pytest.mark.parametrize("kind", BODIES)
def test_instructions_for_each_element(compile_mlir, rng, kind, element, is_dynamic):
    any_size = compile_mlir(write_program(kind, "?", element)) if is_dynamic else None

    def measure(columns):
        program = any_size or compile_mlir(write_program(kind, columns, element))
        x = rng.normal(size=(ROWS, columns)).astype(DTYPES[element])
        run = program.run(x, x[0])
        assert_close(run.result, REFERENCES[kind](x.astype("f8")).astype(x.dtype))
        return run.total("warp_instructions")

    if is_dynamic:
        for columns in (1, 2, 3, 9, 31, 33, 257, 9001):
            measure(columns)
    assert compare_odd_with_round(measure) <= TARGET
