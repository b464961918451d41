"""The forms in which IR can be given."""

import hashlib
import io
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# How bytecode of our release of MLIR starts: magic, version, and the name of its producer.
_OUR_BYTECODE = re.compile(rb"ML\xefR.MLIR22\.", re.DOTALL)


@dataclass(frozen=True)
class Source:
    name: str
    contents: bytes | None = None
    """None for a file, which the compiler maps itself so that weights are not copied."""

    def hash(self) -> str:
        if self.contents is not None:
            return hashlib.sha256(self.contents).hexdigest()
        with open(self.name, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def _read_path(path: Path) -> Source:
    # A pipe can be read only once.
    return Source(str(path.absolute()), None if path.is_file() else path.read_bytes())


def _serialise(operation: Any) -> bytes:
    """Each project's bindings have an MLIR of their own, so only serialised IR can cross."""
    operation.write_bytecode(buffer := io.BytesIO())
    if _OUR_BYTECODE.match(bytecode := buffer.getvalue()):
        return bytecode
    # Upstream's dialects keep their syntax for longer than their encoding.
    return str(operation.get_asm(enable_debug_info=True)).encode()


def read_source(ir: Any) -> Source:
    if isinstance(ir, os.PathLike):
        return _read_path(Path(os.fsdecode(ir)))
    if isinstance(ir, str):
        if "\n" not in ir and ir.endswith((".mlir", ".mlirbc")):
            return _read_path(Path(ir))
        return Source("<string>", ir.encode(errors="surrogateescape"))
    if isinstance(ir, bytes | bytearray | memoryview):
        return Source("<bytes>", bytes(ir))
    if hasattr(operation := getattr(ir, "operation", ir), "write_bytecode"):
        return Source("<module>", _serialise(operation))
    if (text := str(ir)).lstrip().startswith(("module", "builtin.module", '"builtin.module"')):
        return Source("<module>", text.encode())
    raise TypeError(
        f"ir must be text, bytecode, a path or an MLIR module, but is of type {type(ir).__name__}"
    )
