"""An assertion in a body is checked for every element, whichever of them the results need."""

import numpy as np
import pytest

from support import ToolError, assert_same

SOURCE = """
!rows = tensor<6x32xi32>
func.func @main(%table: tensor<10x32xi32>, %ids: tensor<6xindex>, %steps: index) -> {result} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c10 = arith.constant 10 : index
  %empty = tensor.empty() : !rows
  {before}
  %rows = linalg.generic {{
      indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}}
      ins(%ids : tensor<6xindex>) outs(%empty : !rows) {{
  ^bb0(%id: index, %out: i32):
    %exists = arith.cmpi ult, %id, %c10 : index
    cf.assert %exists, "no such row"
    %j = linalg.index 1 : index
    %value = tensor.extract %table[%id, %j] : tensor<10x32xi32>
    linalg.yield %value : i32
  }} -> !rows
  {after}
  %y = arith.addi %part, %part : {result}
  return %y : {result}
}}
"""
UNRELATED = "%part = tensor.extract_slice %table[0, 0] [1, 32] [1, 1] : tensor<10x32xi32> to {}"
# The result's type, the text before and after the gather, what that takes, and the most launches.
USES = {
    "some columns": (
        "tensor<6x8xi32>",
        "",
        "%part = tensor.extract_slice %rows[0, 8] [6, 8] [1, 1] : !rows to {}",
        lambda table, ids: table[ids, 8:16],
        1,
    ),
    "one row": (
        "tensor<32xi32>",
        "",
        "%part = tensor.extract_slice %rows[5, 0] [1, 32] [1, 1] : !rows to {}",
        lambda table, ids: table[ids[5]],
        2,
    ),
    "cropped": (
        "tensor<3x32xi32>",
        "%zero = arith.constant 0 : i32",
        "%part = tensor.pad %rows low[-3, 0] high[0, 0] "
        "{{ ^bb0(%i: index, %j: index): tensor.yield %zero : i32 }} : !rows to {}",
        lambda table, ids: table[ids[3:]],
        2,
    ),
    "nothing": ("tensor<32xi32>", "", UNRELATED, lambda table, _: table[0], 2),
    "nothing, in a loop": (
        "tensor<32xi32>",
        "scf.for %i = %c0 to %steps step %c1 {",
        "}}" + UNRELATED,
        lambda table, _: table[0],
        2,
    ),
}


@pytest.mark.parametrize("use", USES)
def test_a_bad_index_is_reported_whatever_is_used(compile_mlir, rng, use):
    result, before, after, take, launches = USES[use]
    program = compile_mlir(SOURCE.format(result=result, before=before, after=after.format(result)))
    table, ids = rng.integers(-99, 99, (10, 32), dtype=np.int32), rng.integers(0, 10, 6)
    run = program.run(table, ids, np.int64(1))
    assert_same(run.result, 2 * take(table, ids))
    assert len(run.launches) <= launches

    ids[2] = 10**6
    with pytest.raises(ToolError, match=r"assertion failed.*no such row"):
        program.run(table, ids, np.int64(1))


def assert_refused_at_once(program, arguments, message, folder):
    (launches := folder / "launches.jsonl").touch()
    with pytest.raises(ToolError, match=message):
        program.run(*arguments, env={"FUSE_SIM_REPORT": str(launches)})
    assert not launches.read_text()


def test_a_slice_larger_than_its_tensor_is_refused_before_any_launch(compile_mlir, tmp_path):
    program = compile_mlir("""
    func.func @main(%x: tensor<?xi32>) -> tensor<4xi32> {
      %y = tensor.extract_slice %x[0] [4] [2] : tensor<?xi32> to tensor<4xi32>
      return %y : tensor<4xi32>
    }""")
    x = np.arange(7, dtype=np.int32)
    assert_same(program.run(x).result, x[::2])
    assert_refused_at_once(program, [x[:6]], "is larger than its tensor", tmp_path)


def test_a_scatter_into_nothing_is_refused_before_any_launch(compile_mlir, tmp_path):
    program = compile_mlir("""
    func.func @main(%x: tensor<?xi32>, %new: tensor<?x1xi32>, %at: tensor<?x1xi64>)
        -> tensor<?xi32> {
      %y = tensor.scatter %new into %x[%at] scatter_dims([0]) unique
          : (tensor<?x1xi32>, tensor<?xi32>, tensor<?x1xi64>) -> tensor<?xi32>
      return %y : tensor<?xi32>
    }""")
    x, new, at = np.zeros(2, np.int32), np.array([[7]], np.int32), np.array([[1]])
    assert_same(program.run(x, new, at).result, np.array([0, 7], np.int32))
    assert_same(program.run(x[:0], new[:0], at[:0]).result, x[:0])
    assert_refused_at_once(program, [x[:0], new, at], "destination of .* is empty", tmp_path)
