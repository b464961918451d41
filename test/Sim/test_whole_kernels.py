"""Whole kernels are right, whatever the number of cores and the order of blocks and warps."""

import json

import numpy as np
import pytest

from Sim import kernels
from Sim.driver import Buffer, Gpu
from Sim.ptx import kernel, store_registers

JOBS = {
    "gelu": (lambda: kernels.gelu(5), 4e-3),
    "softmax": (lambda: kernels.softmax(7), 1e-7),
    "mma": (lambda: kernels.matmul_by_mma(256, 256, 96), 0),
    "wgmma": (lambda: kernels.matmul_by_wgmma(256, 512, 320), 0),
}


def run(gpu, job):
    return gpu.run(job.ptx, *job.arguments, grid=job.grid, block=job.block, shared=job.shared)


@pytest.mark.parametrize("name", JOBS)
def test_result_and_counts_do_not_depend_on_the_schedule(name, tmp_path):
    make, tolerance = JOBS[name]
    report, results = tmp_path / "report.jsonl", []
    for settings in [{"threads": 1}, {"threads": 5}, {"check": 1, "threads": 3, "seed": 7}]:
        with Gpu(report=report, **settings) as gpu:
            job = make()
            results.append(run(gpu, job))
    np.testing.assert_allclose(results[0], job.expected(), rtol=0, atol=tolerance)
    assert len({result.tobytes() for result in results}) == 1
    first, *others = map(json.loads, report.read_text().splitlines())
    assert others == [first, first]


@pytest.mark.parametrize("check", [0, 1])
def test_float_atomics_give_the_same_bits_on_any_number_of_cores(check, rng):
    ptx = kernel(
        """
        mad.wide.u32 %d0, %i, 4, %x; ld.global.f32 %r0, [%d0];
        rem.u32 %r1, %b, 5; mul.lo.u32 %r1, %r1, 500;
      dawdle:
        setp.ne.u32 %p0, %r1, 0; sub.u32 %r1, %r1, 1; @%p0 bra dawdle;
        red.global.add.f32 [%out], %r0;
        """,
        "x out",
    )
    x = (rng.normal(size=64 * 32) * 10.0 ** rng.integers(-3, 4, 64 * 32)).astype(np.float32)
    sums = set()
    for threads in (1, 2, 7):
        with Gpu(check=check, threads=threads) as gpu:
            sums.add(gpu.run(ptx, x, np.zeros(1, np.float32), grid=64)[0])
    (total,) = sums
    assert total == pytest.approx(x.sum(dtype=np.float64), abs=0.5)


def order_of_arrival(grid, block, **settings):
    ptx = kernel(f"atom.global.add.u32 %r0, [%counter], 1; {store_registers(0)}", "counter out")
    with Gpu(**settings) as gpu:
        out = Buffer(grid * block, np.uint32)
        tickets = gpu.run(ptx, np.zeros(1, np.uint32), out, grid=grid, block=block)
    return tuple(np.argsort(tickets[::32]).tolist())


@pytest.mark.parametrize(("grid", "block"), [(16, 32), (1, 512)], ids=["blocks", "warps"])
def test_checks_shuffle_the_order_by_a_seed(grid, block):
    plain = order_of_arrival(grid, block)
    assert plain == tuple(range(16))
    shuffles = [order_of_arrival(grid, block, check=1, seed=seed) for seed in range(3)]
    assert len({plain, *shuffles}) == 4
    assert order_of_arrival(grid, block, check=1, seed=2, threads=5) == shuffles[2]
