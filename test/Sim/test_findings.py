"""Each check reports a faulty kernel, and is silent once the fault is mended.

In a case, `<faulty|mended>` marks where the two kernels differ.
"""

import re

import numpy as np
import pytest

from Sim.driver import Buffer, CudaError, Gpu, tensor_map
from Sim.ptx import copy_shared, kernel, wait_for

# %r1 and %r2 address the thread's word of shared memory and that of a thread in another warp,
# %d1 and %d2 the same in `out`, and %d3 the thread's word of `x`.
SETUP = """
    mad.lo.u32 %r1, %t, 4, %s; xor.b32 %r2, %r1, 128; mad.wide.u32 %d1, %t, 4, %out;
    xor.b64 %d2, %d1, 128; mad.wide.u32 %d3, %t, 4, %x; setp.eq.u32 %p0, %t, 0;"""
SHARED_BYTES = 4096
USE = "st.global.b32 [%d1], %r0;"
# Longer than a warp's turn, so that all warps get this far before any goes on.
DAWDLE = "mov.u32 %r0, 2000; idle: sub.u32 %r0, %r0, 1; setp.ne.u32 %p1, %r0, 0; @%p1 bra idle;"
CP_ASYNC = "cp.async.ca.shared.global [%r1], [%d3], 4; cp.async.commit_group;"
INIT = "@%p0 mbarrier.init.shared.b64 [smem+2048], 1; bar.sync 0;"
TMA = "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
WAIT = wait_for("smem+2048", 0)
BULK_STORE = """st.shared.b32 [%r1], %t; fence.proxy.async; bar.sync 0;
    @%p0 cp.async.bulk.global.shared::cta.bulk_group [%out], [smem], 512;
    cp.async.bulk.commit_group;"""
FILL = copy_shared("x", 2048, load=True)
# Without a swizzle or offsets, both operands are the first 128 bytes over and over.
DESCRIBE = "cvt.u64.u32 %d4, %s; shr.u64 %d4, %d4, 4;"
READY = f"{FILL} fence.proxy.async; {DESCRIBE} wgmma.fence.sync.aligned;"
WGMMA = """wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16
    {%r0, %r5, %r6, %r7}, %d4, %d4, 0, 1, 1, 0, 0; wgmma.commit_group.sync.aligned;"""
FINISH = "wgmma.wait_group.sync.aligned 0;"


def load_box(expected=512, target="smem", corner="0, 0"):
    return f"""{INIT} @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [smem+2048], {expected};
        @%p0 {TMA} [{target}], [%x_map, {{{corner}}}], [smem+2048];"""


def version(body, is_faulty):
    return re.sub(r"<([^<>|]*)\|([^<>|]*)>", r"\1" if is_faulty else r"\2", body)


def run(body, check, grid=1, seed=0, **options):
    # On several host threads, the blocks' races would be the host's too, which TSan reports.
    with Gpu(check=check, budget=200_000, seed=seed, threads=1) as gpu:
        x = Buffer.holding(np.zeros((64, 8), np.uint32))
        ptx = kernel(SETUP + body, "x x_map fresh out", **options)
        arguments = x, tensor_map(x, (16, 8)), Buffer(128, "u4"), np.zeros(128, np.uint32)
        gpu.run(ptx, *arguments, grid=grid, block=128, shared=SHARED_BYTES)


def finding(body, check=1, **options):
    run(version(body, is_faulty=False), check, **options)
    with pytest.raises(CudaError) as caught:
        run(version(body, is_faulty=True), check, **options)
    return str(caught.value)


