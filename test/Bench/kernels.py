"""The ten kernels as linalg, each in three sizes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from support.workload import Workload, load_workload

from .linalg import Function, Tensor

SIZES = ("round", "odd", "tiny")


def _gelu(x: Tensor) -> Tensor:
    inner = (x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)
    return x * 0.5 * (inner.apply("math.tanh") + 1)


def _softmax(x: Tensor, axis: str) -> Tensor:
    weights = (x - x.reduce("max", axis)).apply("math.exp")
    return weights / weights.reduce("sum", axis)


def _row_mean(x: Tensor) -> Tensor:
    return x.reduce("sum", "n") / x.shape[-1]


def _normalise(x: Tensor) -> Tensor:
    return x * (_row_mean(x * x) + 1e-5).apply("math.rsqrt")


def bias_gelu(f: Function) -> list[Tensor]:
    x, bias = f.argument("x", "mn", "f16"), f.argument("bias", "n", "f16")
    return [_gelu(x.to("f32") + bias.to("f32")).to("f16")]


def swiglu(f: Function) -> list[Tensor]:
    gate, up = (f.argument(name, "mn", "bf16").to("f32") for name in ("gate", "up"))
    return [(gate / (gate.apply("arith.negf").apply("math.exp") + 1) * up).to("bf16")]


def transpose_add(f: Function) -> list[Tensor]:
    a, b = f.argument("a", "nm", "f32"), f.argument("b", "mn", "f32")
    return [b + a]


def softmax(f: Function) -> list[Tensor]:
    return [_softmax(f.argument("x", "mn", "f16", "normal(0, 2)").to("f32"), "n").to("f16")]


def layernorm(f: Function) -> list[Tensor]:
    x = f.argument("x", "mn", "bf16", "normal(1, 2)").to("f32")
    weight, bias = (f.argument(name, "n", "bf16").to("f32") for name in ("weight", "bias"))
    return [(_normalise(x - _row_mean(x)) * weight + bias).to("bf16")]


def rmsnorm_residual(f: Function) -> list[Tensor]:
    x, residual = (f.argument(name, "mn", "bf16").to("f32") for name in ("x", "residual"))
    total, weight = x + residual, f.argument("weight", "n", "bf16").to("f32")
    return [(_normalise(total) * weight).to("bf16"), total.to("bf16")]


def column_sum(f: Function) -> list[Tensor]:
    return [f.argument("x", "mn", "f32").reduce("sum", "m")]


def matmul_bias_gelu(f: Function) -> list[Tensor]:
    a = f.argument("a", "mk", "bf16")
    b = f.argument("b", "kn", "bf16", f"normal(0, {f.sizes['k'] ** -0.5:.4f})")
    return [_gelu(a.dot(b, "mn") + f.argument("bias", "n", "bf16").to("f32")).to("bf16")]


def int4_matmul(f: Function) -> list[Tensor]:
    """A byte holds two weights plus 8, the even one below. A group of 128 has one scale."""
    depth = f.sizes["k"]
    f.sizes |= {"h": depth // 2, "p": 2, "g": depth // 128, "j": 128}
    x = f.argument("x", "mk", "f16")
    packed = f.argument("packed", "nh", "i8", "range(-128, 128)")
    scales = f.argument("scales", "gn", "f16", "uniform(0.002, 0.005)")
    decode = [
        *(f"%c{value} = arith.constant {value} : i8" for value in (4, 8, 15)),
        "%position = linalg.index 2 : index",
        "%half = arith.index_cast %position : index to i8",
        "%shift = arith.muli %half, %c4 : i8",
        "%shifted = arith.shrui %a, %shift : i8",
        "%nibble = arith.andi %shifted, %c15 : i8",
        "%signed = arith.subi %nibble, %c8 : i8",
        "%r = arith.sitofp %signed : i8 to f16",
    ]
    groups = f.generic("nhp", "f16", [packed], decode).reshape("nk").reshape("ngj")
    return [x.dot((groups * scales).reshape("nk"), "mn").to("f16")]


def causal_attention(f: Function) -> list[Tensor]:
    f.sizes["t"] = f.sizes["s"]
    q = f.argument("q", "hsd", "bf16", "normal(0, 2)")
    k, v = (f.argument(name, "htd", "bf16") for name in "kv")
    mask = [
        "%query = linalg.index 1 : index",
        "%key = linalg.index 2 : index",
        "%seen = arith.cmpi ule, %key, %query : index",
        "%hidden = arith.constant 0xFF800000 : f32",
        "%r = arith.select %seen, %a, %hidden : f32",
    ]
    scores = f.generic("hst", "f32", [q.dot(k, "hst") * f.sizes["d"] ** -0.5], mask)
    return [_softmax(scores, "t").to("bf16").dot(v, "hsd").to("bf16")]


@dataclass(frozen=True)
class Kernel:
    build: Callable[[Function], list[Tensor]]
    axes: str
    extents: tuple[tuple[int, ...], ...]
    """Those of the axes, for each of SIZES."""
    tolerance: str

    @property
    def name(self) -> str:
        return self.build.__name__

    def sizes(self, size: str) -> dict[str, int]:
        return dict(zip(self.axes, self.extents[SIZES.index(size)], strict=True))

    def write(self, size: str, folder: Path) -> Workload:
        function, path = Function(self.sizes(size)), folder / f"{self.name}_{size}.mlir"
        path.write_text(function.finish(self.build(function), self.tolerance))
        return load_workload(path)


_ROWS = ((8192, 4096), (8191, 4001), (9, 200))
_SQUARE = ((4096, 4096), (4095, 4001), (70, 90))
# Triton's tensor descriptors need rows that start at multiples of 16 bytes.
_DENSE = ((4096, 4096, 4096), (4001, 4040, 4072), (70, 72, 136))
_THIN = ((16, 4096, 4096), (13, 4001, 3968), (5, 40, 256))
_HEADS = ((64, 2048, 128), (63, 2001, 128), (2, 150, 128))

KERNELS = {
    kernel.name: kernel
    for kernel in (
        Kernel(bias_gelu, "mn", _ROWS, "atol=2e-3 rtol=2e-3"),
        Kernel(swiglu, "mn", _ROWS, "atol=4e-3 rtol=1e-2"),
        Kernel(transpose_add, "mn", _SQUARE, "exact"),
        Kernel(softmax, "mn", _ROWS, "atol=2e-7 rtol=2e-3"),
        Kernel(layernorm, "mn", _ROWS, "atol=1e-4 rtol=1e-2"),
        Kernel(rmsnorm_residual, "mn", _ROWS, "atol=1e-4 rtol=1e-2"),
        Kernel(column_sum, "mn", _ROWS, "atol=2e-3 rtol=1e-5"),
        Kernel(matmul_bias_gelu, "mnk", _DENSE, "atol=2e-3 rtol=1e-2"),
        Kernel(int4_matmul, "mnk", _THIN, "atol=2e-3 rtol=2e-3"),
        Kernel(causal_attention, "hsd", _HEADS, "atol=2e-2 rtol=1.6e-2"),
    )
}
