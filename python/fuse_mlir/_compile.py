"""From IR to a model that can be called."""

import ast
import hashlib
import os
import platform
import shutil
import tempfile
import warnings
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _cache
from ._diagnostics import read_diagnostics
from ._errors import CompileError, CompileWarning, Error
from ._model import Model, open_library
from ._source import Source, read_source
from ._toolkit import find_wheel_toolkit

# Imported only when needed, so that running a saved model does not load MLIR.
if TYPE_CHECKING:
    from . import _compiler

_LIBRARY = "model.so"
_MESSAGES = "messages"
_CACHE_FORMAT = 1


@dataclass(frozen=True)
class _Recipe:
    source: Source
    digest: str
    options: tuple[bytes, bool, bool, bool, bytes]
    uses_cache: bool

    def make(self, library: str) -> AbstractContextManager[Path]:
        """A folder with the library of this name, its header and the compiler's messages."""
        from . import _compiler

        options = _compiler.Options(*self.options)
        key = self._get_key(options, library) if self.uses_cache else None
        return _cache.open_entry(key, lambda folder: self._compile(options, folder / library))

    def _get_key(self, options: "_compiler.Options", library: str) -> str:
        tools = [
            (path, (status := os.stat(path)).st_size, status.st_mtime_ns, status.st_ctime_ns)
            for path in options.list_compiler_files()
        ]
        # The source's name is in the messages of assertions, and the library's in its symbols.
        inputs = (self.digest, self.source.name, self.options, library)
        key = (_CACHE_FORMAT, platform.machine(), inputs, tools)
        return hashlib.sha256(ascii(key).encode()).hexdigest()

    def _compile(self, options: "_compiler.Options", library: Path) -> None:
        from . import _compiler

        succeeded, report, diagnostics = _compiler.compile(
            self.source.contents, os.fsencode(self.source.name), options, os.fsencode(library)
        )
        if self.source.contents is None and self.source.hash() != self.digest:
            raise Error(f"{self.source.name} has changed since compile() was called")
        if not succeeded:
            raise CompileError(read_diagnostics(diagnostics))
        library.with_name(_MESSAGES).write_text(ascii((report, diagnostics)))


class CompiledModel(Model):
    """A model, with what the compiler said about it."""

    def __init__(self, recipe: _Recipe) -> None:
        with recipe.make(_LIBRARY) as folder:
            super().__init__(open_library(folder / _LIBRARY))
            report, diagnostics = ast.literal_eval((folder / _MESSAGES).read_text())
        self._recipe = recipe
        self.report: str = report.decode(errors="backslashreplace")
        """What `fuse-compile --report` prints."""
        self.diagnostics = read_diagnostics(diagnostics)
        """Warnings, and remarks that explain the compiler's choices."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the library and, beside it, the header that `fuse-compile -o path` would.

        The file's name is in the names of the C functions, so a new name costs a compile.
        """
        library = Path(path)
        if library.suffix != ".so":
            raise ValueError(f"the name of a library must end in .so, but is {library.name!r}")
        files = [library.with_suffix(".h"), library]
        with (
            tempfile.TemporaryDirectory(prefix=".fuse-", dir=library.parent) as drafts,
            self._recipe.make(library.name) as folder,
        ):
            # Renamed into place, since a process may have the old library mapped.
            copies = [shutil.copy(folder / file.name, drafts) for file in files]
            for copy, file in zip(copies, files, strict=True):
                os.replace(copy, file)


def compile(
    ir: Any,
    chip: str = "sm_80",
    *,
    fast_math: bool = False,
    allow_tf32: bool = False,
    line_info: bool = False,
    cuda_home: str | os.PathLike[str] | None = None,
    cache: bool = True,
) -> CompiledModel:
    """Compiles every public function of a module, or raises CompileError.

    Args:
        ir: MLIR text, bytecode, the path of either, or a module of any project's MLIR bindings.
        chip: The GPU to compile for.
        fast_math: Allows contraction, reciprocals and the approximate units.
        allow_tf32: Lets f32 matmuls round their operands to tf32.
        line_info: Ties device code to source lines, for profilers.
        cuda_home: The only place to look for ptxas and libdevice.
        cache: Whether to use and fill the cache on disk.
    """
    source = read_source(ir)
    toolkit = cuda_home or find_wheel_toolkit()
    home = os.fsencode(Path(toolkit).absolute()) if toolkit else b""
    options = (os.fsencode(chip), bool(fast_math), bool(allow_tf32), bool(line_info), home)
    model = CompiledModel(_Recipe(source, source.hash(), options, cache))
    for diagnostic in model.diagnostics:
        if diagnostic.severity == "warning":
            warnings.warn(str(diagnostic), CompileWarning, stacklevel=2)
    return model
