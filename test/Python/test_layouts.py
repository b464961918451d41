"""Layouts as Python objects."""

from xml.etree import ElementTree

import pytest

from fuse_mlir import Layout
from support import run_tool


def test_the_accumulator_of_wgmma():
    layout = Layout((64, 16), "wgmma")
    assert (layout.warps, layout.slots) == (4, 8)
    for row in range(64):
        for column in range(16):
            thread, slot = layout.holder(row, column)
            assert thread == 32 * (row // 16) + 4 * (row % 8) + column % 8 // 2
            assert layout.element(thread, slot) == (row, column)


def test_equality_is_by_meaning():
    tiled = "tiled<tiles = [[4, 128], [4]], warp_dims = [-3], lane_dims = [-2], vector_dim = -1>"
    assert len({Layout((4, 128), tiled), Layout([4, 128], "#fuse.strided<4>")}) == 1
    assert Layout((4, 128), tiled) != Layout((4, 128), "strided<2>")
    assert eval(repr(Layout((4, 128), "strided<4>", warps=2))).slots == 8


def test_it_draws_itself():
    layout = Layout((2, 32), "strided<2>", warps=1)
    assert str(layout) in run_tool("fuse-layout", "2x32xf32", "strided<2>", "--warps=1").stdout
    texts = set(ElementTree.fromstring(layout._repr_svg_()).itertext())
    assert {"#fuse.strided<2>", "31:1"} <= texts


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (((63, 8), "wgmma"), "63"),
        (((64, 8), "wgmma", 2), "warps"),
        (((64, 8), "wgmmma"), "wgmmma"),
        (((64, 8), "#fuse.input<0>"), "not a layout"),
        (((64, 8), "#fuse.literal<" + "[" * 100_000), "brackets"),
        (((0, 8), "splat"), "elements"),
        (((2**40, 2**40), "splat"), "elements"),
        (((8,), "splat", 33), "warps"),
    ],
    ids=range(8),
)
def test_bad_layouts(arguments, message):
    with pytest.raises(ValueError, match=message):
        Layout(*arguments)


def test_numbers_out_of_range():
    layout = Layout((64, 8), "wgmma")
    for bad in [lambda: layout.element(128, 0), lambda: layout.holder(0, 8), layout.holder]:
        with pytest.raises(IndexError):
            bad()
