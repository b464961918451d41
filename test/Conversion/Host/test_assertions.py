"""Assertions on the host and on the device name their place."""

import re
from pathlib import Path

import numpy as np
import pytest

from support import ToolError, assert_same

KERNELS = (Path(__file__).parent / "Inputs" / "kernels.mlir").read_text()


SHAPE_CHECKS = """
func.func @asserts(%x: tensor<?xi32>, %strict: i1) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %n = tensor.dim %x, %c0 : tensor<?xi32>
  %e = tensor.empty(%n) : tensor<?xi32>
  %y = fuse.launch @shift grid(%n) ins(%x : tensor<?xi32>) outs(%e : tensor<?xi32>)
  scf.if %strict {
    %ok = arith.cmpi eq, %n, %c3 : index
    cf.assert %ok, "three, please"
  }
  return %y : tensor<?xi32>
}
func.func @casts(%x: tensor<?xi32>) -> tensor<3xi32> {
  %y = tensor.cast %x : tensor<?xi32> to tensor<3xi32>
  return %y : tensor<3xi32>
}
func.func @reshapes(%x: tensor<?xi32>, %rows: index) -> tensor<?x2xi32> {
  %y = tensor.expand_shape %x [[0, 1]] output_shape [%rows, 2] : tensor<?xi32> into tensor<?x2xi32>
  return %y : tensor<?x2xi32>
}
func.func @allocates(%n: index) -> tensor<?x?xi32> {
  %e = tensor.empty(%n, %n) : tensor<?x?xi32>
  return %e : tensor<?x?xi32>
}
func.func @donates(%x: tensor<?xi32> {fuse.donate = 0}, %n: index) -> tensor<?xi32> {
  %e = tensor.empty(%n) : tensor<?xi32>
  %y = fuse.launch @add grid(%n) ins(%x, %x : tensor<?xi32>, tensor<?xi32>) outs(%e : tensor<?xi32>)
  return %y : tensor<?xi32>
}
"""


def test_failed_host_assertions_name_their_place(compile_mlir):
    program = compile_mlir(SHAPE_CHECKS + KERNELS)
    x = np.arange(4, dtype=np.int32)
    assert_same(program.run(x, np.False_, entry="asserts").result, np.int32([1, 2, 3, 7]))
    assert_same(program.run(x, np.int64(2), entry="reshapes").result, x.reshape(2, 2))
    for entry, arguments, message in [
        ("asserts", [x, np.True_], "program.mlir:10:5: three, please"),
        ("casts", [x], "program.mlir:15:8: the sizes of 'tensor.cast' do not agree"),
        ("reshapes", [x, np.int64(3)], "the sizes of 'tensor.expand_shape' do not agree"),
        ("allocates", [np.int64(-1)], "a size is negative or too large"),
        ("allocates", [np.int64(2**32)], "a size is negative or too large"),
        ("donates", [x, np.int64(400)], "argument 0 must have the sizes of result 0"),
    ]:
        with pytest.raises(ToolError, match=message):
            program.run(*arguments, entry=entry)


# Follows `hops` links from each start, then divides by where it ends.
CHASE = """
fuse.tile_kernel @chase(%links: memref<?xi64>, %starts: memref<32xi64>, %out: memref<32xi64>,
                        %hops: index) warps 2 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i64
  %big = arith.constant 1000 : i64
  %n = memref.dim %links, %c0 : memref<?xi64>
  %first = fuse.load %starts[%c0] : memref<32xi64> -> tensor<32xi64>
  %last = fuse.map(%first : tensor<32xi64>) -> tensor<32xi64> {
  ^bb0(%start: i64):
    %end = scf.for %hop = %c0 to %hops step %c1 iter_args(%at = %start) -> i64 {
      %stays = arith.cmpi eq, %at, %big : i64
      %next = scf.if %stays -> i64 {
        scf.yield %at : i64
      } else {
        %i = arith.index_cast %at : i64 to index
        %inside = arith.cmpi ult, %i, %n : index
        cf.assert %inside, "a link leads nowhere"
        %link = memref.load %links[%i] : memref<?xi64>
        scf.yield %link : i64
      }
      scf.yield %next : i64
    }
    %nonzero = arith.cmpi ne, %end, %zero : i64
    cf.assert %nonzero, "a chain ends at zero"
    %quotient = arith.divsi %big, %end : i64
    fuse.yield %quotient : i64
  }
  fuse.store %last, %out[%c0] : tensor<32xi64>, memref<32xi64>
}
func.func @main(%links: tensor<?xi64>, %starts: tensor<32xi64>, %hops: index) -> tensor<32xi64> {
  %c1 = arith.constant 1 : index
  %e = tensor.empty() : tensor<32xi64>
  %r = fuse.launch @chase grid(%c1) ins(%links, %starts : tensor<?xi64>, tensor<32xi64>)
      outs(%e : tensor<32xi64>) scalars(%hops : index)
  return %r : tensor<32xi64>
}
"""


def test_a_device_assertion_stops_its_thread_and_is_reported(compile_mlir, chip, rng):
    program = compile_mlir(CHASE, chip=chip)
    assert "trap" not in program.ptx
    links, starts = rng.integers(1, 20, 20), rng.integers(0, 20, 32)
    assert_same(program.run(links, starts, np.int64(2)).result, 1000 // links[links[starts]])

    # A fault would be reported instead, had the guarded load run. With no links, even index 0,
    # which stands for what a stopped thread did not compute, is outside.
    for bad_links in (np.full(20, 10**9), links[:0]):
        with pytest.raises(ToolError, match=r"program\.mlir:19:9: a link leads nowhere"):
            program.run(bad_links, starts, np.int64(3))
    with pytest.raises(ToolError, match="a chain ends at zero"):
        program.run(np.zeros(20, np.int64), starts, np.int64(1))


def test_identical_kernels_are_one_and_name_each_place_of_an_assertion(compile_mlir, rng):
    twin = CHASE.replace("@chase", "@twin").replace("@main", "@other")
    unlike = CHASE.replace("@chase", "@unlike").replace("@main", "@third").replace("1000", "500")
    program = compile_mlir(CHASE + twin + unlike)
    assert re.findall(r"\.entry (\w+)", program.ptx) == ["chase", "unlike"]
    links, starts = rng.integers(1, 20, 20), rng.integers(0, 20, 32)
    for entry, big in [("main", 1000), ("other", 1000), ("third", 500)]:
        result = program.run(links, starts, np.int64(1), entry=entry).result
        assert_same(result, big // links[starts])
    with pytest.raises(ToolError, match=r"mlir:19:9 or .*mlir:57:9: a link leads nowhere"):
        program.run(links[:0], starts, np.int64(1), entry="other")
