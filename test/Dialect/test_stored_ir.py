"""Text and bytecode keep every op and attribute, and stored bytecode loads for ever.

Inputs/Stored/NAME.mlirbc was made once, by `fuse-opt NAME.mlir --strip-debuginfo --emit-bytecode`.
Never make it again: a change to an op needs an upgrade in lib/Dialect/Bytecode.cpp, and a new op
needs a new pair of files.
"""

import re
from pathlib import Path

import pytest

from support import run_tool
from support.tools import CHECKOUT

SOURCES = sorted((Path(__file__).parent / "Inputs" / "Stored").glob("*.mlir"))
DEFINITIONS = CHECKOUT / "include" / "fuse-mlir" / "Dialect"
each_source = pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)


def contents(path):
    """The generic form, which shows every property whatever an op's own printer leaves out."""
    return run_tool("fuse-opt", path, "--mlir-print-op-generic", "--mlir-print-local-scope").stdout


@each_source
@pytest.mark.parametrize("flags", [[], ["--mlir-print-op-generic"], ["--emit-bytecode"]], ids=str)
def test_round_trip(source, flags, tmp_path):
    run_tool("fuse-opt", source, *flags, "-o", tmp_path / "copy")
    assert contents(tmp_path / "copy") == contents(source)


@each_source
def test_stored_bytecode_loads(source):
    assert contents(source.with_suffix(".mlirbc")) == contents(source)


def test_every_op_and_attribute_is_stored():
    definitions = "".join(path.read_text() for path in DEFINITIONS.glob("*.td"))
    defined = re.findall(r'^def \w+\s*: Fuse_\w*(?:Op<|Attr<"\w+", )"(\w+)"', definitions, re.M)
    stored = re.findall(r'["#]fuse\.(\w+)', "".join(map(contents, SOURCES)))
    assert set(defined) == set(stored)
