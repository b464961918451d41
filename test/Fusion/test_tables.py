"""A costly value that all heads share is computed once, and stays out of attention."""

import re
from string import Template

import numpy as np
import pytest

from support import DTYPES, ToolError, assert_close, run_oracle

F16 = DTYPES["f16"]
MAPS = """
#all = affine_map<(h, i, j) -> (h, i, j)>
#shared = affine_map<(h, i, j) -> (i, j)>
#plane = affine_map<(i, j) -> (i, j)>
#column = affine_map<(i, j) -> (j)>
#scores = [affine_map<(h, i, j, d) -> (h, i, d)>, affine_map<(h, i, j, d) -> (h, j, d)>,
           affine_map<(h, i, j, d) -> (h, i, j)>]
"""
ROTATION = """
  func.func private @rotate(%x: !x, %cos: !table, %sin: !table) -> !x {
    %y = linalg.generic {indexing_maps = [#shared, #shared, #all],
        iterator_types = ["parallel", "parallel", "parallel"]}
        ins(%cos, %sin : !table, !table) outs(%x : !x) {
    ^bb0(%c: f32, %s: f32, %own: f16):
      %h = linalg.index 0 : index
      %i = linalg.index 1 : index
      %j = linalg.index 2 : index
      %partner = affine.apply affine_map<(j) -> ((j + $head floordiv 2) mod $head)>(%j)
      %other = tensor.extract %x[%h, %i, %partner] : !x
      %a = arith.extf %own : f16 to f32
      %b = arith.extf %other : f16 to f32
      %ac = arith.mulf %a, %c : f32
      %bs = arith.mulf %b, %s : f32
      %sum = arith.addf %ac, %bs : f32
      %turned = arith.truncf %sum : f32 to f16
      linalg.yield %turned : f16
    } -> !x
    return %y : !x
  }
  func.func @main(%q: $x, %k: $x, %v: $x, %rates: tensor<${head}xf32>) -> $x {
    %empty = tensor.empty() : !table
    %angles = linalg.generic {indexing_maps = [#column, #plane],
        iterator_types = ["parallel", "parallel"]} ins(%rates : !rates) outs(%empty : !table) {
    ^bb0(%rate: f32, %unused: f32):
      %i = linalg.index 0 : index
      %place = arith.index_cast %i : index to i32
      %position = arith.sitofp %place : i32 to f32
      %angle = arith.mulf %position, %rate : f32
      linalg.yield %angle : f32
    } -> !table
    %cos = math.cos %angles : !table
    %sin = math.sin %angles : !table
    %queries = call @rotate(%q, %cos, %sin) : (!x, !table, !table) -> !x
    %keys = call @rotate(%k, %cos, %sin) : (!x, !table, !table) -> !x
    %none = arith.constant dense<0.0> : !bias
    %first = call @attend(%queries, %keys, %v, %none) : (!x, !x, !x, !bias) -> !x
    %again = call @rotate(%first, %cos, %sin) : (!x, !table, !table) -> !x
    %y = call @attend(%again, %k, %v, %none) : (!x, !x, !x, !bias) -> !x
    return %y : !x
  }"""
BIAS_BY_DISTANCE = """
  func.func @main(%q: $x, %k: $x, %v: $x, %buckets: tensor<?xf32>) -> $x {
    %c0 = arith.constant 0 : index
    %count = tensor.dim %buckets, %c0 : tensor<?xf32>
    %empty = tensor.empty() : !bias
    %bias = linalg.generic {indexing_maps = [#plane], iterator_types = ["parallel", "parallel"]}
        outs(%empty : !bias) {
    ^bb0(%unused: f32):
      %i = linalg.index 0 : index
      %j = linalg.index 1 : index
      %difference = arith.subi %i, %j : index
      %signed = arith.index_cast %difference : index to i32
      %distance = math.absi %signed : i32
      %real = arith.sitofp %distance : i32 to f32
      %log = math.log1p %real : f32
      %whole = arith.fptosi %log : f32 to i32
      %bucket = arith.index_cast %whole : i32 to index
      %exists = arith.cmpi slt, %bucket, %count : index
      cf.assert %exists, "too few buckets"
      %found = tensor.extract %buckets[%bucket] : tensor<?xf32>
      linalg.yield %found : f32
    } -> !bias
    %y = call @attend(%q, %k, %v, %bias) : (!x, !x, !x, !bias) -> !x
    return %y : !x
  }"""
