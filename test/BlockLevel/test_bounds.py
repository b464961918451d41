"""No call reaches outside a buffer: it gives the right values, or a status that says why not.

The simulator reports any access out of bounds, in words that these tests do not expect.
"""

import re
from dataclasses import replace

import numpy as np
import pytest

from support import CHIPS, ToolError, assert_same
from support.block_kernels import draw
from support.random_blocks import generate
from support.random_kernels import Choices, Recipe, try_case
from support.seeds import seeds


def zeros(*shape):
    return np.zeros(shape, np.int32)


def checks_on_the_device(kernels):
    """A failed assertion stores a byte, and these kernels store nothing else so small."""
    return "st.global.b8" in kernels.program.ptx


def copy(read, write="", *, types=("?", "?"), signature="", extents="", prologue="", steps=""):
    return f"""
    fuse.kernel @k inputs(memref<{types[0]}xi32>) outputs(memref<{types[1]}xi32>) {signature} {{
      {steps}
      fuse.block {extents} {{
        {prologue}
        %x = fuse.read #fuse.input<0> {read} : i32
        fuse.write %x, #fuse.output<0> {write} : i32
      }}
    }}"""


def test_a_bound_shape_is_checked(compile_kernels, rng):
    bind = "fuse.bind_shape #fuse.input<0> [%n]"
    reverse = "at affine_map<(i)[n] -> (n - 1 - i)> [%n]"
    kernels = compile_kernels(copy(reverse, signature="sizes(%n)", extents="[%n]", steps=bind))
    x = draw(rng, [9], "i32")
    assert_same(kernels.run([x], [x], 9).result, x[::-1])
    with pytest.raises(ToolError, match=r"@k needs input0.shape\[0\] to equal size0"):
        kernels.run([x], [zeros(12)], 12)


def test_the_host_checks_a_transpose(compile_kernels, rng):
    kernels = compile_kernels(copy("at affine_map<(i, j) -> (j, i)>", types=("?x?", "?x?")))
    x = draw(rng, [40, 12], "i32")
    for rows, columns in ((12, 40), (5, 33), (0, 99)):
        expected = np.ascontiguousarray(x.T[:rows, :columns]).reshape(rows, columns)
        assert_same(kernels.run([x], [expected]).result, expected)
    with pytest.raises(ToolError, match=r"@k reads outside #fuse.input<0> in dimension 1"):
        kernels.run([x], [zeros(13, 40)])
    assert not checks_on_the_device(kernels)


@pytest.mark.parametrize("start", [-1, 7, 2**31, 2**63 - 1, -(2**63)])
def test_the_host_checks_a_slice_at_a_scalar(compile_kernels, rng, start):
    kernels = compile_kernels(
        copy(
            "at affine_map<(i)[s] -> (s + 2 * i)> [%start]",
            signature="scalars(index)",
            prologue="%start = fuse.read #fuse.scalar<0> : index",
        )
    )
    x = draw(rng, [21], "i32")
    assert_same(kernels.run([x], [zeros(8)], 6).result, x[6::2])
    with pytest.raises(ToolError, match=r"reads outside #fuse.input<0> in dimension 0"):
        kernels.run([x], [zeros(8)], start)


def test_the_host_checks_a_write(compile_kernels, rng):
    kernels = compile_kernels(copy("", "at affine_map<(i) -> (i + 3)>"))
    x = draw(rng, [8], "i32")
    assert_same(kernels.run([x], [zeros(11)]).result[3:], x)
    with pytest.raises(ToolError, match=r"writes outside #fuse.output<0> in dimension 0"):
        kernels.run([x], [zeros(10)])


def test_sizes_extents_and_divisors_have_signs(compile_kernels):
    kernels = compile_kernels(
        copy(
            "at affine_map<(i)[n] -> (i mod n)> [%n]",
            "at affine_map<(i) -> (i)>",
            signature="sizes(%n, %m)",
            steps="""%fewer = affine.apply affine_map<()[m] -> (m - 2)>()[%m]
                     fuse.bind_shape #fuse.input<0> [%n]""",
            extents="[%fewer]",
        )
    )
    x = np.int32([4, 5, 6])
    assert_same(kernels.run([x], [zeros(7)], 3, 9).result, np.resize(x, 7))
    for n, m, fault in ((3, -1, "negative size"), (3, 1, "negative extent"), (0, 9, "outside")):
        with pytest.raises(ToolError, match=fault):
            kernels.run([x[:n]], [zeros(7)], n, m)


