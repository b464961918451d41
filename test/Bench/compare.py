"""Compare fuse with Triton on ten kernels, with no GPU. Fails if fuse misses a target."""

import argparse
import json
import os
import re
import sys
import tempfile
import time
from importlib import metadata
from pathlib import Path

from Sim.driver import CudaError, ptxas
from support import BUILD_DIR, ToolCrash, ToolError, run_tool
from support.tools import CHECKOUT, cmake_variable

from . import chart, tables
from .kernels import KERNELS, SIZES

PAGE = CHECKOUT / "docs" / "performance.md"
CHART = CHECKOUT / "docs" / "pictures" / "triton.svg"


def replace_section(page: str, name: str, text: str) -> str:
    begin, end = f"<!-- {name} -->\n", f"\n<!-- end of {name} -->"
    return page[: page.index(begin) + len(begin)] + text + page[page.index(end) :]


def _describe_setting() -> str:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    release = run_tool(ptxas(), "--version").stdout.partition(", V")[2].split()[0]
    return (
        f"Measured on {time.strftime('%Y-%m-%d')} with Triton {metadata.version('triton')} and"
        f" ptxas {release}, on {len(os.sched_getaffinity(0))} cores of"
        f" {cpu[1] if cpu else os.uname().machine}."
    )


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/dev bench triton", description=__doc__)
    add = parser.add_argument
    add("--kernels", nargs="+", choices=KERNELS, default=list(KERNELS), metavar="NAME")
    add("--size", choices=SIZES, default="round", help="targets hold only for round (the default)")
    add("--only", choices=("counts", "compile"), help="leave out the other")
    add("--output", type=Path, default=BUILD_DIR / "bench", help="for triton.json and triton.svg")
    add("--update-docs", action="store_true", help="put the figures into docs/performance.md")
    options = parser.parse_args()
    options.is_whole = set(options.kernels) == set(KERNELS)
    if options.update_docs and not (options.is_whole and options.size == "round"):
        parser.error("--update-docs needs all kernels, at the round size")
    if options.only != "counts" and "-O0" in cmake_variable("FUSE_COMPILER_OPT"):
        parser.error("compile times need an optimised build; this one allows --only=counts")
    return options


def _measure(name: str, options: argparse.Namespace) -> tables.Figures:
    from . import measure  # Imports Triton, which tests and --help do without.

    figures: tables.Figures = {}
    for part, work in (("compile", measure.time_compiles), ("counts", measure.count)):
        if options.only in (None, part):
            with tempfile.TemporaryDirectory() as folder:
                for side, found in work(KERNELS[name], options.size, Path(folder)).items():
                    figures.setdefault(side, {}).update(found)
    return figures


def _publish(results: tables.Results, options: argparse.Namespace) -> None:
    setting, sections = _describe_setting(), {}
    options.output.mkdir(parents=True, exist_ok=True)
    record = {"setting": setting, "size": options.size, "kernels": results}
    (options.output / "triton.json").write_text(json.dumps(record, indent=1) + "\n")
    if options.only != "compile":
        sections["counts"] = tables.count_tables(results)
        for path in [options.output / "triton.svg"] + [CHART] * options.update_docs:
            path.write_text(chart.draw(results))
    if options.only != "counts":
        sections["compile"] = tables.compile_table(results)
    print(*sections.values(), setting, f"Saved in {options.output}.", sep="\n\n")
    if options.update_docs:
        for name, text in sections.items():
            PAGE.write_text(replace_section(PAGE.read_text(), name, f"\n{text}\n\n{setting}\n"))


def main() -> int:
    options = _parse_options()
    results: tables.Results = {}
    for name in options.kernels:
        print(f"measuring {name}", file=sys.stderr, flush=True)
        try:
            results[name] = _measure(name, options)
        except (AssertionError, CudaError, ToolCrash, ToolError) as error:
            print(f"FAIL {name}: {error}")
            options.is_whole = options.update_docs = False
    if results:
        _publish(results, options)
    misses = tables.find_misses(results, options.is_whole) if options.size == "round" else []
    for miss in misses:
        print(f"MISS {miss}")
    return 1 if misses or set(results) != set(options.kernels) else 0


if __name__ == "__main__":
    sys.exit(main())
