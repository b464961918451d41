"""The ten kernels in Triton, as one would tune them for an H100, though never on one.

Each takes the arguments of its linalg twin, then the results, then the sizes as constants, so that
only odd sizes pay for masks.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import triton
import triton.language as tl
from triton.language import constexpr, tensor
from triton.language.extra import libdevice

LOG2_E = constexpr(1.4426950408889634)


@triton.jit
def _below(index: tensor, limit: constexpr, tile: constexpr) -> tensor:
    return (index < limit) | (limit % tile == 0)


@triton.jit
def _read(address: tensor, mask: tensor) -> tensor:
    return tl.load(address, mask, 0.0).to(tl.float32)


@triton.jit
def _over_one_plus_exp2(x: tensor, exponent: tensor) -> tensor:
    return libdevice.fast_dividef(x, tl.exp2(exponent) + 1)


@triton.jit
def _gelu(x: tensor) -> tensor:
    slope: constexpr = -1.5957691216057308 * LOG2_E
    return _over_one_plus_exp2(x, (0.044715 * slope * (x * x) + slope) * x)


@triton.jit
def bias_gelu(x: tensor, bias: tensor, y: tensor, n: constexpr, tile: constexpr) -> None:
    column = tl.program_id(0) * tile + tl.arange(0, tile)
    place, inside = tl.program_id(1) * n + column, _below(column, n, tile)
    tl.store(y + place, _gelu(_read(x + place, inside) + _read(bias + column, inside)), inside)


@triton.jit
def swiglu(gate: tensor, up: tensor, y: tensor, count: constexpr, tile: constexpr) -> None:
    place = tl.program_id(0) * tile + tl.arange(0, tile)
    inside = _below(place, count, tile)
    value = _read(gate + place, inside)
    silu = _over_one_plus_exp2(value, -LOG2_E * value)
    tl.store(y + place, silu * _read(up + place, inside), inside)


@triton.jit
def transpose_add(
    a: tensor, b: tensor, y: tensor, m: constexpr, n: constexpr, tile: constexpr
) -> None:
    row = (tl.program_id(1) * tile + tl.arange(0, tile))[:, None]
    column = (tl.program_id(0) * tile + tl.arange(0, tile))[None, :]
    place, inside = row * n + column, _below(row, m, tile) & _below(column, n, tile)
    tl.store(y + place, _read(a + column * m + row, inside) + _read(b + place, inside), inside)


@triton.jit
def softmax(x: tensor, y: tensor, n: constexpr, tile: constexpr) -> None:
    column = tl.arange(0, tile)
    place, inside = tl.program_id(0) * n + column, _below(column, n, tile)
    row = tl.load(x + place, inside, float("-inf")).to(tl.float32)
    weights = tl.exp2(tl.fma(row, LOG2_E, -LOG2_E * tl.max(row)))
    tl.store(y + place, weights * (1 / tl.sum(weights)), inside)


@triton.jit
def _normalise(row: tensor, n: constexpr) -> tensor:
    return row * tl.rsqrt(tl.sum(row * row) * (1 / n) + 1e-5)


@triton.jit
def layernorm(
    x: tensor, weight: tensor, bias: tensor, y: tensor, n: constexpr, tile: constexpr
) -> None:
    column = tl.arange(0, tile)
    place, inside = tl.program_id(0) * n + column, _below(column, n, tile)
    row = _read(x + place, inside)
    row = _normalise(tl.where(inside, row - tl.sum(row) * (1 / n), 0), n)
    tl.store(y + place, row * _read(weight + column, inside) + _read(bias + column, inside), inside)


@triton.jit
def rmsnorm_residual(
    x: tensor, old: tensor, weight: tensor, y: tensor, new: tensor, n: constexpr, tile: constexpr
) -> None:
    column = tl.arange(0, tile)
    place, inside = tl.program_id(0) * n + column, _below(column, n, tile)
    row = _read(x + place, inside) + _read(old + place, inside)
    tl.store(new + place, row, inside)
    tl.store(y + place, _normalise(row, n) * _read(weight + column, inside), inside)


@triton.jit
def column_sum(x: tensor, y: tensor, m: constexpr, n: constexpr, tile: constexpr) -> None:
    rows: constexpr = 256
    row, column = tl.arange(0, rows)[:, None], tl.program_id(0) * tile + tl.arange(0, tile)
    place, inside = row * n + column[None, :], _below(column, n, tile)
    sums = tl.zeros((rows, tile), tl.float32)
    for first in range(0, m, rows):
        sums += _read(x + first * n + place, _below(first + row, m, rows) & inside[None, :])
    tl.store(y + column, tl.sum(sums, 0), inside)


@triton.jit
def matmul_bias_gelu(
    a: tensor, b: tensor, bias: tensor, y: tensor, n: constexpr, k: constexpr, band: constexpr
) -> None:
    """The grid's x runs down a band of tiles, so that blocks in flight share factors in L2."""
    rows: constexpr = y.block_shape[0]
    columns: constexpr = y.block_shape[1]
    top, left = (tl.program_id(2) * band + tl.program_id(0)) * rows, tl.program_id(1) * columns
    sums = tl.zeros((rows, columns), tl.float32)
    for depth in range(0, k, b.block_shape[0]):
        sums = tl.dot(a.load([top, depth]), b.load([depth, left]), sums)
    column = left + tl.arange(0, columns)
    sums += _read(bias + column, _below(column, n, columns))[None, :]
    y.store([top, left], _gelu(sums).to(tl.bfloat16))


