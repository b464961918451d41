"""Warp-wide instructions, divergence, calls and barriers."""

import functools
import math
import operator

import numpy as np
import pytest

from Sim.driver import CudaError
from Sim.ptx import kernel, lanewise, store_registers

LANES = np.arange(32, dtype=np.uint32)


def run(gpu, body, block=32, **options):
    """Returns each thread's %r0."""
    ptx = kernel(f"{body}\n{store_registers(0)}", **options)
    return gpu.run(ptx, np.zeros(block, np.uint32), block=block, shared=1024).tolist()


def mask_of(flags):
    return sum(1 << lane for lane, flag in enumerate(flags) if flag)


@pytest.mark.parametrize("width", [32, 8])
@pytest.mark.parametrize("mode", ["up", "down", "bfly", "idx"])
def test_shuffle(checked, rng, mode, width):
    """As CUDA's intrinsics with a width define it, and encode it."""
    values, by = rng.integers(0, 1 << 32, 32, np.uint32), rng.integers(0, 12, 32)
    lane = np.arange(32)
    start = lane // width * width
    source = {"up": lane - by, "down": lane + by, "bfly": lane ^ by, "idx": start + by % width}[
        mode
    ]
    valid = source >= start if mode == "up" else source < start + width
    control = (32 - width) << 8 | (0 if mode == "up" else 31)
    for result, dtype, expected in [
        ("$0", np.uint32, values[np.where(valid, source, lane)]),
        ("%r0|$0", bool, valid),
    ]:
        code = f"shfl.sync.{mode}.b32 {result}, $1, $2, {control}, -1;"
        actual = lanewise(checked, code, dtype, values, by.astype(np.uint32))
        np.testing.assert_array_equal(actual, expected)


def test_votes(checked, rng):
    votes = np.stack([LANES < 0, LANES >= 0, rng.random(32) < 0.5])
    for mode, expected in [("all", [0, 1, 0]), ("any", [0, 1, 1]), ("uni", [1, 1, 0])]:
        result = lanewise(checked, f"vote.sync.{mode}.pred $0, $1, -1;", bool, votes.ravel())
        np.testing.assert_array_equal(result, np.repeat(expected, 32))
    ballots = lanewise(checked, "vote.sync.ballot.b32 $0, !$1, -1;", np.uint32, votes.ravel())
    assert ballots[::32].tolist() == [mask_of(~row) for row in votes]


def test_match(checked):
    keys = np.concatenate([LANES % 5, LANES * 0]).astype(np.uint64) << 40
    peers = lanewise(checked, "match.any.sync.b64 $0, $1, -1;", np.uint32, keys)
    assert peers[:32].tolist() == [mask_of(keys[:32] == key) for key in keys[:32]]
    unanimous = lanewise(checked, "match.all.sync.b64 $0, $1, -1;", np.int32, keys)
    assert unanimous[::32].tolist() == [0, -1]


@pytest.mark.parametrize(
    ("opcode", "combine"),
    [("add.s32", operator.add), ("min.s32", min), ("max.s32", max), ("xor.b32", operator.xor)],
)
def test_each_half_warp_reduces_by_itself(checked, rng, opcode, combine):
    x, members = rng.integers(-99, 99, 32, np.int32), np.repeat(np.uint32([0xFFFF, 0xFFFF0000]), 16)
    result = lanewise(checked, f"redux.sync.{opcode}", np.int32, x, members)
    totals = [functools.reduce(combine, half) for half in x.reshape(2, 16)]
    np.testing.assert_array_equal(result, np.repeat(totals, 16))


def test_elect_chooses_one_member(gpu):
    body = """
        setp.lt.u32 %p0, %t, 4; @%p0 ret;
        elect.sync %r1|%p1, 0xfffffff0; selp.b32 %r0, 100, 0, %p1; add.u32 %r0, %r0, %r1;"""
    results = run(gpu, body)[4:]
    leader = min(results)
    assert results == [leader + 100 * (lane == leader) for lane in range(4, 32)]


def test_lanes_meet_again_after_a_loop_that_lies_out_of_line(gpu):
    body = """
        mov.u32 %r1, 0; mov.u32 %r2, %t; bra loop;
      after:
        activemask.b32 %r3; popc.b32 %r3, %r3; mad.lo.u32 %r0, %r1, 100, %r3; bra end;
      loop:
        setp.eq.u32 %p0, %r2, 0; @%p0 bra after;
        add.u32 %r1, %r1, %r2; sub.u32 %r2, %r2, 1; bra loop;
      end:"""
    assert run(gpu, body) == [100 * sum(range(t + 1)) + 32 for t in range(32)]


def test_indexed_branch(gpu):
    body = """
      cases: .branchtargets zero, one, two;
        rem.u32 %r1, %t, 3; mov.u32 %r0, 0; brx.idx %r1, cases;
      zero: add.u32 %r0, %r0, 100;
      one: add.u32 %r0, %r0, 10;
      two: add.u32 %r0, %r0, 1;"""
    assert run(gpu, body) == [(111, 11, 1)[t % 3] for t in range(32)]


