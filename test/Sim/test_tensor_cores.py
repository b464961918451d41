"""mma.sync, wgmma and the moves of their fragments, against numpy.

Operands are small integers, so every product is exact in any order.
"""

import numpy as np
import pytest

from Sim.driver import Buffer
from Sim.exact import DTYPES
from Sim.ptx import copy_shared, kernel, lines, load_registers, store_registers, swizzled, vector

SWIZZLE_MODES = {16: 0, 128: 1, 64: 2, 32: 3}


def bits_of(name):
    return {"s4": 4, "u4": 4, "tf32": 32}.get(name) or 8 * DTYPES[name].itemsize


def draw(rng, name, *shape):
    return rng.integers(0 if name[0] == "u" else -3, 14 if name[0] == "u" else 4, shape)


def encode(values, name):
    """The bytes of each row."""
    if bits_of(name) == 4:
        return (values[..., ::2] & 15 | (values[..., 1::2] & 15) << 4).astype(np.uint8)
    dtype = DTYPES["f32" if name == "tf32" else name]
    return np.ascontiguousarray(values.astype(dtype)).view(np.uint8)


def operand_registers(rows, name, height):
    """A, or B transposed, as a row of words for each thread. A warp has `height` rows."""
    words = encode(rows, name).view("u8" if name == "f64" else "u4")
    cells = words.reshape(-1, height // 8, 8, words.shape[1] // 4, 4)
    by_thread = cells.transpose(0, 2, 4, 3, 1).reshape(32 * len(cells), -1)
    return np.ascontiguousarray(by_thread).view("u4")


def accumulator_registers(matrix, name):
    halves = min(len(matrix), 16) // 8
    cells = matrix.reshape(-1, halves, 8, matrix.shape[1] // 8, 4, 2)
    return encode(cells.transpose(0, 2, 4, 3, 1, 5).reshape(32 * len(cells), -1), name).view("u4")


def multiply_by_mma(gpu, a, b, c, types, modifier=""):
    result, left, right = types.split(".")
    (m, k), parts = a.shape, [accumulator_registers(c, result)]
    parts += [operand_registers(a, left, m), operand_registers(b, right, 8)]
    counts = [part.shape[1] for part in parts]
    total, starts = sum(counts), np.cumsum([0, *counts])
    operands = [vector(*span) for span in zip(starts, counts, strict=False)]
    pack = unpack = ""
    if result == "f64":
        operands = [
            "{" + ", ".join(f"%d{i}" for i in range(start, start + count, 2)) + "}"
            for start, count in zip(starts, counts, strict=False)
        ]
        pack = "".join(f"mov.b64 %d{i}, {vector(i, 2)};" for i in range(0, total, 2))
        unpack = "".join(f"mov.b64 {vector(i, 2)}, %d{i};" for i in range(0, counts[0], 2))
    body = f"""{load_registers(0, total)} {pack}
        mma.sync.aligned.m{m}n8k{k}.row.col{modifier}.{types}.{result}
            {", ".join(operands)}, {operands[0]};
        {unpack} {store_registers(0, counts[0])}"""
    return gpu.run(kernel(body, "x out"), np.hstack(parts), Buffer(parts[0].shape, "u4"))


def assert_holds(registers, matrix, name):
    expected = accumulator_registers(matrix, name)
    np.testing.assert_array_equal(registers.view(DTYPES[name]), expected.view(DTYPES[name]))


MMA_FORMS = [
    *((16, k, types) for k in (8, 16) for types in ("f32.f16.f16", "f16.f16.f16", "f32.bf16.bf16")),
    *((16, k, "f32.tf32.tf32") for k in (4, 8)),
    *((16, k, types) for k in (16, 32) for types in ("f32.e4m3.e5m2", "f16.e5m2.e4m3")),
    *(
        (m, k, types)
        for m, k in ((8, 16), (16, 16), (16, 32))
        for types in ("s32.s8.u8", "s32.u8.s8")
    ),
    *((m, k, "s32.s4.u4") for m, k in ((8, 32), (16, 32), (16, 64))),
    *((m, k, "f64.f64.f64") for m, k in ((8, 4), (16, 4), (16, 8), (16, 16))),
]


@pytest.mark.parametrize(("m", "k", "types"), MMA_FORMS)
def test_mma(gpu, rng, m, k, types):
    result, left, right = types.split(".")
    a, b, c = draw(rng, left, m, k), draw(rng, right, 8, k), draw(rng, result, m, 8)
    assert_holds(multiply_by_mma(gpu, a, b, c, types), a @ b.T + c, result)


def test_tf32_drops_low_bits_without_rounding(gpu):
    a = np.full((16, 4), 1 + 2.0**-10 + 2.0**-11 + 2.0**-12)
    sums = multiply_by_mma(gpu, a, np.ones((8, 4)), np.zeros((16, 8)), "f32.tf32.tf32")
    assert set(sums.view("f4").flat) == {4 + 2.0**-8}


@pytest.mark.parametrize(("modifier", "expected"), [("", 14 - 2**31), (".satfinite", 2**31 - 1)])
def test_integer_sum_wraps_or_saturates(gpu, modifier, expected):
    a, c = np.ones((16, 16)), np.full((16, 8), 2**31 - 2)
    sums = multiply_by_mma(gpu, a, a[:8], c, "s32.s8.s8", modifier)
    assert set(sums.view("i4").flat) == {expected}


@pytest.mark.parametrize("modifier", ["", ".trans"])
@pytest.mark.parametrize("count", [1, 2, 4])
def test_matrix_moves(gpu, rng, count, modifier):
    matrices = rng.integers(0, 2**16, (count, 8, 8), np.uint16)
    held = matrices.transpose(0, 2, 1) if modifier else matrices
    registers = np.ascontiguousarray(held).view("u4").reshape(count, 32).T
    # Rows lie in reverse, and the lanes that give no row have a bad address.
    memory, size = matrices.reshape(-1, 8)[::-1], 128 * count
    address = f"mad.lo.s32 %r9, %t, -16, %s; add.u32 %r9, %r9, {size - 16};"
    suffix = f"sync.aligned.m8n8.x{count}{modifier}.shared.b16"

    load = f"""{copy_shared("x", size, load=True)} {address}
        ldmatrix.{suffix} {vector(0, count)}, [%r9]; {store_registers(0, count)}"""
    loaded = gpu.run(kernel(load, "x out"), memory, Buffer((32, count), "u4"), shared=size)
    np.testing.assert_array_equal(loaded, registers)

    store = f"""{load_registers(0, count)} {address}
        stmatrix.{suffix} [%r9], {vector(0, count)}; bar.sync 0;
        {copy_shared("out", size, load=False)}"""
    stored = gpu.run(kernel(store, "x out"), registers, Buffer(memory.shape, "u2"), shared=size)
    np.testing.assert_array_equal(stored, memory)


def test_movmatrix_transposes(gpu):
    move = "movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r0;"
    ptx = kernel(f"{load_registers(0, 1)} {move} {store_registers(0)}", "x out")
    x = np.arange(64, dtype=np.uint16).reshape(8, 8)
    np.testing.assert_array_equal(gpu.run(ptx, x, Buffer((8, 8), "u2")), x.T)


def place(memory, start, rows, name, width, is_transposed):
    """Writes an operand of wgmma into an image of shared memory, and returns its descriptor."""
    size = bits_of(name) // 8
    i, k, byte = np.indices((*rows.shape, size))
    if is_transposed:
        outer, inner = 8 * width, 16 * width
        offset = i * size // width * inner + i * size % width + k // 8 * outer + k % 8 * width
        leading, stride = (outer, inner) if width == 16 else (inner, outer)
    else:
        leading, stride = (128, 256) if width == 16 else (16, 8 * width)
        offset = i // 8 * stride + i % 8 * width + k * size // 16 * leading + k * size % 16
    memory[swizzled(start + offset + byte, width)] = encode(rows, name).reshape(i.shape)
    return start >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | SWIZZLE_MODES[width] << 62


def check_wgmma(gpu, rng, types, n, width=128, a_from="K", b_major="K", keeps=1, signs=(1, 1)):
    result, left, right = types.split(".")
    k, memory = 256 // bits_of(left), np.zeros(40 << 10, np.uint8)
    a, b, c = draw(rng, left, 64, k), draw(rng, right, n, k), draw(rng, result, 64, n)
    sums = accumulator_registers(c, result)
    count = sums.shape[1]
    operands = [
        vector(0, count),
        vector(count, 4) if a_from == "registers" else "%d1",
        "%d2",
        keeps,
    ]
    if result != "s32":
        operands += signs
    if bits_of(left) == 16:
        operands += [int(major == "MN") for major in (a_from, b_major) if major != "registers"]
    body = f"""
        cvt.u64.u32 %d0, %s; shr.u64 %d0, %d0, 4;
        add.u64 %d1, %d0, {place(memory, 0, a, left, width, a_from == "MN")};
        add.u64 %d2, %d0, {place(memory, 8192, b, right, width, b_major == "MN")};
        {copy_shared("image", len(memory), load=True)} fence.proxy.async;
        {load_registers(0, count + 4)} wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n{n}k{k}.{types} {", ".join(map(str, operands))};
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
        {store_registers(0, count)}"""
    arguments = memory, np.hstack([sums, operand_registers(a, left, 16)]), Buffer(sums.shape, "u4")
    actual = gpu.run(kernel(body, "image x out"), *arguments, block=128, shared=len(memory))
    assert_holds(actual, signs[0] * signs[1] * a @ b.T + keeps * c, result)


@pytest.mark.parametrize("b_major", ["K", "MN"])
@pytest.mark.parametrize("a_from", ["K", "MN", "registers"])
@pytest.mark.parametrize("width", SWIZZLE_MODES)
def test_wgmma_layouts(gpu, rng, width, a_from, b_major):
    check_wgmma(gpu, rng, "f32.f16.f16", 136, width, a_from, b_major)


@pytest.mark.parametrize("a_from", ["K", "registers"])
@pytest.mark.parametrize(
    ("types", "n"),
    [
        ("f16.f16.f16", 24),
        ("f32.bf16.bf16", 256),
        ("f32.tf32.tf32", 8),
        ("f32.e4m3.e5m2", 40),
        ("f16.e5m2.e5m2", 16),
        ("s32.s8.u8", 48),
        ("s32.u8.s8", 24),
    ],
)
def test_wgmma_types(gpu, rng, types, n, a_from):
    check_wgmma(gpu, rng, types, n, a_from=a_from)


@pytest.mark.parametrize(
    ("keeps", "signs"), [(0, (1, 1)), (1, (-1, 1)), (0, (1, -1)), (1, (-1, -1))]
)
def test_wgmma_scales(gpu, rng, keeps, signs):
    check_wgmma(gpu, rng, "f32.f16.f16", 16, keeps=keeps, signs=signs)


def test_a_move_from_an_accumulator_in_flight_gets_that_product(gpu):
    def add_16(first):
        return f"""wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16
            {vector(first, 4)}, %d0, %d0, 1, 1, 1, 0, 0; wgmma.commit_group.sync.aligned;"""

    body = f"""
        cvt.u64.u32 %d0, %s; shr.u64 %d0, %d0, 4;
        {copy_shared("ones", 128, load=True)} fence.proxy.async;
        {lines(f"mov.b32 %r{i}, 0;" for i in range(4))}
        {add_16(0)} mov.b32 %r4, %r0; mov.b32 %r5, %r0;
        {add_16(0)} mov.b32 %r5, %r0; mov.b32 %r6, %r5;
        wgmma.wait_group.sync.aligned 1; add.f32 %r7, %r4, 1.0;
        {lines(f"mov.b32 %r{8 + i}, %r{i};" for i in range(4))} {add_16(8)}
        wgmma.wait_group.sync.aligned 0; {store_registers(4, 5)}"""
    arguments = np.ones(64, np.float16), Buffer((128, 5), "f4")
    sums = gpu.run(kernel(body, "ones out"), *arguments, block=128, shared=128)
    assert (sums == [16, 32, 32, 17, 48]).all()
