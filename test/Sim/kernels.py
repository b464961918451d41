"""Whole kernels of the kinds that compilers emit, for the tests and the benchmark."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .driver import Array, Buffer, Extents, tensor_map
from .ptx import kernel, lines, vector, wait_for


@dataclass
class Job:
    """A launch in the current context. The last argument is the output."""

    ptx: str
    arguments: list[Buffer | bytes]
    grid: Extents
    block: int
    shared: int
    expected: Callable[[], Array]


def _random(*shape: int) -> Array:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def _small_integers(*shape: int) -> Array:
    """Their sums of products are exact in any order."""
    return np.random.default_rng(shape).integers(-4, 5, shape, np.int8).astype(np.float16)


def gelu(blocks: int) -> Job:
    """Short threads that each take eight halves through `tanh.approx`."""

    def one(value: int) -> str:
        return f"""
            mul.f32 %r20, %r{value}, %r{value}; fma.rn.f32 %r20, %r20, 0.0356774, 0.7978846;
            mul.f32 %r20, %r20, %r{value}; tanh.approx.f32 %r20, %r20;
            mul.f32 %r21, %r{value}, 0.5; fma.rn.f32 %r{value}, %r21, %r20, %r21;"""

    pairs = (
        f"""mov.b32 {{%h0, %h1}}, %r{i}; cvt.f32.f16 %r10, %h0; cvt.f32.f16 %r11, %h1;
            {one(10)} {one(11)} cvt.rn.f16x2.f32 %r{i}, %r11, %r10;"""
        for i in range(4)
    )
    body = f"""
        mad.wide.u32 %d0, %i, 16, %x; ld.global.nc.v4.b32 {vector(0, 4)}, [%d0];
        {lines(pairs)}
        mad.wide.u32 %d0, %i, 16, %out; st.global.v4.b32 [%d0], {vector(0, 4)};"""
    x = _random(blocks, 1024).astype(np.float16)

    def expected() -> Array:
        y = x.astype(np.float64)
        return np.asarray(0.5 * y * (1 + np.tanh(0.7978846 * y + 0.0356774 * y**3)))

    arguments: list[Buffer | bytes] = [Buffer.holding(x), Buffer(x.shape, x.dtype)]
    return Job(kernel(body, "x out"), arguments, blocks, 128, 0, expected)


def softmax(rows: int) -> Job:
    """A row of 512 floats for each block, with shuffles and barriers."""

    def reduce(op: str, slot: int) -> str:
        shuffles = (
            f"shfl.sync.bfly.b32 %r9, %r8, {1 << i}, 31, -1; {op}.f32 %r8, %r8, %r9;"
            for i in range(5)
        )
        return f"""
            {op}.f32 %r8, %r0, %r1; {op}.f32 %r8, %r8, %r2; {op}.f32 %r8, %r8, %r3;
            {lines(shuffles)}
            @%p0 st.shared.f32 [%r20+{slot}], %r8; bar.sync 0;
            ld.shared.v4.f32 {vector(8, 4)}, [smem+{slot}];
            {op}.f32 %r8, %r8, %r9; {op}.f32 %r8, %r8, %r10; {op}.f32 %r8, %r8, %r11;"""

    exponentials = (
        f"sub.f32 %r{i}, %r{i}, %r8; mul.f32 %r{i}, %r{i}, 1.442695; ex2.approx.f32 %r{i}, %r{i};"
        for i in range(4)
    )
    body = f"""
        and.b32 %r20, %t, 31; setp.eq.u32 %p0, %r20, 0; shr.u32 %r20, %t, 3; add.u32 %r20, %r20, %s;
        mad.wide.u32 %d0, %i, 16, %x; ld.global.nc.v4.f32 {vector(0, 4)}, [%d0];
        {reduce("max", 0)} {lines(exponentials)} {reduce("add", 16)}
        rcp.approx.f32 %r8, %r8; {lines(f"mul.f32 %r{i}, %r{i}, %r8;" for i in range(4))}
        mad.wide.u32 %d0, %i, 16, %out; st.global.v4.f32 [%d0], {vector(0, 4)};"""
    x = _random(rows, 512)

    def expected() -> Array:
        powers: Array = np.exp(x.astype(np.float64))
        result: Array = powers / powers.sum(axis=1, keepdims=True)
        return result

    arguments: list[Buffer | bytes] = [Buffer.holding(x), Buffer(x.shape, x.dtype)]
    return Job(kernel(body, "x out"), arguments, rows, 128, 32, expected)


def _store_accumulators(first: int, tiles: int, row: int, n: int) -> str:
    """Stores 16 x 8 tiles side by side. `%d0` points at the thread's first element."""
    return lines(
        f"st.global.v2.f32 [%d0+{4 * ((row + 8 * half) * n + 8 * tile)}], "
        f"{vector(first + 4 * tile + 2 * half, 2)};"
        for tile in range(tiles)
        for half in range(2)
    )