ALWAYS = [
    ("ILLEGAL_ADDRESS.*offset 512 of an allocation of 512", "st.global.b8 [%out+<512|511>], 0;"),
    ("ILLEGAL_ADDRESS.*offset -4 of an allocation", "ld.global.b32 %r0, [%d3+<-4|0>];"),
    ("ILLEGAL_ADDRESS.*write at shared.*4096 of 4096", "st.shared.b32 [%r1+<3588|3584>], 0;"),
    (
        "ILLEGAL_ADDRESS.*write at shared",
        "mov.u32 %r0, <128|%reserved_smem_offset_1>; st.shared.b32 [%r0], 0;",
    ),
    ("ILLEGAL_ADDRESS.*local", ".local .b32 own[2]; st.local.b32 [own+<8|4>], 0;"),
    ("ILLEGAL_ADDRESS.*null pointer", "<mov.u64 %x, 0;|> ld.global.b32 %r0, [%x];"),
    ("ILLEGAL_ADDRESS.*cluster has only one", "mapa.shared::cluster.u32 %r0, %s, <1|0>;"),
    ("ILLEGAL_ADDRESS.*out-of-bounds", f"{load_box(target='smem+<3712|3584>')} {WAIT}"),
    (
        "ILLEGAL_ADDRESS.*matrix descriptor",
        f"{READY} add.u64 %d4, %d4, <249|0>; {WGMMA} {FINISH}",
    ),
    ("ADDRESS_SPACE.*global access", "cvta.shared.u64 %d0, smem; st<.global|>.b32 [%d0], 0;"),
    ("MISALIGNED.*multiple of 8", "ld.global.v2.b32 {%r0, %r5}, [%x+<4|8>];"),
    ("MISALIGNED.*shared.*multiple of 4", "st.shared.b32 [smem+<2|4>], 0;"),
    ("MISALIGNED.*multiple of 128", f"{load_box(target='smem+<64|128>')} {WAIT}"),
    (
        "MISALIGNED.*multiple of 16",
        "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [smem+<8|16>];",
    ),
    ("INSTRUCTION.*misaligned box", f"{load_box(corner='<2|4>, 0')} {WAIT}"),
    ("INSTRUCTION.*not one that cuTensor", f"<mov.u64 %x_map, %x;|> {load_box()} {WAIT}"),
    ("INSTRUCTION.*member mask", "shfl.sync.idx.b32 %r0, %t, 0, 31, <0xffff|-1>;"),
    ("INSTRUCTION.*no barrier 16", "mov.u32 %r0, <16|15>; bar.sync %r0;"),
    ("INSTRUCTION.*all 32 lanes", f"{READY} <@%p0 ret;|> {WGMMA} {FINISH}"),
    (
        "INSTRUCTION.*lanes of a warp disagree on a matrix descriptor",
        f"{READY} <@%p0|> add.u64 %d4, %d4, 8; {WGMMA} {FINISH}",
    ),
    (
        "INSTRUCTION.*warps of a warpgroup disagree",
        f"{READY} setp.lt.u32 %p1, %t, <32|128>; @%p1 add.u64 %d4, %d4, 8; {WGMMA} {FINISH}",
    ),
    ("FAILED.*trapped", "<@%p0 trap;|>"),
    ("FAILED.*mbarrier.*not initialised", f"<|{INIT}> {wait_for('smem+2048', 1)}"),
    ("FAILED.*2 arrivals", f"{INIT} @%p0 mbarrier.arrive.shared.b64 _, [smem+2048], <2|1>;"),
    (
        "FAILED.*divergent barrier.*for 64 threads",
        "setp.lt.u32 %p1, %t, 32; selp.b32 %r0, <64|128>, 128, %p1; bar.sync 1, %r0;",
    ),
    (
        "TIMEOUT.*deadlock at a divergent barrier",
        "@%p0 bra aside; <bar|barrier>.sync 0; ret; aside: <bar|barrier>.sync 0;",
    ),
    ("TIMEOUT.*deadlock.*expects 160 threads and has 128", "bar.sync 1, <160|128>;"),
    ("TIMEOUT.*deadlock.*0 of 1 arrivals and 16 bytes", f"{load_box('<528|512>')} {WAIT}"),
    ("TIMEOUT.*deadlock.*1 of 1 arrivals", f"{INIT} {wait_for('smem+2048', '<0|1>')}"),
    (
        "TIMEOUT.*budget of 200000.*FUSE_SIM_BUDGET",
        "mov.u32 %r0, 0; spin: add.u32 %r0, %r0, <0|1>; setp.lt.u32 %p1, %r0, 99; @%p1 bra spin;",
    ),
]

