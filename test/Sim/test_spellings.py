"""The simulator takes the spellings that ptxas takes, on the chips on which ptxas takes them."""

import functools
import re
from pathlib import Path

import pytest

from Sim.driver import CudaError, Gpu, ask, assemble, call, ptxas
from Sim.ptx import expand, kernel, lines

TARGETS = ["sm_80", "sm_86", "sm_89", "sm_90", "sm_90a", "sm_100a"]
TYPE = re.compile(r"pred|(?:[busf]|bf|tf)(\d+)(x2)?|e\dm\dx2")


def register_for(type_name, factor=1):
    match = TYPE.fullmatch(type_name)
    if type_name == "pred":
        return "%p1"
    bits = int(match[1]) * (2 if match[2] else 1) if match[1] else 16
    return {8: "%h1", 16: "%h1", 32: "%r1", 64: "%d1"}[bits * factor]


def with_registers(statement):
    types = [word for word in statement.split()[0].split(".") if TYPE.fullmatch(word)]

    def choose(match):
        return register_for(types[0], 2) if match[1] == "w" else register_for(types[int(match[1])])

    return re.sub(r"\$(\w)", choose, statement) + ";"


@functools.cache
def candidates():
    patterns = (Path(__file__).parent / "Inputs" / "spellings.txt").read_text().splitlines()
    patterns = [pattern for pattern in patterns if pattern and not pattern.startswith("#")]
    return [with_registers(statement) for pattern in patterns for statement in expand(pattern)]


@functools.cache
def valid_for(target):
    """One run of ptxas judges them all, as it lists every bad line before it gives up."""
    ptx = kernel(lines(candidates()), target=target)
    errors, text = assemble(ptx), ptx.splitlines()
    assert "aborted due to errors" in errors and not re.search(r"line \d+; fatal", errors)
    bad = {text[int(line) - 1] for line in re.findall(r"line (\d+); error", errors)}
    return set(candidates()) - bad


def complaint(statement, target):
    try:
        call("cuModuleUnload", ask("cuModuleLoadData", kernel(statement, target=target)))
    except CudaError as error:
        return str(error)
    return None


@pytest.mark.skipif(not ptxas().exists(), reason="this build has no ptxas")
@pytest.mark.parametrize("target", TARGETS)
def test_agrees_with_ptxas(target):
    valid = valid_for(target)
    elsewhere = set().union(*map(valid_for, TARGETS)) - valid
    assert len(valid) > 1500 and elsewhere
    with Gpu():
        refused = {statement: complaint(statement, target) for statement in valid}
        assert {key: text for key, text in refused.items() if text} == {}
        complaints = {statement: complaint(statement, target) for statement in elsewhere}
        assert [key for key, text in complaints.items() if "needs sm_" not in (text or "")] == []
