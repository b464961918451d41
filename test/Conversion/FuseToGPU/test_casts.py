"""Layout casts, checked in every slot of every thread.

All 650 pairs of the named layouts: `pytest -m slow -s test/Conversion/FuseToGPU/test_casts.py`.
"""

import itertools
import math
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest

from support import assert_same, run_tool
from support.layouts import LANES, Strided, Tiled, named_layouts, random_tiled, recorded_tables
from support.tile_kernels import Kernel, Registers, random_bits, run_compiled, write_module

NAMED = named_layouts()


@dataclass
class Cast:
    source: Registers
    result: Registers

    def kernel(self, data):
        body = f"""{self.source.read("a", "x")}
            %b = fuse.layout_cast %a : {self.source.type} to {self.result.type}
            {self.result.write("b", "y")}"""
        buffers = {"x": self.source.of(data), "y": np.zeros_like(self.result.of(data))}
        return Kernel(body, buffers, self.source.warps)

    def reach(self):
        """How far elements have to travel."""
        numbers = np.arange(math.prod(self.source.shape))
        have, want = self.source.of(numbers), self.result.of(numbers)
        if np.array_equal(have, want):
            return "nowhere"
        for name, threads in (("thread", 1), ("warp", LANES)):
            groups = len(have) // threads
            if all(map(np.all, map(np.isin, want.reshape(groups, -1), have.reshape(groups, -1)))):
                return name
        return "block"


def make_cast(shape, element, source, result, warps=4):
    return Cast(Registers(shape, element, source, warps), Registers(shape, element, result, warps))


def route_taken(outcome):
    if outcome.report["shared_wavefronts"]:
        return "shared memory"
    return "shuffles" if outcome.report["shuffles"] else "registers"


def check_casts(compile_mlir, rng, casts, chip, expand=None):
    """Runs the casts, with these options for fuse-expand-casts, and returns their outcomes."""
    data = [random_bits(rng, cast.source.shape, cast.source.element) for cast in casts]
    kernels = [cast.kernel(tile) for cast, tile in zip(casts, data, strict=True)]
    source = write_module(kernels)
    if expand:
        passes = f"builtin.module(fuse.tile_kernel(fuse-expand-casts{{chip={chip} {expand}}}))"
        source = run_tool("fuse-opt", f"--pass-pipeline={passes}", stdin=source).stdout
    outcomes = run_compiled(compile_mlir(source, chip=chip), kernels)
    for cast, tile, outcome in zip(casts, data, outcomes, strict=True):
        assert outcome["y"].tobytes() == cast.result.of(tile).tobytes(), cast
        if expand == "general":
            continue
        if cast.reach() in ("nowhere", "thread"):
            assert route_taken(outcome) == "registers", cast
        if math.prod(cast.source.shape).bit_count() == 1:
            assert outcome.report["shared_bank_conflicts"] == 0, cast
    return outcomes


def named_pairs():
    """Of the layouts that fit 128x128 and have parameters of their own."""
    fitting = {
        layout: name
        for name, layout in reversed(NAMED.items())
        if (len(layout.tiles[0]) == 2 if isinstance(layout, Tiled) else 128 % layout.run == 0)
    }
    return list(itertools.permutations(sorted(fitting.values()), 2))


def named_cast(pair, element, shape=(128, 128)):
    return make_cast(shape, element, NAMED[pair[0]], NAMED[pair[1]])


def random_casts(rng, element, shapes_and_warps):
    casts = []
    for shape, warps in shapes_and_warps:
        layouts = [random_tiled(rng, shape, warps) for _ in range(2)]
        if math.prod(shape) % (warps * LANES) == 0 and rng.random() < 0.25:
            per_thread = math.prod(shape) // (warps * LANES)
            layouts[rng.integers(2)] = Strided(math.gcd(per_thread, int(rng.integers(1, 9))))
        casts.append(make_cast(shape, element, *layouts, warps))
    return casts


def test_reference_agrees_with_the_recorded_tables():
    for name, entry in recorded_tables().items():
        for case in entry["cases"]:
            assert_same(NAMED[name].table(tuple(case["shape"]), 4), np.array(case["elements"]))


@pytest.mark.parametrize(("element", "chip"), [("f16", "sm_90a"), ("f32", "sm_80")])
def test_sample_of_named_pairs(compile_mlir, rng, element, chip):
    pairs = rng.permutation(named_pairs())[element == "f32" :: 2][:3]
    check_casts(compile_mlir, rng, [named_cast(pair, element) for pair in pairs], chip)