CHECKED = [
    ("shared-memory race", "st.shared.b32 [%r1], %t; <|bar.sync 0;> ld.shared.b32 %r0, [%r2];"),
    (
        "shared-memory race",
        f"{FILL} ld.shared.b32 %r0, [%r2]; <|bar.sync 0;> st.shared.b32 [%r1], %t;",
    ),
    ("shared-memory race", "st.shared.b32 [smem], <%t|5>;"),
    (
        "shared-memory race",
        "add.u32 %r0, %s, %t; st.shared.b8 [%r0], 1; ld.shared.b8 %h0, [%r0+<1|0>];",
    ),
    (
        "shared-memory race",
        """st.shared.b32 [%r1], %t; <shfl.sync.bfly.b32 %r0, %t, 1, 31,|bar.warp.sync> -1;
        xor.b32 %r2, %r1, 4; ld.shared.b32 %r0, [%r2];""",
    ),
    (
        "shared-memory race",
        """st.shared.b32 [%r1], %t; shr.u32 %r0, %t, <5|6>; bar.sync %r0, <32|64>;
        ld.shared.b32 %r0, [%r2];""",
    ),
    (
        "shared-memory race",
        f"{FILL} red.shared.add.u32 [smem], 1; <|bar.sync 0;> ld.shared.b32 %r0, [smem];",
    ),
    (
        "shared-memory race",
        f"""@%p0 mbarrier.init.shared.b64 [smem], 1; <|bar.sync 0;>
        {DAWDLE} {wait_for("smem", 1)}""",
    ),
    ("global-memory race", "st.global.b32 [%d1], %t; <|bar.sync 0;> ld.global.b32 %r0, [%d2];"),
    ("conflicting global writes", "st.global.b32 [%out], <%t|5>;"),
    ("stale read", "st.global.b32 [%d1], %t; ld.global<.nc|>.b32 %r0, [%d1];"),
    ("uninitialised read.*a register", f"<|mov.u32 %r0, 0;> {USE}"),
    ("uninitialised read.*memory", f"<|{FILL}> ld.shared.b32 %r0, [%r1]; {USE}"),
    ("uninitialised read.*memory", f"ld.global.b32 %r0, [<%fresh|%x>]; {USE}"),
    ("uninitialised read.*stored", f"ld.global.b32 %r0, [%fresh]; and.b32 %r0, %r0, <1|0>; {USE}"),
    (
        "uninitialised read.*stored",
        f"ld.global.f32 %r0, [<%fresh|%x>]; max.f32 %r0, %r0, 0.0; {USE}",
    ),
    ("uninitialised read.*branch", "<|mov.pred %p1, 0;> @%p1 bra end; end:"),
    ("uninitialised read.*address", "<|mov.u32 %r0, %s;> st.shared.b32 [%r0], 0;"),
    (
        "uninitialised read.*stored",
        f"""red.shared.and.b32 [%r1], 0xffffff00; ld.shared.b32 %r0, [%r1];
        and.b32 %r0, %r0, <0x1ff|0xff>; {USE}""",
    ),
    ("uninitialised read.*atomic", "red.global.add.u32 [<%fresh|%out>], 1;"),
    (
        "uninitialised read.*bulk store",
        BULK_STORE.replace("512", "<512|496>").replace("[smem]", "[smem+16]")
        + "cp.async.bulk.wait_group 0;",
    ),
    (
        "uninitialised read.*stored",
        f"<|{FILL} fence.proxy.async;> {DESCRIBE} wgmma.fence.sync.aligned; {WGMMA} {FINISH} {USE}",
    ),
    ("missing wait.*write", f"{CP_ASYNC} cp.async.wait_group <1|0>; ld.shared.b32 %r0, [%r1];"),
    ("missing wait.*read", f"{CP_ASYNC} <|cp.async.wait_all;> st.global.b32 [%d3], 1;"),
    (
        "missing wait or barrier",
        f"{CP_ASYNC} cp.async.wait_all; <|bar.sync 0;> {DAWDLE} ld.shared.b32 %r0, [%r2];",
    ),
    ("missing wait.*write", f"{load_box()} bar.sync 0; <|{WAIT}> ld.shared.b32 %r0, [%r1];"),
    ("missing wait: a bulk load.*block ends", f"{load_box()} <|{WAIT}>"),
    ("missing wait: the block ends", f"{BULK_STORE} <|cp.async.bulk.wait_group.read 0;>"),
    (
        "missing wait.*read of shared",
        f"{BULK_STORE} <|cp.async.bulk.wait_group.read 0;> bar.sync 0; st.shared.b32 [%r1], 0;",
    ),
    (
        "missing wait.*write of global",
        f"{BULK_STORE} cp.async.bulk.wait_group<.read|> 0; bar.sync 0; ld.global.b32 %r0, [%d1];",
    ),
    ("missing wait: an accumulator is read", f"{READY} {WGMMA} <|{FINISH}> {USE}"),
    ("missing wait: an accumulator is written", f"{READY} {WGMMA} <|{FINISH}> mov.b32 %r7, 0;"),
    (
        "missing wait: an accumulator is read",
        f"{READY} {WGMMA} mov.b32 %r8, %r0; <|{FINISH}> st.global.b32 [%d1], %r8; {FINISH}",
    ),
    (
        "missing wait: an accumulator is read",
        f"{READY} {WGMMA} <@%p0|> mov.b32 %r8, %r0; {FINISH}",
    ),
    (
        "missing wait: an accumulator is read",
        f"{READY} {WGMMA} {WGMMA} wgmma.wait_group.sync.aligned <1|0>; {USE}",
    ),
    (
        "missing wait.*read of shared",
        f"{READY} {WGMMA} <|{FINISH}> bar.sync 0; st.shared.b32 [%r1], 1;",
    ),
    (
        "missing proxy fence",
        f"{FILL} <|fence.proxy.async;> {DESCRIBE} wgmma.fence.sync.aligned; {WGMMA} {FINISH}",
    ),
    (
        "missing proxy fence",
        BULK_STORE.replace("fence.proxy.async;", "<|fence.proxy.async;>")
        + "cp.async.bulk.wait_group 0;",
    ),
    (
        "missing fence: no wgmma.fence",
        f"{FILL} fence.proxy.async; {DESCRIBE} <|wgmma.fence.sync.aligned;> {WGMMA} {FINISH}",
    ),
    (
        "divergent barrier.*different aligned barriers",
        """setp.lt.u32 %p1, %t, 64; @%p1 bra aside;
        bar.sync 0<|, 128>; ret; aside: bar.sync 0<|, 128>;""",
    ),
]