INDEXED = """
fuse.kernel @gather inputs(memref<?x8xi32>, memref<?x1xindex>) outputs(memref<?x8xi32>) {0} {{
  fuse.block {{
    %row = fuse.read #fuse.input<1> : index
    %x = fuse.read #fuse.input<0> at affine_map<(i, j)[row] -> (row, j)> [%row] : i32
    fuse.write %x, #fuse.output<0> : i32
  }}
}}
fuse.kernel @scatter inputs(memref<?x8xi32>, memref<?x1xindex>) outputs(memref<?x8xi32>) {0} {{
  fuse.block {{
    %row = fuse.read #fuse.input<1> : index
    %x = fuse.read #fuse.input<0> : i32
    fuse.write %x, #fuse.output<0> at affine_map<(i, j)[row] -> (row, j)> [%row] : i32
  }}
}}"""


def test_the_device_checks_indices_from_data(compile_kernels, rng):
    kernels = compile_kernels(INDEXED.format(""))
    x, rows = draw(rng, [50, 8], "i32"), rng.permutation(50)[:, None]
    assert_same(kernels.run([x, rows], [x], kernel="gather").result, x[rows[:, 0]])
    assert_same(kernels.run([x, rows], [x], kernel="scatter").result[rows[:, 0]], x)
    # The last is in bounds modulo 2^32.
    for rows[17] in (50, -1, 2**32 + 3):
        with pytest.raises(ToolError, match=r"@gather reads outside #fuse.input<0>"):
            kernels.run([x, rows], [x], kernel="gather")
        with pytest.raises(ToolError, match=r"@scatter writes outside #fuse.output<0>"):
            kernels.run([x, rows], [x], kernel="scatter")
    assert checks_on_the_device(kernels) and "ld.global.nc.v4" in kernels.program.ptx


def test_a_promise_drops_the_checks(compile_kernels, rng):
    kernels = compile_kernels(INDEXED.format("in_bounds"))
    x, rows = draw(rng, [50, 8], "i32"), rng.permutation(50)[:, None]
    assert_same(kernels.run([x, rows], [x], kernel="gather").result, x[rows[:, 0]])
    assert not checks_on_the_device(kernels)


def pad(limit):
    return f"""
    fuse.kernel @k inputs(memref<?xi32>) outputs(memref<?xi32>) sizes(%n, %other) {{
      fuse.bind_shape #fuse.input<0> [%n]
      fuse.block {{
        %i = fuse.index 0
        %c2 = arith.constant 2 : index
        %at = arith.subi %i, %c2 : index
        %inside = arith.cmpi ult, %at, {limit} : index
        %y = scf.if %inside -> i32 {{
          %x = fuse.read #fuse.input<0> at affine_map<(i) -> (i - 2)> : i32
          scf.yield %x : i32
        }} else {{
          %zero = arith.constant 0 : i32
          scf.yield %zero : i32
        }}
        fuse.write %y, #fuse.output<0> : i32
      }}
    }}"""


def test_a_guard_that_proves_the_bounds_needs_no_check(compile_kernels, rng):
    x = draw(rng, [9], "i32")
    proved, unproved = compile_kernels(pad("%n")), compile_kernels(pad("%other"))
    for kernels in (proved, unproved):
        assert_same(kernels.run([x], [zeros(14)], 9, 9).result, np.pad(x, (2, 3)))
    assert not checks_on_the_device(proved)
    with pytest.raises(ToolError, match=r"reads outside #fuse.input<0>"):
        unproved.run([x], [zeros(14)], 9, 10)


def test_a_read_of_a_local_is_checked(compile_kernels, rng):
    source = """
    fuse.kernel @k inputs(memref<?x?xi32>) outputs(memref<?xi32>) {
      fuse.reduce add #fuse.input<0> dims [1] -> #fuse.local<0>
      fuse.block {
        %sum = fuse.read #fuse.local<0> at affine_map<(i) -> (i + 1, 0)> : i32
        fuse.write %sum, #fuse.output<0> : i32
      }
    }"""
    kernels, x = compile_kernels(source), draw(rng, [6, 70], "i32")
    assert_same(kernels.run([x], [zeros(5)]).result, x.sum(1, np.int32)[1:])
    with pytest.raises(ToolError, match=r"reads outside #fuse.local<0> in dimension 0"):
        kernels.run([x], [zeros(6)])