@pytest.mark.slow
@pytest.mark.parametrize("element", ["f16", "f32"])
def test_all_named_pairs(compile_mlir, rng, element):
    pairs = named_pairs()
    assert len(pairs) == 650
    routes, conflicts = Counter(), 0
    for start in range(0, len(pairs), 25):
        casts = [named_cast(pair, element) for pair in pairs[start : start + 25]]
        outcomes = check_casts(compile_mlir, rng, casts, "sm_90a")
        for cast, outcome in zip(casts, outcomes, strict=True):
            routes[cast.reach(), route_taken(outcome)] += 1
            conflicts += outcome.report["shared_bank_conflicts"]
    print(f"\n{element}: {routes.total()} pairs right, {conflicts} bank conflicts")
    for (reach, route), count in sorted(routes.items()):
        print(f"  {count:4} that reach {reach}, by {route}")


@pytest.mark.parametrize("element", ["i1", "i8", "bf16", "f32", "i64"])
def test_any_layouts_on_any_warps(compile_mlir, element, chip):
    rng = np.random.default_rng(list(f"{element}{chip}".encode()))
    sizes = [((16, 8), 1), ((32,), 1), ((8, 24), 2), ((48, 10), 3), ((64, 24), 4), ((4, 8, 16), 4)]
    sizes += [((100,), 5), ((64, 16), 8), ((24, 64), 12), ((32, 64), 16), ((128, 32), 32)]
    check_casts(compile_mlir, rng, random_casts(rng, element, sizes), chip)


@pytest.mark.slow
@pytest.mark.parametrize("element", ["i1", "i8", "f16", "i32", "f64"])
def test_every_number_of_warps(compile_mlir, rng, element, chip):
    sizes = [((warps * 8, 24 if warps % 3 else 16), warps) for warps in range(1, 33)]
    check_casts(compile_mlir, rng, random_casts(rng, element, sizes), chip)


@pytest.mark.parametrize("element", ["i8", "f16", "f64"])
def test_within_one_warp(compile_mlir, rng, element):
    sizes = [(shape, 1) for shape in [(32,), (8, 8), (16, 8), (4, 24), (2, 4), (16, 16)]]
    outcomes = check_casts(compile_mlir, rng, random_casts(rng, element, sizes), "sm_80")
    assert "shuffles" in map(route_taken, outcomes)


@pytest.mark.parametrize("element", ["i1", "f16", "f32", "f64"])
def test_rounds(compile_mlir, rng, element):
    casts = random_casts(rng, element, [((32, 32), 4), ((64, 24), 4), ((48, 20), 3)])
    casts += [named_cast(("wgmma", "strided_8"), element, (64, 32))]
    casts += [named_cast(("strided_8", "mma_rhs_16bit_2x2"), element, (32, 32))]
    outcomes = check_casts(compile_mlir, rng, casts, "sm_90a", "budget=512")
    assert all(outcome.barriers >= 3 for outcome in outcomes)


@pytest.mark.parametrize("element", ["i1", "f16", "i64"])
def test_general_route_gives_the_same(compile_mlir, rng, element):
    casts = random_casts(rng, element, [((8, 8), 1), ((64, 24), 4), ((12, 32), 6)])
    planned, general = (
        check_casts(compile_mlir, np.random.default_rng(1), casts, "sm_80", expand)
        for expand in (None, "general")
    )
    for first, second in zip(planned, general, strict=True):
        assert_same(first["y"], second["y"])
        assert route_taken(second) == "shared memory"


def test_equal_maps_take_no_instructions(compile_mlir, rng):
    pairs = [("wgmma", "wgmma"), ("wgmma", "wgmma_acc_32bit"), ("wgmma", "mma_lhs_16bit_4x1")]
    casts = [named_cast(pair, "f16", (64, 32)) for pair in pairs]
    outcomes = check_casts(compile_mlir, rng, casts, "sm_80")
    assert len({outcome.report["warp_instructions"] for outcome in outcomes}) == 1


@pytest.mark.parametrize(
    ("pair", "chip", "instructions"),
    [
        (("strided_8", "wgmma"), "sm_80", ["st.shared.v4", "ldmatrix.sync.aligned.m8n8.x4.shared"]),
        (("strided_8", "mma_rhs_16bit_1x4"), "sm_80", ["st.shared.v4", "x4.trans.shared"]),
        (("wgmma", "strided_8"), "sm_90a", ["stmatrix.sync.aligned.m8n8.x4", "ld.shared.v4"]),
    ],
)
def test_widest_accesses(compile_mlir, rng, pair, chip, instructions):
    cast = named_cast(pair, "f16", (64, 64))
    data = random_bits(rng, (64, 64), "f16")
    kernels = [cast.kernel(data)]
    program = compile_mlir(write_module(kernels), chip=chip)
    assert_same(run_compiled(program, kernels)[0]["y"], cast.result.of(data))
    accesses = [line for line in program.ptx.splitlines() if ".shared." in line]
    assert [sum(wanted in line for line in accesses) for wanted in instructions] == [4, 4]
    assert len(accesses) == 8
    # Both sides move their pairs of elements as they are.
    assert not re.search(r"prmt|\.reg \.b16", program.ptx)
