"""Which thread holds which element of a tile."""

import math
import operator
from collections.abc import Sequence

import numpy as np

from ._diagnostics import read_diagnostics

_LANES = 32
# More than the registers of a multiprocessor hold.
_MAX_ELEMENTS = 2**18
_MAX_BRACKETS = 64


def _spell_out(text: str) -> str:
    if text.startswith("#"):
        return text
    return f"#fuse.{text}" if "<" in text or text == "splat" else f"#fuse.tiled<{text}>"


class Layout:
    """A layout on a tile of one shape. It prints as a table, and a notebook draws it.

    `spelling` is an attribute as in the IR, which may lack "#fuse.", or the name of one of the
    hardware's layouts. `warps` defaults to those of a tiled layout, or else 4. Two layouts are
    equal if they put the same element in every slot of every thread.

    >>> Layout((64, 8), "wgmma").holder(17, 3)
    (37, 1)
    """

    def __init__(self, shape: Sequence[int], spelling: str, warps: int | None = None) -> None:
        from . import _compiler

        self.shape = tuple(map(operator.index, shape))
        self.spelling = _spell_out(spelling.strip())
        if min(self.shape, default=1) < 1 or math.prod(self.shape) > _MAX_ELEMENTS:
            raise ValueError(f"a tile has 1 to {_MAX_ELEMENTS} elements, but the shape is {shape}")
        if warps is not None and not 1 <= warps <= 32:
            raise ValueError(f"warps must be 1 to 32, but is {warps}")
        # MLIR's parser recurses on them.
        if sum(map(self.spelling.count, "<[({")) > _MAX_BRACKETS:
            raise ValueError(f"a layout has at most {_MAX_BRACKETS} pairs of brackets")
        layout, raw = _compiler.resolve_layout(self.spelling.encode(), self.shape, warps or 0)
        if layout is None:
            reasons = "; ".join(diagnostic.message for diagnostic in read_diagnostics(raw))
            raise ValueError(f"{self.spelling} is not a layout of {self.shape}: {reasons}")
        self._layout = layout

    @property
    def warps(self) -> int:
        return self._layout.warps

    @property
    def slots(self) -> int:
        """How many values each thread holds."""
        return self._layout.slots

    def element(self, thread: int, slot: int) -> tuple[int, ...]:
        """The coordinates of what a thread holds in a slot."""
        if not (0 <= thread < _LANES * self.warps and 0 <= slot < self.slots):
            raise IndexError(f"there are {_LANES * self.warps} threads with {self.slots} slots")
        return tuple(map(int, np.unravel_index(self._layout.get_element(thread, slot), self.shape)))

    def holder(self, *coordinates: int) -> tuple[int, int]:
        """The first thread that holds an element, and the slot."""
        pairs = list(zip(coordinates, self.shape, strict=False))
        if len(coordinates) != len(self.shape) or not all(0 <= i < size for i, size in pairs):
            raise IndexError(f"{coordinates} is not in a tile of shape {self.shape}")
        element = 0
        for coordinate, size in pairs:
            element = element * size + coordinate
        return self._layout.find_holder(element)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layout) and self._layout.equals(other._layout)

    def __hash__(self) -> int:
        return hash((self.shape, self.warps, self.slots))

    def __repr__(self) -> str:
        return f"Layout({self.shape}, {self.spelling!r}, warps={self.warps})"

    def __str__(self) -> str:
        return self._layout.draw_table().decode()

    def _repr_svg_(self) -> str:
        return self._layout.draw_svg(self.spelling.encode()).decode()