FUNCTIONS = """
    .func (.param .b32 result) factorial(.param .b32 argument) {
        .reg .b32 %n, %m; .reg .pred %stop; .local .b32 kept;
        ld.param.b32 %n, [argument]; st.local.b32 [kept], %n; mov.b32 %m, 1;
        setp.eq.u32 %stop, %n, 0; @%stop bra done;
        { .param .b32 a; .param .b32 r;
          sub.u32 %m, %n, 1; st.param.b32 [a], %m;
          call (r), factorial, (a); ld.param.b32 %m, [r]; }
        ld.local.b32 %n, [kept]; mul.lo.u32 %m, %m, %n;
      done:
        st.param.b32 [result], %m; ret;
    }
    .func (.param .b32 result) twice(.param .b32 argument) {
        .reg .b32 %n; ld.param.b32 %n, [argument]; add.u32 %n, %n, %n; st.param.b32 [result], %n;
    }"""


def test_recursive_and_indirect_calls(gpu):
    body = """
        .param .b32 a; .param .b32 r;
        mov.u64 %d0, factorial; mov.u64 %d1, twice;
        setp.lt.u32 %p0, %t, 12; selp.b64 %d0, %d0, %d1, %p0; st.param.b32 [a], %t;
      shape: .callprototype (.param .b32 _) _ (.param .b32 _);
        call (r), %d0, (a), shape; ld.param.b32 %r0, [r];"""
    expected = [math.factorial(t) if t < 12 else 2 * t for t in range(32)]
    assert run(gpu, body, prelude=FUNCTIONS) == expected


def string(name, text):
    return f".global .b8 {name}[] = {{{', '.join(map(str, text.encode()))}, 0}};"


def test_printf(gpu, capfd):
    prelude = string("format", "%03d %.1f %s%%\n") + string("word", "of")
    prelude += ".extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);"
    body = """
        .local .align 8 .b8 values[24]; .param .b64 a; .param .b64 b; .param .b32 r;
        st.local.u32 [values], %t; st.local.f64 [values+8], 2.5;
        cvta.global.u64 %d0, word; st.local.u64 [values+16], %d0;
        cvta.global.u64 %d0, format; st.param.b64 [a], %d0;
        cvta.local.u64 %d0, values; st.param.b64 [b], %d0;
        call (r), vprintf, (a, b); ld.param.b32 %r0, [r];"""
    assert run(gpu, body, block=2, prelude=prelude) == [3, 3]
    assert capfd.readouterr().out == "000 2.5 of%\n001 2.5 of%\n"


def test_failed_assertion_gives_its_text(gpu):
    prelude = string("text", "x > 0") + string("file", "a.cu")
    widths = [64, 64, 32, 64, 64]
    slots = [f".param .b{bits} a{i}" for i, bits in enumerate(widths)]
    prelude += f".extern .func __assertfail({', '.join(slots)});"
    body = f"""{"; ".join(slots)};
        cvta.global.u64 %d0, text; st.param.b64 [a0], %d0; st.param.b32 [a2], 7;
        cvta.global.u64 %d0, file; st.param.b64 [a1], %d0; st.param.b64 [a3], %d0;
        st.param.b64 [a4], 1; call __assertfail, (a0, a1, a2, a3, a4);"""
    with pytest.raises(CudaError, match=r"CUDA_ERROR_ASSERT\n.*a\.cu:7: x > 0"):
        run(gpu, body, prelude=prelude)


OWN_WORD = "mad.lo.u32 %r9, %t, 4, %s;"


def test_barrier_does_not_wait_for_warps_that_have_left(gpu):
    body = f"""
        {OWN_WORD} st.shared.u32 [%r9], %t; setp.ge.u32 %p0, %t, 32; @%p0 ret;
        bar.sync 0; ld.shared.u32 %r0, [%r9+128];"""
    assert run(gpu, body, block=64)[:32] == list(range(32, 64))


def test_named_barrier_pairs_a_producer_with_a_consumer(gpu):
    """The third warp takes no part, and waits at another barrier until both are done."""
    body = f"""
        {OWN_WORD} mov.u32 %r0, 0; shr.u32 %r1, %t, 5;
        setp.eq.u32 %p0, %r1, 0; setp.eq.u32 %p1, %r1, 1;
        @%p1 st.shared.u32 [%r9], %t; @%p1 bar.arrive 3, 64;
        @%p0 bar.sync 3, 64; @%p0 ld.shared.u32 %r0, [%r9+128];
        bar.sync 0;"""
    assert run(gpu, body, block=96) == [*range(32, 64), *[0] * 64]


def test_unaligned_barrier_joins_diverged_lanes(gpu):
    body = f"""
        {OWN_WORD} setp.lt.u32 %p0, %t, 7; @%p0 bra few;
        st.shared.u32 [%r9], %t; barrier.sync 0; bra read;
      few:
        st.shared.u32 [%r9], 99; barrier.sync 0;
      read:
        xor.b32 %r9, %r9, 64; ld.shared.u32 %r0, [%r9];"""
    assert run(gpu, body) == [99 if t ^ 16 < 7 else t ^ 16 for t in range(32)]


@pytest.mark.parametrize(("limit", "every", "some"), [(0, 0, 0), (41, 0, 1), (70, 1, 1)])
def test_barrier_reductions(gpu, limit, every, some):
    body = f"""
        setp.lt.u32 %p0, %t, {limit}; bar.red.popc.u32 %r0, 0, %p0;
        bar.red.and.pred %p1, 0, %p0; bar.red.or.pred %p2, 0, %p0;
        @%p1 add.u32 %r0, %r0, 1000; @%p2 add.u32 %r0, %r0, 100;"""
    assert run(gpu, body, block=70) == [limit + 1000 * every + 100 * some] * 70
