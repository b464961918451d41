"""Loads, stores, state spaces and atomics."""

import functools
import itertools
import operator

import numpy as np
import pytest

from Sim.driver import Buffer
from Sim.exact import DTYPES, assert_identical, operands, wrap
from Sim.ptx import expand, kernel, lanewise, store_registers

THREADS = np.arange(32, dtype=np.uint32)


@pytest.mark.parametrize("name", expand("(s|u)(8|16|32)"))
def test_narrow_load_extends(gpu, name):
    (x,) = operands(name)
    code = f"ld.global.{name} $0, [%d41]; // $1"
    np.testing.assert_array_equal(lanewise(gpu, code, np.int64, x), x)


@pytest.mark.parametrize(
    ("bits", "count"), [(8, 2), (8, 4), (16, 4), (32, 2), (32, 4), (64, 2), (32, 8), (64, 4)]
)
def test_vector_keeps_its_order(gpu, rng, bits, count):
    names = [f"%{'hhrd'[bits.bit_length() - 4]}{10 + i}" for i in range(count)]
    size, suffix = bits // 8 * count, f"global.v{count}.b{bits}"
    body = f"""
        mad.wide.u32 %d0, %t, {size}, %x; ld.{suffix} {{{", ".join(names)}}}, [%d0];
        mad.wide.u32 %d0, %t, {size}, %out; st.{suffix} [%d0], {{{", ".join(names[::-1])}}};"""
    x = np.frombuffer(rng.bytes(32 * size), f"u{bits // 8}").reshape(32, count)
    result = gpu.run(kernel(body, "x out", target="sm_100a"), x, Buffer(x.shape, x.dtype))
    np.testing.assert_array_equal(result, x[:, ::-1])


def test_generic_addresses_reach_a_different_space_in_each_lane(gpu):
    body = f"""
        .local .align 4 .b8 own[8];
        cvt.u64.u32 %d0, %s; cvta.shared.u64 %d0, %d0; mad.wide.u32 %d0, %t, 4, %d0;
        mov.u64 %d1, own; cvta.local.u64 %d1, %d1; mad.wide.u32 %d2, %t, 4, %x;
        rem.u32 %r9, %t, 3; setp.eq.u32 %p0, %r9, 0; setp.eq.u32 %p1, %r9, 1;
        selp.b64 %d3, %d1, %d2, %p1; selp.b64 %d3, %d0, %d3, %p0;
        st.u32 [%d3], %t; ld.u32 %r0, [%d3];
        isspacep.shared %p2, %d3; isspacep.local %p3, %d3; selp.b32 %r1, 1, 2, %p3;
        @%p2 mov.b32 %r1, 0;
        cvta.to.shared.u64 %d4, %d3;
        @%p0 ld.shared.u32 %r2, [%d4]; @%p1 ld.local.u32 %r2, [own];
        setp.eq.u32 %p4, %r9, 2; @%p4 ld.global.u32 %r2, [%d2];
        {store_registers(0, 3)}"""
    result = gpu.run(kernel(body, "x out"), 0 * THREADS, Buffer((32, 3), np.uint32), shared=128)
    np.testing.assert_array_equal(result.T, [THREADS, THREADS % 3, THREADS])


def test_module_variables_have_their_initial_values(gpu):
    prelude = """
        .const .f32 scale = 0f40200000;
        .global .align 4 .u32 table[4] = {5, 6, -7};
        .global .u64 pointer = generic(table) + 4;"""
    body = f"""
        ld.const.f32 %r0, [scale]; cvt.rzi.u32.f32 %r0, %r0;
        ld.global.u32 %r1, [table+8]; ld.global.u32 %r2, [table+12];
        ld.global.u64 %d0, [pointer]; ld.u32 %r3, [%d0];
        {store_registers(0, 4)}"""
    result = gpu.run(kernel(body, prelude=prelude), Buffer(4, np.int32), block=1)
    assert result.tolist() == [2, -7, 0, 6]


def test_static_shared_memory_is_apart_from_dynamic(gpu):
    body = f"""
        .shared .align 4 .b8 fixed[12];
        st.shared.u32 [fixed], 1; st.shared.u32 [smem], 2;
        ld.shared.u32 %r0, [fixed]; ld.shared.u32 %r1, [smem]; rem.u32 %r2, %s, 1024;
        mov.u32 %r3, %dynamic_smem_size; {store_registers(0, 4)}"""
    assert gpu.run(kernel(body), Buffer(4, np.int32), block=1, shared=4).tolist() == [1, 2, 0, 4]