def named(cases):
    return pytest.mark.parametrize(("message", "body"), cases, ids=[case[0] for case in cases])


@pytest.mark.parametrize("check", [0, 1])
@named(ALWAYS)
def test_fault(message, body, check):
    text = finding(body, check)
    assert re.search(message, text, re.S), text
    assert re.search(r"kernel 'test'.*block \(0, 0, 0\), thread \(.*PTX line \d", text, re.S)


@pytest.mark.parametrize("seed", range(3))
@named(CHECKED)
def test_lucky_kernel(message, body, seed):
    text = finding(body, seed=seed)
    assert re.search(f"LAUNCH_FAILED\n.*kernel 'test': {message}", text), text


@named(
    [
        ("conflicting global writes", "st.global.b32 [%d1], <%b|%t>;"),
        (
            "global-memory race",
            "setp.eq.u32 %p1, %b, 0; @%p1 st.global.b32 [%d1], 1; ld.global.b32 %r0, [<%d1|%d3>];",
        ),
    ]
)
def test_race_between_blocks(message, body):
    text = finding(body, grid=2)
    assert message in text and "block (0, 0, 0)" in text and "block (1, 0, 0)" in text


@named(
    [
        ("cannot increase 64 registers to 56", "setmaxnreg.inc.sync.aligned.u32 <56|64>;"),
        ("cannot decrease 64 registers to 72", "setmaxnreg.dec.sync.aligned.u32 <72|56>;"),
        (
            "deadlock",
            """setmaxnreg.dec.sync.aligned.u32 24;
            setmaxnreg.inc.sync.aligned.u32 <72|64>; bar.sync 0;""",
        ),
    ]
)
def test_register_pool(message, body):
    assert message in finding(body, directives=".maxnreg 64")


def test_race_names_both_parties_and_their_source_lines():
    body = """
        setp.eq.u32 %p1, %t, 77;
        .loc 1 12 3
        @%p0 st.shared.b32 [smem+8], 1;
        .loc 1 14 8
        @%p1 ld.shared.b32 %r0, [smem+<8|12>];"""
    prelude = r'.file 1 "my \"mod\303\250le\042.mlir"'
    text = finding(body, prelude=prelude)
    ptx = kernel(SETUP + body, "x x_map fresh out", prelude=prelude)
    for role, thread, opcode, place in [("write", 0, "st", "12:3"), ("read", 77, "ld", "14:8")]:
        line = ptx[: ptx.index(f"{opcode}.shared")].count("\n") + 1
        where = f'PTX line {line} ({opcode}.shared.b32), from my "modèle".mlir:{place}'
        assert f"{role}: block (0, 0, 0), thread ({thread}, 0, 0), {where}\n" in text


def test_uninitialised_value_is_traced_to_its_load():
    text = finding(f"<|{FILL}> ld.shared.f32 %r5, [%r1]; add.f32 %r0, %r5, 1.0; {USE}")
    assert re.search(r"used: .*\(st.global.b32\)\n  read: .*\(ld.shared.f32\)", text)


def test_fresh_state_is_poisoned():
    body = """
        .local .b32 own; ld.local.b32 %r1, [own]; ld.shared.b32 %r2, [smem];
        ld.global.b32 %r3, [%x]; mad.wide.u32 %d0, %b, 16, %out;
        st.global.v4.b32 [%d0], {%r0, %r1, %r2, %r3};
        mov.b32 %r0, 0; st.local.b32 [own], 0; st.shared.b32 [smem], 0;"""
    with Gpu(threads=1) as gpu:
        arguments = Buffer(1, "f4"), np.zeros(8, np.float32)
        result = gpu.run(kernel(body, "x out"), *arguments, grid=2, block=1, shared=4)
    assert np.isnan(result).all()


@pytest.mark.parametrize("check", [0, 1])
def test_copies_that_are_never_awaited_cannot_fill_the_host(check):
    ptx = kernel("again: cp.async.ca.shared.global [smem], [%out], 4; bra again;")
    with Gpu(check=check) as gpu, pytest.raises(CudaError, match="more asynchronous operations in"):
        gpu.run(ptx, Buffer(1, "u4"), shared=4)