def _locate_output(n: int) -> str:
    """From the warp's corner at row `%r400` and column `%r401`."""
    return f"""
        bfe.u32 %r402, %t, 2, 3; add.u32 %r400, %r400, %r402;
        and.b32 %r402, %t, 3; mad.lo.u32 %r401, %r402, 2, %r401;
        mad.lo.u32 %r400, %r400, {n}, %r401; mad.wide.u32 %d0, %r400, 4, %out;"""


def _product(a: Array, b: Array) -> Callable[[], Array]:
    return lambda: a.astype(np.float32) @ b.astype(np.float32).T


def matmul_by_mma(m: int, n: int, k: int) -> Job:
    """A times B transposed, in tiles of 128 x 128 x 32 and two stages of `cp.async`."""
    pitch, tile = 80, 128 * 80
    fetch = lines(
        f"cp.async.cg.shared.global [%r310+{side * tile + 32 * i * pitch}], "
        f"[%d{1 + side}+{64 * i * k}], 16;"
        for side in range(2)
        for i in range(4)
    )
    fetch += "add.u64 %d1, %d1, 64; add.u64 %d2, %d2, 64;"
    steps = []
    for depth in (0, 32):
        for side, i in itertools.product(range(2), range(4)):
            registers, offset = vector(200 + 16 * side + 4 * i, 4), 16 * i * pitch + depth
            steps.append(
                f"ldmatrix.sync.aligned.m8n8.x4.shared.b16 {registers}, [%r{311 + side}+{offset}];"
            )
        for i, j in itertools.product(range(4), range(8)):
            sums = vector(32 * i + 4 * j, 4)
            steps.append(
                f"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {sums}, "
                f"{vector(200 + 4 * i, 4)}, {vector(216 + 2 * j, 2)}, {sums};"
            )
    body = f"""
        mov.u32 %r299, %ctaid.y; shr.u32 %r300, %t, 2; and.b32 %r301, %t, 3;
        mad.lo.u32 %r302, %r300, {pitch}, %s; mad.lo.u32 %r302, %r301, 16, %r302;
        mad.lo.u32 %r303, %r299, 128, %r300; mad.wide.u32 %d1, %r303, {2 * k}, %a;
        mad.lo.u32 %r303, %b, 128, %r300; mad.wide.u32 %d2, %r303, {2 * k}, %bt;
        mad.wide.u32 %d1, %r301, 16, %d1; mad.wide.u32 %d2, %r301, 16, %d2;
        and.b32 %r400, %t, 64; and.b32 %r401, %t, 32; shl.b32 %r401, %r401, 1;
        and.b32 %r304, %t, 15; add.u32 %r304, %r304, %r400; and.b32 %r305, %t, 16;
        mad.lo.u32 %r304, %r304, {pitch}, %r305; add.u32 %r304, %r304, %s;
        shr.u32 %r305, %r305, 1; and.b32 %r306, %t, 7; add.u32 %r305, %r305, %r306;
        add.u32 %r305, %r305, %r401; mad.lo.u32 %r305, %r305, {pitch}, %s;
        and.b32 %r306, %t, 8; mad.lo.u32 %r305, %r306, 2, %r305; add.u32 %r305, %r305, {tile};
        {lines(f"mov.b32 %r{i}, 0;" for i in range(128))}
        mov.u32 %r307, 0; mov.u32 %r308, {k}; mov.u32 %r310, %r302;
        {fetch} cp.async.commit_group;
      loop:
        add.u32 %r311, %r304, %r307; add.u32 %r312, %r305, %r307;
        xor.b32 %r307, %r307, {2 * tile}; add.u32 %r310, %r302, %r307;
        sub.u32 %r308, %r308, 32; setp.eq.u32 %p0, %r308, 0; @%p0 bra fetched;
        {fetch}
      fetched:
        cp.async.commit_group; cp.async.wait_group 1; bar.sync 0;
        {lines(steps)}
        bar.sync 0; @!%p0 bra loop;
        mad.lo.u32 %r400, %r299, 128, %r400; mad.lo.u32 %r401, %b, 128, %r401;
        {_locate_output(n)}
        {lines(_store_accumulators(32 * i, 8, 16 * i, n) for i in range(4))}"""
    a, b = _small_integers(m, k), _small_integers(n + 1, k)[1:]
    arguments: list[Buffer | bytes] = [*map(Buffer.holding, (a, b)), Buffer((m, n), np.float32)]
    ptx = kernel(body, "a bt out", target="sm_80")
    return Job(ptx, arguments, (n // 128, m // 128), 128, 4 * tile, _product(a, b))


def matmul_by_wgmma(m: int, n: int, k: int) -> Job:
    """The same in tiles of 128 x 256 x 64: one warpgroup feeds two others through TMA."""
    a_bytes, stage = 128 * 128, 384 * 128
    full, empty = 2 * stage, 2 * stage + 16
    load = "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
    locate_stage = f"""
        and.b32 %r301, %r300, 1; bfe.u32 %r302, %r300, 1, 1;
        mad.lo.u32 %r303, %r301, {stage}, %s; mad.lo.u32 %r304, %r301, 8, %s;"""
    products = lines(
        f"""wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 {vector(0, 128)},
                %d1, %d2, {"1" if i else "%p1"}, 1, 1, 0, 0;
            add.u64 %d1, %d1, 2; add.u64 %d2, %d2, 2;"""
        for i in range(4)
    )
    barriers = zip((full, full + 8, empty, empty + 8), (1, 1, 256, 256), strict=True)
    body = f"""
        setp.eq.u32 %p0, %t, 256; mov.u32 %r300, 0;
        mov.u32 %r400, %ctaid.y; shl.b32 %r400, %r400, 7; shl.b32 %r401, %b, 8;
        {lines(f"@%p0 mbarrier.init.shared.b64 [smem+{at}], {count};" for at, count in barriers)}
        bar.sync 0; setp.lt.u32 %p1, %t, 256; @%p1 bra consumer;
        setmaxnreg.dec.sync.aligned.u32 40; @!%p0 ret;
      produce:
        {locate_stage} xor.b32 %r302, %r302, 1; {wait_for(f"%r304+{empty}", "%r302")}
        mbarrier.arrive.expect_tx.shared.b64 _, [%r304+{full}], {stage}; shl.b32 %r305, %r300, 6;
        {load} [%r303], [%a_map, {{%r305, %r400}}], [%r304+{full}];
        {load} [%r303+{a_bytes}], [%b_map, {{%r305, %r401}}], [%r304+{full}];
        add.u32 %r300, %r300, 1; setp.lt.u32 %p1, %r300, {k // 64}; @%p1 bra produce;
        ret;
      consumer:
        setmaxnreg.inc.sync.aligned.u32 232;
      consume:
        {locate_stage} {wait_for(f"%r304+{full}", "%r302")}
        and.b32 %r305, %t, 128; mad.lo.u32 %r305, %r305, 64, %r303; shr.u32 %r305, %r305, 4;
        add.u32 %r306, %r303, {a_bytes}; shr.u32 %r306, %r306, 4;
        mov.b64 %d1, {{%r305, 0x40000040}}; mov.b64 %d2, {{%r306, 0x40000040}};
        setp.ne.u32 %p1, %r300, 0; wgmma.fence.sync.aligned;
        {products}
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
        mbarrier.arrive.shared.b64 _, [%r304+{empty}];
        add.u32 %r300, %r300, 1; setp.lt.u32 %p1, %r300, {k // 64}; @%p1 bra consume;
        shr.u32 %r402, %t, 5; mad.lo.u32 %r400, %r402, 16, %r400;
        {_locate_output(n)}
        {_store_accumulators(0, 32, 0, n)}"""
    a, b = _small_integers(m, k), _small_integers(n + 1, k)[1:]
    arguments: list[Buffer | bytes] = [
        tensor_map(Buffer.holding(a), (128, 64), 128),
        tensor_map(Buffer.holding(b), (256, 64), 128),
        Buffer((m, n), np.float32),
    ]
    ptx = kernel(body, "a_map b_map out", directives=".maxnreg 168")
    return Job(ptx, arguments, (n // 256, m // 128), 384, empty + 16, _product(a, b))