def test_special_registers_in_three_dimensions(gpu):
    names = [f"%{name}.{axis}" for name in ("ctaid", "tid") for axis in "zyx"] + ["%laneid"]
    reads = "".join(f"mov.u32 %r{i}, {name};" for i, name in enumerate(names))
    extents = (2, 3, 2, 3, 2, 7)
    linear = "".join(f"mad.lo.u32 %i, %i, {size}, %r{i};" for i, size in enumerate(extents))
    ptx = kernel(f"{reads} mov.u32 %i, 0; {linear} {store_registers(0, 7)}")
    result = gpu.run(ptx, Buffer((12 * 42, 7), np.int32), grid=(2, 3, 2), block=(7, 2, 3))
    np.testing.assert_array_equal(result[:, :6], list(np.ndindex(extents)))
    np.testing.assert_array_equal(result[:, 6], np.arange(12 * 42) % 42 % 32)


ATOMICS = [
    ("add.(u32|s32|u64)", operator.add),
    ("min.(u32|s32|u64|s64)", min),
    ("max.(u32|s32|u64|s64)", max),
    ("and.(b32|b64)", operator.and_),
    ("or.(b32|b64)", operator.or_),
    ("xor.(b32|b64)", operator.xor),
    ("exch.(b32|b64)", lambda old, x: x),
    ("inc.u32", lambda old, x: 0 if old >= x else old + 1),
    ("dec.u32", lambda old, x: x if old == 0 or old > x else old - 1),
]


@pytest.mark.parametrize(("pattern", "define"), ATOMICS, ids=[row[0] for row in ATOMICS])
def test_atomic_updates_and_returns_the_old_value(checked, pattern, define):
    for opcode in expand(pattern):
        name = opcode[-3:]
        old, x = operands(name, name)
        update = f"atom.global.{opcode} $0, [%d41], $2;"
        np.testing.assert_array_equal(lanewise(checked, update, x.dtype, old, x), old)
        fresh = lanewise(checked, f"{update} ld.global.{name} $0, [%d41];", x.dtype, old, x)
        np.testing.assert_array_equal(fresh, wrap(map(define, old.tolist(), x.tolist()), name))


@pytest.mark.parametrize("name", ["f32", "f64", "noftz.f16", "noftz.bf16"])
def test_float_reduction(checked, rng, name):
    old, x = rng.normal(size=(2, 64)).astype(DTYPES[name.removeprefix("noftz.")])
    code = f"red.global.add.{name} [%d41], $2; ld.global.b{8 * x.itemsize} $0, [%d41];"
    assert_identical(lanewise(checked, code, x.dtype, old, x), old + x)


def test_compare_and_swap_loop_loses_no_update(gpu):
    body = """
        mad.lo.u32 %r3, %i, 2, 3; ld.global.u32 %r0, [%out];
      again:
        mul.lo.u32 %r1, %r0, %r3; atom.global.cas.b32 %r2, [%out], %r0, %r1;
        setp.ne.u32 %p0, %r2, %r0; mov.u32 %r0, %r2; @%p0 bra again;"""
    result = gpu.run(kernel(body), np.ones(1, np.uint32), grid=2, block=64)
    assert result[0] == functools.reduce(operator.mul, range(3, 259, 2)) % 2**32


def test_lock_lets_its_holder_run_on_within_a_warp(gpu):
    body = """
        st.shared.u32 [smem], 0; bar.sync 0;
        rem.u32 %r0, %t, 8; setp.ne.u32 %p0, %r0, 0; @%p0 ret;
      acquire:
        atom.acquire.cta.shared.exch.b32 %r0, [smem], 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra acquire;
        ld.global.u32 %r1, [%out]; add.u32 %r1, %r1, %t; st.global.u32 [%out], %r1;
        st.release.cta.shared.u32 [smem], 0;"""
    total = gpu.run(kernel(body), np.zeros(1, np.uint32), block=64, shared=4)
    assert total == sum(range(0, 64, 8))


def test_last_block_sees_what_the_others_published(gpu):
    sums = "".join(f"ld.global.u32 %r2, [%x+{4 * i}]; add.u32 %r1, %r1, %r2;" for i in range(5))
    body = f"""
        mad.wide.u32 %d0, %b, 4, %x; st.global.u32 [%d0], %b; membar.gl;
        atom.global.add.u32 %r0, [%count], 1; setp.ne.u32 %p0, %r0, 4; @%p0 ret;
        mov.u32 %r1, 0; {sums} st.global.u32 [%out], %r1;"""
    arguments = Buffer(5, np.uint32), np.zeros(1, np.uint32), Buffer(1, np.uint32)
    assert gpu.run(kernel(body, "x count out"), *arguments, grid=5, block=1)[0] == 10


def test_packing_and_unpacking(checked):
    (x,) = operands("b64")
    for order in itertools.permutations(range(4)):
        parts = ", ".join(f"%h{i}" for i in order)
        code = f"mov.b64 {{%h0, %h1, %h2, %h3}}, $1; mov.b64 $0, {{{parts}}};"
        result = lanewise(checked, code, np.uint64, x).view(np.uint16).reshape(-1, 4)
        np.testing.assert_array_equal(result, x.view(np.uint16).reshape(-1, 4)[:, order])
