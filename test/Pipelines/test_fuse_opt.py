"""How fuse-opt fails, and what it does to its output file."""

import os
import re
from pathlib import Path

import pytest

from support import ToolError, run_tool

KERNELS = (
    Path(__file__).parents[1] / "Conversion" / "Host" / "Inputs" / "kernels.mlir"
).read_text()
SOURCE = f"""\
func.func @main(%x: tensor<8xi32>) -> tensor<8xi32> {{
  %c1 = arith.constant 1 : index
  %e = tensor.empty() : tensor<8xi32>
  %r = fuse.launch @shift grid(%c1) ins(%x : tensor<8xi32>) outs(%e : tensor<8xi32>)
  return %r : tensor<8xi32>
}}
{KERNELS}"""
UNSUPPORTED = """\
func.func @main(%x: tensor<8xindex>) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %n = tensor.extract %x[%c0] : tensor<8xindex>
  %e = tensor.empty(%n) : tensor<?xi32>
  return %e : tensor<?xi32>
}"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (SOURCE[:150], "", r"in\.mlir:\d+:\d+: error: "),
        ("#a = " + "[" * 100_000, "", r"in\.mlir:1:262: error: brackets are nested"),
        (UNSUPPORTED, "", r"in\.mlir:[34]:8: error: .*'tensor\.(extract|empty)'"),
        (SOURCE, "chip=sm_75", r"in\.mlir:\d+:\d+: error: unknown chip 'sm_75'"),
        (SOURCE, "cuda-home=nowhere", r"in\.mlir:\d+:\d+: error: cannot find ptxas"),
        (SOURCE, "speed=11", "speed"),
    ],
    ids=["malformed", "nested", "unsupported", "chip", "ptxas", "option"],
)
@pytest.mark.parametrize("output", ["new.mlir", "in.mlir"])
def test_a_failure_changes_no_file(text, options, message, output):
    Path("in.mlir").write_text(text)
    with pytest.raises(ToolError) as error:
        run_tool("fuse-opt", "in.mlir", f"--fuse-to-cubin={options}", "-o", output)
    assert re.search(message, str(error.value))
    assert os.listdir() == ["in.mlir"] and Path("in.mlir").read_text() == text


def test_the_output_may_be_the_input():
    # Large enough to be mapped rather than read.
    Path("in.mlir").write_text("// padding\n" * 10_000 + SOURCE)
    run_tool("fuse-opt", "in.mlir", "--fuse-to-cubin", "-o", "in.mlir")
    assert "gpu.binary" in Path("in.mlir").read_text()


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("none/out.mlir", "No such file"),
        (".", "not a regular file"),
        ("/dev/full", "No space left"),
    ],
)
def test_unusable_output(output, message):
    with pytest.raises(ToolError, match=f"cannot write '{output}': .*{message}"):
        run_tool("fuse-opt", "-o", output, stdin=SOURCE)