# A nibble in the last bits of the f16 1024 adds its value to it. Each of four bytes becomes a pair.
_PAIR = """
prmt.b32 bits, $4, odd, 0x{high}{high}{low}{low};
lop3.b32 bits, 0x000f000f, bits, 0x64006400, 0xea;
sub.f16x2 ${low}, bits, offset;"""
_START = ".reg .b32 odd, bits, offset; shr.u32 odd, $4, 4; mov.b32 offset, 0x64086408;"
DECODE = constexpr("{" + _START + "".join(_PAIR.format(low=i, high=i + 4) for i in range(4)) + "}")


@triton.jit
def _decode(both: tensor) -> tensor:
    """The assembly gives the first four and the last four of every eight weights."""
    early, late = tl.inline_asm_elementwise(
        DECODE, "=r,=r,=r,=r,r", [both], (tl.float16, tl.float16), is_pure=True, pack=4
    )
    rows: constexpr = both.shape[0]
    return tl.join(early, late).reshape(rows, 16, 4, 2).permute(0, 1, 3, 2).reshape(rows, 128)


@triton.jit
def int4_matmul(
    x: tensor,
    packed: tensor,
    scales: tensor,
    y: tensor,
    m: constexpr,
    n: constexpr,
    k: constexpr,
    tile: constexpr,
) -> None:
    row, column = tl.arange(0, 16)[:, None], tl.program_id(0) * tile + tl.arange(0, tile)
    has_row, has_column = _below(row, m, 16), _below(column, n, tile)
    inputs = row * k + tl.arange(0, 128)[None, :]
    pairs = column[:, None] * (k // 2) + tl.arange(0, 64)[None, :]
    sums = tl.zeros((16, tile), tl.float32)
    for group in tl.range(k // 128, num_stages=8):
        both = tl.load(packed + 64 * group + pairs, has_column[:, None], 0)
        part = tl.dot(tl.load(x + 128 * group + inputs, has_row, 0.0), _decode(both).T)
        sums += part * _read(scales + n * group + column, has_column)[None, :]
    tl.store(y + row * n + column[None, :], sums, has_row & has_column[None, :])


@triton.jit
def _absorb(
    scores: tensor, values: tensor, sums: tensor, top: tensor, mass: tensor
) -> tuple[tensor, tensor, tensor]:
    """One step of the online softmax. `top` is the greatest exponent of 2 so far."""
    scale: constexpr = LOG2_E * values.shape[1] ** -0.5
    higher = tl.maximum(top, scale * tl.max(scores, 1))
    weights, decay = tl.exp2(scale * scores - higher[:, None]), tl.exp2(top - higher)
    sums = tl.dot(weights.to(tl.bfloat16), values, decay[:, None] * sums)
    return sums, higher, decay * mass + tl.sum(weights, 1)


@triton.jit
def _rows(matrices: tensor, first: tensor) -> tensor:
    block = matrices.load([tl.program_id(1), first, 0])
    return block.reshape(block.shape[1], block.shape[2])


@triton.jit
def causal_attention(q: tensor, k: tensor, v: tensor, y: tensor, tile: constexpr) -> None:
    """Late queries have the most keys, so they go first. Only the diagonal needs the mask."""
    first = (tl.num_programs(0) - 1 - tl.program_id(0)) * tile
    queries = _rows(q, first)
    sums, mass = tl.zeros(queries.shape, tl.float32), tl.zeros((tile,), tl.float32)
    top = mass + float("-inf")
    for key in range(0, first, tile):
        scores = tl.dot(queries, _rows(k, key).T)
        sums, top, mass = _absorb(scores, _rows(v, key), sums, top, mass)
    # Outside a loop, Triton would move accumulators in flight, which the simulator refuses.
    for key in range(first, first + tile, tile):
        seen = key + tl.arange(0, tile)[None, :] <= first + tl.arange(0, tile)[:, None]
        scores = tl.where(seen, tl.dot(queries, _rows(k, key).T), float("-inf"))
        sums, top, mass = _absorb(scores, _rows(v, key), sums, top, mass)
    result = (sums * (1 / mass)[:, None]).to(tl.bfloat16)
    y.store([tl.program_id(1), first, 0], result.reshape(1, tile, result.shape[1]))


@dataclass(frozen=True)
class Launch:
    kernel: Any
    grid: tuple[int, ...]
    constants: tuple[int, ...]
    warps: int = 4
    stages: int = 1
    boxes: Mapping[int, list[int]] = field(default_factory=dict)
    """By position, the block shape of each tensor that is passed as a descriptor."""


def plan(name: str, sizes: Mapping[str, int]) -> Launch:
    cdiv = triton.cdiv
    if name == "causal_attention":
        boxes = {position: [1, 128, sizes["d"]] for position in range(4)}
        return Launch(causal_attention, (cdiv(sizes["s"], 128), sizes["h"]), (128,), 8, 3, boxes)
    m, n, k = sizes["m"], sizes["n"], sizes.get("k", 0)
    row, band = triton.next_power_of_2(n), min(8, cdiv(m, 128))
    tiles = (band, cdiv(n, 256), cdiv(m, 128 * band))
    boxes = {0: [128, 64], 1: [64, 256], 3: [128, 256]}
    return {
        "bias_gelu": Launch(bias_gelu, (cdiv(n, 2048), m), (n, 2048)),
        "swiglu": Launch(swiglu, (cdiv(m * n, 2048),), (m * n, 2048)),
        "transpose_add": Launch(transpose_add, (cdiv(n, 64), cdiv(m, 64)), (m, n, 64), 8),
        "softmax": Launch(softmax, (m,), (n, row)),
        "layernorm": Launch(layernorm, (m,), (n, row)),
        "rmsnorm_residual": Launch(rmsnorm_residual, (m,), (n, row)),
        "column_sum": Launch(column_sum, (cdiv(n, 32),), (m, n, 32), 16),
        "matmul_bias_gelu": Launch(matmul_bias_gelu, tiles, (n, k, band), 8, 4, boxes),
        "int4_matmul": Launch(int4_matmul, (cdiv(n, 32),), (m, n, k, 32), 4, 8),
    }[name]
