"""The counters of FUSE_SIM_REPORT, worked out by hand."""

import json

import numpy as np
import pytest

from Sim import kernels
from Sim.driver import Buffer, Gpu, tensor_map
from Sim.ptx import kernel, wait_for


@pytest.fixture
def count(tmp_path):
    def run(body, **launch):
        report = tmp_path / "report.jsonl"
        with Gpu(report=report) as gpu:
            x = Buffer.holding(np.zeros((64, 32), np.uint32))
            ptx = kernel(body, "x x_map")
            gpu.run(ptx, x, tensor_map(x, (4, 16)), shared=8192, **launch)
        return json.loads(report.read_text().splitlines()[-1])

    return run


def traffic(counts):
    fields = ("load_requests", "load_sectors", "store_requests", "store_sectors")
    return tuple(counts[f"global_{field}"] for field in fields)


@pytest.mark.parametrize(
    ("stride", "offset", "sectors"), [(4, 0, 4), (4, 4, 5), (0, 0, 1), (8, 0, 8), (128, 0, 32)]
)
def test_sectors(count, stride, offset, sectors):
    address, place = f"mad.wide.u32 %d0, %t, {stride}, %x;", f"[%d0+{offset}]"
    assert traffic(count(f"{address} ld.global.b32 %r0, {place};")) == (1, sectors, 0, 0)
    assert traffic(count(f"{address} st.global.b32 {place}, 0;")) == (0, 0, 1, sectors)
    assert traffic(count(f"{address} red.global.add.u32 {place}, 1;")) == (1, sectors, 1, sectors)
    copy = f"{address} cp.async.ca.shared.global [smem], {place}, 4; cp.async.wait_all;"
    assert traffic(count(copy)) == (1, sectors, 0, 0)


def test_tensor_copy_counts_the_sectors_inside_its_tensor(count):
    body = f"""
        mbarrier.init.shared.b64 [smem+256], 1;
        mbarrier.arrive.expect_tx.shared.b64 _, [smem+256], 256;
        cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
            [smem], [%x_map, {{4, 61}}], [smem+256];
        {wait_for("smem+256", 0)}"""
    assert traffic(count(body, block=1)) == (1, 3 * 3, 0, 0)


@pytest.mark.parametrize(
    ("load", "stride", "wavefronts", "conflicts"),
    [
        ("ld.shared.b32 %r0", 4, 1, 0),
        ("ld.shared.b32 %r0", 0, 1, 0),
        ("ld.shared.b32 %r0", 132, 1, 0),
        ("ld.shared.b32 %r0", 8, 2, 1),
        ("ld.shared.b32 %r0", 128, 32, 31),
        ("ld.shared.b8 %h0", 1, 1, 0),
        ("ld.shared.b64 %d0", 8, 2, 0),
        ("ld.shared.v2.b64 {%d0, %d1}", 16, 4, 0),
        ("ld.shared.v2.b64 {%d0, %d1}", 32, 8, 4),
        ("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r0, %r1}", 144, 2, 0),
        ("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r0, %r1}", 128, 16, 14),
    ],
)
def test_banks(count, load, stride, wavefronts, conflicts):
    counts = count(f"mad.lo.u32 %r9, %t, {stride}, %s; {load}, [%r9];")
    assert (counts["shared_wavefronts"], counts["shared_bank_conflicts"]) == (wavefronts, conflicts)


def test_instructions_count_once_for_each_warp(count):
    launch = {"grid": (3, 2), "block": 40}
    body = "setp.eq.u32 %p0, %t, 0; @%p0 mov.b32 %r0, 0; bar.sync 0; bar.sync 0;"
    counts = count(body + "shfl.sync.idx.b32 %r0, %t, 0, 31, -1;", **launch)
    assert counts["warp_instructions"] - count("", **launch)["warp_instructions"] == 5 * 12
    expected = {"kernel": "test", "grid": [3, 2, 1], "block": [40, 1, 1], "shared_bytes": 8192}
    assert counts.items() >= (expected | {"barriers": 2 * 12, "shuffles": 12}).items()


@pytest.mark.parametrize(
    ("make", "columns"), [(kernels.matmul_by_mma, 8), (kernels.matmul_by_wgmma, 256)]
)
def test_products(tmp_path, make, columns):
    with Gpu(report=tmp_path / "report") as gpu:
        job = make(128, 256, 64)
        gpu.run(job.ptx, *job.arguments, grid=job.grid, block=job.block, shared=job.shared)
    counts = json.loads((tmp_path / "report").read_text())
    assert counts["mma_flops"] == 2 * 128 * 256 * 64
    assert counts["mma_instructions"] == 128 * 256 * 64 // (16 * columns * 16)
