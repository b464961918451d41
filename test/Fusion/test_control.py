"""Corners of branches and loops that the random programs do not reach."""

import numpy as np
import pytest

from support import assert_same


def test_a_sunk_loop_reads_one_element_of_a_tensor_outside(compile_mlir):
    program = compile_mlir("""
    func.func @main(%x: tensor<8xi32>, %w: tensor<4xi32>, %n: index) -> tensor<8xi32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %y = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x) -> tensor<8xi32> {
        %empty = tensor.empty() : tensor<i32>
        %boxed = linalg.generic {
            indexing_maps = [affine_map<() -> (2)>, affine_map<() -> ()>], iterator_types = []}
            ins(%w : tensor<4xi32>) outs(%empty : tensor<i32>) {
        ^bb0(%element: i32, %out: i32):
          linalg.yield %element : i32
        } -> tensor<i32>
        %step = tensor.extract %boxed[] : tensor<i32>
        %steps = tensor.splat %step : tensor<8xi32>
        %b = arith.addi %a, %steps : tensor<8xi32>
        scf.yield %b : tensor<8xi32>
      }
      return %y : tensor<8xi32>
    }""")
    x, w = np.arange(8, dtype=np.int32), np.array([1, 10, 100, 1000], np.int32)
    run = program.run(x, w, np.int64(3))
    assert_same(run.result, x + 300)
    assert len(run.launches) == 1


def test_a_sunk_loop_carries_one_shape_in_two_types(compile_mlir):
    program = compile_mlir("""
    #same = affine_map<(i) -> (i)>
    func.func @main(%x: tensor<8xi32>, %y: tensor<?xi32>, %n: index)
        -> (tensor<8xi32>, tensor<?xi32>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x, %b = %y)
          -> (tensor<8xi32>, tensor<?xi32>) {
        %s:2 = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
            outs(%a, %b : tensor<8xi32>, tensor<?xi32>) {
        ^bb0(%p: i32, %q: i32):
          %sum = arith.addi %p, %q : i32
          linalg.yield %sum, %p : i32, i32
        } -> (tensor<8xi32>, tensor<?xi32>)
        scf.yield %s#0, %s#1 : tensor<8xi32>, tensor<?xi32>
      }
      return %r#0, %r#1 : tensor<8xi32>, tensor<?xi32>
    }""")
    x, y = np.arange(8, dtype=np.int32), np.full(8, 100, np.int32)
    first, second = program.run(x, y, np.int64(2)).results
    assert_same(first, 2 * x + y)
    assert_same(second, x + y)


def test_a_reversed_insertion_in_a_branch_on_data(compile_mlir):
    program = compile_mlir("""
    func.func @main(%x: tensor<8xi32>, %part: tensor<3xi32>, %flag: tensor<i1>) -> tensor<8xi32> {
      %holds = tensor.extract %flag[] : tensor<i1>
      %y = scf.if %holds -> tensor<8xi32> {
        %z = tensor.insert_slice %part into %x[6] [3] [-2] : tensor<3xi32> into tensor<8xi32>
        scf.yield %z : tensor<8xi32>
      } else {
        scf.yield %x : tensor<8xi32>
      }
      return %y : tensor<8xi32>
    }""")
    x, part = np.arange(8, dtype=np.int32), np.array([100, 200, 300], np.int32)
    inserted = x.copy()
    inserted[6:1:-2] = part
    assert_same(program.run(x, part, np.array(True)).result, inserted)
    assert_same(program.run(x, part, np.array(False)).result, x)


@pytest.mark.parametrize("stride", [-2, -1, 1, 2])
def test_an_insertion_whose_stride_is_an_argument(compile_mlir, stride):
    program = compile_mlir("""
    func.func @main(%x: tensor<9xi32>, %part: tensor<3xi32>, %stride: index) -> tensor<9xi32> {
      %y = tensor.insert_slice %part into %x[4] [3] [%stride] : tensor<3xi32> into tensor<9xi32>
      return %y : tensor<9xi32>
    }""")
    x, part = np.arange(9, dtype=np.int32), np.array([100, 200, 300], np.int32)
    inserted = x.copy()
    inserted[4 + stride * np.arange(3)] = part
    assert_same(program.run(x, part, np.int64(stride)).result, inserted)


def test_a_narrow_counter_does_not_step_over_its_limit(compile_mlir):
    program = compile_mlir("""
    func.func @main(%x: tensor<8xi32>, %boxed: tensor<i8>) -> tensor<8xi32> {
      %c0 = arith.constant 0 : i8
      %c50 = arith.constant 50 : i8
      %n = tensor.extract %boxed[] : tensor<i8>
      %y = scf.for %i = %c0 to %n step %c50 iter_args(%a = %x) -> tensor<8xi32> : i8 {
        %head = tensor.extract_slice %a[0] [7] [1] : tensor<8xi32> to tensor<7xi32>
        %b = tensor.insert_slice %head into %a[1] [7] [1] : tensor<7xi32> into tensor<8xi32>
        scf.yield %b : tensor<8xi32>
      }
      return %y : tensor<8xi32>
    }""")
    x = np.arange(8, dtype=np.int32)
    assert_same(program.run(x, np.int8(100)).result, np.maximum(x - 2, 0))


def test_an_affine_division_by_zero_in_a_branch_not_taken(compile_mlir):
    program = compile_mlir("""
    func.func @main(%x: tensor<8xi32>, %y: tensor<2xi32>, %flag: tensor<i1>, %n: index)
        -> tensor<2xi32> {
      %holds = tensor.extract %flag[] : tensor<i1>
      %z = scf.if %holds -> tensor<2xi32> {
        %start = affine.apply affine_map<()[n] -> (6 floordiv n)>()[%n]
        %part = tensor.extract_slice %x[%start] [2] [1] : tensor<8xi32> to tensor<2xi32>
        scf.yield %part : tensor<2xi32>
      } else {
        scf.yield %y : tensor<2xi32>
      }
      return %z : tensor<2xi32>
    }""")
    x, y = np.arange(8, dtype=np.int32), np.array([100, 200], np.int32)
    assert_same(program.run(x, y, np.array(True), np.int64(2)).result, x[3:5])
    assert_same(program.run(x, y, np.array(False), np.int64(0)).result, y)


def test_a_counter_that_only_feeds_itself_costs_no_launch(compile_mlir, rng):
    program = compile_mlir("""
    !x = tensor<8x8xi32>
    !n = tensor<i32>
    func.func @main(%x: !x, %steps: index) -> !x {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %one = arith.constant dense<1> : !n
      %last:3 = scf.while (%i = %c0, %idle = %one, %y = %x) : (index, !n, !x) -> (index, !n, !x) {
        %goes_on = arith.cmpi ult, %i, %steps : index
        scf.condition(%goes_on) %i, %idle, %y : index, !n, !x
      } do {
      ^bb0(%i: index, %idle: !n, %y: !x):
        %later = arith.addi %i, %c1 : index
        %more = arith.addi %idle, %one : !n
        %next = linalg.matmul ins(%y, %x : !x, !x) outs(%x : !x) -> !x
        scf.yield %later, %more, %next : index, !n, !x
      }
      return %last#2 : !x
    }""")
    y = x = rng.integers(-3, 4, (8, 8), dtype=np.int32)
    for _ in range(3):
        y = y @ x + x
    run = program.run(x, np.array(3))
    assert_same(run.result, y)
    assert len(run.launches) == 3
