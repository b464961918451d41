"""The compiler's C API. All text is bytes, since names in a source need not be UTF-8."""

from collections.abc import Sequence

from ._diagnostics import RawDiagnostic

class Options:
    def __init__(
        self, chip: bytes, fast_math: bool, allow_tf32: bool, line_info: bool, cuda_home: bytes, /
    ) -> None: ...
    def list_compiler_files(self) -> list[bytes]:
        """The programs and libraries on which the output depends."""

def compile(
    contents: bytes | None, name: bytes, options: Options, output: bytes, /
) -> tuple[bool, bytes, list[RawDiagnostic]]:
    """Compiles `contents`, or else the file `name`. Returns success, report and diagnostics."""

class Layout:
    """Nothing checks the range of an argument."""

    @property
    def warps(self) -> int: ...
    @property
    def slots(self) -> int: ...
    def equals(self, other: Layout, /) -> bool: ...
    def get_element(self, thread: int, slot: int, /) -> int: ...
    def find_holder(self, element: int, /) -> tuple[int, int]: ...
    def draw_table(self) -> bytes: ...
    def draw_svg(self, title: bytes, /) -> bytes: ...

def resolve_layout(
    attribute: bytes, shape: Sequence[int], warps: int, /
) -> tuple[Layout | None, list[RawDiagnostic]]: ...
