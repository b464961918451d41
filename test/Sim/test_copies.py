"""cp.async, bulk copies, tensor maps and mbarriers."""

from ctypes import c_uint64

import numpy as np
import pytest

from Sim.driver import Buffer, Gpu, tensor_map
from Sim.ptx import copy_shared, kernel, lines, store_registers, swizzled, wait_for

WORDS = np.arange(1, 129, dtype=np.uint32)
POISON = 0xFFFFFFFF
TO_SHARED = "shared::cluster.global.mbarrier::complete_tx::bytes"
TO_GLOBAL = "global.shared::cta.bulk_group"
FIRST_THREAD = "setp.eq.u32 %p0, %t, 0;"
FINISH_STORES = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"


@pytest.mark.parametrize("size", [4, 8, 16])
def test_cp_async_fills_what_it_does_not_read_with_zeros(gpu, size):
    body = f"""
        mad.lo.u32 %r0, %t, {size}, %s; mad.wide.u32 %d0, %t, {size}, %x;
        rem.u32 %r1, %t, {size + 1}; setp.eq.u32 %p0, %r1, 0; @%p0 mov.u64 %d0, 0;
        cp.async.ca.shared.global [%r0], [%d0], {size}, %r1; cp.async.wait_all; bar.sync 0;
        {copy_shared("out", 32 * size, load=False)}"""
    x = np.full((32, size), 7, np.uint8)
    result = gpu.run(kernel(body, "x out"), x, Buffer(x.shape, x.dtype), shared=x.size)
    np.testing.assert_array_equal(result, x * (np.arange(size) < np.c_[:32] % (size + 1)))


@pytest.mark.parametrize(("keep", "landed"), [(0, 3), (1, 2), (2, 2), (3, 1), (4, 0)])
def test_cp_async_lands_only_in_the_wait_that_covers_it(keep, landed):
    copy = [f"cp.async.ca.shared.global [smem+{4 * i}], [%x+{4 * i}], 4;" for i in range(4)]
    groups = "cp.async.commit_group;".join([copy[0], copy[1], "", copy[2], copy[3]])
    body = f"""{groups} cp.async.wait_group {keep};
        ld.shared.v4.b32 {{%r0, %r1, %r2, %r3}}, [smem]; {store_registers(0, 4)}"""
    with Gpu() as gpu:
        result = gpu.run(kernel(body, "x out"), WORDS, Buffer(4, "u4"), block=1, shared=16)
    assert result.tolist() == [*WORDS[:landed], *[POISON] * (4 - landed)]


@pytest.mark.parametrize("modifier", ["", ".noinc"])
def test_cp_async_reports_to_an_mbarrier(gpu, modifier):
    arrive = f"cp.async.mbarrier.arrive{modifier}.shared.b64 [smem+256];"
    if not modifier:
        arrive += "mbarrier.arrive.shared.b64 _, [smem+256];"
    body = f"""
        {FIRST_THREAD} @%p0 mbarrier.init.shared.b64 [smem+256], 64; bar.sync 0;
        mad.lo.u32 %r1, %t, 4, %s; mad.wide.u32 %d0, %t, 4, %x;
        cp.async.ca.shared.global [%r1], [%d0], 4; {arrive} {wait_for("smem+256", 0)}
        xor.b32 %r1, %r1, 252; ld.shared.b32 %r0, [%r1]; {store_registers(0)}"""
    result = gpu.run(kernel(body, "x out"), WORDS, Buffer(64, "u4"), block=64, shared=264)
    np.testing.assert_array_equal(result, WORDS[63::-1])


