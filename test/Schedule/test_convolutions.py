"""Convolutions with channels first, whose images no copy can fetch."""

import math
import re
from dataclasses import dataclass

import pytest

from support import DTYPES, assert_same, run_oracle
from support.tile_kernels import shaped

SUMS = {"f16": "f32", "bf16": "f32", "f32": "f32", "f64": "f64", "i8": "i32"}
OPS = {1: "conv_1d_ncw_fcw", 2: "conv_2d_nchw_fchw", 3: "conv_3d_ncdhw_fcdhw"}


@dataclass(frozen=True)
class Convolution:
    element: str
    image: tuple[int, ...]
    """Batch, channels and sides."""
    filters: int
    window: tuple[int, ...]
    stride: int = 1
    dilation: int = 1
    padding: int = 0
    """The value around the image."""
    flags: tuple[str, ...] = ()

    def get_shapes(self):
        batch, channels, *sides = self.image
        sides = [
            math.ceil((side + (1 - taps % 2) * self.dilation) / self.stride)
            for side, taps in zip(sides, self.window, strict=True)
        ]
        return self.image, (self.filters, channels, *self.window), (batch, self.filters, *sides)

    def write(self, is_dynamic):
        def write_type(shape, element=self.element, static=0):
            hidden = len(shape) - static if is_dynamic else 0
            return shaped("tensor", ["?"] * hidden + list(shape[hidden:]), element)

        image, weights, result = self.get_shapes()
        border = [0, 0, *(taps // 2 * self.dilation for taps in self.window)]
        padded = write_type([side + 2 * more for side, more in zip(image, border, strict=True)])
        x, w = write_type(image), write_type(weights, static=len(self.window))
        y = write_type(result, SUMS[self.element])
        padding = self.padding if self.element == "i8" else float(self.padding)
        steps = f"vector<{len(self.window)}xi64>"
        return f"""
        func.func @main(%x: {x}, %w: {w}, %start: {y}) -> {y} {{
          %padding = arith.constant {padding} : {self.element}
          %padded = tensor.pad %x low{border} high{border} {{
          ^bb0({", ".join(f"%i{dim}: index" for dim in range(len(image)))}):
            tensor.yield %padding : {self.element}
          }} : {x} to {padded}
          %y = linalg.{OPS[len(self.window)]}
              {{strides = dense<{self.stride}> : {steps},
                dilations = dense<{self.dilation}> : {steps}}}
              ins(%padded, %w : {padded}, {w}) outs(%start : {y}) -> {y}
          return %y : {y}
        }}"""


CONVOLUTIONS = {
    "whole windows": Convolution("f16", (2, 32, 9, 40), 24, (3, 3)),
    "odd channels": Convolution("bf16", (3, 29, 7, 7), 17, (3, 3)),
    "three channels": Convolution("f16", (1, 3, 20, 33), 40, (3, 3)),
    "rows of five": Convolution("f16", (1, 8, 12, 37), 16, (3, 5)),
    "rows of seven": Convolution("f16", (1, 8, 9, 50), 70, (7, 7)),
    "columns": Convolution("f16", (2, 20, 9, 36), 16, (3, 1)),
    "strided": Convolution("f16", (2, 16, 13, 67), 24, (3, 3), stride=2),
    "dilated": Convolution("f16", (1, 16, 11, 35), 16, (3, 3), dilation=2),
    "padded with ones": Convolution("f16", (1, 19, 6, 35), 16, (3, 3), padding=1),
    "one dimension": Convolution("bf16", (2, 40, 150), 33, (3,)),
    "three dimensions": Convolution("f16", (1, 5, 4, 5, 34), 16, (3, 3, 3)),
    "split depth": Convolution("f32", (1, 512, 6, 6), 16, (3, 3)),
    "bytes": Convolution("i8", (1, 40, 5, 48), 16, (3, 3), padding=-3),
    "f32": Convolution("f32", (2, 10, 9, 34), 20, (3, 3)),
    "tf32": Convolution("f32", (2, 15, 9, 34), 20, (3, 3), flags=("--allow-tf32",)),
    "f64": Convolution("f64", (1, 5, 9, 34), 20, (5, 5)),
}


def run(compile_mlir, rng, convolution, is_dynamic=False, chip="sm_90a"):
    elements = convolution.element, convolution.element, SUMS[convolution.element]
    inputs = [
        rng.integers(-3, 4, shape).astype(DTYPES[element])
        for shape, element in zip(convolution.get_shapes(), elements, strict=True)
    ]
    source = convolution.write(is_dynamic)
    done = compile_mlir(source, *convolution.flags, chip=chip).run(*inputs)
    assert_same(done.result, *run_oracle(source, *inputs))
    return done


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_values(compile_mlir, chip, rng, name):
    run(compile_mlir, rng, CONVOLUTIONS[name], chip=chip)


@pytest.mark.parametrize("name", ["odd channels", "rows of five", "one dimension", "f32"])
def test_dynamic_sizes(compile_mlir, rng, name):
    run(compile_mlir, rng, CONVOLUTIONS[name], is_dynamic=True)


@pytest.mark.parametrize(("window", "most"), [((3, 3), 8), ((5, 5), 12)])
def test_instructions_for_each_load(compile_mlir, rng, window, most):
    convolution = Convolution("f16", (1, 64, 32, 64), 16, window)
    done = run(compile_mlir, rng, convolution)
    assert 32 * done.total("warp_instructions") <= most * math.prod((*convolution.image, *window))


def test_a_small_window_keeps_a_deep_tile(compile_mlir, rng):
    done = run(compile_mlir, rng, Convolution("f16", (1, 96, 7, 7), 16, (1, 4)))
    assert all(launch["barriers"] <= 48 * launch["grid"][0] for launch in done.launches)


@pytest.mark.parametrize("small_chip", ["sm_86", "sm_89"])
def test_tiles_fit_a_small_shared_memory(compile_mlir, small_chip):
    source = Convolution("f32", (32, 128, 28, 28), 128, (3, 3)).write(is_dynamic=False)
    program = compile_mlir(source, "--allow-tf32", "--report", chip=small_chip)
    assert "x72, 2 stages" in program.stdout


def test_dynamic_strides_do_not_use_up_the_registers(compile_mlir):
    source = Convolution("f32", (1, 1, 9, 9), 64, (3, 3)).write(is_dynamic=True)
    report = compile_mlir(source, "--report", "--allow-tf32").stdout
    assert max(map(int, re.findall(r"registers +(\d+)", report))) < 255
