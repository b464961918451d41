"""What the compiler says about a source."""

import dataclasses
import os
from collections.abc import Iterable
from dataclasses import dataclass

RawDiagnostic = tuple[str, bytes, bytes, int, int]
"""Severity, message, file, line and column. The notes of a diagnostic follow it."""


@dataclass(frozen=True)
class Location:
    file: str
    line: int
    """From 1, or 0 for the file as a whole."""
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file


@dataclass(frozen=True)
class Diagnostic:
    severity: str
    """One of "error", "warning", "remark" and "note"."""
    message: str
    location: Location | None = None
    notes: tuple["Diagnostic", ...] = ()

    def __str__(self) -> str:
        place = f"{self.location}: " if self.location else ""
        return "\n".join([f"{place}{self.severity}: {self.message}", *map(str, self.notes)])


def read_diagnostics(raw: Iterable[RawDiagnostic]) -> tuple[Diagnostic, ...]:
    found: list[Diagnostic] = []
    for severity, message, file, line, column in raw:
        location = Location(os.fsdecode(file), line, column) if file else None
        diagnostic = Diagnostic(severity, message.decode(errors="backslashreplace"), location)
        if severity == "note" and found:
            found[-1] = dataclasses.replace(found[-1], notes=(*found[-1].notes, diagnostic))
        else:
            found.append(diagnostic)
    return tuple(found)