def test_phase_needs_its_arrivals_and_its_bytes(gpu):
    steps = [
        ("mbarrier.init.shared.b64 [smem], 3;", 0),
        ("mbarrier.arrive.shared.b64 _, [smem], 2;", 0),
        ("mbarrier.arrive.expect_tx.shared.b64 _, [smem], 48;", 0),
        ("mbarrier.complete_tx.shared.b64 [smem], 32;", 0),
        ("mbarrier.complete_tx.shared.b64 [smem], 16;", 1),
        ("mbarrier.arrive_drop.shared.b64 _, [smem], 2;", 1),
        ("mbarrier.arrive.shared.b64 _, [smem];", 0),
        ("mbarrier.arrive.shared.b64 _, [smem];", 1),
    ]
    body = lines(
        f"{step} mbarrier.test_wait.parity.shared.b64 %p0, [smem], 0; selp.b32 %r{i}, 1, 0, %p0;"
        for i, (step, _) in enumerate(steps)
    )
    result = gpu.run(kernel(body + store_registers(0, 8)), Buffer(8, "u4"), block=1, shared=8)
    assert result.tolist() == [parity for _, parity in steps]


def test_arrival_returns_a_state_to_wait_on(gpu):
    test = "mbarrier.test_wait.shared.b64 %p0, [smem], %d0; selp.b32 %r{}, 1, 0, %p0;"
    body = f"""
        mbarrier.init.shared.b64 [smem], 5; mbarrier.arrive.noComplete.shared.b64 %d0, [smem], 4;
        mbarrier.pending_count.b64 %r0, %d0; {test.format(1)}
        mbarrier.arrive.shared.b64 %d1, [smem]; {test.format(2)} {store_registers(0, 3)}"""
    assert gpu.run(kernel(body), Buffer(3, "u4"), block=1, shared=8).tolist() == [5, 0, 1]


def test_bulk_copies_land_only_in_their_waits():
    body = f"""
        mbarrier.init.shared.b64 [smem+16], 1;
        mbarrier.arrive.expect_tx.shared.b64 _, [smem+16], 16;
        cp.async.bulk.{TO_SHARED} [smem], [%x], 16, [smem+16];
        ld.shared.b32 %r0, [smem]; {wait_for("smem+16", 0)} ld.shared.b32 %r1, [smem];
        cp.async.bulk.{TO_GLOBAL} [%x+16], [smem], 16;
        ld.global.b32 %r2, [%x+16]; {FINISH_STORES} ld.global.b32 %r3, [%x+16];
        {store_registers(0, 4)}"""
    with Gpu() as gpu:
        result = gpu.run(kernel(body, "x out"), WORDS, Buffer(4, "u4"), block=1, shared=24)
    assert result.tolist() == [POISON, 1, 5, 1]


@pytest.mark.parametrize(
    ("suffix", "dtype", "combine"),
    [("add.f32", "f4", np.add), ("min.s32", "i4", np.minimum), ("xor.b64", "u8", np.bitwise_xor)],
)
def test_bulk_reduction(gpu, rng, suffix, dtype, combine):
    x, old = rng.integers(-99, 99, (2, 32)).astype(dtype)
    body = f"""{copy_shared("x", x.nbytes, load=True)} fence.proxy.async; {FIRST_THREAD}
        @%p0 cp.reduce.async.bulk.{TO_GLOBAL}.{suffix} [%out], [smem], {x.nbytes};
        {FINISH_STORES}"""
    result = gpu.run(kernel(body, "x out"), x, old, grid=3, shared=x.nbytes)
    np.testing.assert_array_equal(result, combine(combine(combine(old, x), x), x))


def coordinates(corner):
    return "{" + ", ".join(map(str, corner[::-1])) + "}"


