"""Read a workload: a linalg program whose leading comments say how to test it.

    // INPUT: %x [M, 2*N] normal(0, 3) special(-inf)   sizes, a recipe, values to plant
    // CASE: M=96 N=256                                one run
    // CASE: M=0 N=7 edge                              exempt from MAX-TRAFFIC and TENSOR-CORES
    // CASE: M=1 N=3 invalid                           breaks a cf.assert, so it must be refused
    // TOLERANCE: result=1 atol=1e-6 rtol=1e-5         or `exact`; without `result=`, for all
    // MAX-LAUNCHES: 1
    // MAX-TRAFFIC: 1.25                               times the sectors of arguments and results
    // TENSOR-CORES: required

All are optional, except that an argument with dynamic sizes needs them named. The recipes are in
workload_inputs.py.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from .signature import Value, parse_signature

Tolerance = tuple[float, float] | Literal["exact"]


@dataclass
class Input:
    value: Value
    dims: list[str]
    recipe: str = ""
    specials: list[str] | None = None
    """An empty list asks for the usual ones."""


@dataclass
class Case:
    label: str = ""
    sizes: dict[str, int] = field(default_factory=dict)
    is_edge: bool = False
    is_invalid: bool = False


@dataclass
class Workload:
    path: Path
    inputs: list[Input]
    results: list[Value]
    cases: list[Case] = field(default_factory=list)
    tolerances: dict[int, Tolerance] = field(default_factory=dict)
    max_launches: int | None = None
    max_traffic: float | None = None
    needs_tensor_cores: bool = False


def split_list(text: str | None) -> list[str]:
    return [item.strip() for item in (text or "").split(",") if item.strip()]


def _parse_input(workload: Workload, text: str) -> None:
    pattern = r"(%\S+)\s*(?:\[(.*?)\])?\s*((?!special)\w+(?:\(.*?\))?)?\s*(special(?:\((.*?)\))?)?"
    match = re.fullmatch(pattern, text)
    by_name = {given.value.name: given for given in workload.inputs}
    if not match or match[1] not in by_name:
        raise ValueError(f"cannot read INPUT: {text}")
    given = by_name[match[1]]
    if match[2] is not None:
        given.dims = split_list(match[2])
    given.recipe = match[3] or ""
    given.specials = split_list(match[5]) if match[4] else None


def _parse_case(text: str) -> Case:
    words = text.split()
    settings = [word for word in words if word not in ("edge", "invalid")]
    sizes = {name: int(size) for name, size in (setting.split("=") for setting in settings)}
    return Case(" ".join(settings), sizes, "edge" in words, "invalid" in words)


def _parse_tolerance(workload: Workload, text: str) -> None:
    match = re.fullmatch(r"(?:result=(\d+)\s+)?(?:exact|atol=(\S+)\s+rtol=(\S+))", text)
    if not match:
        raise ValueError(f"cannot read TOLERANCE: {text}")
    for index in [int(match[1])] if match[1] else range(len(workload.results)):
        workload.tolerances[index] = (float(match[2]), float(match[3])) if match[2] else "exact"


def _apply_directive(workload: Workload, key: str, text: str) -> None:
    match key:
        case "INPUT":
            _parse_input(workload, text)
        case "CASE":
            workload.cases.append(_parse_case(text))
        case "TOLERANCE":
            _parse_tolerance(workload, text)
        case "MAX-LAUNCHES":
            workload.max_launches = int(text)
        case "MAX-TRAFFIC":
            workload.max_traffic = float(text)
        case "TENSOR-CORES" if text == "required":
            workload.needs_tensor_cores = True
        case _:
            raise ValueError(f"unknown directive {key}: {text}")


def load_workload(path: Path) -> Workload:
    text = path.read_text()
    arguments, results = parse_signature(text)
    workload = Workload(path, [Input(value, list(value.dims)) for value in arguments], results)
    header = re.match(r"(?:\s*//.*\n)*", text)
    for key, rest in re.findall(r"^// ([A-Z][A-Z-]+):(.*)$", header[0] if header else "", re.M):
        _apply_directive(workload, key, rest.strip())
    workload.cases = workload.cases or [Case()]
    return workload
