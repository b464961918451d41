"""The commands in docs/layouts.md print what it shows, and draw its pictures."""

import re
import shlex
import shutil

import pytest

from support import EXAMPLES_DIR, run_tool

DOCS = EXAMPLES_DIR.parent
TRANSCRIPTS = re.findall(
    r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", (DOCS / "layouts.md").read_text(), re.M
)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Like docs, but with no pictures yet."""
    shutil.copytree(EXAMPLES_DIR, tmp_path / "examples")
    (tmp_path / "pictures").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_transcripts_and_pictures(folder):
    for command, shown in TRANSCRIPTS:
        done = run_tool(*shlex.split(command))
        pattern = r"(?:.*\n)+".join(map(re.escape, re.split(r"^\.\.\.\n", shown, flags=re.M)))
        assert re.fullmatch(pattern, done.stderr + done.stdout), command

    def read_pictures(parent):
        return {path.name: path.read_text() for path in (parent / "pictures").glob("*.svg")}

    drawn = read_pictures(folder)
    assert drawn and drawn.items() <= read_pictures(DOCS).items()
