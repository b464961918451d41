"""What goes through memory between two kernels is as narrow as the program allows."""

import re

from support import DTYPES, assert_same

BF16 = DTYPES["bf16"]


def test_a_factor_is_widened_after_it_is_stored(compile_mlir, chip, rng):
    """torch-mlir extends both factors of a linear layer, which must not cost the tensor cores."""
    program = compile_mlir(
        """
        !narrow = tensor<64x64xbf16>
        !wide = tensor<64x64xf32>
        func.func private @layer(%x: !narrow, %w: !narrow) -> !narrow {
          %zeros = arith.constant dense<0.0> : !wide
          %a = arith.extf %x : !narrow to !wide
          %b = arith.extf %w : !narrow to !wide
          %sums = linalg.matmul ins(%a, %b : !wide, !wide) outs(%zeros : !wide) -> !wide
          %y = arith.truncf %sums : !wide to !narrow
          return %y : !narrow
        }
        func.func @main(%x: !narrow, %w: !narrow) -> !narrow {
          %hidden = call @layer(%x, %w) : (!narrow, !narrow) -> !narrow
          %y = call @layer(%hidden, %w) : (!narrow, !narrow) -> !narrow
          return %y : !narrow
        }""",
        chip=chip,
    )
    x, w = rng.integers(-4, 5, (2, 64, 64)).astype("f4")
    run = program.run(x.astype(BF16), w.astype(BF16))
    assert_same(run.result, ((x @ w).astype(BF16).astype("f4") @ w).astype(BF16))
    assert [launch["mma_flops"] for launch in run.launches] == [2 * 64**3] * 2


def write_gate(rows, depth, columns):
    """Two products, of which one is squashed and multiplies the other."""
    return f"""
    !x = tensor<{rows}x{depth}xbf16>
    !w = tensor<{depth}x{columns}xbf16>
    !y = tensor<{rows}x{columns}xbf16>
    !wide = tensor<{rows}x{columns}xf32>
    func.func @main(%x: !x, %v: !w, %w: !w) -> !y {{
      %zeros = arith.constant dense<0.0> : !wide
      %ones = arith.constant dense<1.0> : !wide
      %first = linalg.matmul ins(%x, %v : !x, !w) outs(%zeros : !wide) -> !wide
      %rounded = arith.truncf %first : !wide to !y
      %gate = arith.extf %rounded : !y to !wide
      %power = math.exp %gate : !wide
      %divisor = arith.addf %power, %ones : !wide
      %squashed = arith.divf %gate, %divisor : !wide
      %second = linalg.matmul ins(%x, %w : !x, !w) outs(%zeros : !wide) -> !wide
      %product = arith.mulf %squashed, %second : !wide
      %y = arith.truncf %product : !wide to !y
      return %y : !y
    }}"""


def test_a_product_is_rounded_before_it_is_stored(compile_mlir, chip):
    report = compile_mlir(write_gate(4096, 512, 1024), "--report", chip=chip).stdout
    assert re.findall(r"(\d+) written", report) == [str(2 * 4096 * 1024)] * 2
    assert report.count("no spills") == 2


def test_reads_in_different_orders_share_no_cache(compile_mlir):
    source = """
    !x = tensor<1024x1024xf32>
    !y = tensor<1024xf32>
    func.func @main(%x: !x) -> (!y, !y) {
      %start = arith.constant dense<0.0> : !y
      %down = linalg.reduce { arith.addf } ins(%x : !x) outs(%start : !y) dimensions = [0]
      %across = linalg.reduce { arith.addf } ins(%x : !x) outs(%start : !y) dimensions = [1]
      return %down, %across : !y, !y
    }"""
    report = compile_mlir(source, "--report").stdout
    assert "row reduction" in report and "column reduction" in report
