"""Poolings and depthwise convolutions, whose loops take a line of the window in each step."""

from dataclasses import dataclass

import numpy as np
import pytest

from support import DTYPES, ToolError, assert_same, run_oracle


@dataclass(frozen=True)
class Window:
    op: str
    element: str
    rows: int
    columns: int
    stride: int = 1
    padding: str = "0.0"

    def order(self, channels, rows, columns):
        return (rows, columns, channels) if "nhwc" in self.op else (channels, rows, columns)

    def get_shapes(self, side):
        weights = (self.rows, self.columns)
        return (2, *self.order(8, side, side)), (
            weights if "pooling" in self.op else self.order(8, *weights)
        )

    def write(self, side):
        def write_type(shape):
            return f"tensor<{'x'.join(map(str, shape))}x{self.element}>"

        above, beside = self.rows // 2, self.columns // 2
        height, width = side + 2 * above, side + 2 * beside
        sides = (height - self.rows) // self.stride + 1, (width - self.columns) // self.stride + 1
        x, w = map(write_type, self.get_shapes(side))
        padded, y = (write_type((2, *self.order(8, *plane))) for plane in ((height, width), sides))
        border = [0, *self.order(0, above, beside)]
        return f"""
        func.func @main(%x: {x}, %w: {w}) -> {y} {{
          %padding = arith.constant {self.padding} : {self.element}
          %padded = tensor.pad %x low{border} high{border} {{
          ^bb0(%n: index, %i: index, %j: index, %k: index):
            tensor.yield %padding : {self.element}
          }} : {x} to {padded}
          %start = tensor.splat %padding : {y}
          %y = linalg.{self.op} {{strides = dense<{self.stride}> : vector<2xi64>}}
              ins(%padded, %w : {padded}, {w}) outs(%start : {y}) -> {y}
          return %y : {y}
        }}"""


WINDOWS = {
    "depthwise": Window("depthwise_conv_2d_nchw_chw", "bf16", 3, 3),
    "strided": Window("depthwise_conv_2d_nchw_chw", "f32", 5, 3, stride=2),
    "channels last": Window("depthwise_conv_2d_nhwc_hwc", "f16", 7, 7),
    "padded with ones": Window("depthwise_conv_2d_nhwc_hwc", "f16", 3, 3, padding="1.0"),
    "maximum": Window("pooling_nchw_max", "f16", 3, 3, stride=2, padding="0xFC00"),
    "unsigned minimum": Window("pooling_nhwc_min_unsigned", "i8", 2, 4, padding="-1"),
    "the longest row": Window("pooling_nhwc_sum", "i32", 2, 11, padding="0"),
    "too long a row": Window("pooling_nhwc_sum", "i32", 2, 12, padding="0"),
}


def run(compile_mlir, rng, window, side, *flags):
    inputs = [
        rng.integers(-3, 4, shape).astype(DTYPES[window.element])
        for shape in window.get_shapes(side)
    ]
    program = compile_mlir(window.write(side), *flags)
    done = program.run(*inputs)
    assert_same(done.result, *run_oracle(window.write(side), *inputs))
    return program, done


@pytest.mark.parametrize("side", [13, 48])
@pytest.mark.parametrize("name", WINDOWS)
def test_values(compile_mlir, rng, name, side):
    run(compile_mlir, rng, WINDOWS[name], side)


@pytest.mark.parametrize(
    ("name", "side"),
    [
        ("depthwise", 133),
        ("strided", 203),
        ("channels last", 192),
        ("padded with ones", 264),
        ("maximum", 240),
    ],
)
def test_stacks(compile_mlir, rng, name, side):
    program, _ = run(compile_mlir, rng, WINDOWS[name], side, "--report")
    assert "stacks of" in program.stdout


def test_the_windows_of_a_stack_share_their_loads(compile_mlir, rng):
    _, done = run(compile_mlir, rng, WINDOWS["depthwise"], side=160)
    terms = 9 * done.result.size
    assert 32 * done.total("global_load_requests") <= 0.6 * terms
    assert 32 * done.total("warp_instructions") <= 6 * terms


def test_a_transposed_image_is_turned_once(compile_mlir, rng):
    source = """
    func.func @main(%x: tensor<4x38x38x64xf32>, %w: tensor<64x7x7xf32>) -> tensor<4x64x32x32xf32> {
      %empty = tensor.empty() : tensor<4x64x38x38xf32>
      %planes = linalg.transpose ins(%x : tensor<4x38x38x64xf32>)
          outs(%empty : tensor<4x64x38x38xf32>) permutation = [0, 3, 1, 2]
      %zeros = arith.constant dense<0.0> : tensor<4x64x32x32xf32>
      %y = linalg.depthwise_conv_2d_nchw_chw
          ins(%planes, %w : tensor<4x64x38x38xf32>, tensor<64x7x7xf32>)
          outs(%zeros : tensor<4x64x32x32xf32>) -> tensor<4x64x32x32xf32>
      return %y : tensor<4x64x32x32xf32>
    }"""
    x, w = (rng.integers(-3, 4, shape).astype("f4") for shape in ((4, 38, 38, 64), (64, 7, 7)))
    done = compile_mlir(source).run(x, w)
    assert_same(done.result, *run_oracle(source, x, w))
    # Across memory, each term would have a sector of its own.
    assert done.total("global_load_sectors") < 49 * done.result.size / 2


