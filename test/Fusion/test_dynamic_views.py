"""The broadcasts and views that torch-mlir writes for dynamic sizes fuse like static ones."""

import numpy as np
import pytest

from support import DTYPES, assert_close, assert_same, run_oracle

F16 = DTYPES["f16"]


def write_broadcast(name, type, element):
    """A function that takes the first two sizes of a tensor to `%rows` and `%columns`."""
    last = ", %last" if type.count("?") == 3 else ""
    return f"""
    func.func private @{name}(%x: {type}, %rows: index, %columns: index) -> {type} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %own_columns = tensor.dim %x, %c1 : {type}
      %c2 = arith.constant 2 : index
      %last = tensor.dim %x, %c2 : {type}
      %empty = tensor.empty(%rows, %columns{last}) : {type}
      %y = linalg.generic {{indexing_maps = [affine_map<(i, j, k) -> (i, j, k)>],
          iterator_types = ["parallel", "parallel", "parallel"]}} outs(%empty : {type}) {{
      ^bb0(%unused: {element}):
        %i = linalg.index 0 : index
        %j = linalg.index 1 : index
        %k = linalg.index 2 : index
        %own_rows = tensor.dim %x, %c0 : {type}
        %one_row = arith.cmpi eq, %own_rows, %c1 : index
        %row = arith.select %one_row, %c0, %i : index
        %one_column = arith.cmpi eq, %own_columns, %c1 : index
        %column = arith.select %one_column, %c0, %j : index
        %found = tensor.extract %x[%row, %column, %k] : {type}
        linalg.yield %found : {element}
      }} -> {type}
      return %y : {type}
    }}"""


X = "tensor<?x?x64xf16>"
ATTENTION = f"""
!scores = tensor<?x?x?xf32>
!weights = tensor<?x?x?xf16>
!sums = tensor<?x?x64xf32>
{write_broadcast("expand", X, "f16")}
{write_broadcast("expand_weights", "tensor<?x?x?xf16>", "f16")}
func.func @main(%q: {X}, %k: {X}, %v: {X}) -> tensor<?x?x64xf32> {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %heads = tensor.dim %q, %c0 : {X}
  %rows = tensor.dim %q, %c1 : {X}
  %length = tensor.dim %k, %c1 : {X}
  %keys = call @expand(%k, %heads, %length) : ({X}, index, index) -> {X}
  %values = call @expand(%v, %heads, %length) : ({X}, index, index) -> {X}
  %zeros = tensor.splat %zero[%heads, %rows, %length] : !scores
  %raw = linalg.contract indexing_maps = [affine_map<(h, i, j, d) -> (h, i, d)>,
      affine_map<(h, i, j, d) -> (h, j, d)>, affine_map<(h, i, j, d) -> (h, i, j)>]
      ins(%q, %keys : {X}, {X}) outs(%zeros : !scores) -> !scores

  // A view, whose size might have been -1.
  %others = arith.muli %heads, %length : index
  %all = arith.muli %others, %rows : index
  %rest = arith.divsi %all, %others : index
  %is_inferred = arith.cmpi slt, %rows, %c0 : index
  %chosen = arith.select %is_inferred, %rest, %rows : index
  %shape = tensor.from_elements %heads, %chosen, %length : tensor<3xindex>
  %scores = tensor.reshape %raw(%shape) : (!scores, tensor<3xindex>) -> !scores

  %soft = linalg.softmax dimension(2) ins(%scores : !scores) outs(%scores : !scores) -> !scores
  %narrow = arith.truncf %soft : !scores to !weights
  %weights = call @expand_weights(%narrow, %heads, %chosen) : (!weights, index, index) -> !weights
  %none = tensor.splat %zero[%heads, %chosen] : !sums
  %y = linalg.batch_matmul ins(%weights, %values : !weights, {X}) outs(%none : !sums) -> !sums
  return %y : !sums
}}"""


def test_attention_is_one_launch(compile_mlir, chip, rng):
    program = compile_mlir(ATTENTION, chip=chip)
    for keys, values in [
        ((3, 90), (3, 90)),
        ((1, 90), (3, 90)),
        ((3, 90), (1, 1)),
        ((3, 1), (3, 1)),
    ]:
        inputs = [(rng.normal(size=(*n, 64)) / 4).astype(F16) for n in ((3, 70), keys, values)]
        run = program.run(*inputs)
        # The weights are rounded to 11 bits.
        assert_close(run.result, *run_oracle(ATTENTION, *inputs), atol=5e-4, rtol=0)
        assert len(run.launches) == 1 and run.total("mma_instructions") > 0


def test_attention_takes_warpgroups_where_nothing_is_broadcast(compile_mlir):
    assert "attention by wgmma" in compile_mlir(ATTENTION, "--report", chip="sm_90a").stdout


@pytest.mark.parametrize("last", [1, 8, 13])
def test_a_broadcast_of_any_dimension(compile_mlir, rng, last):
    x = f"tensor<?x?x{last}xf32>"
    program = compile_mlir(f"""
    {write_broadcast("expand", x, "f32")}
    func.func @main(%x: {x}, %bias: {x}) -> {x} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %rows = tensor.dim %x, %c0 : {x}
      %columns = tensor.dim %x, %c1 : {x}
      %doubled = arith.addf %bias, %bias : {x}
      %biases = call @expand(%doubled, %rows, %columns) : ({x}, index, index) -> {x}
      %y = arith.addf %x, %biases : {x}
      return %y : {x}
    }}""")
    for whole in (5, 136), (1, 1), (0, 4):
        for part in whole, (1, whole[1]), (whole[0], 1), (1, 1):
            a, b = (rng.integers(-99, 99, (*n, last)).astype(np.float32) for n in (whole, part))
            assert_same(program.run(a, b).result, a + 2 * b)


@pytest.mark.parametrize("predicate", ["slt", "sle", "sgt", "sge"])
@pytest.mark.parametrize("limit", [-1, 0, 1])
def test_a_size_that_is_chosen_by_a_comparison(compile_mlir, predicate, limit):
    source = f"""
    func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {{
      %c0 = arith.constant 0 : index
      %limit = arith.constant {limit} : index
      %two = arith.constant 2 : index
      %three = arith.constant 3 : index
      %size = tensor.dim %x, %c0 : tensor<?xf32>
      %holds = arith.cmpi {predicate}, %size, %limit : index
      %count = arith.select %holds, %two, %three : index
      %part = tensor.extract_slice %y[0] [%count] [1] : tensor<?xf32> to tensor<?xf32>
      return %part : tensor<?xf32>
    }}"""
    program, y = compile_mlir(source), np.arange(5, dtype=np.float32)
    for size in range(3):
        assert_same(program.run(y[:size], y).result, *run_oracle(source, y[:size], y))