def test_reads_in_loops_are_checked(compile_kernels):
    """The steps along a chain of indices until it reaches 0."""
    source = """
    fuse.kernel @k inputs(memref<?xindex>) outputs(memref<?xindex>) {
      fuse.block {
        %start = fuse.index 0
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %end:2 = scf.while (%at = %start, %steps = %c0) : (index, index) -> (index, index) {
          %goes_on = arith.cmpi ne, %at, %c0 : index
          scf.condition(%goes_on) %at, %steps : index, index
        } do {
        ^bb0(%at: index, %steps: index):
          %next = fuse.read #fuse.input<0> at affine_map<(i)[at] -> (at)> [%at] : index
          %more = arith.addi %steps, %c1 : index
          scf.yield %next, %more : index, index
        }
        fuse.write %end#1, #fuse.output<0> : index
      }
    }"""
    kernels, parents = compile_kernels(source), np.int64([0, 0, 1, 2, 1])
    assert_same(kernels.run([parents], [parents]).result, np.int64([0, 1, 2, 3, 2]))
    for parents[2] in (5, -1):
        with pytest.raises(ToolError, match=r"reads outside #fuse.input<0>"):
            kernels.run([parents], [parents])


def test_the_parts_of_an_output_are_kept_apart(compile_kernels, rng):
    source = """
    fuse.kernel @k inputs(memref<?xi32>, memref<?xi32>) outputs(memref<?xi32>) sizes(%start) {
      fuse.block {
        %a = fuse.read #fuse.input<0> : i32
        fuse.write %a, #fuse.output<0> at affine_map<(i) -> (i)> : i32
      }
      fuse.block {
        %b = fuse.read #fuse.input<1> : i32
        fuse.write %b, #fuse.output<0> at affine_map<(i)[s] -> (i + s)> [%start] : i32
      }
    }"""
    kernels, a, b = compile_kernels(source), draw(rng, [5], "i32"), draw(rng, [7], "i32")
    assert_same(kernels.run([a, b], [zeros(12)], 5).result, np.concatenate([a, b]))
    with pytest.raises(ToolError, match=r"writes a part of #fuse.output<0> twice"):
        kernels.run([a, b], [zeros(12)], 4)


def test_a_scale_for_all_values_has_to_exist(compile_kernels):
    source = """
    fuse.kernel @k inputs(memref<2x4xf32>, memref<1x2xi32>, memref<?xf32>)
        outputs(memref<2x2xf32>) {
      fuse.matmul #fuse.input<0>, #fuse.quantized<#fuse.input<1>, scales = #fuse.input<2>,
          bits = 8, packed_dim = 0> -> #fuse.local<0> : f32
      fuse.block {
        %y = fuse.read #fuse.local<0> : f32
        fuse.write %y, #fuse.output<0> : f32
      }
    }"""
    a = np.ones((2, 4), np.float32)
    with pytest.raises(ToolError, match=r"needs input2.shape\[0\] to equal 1"):
        compile_kernels(source).run([a, zeros(1, 2), a[0, :0]], [a[:, :2]])


def damage(case, choices):
    """Moves one coordinate of a read, cuts a dynamic dimension short, or changes a size."""
    reads = [found.end() for found in re.finditer(r"fuse\.read .* -> \((?=[^)])", case.source)]
    types = re.findall(r": (memref<[^,>]*|index)", re.search(r"func\.func.*", case.source)[0])
    dynamic = [
        (i, dim)
        for i, type_ in enumerate(types)
        for dim, size in enumerate(re.findall(r"index|[\d?]+(?=x)", type_))
        if not size.isdigit()
    ]
    arguments = list(case.arguments)
    if dynamic and (not reads or choices.chance(0.5)):
        i, dim = choices.pick(dynamic)
        if types[i] == "index":
            arguments[i] += choices.pick([-1, 1, 100])
        else:
            arguments[i] = np.delete(arguments[i], 0, dim)
        return replace(case, arguments=arguments)
    if not reads:
        return None
    at, shift = choices.pick(reads), choices.pick(["1 + ", "-1 + ", "2 * "])
    return replace(case, source=case.source[:at] + shift + case.source[at:])


def make_damaged_case(seed):
    recipes = (Recipe(1000 * seed + n, largest=64) for n in range(1000))
    return next(filter(None, (damage(generate(c), c) for c in map(Choices, recipes))))


SEEDS = seeds(quick=8, total=400)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_call_is_refused_or_stays_in_bounds(seed):
    failure = try_case(make_damaged_case(seed), CHIPS[seed % len(CHIPS)])
    refusal = r"error: 'fuse\.\w+' op |kernel @random\w* (needs|reads|writes|is)"
    assert not failure or failure.stage == "comparing" or re.search(refusal, failure.message)