def test_padding_with_negative_zero_keeps_its_sign(compile_mlir):
    window = Window("pooling_nhwc_min", "f32", 3, 3, padding="-0.0")
    source = window.write(160).replace("tensor.splat %padding", "arith.constant dense<1.0>")
    inputs = [np.ones(shape, "f4") for shape in window.get_shapes(160)]
    result = compile_mlir(source).run(*inputs).result
    assert np.signbit(result[:, 0]).all() and (result[:, 1:-1, 1:-1] == 1).all()


def test_a_maximum_and_its_place_share_their_loads(compile_mlir, rng):
    x, y, places = "tensor<8x57x57xf32>", "tensor<8x28x28xf32>", "tensor<8x28x28xi32>"
    maps = ["c, h * 2 + i, w * 2 + j", "i, j", "c, h, w", "c, h, w"]
    maps = [f"affine_map<(c, h, w, i, j) -> ({dims})>" for dims in maps]
    loops = '["parallel", "parallel", "parallel", "reduction", "reduction"]'
    source = f"""
    func.func @main(%x: {x}, %start: {y}, %nowhere: {places}) -> ({y}, {places}) {{
      %window = tensor.empty() : tensor<3x3xf32>
      %y = linalg.generic {{indexing_maps = [{", ".join(maps[:3])}], iterator_types = {loops}}}
          ins(%x, %window : {x}, tensor<3x3xf32>) outs(%start : {y}) {{
      ^bb0(%value: f32, %unused: f32, %best: f32):
        %next = arith.maximumf %value, %best : f32
        linalg.yield %next : f32
      }} -> {y}
      %found:2 = linalg.generic {{indexing_maps = [{", ".join(maps)}], iterator_types = {loops}}}
          ins(%x, %window : {x}, tensor<3x3xf32>) outs(%start, %nowhere : {y}, {places}) {{
      ^bb0(%value: f32, %unused: f32, %best: f32, %place: i32):
        %column = linalg.index 4 : index
        %here = arith.index_cast %column : index to i32
        %wins = arith.cmpf ogt, %value, %best : f32
        %next = arith.select %wins, %value, %best : f32
        %next_place = arith.select %wins, %here, %place : i32
        linalg.yield %next, %next_place : f32, i32
      }} -> ({y}, {places})
      return %y, %found#1 : {y}, {places}
    }}"""
    inputs = [rng.normal(size=shape).astype("f4") for shape in ((8, 57, 57), (8, 28, 28))]
    inputs.append(np.full((8, 28, 28), -1, np.int32))
    done = compile_mlir(source).run(*inputs)
    for got, expected in zip(done.results, run_oracle(source, *inputs), strict=True):
        assert_same(got, expected)
    assert done.total("shuffles") == 0
    assert 32 * done.total("global_load_requests") <= 12 * inputs[1].size


def test_an_assertion_reaches_every_level_of_a_stack(compile_mlir):
    x, y = "tensor<16x130x130xi32>", "tensor<16x128x128xi32>"
    maps = ["c, h + i, w + j", "i, j", "c, h, w"]
    maps = ", ".join(f"affine_map<(c, h, w, i, j) -> ({dims})>" for dims in maps)
    loops = '["parallel", "parallel", "parallel", "reduction", "reduction"]'
    source = f"""
    func.func @main(%x: {x}, %start: {y}) -> {y} {{
      %window = tensor.empty() : tensor<3x3xi32>
      %sums = linalg.generic {{indexing_maps = [{maps}], iterator_types = {loops}}}
          ins(%x, %window : {x}, tensor<3x3xi32>) outs(%start : {y}) {{
      ^bb0(%value: i32, %unused: i32, %sum: i32):
        %next = arith.addi %value, %sum : i32
        linalg.yield %next : i32
      }} -> {y}
      %zero = arith.constant 0 : i32
      %y = linalg.map ins(%sums : {y}) outs(%start : {y}) (%sum: i32, %unused: i32) {{
        %holds = arith.cmpi sge, %sum, %zero : i32
        cf.assert %holds, "a negative sum"
        linalg.yield %sum : i32
      }}
      return %y : {y}
    }}"""
    program = compile_mlir(source, "--report")
    assert "stacks of" in program.stdout
    image, start = np.ones((16, 130, 130), "i4"), np.zeros((16, 128, 128), "i4")
    assert_same(program.run(image, start).result, start + 9)
    for row in (0, 3, 127):
        lowered = start.copy()
        lowered[5, row, 7] = -10
        with pytest.raises(ToolError, match="a negative sum"):
            program.run(image, lowered)
