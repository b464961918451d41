"""What `tools/dev demo` runs."""

import re
import sys

from support import BUILD_DIR, EXAMPLES_DIR, run_tool


def test_the_demo_shows_what_was_fused_and_checks_the_result(tmp_path):
    shown = run_tool(
        sys.executable, EXAMPLES_DIR / "softmax.py", BUILD_DIR / "bin", tmp_path
    ).stdout
    (ops,) = re.findall("Fused into one launch: (.*)", shown)
    assert "2 x linalg.reduce" in ops and "linalg.exp" in ops
    assert "row reduction" in shown and "matches numpy's" in shown
