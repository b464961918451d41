"""The benchmark's own linalg, and what it makes of its figures. Only one test needs Triton."""

import json
from xml.etree import ElementTree

import pytest

from Bench import chart, compare, tables
from Bench.kernels import KERNELS
from support import check_workload, run_tool
from support.tools import CHECKOUT


@pytest.mark.parametrize("name", KERNELS)
def test_kernel_agrees_with_the_cpu(name, tmp_path):
    workload = KERNELS[name].write("tiny", tmp_path)
    check_workload(workload.path, tmp_path / "program", "sm_90a", "--fast-math")


@pytest.mark.slow
def test_the_command_measures_both_sides(tmp_path):
    flags = ["--size=odd", "--only=counts", "--kernels", "softmax", "layernorm"]
    run_tool(CHECKOUT / "tools" / "dev", "bench", "triton", *flags, f"--output={tmp_path}")
    results = json.loads((tmp_path / "triton.json").read_text())["kernels"]
    assert list(results) == ["softmax", "layernorm"]
    assert all(tables.ratio(each, "warp_instructions") > 0 for each in results.values())


def figures(**ours):
    triton = {"warp_instructions": 1000, "sectors": 100, "bank_conflicts": 0, "compile_ms": 100}
    triton |= {"registers": 32, "spill_bytes": 0, "launches": 1}
    default = triton | {"warp_instructions": 2000}
    return {tables.TRITON: triton, tables.FAST: triton | ours, tables.EXACT: default}


@pytest.mark.parametrize(
    ("ours", "miss"),
    [
        ({"sectors": 105}, None),
        ({"sectors": 106}, "b: 106 sectors"),
        ({"warp_instructions": 1001}, "b: 1,001 warp_instructions"),
        ({"bank_conflicts": 1}, "b: 1 bank_conflicts"),
        ({"spill_bytes": 8}, "b: spills"),
        ({"compile_ms": 121}, "geometric mean of compile_ms: 1.100"),
    ],
)
def test_targets(ours, miss):
    results = {"a": figures(warp_instructions=500), "b": figures(**ours)}
    found = tables.find_misses(results, judge_means=True)
    assert [text[: len(miss or "")] for text in found] == ([miss] if miss else [])


def test_table_and_chart_show_the_ratios():
    results = {"a<b": figures(warp_instructions=250), "c": figures()}
    rows = [line.replace("|", " ").split() for line in tables.count_tables(results).splitlines()]
    assert ["a<b", "1,000", "0.25", "2.00", "100", "1.00", "1.00"] in rows
    assert ["geometric", "mean", "0.50", "2.00", "1.00", "1.00"] in rows
    picture = ElementTree.fromstring(chart.draw(results))
    assert {"a<b", "0.25", "2.00"} <= set(picture.itertext())
    fast, default = (float(bar.get("width")) for bar in picture.findall("{*}rect")[3:5])
    assert default == 8 * fast


def test_the_page_has_a_place_for_each_table():
    page = compare.PAGE.read_text()
    for name in ("counts", "compile"):
        page = compare.replace_section(page, name, f"new {name}")
    assert "new counts" in page and "new compile" in page and "Measured on" not in page