def load_box(gpu, x, box, corner, swizzle=0, steps=None, **overrides):
    """The box as it lies in shared memory, with the swizzle undone."""
    shape = -(-np.array(box) // (steps or 1))
    size = int(shape.prod()) * x.itemsize
    body = f"""
        {FIRST_THREAD} @%p0 mbarrier.init.shared.b64 [smem+{size}], 1; bar.sync 0;
        @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [smem+{size}], {size};
        @%p0 cp.async.bulk.tensor.{x.ndim}d.{TO_SHARED}
            [smem], [%x_map, {coordinates(corner)}], [smem+{size}];
        {wait_for(f"smem+{size}", 0)} {copy_shared("out", size, load=False)}"""
    encoded = tensor_map(Buffer.holding(x), box, swizzle, steps, **overrides)
    image = gpu.run(kernel(body, "x_map out"), encoded, Buffer(size, "u1"), shared=size + 8)
    return image[swizzled(np.arange(size), swizzle or 16)].view(x.dtype).reshape(shape)


def window(box, corner, margin=0):
    return tuple(slice(margin + at, margin + at + n) for at, n in zip(corner, box, strict=True))


BOXES = [
    ((40,), (16,), (32,), 0),
    ((20, 24), (8, 8), (3, 8), 0),
    ((20, 24), (16, 16), (9, 16), 32),
    ((20, 72), (16, 32), (9, 48), 64),
    ((20, 72), (24, 64), (1, 16), 128),
    ((3, 5, 16), (2, 4, 16), (2, 3, 8), 32),
    ((3, 2, 5, 16), (2, 2, 3, 8), (0, 1, 3, 8), 0),
    ((2, 3, 2, 5, 64), (2, 2, 1, 4, 64), (1, 0, 1, 2, 0), 128),
]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("shape", "box", "corner", "swizzle"), BOXES)
def test_tensor_load_has_zeros_outside(gpu, rng, shape, box, corner, swizzle, sign):
    x = rng.integers(1, 2**16, shape, np.uint16)
    if sign < 0:
        corner = (*[-1] * (x.ndim - 1), -8)
    margins = [(8, extent) for extent in box]
    expected = np.pad(x, margins)[window(box, corner, 8)]
    np.testing.assert_array_equal(load_box(gpu, x, box, corner, swizzle), expected)


def test_tensor_load_skips_rows(gpu):
    x = WORDS.reshape(16, 8)
    np.testing.assert_array_equal(load_box(gpu, x, (8, 4), (2, 4), steps=(3, 1)), x[2:10:3, 4:])


def test_tensor_load_can_fill_with_nan(gpu):
    box = load_box(gpu, np.ones(4, np.float32), (8,), (0,), fill=1)
    np.testing.assert_array_equal(box, [1] * 4 + [np.nan] * 4)


@pytest.mark.parametrize("adds", [False, True])
@pytest.mark.parametrize(("shape", "box", "corner", "swizzle"), BOXES)
def test_tensor_store_is_clipped(gpu, rng, shape, box, corner, swizzle, adds):
    values, old = (rng.integers(1, 99, extents).astype(np.float16) for extents in (box, shape))
    image = np.empty(values.nbytes, np.uint8)
    image[swizzled(np.arange(image.size), swizzle or 16)] = values.view(np.uint8).ravel()
    opcode = f"cp{'.reduce' * adds}.async.bulk.tensor.{old.ndim}d.{TO_GLOBAL}{'.add' * adds}"
    body = f"""{copy_shared("x", image.size, load=True)} fence.proxy.async; {FIRST_THREAD}
        @%p0 {opcode} [%out_map, {coordinates(corner)}], [smem]; {FINISH_STORES}"""
    out = Buffer.holding(old)
    gpu.run(kernel(body, "x out_map"), image, tensor_map(out, box, swizzle), shared=image.size)
    expected = np.pad(old, [(0, extent) for extent in box])
    expected[window(box, corner)] = values + adds * expected[window(box, corner)]
    np.testing.assert_array_equal(out.read(), expected[tuple(map(slice, shape))])


def test_tensor_store_runs_past_a_row_to_a_multiple_of_16_bytes(gpu):
    body = f"""{copy_shared("x", 128, load=True)} fence.proxy.async; {FIRST_THREAD}
        @%p0 cp.async.bulk.tensor.2d.{TO_GLOBAL} [%out_map, {{0, 0}}], [smem]; {FINISH_STORES}"""
    x, out = WORDS[:32].reshape(2, 16), Buffer.holding(np.zeros((2, 16), np.uint32))
    five_columns = tensor_map(out, x.shape, extents=(c_uint64 * 2)(5, 2))
    gpu.run(kernel(body, "x out_map"), x, five_columns, shared=x.nbytes)
    np.testing.assert_array_equal(out.read(), x * (np.arange(16) < 8))
