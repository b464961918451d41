"""Mistakes on which MLIR itself crashes get a located error from both tools."""

import pytest

from support import ToolError, run_tool

FRAME = """// A comment, then an empty line.

func.func @main(%f: f32, %s: tensor<f32>, %v: tensor<4xf32>, %m: tensor<4x4xf32>) {{
  %before = arith.addf %v, %v : tensor<4xf32>
  %y = {}
  // The parser looks past this.

  %after = arith.addf %v, %v : tensor<4xf32>
  return
}}
"""
MISTAKES = {
    "parser": (
        "linalg.reduce { arith.addf } ins(%f : f32) outs(%s : tensor<f32>) dimensions = [0]",
        ":5:3: error: MLIR crashes when it parses this",
    ),
    "second line": (
        "linalg.reduce { arith.addf } ins(%f : f32)\n    outs(%s : tensor<f32>) dimensions = [0]",
        ":6:5: error: MLIR crashes when it parses this",
    ),
    "after an error": (
        "linalg.reduce { arith.addf } ins(%v : tensor<4xf32>) outs(%s : tensor<f32>)\n"
        '    dimensions = ["all"]',
        ":6:19: error: custom op 'linalg.reduce' expected integer value",
    ),
    "verifier": (
        "linalg.transpose ins(%s : tensor<f32>) outs(%s : tensor<f32>) permutation = []",
        ":5:8: error: MLIR crashes when it verifies this 'linalg.transpose'",
    ),
}


@pytest.mark.parametrize("tool", ["fuse-opt", "fuse-compile"])
@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_error_names_the_line(tmp_path, tool, mistake):
    op, message = MISTAKES[mistake]
    source = tmp_path / "in.mlir"
    source.write_text(FRAME.format(op))
    with pytest.raises(ToolError) as error:
        run_tool(tool, source, "-o", tmp_path / "out.so")
    assert str(error.value).startswith(f"{source}{message}")
    assert list(tmp_path.iterdir()) == [source]
