"""The commands in the README and in docs/ work, and print what the pages show."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from support import BUILD_DIR, EXAMPLES_DIR, run_tool
from support.manual import find_blocks, is_shown, split_transcript
from support.tools import CHECKOUT, llvm_prefix

# A block that starts like this would build, install or benchmark. That file tests its parts.
ELSEWHERE = {
    "tools/dev demo": "test/Tools/test_demo.py",
    "tools/dev build\ncmake --install": "test/Embedding/test_package.py",
    "tools/dev bench triton": "test/Bench/test_comparison.py",
    "tools/dev bench --kit": "test/Bench/test_kit.py",
    "pip install": "test/Installation/test_pip.py",
}
ALL = find_blocks("sh", "console")
BLOCKS = [block for block in ALL if not block.text.startswith(tuple(ELSEWHERE))]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Like the top of a checkout, with the files that the pages take the reader to have."""
    monkeypatch.chdir(tmp_path)
    Path("build").symlink_to(BUILD_DIR)
    for name in ("docs", "test", "pyproject.toml"):
        Path(name).symlink_to(CHECKOUT / name)
    Path("pictures").mkdir()
    shutil.copy(EXAMPLES_DIR / "centre.mlir", "model.mlir")
    shutil.copy(Path(__file__).parent / "Inputs" / "program.mlir", "program.mlir")
    np.save("x.npy", np.ones((64, 512), np.float32))
    Path("program").write_text(
        "#!/bin/sh\nfuse-run model.so --device=cuda --input x.npy --output y.npy"
    )
    Path("program").chmod(0o755)
    return tmp_path


def run_shell(script):
    tools = [BUILD_DIR / "bin", Path(sys.executable).parent, llvm_prefix() / "bin"]
    env = {
        "PATH": os.pathsep.join([*map(str, tools), os.environ["PATH"]]),
        # Those tests run in their own right, so here they need only be found.
        "PYTEST_ADDOPTS": "--collect-only -q -p no:cacheprovider",
    }
    done = run_tool(shutil.which("bash"), "-e", "-o", "pipefail", "-c", script, env=env)
    return done.stderr + done.stdout


@pytest.mark.parametrize("page", sorted({b.page for b in BLOCKS}), ids=lambda page: page.name)
def test_page(page, folder):
    for block in (block for block in BLOCKS if block.page == page):
        if block.language == "sh":
            assert "error" not in run_shell(block.text), block
        for command, shown in split_transcript(block.text):
            printed = run_shell(command)
            assert is_shown(printed, shown), f"{block}: {command}\n{printed}"
    for picture in Path("pictures").iterdir():
        assert picture.read_text() == (CHECKOUT / "docs" / picture).read_text()


@pytest.mark.parametrize("start", ELSEWHERE)
def test_what_is_left_to_another_test_exists(start):
    assert any(block.text.startswith(start) for block in ALL)
    assert (CHECKOUT / ELSEWHERE[start]).exists()


def test_an_excerpt_must_match_in_order():
    assert is_shown("a\nb c\nd\n", "a\n... c\n...\n")
    assert not any(
        is_shown("a\nb\n", shown) for shown in ("a\n", "b\n...", "...b...a...", "...a\n")
    )
