"""Kernels so cheap that odd sizes get code of their own: its values, and what it costs."""

import math

import pytest

from Schedule.odd_sizes import (
    ADD,
    ADD_TRANSPOSE,
    TARGET,
    check,
    compare_odd_with_round,
    make_bias,
    make_centring,
    make_sum,
    make_transpose,
)

WARP_BYTES = 32 * 16
BROADCAST_SHAPES = [
    (3, 2),
    (70, 5),
    (1, 2051),
    (7, 702),
    (5, 4099),
    (33, 263),
    (129, 702),
    (197, 261),
]
SQUARE_SHAPES = [(130, 66), (128, 131), (131, 128), (129, 191), (63, 65), (17, 200), (3, 70)]
PIECE_SHAPES = [(3, 5, 9), (70, 3, 65), (7, 3, 702), (5, 2, 1027), (17, 2, 4095), (1, 3, 4099)]
# As many pieces as a tile has room for the edges of, and one more.
PIECE_SHAPES += [(8, 3, 255), (9, 3, 255), (16, 3, 255), (17, 3, 239), (4, 3, 1023)]
CASES = {
    "addition": (ADD, [(1, 1), (3, 341), (7, 1027), (16, 513)]),
    "bias of columns": (make_bias(2, 0), BROADCAST_SHAPES),
    "bias of rows": (make_bias(2, 1), BROADCAST_SHAPES),
    "bias of groups": (make_bias(3, 1), [(3, 64, 263), (5, 27, 131)]),
    "swapped rows": (
        make_transpose(1, 0, 2),
        [(9, 15, 523), (4, 3, 702), (2, 3, 2051), (40, 5, 3)],
    ),
    "transpose": (make_transpose(1, 0), SQUARE_SHAPES),
    "addition of a transpose": (ADD_TRANSPOSE, SQUARE_SHAPES),
    "short columns": (make_sum(3, 1), [(3, 4, 511), (4, 1, 702), (1, 9, 257), (9, 3, 5)]),
    "column centring": (
        make_centring(2, 0),
        [(7, 518), (70, 66), (5, 33), (64, 65), (129, 31), (523, 70)],
    ),
    "middle centring": (make_centring(3, 1), [(2, 150, 35), (33, 3, 1027)]),
    "outer axes": (make_sum(3, 0, 2), PIECE_SHAPES),
    "outer centring": (make_centring(3, 0, 2), PIECE_SHAPES),
    "split rows": (make_sum(2, 1), [(3, 65537), (2, 70003)]),
}


@pytest.mark.parametrize("element", ["f32", "f16"])
@pytest.mark.parametrize("name", CASES)
def test_whole_and_partial_tiles_at_dynamic_sizes(compile_mlir, chip, rng, name, element):
    op, shapes = CASES[name]
    program = compile_mlir(op.write(("?",) * op.rank, element), chip=chip)
    for shape in shapes:
        check(program, op, rng, shape, element)


@pytest.mark.parametrize("element", ["f32", "f16"])
@pytest.mark.parametrize("name", CASES)
def test_whole_and_partial_tiles_at_static_sizes(compile_mlir, rng, name, element):
    op, shapes = CASES[name]
    for shape in shapes:
        check(compile_mlir(op.write(shape, element)), op, rng, shape, element)


@pytest.mark.parametrize("element", ["f32", "f16"])
def test_one_kernel_takes_a_line_with_any_tail(compile_mlir, rng, element):
    program = compile_mlir(ADD.write(("?", "?"), element))
    lengths = [*range(1, 18), *range(2045, 2058), 4096]
    runs = [check(program, ADD, rng, (1, length), element) for length in lengths]
    assert len({launch["kernel"] for run in runs for launch in run.launches}) == 1


@pytest.mark.parametrize("name", ["addition", "bias of columns", "bias of rows"])
def test_edges_wait_at_no_barrier(compile_mlir, rng, name):
    op, shape = CASES[name][0], (7, 4095)
    assert check(compile_mlir(op.write(shape, "f16")), op, rng, shape, "f16").total("barriers") == 0


@pytest.mark.parametrize("length", [1, 5, 31, 33, 255, 1023])
def test_any_number_of_pieces(compile_mlir, rng, length):
    op = make_sum(3, 0, 2)
    program = compile_mlir(op.write(("?", 7, length), "f32"))
    for pieces in (0, 1, 4, 16, 17, 150):
        check(program, op, rng, (pieces, 7, length), "f32")


@pytest.mark.parametrize("element", ["f32", "f16"])
def test_dynamic_rows_that_end_before_an_aligned_address(compile_mlir, rng, element):
    op = make_centring(2, 1)
    program = compile_mlir(op.write(("?", "?"), element))
    for columns in range(1, 19):
        check(program, op, rng, (9, columns), element)


@pytest.mark.parametrize("is_dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("element", ["f32", "f16"])
@pytest.mark.parametrize(
    ("name", "rows", "is_wide"),
    [
        ("addition", (1,), True),
        ("addition", (64,), True),
        ("bias of columns", (192,), True),
        ("bias of rows", (192,), True),
        ("swapped rows", (5, 7), True),
        ("outer axes", (15, 7), True),
        ("transpose", (64,), False),
        ("short columns", (32, 4), False),
        ("column centring", (4,), False),
        ("bias of columns", (8,), True),
        ("middle centring", (64, 8), False),
    ],
)
def test_instructions_for_each_element(compile_mlir, rng, name, rows, is_wide, element, is_dynamic):
    op = CASES[name][0]
    any_size = compile_mlir(op.write(("?",) * op.rank, element)) if is_dynamic else None

    def measure(columns):
        shape = (*rows, columns)
        run = check(any_size or compile_mlir(op.write(shape, element)), op, rng, shape, element)
        if is_wide:
            # What whole vectors take, one request that is partly idle, and one for the edges.
            most = math.prod(rows) * (columns * run.result.itemsize / WARP_BYTES + 2)
            is_sum = run.result.size < math.prod(shape)
            assert run.total("global_load_requests" if is_sum else "global_store_requests") <= most
        return run.total("warp_instructions")

    assert compare_odd_with_round(measure) <= TARGET


@pytest.mark.parametrize(
    ("name", "rows"), [("transpose", (126,)), ("short columns", (8, 4)), ("column centring", (40,))]
)
def test_even_dynamic_sizes_move_halves_in_pairs(compile_mlir, rng, name, rows):
    op = CASES[name][0]
    program = compile_mlir(op.write(("?",) * op.rank, "f16"))
    even, odd = (check(program, op, rng, (*rows, columns), "f16") for columns in (1022, 1023))
    for counter in ("global_load_requests", "global_store_requests"):
        assert even.total(counter) < 0.55 * odd.total(counter)


@pytest.mark.parametrize(
    ("shape", "counter"),
    [((128, 191), "global_store_requests"), ((191, 128), "global_load_requests")],
)
def test_a_dynamic_transpose_is_wide_on_its_aligned_side(compile_mlir, rng, shape, counter):
    op = make_transpose(1, 0)
    run = check(compile_mlir(op.write(("?", "?"), "f32")), op, rng, shape, "f32")
    assert run.total(counter) <= 128 * 192 * 4 / WARP_BYTES
