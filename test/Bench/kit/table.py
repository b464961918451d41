"""The times as one table, with each kernel's goals."""

from collections.abc import Sequence
from typing import Any

FUSE, TRITON, COMPILED, COPY = "fuse", "Triton", "torch.compile", "copy"
_COLUMNS = (FUSE, TRITON, COMPILED, COPY)
_SHARE_OF_COPY = 0.97

Record = dict[str, Any]
"""kernel, size, contender, and either error or microseconds, which is None in a rehearsal."""


def _cell(record: Record | None) -> str:
    if record is None:
        return "-"
    if "error" in record:
        return "failed"
    return "ran" if record["microseconds"] is None else f"{record['microseconds']:.1f}"


def _row(kernel: str, size: str, records: dict[str, Record]) -> list[str]:
    times = {name: r["microseconds"] for name, r in records.items() if r.get("microseconds")}
    libraries = [name for name in records if name not in _COLUMNS]
    best = min(libraries, key=lambda name: times.get(name, float("inf")), default=None)
    # Kernels with no library are bound by memory.
    goals = {TRITON: 1.0} | ({best: 1.0} if best else {COPY: _SHARE_OF_COPY})
    verdicts = [
        f"{times[rival] / times[FUSE]:.0%} of {rival}"
        + (" MISSED" if times[rival] < share * times[FUSE] else "")
        for rival, share in goals.items()
        if FUSE in times and rival in times
    ]
    library = f"{best} {_cell(records[best])}" if best else "-"
    cells = (_cell(records.get(name)) for name in _COLUMNS)
    return [kernel, size, *cells, library, ", ".join(verdicts)]


def format_table(records: Sequence[Record]) -> str:
    cases: dict[tuple[str, str], dict[str, Record]] = {}
    for record in records:
        cases.setdefault((record["kernel"], record["size"]), {})[record["contender"]] = record
    rows = [["kernel", "size", *_COLUMNS, "best library", "fuse's speed"]]
    rows += [_row(*case, found) for case, found in cases.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