SLOPED_BIAS = """
  func.func @main(%q: $x, %k: $x, %v: $x, %power: tensor<f32>) -> $x {
    %slope = math.exp2 %power : tensor<f32>
    %empty = tensor.empty() : !bias
    %bias = linalg.generic {indexing_maps = [affine_map<(i, j) -> ()>, #plane],
        iterator_types = ["parallel", "parallel"]} ins(%slope : tensor<f32>) outs(%empty : !bias) {
    ^bb0(%factor: f32, %unused: f32):
      %i = linalg.index 0 : index
      %j = linalg.index 1 : index
      %difference = arith.subi %i, %j : index
      %signed = arith.index_cast %difference : index to i32
      %real = arith.sitofp %signed : i32 to f32
      %distance = math.absf %real : f32
      %scaled = arith.mulf %distance, %factor : f32
      linalg.yield %scaled : f32
    } -> !bias
    %first = call @attend(%q, %k, %v, %bias) : (!x, !x, !x, !bias) -> !x
    %y = call @attend(%first, %k, %v, %bias) : (!x, !x, !x, !bias) -> !x
    return %y : !x
  }"""


def write_attention(main, heads, length, head):
    x = f"tensor<{heads}x{length}x{head}xf16>"
    return f"""{MAPS}
    !x = {x}
    !sums = tensor<{heads}x{length}x{head}xf32>
    !scores = tensor<{heads}x{length}x{length}xf32>
    !weights = tensor<{heads}x{length}x{length}xf16>
    !bias = tensor<{length}x{length}xf32>
    !table = tensor<{length}x{head}xf32>
    !rates = tensor<{head}xf32>
    func.func private @attend(%q: !x, %k: !x, %v: !x, %bias: !bias) -> !x {{
      %empty = tensor.empty() : !scores
      %biases = linalg.broadcast ins(%bias : !bias) outs(%empty : !scores) dimensions = [0]
      %zeros = arith.constant dense<0.0> : !scores
      %raw = linalg.contract indexing_maps = #scores
          ins(%q, %k : !x, !x) outs(%zeros : !scores) -> !scores
      %scores = arith.addf %raw, %biases : !scores
      %soft = linalg.softmax dimension(2) ins(%scores : !scores) outs(%empty : !scores) -> !scores
      %weights = arith.truncf %soft : !scores to !weights
      %none = arith.constant dense<0.0> : !sums
      %sums = linalg.batch_matmul ins(%weights, %v : !weights, !x) outs(%none : !sums) -> !sums
      %y = arith.truncf %sums : !sums to !x
      return %y : !x
    }}
    {Template(main).substitute(x=x, head=head)}"""


def make_factors(rng, shape):
    return (rng.normal(size=(3, *shape)) / 4).astype(F16)


@pytest.mark.parametrize(("length", "head"), [(70, 64), (130, 128), (64, 256)])
def test_rotated_queries_and_keys(compile_mlir, chip, rng, length, head):
    source = write_attention(ROTATION, 3, length, head)
    inputs = [*make_factors(rng, (3, length, head)), rng.random(head).astype("f4")]
    assert_close(compile_mlir(source, chip=chip).run(*inputs).result, *run_oracle(source, *inputs))


def test_two_layers_compute_their_sines_once(compile_mlir, chip):
    source = write_attention(ROTATION, 32, 512, 128)
    program = compile_mlir(source, "--report", "-g", chip=chip)
    line = 1 + source[: source.index("math.sin")].count("\n")
    kernels = re.findall(r"\.entry.*?^}", program.ptx, re.S | re.M)
    assert sum(bool(re.search(rf"\.loc\s+\d+ {line} ", kernel)) for kernel in kernels) == 1
    assert "schedule   attention" in program.stdout
    assert program.stdout.count("no spills") == len(kernels)


def test_a_checked_bias_leaves_attention_whole(compile_mlir, chip, rng):
    source = write_attention(BIAS_BY_DISTANCE, 4, 100, 64)
    program = compile_mlir(source, chip=chip)
    factors, buckets = make_factors(rng, (4, 100, 64)), rng.normal(size=5).astype("f4")
    run = program.run(*factors, buckets)
    assert_close(run.result, *run_oracle(source, *factors, buckets))
    assert len(run.launches) == 2
    with pytest.raises(ToolError, match="too few buckets"):
        program.run(*factors, buckets[:4])


def test_a_cheap_bias_is_never_stored(compile_mlir, rng):
    source = write_attention(SLOPED_BIAS, 4, 100, 64)
    inputs = [*make_factors(rng, (4, 100, 64)), np.array(-6, "f4")]
    run = compile_mlir(source).run(*inputs)
    assert_close(run.result, *run_oracle(source, *inputs))
    assert len(run.launches) == 2
