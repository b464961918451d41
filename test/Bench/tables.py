"""The comparison with Triton as Markdown tables, and the targets that it misses."""

import statistics
from collections.abc import Sequence

FAST, EXACT, TRITON = "fast_math", "default", "triton"

Figures = dict[str, dict[str, int]]
"""By side, and then by the figure's name."""
Results = dict[str, Figures]
"""By kernel."""

# The most that fast-math may have, as a multiple of Triton's.
_LIMIT_OF_EACH = {"warp_instructions": 1.0, "sectors": 1.05, "bank_conflicts": 1.0}
_LIMIT_OF_MEAN = {"warp_instructions": 0.9, "compile_ms": 1.0}


def ratio(figures: Figures, figure: str, side: str = FAST) -> float:
    return figures[side][figure] / figures[TRITON][figure]


def mean_ratio(results: Results, figure: str, side: str = FAST) -> float:
    return statistics.geometric_mean(ratio(each, figure, side) for each in results.values())


def has(results: Results, figure: str) -> bool:
    return all(figure in figures[FAST] for figures in results.values())


def _markdown(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    lines = (
        [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]
        for row in (rows[0], rule, *rows[1:])
    )
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _ratio_table(results: Results, titles: dict[str, str]) -> str:
    rows = [["Kernel"], *([name] for name in results), ["geometric mean"]]
    for figure, title in titles.items():
        rows[0] += [f"Triton's {title}", "fast-math", "default"]
        for row, figures in zip(rows[1:-1], results.values(), strict=True):
            row.append(f"{figures[TRITON][figure]:,}")
            row += [f"{ratio(figures, figure, side):.2f}" for side in (FAST, EXACT)]
        rows[-1] += ["", *(f"{mean_ratio(results, figure, side):.2f}" for side in (FAST, EXACT))]
    return _markdown(rows)


def count_tables(results: Results) -> str:
    plain = ("bank_conflicts", "registers", "spill_bytes", "launches")
    rows = [["Triton / fast-math / default", *(figure.replace("_", " ") for figure in plain)]]
    for name, figures in results.items():
        sides = [figures[side] for side in (TRITON, FAST, EXACT)]
        rows.append([name, *(" / ".join(f"{side[f]:,}" for side in sides) for f in plain)])
    titles = {"warp_instructions": "warp instructions", "sectors": "sectors"}
    return f"{_ratio_table(results, titles)}\n\n{_markdown(rows)}"


def compile_table(results: Results) -> str:
    return _ratio_table(results, {"compile_ms": "compile, ms"})


def find_misses(results: Results, judge_means: bool) -> list[str]:
    misses = []
    for name, figures in results.items():
        ours, theirs = figures[FAST], figures[TRITON]
        misses += [
            f"{name}: {ours[figure]:,} {figure}, over {limit} times {theirs[figure]:,}"
            for figure, limit in _LIMIT_OF_EACH.items()
            if figure in ours and ours[figure] > limit * theirs[figure]
        ]
        if ours.get("spill_bytes"):
            misses.append(f"{name}: spills {ours['spill_bytes']} bytes")
    return misses + [
        f"geometric mean of {figure}: {mean_ratio(results, figure):.3f}, over {limit}"
        for figure, limit in _LIMIT_OF_MEAN.items()
        if judge_means and has(results, figure) and mean_ratio(results, figure) > limit
    ]
