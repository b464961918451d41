"""What fuse-compile --report says."""

import re
from pathlib import Path

import pytest

from support import EXAMPLES_DIR

SOURCE = (Path(__file__).parent / "Inputs" / "sine.mlir").read_text()


def test_report(compile_mlir):
    report = compile_mlir(SOURCE, "--report").stdout
    for line in [
        "kernel @sine",
        "source +program.mlir:1",
        "schedule +by hand",
        "threads +64",
        "registers +[1-9][0-9]*, ",
        "shared +0 bytes",
        "boundary +one\n +and another",
    ]:
        assert re.search(line, report), report


@pytest.mark.parametrize(
    ("chip", "size", "floor"),
    [
        ("sm_80", 2039 * 1024, "8.19 us at 2039 GB/s"),
        ("sm_90a", 3350 * 512, "4.10 us at 3350 GB/s"),
        ("sm_90a", "?", "298.51 us for each GB at 3350 GB/s"),
    ],
)
def test_report_of_the_floor(compile_mlir, chip, size, floor):
    t = f"tensor<{size}xf32>"
    source = f"func.func @f(%x: {t}) -> {t} {{ %y = arith.negf %x : {t} return %y : {t} }}"
    report = compile_mlir(source, "--report", chip=chip).stdout
    assert re.search(f"floor +{floor} .*a bound, not a measurement", report), report


@pytest.mark.parametrize(
    ("rows", "element", "floor"),
    [
        (312 * 16, "f16", "134.22 us at 312.0 TFLOP/s, 16-bit"),
        (312 * 16, "f32", "2147.48 us at 19.5 TFLOP/s, FMA"),
        (16, "f16", "4.18 us at 2039 GB/s"),
    ],
)
def test_the_floor_of_a_product_is_a_roofline(compile_mlir, rows, element, floor):
    a, b = f"tensor<{rows}x2048x{element}>", f"tensor<2048x2048x{element}>"
    source = f"""func.func @f(%a: {a}, %b: {b}) -> {a} {{
      %zeros = arith.constant dense<0.0> : {a}
      %y = linalg.matmul ins(%a, %b : {a}, {b}) outs(%zeros : {a}) -> {a}
      return %y : {a}
    }}"""
    report = compile_mlir(source, "--report", chip="sm_80").stdout
    assert re.search(f"floor +{floor} ", report), report


def test_report_of_occupancy(compile_mlir):
    small = compile_mlir(SOURCE, "--report", chip="sm_86").stdout
    assert "occupancy  32 of 48 warps in 16 block(s), limited by blocks\n" in small
    large = compile_mlir(EXAMPLES_DIR / "matmul-hopper.mlir", "--report", chip="sm_90a").stdout
    assert re.search(r"occupancy  12 of 64 warps in 1 block.*registers and shared memory", large)


def test_report_of_workspace_constants_and_copies(compile_mlir):
    kernels = Path(__file__).parents[1] / "Conversion" / "Host" / "Inputs" / "kernels.mlir"
    t, d = "tensor<256xi32>", "tensor<?xi32>"
    chain = "".join(
        f"%t{i + 1} = fuse.launch @shift grid(%c2) ins(%t{i} : {t}) outs(%e : {t})\n"
        for i in range(9)
    )
    source = f"""\
        func.func @kept(%x: {t}, %y: {t}) -> {t} {{
          %c2 = arith.constant 2 : index
          %r = fuse.launch @update grid(%c2) ins(%x : {t}) outs(%y : {t})
          return %r : {t}
        }}
        func.func @moved(%x: {d} {{fuse.donate = 0}}, %n: index) -> {d} {{
          %e = tensor.empty(%n) : {d}
          %r = fuse.launch @shift grid(%n) ins(%x : {d}) outs(%e : {d})
          return %r : {d}
        }}
        func.func @in_place(%x: {d} {{fuse.donate = 0}}, %n: index) -> {d} {{
          %e = tensor.empty(%n) : {d}
          %r = fuse.launch @add grid(%n) ins(%x, %x : {d}, {d}) outs(%e : {d})
          return %r : {d}
        }}
        func.func @chain() -> {t} {{
          %c2 = arith.constant 2 : index
          %t0 = arith.constant dense<{list(range(256))}> : {t}
          %e = tensor.empty() : {t}
          {chain}
          return %t9 : {t}
        }}"""
    report = compile_mlir(source + kernels.read_text(), "--report").stdout
    sections = {text.split()[1]: " ".join(text.split()[2:]) for text in report.split("\n\n")}
    assert "launches 10 " in sections["@shift"]
    assert sections["@chain"] == "workspace 2048 bytes constants 1024 bytes copies none"
    assert sections["@in_place"] == "workspace 0 bytes constants 0 bytes copies none"
    assert "copies 1024 bytes at program.mlir:3: an argument is updated" in sections["@kept"]
    assert sections["@moved"] == (
        "workspace depends on the arguments constants 0 bytes copies tensor<?xi32> at "
        "program.mlir:9: result 0 is not always computed in argument 0, which is donated to it"
    )


def test_report_of_a_static_split_reduction(compile_mlir):
    source = """func.func @main(%x: tensor<1048576xf32>, %init: tensor<f32>) -> tensor<f32> {
      %sum = linalg.reduce { arith.addf } ins(%x : tensor<1048576xf32>) outs(%init : tensor<f32>)
          dimensions = [0]
      return %sum : tensor<f32>
    }"""
    report = compile_mlir(source, "--report").stdout
    assert "in 2 kernel(s)" in report and re.search(r"workspace +[1-9]\d* bytes", report)
