"""What a kit holds, as manifest.json lists it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]

Tolerance = list[float] | None
"""atol and rtol, or None for the same bits."""


@dataclass(frozen=True)
class Expected:
    file: str
    dtype: str
    tolerance: Tolerance


@dataclass(frozen=True)
class Check:
    """A call of fuse-run."""

    label: str
    library: str
    inputs: list[str]
    expected: list[Expected]
    is_invalid: bool
    """An assertion must fail. Only the number of `expected` then matters."""


@dataclass(frozen=True)
class Operand:
    shape: list[int]
    dtype: str
    recipe: str = ""


@dataclass(frozen=True)
class Timed:
    kernel: str
    size: str
    sizes: dict[str, int]
    library: str
    inputs: list[Operand]
    results: list[Operand]
    tolerance: Tolerance


@dataclass(frozen=True)
class Manifest:
    chip: str
    checks: list[Check]
    timed: list[Timed]


def _check(fields: dict[str, Any]) -> Check:
    fields["expected"] = [Expected(**each) for each in fields["expected"]]
    return Check(**fields)


def _timed(fields: dict[str, Any]) -> Timed:
    for key in ("inputs", "results"):
        fields[key] = [Operand(**each) for each in fields[key]]
    return Timed(**fields)


def load_manifest() -> Manifest:
    whole = json.loads((ROOT / "manifest.json").read_text())
    return Manifest(whole["chip"], [*map(_check, whole["checks"])], [*map(_timed, whole["timed"])])
